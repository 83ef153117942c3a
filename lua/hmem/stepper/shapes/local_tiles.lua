-- The shapes that keep their tile in local memory: tiles.cl and planes.cl.
local costs = require "hmem.stepper.shapes.costs"
local cutting = require "hmem.stepper.shapes.cutting"

local local_tiles = {}

-- What starting a work-group costs.
local GROUP_CYCLES = 600

---What one plane of a tile holds and costs. It has a halo where the grid is cut, else only ghosts.
---@param problem hmem.StepProblem
---@param passes integer
---@param tile integer[]
---@return number cells
---@return number cycles of an average pass
local function plane_of(problem, passes, tile)
  local machine, extent = costs.machine(problem), {}
  for axis = 1, 2 do
    local rings = passes
    if tile[axis] == problem.size[axis] then
      rings = 1
    end
    extent[axis] = tile[axis] + 2.0 * problem.radii[axis] * rings
  end
  local row = (extent[1] + tile[1]) / 2 * costs.words(problem) * machine.cell + machine.row
  return extent[1] * extent[2], row * (extent[2] + tile[2]) / 2 + machine.pass
end

---How many planes of zeros a kernel needs.
---@param problem hmem.StepProblem
---@return integer
local function blank_planes(problem)
  if problem.radii[3] > 0 and problem.boundaries[3] == "zero" then
    return 1
  end
  return 0
end

---@param problem hmem.StepProblem
---@param fold integer
---@param tile integer[] as deep as the grid
---@return number? seconds of a launch, or nil if it cannot fit
---@return number? cells in local memory
local function held_whole(problem, fold, tile)
  local passes = fold * problem.stages
  local plane, cycles = plane_of(problem, passes, tile)
  local cells = (2 * tile[3] + blank_planes(problem)) * plane
  if cells > cutting.local_cells(problem) then
    return nil
  end
  cycles = tile[3] * cycles * passes + GROUP_CYCLES
  return costs.tiled_launch(problem, tile, cycles, tile[3] * plane), cells
end

---As held_whole, for planes that stream through rings.
---@param problem hmem.StepProblem
---@param fold integer
---@param tile integer[]
---@return number? seconds
---@return number? cells
local function streamed(problem, fold, tile)
  local passes, radius = fold * problem.stages, problem.radii[3]
  local plane, cycles = plane_of(problem, passes, tile)
  local cells = (1 + passes * (2.0 * radius + 1) + blank_planes(problem)) * plane
  if cells > cutting.local_cells(problem) then
    return nil
  end
  cycles = (tile[3] + radius * (passes - 1)) * cycles * passes + GROUP_CYCLES
  return costs.tiled_launch(problem, tile, cycles, (tile[3] + 2 * radius * passes) * plane), cells
end

---@param problem hmem.StepProblem
---@param fold integer
---@param tile? integer[]
---@param measure fun(problem: hmem.StepProblem, fold: integer, tile: integer[]): number?, number?
---@param shape table
---@return hmem.StepShape?
local function complete(problem, fold, tile, measure, shape)
  local seconds, cells
  if tile then
    seconds, cells = measure(problem, fold, tile)
  end
  if not (tile and seconds and cells) then
    return nil
  end
  shape.fold, shape.takes_fewer, shape.seconds = fold, true, seconds / fold
  shape.defines = shape.defines or {}
  shape.group = { 1, 1, 1 }
  if not cutting.on_cpu(problem) then
    shape.group = cutting.gpu_group(problem, 32)
  end
  shape.sizes = { tile[1], tile[2] }
  if shape.file == "planes" then
    shape.sizes[3] = tile[3]
  end
  shape.scratch = math.tointeger(cells * problem.cell_bytes)
  shape.local_bytes = shape.scratch
  return cutting.cover(problem, tile, shape)
end

---The whole grid as one tile.
---@param problem hmem.StepProblem
---@param fold integer
---@return hmem.StepShape?
function local_tiles.whole(problem, fold)
  local shape = { method = "one work-group", file = "tiles", any_fold = true }
  if not cutting.on_cpu(problem) then
    shape.defines = cutting.with_known_size(problem, {})
  end
  return complete(problem, fold, problem.size, held_whole, shape)
end

---@param problem hmem.StepProblem
---@param fold integer
---@return hmem.StepShape?
function local_tiles.halos(problem, fold)
  local tile = cutting.best_tile(problem, { problem.size[3] }, function(tile)
    if cutting.tile_count(problem, tile) > 1 then
      return (held_whole(problem, fold, tile))
    end
  end)
  return complete(problem, fold, tile, held_whole, { method = "halo tiles", file = "tiles" })
end

---For a 3-D grid.
---@param problem hmem.StepProblem
---@param fold integer
---@return hmem.StepShape?
function local_tiles.planes(problem, fold)
  local tile = cutting.best_tile(problem, cutting.lengths(problem.size[3]), function(tile)
    return (streamed(problem, fold, tile))
  end)
  return complete(problem, fold, tile, streamed, { method = "streamed planes", file = "planes" })
end

return local_tiles
