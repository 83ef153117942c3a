-- An axis of a scenario, and the values that the command line gives it.
local devices = require "hmem.device"
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"
local validate = require "hmem.base.validate"

local axis = {}

axis.MAX_VALUES = 100000

---@alias hmem.Value number|string|boolean

---@class hmem.Axis
---@field name string
---@field default hmem.Value[]|fun(device: hmem.Device, set: table<string, string>): hmem.Value[]
---@field cpu? hmem.Value[] the default on a CPU
---@field choices? hmem.Value[] every value that it takes
---@field min? integer it takes whole numbers from here
---@field max? integer
---@field accept? fun(value: hmem.Value): boolean?, string? takes other values, or says what is wanted
---@field when? table<string, hmem.Value> earlier axes' values; at others it keeps its first default
---@field verbatim? boolean its values are text, such as a macro's: "1.0" stays as it was typed
---@field implicit? boolean it is left out of names and of the baseline while it has only its default
---@field help? string

---2^20 is a float in Lua, and would be written as one.
---@param value hmem.Value
---@return hmem.Value
local function tidy(value)
  if math.type(value) == "float" then
    return math.tointeger(value) or value
  end
  return value
end

---@param name string
---@param values any
---@return hmem.Value[]
local function check_values(name, values)
  if type(values) ~= "table" or values[1] == nil then
    errors.misuse("the axis %s needs a list of values", name)
  end
  for _, value in ipairs(values) do
    validate.type(value, "number|string|boolean", "a value of the axis " .. name)
    if type(value) == "number" and (value ~= value or math.abs(value) == math.huge) then
      errors.misuse("the axis %s needs finite values", name)
    end
  end
  return lists.unique(lists.map(values, tidy), tostring)
end

---@param entry table such as `{ n = { 1, 2, min = 1 } }`
---@return hmem.Axis
function axis.new(entry)
  local name, spec = validate.named(entry, "`axes`")
  validate.type(spec, "table", "the axis " .. name)
  local self = {}
  for key, value in pairs(spec) do
    if type(key) ~= "number" and value then
      self[key] = value
    end
  end
  validate.fields(self, {
    default = "table|function|nil",
    cpu = "table|nil",
    choices = "table|boolean|nil",
    min = "integer|nil",
    max = "integer|nil",
    accept = "function|nil",
    when = "table|nil",
    verbatim = "boolean|nil",
    implicit = "boolean|nil",
    help = "string|nil",
  }, "the axis " .. name)
  self.name = name
  if type(self.default) ~= "function" then
    self.default = check_values(name, self.default or spec)
  elseif self.when then
    errors.misuse("the axis %s has a `when`, so its default must be a list", name)
  end
  self.cpu = self.cpu and check_values(name, self.cpu)
  if self.choices == true then
    self.choices = check_values(name, self.default)
  elseif name == "memory" and not self.choices and lists.find(devices.KERNEL_MEMORY, spec[1]) then
    self.choices = check_values(name, lists.concat(devices.KERNEL_MEMORY, spec))
  end
  return self
end

---@param self hmem.Axis
---@param device hmem.Device
---@param set table<string, string>
---@return hmem.Value[]
function axis.defaults(self, device, set)
  if device.type == "cpu" and self.cpu then
    return self.cpu
  elseif type(self.default) == "function" then
    return check_values(self.name, self.default(device, set))
  end
  return axis.listed_defaults(self)
end

---@param self hmem.Axis
---@return hmem.Value[] # empty if a function gives the defaults
function axis.listed_defaults(self)
  local default = self.default
  if type(default) == "table" then
    return default
  end
  return {}
end

---Exact where the result is a whole number that Lua can hold: `^` rounds past 2^53.
---@param base number
---@param exponent number
---@return number
local function power(base, exponent)
  local rounded, exact = base ^ exponent, 1
  if rounded <= 2 ^ 53 or rounded >= 2 ^ 63 then
    return rounded
  end
  for _ = 1, exponent do
    exact = exact * base
  end
  if exact < 0 then -- it has overflowed
    return rounded
  end
  return exact
end

---@param word string such as "256", "1e6" or "2^20"
---@return number?
local function parse_number(word)
  local base, exponent = word:match "^(%d+)%^(%-?%d+)$"
  local value
  if base then
    value = power(tonumber(base) or 0, tonumber(exponent) or 0)
  elseif word:match "^[%d.eE+-]+$" then -- no hexadecimal: "0x5" is more likely a size
    value = tonumber(word)
  end
  if value and math.abs(value) < math.huge then
    return tidy(value) --[[@as number]]
  end
end

