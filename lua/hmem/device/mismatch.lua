-- Says where a comparison found an array wrong.
local mismatches = {}

---@class hmem.Mismatch the values that fall outside a limit, and the first of them
---@field count integer
---@field element integer
---@field part string where it lies in the element
---@field actual string
---@field expected string

---"17" in a list, and "(2, 7)" in an array of rows.
---@param element integer
---@param shape integer[]
---@return string
local function place_of(element, shape)
  if not shape[2] then
    return tostring(element)
  end
  local indices, rest = {}, element - 1
  for axis = #shape, 1, -1 do
    indices[axis], rest = rest % shape[axis] + 1, rest // shape[axis]
  end
  return ("(%s)"):format(table.concat(indices, ", "))
end

---@param array hmem.Array
---@param mismatch hmem.Mismatch
---@return string
function mismatches.first(array, mismatch)
  return ("element %s%s is %s where %s was expected"):format(
    place_of(mismatch.element, array.shape),
    mismatch.part,
    mismatch.actual,
    mismatch.expected
  )
end

---The first wrong value, and how many there are.
---@param array hmem.Array
---@param mismatch hmem.Mismatch
---@return string
function mismatches.summarise(array, mismatch)
  return ("%s; %d %s wrong in %d elements, which count from 1"):format(
    mismatches.first(array, mismatch),
    mismatch.count,
    mismatch.count == 1 and "value is" or "values are",
    #array
  )
end

return mismatches
