-- dkjson, with hmem's key order.
local dkjson = require "dkjson"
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

local LONE_N = {
  __tojson = function(self)
    return ('{"n":%s}'):format(dkjson.encode(self.n))
  end,
}

---dkjson takes `{ n = 5 }` for a list of five nulls. This is the value with each such table marked,
---and copied only where that changes it.
---@param value any
---@return any
local function with_lone_n_marked(value)
  if type(value) ~= "table" or type(value[1]) == "number" then
    return value
  elseif type(value.n) == "number" and next(value) == "n" and next(value, "n") == nil then
    return setmetatable({ n = value.n }, LONE_N)
  end
  local result = value
  for key, item in pairs(value) do
    local marked = type(item) == "table" and with_lone_n_marked(item)
    if marked and marked ~= item then
      if result == value then
        result = {}
        for each, same in pairs(value) do
          result[each] = same
        end
      end
      result[key] = marked
    end
  end
  return result
end

---One line, with every byte kept: for the worker's channel.
---@param value any
---@return string
function json.encode_raw(value)
  return dkjson.encode(with_lone_n_marked(value)) --[[@as string]]
end

---Valid JSON, for files.
---@param value any
---@param indent? boolean
---@return string
function json.encode(value, indent)
  return text.valid_utf8(
    dkjson.encode(with_lone_n_marked(value), { keyorder = KEY_ORDER, indent = indent }) --[[@as string]]
  )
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
