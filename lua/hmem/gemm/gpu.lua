-- The portable kernels for a GPU: kernels/gemm/tuned_gpu.cl and tuned_thin.cl.
local paths = require "hmem.base.paths"
local problems = require "hmem.gemm.problem"
local tiles = require "hmem.gemm.tiles"

local PADDING = 4 -- lines, for an operand that is transposed on its way into local memory

---On other GPUs, 8×8 sums and their operands take nearly all of an item's registers, or spill.
---@param problem hmem.GemmProblem
---@return boolean
local function on_nvidia(problem)
  return problem.device.compute_capability ~= nil
end

---@param problem hmem.GemmProblem
---@return boolean
local function aligned_on_nvidia(problem)
  return on_nvidia(problem) and problem.aligned
end

---@param problem hmem.GemmProblem
---@return boolean
local function for_floats(problem)
  return problem.type == "float"
end

local blocked = {
  kernel = "tuned",
  file = paths.bundled_kernel "gemm/tuned_gpu.cl",
  space = {
    { TILE_M = { 8, 16, 32, 64, 128, 256 } },
    { TILE_N = { 8, 16, 32, 64, 128, 256 } },
    { TILE_K = { 8, 16, 32, 64 } },
    { ITEM_M = { 4, 8, 16 } },
    { ITEM_N = { 4, 8, 16 } },
    { SLICES = { 1, 2, 4, 8 } },
    { AHEAD = { 0, 4 } },
  },
  models = {
    { 256, 128, 8, 16, 8, 1, 0, speed = 1.1, alone = 1.1, start = 33, only = aligned_on_nvidia },
    { 128, 128, 8, 8, 8, 1, 0, speed = 1.04, alone = 0.86, start = 20, only = on_nvidia },
    { 64, 128, 16, 8, 8, 2, 0, speed = 1.03, alone = 0.9, start = 63, only = on_nvidia },
    { 64, 64, 8, 8, 8, 1, 0, speed = 0.89, alone = 0.25, start = 39, only = on_nvidia },
    { 64, 32, 32, 8, 8, 8, 4, speed = 0.68, alone = 0.68, start = 140, only = on_nvidia },
    { 128, 64, 16, 8, 4, 1, 0, speed = 0.82, alone = 0.61, start = 19, only = for_floats },
    { 64, 64, 16, 4, 4, 1, 0, speed = 0.69, alone = 0.45, start = 34 },
    { 32, 32, 32, 4, 4, 1, 0, speed = 0.52, alone = 0.23, start = 17 },
    { 32, 32, 8, 4, 4, 1, 0, speed = 0.59, alone = 0.07, start = 29 },
    { 32, 16, 64, 4, 4, 8, 4, speed = 0.35, alone = 0.31, start = 61 },
    { 16, 32, 64, 4, 4, 8, 4, speed = 0.35, alone = 0.34, start = 69 },
    { 8, 32, 64, 4, 4, 8, 0, speed = 0.26, alone = 0.18, start = 86 },
    { 32, 8, 64, 4, 4, 8, 0, speed = 0.26, alone = 0.13, start = 74 },
    { 16, 16, 32, 4, 4, 4, 0, speed = 0.33, alone = 0.06, start = 27 },
  },
}

function blocked.tile(_, shape)
  return shape.TILE_M, shape.TILE_N
end

function blocked.group(shape)
  return shape.TILE_M // shape.ITEM_M * (shape.TILE_N // shape.ITEM_N) * shape.SLICES
end

function blocked.fits(problem, shape)
  local group, device = blocked.group(shape), problem.device
  local lines = shape.TILE_M + shape.TILE_N
  if not problem.transpose_a then
    lines = lines + PADDING
  end
  if problem.transpose_b then
    lines = lines + PADDING
  end
  local elements = 2 * shape.TILE_K * lines
  if shape.SLICES > 1 then
    elements = math.max(elements, 4 * group * shape.ITEM_N) -- the teams' sums meet there
  end
  return shape.TILE_M >= 2 * shape.ITEM_M
    and shape.TILE_K >= 2 * shape.SLICES
    and shape.TILE_K * math.min(shape.TILE_M, shape.TILE_N) >= group * problem.vector
    and group >= 64
    and group <= math.min(device.max_group, 256)
    and shape.ITEM_M * shape.ITEM_N * problem.element_size <= 512
    and elements * problem.element_size <= device.local_bytes
end

function blocked.build(problem, shape)
  return problems.program(problem, blocked.file, tiles.defines(shape, {}))
end

local MAX_THIN = 4

local thin = {
  kernel = "tuned",
  file = paths.bundled_kernel "gemm/tuned_thin.cl",
  space = {
    { LINES = { 4, 8, 16, 32, 64 } },
    { GROUP = { 64, 128, 256, 512, 1024 } },
    { BATCH = { 1, 2, 4, 8, 16 } },
  },
  models = {
    { 32, 1024, 1, speed = 0.15, alone = 0.15, start = 150 },
    { 8, 256, 8, speed = 0.14, alone = 0.07, start = 200 },
    { 64, 256, 8, speed = 0.13, alone = 0.08, start = 30 },
  },
}

function thin.tile(problem, shape)
  if problem.n < problem.m then
    return shape.LINES, MAX_THIN
  end
  return MAX_THIN, shape.LINES
end

function thin.group(shape)
  return shape.GROUP
end

function thin.fits(problem, shape)
  return math.min(problem.m, problem.n) <= MAX_THIN
    and shape.GROUP >= 2 * shape.LINES
    and shape.GROUP <= problem.device.max_group
    and shape.GROUP * problem.vector * problem.element_size <= problem.device.local_bytes
end

function thin.build(problem, shape)
  local defines = { THIN = MAX_THIN, SWAP = problem.n < problem.m }
  if math.min(problem.m, problem.n) == 1 then
    defines.THIN = 1
  end
  return problems.program(problem, thin.file, tiles.defines(shape, defines))
end

return { blocked = blocked, thin = thin, FAMILIES = { blocked, thin } }
