-- The combinations of a kernel's tunables that `where` allows.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local json = require "hmem.base.json"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"
local validate = require "hmem.base.validate"

local MAX_WHERE_CALLS, MAX_WHERE_SECONDS = 20000000, 30

---@alias hmem.Tunables table<string, any>

---@class hmem.SearchSpace
---@field names string[] of the tunables, as declared
---@field choices table<string, any[]>
---@field declared hmem.Tunables the script's defaults, which may be off the lists
---@field where? fun(values: hmem.Tunables): boolean
---@field allowed_default? hmem.Tunables
local Space = {}
Space.__index = Space

---@param spec hmem.TunableSpec
---@return hmem.SearchSpace
function Space.new(spec)
  local self = setmetatable({ names = {}, choices = {}, declared = {}, where = spec.where }, Space)
  for i, entry in ipairs(spec.space) do
    local name, choices = validate.named(entry, "`space`")
    if type(choices) ~= "table" or choices[1] == nil then
      errors.misuse("the tunable %s needs a list of values", name)
    elseif self.choices[name] then
      errors.misuse("`space` names %s twice", name)
    end
    self.names[i], self.choices[name], self.declared[name] = name, choices, choices[1]
  end
  if not self.names[1] then
    errors.misuse "`space` is a list of tunables, such as { { TILE = { 8, 16 } }, { group = { 64, 128 } } }"
  end
  lists.assign(self.declared, spec.default)
  return self
end

---A tunable's value as text, with every digit. A list, such as a group's sides, is "16x16".
---@param value any
---@return string
function Space.show(value)
  if type(value) == "number" then
    return text.exact_number(value)
  elseif type(value) ~= "table" then
    return tostring(value)
  elseif value[1] == nil then
    return json.encode_sorted(value)
  end
  return table.concat(lists.map(value, Space.show), "x")
end

---Such as "TILE=8 group=64".
---@param values hmem.Tunables
---@return string
function Space:label(values)
  local words = {}
  for i, name in ipairs(self.names) do
    words[i] = name .. "=" .. Space.show(values[name])
  end
  return table.concat(words, " ")
end

---A new table of the declared defaults, with these values in their place.
---@param values hmem.Tunables
---@return hmem.Tunables
function Space:complete(values)
  return json.object(lists.merged(self.declared, values))
end

---@param values hmem.Tunables
---@return boolean
function Space:allows(values)
  return not self.where or not not self.where(self:complete(values))
end

---Calls `visit` with each partial combination that `where` allows, until it returns true.
---
---A tunable gets a value only when `where` reads it, so one answer holds for all values of the
---tunables that were not read. That makes a vast space with few allowed combinations quick to walk.
---@param choices table<string, any[]> the values to try, in order
---@param visit fun(positions: table<string, integer>): boolean? gets, for each tunable that was read, its position in `choices`
---@param deadline? number by core.now
---@return boolean finished false if the deadline came first
function Space:walk(choices, visit, deadline)
  local values, read, positions = {}, {}, {}
  setmetatable(values, {
    __index = function(_, name)
      if not choices[name] then
        return self.declared[name]
      end
      read[#read + 1], positions[name], values[name] = name, 1, choices[name][1]
      return choices[name][1]
    end,
    __pairs = function()
      local whole = self:complete {}
      for _, name in ipairs(self.names) do
        whole[name] = values[name]
      end
      return next, whole
    end,
  })
  local calls, limit = 0, os.clock() + MAX_WHERE_SECONDS
  while calls < MAX_WHERE_CALLS do
    calls = calls + 1
    if (not self.where or self.where(values)) and visit(positions) then
      return true
    end
    -- As an odometer does: turn the tunable that was read last, and carry when it runs out.
    local name = read[#read]
    while name and positions[name] == #choices[name] do
      values[name], positions[name], read[#read] = nil, nil, nil
      name = read[#read]
    end
    if not name then
      return true
    end
    positions[name] = positions[name] + 1
    values[name] = choices[name][positions[name]]
    if calls % 4096 == 0 then
      errors.stop_if_cancelled()
      if deadline and core.now() > deadline then
        return false
      elseif os.clock() > limit then
        break
      end
    end
  end
  return errors.input(
    "`where` has more than %d combinations of %s to judge; give the tunables fewer values",
    calls,
    text.join(self.names)
  )
end

---The declared defaults or, if `where` excludes them, the first allowed combination, with each
---tunable's declared default tried before its other values.
---@return hmem.Tunables? # nil if `where` allows nothing
function Space:default()
  if not self.allowed_default and self:allows {} then
    self.allowed_default = self:complete {}
  elseif not self.allowed_default then
    local declared_first = {}
    for name, choices in pairs(self.choices) do
      declared_first[name] = lists.append({ self.declared[name] }, choices)
    end
    self:walk(declared_first, function(positions)
      self.allowed_default = self:complete {}
      for name, position in pairs(positions) do
        self.allowed_default[name] = declared_first[name][position]
      end
      return true
    end)
  end
  return self.allowed_default
end

---Finds which of the script's values a value from a file stands for. They may not be equal: another
---tool may have written 1.0 as 1, and hmem 0.1.0 wrote reals with 14 digits.
---@param stored any
---@param known any[]
---@return any
local function own_value(stored, known)
  local rounded
  for _, value in ipairs(known) do
    if value == stored or type(value) == "table" and Space.show(value) == Space.show(stored) then
      return value
    elseif math.type(value) == "float" and tonumber(("%.14g"):format(value)) == stored then
      rounded = rounded or value
    end
  end
  return rounded
end

---A stored winner's values, unless the script has changed so that the space no longer has them.
---@param stored hmem.Tunables
---@return hmem.Tunables?
function Space:admit(stored)
  local values = {}
  for name, value in pairs(stored) do
    local known = lists.append({}, self.choices[name] or {})
    known[#known + 1] = self.declared[name]
    values[name] = own_value(value, known)
    if values[name] == nil then
      return nil
    end
  end
  if self:allows(values) then
    return self:complete(values)
  end
end

return Space
