-- case:tuned: the values that a case uses for its tunables. They are the tuner's candidate, else a
-- stored winner, else the scenario's defaults.
local Store = require "hmem.run.tuning_file"
local columns = require "hmem.output.columns"
local errors = require "hmem.base.errors"
local json = require "hmem.base.json"
local lists = require "hmem.base.lists"
local source = require "hmem.program.source"
local text = require "hmem.base.text"
local validate = require "hmem.base.validate"

local tuning = {}

---@alias hmem.Tunables table<string, any>

---@class hmem.TunableSpec
---@field name? string what is tuned; the scenario's name by default
---@field file? string the kernel: a winner holds only while it and its includes are unchanged
---@field source? string the same, for a kernel that has no file
---@field size? hmem.Value the problem size; the case's params by default
---@field space table[] such as `{ { TILE = { 8, 16 } }, { group = { 64, 128 } } }`
---@field where? fun(values: hmem.Tunables): boolean
---@field default? hmem.Tunables the first of each list by default

---@class hmem.TuningProblem
---@field key hmem.TuningKey
---@field id string
---@field axes { name: string }[]
---@field choices table<string, hmem.Value[]>
---@field default hmem.Tunables
---@field where? fun(values: hmem.Tunables): boolean

local FIELDS = {
  name = "string|nil",
  file = "string|nil",
  source = "string|nil",
  size = "string|number|nil",
  space = "table",
  where = "function|nil",
  default = "table|nil",
}

---Hashes by source text. `run` is called many times, and hashing is the slow part.
---@type table<string, string>
local hashes = {}

---The same wherever the files lie, so that a team can share a tuning file.
---@param spec hmem.TunableSpec
---@return string
local function source_hash(spec)
  if (spec.file == nil) == (spec.source == nil) then
    errors.misuse "case:tuned takes the kernel's `file` or its `source`, as a winner holds only for that"
  end
  local code = source.assemble { file = spec.file, source = spec.source }
  hashes[code] = hashes[code]
    or text.hash((("\n" .. code):gsub("\n#line [^\n]*", ""):gsub("HMEM_ONCE_%x+", "")))
  return hashes[code]
end

---@param case hmem.Case
---@param spec hmem.TunableSpec
---@return hmem.TuningProblem
local function describe(case, spec)
  validate.fields(spec, FIELDS, "case:tuned")
  local problem = { axes = {}, choices = {}, default = {}, where = spec.where }
  for i, entry in ipairs(spec.space) do
    local name, choices = validate.named(entry, "`space`")
    if type(choices) ~= "table" or choices[1] == nil then
      errors.misuse("the tunable %s needs a list of values", name)
    end
    problem.axes[i], problem.choices[name], problem.default[name] =
      { name = name }, choices, choices[1]
  end
  if not problem.axes[1] then
    errors.misuse "`space` is a list of tunables, such as { { TILE = { 8, 16 } }, { group = { 64, 128 } } }"
  end
  for name, value in pairs(spec.default or {}) do
    problem.default[name] = value
  end
  problem.key = {
    device = text.valid_utf8(case.device.name),
    driver = text.valid_utf8(case.device.driver),
    name = text.valid_utf8(spec.name or case.session.scenario.name),
    source = source_hash(spec),
    size = text.valid_utf8(
      tostring(
        spec.size
          or columns.assignments(case.session.scenario --[[@as hmem.Description]], case.params)
      )
    ),
  }
  problem.id = Store.id(problem.key)
  return problem
end

---The problem's defaults, with these values in their place.
---@param problem hmem.TuningProblem
---@param values hmem.Tunables
---@return hmem.Tunables
function tuning.complete(problem, values)
  local whole = json.object {}
  for _, each in ipairs { problem.default, values } do
    for name, value in pairs(each) do
      whole[name] = value
    end
  end
  return whole
end

---A stored winner may be from a space that the scenario no longer has.
---@param problem hmem.TuningProblem
---@param values hmem.Tunables
---@return boolean
local function admits(problem, values)
  for name, value in pairs(values) do
    if value ~= problem.default[name] and not lists.find(problem.choices[name] or {}, value) then
      return false
    end
  end
  return not problem.where or problem.where(tuning.complete(problem, values))
end

---@param case hmem.Case
---@param spec hmem.TunableSpec
---@return hmem.Tunables
function tuning.values(case, spec)
  local problem, session = describe(case, spec), case.session
  session.store = session.store or Store.open(session.options.tuning)
  case.problems[problem.id] = problem
  ---@type hmem.Tunables?
  local values = (case.candidates or {})[problem.id]
  if not values then
    local stored = session.store:find(problem.id)
    values = stored and admits(problem, stored.values) and stored.values or nil
    case.tuned_values = case.tuned_values or values ~= nil
  end
  case.tuning = case.tuning or json.object {}
  for name, value in pairs(tuning.complete(problem, values or {})) do
    case.tuning[name] = value
  end
  return tuning.complete(problem, values or {})
end

return tuning
