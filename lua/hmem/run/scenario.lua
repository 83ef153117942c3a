-- Declaring a scenario, and describing it in records and result files.
local axis = require "hmem.run.axis"
local errors = require "hmem.base.errors"
local findings = require "hmem.results.findings"
local json = require "hmem.base.json"
local lists = require "hmem.base.lists"
local scripts = require "hmem.run.script"
local text = require "hmem.base.text"
local validate = require "hmem.base.validate"

local scenario = {}

---@alias hmem.Findings fun(rows: hmem.Row[], device: hmem.Device, skipped: hmem.Unmeasured[]): string|string[]|nil

---@class hmem.Scenario
---@field name string
---@field summary? string
---@field axes hmem.Axis[]
---@field options { name: string, help: string }[] what --set takes
---@field columns { name: string, format: string }[] recorded figures that the table shows
---@field baseline? table<string, hmem.Value|fun(p: table): hmem.Value> a function picks one for each group
---@field clock "device"|"wall"
---@field time? number the default budget of a case, in seconds
---@field cold? boolean it always runs as under --cold
---@field dirty? boolean the same, with the caches evicted by writing
---@field margin? number
---@field build_ahead? boolean other processes may open its cases, to build their programs
---@field where? fun(p: table, device: hmem.Device, asked: table<string, hmem.Value[]>): boolean
---@field run fun(case: hmem.Case, p: table)
---@field findings hmem.Findings
---@field sweep? fun(asked: table<string, hmem.Value[]>, device: hmem.Device, options: hmem.RunOptions, for_search?: boolean): table[] a kernel scenario lists its cases' params itself
---@field prepare? fun(case: hmem.Case) a kernel scenario's work that no case is to be charged with
local Scenario = { __name = "hmem.scenario" }

local FIELDS = {
  name = "string",
  summary = "string|nil",
  axes = "table|nil",
  options = "table|nil",
  columns = "table|nil",
  baseline = "table|nil",
  clock = "string|nil",
  time = "number|nil",
  cold = "boolean|nil",
  dirty = "boolean|nil",
  margin = "number|nil",
  build_ahead = "boolean|nil",
  where = "function|nil",
  run = "function",
  findings = "function|nil",
}

---@param entries? table[]
---@param what string
---@param build fun(entry: table): table
---@return table[]
local function named_list(entries, what, build)
  local list, seen = {}, {}
  for key in pairs(entries or {}) do
    if math.type(key) ~= "integer" then
      errors.misuse("%s is a list, so that it has an order: { { %s = ... }, ... }", what, key)
    end
  end
  for i, entry in ipairs(entries or {}) do
    list[i] = build(entry)
    if seen[list[i].name] then
      errors.misuse("%s names %s twice", what, list[i].name)
    end
    seen[list[i].name] = true
  end
  return list
end

---@param entries? table[]
---@param what string
---@param key string
---@return table[]
local function named_strings(entries, what, key)
  return named_list(entries, what, function(entry)
    local name, value = validate.named(entry, what)
    validate.type(value, "string", ("the %s of %s"):format(key, name))
    return { name = name, [key] = value }
  end)
end

---A scenario's own findings may have nothing to say of a sweep that the user has narrowed.
---@param own? function
---@return hmem.Findings
local function with_summary(own)
  return function(rows, device, skipped)
    local found = {}
    if own then
      found = own(rows, device, skipped)
    end
    if type(found) == "table" and not found[1] then
      return findings.summary(rows, skipped)
    end
    return found
  end
end

---@param spec table
---@return hmem.Scenario
function scenario.new(spec)
  validate.fields(spec, FIELDS, "a scenario")
  local self = setmetatable({}, Scenario)
  for key in pairs(FIELDS) do
    self[key] = spec[key]
  end
  self.axes = named_list(spec.axes, "`axes`", axis.new)
  self.options = named_strings(spec.options, "`options`", "help")
  self.columns = named_strings(spec.columns, "`columns`", "format")
  self.findings = with_summary(spec.findings)
  self.clock = spec.clock or "device"
  if self.clock ~= "device" and self.clock ~= "wall" then
    errors.misuse('`clock` is "device" or "wall", not "%s"', self.clock)
  end
  for _, name in ipairs { "time", "margin" } do
    if spec[name] and not (spec[name] > 0 and spec[name] < math.huge) then
      errors.misuse("`%s` must be a number above 0, not %s", name, spec[name])
    end
  end
  local names = lists.map(self.axes, "name")
  for name, value in pairs(self.baseline or {}) do
    if not lists.find(names, name) then
      errors.misuse("the baseline's %s is no axis%s", name, text.suggest(name, names))
    end
    local each = self.axes[lists.find(names, name)]
    local known = each.choices or axis.listed_defaults(each)
    local takes_others = not known[1] or (each.accept and not each.choices)
    local is_known = lists.find(known, value) or lists.find(each.cpu or {}, value)
    if type(value) == "string" and not (takes_others or is_known) then
      errors.misuse(
        "the baseline's %s is no value of %s%s",
        value,
        name,
        text.suggest(value, known)
      )
    end
  end
  for place, each in ipairs(self.axes) do
    for name in pairs(each.when or {}) do
      if (lists.find(names, name) or place) >= place then
        errors.misuse("the `when` of %s names %s, which is no earlier axis", each.name, name)
      end
    end
  end
  return self
end

---@param value any
---@return boolean
function scenario.is(value)
  return getmetatable(value) == Scenario
end

---An axis's value in the baseline, or "*" where it differs from group to group.
---@param self hmem.Scenario
---@param name string
---@return hmem.Value?
function scenario.baseline_value(self, name)
  local value = (self.baseline or {})[name]
  if type(value) == "function" then
    return "*"
  end
  return value
end

---@class hmem.Description what records and result files say of a scenario
---@field name string
---@field summary? string
---@field clock "device"|"wall"
---@field cold? boolean
---@field dirty? boolean
---@field axes { name: string, default?: hmem.Value[], cpu?: hmem.Value[], choices?: hmem.Value[], help?: string, values?: hmem.Value[] }[]
---@field options { name: string, help: string }[]
---@field columns { name: string, format: string }[]
---@field baseline table<string, hmem.Value>

---@param self hmem.Scenario
---@return hmem.Description
function scenario.describe(self)
  local axes, baseline = {}, json.object {}
  for i, each in ipairs(self.axes) do
    axes[i] = { name = each.name, cpu = each.cpu, choices = each.choices, help = each.help }
    if type(each.default) == "table" then
      axes[i].default = each.default
    end
    baseline[each.name] = scenario.baseline_value(self, each.name)
  end
  return {
    name = self.name,
    summary = self.summary,
    clock = self.clock,
    cold = self.cold or self.dirty or nil,
    dirty = self.dirty or nil,
    axes = axes,
    options = self.options,
    columns = self.columns,
    baseline = baseline,
  }
end

---Runs a script that must return a scenario. Keep it open while the scenario is measured.
---@param name string a path or a bundled name
---@return hmem.Script
function scenario.open(name)
  local script = scripts.run_file(scripts.locate(name))
  if not scenario.is(script.value) then
    local _ <close> = script
    errors.input("%s does not return a scenario", name)
  end
  return script
end

---A script's scenario, to look at.
---@param name string a path or a bundled name
---@return hmem.Scenario
function scenario.load(name)
  local script <close> = scenario.open(name)
  return script.value
end

return scenario
