-- dkjson, with hmem's key order.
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

local OBJECT = { __jsontype = "object" }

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
---one. Lists of numbers are left alone: they are samples, which are many and need no more digits.
---@param value any
---@return any
local function corrected(value)
  if math.type(value) == "float" then
    if math.abs(value) < math.huge and tonumber(tostring(value)) ~= value then
      return setmetatable({ json = text.exact_number(value) }, VERBATIM)
    end
    return value
  elseif type(value) ~= "table" or type(value[1]) == "number" then
    return value
  elseif type(value.n) == "number" and next(value) == "n" and next(value, "n") == nil then
    return setmetatable({ json = ('{"n":%s}'):format(dkjson.encode(corrected(value.n))) }, VERBATIM)
  end
  local result = value
  for key, item in pairs(value) do
    local correction = corrected(item)
    if type(correction) == "table" and correction ~= item then
      if result == value then
        result = setmetatable({}, getmetatable(value))
        for each, same in pairs(value) do
          result[each] = same
        end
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
---@return any value nil if it is not JSON
---@return string? reason
function json.decode(source)
  if not source:find "%S" then
    return nil, "it is empty"
  end
  -- Nesting past Lua's stack raises an error, where other faults are returned.
  local ok, value, position, reason = pcall(dkjson.decode, source)
  if not ok then
    return nil, "it is nested too deeply"
  elseif not reason and source:find("%S", position) then
    return nil, "there is more text after the end"
  end
  return value, reason
end

return json
