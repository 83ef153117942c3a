-- Questions about the values in a result, answered by `matches` without bringing them into Lua.
local core = require "hmem.core"

local values = {}

values.EXACT = { typical = true, tolerance = 0 }

local LARGEST_FINITE = 0x1.fffffffffffffp1023
-- Most results show in their first elements that they are finite and varied.
local HEAD_ELEMENTS = 1024
local MOST_DIGITS = 16

---@param actual hmem.Array
---@param expected hmem.Array|number
---@param options hmem.MatchOptions
---@return integer
function values.count_wrong(actual, expected, options)
  return math.tointeger(select(3, actual:matches(expected, options)) or 0) or 0
end

---@param array hmem.Array
---@param value number
---@param distance? number
---@return integer # how many of its numbers lie no farther from the value
function values.count_near(array, value, distance)
  local each = 0
  for _, run in ipairs(core.type_runs(array.element)) do
    each = each + run.count
  end
  return each * #array - values.count_wrong(array, value, { tolerance = 0, absolute = distance })
end

---@param array hmem.Array
---@param test fun(part: hmem.Array): boolean
---@return boolean
local function holds_throughout(array, test)
  local flat <close> = array:as(array.element, #array)
  local head <close> = flat:slice(1, math.min(#flat, HEAD_ELEMENTS))
  return test(head) and test(flat)
end

---@param array hmem.Array not empty
---@return boolean
function values.none_is_finite(array)
  return holds_throughout(array, function(part)
    return values.count_near(part, 0, LARGEST_FINITE) == 0
  end)
end

---@param array hmem.Array
---@return boolean # whether its elements are several, and all the same
function values.are_uniform(array)
  return #array > 1
    and holds_throughout(array, function(part)
      local earlier <close> = part:slice(1, #part - 1)
      local later <close> = part:slice(2, #part - 1)
      return later:matches(earlier, values.EXACT) == true
    end)
end

---@param actual hmem.Array
---@param expected hmem.Array
---@return integer digits the most for which a tolerance of 10^-digits allows the difference, or 0
function values.common_digits(actual, expected)
  for digits = 1, MOST_DIGITS do
    if not actual:matches(expected, { typical = true, tolerance = 10 ^ -digits }) then
      return digits - 1
    end
  end
  return MOST_DIGITS
end

return values
