-- The shape of columns.cl: the planes of a 3-D grid, streamed through a GPU's registers.
local costs = require "hmem.stepper.shapes.costs"
local cutting = require "hmem.stepper.shapes.cutting"
local divide_up = require("hmem.base.integers").divide_up
local lists = require "hmem.base.lists"

local columns = {}

local BLOCKS = { { 1, 1 }, { 1, 2 }, { 2, 2 }, { 2, 3 }, { 2, 4 }, { 4, 2 }, { 4, 3 }, { 4, 4 } }
local ACCESS_TYPES = { [2] = "ushort", [4] = "uint", [8] = "uint2", [16] = "uint4" }
local PLANES_AHEAD, MOST_UNROLLED_PLANES = 2, 4
local MOST_ITEMS, MOST_PLANE_CELLS = 512, 1 << 31
-- A compute unit's 4-byte registers, and those that a work-item needs besides its cells: for
-- addresses, for the tests at a boundary, and as a share that the compiler's schedule adds.
local UNIT_REGISTERS, ADDRESS_REGISTERS, BOUNDARY_REGISTERS, SCHEDULING = 65536, 30, 12, 1.12
-- What a barrier costs, and moving a byte to or from a tile.
local BARRIER_CYCLES, BYTE_CYCLES = 20, 0.02
-- Memory is fetched in sectors, and a row with a halo starts in the middle of one.
local SECTOR_BYTES = 32

---@class hmem.ColumnCut how one axis of a plane is cut
---@field block integer cells for a work-item
---@field items integer
---@field tile integer
---@field halo integer
---@field access integer cells in one load or store

---@class hmem.ColumnLayout
---@field fold integer
---@field across hmem.ColumnCut
---@field down hmem.ColumnCut
---@field depth integer the planes of a tile
---@field at_once integer passes that share a barrier
---@field loop_turns integer

---The widest access that divides a block's rows and the grid's.
---@param problem hmem.StepProblem
---@param block integer
---@return integer cells
local function access_cells(problem, block)
  if problem.unaligned then
    return 1
  end
  local cells = block
  while
    cells > 1 and not (ACCESS_TYPES[cells * problem.cell_bytes] and problem.size[1] % cells == 0)
  do
    cells = cells // 2
  end
  return cells
end

