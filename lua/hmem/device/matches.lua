-- array:matches, the bulk check that a scenario's `verify` returns.
local core = require "hmem.core"
local errors = require "hmem.base.errors"

local REALS = { half = true, float = true, double = true }

---@class hmem.MatchOptions
---@field scale? number
---@field plus? hmem.Array
---@field offset? number
---@field tolerance? number relative to the sizes of the terms
---@field absolute? number
---@field terms? number the length of the sum behind each value; the default tolerance grows with it

---A host array of the reference's values, in double precision where the array is real.
---@param array hmem.Array
---@param expected any[]|fun(index: integer): any
---@return hmem.Array
local function reference_array(array, expected)
  local element, values = array.element, expected
  if type(expected) == "function" then
    values = {}
    for index = 1, #array do
      values[index] = expected(index)
      if values[index] == nil then
        errors.misuse("the reference gives no value for element %d", index)
      end
    end
  elseif #expected ~= #array and type(expected[1]) ~= "table" then
    errors.misuse("the reference has %d values, and the array %d elements", #expected, #array)
  end
  local wide = REALS[element.scalar] and element.lanes ~= 3 and element.name:gsub("^%a+", "double")
  return array.device:array(wide or element, array.shape, "host"):write(values --[[@as any[] ]])
end

---Whether the array is `scale * expected + plus + offset`.
---@param array hmem.Array
---@param expected hmem.Array|number|any[]|fun(index: integer): any
---@param options? hmem.MatchOptions
---@return boolean
---@return string? why
---@return integer? wrong how many values differ
return function(array, expected, options)
  core.check_array(array)
  if expected == array and not options then
    errors.misuse "an array always matches itself; compare it with a reference"
  end
  local listed = type(expected) == "table" or type(expected) == "function"
  local made <close> = listed and reference_array(array, expected --[[@as any[] ]]) or nil
  local wrong, first, actual, wanted = core.compare(array, made or expected, options)
  if wrong == 0 then
    return true
  end
  local why = "element %d is %s where %s was expected; %d %s wrong in %d elements"
  return false,
    why:format(first, actual, wanted, wrong, wrong == 1 and "value is" or "values are", #array),
    wrong
end
