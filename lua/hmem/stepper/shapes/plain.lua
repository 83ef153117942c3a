-- Plans the launches of the stepper's kernels that do not cut the grid into tiles with halos:
-- single.cl, barrier_only.cl and pointwise.cl. Such a plan is called a shape.
local costs = require "hmem.stepper.shapes.costs"
local cutting = require "hmem.stepper.shapes.cutting"

local plain = {}

local CPU_ITEM = { 4096, 16, 1 }
-- ROCm refuses 2^32 work-items along one dimension.
local MOST_ITEMS = 1 << 31

---Each launch applies one stage of the step to the whole grid.
---@param problem hmem.StepProblem
---@return hmem.StepShape
function plain.single(problem)
  local cells = cutting.cells(problem.size)
  local cycles = cells * costs.words(problem) * costs.machine(problem).cell
  local shape = {
    method = "single steps",
    file = "single",
    fold = 1,
    by_stage = true,
    seconds = problem.stages
      * costs.launch(problem, cycles / problem.device.compute_units, 2 * cells),
  }
  if cutting.on_cpu(problem) then
    shape.group, shape.defines =
      { 1, 1, 1 }, { ITEM_COLUMNS = CPU_ITEM[1], ITEM_ROWS = CPU_ITEM[2] }
    return cutting.cover(problem, CPU_ITEM, shape)
  end
  shape.group, shape.defines = cutting.gpu_group(problem, 32), {}
  return cutting.cover(problem, shape.group, shape)
end

---@param problem hmem.StepProblem
---@param fold integer
---@return hmem.StepShape
function plain.barrier_only(problem, fold)
  local group = cutting.gpu_group(problem, 16)
  return cutting.cover(problem, group, {
    method = "barriers alone",
    file = "barrier_only",
    kernel = "advance_with_barriers",
    fold = fold,
    takes_fewer = true,
    defines = {},
    group = group,
  })
end

---Folds a step of radius 0, in which a cell reads no neighbours and so can stay in registers.
---@param problem hmem.StepProblem
---@param fold integer
---@return hmem.StepShape
function plain.pointwise(problem, fold)
  local cells = cutting.cells(problem.size)
  local item_cells, group = 1, math.min(128, problem.device.max_group)
  if cutting.on_cpu(problem) then
    item_cells, group = 64 // costs.words(problem), 1
  end
  item_cells = math.max(item_cells, math.ceil(cells / MOST_ITEMS))
  -- The estimate assumes that the user's step is only a few operations. However few the cells are,
  -- a pass over them takes at least 16 cycles, because it needs the result of the pass before.
  local share = cells * costs.words(problem) / problem.device.compute_units
  local pass_cycles = math.max(share * costs.machine(problem).cell / 4, 16)
  return {
    method = "registers",
    file = "pointwise",
    fold = fold,
    takes_fewer = true,
    any_fold = true,
    seconds = costs.launch(problem, pass_cycles * fold * problem.stages, 2 * cells) / fold,
    defines = { ITEM_CELLS = item_cells },
    global = { math.ceil(cells / (item_cells * group)) * group, 1, 1 },
    group = { group, 1, 1 },
  }
end

return plain
