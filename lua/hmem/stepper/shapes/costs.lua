-- What a launch is expected to take. The figures are fitted to a five- and a seven-point stencil on
-- an NVIDIA H100 and on PoCL. They only rank shapes, and a long run corrects them by measuring.
local cutting = require "hmem.stepper.shapes.cutting"

local costs = {}

---@class hmem.StepMachine
---@field enqueue number seconds that the host needs for a launch
---@field start number seconds for the device to start a kernel, fetch its first cells and end it
---@field cache_bytes number for each compute unit
---@field cache_rate number bytes a cycle, for each compute unit
---@field memory_rate number the same, for grids that the cache cannot hold
---@field cell number cycles to step a cell of 4 bytes in memory, local or global
---@field row number cycles to start a row, besides
---@field cut_row_bytes number what fetching part of a row costs, beyond its own bytes
---@field pass number cycles to start a pass over a plane, besides

---@type table<string, hmem.StepMachine>
local MACHINES = {
  cpu = {
    enqueue = 0,
    start = 10e-6,
    cache_bytes = 2 << 20,
    cache_rate = 12,
    memory_rate = 4,
    cell = 0.75,
    row = 25,
    cut_row_bytes = 1024,
    pass = 50,
  },
  gpu = {
    enqueue = 5.6e-6,
    start = 2.9e-6,
    cache_bytes = 192 << 10,
    cache_rate = 40,
    memory_rate = 12,
    cell = 0.3,
    row = 0,
    cut_row_bytes = 0,
    pass = 900,
  },
}

-- Work-items run in sets of this many. A compute unit issues an instruction for this many sets in a
-- cycle, and serves one set's access to local memory.
local SET_ITEMS, ISSUING_SETS = 32, 4
-- Barriers keep the sets in step, so arithmetic and local memory mostly take turns.
local OVERLAP = 0.78
-- Shapes whose time is bound by the host would all cost the same. This weight breaks the tie in
-- favour of the one that keeps the device less busy.
local BUSY_WEIGHT = 0.02

---@param problem hmem.StepProblem
---@return hmem.StepMachine
function costs.machine(problem)
  return MACHINES[problem.device.type] or MACHINES.gpu
end

---The 4-byte registers that a cell takes.
---@param problem hmem.StepProblem
---@return integer
function costs.words(problem)
  return (problem.cell_bytes + 3) // 4
end

---The cycles of one pass over a plane of blocks in registers.
---@param problem hmem.StepProblem
---@param columns integer
---@param rows integer
---@param items integer
---@return number
function costs.block_pass(problem, columns, rows, items)
  local rim, margin = cutting.block_edges(problem, columns, rows)
  local sets = math.ceil(items / SET_ITEMS)
  local instructions = columns * rows * (1 + 2 * problem.axes * problem.radius) + rim + margin
  -- One set alone cannot keep its issuer busy, and is no faster than two.
  local issuing = instructions * math.max(math.ceil(sets / ISSUING_SETS), 2)
  return costs.words(problem) * OVERLAP * ((rim + margin) * sets + issuing)
end

---@param problem hmem.StepProblem
---@param cycles number for the busiest compute unit
---@param cells_moved number to and from global memory
---@return number seconds
function costs.launch(problem, cycles, cells_moved)
  local machine, device = costs.machine(problem), problem.device
  local rate = machine.memory_rate
  local grids_bytes = 2 * cutting.cells(problem.size) * problem.cell_bytes
  if grids_bytes <= machine.cache_bytes * device.compute_units then
    rate = machine.cache_rate
  end
  local moving = cells_moved * problem.cell_bytes / (device.compute_units * rate)
  if cutting.on_cpu(problem) then
    cycles = cycles + moving
  else
    -- A GPU computes while it waits for memory, though never quite all the time.
    cycles = (cycles ^ 3 + moving ^ 3) ^ (1 / 3)
  end
  local busy = machine.start + cycles / (1e6 * math.max(device.clock_mhz or 0, 1000))
  return math.max(busy, machine.enqueue) + BUSY_WEIGHT * busy
end

---As `launch`, for tiles that each load `loaded` cells and take `cycles`, one after another.
---@param problem hmem.StepProblem
---@param tile integer[]
---@param cycles number
---@param loaded number
---@return number seconds
function costs.tiled_launch(problem, tile, cycles, loaded)
  local tiles = cutting.tile_count(problem, tile)
  local rounds = math.ceil(tiles / problem.device.compute_units)
  local moved = tiles * loaded + cutting.cells(problem.size)
  -- A CPU's prefetcher follows whole rows, and loses its way at the end of each piece of one.
  if tile[1] < problem.size[1] then
    moved = moved * (1 + costs.machine(problem).cut_row_bytes / (tile[1] * problem.cell_bytes))
  end
  return costs.launch(problem, rounds * cycles, moved)
end

return costs
