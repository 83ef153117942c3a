-- The arithmetic of cutting a grid into tiles, which every family of shapes uses.
local divide_up = require("hmem.base.integers").divide_up

local cutting = {}

-- A CPU's tiles should stay in its L2 cache. Runtimes pad and align local arguments.
local MOST_LOCAL_BYTES, LOCAL_SLACK = 768 << 10, 256

---@param problem hmem.StepProblem
---@return boolean
function cutting.on_cpu(problem)
  return problem.device.type == "cpu"
end

---The number of cells. It is a real, as it may exceed the largest integer.
---@param size integer[]
---@return number
function cutting.cells(size)
  return 1.0 * size[1] * size[2] * size[3]
end

---How many cells fit in a work-group's local memory.
---@param problem hmem.StepProblem
---@return integer
function cutting.local_cells(problem)
  return (math.min(problem.device.local_bytes, MOST_LOCAL_BYTES) - LOCAL_SLACK)
    // problem.cell_bytes
end

---Whether the fixed boundary covers the whole of some axis, so that no cell ever changes.
---@param problem hmem.StepProblem
---@return boolean
function cutting.all_wall(problem)
  for axis, radius in ipairs(problem.radii) do
    if problem.boundaries[axis] == "fixed" and problem.size[axis] <= 2 * radius then
      return true
    end
  end
  return false
end

---A GPU's work-group: `width` across, or a single row on a 1-D grid.
---@param problem hmem.StepProblem
---@param width integer
---@return integer[]
function cutting.gpu_group(problem, width)
  local items = math.min(256, problem.device.max_group)
  if problem.axes == 1 or width > items then
    width = items
  end
  return { width, items // width, 1 }
end

---@param problem hmem.StepProblem
---@param tile integer[]
---@return number
function cutting.tile_count(problem, tile)
  local size = problem.size
  return 1.0
    * divide_up(size[1], tile[1])
    * divide_up(size[2], tile[2])
    * divide_up(size[3], tile[3])
end

---Completes a shape with a work-group for each tile.
---@param problem hmem.StepProblem
---@param tile integer[]
---@param shape table
---@return hmem.StepShape
function cutting.cover(problem, tile, shape)
  shape.defines.GROUP_X, shape.defines.GROUP_Y = shape.group[1], shape.group[2]
  shape.global = {}
  for axis, items in ipairs(shape.group) do
    shape.global[axis] = divide_up(problem.size[axis], tile[axis]) * items
  end
  return shape
end

---Gives the kernel the grid's size as constants, which makes it a program for that size alone.
---@param problem hmem.StepProblem
---@param defines table<string, integer|string>
---@return table<string, integer|string> defines
function cutting.with_known_size(problem, defines)
  defines.GRID_WIDTH, defines.GRID_HEIGHT, defines.GRID_DEPTH = table.unpack(problem.size)
  return defines
end

---The body of a macro that calls its parameter DO with each number from 0 up to `count`.
---@param count integer
---@return string
function cutting.each(count)
  local calls = {}
  for number = 0, count - 1 do
    calls[#calls + 1] = ("DO(%d)"):format(number)
  end
  return table.concat(calls, " ")
end

---Tile lengths for an axis: all of it, a half, a third, a quarter, a sixth, and so on down to 1.
---@param size integer
---@return integer[]
function cutting.lengths(size)
  local lengths, parts = { size }, 2
  while lengths[#lengths] > 1 do
    local length = divide_up(size, parts)
    if length < lengths[#lengths] then
      table.insert(lengths, length)
    end
    if parts % 3 == 0 then
      parts = parts // 3 * 4
    else
      parts = parts // 2 * 3
    end
  end
  return lengths
end

---The tile with the shortest launch.
---@param problem hmem.StepProblem
---@param depths integer[] the depths to try
---@param cost fun(tile: integer[]): number? a launch's seconds, or nil if the tile cannot fit
---@return integer[]? tile
---@return number seconds
function cutting.best_tile(problem, depths, cost)
  local best, least = nil, math.huge
  local heights = cutting.lengths(problem.size[2])
  for _, width in ipairs(cutting.lengths(problem.size[1])) do
    for _, height in ipairs(heights) do
      for _, depth in ipairs(depths) do
        local tile = { width, height, depth }
        local seconds = cost(tile)
        if seconds and seconds < least then
          best, least = tile, seconds
        end
      end
    end
  end
  return best, least
end

---The cells of a block that its neighbours read, and the cells that it reads of theirs.
---@param problem hmem.StepProblem
---@param columns integer
---@param rows integer
---@return number rim
---@return number margin without its corners
function cutting.block_edges(problem, columns, rows)
  local radius_x, radius_y = problem.radii[1], problem.radii[2]
  local inner = math.max(columns - 2.0 * radius_x, 0) * math.max(rows - 2 * radius_y, 0)
  return 1.0 * columns * rows - inner, 2.0 * (radius_x * rows + radius_y * columns)
end

return cutting
