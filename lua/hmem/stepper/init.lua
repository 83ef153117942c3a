-- hmem.stepper: a user's step function, run for many steps by any launch strategy.
local Job = require "hmem.stepper.job"
local Model = require "hmem.stepper.model"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local strategies = require "hmem.stepper.strategies"
local text = require "hmem.base.text"
local validate = require "hmem.base.validate"

-- The step sees `x`, `y` and `t` as ints.
local MAX_SIDE, MAX_STEPS = 1 << 30, (1 << 31) - 1

---@class hmem.StepOptions
---@field strategy? string "folded" by default
---@field fold? integer steps a launch; by default the fastest
---@field arguments? table<string, any> the values of the stepper's `parameters`
---@field start? integer the first step's `t`
---@field progress? fun(done: integer, steps: integer)

---@class hmem.StepReport
---@field strategy string
---@field fold integer
---@field method string
---@field launches integer

---@class hmem.Stepper
---@field model hmem.StepModel
local Stepper = { __name = "hmem.stepper" }
Stepper.__index = Stepper

local OPTIONS = {
  strategy = "string|nil",
  fold = "integer|nil",
  arguments = "table|nil",
  start = "integer|nil",
  progress = "function|nil",
}

---@param value number a whole one
---@param what string
---@param min integer
---@param max integer
---@return integer
local function within(value, what, min, max)
  if value < min or value > max then
    errors.misuse("%s must be from %d to %d, not %d", what, min, max, value)
  end
  return math.tointeger(value) --[[@as integer]]
end

---@param grid hmem.Array
local function check_grid(grid)
  core.check_array(grid)
  if #grid.shape ~= 1 and #grid.shape ~= 2 then
    errors.misuse("the grid must have 1 or 2 dimensions, not %d", #grid.shape)
  end
  for _, side in ipairs(grid.shape) do
    within(side, "each side of the grid", 1, MAX_SIDE)
  end
end

---@param options hmem.StepOptions
---@return string
local function check_strategy(options)
  local name = options.strategy or "folded"
  if not strategies[name] then
    errors.misuse('"%s" is no strategy%s', name, text.suggest(name, lists.sorted_keys(strategies)))
  end
  return name
end

---Takes the grid through `steps` steps, in place, and waits for the last.
---@param grid hmem.Array
---@param steps integer
---@param options? hmem.StepOptions
---@return hmem.StepReport
function Stepper:run(grid, steps, options)
  if getmetatable(self) ~= Stepper then
    errors.misuse "call a stepper's `run` with a colon"
  end
  options = options or {}
  check_grid(grid)
  validate.type(steps, "integer", "the number of steps")
  validate.fields(options, OPTIONS, "run")
  local strategy = check_strategy(options)
  local fold = options.fold and within(options.fold, "the fold", 1, MAX_STEPS)
  local start = within(options.start or 0, "`start`", 0, MAX_STEPS)
  steps = within(steps, "the number of steps", 0, MAX_STEPS - start)

  local job <close> = Job.new(self.model, grid, start, steps, options)
  local shape = strategies[strategy](job, fold)
  job:finish()
  return { strategy = strategy, fold = shape.fold, method = shape.method, launches = job.launches }
end

Stepper.run = core.public(Stepper.run)

---@param spec hmem.StepperSpec
---@return hmem.Stepper
return function(spec)
  return setmetatable({ model = Model.new(spec) }, Stepper)
end
