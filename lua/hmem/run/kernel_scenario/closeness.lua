-- How far apart two results of one kernel lie, to tell rounding from a fault.

-- Results that differ by more are not the same sums in another order.
local WIDEST_EXPONENT, NARROWEST_EXPONENT = -1, -16

---@param actual hmem.Array
---@param expected hmem.Array
---@return number tolerance the least power of ten that allows the difference, or infinity
return function(actual, expected)
  local least = math.huge
  for exponent = WIDEST_EXPONENT, NARROWEST_EXPONENT, -1 do
    if not actual:matches(expected, { typical = true, tolerance = 10 ^ exponent }) then
      break
    end
    least = 10 ^ exponent
  end
  return least
end
