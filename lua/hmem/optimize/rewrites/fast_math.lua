-- Lets the compiler reorder and approximate arithmetic. Results change, so this is a checked change,
-- which only --tolerance admits.
local fast_math = { id = "fast_math" }

local OPTION = "-cl-fast-relaxed-math"

---@param subject hmem.Subject
---@return hmem.Obstacle?
function fast_math.obstacle(subject)
  if not subject.tolerance then
    return "needs_tolerance"
  elseif subject.text == "" then
    return "no_source"
  end
end

---@return boolean[]
function fast_math.choices()
  return { true }
end

---@param draft hmem.Draft
function fast_math.apply(draft)
  table.insert(draft.options, OPTION)
  draft.is_checked = true
end

---@return string
function fast_math.describe()
  return OPTION
end

return fast_math
