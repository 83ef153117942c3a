-- Arithmetic on sizes.
local integers = {}

---@param value integer
---@param divisor integer
---@return integer
function integers.divide_up(value, divisor)
  return (value + divisor - 1) // divisor
end

return integers