---@param first string
---@param last string
---@param values hmem.Value[] receives them
---@return string? fault
local function expand_range(first, last, values)
  local from, to = parse_number(first), parse_number(last)
  if math.type(from) ~= "integer" or math.type(to) ~= "integer" then
    return "the ends of a range must be whole numbers below 2^63"
  elseif from > to then
    return "a range must rise"
  end
  local doubling = first:find("^", 1, true) and last:find("^", 1, true) and from > 0
  if not doubling and to + 0.0 - from >= axis.MAX_VALUES - #values then
    return ("an axis has at most %d values"):format(axis.MAX_VALUES)
  end
  if doubling then
    table.insert(values, from)
    while values[#values] <= to // 2 do
      table.insert(values, 2 * values[#values])
    end
  else
    for value = from, to do
      table.insert(values, value)
    end
  end
end

---The items between commas, where `\,` is a comma inside an item.
---@param list string
---@return string[]
function axis.split(list)
  local items, pieces = {}, {}
  for piece, stop in list:gmatch "([^,]*)()" do
    if stop <= #list and piece:sub(-1) == "\\" then
      table.insert(pieces, piece:sub(1, -2))
    else
      table.insert(pieces, piece)
      items[#items + 1], pieces = table.concat(pieces, ","), {}
    end
  end
  return items
end

---Whether a word means the same as a number as it does as text, or is a power or a range.
---@param word string
---@return boolean
local function is_plainly_numeric(word)
  return tostring(math.tointeger(tonumber(word))) == word
    or word:match "^%d+%^%d+$" ~= nil
    or word:match "^%-?[%d^]+%.%.%-?[%d^]+$" ~= nil
end

---Reads what follows `-a name=`: numbers, ranges and words, with commas between.
---@param list string
---@param verbatim? boolean "1.0" and "1e3" stay words
---@return hmem.Value[]? values
---@return string? fault
function axis.parse(list, verbatim)
  local values = {}
  for _, item in ipairs(axis.split(list)) do
    local word = text.trim(item)
    local may_be_number = not verbatim or is_plainly_numeric(word)
    local dots = may_be_number and word:match "^[%d+-]" and word:find("..", 1, true)
    local fault
    if word == "" then
      fault = "a value is empty"
    elseif dots then
      fault = expand_range(text.trim(word:sub(1, dots - 1)), text.trim(word:sub(dots + 2)), values)
    elseif may_be_number then
      table.insert(values, parse_number(word) or word)
    else
      table.insert(values, word)
    end
    if fault or #values > axis.MAX_VALUES then
      return nil, fault or ("an axis has at most %d values"):format(axis.MAX_VALUES)
    end
  end
  return values
end

---The member of `known` that a typed value stands for, whatever its letter case.
---@param known hmem.Value[]
---@param value hmem.Value
---@return hmem.Value?
function axis.match(known, value)
  local loose
  for _, candidate in ipairs(known) do
    if candidate == value or tostring(candidate) == tostring(value) then
      return candidate
    elseif loose == nil and tostring(candidate):lower() == tostring(value):lower() then
      loose = candidate
    end
  end
  return loose
end

---@param self hmem.Axis
---@param value hmem.Value
---@param defaults hmem.Value[]
---@return string? fault
local function refusal(self, value, defaults)
  local accepted, wanted
  if self.accept then
    accepted, wanted = self.accept(value)
  end
  local is_in_range = self.min
    and math.type(value) == "integer"
    and value >= self.min
    and value <= (self.max or math.maxinteger)
  if accepted or is_in_range then
    return nil
  elseif wanted then
    return ": it takes " .. wanted
  elseif self.min then
    local fault = ": it takes whole numbers from " .. self.min
    if self.max then
      fault = fault .. " to " .. self.max
    end
    if self.choices then
      fault = fault .. ", or " .. text.join(self.choices)
    end
    return fault
  elseif self.choices or self.accept then
    return text.suggest(value, self.choices or defaults)
  end
  for _, default in ipairs(defaults) do
    if type(default) ~= "number" then
      return nil
    end
  end
  if type(value) ~= "number" then
    return ": it takes numbers"
  end
end

---Checks the values that a user asks for.
---@param self hmem.Axis
---@param asked string|hmem.Value|hmem.Value[] as typed, or already a value or a list
---@return hmem.Value[]
function axis.choose(self, asked)
  ---@type hmem.Value[]?, string?
  local values, fault
  if type(asked) == "table" then
    values = asked
  elseif type(asked) == "string" then
    values, fault = axis.parse(asked, self.verbatim)
  else
    values = { asked }
  end
  if not values then
    errors.input("cannot use %s=%s: %s", self.name, tostring(asked):sub(1, 80), fault)
  end
  ---@cast values hmem.Value[]
  if self.choices and #values == 1 and tostring(values[1]):lower() == "all" then
    return self.choices
  end
  if self.verbatim then
    return check_values(self.name, values)
  end
  local defaults, chosen = axis.listed_defaults(self), {}
  for i, value in ipairs(check_values(self.name, values)) do
    if self.choices or type(value) == "string" then
      chosen[i] = axis.match(self.choices or defaults, value)
    end
    if chosen[i] == nil then
      chosen[i], fault = value, refusal(self, value, defaults)
    end
    if fault then
      errors.input("%s cannot be %s%s", self.name, value, fault)
    end
  end
  return check_values(self.name, chosen)
end

return axis
