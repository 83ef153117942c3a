-- Reads and writes JSON. src/bind/json.c does the reading. dkjson does the writing, with keys in
-- hmem's order, except that lists of numbers are written in C.
local core = require "hmem.core"
local dkjson = require "dkjson"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"

local json = {}

local KEY_ORDER = {
  "kind",
  "hmem_format",
  "hmem_version",
  "name",
  "scenario",
  "device",
  "params",
  "reason",
  "verified",
  "iterations",
  "real_time",
  "cpu_time",
  "time_unit",
  "vs_baseline",
  "ratio",
  "low",
  "high",
  "verdict",
}

local OBJECT, ARRAY = { __jsontype = "object" }, { __jsontype = "array" }

---Marks a table as an object, which matters when it is empty.
---@generic T: table
---@param value T
---@return T
function json.object(value)
  return setmetatable(value, OBJECT)
end

---JSON text that dkjson is to write as it is.
local VERBATIM = {
  __tojson = function(self)
    return self.json
  end,
}

---Works around two habits of dkjson: it rounds a real to 14 digits, and it takes `{ n = 5 }` for a
---list of five nulls. Such values are replaced by their exact JSON, in a copy of each table that holds
---one. Lists of numbers are samples, which are many and need no more digits.
---@param value any
---@return any
local function corrected(value)
  if math.type(value) == "float" then
    if math.abs(value) < math.huge and tonumber(tostring(value)) ~= value then
      return setmetatable({ json = text.exact_number(value) }, VERBATIM)
    end
    return value
  elseif type(value) ~= "table" then
    return value
  elseif type(value[1]) == "number" then
    local encoded = core.encode_numbers(value)
    if encoded then
      return setmetatable({ json = encoded }, VERBATIM)
    end
    return value
  elseif type(value.n) == "number" and next(value) == "n" and next(value, "n") == nil then
    return setmetatable({ json = ('{"n":%s}'):format(dkjson.encode(corrected(value.n))) }, VERBATIM)
  end
  local result = value
  for key, item in pairs(value) do
    local correction = corrected(item)
    if type(correction) == "table" and correction ~= item then
      if result == value then
        result = setmetatable(lists.merged(value), getmetatable(value))
      end
      result[key] = correction
    end
  end
  return result
end

---One line, with every byte kept: for the worker's channel.
---@param value any
---@return string
function json.encode_raw(value)
  return dkjson.encode(corrected(value)) --[[@as string]]
end

---Valid JSON, for files.
---@param value any
---@param indent? boolean
---@return string
function json.encode(value, indent)
  return text.valid_utf8(
    dkjson.encode(corrected(value), { keyorder = KEY_ORDER, indent = indent }) --[[@as string]]
  )
end

---One line with every object's keys in alphabetical order, so that equal values give equal text.
---@param value any
---@return string
function json.encode_sorted(value)
  local keys = {}
  local function collect(part)
    for key, item in pairs(part) do
      if type(key) == "string" then
        keys[key] = true
      end
      if type(item) == "table" then
        collect(item)
      end
    end
  end
  collect { value }
  local state = { keyorder = lists.sorted_keys(keys) }
  return text.valid_utf8(dkjson.encode(corrected(value), state) --[[@as string]])
end

---@param source string
---@param prefers_integers? boolean 1.0 is read as 1, as a tool that rewrites a file may spell it either way
---@return any value nil if it is not JSON
---@return string? reason
function json.decode(source, prefers_integers)
  if not source:find "%S" then
    return nil, "it is empty"
  end
  local value, fault, offset = core.parse_json(source, OBJECT, ARRAY, prefers_integers)
  if fault then
    local _, breaks = source:sub(1, offset):gsub("\n", "")
    return nil, ("%s, at line %d"):format(fault, breaks + 1)
  end
  return value
end

return json
