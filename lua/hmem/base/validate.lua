-- Checks of the tables that scripts hand to the Lua half of the API.
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"

local validate = {}

---@param value any
---@param types string such as "string|table"; "integer" takes any whole number
---@param what string
function validate.type(value, types, what)
  local whole = type(value) == "number" and math.tointeger(value) ~= nil
  for name in types:gmatch "%a+" do
    if name == type(value) or (name == "integer" and whole) then
      return
    end
  end
  local shown = "a " .. type(value)
  if value == nil or type(value) == "number" then
    shown = tostring(value)
  end
  local wanted = types:gsub("|nil", ""):gsub("integer", "whole number"):gsub("|", " or a ")
  errors.misuse("%s must be a %s, not %s", what, wanted, shown)
end

---Checks a table's fields against `{ name = "string", size = "integer|nil" }`, and refuses others.
---@param given any
---@param fields table<string, string>
---@param what string
function validate.fields(given, fields, what)
  validate.type(given, "table", "the argument of " .. what)
  for key in pairs(given) do
    if not fields[key] then
      errors.misuse(
        '%s has no field "%s"%s',
        what,
        key,
        text.suggest(key, lists.sorted_keys(fields))
      )
    end
  end
  for key, types in pairs(fields) do
    validate.type(given[key], types, ("`%s` of %s"):format(key, what))
  end
end

---The name and value of an entry such as `{ n = { 1, 2 } }`. Lists of these keep their order.
---@param entry any
---@param what string
---@return string name
---@return any value
function validate.named(entry, what)
  local name, value
  if type(entry) == "table" then
    name, value = next(entry)
  end
  if type(name) ~= "string" or next(entry, name) ~= nil then
    errors.misuse(
      "each of %s must be a table with one name, as in { { a = ... }, { b = ... } }",
      what
    )
  end
  ---@cast name string
  return name, value
end

return validate
