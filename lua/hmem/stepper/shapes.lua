-- Which kernel takes a grid through how many steps, and how the grid is cut up for it. This is
-- arithmetic only: nothing here touches a device.
local divide_up = require("hmem.base.integers").divide_up

local shapes = {}

---@class hmem.StepProblem
---@field width integer
---@field height integer
---@field axes 1|2
---@field cell_bytes integer
---@field radius integer|"all"
---@field device { type: string, compute_units: integer, local_bytes: integer, max_group: integer }

---@class hmem.StepShape
---@field method string what a report calls it
---@field file string in kernels/stepper
---@field kernel? string "advance" by default
---@field options? string for the compiler
---@field defines table<string, integer>
---@field fold integer steps a launch
---@field halo? boolean a larger fold repeats more work
---@field global integer[]
---@field group integer[]
---@field sizes? integer[] the kernel's own last arguments
---@field scratch? integer the bytes of a local argument after those

-- Up to this many cells for a CPU's core, or for each work-item that a GPU's work-group may have,
-- one work-group beats the halos that several would need.
local ONE_CORE_CELLS, ONE_GROUP_ITEM_CELLS = 16384, 2
-- A CPU's two tiles should stay in its L2 cache. Runtimes pad and align local arguments.
local MOST_LOCAL_BYTES, LOCAL_SLACK = 768 << 10, 256
-- blocks.cl unrolls a window for each cell of a block, which has to stay in registers.
local BLOCK_RADIUS, BLOCK_CELL_BYTES, BLOCK_BYTES, BLOCK_STAGES = 2, 16, 192, 6
-- What starting a row or a work-group costs, in cells.
local ROW_COST, GROUP_COST = 16, 1024

---@param problem hmem.StepProblem
---@return boolean
local function on_cpu(problem)
  return problem.device.type == "cpu"
end

---@param problem hmem.StepProblem
---@return integer
local function local_cells(problem)
  return (math.min(problem.device.local_bytes, MOST_LOCAL_BYTES) - LOCAL_SLACK)
    // problem.cell_bytes
end

---@param problem hmem.StepProblem
---@return integer x
---@return integer y
local function radii(problem)
  local radius = math.tointeger(problem.radius) or 0
  return radius, problem.axes == 2 and radius or 0
end

