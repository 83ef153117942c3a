-- From axes to cases, in groups: the cases that are compared with one baseline.
local axis = require "hmem.run.axis"
local errors = require "hmem.base.errors"
local json = require "hmem.base.json"
local lists = require "hmem.base.lists"
local scenarios = require "hmem.run.scenario"
local text = require "hmem.base.text"

local plan = {}

plan.MAX_CASES = 100000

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
  local names = scenarios.names(known)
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
    asked[each.name] = given ~= nil and axis.choose(each, given) or nil
    count = count * #(asked[each.name] or { 1 })
    if count > plan.MAX_CASES then
      errors.input("a sweep has at most %d cases", plan.MAX_CASES)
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
    local applies = true
    for name, value in pairs(each.when or {}) do
      applies = applies and params[name] == value
    end
    for _, value in ipairs(applies and values[each.name] or { each.default[1] }) do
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
    local list, seen = {}, {}
    for _, params in ipairs(cases) do
      local value = params[each.name]
      if value ~= nil and not seen[value] then
        list[#list + 1], seen[value] = value, true
      end
    end
    values[each.name] = list
  end
  return values
end

---@param scenario hmem.Scenario
---@param options hmem.RunOptions
---@param asked table<string, hmem.Value[]>
---@param device hmem.Device
---@param suffix string added to each name
---@return hmem.Plan
function plan.new(scenario, options, asked, device, suffix)
  local values, combinations = {}, 1
  for _, each in ipairs(scenario.axes) do
    values[each.name] = asked[each.name] or axis.defaults(each, device, options.set or {})
    -- A scenario that lists its own cases does not cross the defaults.
    combinations = combinations * #((scenario.sweep and asked or values)[each.name] or { 1 })
    if combinations > plan.MAX_CASES then
      errors.input("a sweep has at most %d cases", plan.MAX_CASES)
    end
  end
  local listed = scenario.sweep and scenario.sweep(asked, device, options)
  values = listed and values_in(scenario.axes, listed) or values
  local baseline, unnamed = plan.baseline(scenario, options, values), {}
  for _, each in ipairs(scenario.axes) do
    local only = values[each.name][2] == nil and values[each.name][1]
    if
      each.implicit
      and lists.find(axis.defaults(each, device, options.set or {}), only)
      and not asked[each.name]
    then
      baseline[each.name], unnamed[each.name] = nil, true
    end
  end
  local self, by_key = { groups = {}, count = 0, values = values, baseline = baseline }, {}
  local has_baseline = false
  local function add_case(combination)
    local params, name, key = json.object {}, { scenario.name }, {}
    local is_baseline = next(baseline) ~= nil
    for i, each in ipairs(scenario.axes) do
      local value, base = combination[each.name], baseline[each.name]
      local choose = base == "*" and (scenario.baseline or {})[each.name]
      base = type(choose) == "function" and choose(combination) or base
      params[each.name] = value
      name[#name + 1] = value ~= nil
          and not unnamed[each.name]
          and ("%s:%s"):format(each.name, value)
        or nil
      key[i] = base == nil and tostring(value) or ""
      is_baseline = is_baseline and (base == nil or base == value)
    end
    if scenario.where and not scenario.where(params, device, asked) then
      return
    end
    local group_key = table.concat(key, "\0")
    if not by_key[group_key] then
      by_key[group_key] = {}
      table.insert(self.groups, by_key[group_key])
    end
    table.insert(
      by_key[group_key],
      { name = table.concat(name, "/") .. suffix, params = params, is_baseline = is_baseline }
    )
    self.count, has_baseline = self.count + 1, has_baseline or is_baseline
  end
  for _, params in ipairs(listed or {}) do
    add_case(params)
  end
  if not listed then
    plan.each_combination(scenario.axes, values, add_case)
  end
  self.baseline = has_baseline and baseline or json.object {}
  return self
end

return plan
