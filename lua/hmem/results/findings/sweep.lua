-- Picking out and naming a sweep's rows.
local lists = require "hmem.base.lists"
local results = require "hmem.results"

local sweep = {}

---@param rows hmem.Row[]
---@param wanted table<string, hmem.Value> axis values
---@return hmem.Row[]
function sweep.where(rows, wanted)
  local kept = {}
  for _, row in ipairs(rows) do
    local fits = true
    for axis, value in pairs(wanted) do
      fits = fits and row.params[axis] == value
    end
    kept[#kept + 1] = fits and row or nil
  end
  return kept
end

---@param rows hmem.Row[]
---@param axis string a numeric one
---@return hmem.Row[] # those at its largest value
function sweep.at_largest(rows, axis)
  local largest = -math.huge
  for _, row in ipairs(rows) do
    largest = math.max(largest, row.params[axis] --[[@as number]])
  end
  return sweep.where(rows, { [axis] = largest })
end

---The axes on which the rows differ, in the scenario's order, which a row's name gives.
---@param rows hmem.Row[]
---@param except? string[]
---@return string[]
function sweep.varying(rows, except)
  local axes, first = {}, rows[1]
  for axis in (first and first.name or ""):gmatch "/([^/:]+):" do
    local alike = sweep.where(rows, { [axis] = first.params[axis] })
    axes[#axes + 1] = #alike < #rows and not lists.find(except or {}, axis) and axis or nil
  end
  return axes
end

---Such as "svm" or "folded fold=8": a word explains itself, but a number needs its axis.
---@param row hmem.Row
---@param axes string[]
---@return string
function sweep.label(row, axes)
  local words = {}
  for i, axis in ipairs(axes) do
    local value = row.params[axis]
    words[i] = type(value) == "string" and value or ("%s=%s"):format(axis, value)
  end
  return table.concat(words, " ")
end

---Groups the rows that differ only on some axes. A group's key names its values on the others.
---@param rows hmem.Row[]
---@param free string[]
---@return { key: string, [integer]: hmem.Row }[]
function sweep.settings(rows, free)
  local axes = sweep.varying(rows, free)
  return results.group(rows, function(row)
    return sweep.label(row, axes)
  end)
end

---@param rows hmem.Row[]
---@return { baseline: hmem.Row, [integer]: hmem.Row }[] # each baseline, with the rows beside it
function sweep.comparisons(rows)
  local comparisons = {}
  for _, baseline in ipairs(rows) do
    local compared = { baseline = baseline }
    for _, row in ipairs(baseline.is_baseline and rows or {}) do
      compared[#compared + 1] = (row.vs_baseline or {}).baseline == baseline.name and row or nil
    end
    comparisons[#comparisons + 1] = compared[1] and compared or nil
  end
  return comparisons
end

---Such as "Topic (setting): body."
---@param topic string
---@param setting string may be empty
---@param body string
---@return string
function sweep.sentence(topic, setting, body)
  return ("%s%s: %s."):format(topic, setting ~= "" and (" (%s)"):format(setting) or "", body)
end

return sweep
