-- From axes to cases, in groups: the cases that are compared with one baseline.
local axis = require "hmem.run.axis"
local errors = require "hmem.base.errors"
local json = require "hmem.base.json"
local lists = require "hmem.base.lists"
local scenarios = require "hmem.run.scenario"
local text = require "hmem.base.text"

local plan = {}

local MAX_CASES = 100000

---@class hmem.PlannedCase
---@field name string such as "saxpy/n:65536/memory:svm"
---@field params table<string, hmem.Value>
---@field is_baseline boolean
---@field begun? boolean

---@class hmem.Plan
---@field groups hmem.PlannedCase[][]
---@field count integer
---@field baseline table<string, hmem.Value>
---@field values table<string, hmem.Value[]> by axis

---@param given? table<string, any>
---@param known { name: string }[]
---@param what string
---@param scenario hmem.Scenario
local function check_names(given, known, what, scenario)
  local names = lists.map(known, "name")
  for name in pairs(given or {}) do
    if not lists.find(names, name) then
      errors.input('%s has no %s "%s"%s', scenario.name, what, name, text.suggest(name, names))
    end
  end
end

---Checks what the user asked for, which needs no device, and returns the values by axis.
---@param scenario hmem.Scenario
---@param options hmem.RunOptions
---@return table<string, hmem.Value[]>
function plan.asked(scenario, options)
  check_names(options.axes, scenario.axes, "axis", scenario)
  check_names(options.baseline, scenario.axes, "axis", scenario)
  check_names(options.set, scenario.options, "option", scenario)
  if options.tolerance and not scenario.sweep then
    errors.input("--tolerance is for kernel scenarios, and %s has its own check", scenario.name)
  end
  local asked, count = {}, 1
  for _, each in ipairs(scenario.axes) do
    local given = (options.axes or {})[each.name]
    if given ~= nil then
      asked[each.name] = axis.choose(each, given)
      count = count * #asked[each.name]
    end
    if count > MAX_CASES then
      errors.input("a sweep has at most %d cases", MAX_CASES)
    end
  end
  return asked
end

---@param scenario hmem.Scenario
---@param options hmem.RunOptions
---@param values table<string, hmem.Value[]>
---@return table<string, hmem.Value>
function plan.baseline(scenario, options, values)
  local baseline = json.object {}
  for _, each in ipairs(scenario.axes) do
    local name = each.name
    local given = (options.baseline or {})[name]
    if given ~= nil then
      baseline[name] = axis.match(values[name], axis.choose(each, given)[1])
      if baseline[name] == nil then
        errors.input(
          "the baseline %s=%s is not in the sweep%s",
          name,
          given,
          text.suggest(given, values[name])
        )
      end
    elseif not next(options.baseline or {}) then
      baseline[name] = scenarios.baseline_value(scenario, name)
    end
  end
  return baseline
end

---Calls `visit` with each combination, the last axis turning fastest. The table is reused.
---@param axes { name: string, when?: table, default?: any }[]
---@param values table<string, hmem.Value[]>
---@param visit fun(params: table<string, hmem.Value>)
function plan.each_combination(axes, values, visit)
  local params = {}
  local function turn(depth)
    local each = axes[depth]
    if not each then
      return visit(params)
    end
    local own = values[each.name]
    for name, value in pairs(each.when or {}) do
      if params[name] ~= value then
        own = { each.default[1] }
      end
    end
    for _, value in ipairs(own) do
      params[each.name] = value
      turn(depth + 1)
    end
  end
  turn(1)
end

---The values that each axis has in these cases, in the order in which they first appear.
---@param axes hmem.Axis[]
---@param cases table<string, hmem.Value>[]
---@return table<string, hmem.Value[]>
local function values_in(axes, cases)
  local values = {}
  for _, each in ipairs(axes) do
    local list = {}
    for _, params in ipairs(cases) do
      list[#list + 1] = params[each.name]
    end
    values[each.name] = lists.unique(list)
  end
  return values
end

---The axes that have only their default, and that ask to be left out of names then.
---@param scenario hmem.Scenario
---@param values table<string, hmem.Value[]>
---@param defaults table<string, hmem.Value[]> of the axes that the user did not set
---@return table<string, boolean>
local function unnamed_axes(scenario, values, defaults)
  local unnamed = {}
  for _, each in ipairs(scenario.axes) do
    local own = values[each.name]
    if each.implicit and #own == 1 and lists.find(defaults[each.name] or {}, own[1]) then
      unnamed[each.name] = true
    end
  end
  return unnamed
end

---@param scenario hmem.Scenario
---@param combination table<string, hmem.Value>
---@param baseline table<string, hmem.Value>
---@param unnamed table<string, boolean>
---@return hmem.PlannedCase
---@return string group the same for all cases that share a baseline
local function plan_case(scenario, combination, baseline, unnamed)
  local params, names, group = json.object {}, { scenario.name }, {}
  local is_baseline = next(baseline) ~= nil
  for _, each in ipairs(scenario.axes) do
    local value, base = combination[each.name], baseline[each.name]
    local choose = (scenario.baseline or {})[each.name]
    if base == "*" and type(choose) == "function" then
      base = choose(combination) or base
    end
    params[each.name] = value
    if value ~= nil and not unnamed[each.name] then
      table.insert(names, ("%s:%s"):format(each.name, value))
    end
    if base == nil then
      table.insert(group, tostring(value))
    elseif base ~= value then
      is_baseline = false
    end
  end
  local case = { name = table.concat(names, "/"), params = params, is_baseline = is_baseline }
  return case, table.concat(group, "\0")
end

---@param scenario hmem.Scenario
---@param options hmem.RunOptions
---@param asked table<string, hmem.Value[]>
---@param device hmem.Device
---@param suffix string added to each name
---@return hmem.Plan
function plan.new(scenario, options, asked, device, suffix)
  local values, defaults, combinations = {}, {}, 1
  for _, each in ipairs(scenario.axes) do
    if not asked[each.name] then
      defaults[each.name] = axis.defaults(each, device, options.set or {})
    end
    values[each.name] = asked[each.name] or defaults[each.name]
    -- A scenario that lists its own cases does not run every combination of the defaults, so only
    -- the axes that the user set count towards the limit.
    if asked[each.name] or not scenario.sweep then
      combinations = combinations * #values[each.name]
    end
    if combinations > MAX_CASES then
      errors.input("a sweep has at most %d cases", MAX_CASES)
    end
  end
  local listed = scenario.sweep and scenario.sweep(asked, device, options)
  if listed then
    values = values_in(scenario.axes, listed)
  end
  local baseline = plan.baseline(scenario, options, values)
  local unnamed = unnamed_axes(scenario, values, defaults)
  for name in pairs(unnamed) do
    baseline[name] = nil
  end
  local self, by_key = { groups = {}, count = 0, values = values, baseline = json.object {} }, {}
  local function add_case(combination)
    local case, key = plan_case(scenario, combination, baseline, unnamed)
    if scenario.where and not scenario.where(case.params, device, asked) then
      return
    elseif not by_key[key] then
      by_key[key] = {}
      table.insert(self.groups, by_key[key])
    end
    case.name, self.count = case.name .. suffix, self.count + 1
    table.insert(by_key[key], case)
    if case.is_baseline then
      self.baseline = baseline
    end
  end
  if listed then
    for _, params in ipairs(listed) do
      add_case(params)
    end
  else
    plan.each_combination(scenario.axes, values, add_case)
  end
  return self
end

return plan
