-- case:tuned: the values that a case uses for its tunables. They are the tuner's candidate, else a
-- stored winner, else the scenario's defaults.
local Space = require "hmem.run.search_space"
local TuningFile = require "hmem.run.tuning_file"
local errors = require "hmem.base.errors"
local json = require "hmem.base.json"
local lists = require "hmem.base.lists"
local source = require "hmem.program.source"
local text = require "hmem.base.text"
local validate = require "hmem.base.validate"

local tuning = {}

---@class hmem.TunableSpec
---@field name? string what is tuned; the scenario's name by default
---@field file? string the kernel: a winner holds only while it and its includes are unchanged
---@field source? string the same, for a kernel that has no file
---@field size? hmem.Value the problem size; the case's params and --set by default
---@field space table[] such as `{ { TILE = { 8, 16 } }, { group = { 64, 128 } } }`
---@field where? fun(values: hmem.Tunables): boolean
---@field default? hmem.Tunables the first of each list by default

---One kernel at one size on one device. Each problem gets its own search and its own winner.
---@class hmem.TuningProblem
---@field key hmem.TuningKey
---@field id string
---@field space hmem.SearchSpace
---@field stored? hmem.Tunables the winner of an earlier search
---@field default_crash? string see hmem.CaseSearch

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

---The hash does not depend on the files' paths, so that a team can share a tuning file.
---@param spec hmem.TunableSpec
---@return string
local function source_hash(spec)
  if (spec.file == nil) == (spec.source == nil) then
    errors.misuse "case:tuned takes the kernel's `file` or its `source`, as a winner holds only for that"
  end
  local code = source.assemble { file = spec.file, source = spec.source }
  hashes[code] = hashes[code] or source.portable_hash(code)
  return hashes[code]
end

---What a winner is stored under.
---@param spec hmem.TunableSpec
---@param device hmem.Device
---@param name? string in place of a missing `spec.name`
---@param size? string in place of a missing `spec.size`
---@return hmem.TuningKey
function tuning.key(spec, device, name, size)
  return {
    device = text.valid_utf8(device.board),
    driver = text.valid_utf8(device.driver),
    name = text.valid_utf8(spec.name or name or ""),
    source = source_hash(spec),
    size = text.valid_utf8(tostring(spec.size or size or "")),
  }
end

---The keys under which to look for a case's winner. The first has the case's --set in it. If no
---winner is stored for that --set, one that was found without any is used.
---@param case hmem.Case
---@param spec hmem.TunableSpec
---@return hmem.TuningKey[]
local function keys_of(case, spec)
  local scenario, words = case.session.scenario, {}
  local function key()
    return tuning.key(spec, case.device, scenario.name, table.concat(words, ", "))
  end
  for _, axis in ipairs(scenario.axes) do
    if case.params[axis.name] ~= nil then
      table.insert(words, ("%s=%s"):format(axis.name, case.params[axis.name]))
    end
  end
  local keys, axis_count = { key() }, #words
  for _, name in ipairs(lists.sorted_keys(case.set)) do
    if name ~= "out" then -- where the result is saved has no bearing on what is fastest
      table.insert(words, ("--set %s=%s"):format(name, case.set[name]))
    end
  end
  if #words > axis_count and not spec.size then
    table.insert(keys, 1, key())
  end
  return keys
end

---hmem 0.1.0 stored a winner under the device's name, which AMD's cards share with others.
---@param file hmem.TuningFile
---@param key hmem.TuningKey
---@param device hmem.Device
---@return hmem.Winner?
local function find_by_board_or_name(file, key, device)
  local by_name = lists.merged(key, { device = text.valid_utf8(device.name) })
  return file:find(key) or file:find(by_name)
end

---@param file hmem.TuningFile
---@param keys hmem.TuningKey[]
---@param device hmem.Device
---@param space hmem.SearchSpace
---@return hmem.Tunables?
local function find_winner(file, keys, device, space)
  for _, key in ipairs(keys) do
    local winner = find_by_board_or_name(file, key, device)
    local values = winner and space:admit(winner.values)
    if values then
      return values
    end
  end
end

---The stored winner's values, for code that has no case. The spec needs its `name` and `size`.
---@param spec hmem.TunableSpec
---@param device hmem.Device
---@param options { tuning?: string } names the tuning file
---@return hmem.Tunables?
function tuning.stored(spec, device, options)
  local file = TuningFile.open(options.tuning)
  return find_winner(file, { tuning.key(spec, device) }, device, Space.new(spec))
end

---@param case hmem.Case
---@param spec hmem.TunableSpec
---@return hmem.Tunables
function tuning.values(case, spec)
  validate.fields(spec, FIELDS, "case:tuned")
  local session, space, keys = case.session, Space.new(spec), keys_of(case, spec)
  session.winners = session.winners or TuningFile.open(session.options.tuning)
  if not space:default() then
    errors.unsupported("`where` allows no combination of %s", text.join(space.names))
  end
  local stored = find_winner(session.winners, keys, case.device, space)
  local problem = { key = keys[1], id = TuningFile.id(keys[1]), space = space, stored = stored }
  local values = stored or space:default()
  if case.search then
    values = case.search.choose(problem, case) or values
  end
  ---@cast values hmem.Tunables
  case.tuned_values = case.tuned_values or values == stored
  case.tuning = lists.assign(case.tuning or json.object {}, values)
  return space:complete(values)
end

return tuning
