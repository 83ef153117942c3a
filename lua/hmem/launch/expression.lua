-- The values of a kernel scenario that depend on the case: Lua expressions in strings, and functions.
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"

local expression = {}

---What an expression may name: `n`, the macros, `group` and so on.
---@alias hmem.Variables table<string, any>

---@alias hmem.Formula number|string|fun(p: hmem.Variables): any

expression.GROUP_NAMES = { group = true, group_x = true, group_y = true, group_z = true }

---Whether every expression may use this name without the script's declaring it.
---@param name any
---@return boolean
function expression.is_built_in(name)
  return expression.GROUP_NAMES[name] or name == "n" or name == "memory" or name == "math"
end

---Replaces the variables of an expression. Keywords, a table's keys and `math.x` are left alone.
---@param source string
---@param replace fun(name: string): string? nil leaves it as it is
---@return string
function expression.substitute(source, replace)
  local function substitute_one(dots, name, after)
    if dots == "." or after:match "^%s*=$" or name == "math" or not load("local " .. name) then
      return nil
    end
    local value = replace(name)
    if not value then
      return nil
    elseif not value:match "^[%w_.]+$" then
      value = "(" .. value .. ")"
    end
    return dots .. value .. after
  end
  return (source:gsub("(%.?%.?)%f[%w_]([%a_][%w_]*)(%s*=?=?)", substitute_one))
end

---The variables that an expression names, in order.
---@param source string
---@return string[]
function expression.names(source)
  local names = {}
  expression.substitute((source:gsub('%b""', " "):gsub("%b''", " ")), function(name)
    lists.add_once(names, name)
  end)
  return names
end

---@param source string
---@param variable string
---@return boolean
function expression.mentions(source, variable)
  return lists.find(expression.names(source), variable) ~= nil
end

---@param factors string[]
---@return string
function expression.product(factors)
  local parts = {}
  for i, factor in ipairs(factors) do
    parts[i] = factor
    if factors[2] and factor:find "[^%w_ *]" then
      parts[i] = "(" .. factor .. ")"
    end
  end
  return table.concat(parts, " * ")
end

---The expressions of a list as a user types it: "n/2,math.max(n,4)", "640x480" or "1.5f,2u".
---@param list string
---@return string[]
function expression.split(list)
  local parts, depth, start = {}, 0, 1
  if list:match "^%d[%dxX]*%d$" then
    list = list:gsub("[xX]", ",")
  end
  list = list .. ","
  for at, mark in list:gmatch "()([(){},])" do
    if mark == "(" or mark == "{" then
      depth = depth + 1
    elseif mark ~= "," then
      depth = depth - 1
    end
    if mark == "," and (depth == 0 or at == #list) then
      local part = text.trim(list:sub(start, at - 1))
      parts[#parts + 1], start = part:match "^([+-]?[%d.]+[eE]?[+-]?%d*)[fFuUlL]+$" or part, at + 1
    end
  end
  return parts
end

---A macro's text as a number, if it is one of C's: "8", "0x10", "4u", "(0.5f)".
---@param value hmem.Value
---@return hmem.Value
function expression.macro_value(value)
  if type(value) ~= "string" then
    return value
  end
  local literal = value:match "^%((.*)%)$" or value
  return tonumber(literal) or tonumber(literal:match "^(.*%d%.?)[uUlLfF]+$" or "") or value
end

---@param source string
---@param variables hmem.Variables
---@return any
local function evaluate(source, variables)
  local function look_up(_, name)
    local value = variables[name]
    if value == nil and expression.GROUP_NAMES[name] then
      errors.unsupported('"%s" needs a work-group size, so the runtime cannot choose it', source)
    elseif value == nil then
      local known = lists.sorted_keys(variables)
      errors.misuse('"%s" names %s, which has no value%s', source, name, text.suggest(name, known))
    end
    return value
  end
  local environment = setmetatable({ math = math }, { __index = look_up })
  local chunk, fault = load("return (" .. source .. "\n)", "=", "t", environment)
  if not chunk then
    errors.misuse('"%s" is no Lua expression: %s', source, (tostring(fault):gsub("^:%d+: ", "")))
  end
  local ok, result = errors.try(chunk --[[@as function]])
  if not ok and result.kind == "script" then
    errors.misuse('cannot work out "%s": %s', source, (result.cause:gsub("^:%d+: ", "")))
  elseif not ok then
    result.position = nil -- a line of the expression would say nothing
    errors.rethrow(result)
  end
  return result
end

---A value with each expression and function in it, at any depth, replaced by its result.
---@param value any
---@param variables hmem.Variables
---@return any
function expression.resolve(value, variables)
  if type(value) == "function" then
    return value(variables)
  elseif type(value) == "string" then
    -- A ulong from 2^63 is a string of digits, as no Lua number holds it.
    if value:match "^%d+$" and math.type(tonumber(value)) == "float" then
      return value
    end
    return evaluate(value, variables)
  elseif type(value) ~= "table" then
    return value
  end
  local resolved = {}
  for key, part in pairs(value) do
    resolved[key] = expression.resolve(part, variables)
  end
  return resolved
end

---Adds a script's own variables. Each is worked out when it is read, so they may name each other.
---@param variables hmem.Variables
---@param formulas table<string, any>
---@return hmem.Variables
function expression.with_formulas(variables, formulas)
  if not next(formulas) then
    return variables
  end
  local function scope(pending)
    local function look_up(_, name)
      if formulas[name] == nil then
        return variables[name]
      elseif pending[name] then
        errors.misuse("the variable %s depends on itself", name)
      end
      return expression.resolve(formulas[name], scope(lists.merged(pending, { [name] = true })))
    end
    local function list_names()
      return next, lists.merged(formulas, variables)
    end
    return setmetatable({}, { __index = look_up, __pairs = list_names })
  end
  return scope {}
end

---One or more sizes, each rounded up to a whole number.
---@param value hmem.Formula|hmem.Formula[]
---@param variables hmem.Variables
---@param what string
---@return integer[]
function expression.sizes(value, variables, what)
  local resolved, sizes = expression.resolve(value, variables), {}
  if type(resolved) ~= "table" then
    resolved = { resolved }
  end
  for i, size in ipairs(resolved) do
    local whole = size
    if math.type(size) == "float" then
      -- A quotient may land a rounding error above the whole number that it stands for.
      whole = math.ceil(size * (1 - 1e-14))
    end
    if math.type(whole) ~= "integer" or whole < 0 then
      errors.misuse("%s must be a size, not %s", what, size)
    end
    sizes[i] = whole
  end
  if not sizes[1] then
    errors.misuse("%s must be a size or a list of sizes", what)
  end
  return sizes
end

return expression
