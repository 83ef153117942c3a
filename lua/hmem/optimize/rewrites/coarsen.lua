-- Each work-item does the work of several. That spreads the cost of starting it, puts more loads in
-- flight, and lets neighbours share what they read.
local work_items = require "hmem.optimize.work_items"

local coarsen = { id = "coarsen", obstacle = work_items.obstacle }

local FIRST_ITEMS, MOST_ITEMS = 4, 32

---@alias hmem.Coarsening { dimension: integer, items: integer }

---@param subject hmem.Subject
---@param choices hmem.Choices
---@return hmem.Coarsening[]
function coarsen.choices(subject, choices)
  local found, current = {}, choices.coarsen
  local function add(dimension, items)
    local size = subject.global[(choices.order or {})[dimension] or dimension]
    if items > 1 and items <= math.min(MOST_ITEMS, size) then
      table.insert(found, { dimension = dimension, items = items })
    end
  end
  if current then
    add(current.dimension, current.items * 2)
    add(current.dimension, current.items // 2)
  else
    for dimension in ipairs(subject.global) do
      add(dimension, FIRST_ITEMS)
    end
  end
  return found
end

---@param draft hmem.Draft
---@param coarsening hmem.Coarsening
function coarsen.apply(draft, coarsening)
  draft.items, draft.conditions.disjoint = {}, true
  for d in ipairs(draft.subject.global) do
    draft.items[d] = d == coarsening.dimension and coarsening.items or 1
  end
end

---@param _ hmem.Subject
---@param coarsening hmem.Coarsening
---@return string
function coarsen.describe(_, coarsening)
  return ("%d items a work-item, along dimension %d"):format(
    coarsening.items,
    coarsening.dimension - 1
  )
end

return coarsen
