-- Matrix products: the bundled kernels, their inputs, and a check of any kernel's result.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local hmem = require "hmem"
local operands = require "hmem.gemm.operands"
local paths = require "hmem.base.paths"
local tensor = require "hmem.gemm.tensor"
local text = require "hmem.base.text"
local validate = require "hmem.base.validate"

local gemm = { axes = operands.axes, options = operands.options }

---@class hmem.GemmProblem c (m×n) = a (m×k) · b (k×n)
---@field device hmem.Device
---@field c hmem.Array
---@field a hmem.Array
---@field b hmem.Array
---@field m integer
---@field n integer
---@field k integer
---@field type "float"|"double"
---@field element_size integer
---@field tuned fun(spec: hmem.TunableSpec): table<string, integer>

---@alias hmem.GemmPlanner fun(problem: hmem.GemmProblem): hmem.SequenceLaunch[], (fun(): string)?

---@param file string
---@return hmem.GemmPlanner
local function item_for_each_element(file)
  return function(problem)
    local side = problem.device.max_group >= 256 and 16 or 8
    local program = problem.device:program {
      file = paths.bundled_kernel(file),
      defines = { REAL = problem.type, TILE = side },
    }
    local kernel = program:kernel "multiply"
    kernel:bind(problem.c, problem.a, problem.b, problem.m, problem.n, problem.k)
    local global = { hmem.round_up(problem.n, side), hmem.round_up(problem.m, side) }
    return { { kernel = kernel, global = global, group = { side, side } } }
  end
end

---@type table<string, hmem.GemmPlanner>
local PLANNERS = {
  naive = item_for_each_element "gemm/naive.cl",
  tiled = item_for_each_element "gemm/tiled.cl",
  tuned = function(problem)
    return require(problem.device.type == "cpu" and "hmem.gemm.cpu" or "hmem.gemm.gpu").plan(
      problem
    )
  end,
  tensor = tensor.plan,
}

---@class hmem.GemmPlan
---@field flops number
---@field package launches hmem.SequenceLaunch[]
---@field package describe_path? fun(): string
local Plan = {}
Plan.__index = Plan

---Enqueues the product, or `count` of them in a row.
---@param count? integer
function Plan:launch(count)
  if count then
    hmem.sequence(self.launches):run(count * #self.launches)
    return
  end
  for _, launch in ipairs(self.launches) do
    launch.kernel:launch { global = launch.global, group = launch.group }
  end
end

---Which way the last product was computed, if the kernel has more than one.
---@return string?
function Plan:path()
  return self.describe_path and self.describe_path()
end

---Builds and binds a bundled kernel for c = a·b.
---@param kernel "naive"|"tiled"|"tuned"|"tensor"
---@param c hmem.Array
---@param a hmem.Array
---@param b hmem.Array
---@param case? hmem.Case takes part in tuning, and its row records the shape
---@return hmem.GemmPlan
function gemm.plan(kernel, c, a, b, case)
  if not PLANNERS[kernel] then
    errors.misuse('"%s" is no GEMM kernel%s', kernel, text.suggest(kernel, operands.KERNELS))
  end
  validate.type(case, "table|nil", "the case")
  local problem = operands.problem(c, a, b)
  function problem.tuned(spec)
    spec.name = "gemm_" .. kernel
    spec.size = ("%dx%dx%d %s"):format(problem.m, problem.n, problem.k, problem.type)
    return case and case:tuned(spec) or spec.default --[[@as table<string, integer>]]
  end
  local launches, describe_path = PLANNERS[kernel](problem)
  local flops = 2.0 * problem.m * problem.n * problem.k
  return setmetatable({ flops = flops, launches = launches, describe_path = describe_path }, Plan)
end

---@class hmem.GemmCheckOptions docs/gemm.md describes them
---@field transpose_a? boolean
---@field transpose_b? boolean
---@field tolerance? number
---@field rows? integer
---@field random? boolean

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
  local why = ("%srow %d, column %d is %.9g where %.9g was expected"):format(
    #c.shape == 3 and ("product %d, "):format(verdict.product) or "",
    verdict.row,
    verdict.column,
    verdict.actual,
    verdict.expected
  )
  if verdict.outcome == "wrong" then
    return false, why
  end
  local advice = ", but rounding in %s can do that to these terms; a wider type, a shorter sum "
    .. "or gemm.check's `tolerance` would settle it"
  return nil, why .. advice:format(c.type), "undecided"
end

gemm.plan, gemm.check = core.public(gemm.plan), core.public(gemm.check)
gemm.operands = core.public(operands.create)
Plan.launch = core.public(Plan.launch)

return gemm
