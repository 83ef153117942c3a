-- Shapes and launches kernels/gemm/tuned_cpu.cl.
local Schedule = require "hmem.gemm.schedule"
local hmem = require "hmem.api"
local paths = require "hmem.base.paths"
local problems = require "hmem.gemm.problem"

local cpu = {}

local FILE = paths.bundled_kernel "gemm/tuned_cpu.cl"
local SPACE = {
  { ROWS = { 4, 6, 8, 12, 14 } },
  { VECTORS = { 1, 2, 3, 4 } },
  { BLOCK_K = { 32, 64, 128, 256, 384, 512 } },
  { UNROLL = { 1, 2, 4 } },
  { AHEAD = { 2, 4, 8, 16 } },
}

-- Packing a block's B costs about as much as this many more rows, and copying its A, columns.
local PACKING_ROWS, COPYING_COLUMNS = 32, 24

---The block of C for a work-group that finishes soonest on all cores.
---@param problem hmem.GemmProblem
---@param rows integer in a strip
---@param panel integer columns in a panel
---@param widest integer
---@return integer height
---@return integer width
local function choose_block(problem, rows, panel, widest)
  local m, n, cores = problem.m, problem.n, problem.device.compute_units
  local fewest_across = math.ceil(n / widest)
  local least, best_height, best_width = math.huge, rows, panel
  for across = fewest_across, fewest_across + cores - 1 do
    local width = hmem.round_up(math.ceil(n / across), panel)
    for down = 1, cores do
      local height = hmem.round_up(math.ceil(m / down), rows)
      local waves = math.ceil(math.ceil(n / width) * math.ceil(m / height) / cores * problem.count)
      local cost = 1.0 * waves * (height + PACKING_ROWS) * (width + COPYING_COLUMNS)
      if cost < least then
        least, best_height, best_width = cost, height, width
      end
    end
  end
  return best_height, best_width
end

---@type hmem.GemmPlanner
function cpu.plan(problem)
  local device, size = problem.device, problem.element_size
  local vector_bytes = math.min(math.max(4 * device.float_width, 16), 64)
  local lanes, registers = vector_bytes // size, vector_bytes == 64 and 32 or 16
  -- PoCL's local memory is as large as the second-level cache. The panels take half.
  local cache = math.min(device.local_bytes, 1 << 20)
  local shape = problems.tuned(problem, "tuned", {
    file = FILE,
    space = SPACE,
    where = function(t)
      return (t.ROWS + 1) * t.VECTORS < registers
        and t.VECTORS * vector_bytes * t.BLOCK_K <= cache // 2
    end,
    default = {
      ROWS = 6,
      VECTORS = problem.n <= lanes and 1 or registers // 8,
      -- As many terms of doubles would halve a block's width, and copy A twice as often.
      BLOCK_K = cache == 1 << 20 and 2048 // size or cache >= 128 << 10 and 256 or 64,
      UNROLL = registers == 32 and 2 or 4,
      AHEAD = 256 // vector_bytes,
    },
  })
  local panel = shape.VECTORS * lanes
  local widest = math.max(cache // 2 // (shape.BLOCK_K * size * panel), 1) * panel
  local height, width = choose_block(problem, shape.ROWS, panel, widest)

  local defines = { LANES = lanes, VECTOR = 1 }
  for name, value in pairs(shape) do
    defines[name] = value
  end
  local program <close> = problems.program(problem, FILE, defines)
  local global = { math.ceil(problem.n / width), math.ceil(problem.m / height), problem.count }
  local launch = { kernel = program:kernel "multiply", global = global, group = { 1, 1, 1 } }
  local schedule = Schedule.new()
  schedule:add(problem, launch, height, width, hmem.scratch(width * (shape.BLOCK_K + 1) * size))
  return schedule
end

return cpu
