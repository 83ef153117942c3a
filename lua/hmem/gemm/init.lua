-- Matrix products: a BLAS call, the bundled kernels, and a check of any kernel's result.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local hmem = require "hmem.api"
local lists = require "hmem.base.lists"
local operands = require "hmem.gemm.operands"
local planner = require "hmem.gemm.planner"
local text = require "hmem.base.text"
local validate = require "hmem.base.validate"

local gemm = { axes = operands.axes, options = operands.options }

---@class hmem.GemmTransposes whether each array holds its operand's transpose
---@field transpose_a? boolean
---@field transpose_b? boolean

---@class hmem.GemmOptions: hmem.GemmTransposes
---@field alpha? number 1 by default
---@field beta? number 0 by default, and c is then not read

---@class hmem.GemmPlans a device's plans and workspace, which src/gemm/plans.c keeps
---@field close fun(self: hmem.GemmPlans)

---@type table<hmem.Device, hmem.GemmPlans>
local plans = setmetatable({}, { __mode = "k" })

---Enqueues c = alpha·a·b + beta·c by the fastest accurate path. Arrays of three dimensions are a
---batch, and a two-dimensional input is shared by all of its products.
---@param c hmem.Array
---@param a hmem.Array
---@param b hmem.Array
---@param options? hmem.GemmOptions
---@return hmem.Array c
function gemm.multiply(c, a, b, options)
  core.check_array(c)
  local device = c.device
  plans[device] = plans[device] or core.gemm_plans(device)
  core.gemm_multiply(c, a, b, options, plans[device])
  return c
end

---Frees the plans and the workspace that gemm.multiply keeps for a device.
---@param device hmem.Device
function gemm.release(device)
  if plans[device] then
    plans[device]:close()
    plans[device] = nil
  end
end

---@class hmem.GemmPlan
---@field flops number
---@field package schedule hmem.GemmSchedule
---@field package workspace hmem.Array
local Plan = {}
Plan.__index = Plan

---Enqueues the product, or `count` of them in a row.
---@param count? integer
---@return hmem.Event? event with a count, that of the last batch of launches
function Plan:launch(count)
  local launches = self.schedule.launches
  if count then
    return hmem.sequence(launches):run(count * #launches)
  end
  for _, launch in ipairs(launches) do
    launch.kernel:launch { global = launch.global, group = launch.group }
  end
end

---Which way the last product was computed, if it was on tensor cores.
---@return string?
function Plan:path()
  return self.schedule.describe and self.schedule.describe(self.workspace)
end

---Builds and binds a bundled kernel for c = a·b.
---@param kernel "naive"|"tiled"|"tuned"|"tensor"|"auto"
---@param c hmem.Array
---@param a hmem.Array
---@param b hmem.Array
---@param case? hmem.Case takes part in tuning, and its row records the shape
---@param transposes? hmem.GemmTransposes
---@return hmem.GemmPlan
function gemm.plan(kernel, c, a, b, case, transposes)
  if not lists.find(planner.KERNELS, kernel) then
    errors.misuse('"%s" is no GEMM kernel%s', kernel, text.suggest(kernel, planner.KERNELS))
  end
  validate.type(case, "table|nil", "the case")
  local request = core.gemm_request(c, a, b, transposes)
  local flops = 2.0 * request.count * request.m * request.n * request.k
  if flops == 0 then
    errors.misuse "a plan needs matrices that are not empty"
  end
  local device = c.device
  while true do
    local schedule = planner.plan(kernel, device, request, case)
    local bytes = schedule.workspace_bytes
    local ok, result = errors.try(schedule.new_workspace, schedule, device)
    if ok then
      schedule:bind(c, a, b, result)
      return setmetatable({ flops = flops, schedule = schedule, workspace = result }, Plan)
    elseif result.kind ~= "memory" or bytes == 0 then
      errors.rethrow(result)
    end
    request.workspace_limit = bytes // 2
  end
end

---@class hmem.GemmCheckOptions: hmem.GemmTransposes
---@field tolerance? number
---@field rows? integer

---Whether c is a·b, within what rounding can do to these operands in c's precision.
---@param c hmem.Array
---@param a hmem.Array
---@param b hmem.Array
---@param options? hmem.GemmCheckOptions
---@return boolean? right nil if a wrong answer cannot be told from rounding
---@return string? why
---@return number|"undecided"|nil error the largest, relative to |a|·|b|
function gemm.check(c, a, b, options)
  local verdict = core.check_product(c, a, b, options)
  if verdict.outcome == "right" then
    return true, nil, verdict.error
  end
  local why = ("row %d, column %d is %.9g where %.9g was expected"):format(
    verdict.row,
    verdict.column,
    verdict.actual,
    verdict.expected
  )
  if #c.shape == 3 then
    why = ("product %d, %s"):format(verdict.product, why)
  end
  if verdict.outcome == "wrong" then
    return false, why
  end
  local advice = ", but rounding in %s can do that to these terms; a wider type, a shorter sum "
    .. "or gemm.check's `tolerance` would settle it"
  return nil, why .. advice:format(c.type), "undecided"
end

gemm.plan, gemm.check = core.public(gemm.plan), core.public(gemm.check)
gemm.multiply = core.public(gemm.multiply)
gemm.operands = core.public(operands.create)
Plan.launch = core.public(Plan.launch)

return gemm
