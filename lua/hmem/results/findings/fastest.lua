-- Which memory is best, and where along an axis that changes.
local lists = require "hmem.base.lists"
local results = require "hmem.results"
local stats = require "hmem.results.stats"
local sweep = require "hmem.results.findings.sweep"
local units = require "hmem.base.units"

---The least and the most that a row's time may be, by the interval of its ratio.
---@param row hmem.Row
---@return number low
---@return number high
local function time_bounds(row)
  local time, versus = results.time(row), row.vs_baseline
  if row.is_baseline then
    return time, time
  elseif not versus or versus.rounds < stats.MIN_ROUNDS then
    return 0, math.huge
  end
  local slack = versus.verdict == "same" and 1 + versus.margin or 1
  return time * versus.low / versus.ratio / slack, time * versus.high / versus.ratio * slack
end

---The kinds that no other is clearly ahead of.
---@param rows hmem.Row[] which differ only in their memory
---@return string[]
local function contenders(rows)
  local bar, kinds = math.huge, {}
  for _, row in ipairs(rows) do
    bar = math.min(bar, select(2, time_bounds(row)))
  end
  for _, row in ipairs(rows) do
    kinds[#kinds + 1] = time_bounds(row) <= bar and row.params.memory or nil
  end
  return kinds
end

---@class hmem.Stretch
---@field kinds string[] the best all along it
---@field points { key: number, [integer]: hmem.Row }[]

---Stretches of the axis. A new one starts only where none of the last one's kinds is still best.
---@param rows hmem.Row[]
---@param axis string
---@return hmem.Stretch[]
local function stretches(rows, axis)
  local points = results.group(rows, function(row)
    return row.params[axis]
  end)
  table.sort(points, function(a, b)
    return a.key < b.key
  end)
  local list = {}
  for _, point in ipairs(points) do
    local kinds, current, still = contenders(point), list[#list], {}
    for _, kind in ipairs(current and current.kinds or {}) do
      still[#still + 1] = lists.find(kinds, kind) and kind or nil
    end
    if still[1] then
      current.kinds = still
      table.insert(current.points, point)
    elseif point[2] then
      list[#list + 1] = { kinds = kinds, points = { point } }
    end
  end
  return list
end

---Such as " (down to 0.52× the time of buffer)", where a leader clearly beats the baseline.
---@param stretch hmem.Stretch
---@return string
local function gain(stretch)
  local least, baseline = 1, nil
  for _, point in ipairs(stretch.points) do
    for _, row in ipairs(point) do
      local gains = lists.find(stretch.kinds, row.params.memory)
        and (row.vs_baseline or {}).verdict == "faster"
      least = gains and math.min(least, row.vs_baseline.ratio) or least
      baseline = row.is_baseline and row.params.memory or baseline
    end
  end
  local words = " (down to %s the time of %s)"
  return least < 1 and words:format(units.ratio(least), baseline or "the baseline") or ""
end

---@param stretch hmem.Stretch
---@param axis string
---@return string
local function clause(stretch, axis)
  local first, last = stretch.points[1], stretch.points[#stretch.points]
  local where = ("at %s=%s%s"):format(axis, first.key, last ~= first and " to " .. last.key or "")
  if #stretch.kinds == #first then
    return "none is clearly ahead " .. where
  end
  local kinds = table.concat(stretch.kinds, ", "):gsub(", ([^,]*)$", " or %1")
  return ("%s %s%s"):format(kinds, where, gain(stretch))
end

---A sentence for each setting of the other axes, such as
---"Best kind (touched=1): svm at launches=1 to 10; buffer at launches=100."
---@param rows hmem.Row[]
---@param axis string a numeric one
---@return string[]
return function(rows, axis)
  local sentences = {}
  for _, setting in ipairs(sweep.settings(rows, { axis, "memory" })) do
    local clauses = {}
    for i, stretch in ipairs(stretches(setting, axis)) do
      clauses[i] = clause(stretch, axis)
    end
    sentences[#sentences + 1] = clauses[1]
      and sweep.sentence("Best kind", setting.key, table.concat(clauses, "; "))
  end
  return sentences
end
