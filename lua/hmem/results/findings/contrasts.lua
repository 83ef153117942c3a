-- A sentence for each baseline, made from the ratios and verdicts of the rows beside it.
local sweep = require "hmem.results.findings.sweep"
local units = require "hmem.base.units"

-- Of more rows than this, a sentence names the extremes.
local MOST_NAMED = 3
-- A ratio this far from 1 is worth naming, though too few rounds have left it unclear.
local STRIKING = 1.5

---@param rows hmem.Row[]
---@return hmem.Row[]
local function by_ratio(rows)
  local sorted = table.move(rows, 1, #rows, 1, {})
  table.sort(sorted, function(a, b)
    return a.vs_baseline.ratio < b.vs_baseline.ratio
  end)
  return sorted
end

---@param rows hmem.Row[]
---@return hmem.Row[] # those that stand out; of many, the farthest from the baseline on each side
local function notable(rows)
  local named = {}
  for _, row in ipairs(rows) do
    local ratio, verdict = row.vs_baseline.ratio, row.vs_baseline.verdict
    local clear = verdict == "faster" or verdict == "slower"
    named[#named + 1] = (clear or math.max(ratio, 1 / ratio) >= STRIKING) and row or nil
  end
  if #named <= MOST_NAMED then
    return named
  end
  local sorted, extremes = by_ratio(named), {}
  extremes[1] = sorted[1].vs_baseline.ratio < 1 and sorted[1] or nil
  extremes[#extremes + 1] = sorted[#sorted].vs_baseline.ratio > 1 and sorted[#sorted] or nil
  return extremes
end

---@param compared { baseline: hmem.Row, [integer]: hmem.Row }
---@param label fun(row: hmem.Row, axes: string[]): string
---@return string
local function clauses(compared, label)
  local axes = sweep.varying { compared.baseline, table.unpack(compared) }
  local baseline, parts = label(compared.baseline, axes), {}
  for i, row in ipairs(compared[2] and notable(compared) or compared) do
    parts[i] = ("%s takes %s%s (%s)"):format(
      label(row, axes),
      units.ratio(row.vs_baseline.ratio),
      i == 1 and " as long as " .. baseline or "",
      row.vs_baseline.verdict
    )
  end
  local sorted = by_ratio(compared)
  return parts[1] and table.concat(parts, "; ")
    or ("nothing differs clearly from %s; the ratios run from %s to %s"):format(
      baseline,
      units.ratio(sorted[1].vs_baseline.ratio),
      units.ratio(sorted[#sorted].vs_baseline.ratio)
    )
end

---Such as "Strides: stride=64 takes 15.1× as long as stride=1 (slower)."
---@param rows hmem.Row[]
---@param topic string|fun(baseline_params: table): string
---@param label? fun(row: hmem.Row, axes: string[]): string names a row by the axes that differ
---@return string[]
return function(rows, topic, label)
  local comparisons, topics, baselines = sweep.comparisons(rows), {}, {}
  for i, compared in ipairs(comparisons) do
    topics[i] = type(topic) == "string" and topic or topic(compared.baseline.params)
    baselines[topics[i]] = baselines[topics[i]] or {}
    table.insert(baselines[topics[i]], compared.baseline)
  end
  local sentences = {}
  for i, compared in ipairs(comparisons) do
    -- Comparisons with one topic, such as the same at two sizes, are told apart.
    local setting = sweep.label(compared.baseline, sweep.varying(baselines[topics[i]]))
    sentences[i] = sweep.sentence(topics[i], setting, clauses(compared, label or sweep.label))
  end
  return sentences
end
