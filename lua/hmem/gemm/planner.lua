-- From a request to launches, for each of gemm_sweep's kernels.
local Schedule = require "hmem.gemm.schedule"
local cpu = require "hmem.gemm.cpu"
local errors = require "hmem.base.errors"
local gpu = require "hmem.gemm.gpu"
local hmem = require "hmem.api"
local paths = require "hmem.base.paths"
local problems = require "hmem.gemm.problem"
local tensor = require "hmem.gemm.tensor"
local tiles = require "hmem.gemm.tiles"

local planner = { KERNELS = { "naive", "tiled", "tuned", "tensor", "auto" } }

---@alias hmem.GemmPlanner fun(problem: hmem.GemmProblem): hmem.GemmSchedule

---@param problem hmem.GemmProblem
---@param file string
---@param side integer? of a work-group; the runtime chooses by default
---@return hmem.GemmSchedule
local function item_for_each_element(problem, file, side)
  local program <close> = problems.program(problem, file, { TILE = side, VECTOR = 1 })
  local schedule = Schedule.new()
  schedule:add(problem, {
    kernel = program:kernel "multiply",
    global = {
      hmem.round_up(problem.n, side or 1),
      hmem.round_up(problem.m, side or 1),
      problem.count,
    },
    group = side and { side, side, 1 },
  })
  return schedule
end

local NAIVE, TILED = paths.bundled_kernel "gemm/naive.cl", paths.bundled_kernel "gemm/tiled.cl"

---@param device hmem.Device
---@return integer
local function square_side(device)
  return device.max_group >= 256 and 16 or 8
end

---@type table<string, hmem.GemmPlanner>
local PLANNERS = {}

function PLANNERS.naive(problem)
  return item_for_each_element(problem, NAIVE, square_side(problem.device))
end

function PLANNERS.tiled(problem)
  return item_for_each_element(problem, TILED, square_side(problem.device))
end

function PLANNERS.tuned(problem)
  if problem.device.type == "cpu" then
    return cpu.plan(problem)
  end
  return tiles.plan(problem, gpu.FAMILIES, gpu.FAMILIES)
end

function PLANNERS.tensor(problem)
  local families = tensor.families(problem.device, problem.type)
  if not families then
    local capability = problem.type == "float" and "8.0 or later" or "9.0 for double"
    errors.unsupported("tensor needs an NVIDIA GPU of compute capability %s", capability)
  end
  return tiles.plan(problem, families --[[@as hmem.GemmFamily[] ]], gpu.FAMILIES)
end

-- The data-centre chips. On others, three or six products on tensor cores with fp32 sums have a
-- lower peak than one product without them.
local FAST_TENSOR_CORES = { [80] = true, [90] = true, [100] = true }

function PLANNERS.auto(problem)
  local device = problem.device
  if problem.k == 0 then
    local schedule = Schedule.new()
    schedule:add_parts(problem, 0)
    return schedule
  end
  local families = table.move(gpu.FAMILIES, 1, #gpu.FAMILIES, 1, {})
  local more = FAST_TENSOR_CORES[device.compute_capability]
    and tensor.families(device, problem.type)
  table.move(more or {}, 1, #(more or {}), #families + 1, families)
  local ok, result =
    errors.try(device.type == "cpu" and cpu.plan or tiles.plan, problem, families, gpu.FAMILIES)
  if not ok and result.kind ~= "unsupported" then
    errors.rethrow(result)
  end
  return ok and result or item_for_each_element(problem, NAIVE)
end

---@param kernel string one of KERNELS
---@param device hmem.Device
---@param request hmem.GemmRequest
---@param case? hmem.Case
---@return hmem.GemmSchedule
function planner.plan(kernel, device, request, case)
  if request.type == "double" then
    device:require "double"
  end
  return PLANNERS[kernel](problems.new(device, request, case))
end

---What src/gemm/bind.c calls for a request that it has no plan for.
---@param device hmem.Device
---@param request hmem.GemmRequest
---@return hmem.SequenceLaunch[]
---@return integer workspace_bytes
function planner.for_library(device, request)
  local schedule = planner.plan("auto", device, request)
  return schedule.launches, schedule.workspace_bytes
end

return planner