---A GPU's work-group: `width` across in two dimensions, and a single row in one.
---@param problem hmem.StepProblem
---@param width integer
---@return integer[]
local function gpu_group(problem, width)
  local items = math.min(256, problem.device.max_group)
  width = problem.axes == 1 and items or math.min(width, items)
  return { width, items // width }
end

---Completes a shape with a work-group for each tile.
---@param problem hmem.StepProblem
---@param tile integer[]
---@param shape table
---@return hmem.StepShape
local function cover(problem, tile, shape)
  local group = shape.group
  shape.defines.GROUP_X, shape.defines.GROUP_Y = group[1], group[2]
  shape.global =
    { divide_up(problem.width, tile[1]) * group[1], divide_up(problem.height, tile[2]) * group[2] }
  return shape
end

---Tile lengths for an axis: all of it, a half, a third, a quarter, a sixth, and so on down to 1.
---@param size integer
---@return integer[]
local function cuts(size)
  local lengths, parts = { size }, 2
  while lengths[#lengths] > 1 do
    lengths[#lengths + 1] = divide_up(size, parts)
    parts = parts % 3 == 0 and parts // 3 * 4 or parts // 2 * 3
  end
  return lengths
end

---The tile with which the busiest compute unit has the least to do.
---@param problem hmem.StepProblem
---@param cost fun(width: integer, height: integer): number? a step's cells, or nil if it cannot fit
---@return integer[]?
local function best_tile(problem, cost)
  local best, least = nil, math.huge
  for _, width in ipairs(cuts(problem.width)) do
    for _, height in ipairs(cuts(problem.height)) do
      local tiles = divide_up(problem.width, width) * divide_up(problem.height, height)
      local work = divide_up(tiles, problem.device.compute_units)
        * (cost(width, height) or math.huge)
      if work < least then
        best, least = { width, height }, work
      end
    end
  end
  return best
end

---One step a launch.
---@param problem hmem.StepProblem
---@return hmem.StepShape
function shapes.single(problem)
  local shape = { method = "single steps", file = "single", fold = 1, defines = {} }
  if on_cpu(problem) then
    local tile = { 4096, 16 }
    shape.group, shape.defines = { 1, 1 }, { ITEM_COLUMNS = tile[1], ITEM_ROWS = tile[2] }
    return cover(problem, tile, shape)
  end
  shape.group = gpu_group(problem, 32)
  return cover(problem, shape.group, shape)
end

---@param problem hmem.StepProblem
---@param fold integer
---@return hmem.StepShape
function shapes.barrier_only(problem, fold)
  local group = gpu_group(problem, 16)
  return cover(problem, group, {
    method = "barriers alone",
    file = "barrier_only",
    kernel = "advance_with_barriers",
    fold = fold,
    defines = {},
    group = group,
  })
end

---@param problem hmem.StepProblem
---@param fold integer
---@return hmem.StepShape
local function registers(problem, fold)
  local cells = on_cpu(problem) and math.max(256 // math.max(problem.cell_bytes, 4), 1) or 1
  local group = on_cpu(problem) and 1 or math.min(128, problem.device.max_group)
  return {
    method = "registers",
    file = "pointwise",
    fold = fold,
    defines = { ITEM_CELLS = cells },
    global = { divide_up(problem.width * problem.height, cells * group) * group },
    group = { group },
  }
end

---The cells that tiles.cl holds for a tile: a halo where the grid is cut, else only ghosts.
---@param problem hmem.StepProblem
---@param fold integer
---@param width integer
---@param height integer
---@return number columns
---@return number rows
local function tile_extent(problem, fold, width, height)
  local radius_x, radius_y = radii(problem)
  return width + 2.0 * radius_x * (width == problem.width and 1 or fold),
    height + 2.0 * radius_y * (height == problem.height and 1 or fold)
end

---@param problem hmem.StepProblem
---@param fold integer
---@param tile? integer[]
---@return hmem.StepShape?
local function local_tiles(problem, fold, tile)
  if not tile then
    return nil
  end
  local columns, rows = tile_extent(problem, fold, tile[1], tile[2])
  if 2 * columns * rows > local_cells(problem) then
    return nil
  end
  local whole = tile[1] == problem.width and tile[2] == problem.height
  local known_size = whole and not on_cpu(problem)
  return cover(problem, tile, {
    method = whole and "one work-group" or "halo tiles",
    file = "tiles",
    halo = not whole,
    fold = fold,
    defines = known_size and { GRID_WIDTH = problem.width, GRID_HEIGHT = problem.height } or {},
    group = on_cpu(problem) and { 1, 1 } or gpu_group(problem, 32),
    sizes = tile,
    scratch = math.tointeger(2 * columns * rows * problem.cell_bytes),
  })
end

---@param problem hmem.StepProblem
---@param fold integer
---@return hmem.StepShape?
local function halo_tiles(problem, fold)
  local tile = best_tile(problem, function(width, height)
    local columns, rows = tile_extent(problem, fold, width, height)
    local mean = ((columns + width) / 2 + ROW_COST) * (rows + height) / 2
    return 2 * columns * rows <= local_cells(problem) and mean + GROUP_COST / fold or nil
  end)
  return local_tiles(problem, fold, tile)
end

---Mirrors the sizes that blocks.cl works out.
---@param problem hmem.StepProblem
---@param fold integer
---@return hmem.StepShape?
local function register_blocks(problem, fold)
  local radius_x, radius_y = radii(problem)
  if on_cpu(problem) or radius_x > BLOCK_RADIUS or problem.cell_bytes > BLOCK_CELL_BYTES then
    return nil
  end
  local group = gpu_group(problem, 16)
  local items = group[1] * group[2]
  -- A stage lasts until its blocks can be a column narrower.
  local stage_steps = math.max(group[1] // (2 * radius_x), divide_up(fold, BLOCK_STAGES))
  local function block(width, height, steps)
    return divide_up(width + 2 * radius_x * steps, group[1]),
      divide_up(height + 2 * radius_y * steps, group[2])
  end
  local tile = best_tile(problem, function(width, height)
    local columns, rows = block(width, height, fold)
    local cells = 1.0 * columns * rows
    local rim = cells - math.max(columns - 2.0 * radius_x, 0) * math.max(rows - 2 * radius_y, 0)
    local fits = cells * math.max(problem.cell_bytes, 4) <= BLOCK_BYTES
      and math.max(cells, 2 * rim) * items <= local_cells(problem)
    local last_columns, last_rows = block(width, height, math.min(stage_steps, fold))
    return fits and (cells + last_columns * last_rows) / 2 * items + GROUP_COST / fold or nil
  end)
  return tile
    and cover(problem, tile, {
      method = "halo tiles in registers",
      file = "blocks",
      halo = true,
      fold = fold,
      group = group,
      defines = {
        FOLD = fold,
        STAGE_STEPS = stage_steps,
        TILE_X = tile[1],
        TILE_Y = tile[2],
        GRID_WIDTH = problem.width,
        GRID_HEIGHT = problem.height,
      },
    })
end

---`fold` steps a launch, or nil if they cannot fit.
---@param problem hmem.StepProblem
---@param fold integer
---@param one_off? boolean for a single launch, which is not worth a program of its own
---@return hmem.StepShape?
function shapes.folded(problem, fold, one_off)
  if problem.radius == 0 then
    return registers(problem, fold)
  end
  local whole = local_tiles(problem, fold, { problem.width, problem.height })
  local small = problem.width * problem.height
    <= (on_cpu(problem) and ONE_CORE_CELLS or ONE_GROUP_ITEM_CELLS * problem.device.max_group)
  if fold == 1 and not (whole and one_off) then
    return shapes.single(problem)
  elseif problem.radius == "all" or (whole and small) then
    return whole
  end
  return not one_off and register_blocks(problem, fold) or halo_tiles(problem, fold)
end

---The largest fold that fits, given one that does not.
---@param problem hmem.StepProblem
---@param refused integer
---@return integer
function shapes.largest_fold(problem, refused)
  local fits = 1
  while refused - fits > 1 do
    local middle = (fits + refused) // 2
    if shapes.folded(problem, middle) then
      fits = middle
    else
      refused = middle
    end
  end
  return fits
end

return shapes
