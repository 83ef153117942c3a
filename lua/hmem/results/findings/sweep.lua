-- Picking out and naming a sweep's rows.
local lists = require "hmem.base.lists"
local results = require "hmem.results"

local sweep = {}

---@generic T: hmem.Row|hmem.Unmeasured
---@param rows T[]
---@param wanted table<string, hmem.Value> axis values
---@return T[]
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
    local is_word = type(value) == "string" and value ~= ""
    words[i] = is_word and value or sweep.assignments(row, { axis })
  end
  return table.concat(words, " ")
end

---Such as "memory=svm group=64", for axes whose values may not explain themselves.
---@param row hmem.Row
---@param axes string[]
---@return string
function sweep.assignments(row, axes)
  local words = {}
  for i, axis in ipairs(axes) do
    words[i] = ("%s=%s"):format(axis, row.params[axis] == "" and '""' or row.params[axis])
  end
  return table.concat(words, " ")
end

---@alias hmem.Label fun(row: hmem.Row, axes: string[]): string

---@param rows hmem.Row[]
---@param axes string[]
---@param label? hmem.Label
---@return string[]
function sweep.labels(rows, axes, label)
  local labels = {}
  for i, row in ipairs(rows) do
    labels[i] = (label or sweep.label)(row, axes)
  end
  return labels
end

---Rows that agree on some axes. The key names their values there.
---@alias hmem.Setting { key: string, [integer]: hmem.Row }

---@param rows hmem.Row[]
---@param axes string[]
---@param label? hmem.Label
---@return hmem.Setting[]
function sweep.group_by(rows, axes, label)
  local groups = results.group(rows, function(row)
    return sweep.assignments(row, axes)
  end)
  for _, group in ipairs(groups) do
    group.key = (label or sweep.label)(group[1], axes)
  end
  return groups
end

---Groups the rows that differ only on the `free` axes.
---@param rows hmem.Row[]
---@param free string[]
---@return hmem.Setting[]
function sweep.settings(rows, free)
  return sweep.group_by(rows, sweep.varying(rows, free))
end

---A baseline, and the rows that were compared with it.
---@alias hmem.Compared { baseline: hmem.Row, [integer]: hmem.Row }

---@param rows hmem.Row[]
---@return hmem.Compared[] # those whose baseline is among the rows
function sweep.comparisons(rows)
  local by_baseline, comparisons = {}, {}
  for _, row in ipairs(rows) do
    by_baseline[row.name] = row.is_baseline and { baseline = row } or nil
  end
  for _, row in ipairs(rows) do
    local compared = row.vs_baseline and by_baseline[row.vs_baseline.baseline]
    if compared then
      compared[#compared + 1] = row
    end
  end
  for _, row in ipairs(rows) do
    local compared = by_baseline[row.name]
    comparisons[#comparisons + 1] = compared and compared[1] and compared or nil
  end
  return comparisons
end

---@param compared hmem.Compared
---@return string[] axes on which some row differs from the baseline
function sweep.compared_axes(compared)
  return sweep.varying(table.move(compared, 1, #compared, 2, { compared.baseline }))
end

return sweep
