-- Changes which dimension of the launch comes first. A device runs neighbours in the first
-- dimension together, so a kernel that uses that dimension for rows reads memory with long strides.
local work_items = require "hmem.optimize.work_items"

local order = { id = "order" }

local SWAPS = { {}, { { 2, 1 } }, { { 3, 2, 1 }, { 2, 1, 3 } } }

---@param subject hmem.Subject
---@return hmem.Obstacle?
function order.obstacle(subject)
  if #subject.global == 1 then
    return "nothing_to_change"
  end
  return work_items.obstacle(subject)
end

---@param subject hmem.Subject
---@return integer[][]
function order.choices(subject)
  return SWAPS[#subject.global]
end

---@param draft hmem.Draft
---@param dimensions integer[]
function order.apply(draft, dimensions)
  draft.order, draft.conditions.disjoint = dimensions, true
end

---@param _ hmem.Subject
---@param dimensions integer[]
---@return string
function order.describe(_, dimensions)
  return ("dimensions 0 and %d swapped"):format(dimensions[1] - 1)
end

return order