---The ways to cut an axis, with the fewest work-items for each number of tiles.
---@param problem hmem.StepProblem
---@param axis 1|2
---@param block integer
---@param passes integer
---@return hmem.ColumnCut[]
local function cuts_of(problem, axis, block, passes)
  local size, access = problem.size[axis], 1
  if axis == 1 then
    access = access_cells(problem, block)
  end
  local cuts, most_tiles = {}, math.huge
  local halo = divide_up(problem.radii[axis] * passes, access) * access
  for items = 2 * halo // block + 1, 64 do
    local tiles = divide_up(size, items * block - 2 * halo)
    if tiles < most_tiles then
      local tile = divide_up(divide_up(size, tiles), access) * access
      cuts[#cuts + 1] = { block = block, items = items, tile = tile, halo = halo, access = access }
      most_tiles = tiles
    end
  end
  -- A tile that spans the grid needs no halo, but a periodic one has to close exactly.
  if size % block == 0 or problem.boundaries[axis] ~= "periodic" then
    local items = divide_up(size, block)
    cuts[#cuts + 1] = { block = block, items = items, tile = size, halo = 0, access = access }
  end
  return cuts
end

---How many turns a pass needs to warm up. It keeps that many planes from turn to turn.
---@param problem hmem.StepProblem
---@return integer
local function turns_a_pass(problem)
  if problem.diagonals then
    return 2 * problem.radii[3] + 1
  end
  return 2 * problem.radii[3]
end

---@param problem hmem.StepProblem
---@param passes integer
---@param block integer[]
---@return number
local function registers(problem, passes, block)
  local cells, radius = block[1] * block[2], problem.radii[3]
  local margin = (block[1] + 2 * radius) * (block[2] + 2 * radius) - cells
  local kept = passes * turns_a_pass(problem) * cells
  if problem.diagonals then
    kept = kept + passes * 2 * radius * margin
  end
  local others = ADDRESS_REGISTERS
  if table.concat(problem.boundaries) ~= ("periodic"):rep(3) then
    others = others + BOUNDARY_REGISTERS
  end
  return SCHEDULING * ((kept + (PLANES_AHEAD + 1) * cells + margin) * costs.words(problem) + others)
end

---@param problem hmem.StepProblem
---@param layout hmem.ColumnLayout
---@return number seconds of a launch
local function launch_seconds(problem, layout)
  local across, down, passes = layout.across, layout.down, layout.fold * problem.stages
  local items = across.items * down.items
  local turns = divide_up(layout.depth, layout.loop_turns) * layout.loop_turns
    + turns_a_pass(problem) * (passes - 1) / 2
  local turn = passes * costs.block_pass(problem, across.block, down.block, items)
    + divide_up(passes, layout.at_once) * BARRIER_CYCLES
  local row = across.items * across.block
  if across.halo > 0 then
    row = row + SECTOR_BYTES / 2 / problem.cell_bytes
  end
  local loaded = (layout.depth + 2 * problem.radii[3] * passes) * row * down.items * down.block
  local tile = { across.tile, down.tile, layout.depth }
  local moving = (loaded + cutting.cells(tile)) * problem.cell_bytes * BYTE_CYCLES
  return costs.tiled_launch(problem, tile, turns * turn + moving, loaded)
end

---Visits a layout with as many tiles along z as fill the compute units once, twice and so on.
---@param problem hmem.StepProblem
---@param layout hmem.ColumnLayout
---@param visit fun(layout: hmem.ColumnLayout, seconds: number)
local function each_depth(problem, layout, visit)
  local size, units = problem.size, problem.device.compute_units
  local tiles = divide_up(size[1], layout.across.tile) * divide_up(size[2], layout.down.tile)
  local previous = math.huge
  for rounds = 1, 4 do
    local depth = divide_up(size[3], math.max(rounds * units // tiles, 1))
    if depth < previous then
      layout.depth, layout.loop_turns, previous = depth, depth, depth
      if depth > MOST_UNROLLED_PLANES then
        layout.loop_turns = turns_a_pass(problem) + 1
      end
      visit(layout, launch_seconds(problem, layout))
    end
  end
end

---Calls `visit` with each layout that fits, in one table that it must not keep.
---@param problem hmem.StepProblem
---@param fold integer
---@param visit fun(layout: hmem.ColumnLayout, seconds: number)
function columns.each_layout(problem, fold, visit)
  local passes, size, device = fold * problem.stages, problem.size, problem.device
  if
    passes * turns_a_pass(problem) > device.warm_up_turns or size[1] * size[2] > MOST_PLANE_CELLS
  then
    return
  end
  local layout, room = { fold = fold }, cutting.local_cells(problem)
  local blocks = lists.filter(BLOCKS, function(block)
    return registers(problem, passes, block) <= device.registers
  end)
  for _, block in ipairs(blocks) do
    local rim = cutting.block_edges(problem, block[1], block[2])
    local most_items = math.min(
      MOST_ITEMS,
      device.max_group,
      UNIT_REGISTERS // registers(problem, passes, block) // 128 * 128,
      room // (2 * rim)
    )
    local downs = cuts_of(problem, 2, block[2], passes)
    for _, across in ipairs(cuts_of(problem, 1, block[1], passes)) do
      for _, down in ipairs(downs) do
        local items = across.items * down.items
        if items <= most_items then
          layout.across, layout.down = across, down
          layout.at_once = divide_up(passes, math.ceil(passes / (room // (2 * rim * items))))
          each_depth(problem, layout, visit)
        end
      end
    end
  end
end

---@param problem hmem.StepProblem
---@param layout hmem.ColumnLayout
---@return hmem.StepShape
function columns.shape(problem, layout)
  local across, down, passes = layout.across, layout.down, layout.fold * problem.stages
  local rim = cutting.block_edges(problem, across.block, down.block)
  local reads_diagonals = 0
  if problem.diagonals then
    reads_diagonals = 1
  end
  local access_type = "Element"
  if across.access > 1 then
    access_type = ACCESS_TYPES[across.access * problem.cell_bytes]
  end
  return cutting.cover(problem, { across.tile, down.tile, layout.depth }, {
    method = "streamed planes in registers",
    file = "columns",
    fold = layout.fold,
    seconds = launch_seconds(problem, layout) / layout.fold,
    group = { across.items, down.items, 1 },
    local_bytes = math.tointeger(
      2 * layout.at_once * rim * across.items * down.items * problem.cell_bytes
    ),
    defines = cutting.with_known_size(problem, {
      FOLD = layout.fold,
      MAX_COLUMNS = across.block,
      MAX_ROWS = down.block,
      TILE_X = across.tile,
      TILE_Y = down.tile,
      TILE_Z = layout.depth,
      HALO_X = across.halo,
      HALO_Y = down.halo,
      READS_DIAGONALS = reads_diagonals,
      PASSES_AT_ONCE = layout.at_once,
      PLANES_AHEAD = PLANES_AHEAD,
      ACCESS_CELLS = across.access,
      ACCESS_TYPE = access_type,
      LOOP_TURNS = layout.loop_turns,
      ["EACH_PASS(DO)"] = cutting.each(passes),
      ["EACH_PASS_AT_ONCE(DO)"] = cutting.each(layout.at_once),
      ["EACH_WARM_UP_TURN(DO)"] = cutting.each(passes * turns_a_pass(problem)),
      ["EACH_LOOP_TURN(DO)"] = cutting.each(layout.loop_turns),
    }),
  })
end

---@param problem hmem.StepProblem
---@param fold integer
---@return hmem.StepShape?
function columns.plan(problem, fold)
  local best, least = nil, math.huge
  columns.each_layout(problem, fold, function(layout, seconds)
    if seconds < least then
      best, least = columns.shape(problem, layout), seconds
    end
  end)
  return best
end

return columns
