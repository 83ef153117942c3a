-- Arithmetic on sizes.
local integers = {}

---@param value integer
---@param divisor integer
---@return integer
function integers.divide_up(value, divisor)
  return (value + divisor - 1) // divisor
end

---@param value integer
---@param multiple integer
---@return integer
function integers.round_up(value, multiple)
  return integers.divide_up(value, multiple) * multiple
end

---@param sizes integer[]
---@return integer
function integers.product(sizes)
  local product = 1
  for _, size in ipairs(sizes) do
    product = product * size
  end
  return product
end

return integers
