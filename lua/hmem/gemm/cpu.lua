-- Shapes and launches kernels/gemm/tuned_cpu.cl.
local Schedule = require "hmem.gemm.schedule"
local errors = require "hmem.base.errors"
local hmem = require "hmem.api"
local lists = require "hmem.base.lists"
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

-- PoCL's local memory is as large as the second-level cache, and the panels take half of it.
local MAX_CACHE = 1 << 20
-- Packing a block's B takes about as long as multiplying 32 more rows, and copying its A as long
-- as 24 more columns.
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

---@param problem hmem.GemmProblem
---@param vector_bytes integer
---@param cache integer bytes
---@return table<string, integer>
local function choose_shape(problem, vector_bytes, cache)
  local size = problem.element_size
  local registers, unroll = 16, 4
  if vector_bytes == 64 then
    registers, unroll = 32, 2
  end
  local block_k = 64
  if cache == MAX_CACHE then
    block_k = 2048 // size -- as many terms of doubles would halve a block's width
  elseif cache >= 128 << 10 then
    block_k = 256
  end
  local vectors = registers // 8
  if problem.n * size <= vector_bytes then
    vectors = 1
  end
  return problems.tuned(problem, "tuned", {
    file = FILE,
    space = SPACE,
    where = function(t)
      return (t.ROWS + 1) * t.VECTORS < registers
        and t.VECTORS * vector_bytes * t.BLOCK_K <= cache // 2
    end,
    default = {
      ROWS = 6,
      VECTORS = vectors,
      BLOCK_K = block_k,
      UNROLL = unroll,
      AHEAD = 256 // vector_bytes,
    },
  })
end

---@type hmem.GemmPlanner
function cpu.plan(problem)
  local device, size = problem.device, problem.element_size
  local vector_bytes = math.min(math.max(4 * device.float_width, 16), 64)
  local cache = math.min(device.local_bytes, MAX_CACHE)
  local shape = choose_shape(problem, vector_bytes, cache)
  local lanes = vector_bytes // size
  local panel = shape.VECTORS * lanes
  local widest = math.max(cache // 2 // (shape.BLOCK_K * size * panel), 1) * panel
  local height, width = choose_block(problem, shape.ROWS, panel, widest)

  local copies = 0 -- of c, in the workspace
  if problem.write_only and problem.k > shape.BLOCK_K then
    copies = 1
  end
  if 1.0 * copies * problem.count * problem.m * problem.n * size > problem.workspace_limit then
    errors.unsupported "c is write-only, and the device has no room for a copy of it"
  end
  local defines = lists.assign({ LANES = lanes, VECTOR = 1 }, shape)
  local program <close> = problems.program(problem, FILE, defines)
  local global = { math.ceil(problem.n / width), math.ceil(problem.m / height), problem.count }
  local launch = { kernel = program:kernel "multiply", global = global, group = { 1, 1, 1 } }
  local panels = hmem.scratch(width * (shape.BLOCK_K + 1) * size)
  local schedule = Schedule.new()
  schedule:add(problem, launch, height, width, copies, panels)
  if copies > 0 then
    schedule:add_parts(problem, copies)
  end
  return schedule
end

return cpu
