-- Which memory kind is best, and where along an axis that changes.
local evidence = require "hmem.results.findings.evidence"
local lists = require "hmem.base.lists"
local results = require "hmem.results"
local sweep = require "hmem.results.findings.sweep"
local words = require "hmem.results.findings.words"

---The rows at one value of the axis, which differ only in their memory.
---@alias hmem.AxisPoint { key: number, [integer]: hmem.Row }

---@class hmem.Stretch
---@field kinds string[] those that nothing clearly beats, anywhere along it
---@field points hmem.AxisPoint[]
---@field rivals table<hmem.AxisPoint, integer> how many kinds nothing clearly beats at each

---@param rows hmem.Row[] each with an interval
---@param axis string
---@return hmem.AxisPoint[] # by rising value; only those where there is something to compare
local function points_along(rows, axis)
  local points = {}
  for _, point in
    ipairs(results.group(rows, function(row)
      return row.params[axis]
    end))
  do
    points[#points + 1] = point[2] and point or nil
  end
  table.sort(points, function(a, b)
    return a.key < b.key
  end)
  return points
end

---A new stretch starts only where none of the last one's kinds is still among the best.
---@param points hmem.AxisPoint[]
---@return hmem.Stretch[]
local function stretches(points)
  local list = {}
  for _, point in ipairs(points) do
    local current, best, still_best = list[#list], {}, {}
    for i, row in ipairs(evidence.front_runners(point)) do
      best[i] = row.params.memory
      still_best[#still_best + 1] = current and lists.find(current.kinds, best[i]) and best[i]
    end
    if still_best[1] then
      current.kinds = still_best
      table.insert(current.points, point)
    else
      list[#list + 1] = { kinds = best, points = { point }, rivals = {} }
    end
    list[#list].rivals[point] = #best
  end
  return list
end

---The leaders' largest gain over the baseline, or else their largest lead over the runner-up.
---@param stretch hmem.Stretch
---@return string # such as ", taking down to 0.52× the time of buffer (0.50–0.54)"
local function largest_lead(stretch)
  local least, kinds
  for _, point in ipairs(stretch.points) do
    local leader, rival
    for _, row in ipairs(evidence.by_time(point)) do
      if lists.find(stretch.kinds, row.params.memory) then
        leader = leader or row
      elseif row.is_baseline or not rival then
        rival = row
      end
    end
    local versus = rival and evidence.compare(leader, rival)
    if versus and (not least or versus.high < least.high) then
      least, kinds = versus, { leader.params.memory, rival.params.memory }
    end
  end
  return least
      and (", %staking %s%s"):format(
        stretch.kinds[2] and ("with %s "):format(kinds[1]) or "",
        stretch.points[2] and "down to " or "",
        words.ratio(least, "the time of " .. kinds[2])
      )
    or ""
end

---@param stretch hmem.Stretch
---@return string # how far any kind may be from the quickest
local function bound(stretch)
  local factor = 1
  for _, point in ipairs(stretch.points) do
    local sorted = evidence.by_time(point)
    for i = 2, #sorted do
      factor = math.max(factor, evidence.bound(assert(evidence.compare(sorted[i], sorted[1]))))
    end
  end
  return words.bound(factor)
end

---@param stretch hmem.Stretch
---@param axis string
---@return string
local function clause(stretch, axis)
  local first, last = stretch.points[1], stretch.points[#stretch.points]
  local where = ("at %s=%s%s"):format(axis, first.key, last ~= first and " to " .. last.key or "")
  if #stretch.kinds == #first then
    return ("none is clearly ahead %s, and all are within %s"):format(where, bound(stretch))
  end
  local shared = {}
  for _, point in ipairs(stretch.points) do
    shared[#shared + 1] = stretch.rivals[point] > #stretch.kinds and tostring(point.key) or nil
  end
  where = where .. (shared[1] and (" (not clearly at %s)"):format(words.list(shared)) or "")
  return ("%s %s%s"):format(words.list(stretch.kinds, "or"), where, largest_lead(stretch))
end

---A sentence for each setting of the other axes, such as "Best kind (touched=1): svm at launches=1
---to 10, taking down to 0.52× the time of buffer (0.50–0.54); buffer at launches=100, ..."
---@param rows hmem.Row[]
---@param axis string a numeric one
---@return string[]
return function(rows, axis)
  local sentences = {}
  for _, setting in ipairs(sweep.settings(rows, { axis, "memory" })) do
    local usable, left_out = evidence.split(setting)
    local clauses = {}
    for i, stretch in ipairs(stretches(points_along(usable, axis))) do
      clauses[i] = clause(stretch, axis)
    end
    if left_out[1] and points_along(setting, axis)[1] then
      local names = sweep.labels(left_out, { "memory", axis })
      clauses[#clauses + 1] = clauses[1] and words.too_few(names) or words.NO_EVIDENCE
    end
    sentences[#sentences + 1] = clauses[1]
      and words.sentence("Best kind", setting.key, table.concat(clauses, "; "))
  end
  return sentences
end
