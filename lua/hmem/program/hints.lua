-- What a kernel's text suggests to `hmem new` about its launch, macros and integer arrays. The
-- compiler gives the signature and a trial the lengths, so this needs to understand very little C.
local source = require "hmem.program.source"

local source_hints = {}

local NAME = "%f[%w_]([%a_][%w_]*)"
local MAX_EXPANSIONS = 8

---@class hmem.Hints
---@field text string the kernel's body, and every function and macro that it reaches
---@field macros table<string, string>
local Hints = {}
Hints.__index = Hints

-- With no text, as from SPIR-V, the launch is taken to be 1-D and to depend on its work-groups.
local UNKNOWN_TEXT = "get_global_id(0) get_group_id(0)"

---@param name string
---@return string pattern
local function word(name)
  return "%f[%w_]" .. name .. "%f[^%w_]"
end

---The macros to which the source gives a default, so that they can be defined from outside.
---@param code? string as compiled
---@return fun(): string, string
function source_hints.macro_defaults(code)
  local pattern = "#%s*ifndef%s+([%w_]+)%s+#%s*define%s+%1[ \t]+([^\n]*[^%s\\])[ \t]*\n"
  return source.without_comments(code or ""):gmatch(pattern)
end

---Why defining a macro from outside would do nothing, if that is so.
---@param code string as compiled, with that definition at its top
---@param name string
---@return "unused"|"overridden"|nil
function source_hints.futility(code, name)
  local bare, mention = source.without_comments(code), word(name:match "[%w_]*")
  local is_redefined = select(2, bare:gsub("#%s*define%s+" .. mention, "")) > 1
  return select(2, bare:gsub(mention, "")) == 1 and "unused"
    or is_redefined and not bare:find("#%s*if[^\n]*" .. mention) and "overridden"
    or nil
end

---@param code? string as compiled
---@return fun(kernel: string): hmem.Hints
function source_hints.of(code)
  code =
    source.without_comments(code or UNKNOWN_TEXT):gsub("\\\n", ""):gsub("__attribute__%s*%b()", "")
  local macros, functions = {}, {}
  for name, body in code:gmatch "#%s*define%s+([%w_]+)([^\n]*)" do
    macros[name] = macros[name] or body -- a later one is a default under #ifndef
  end
  for name, body in code:gmatch(NAME .. "%s*%b()%s*(%b{})") do
    functions[name] = (functions[name] or "") .. body
  end
  return function(kernel)
    local parts, seen = { functions[kernel] or code }, { [kernel] = true }
    for _, part in ipairs(parts) do
      for name in part:gmatch(NAME) do
        parts[#parts + 1] = not seen[name] and (functions[name] or macros[name]) or nil
        seen[name] = true
      end
    end
    return setmetatable({ text = table.concat(parts, "\n"), macros = macros }, Hints)
  end
end

---@param pattern string
---@return boolean
function Hints:has(pattern)
  return self.text:find(pattern) ~= nil
end

---@return integer # 0 if it never asks which work-item it is
function Hints:dimensions()
  local count = self:has "get_[%a_]+_id" and 1 or 0
  for index in self.text:gmatch "get_%a+_id%s*%(%s*([012])" do
    count = math.max(count, tonumber(index) + 1)
  end
  return count
end

---@return boolean
function Hints:uses_groups()
  return self:has "get_local_" or self:has "get_group_" or self:has "barrier" or self:has "_group_"
end

---Whether a work-item does the same in a part of the launch as in the whole, and shares no sum.
---@return boolean
function Hints:is_divisible()
  return not (
    self:has "get_group_id"
    or self:has "get_global_size"
    or self:has "get_num_groups"
    or self:has "%f[%w_]atom"
  )
end

---@param expression string such as "TILE + 1"
---@return integer?
function Hints:constant(expression)
  for _ = 1, MAX_EXPANSIONS do
    expression = expression:gsub(NAME, self.macros)
  end
  expression = expression:gsub("(%d)[uUlL]+", "%1"):gsub("/", "//")
  local chunk = expression:match "^[%d%s()+*/<-]+$" and load("return " .. expression, "", "t", {})
  return chunk and math.tointeger((select(2, pcall(chunk)))) or nil
end

---The shape of each array that it declares in local memory, where the sizes are plain.
---@return integer[][]
function Hints:local_shapes()
  local shapes = {}
  for brackets in self.text:gmatch "%f[%a]local%s[%w_%s]+(%[[^;,]*)" do
    local shape = {}
    for size in brackets:gmatch "%[(.-)%]" do
      shape[#shape + 1] = self:constant(size)
    end
    shapes[#shapes + 1] = shape[1] and shape
  end
  return shapes
end

---@param array string
---@return fun(): string?
function Hints:subscripts(array)
  return self.text:gmatch(word(array) .. "%s*(%b[])")
end

---Whether it takes both array[i] and array[i + 1], and loops: the rows of a sparse matrix.
---@param array string
---@return boolean
function Hints:takes_ranges_from(array)
  local seen = {}
  for subscript in self:subscripts(array) do
    seen[subscript:gsub("[%s%[%]]", "")] = true
  end
  for subscript in pairs(seen) do
    if seen[subscript .. "+1"] or seen[subscript .. "+1u"] or seen["1+" .. subscript] then
      return self:has(word "for") or self:has(word "while")
    end
  end
  return false
end

---Whether an element of `array` goes into a subscript of `target`, at once or through a variable.
---@param array string
---@param target string
---@return boolean
function Hints:indexes(array, target)
  local carriers = { array }
  for variable in self.text:gmatch(NAME .. "%s*=[^;=,]-" .. word(array) .. "%s*%[") do
    carriers[#carriers + 1] = variable
  end
  for _, carrier in ipairs(carriers) do
    if self:has(word(target) .. "%s*%+%s*" .. word(carrier)) then
      return true
    end
    for subscript in self:subscripts(target) do
      if subscript:find(word(carrier)) then
        return true
      end
    end
  end
  return false
end

---@param array string
---@return boolean
function Hints:counts_into(array)
  return self:has("%f[%w_]atom[%w_]*%s*%([%s&(]*" .. word(array))
end

---Whether something is compared with it, as an index is with a size.
---@param scalar string
---@return boolean
function Hints:bounds_with(scalar)
  return self:has("[^<>-][<>]=?%s*" .. word(scalar))
end

return source_hints
