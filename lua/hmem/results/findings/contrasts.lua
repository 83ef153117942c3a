-- A sentence for each baseline, which names the rows that differ from it and bounds the rest.
local evidence = require "hmem.results.findings.evidence"
local sweep = require "hmem.results.findings.sweep"
local words = require "hmem.results.findings.words"

-- Of more rows than this, a sentence names the extremes.
local MOST_NAMED = 3
-- A ratio this far from 1 is worth naming, though noise has left it unclear.
local STRIKING = 1.5

---@param rows hmem.Row[] more than MOST_NAMED
---@return hmem.Row[] # the farthest from the baseline on each side
local function extremes(rows)
  local least, greatest = rows[1], rows[1]
  for _, row in ipairs(rows) do
    least = row.vs_baseline.ratio < least.vs_baseline.ratio and row or least
    greatest = row.vs_baseline.ratio > greatest.vs_baseline.ratio and row or greatest
  end
  local found = { least.vs_baseline.ratio < 1 and least or nil }
  found[#found + 1] = greatest.vs_baseline.ratio > 1 and greatest or nil
  return found
end

---@param compared hmem.Compared
---@param label hmem.Label
---@return string
local function describe(compared, label)
  local axes = sweep.compared_axes(compared)
  local different, close, unmeasured, bound = {}, {}, {}, 1
  for _, row in ipairs(compared) do
    local versus = evidence.versus_baseline(row)
    if not versus then
      table.insert(unmeasured, row)
    elseif
      evidence.is_clear(versus)
      or math.max(versus.ratio, 1 / versus.ratio) >= STRIKING
      or #compared == 1
    then
      table.insert(different, row)
    else
      table.insert(close, row)
      bound = math.max(bound, evidence.bound(versus))
    end
  end
  if #unmeasured == #compared then
    return words.NO_EVIDENCE
  end
  local baseline, clauses = label(compared.baseline, axes), {}
  for i, row in ipairs(#different > MOST_NAMED and extremes(different) or different) do
    local ratio = words.ratio(row.vs_baseline, i == 1 and "as long as " .. baseline or nil)
    clauses[i] = ("%s takes %s"):format(label(row, axes), ratio)
  end
  if close[1] then
    local standing = bound <= evidence.NOISY
        and ("within %s of %s"):format(words.bound(bound), baseline)
      or ("too noisy to tell from %s (within %s)"):format(baseline, words.bound(bound))
    local names = words.list(sweep.labels(close, axes, label))
    clauses[#clauses + 1] = ("%s %s %s"):format(names, close[2] and "are" or "is", standing)
  end
  clauses[#clauses + 1] = unmeasured[1] and words.too_few(sweep.labels(unmeasured, axes, label))
  return table.concat(clauses, "; ")
end

---Such as "Strides: stride=64 takes 15.1× as long as stride=1 (14.9–15.3)."
---@param rows hmem.Row[]
---@param topic string|fun(baseline_params: table): string
---@param label? hmem.Label names a row by the axes that differ
---@return string[]
return function(rows, topic, label)
  local comparisons, topics, baselines = sweep.comparisons(rows), {}, {}
  for i, compared in ipairs(comparisons) do
    topics[i] = type(topic) == "string" and topic or topic(compared.baseline.params)
    baselines[topics[i]] = baselines[topics[i]] or {}
    table.insert(baselines[topics[i]], compared.baseline)
  end
  -- Comparisons with one topic, such as the same at two sizes, are told apart by these axes.
  local setting_axes, sentences = {}, {}
  for name, alike in pairs(baselines) do
    setting_axes[name] = sweep.varying(alike)
  end
  for i, compared in ipairs(comparisons) do
    local setting = sweep.label(compared.baseline, setting_axes[topics[i]])
    sentences[i] = words.sentence(topics[i], setting, describe(compared, label or sweep.label))
  end
  return sentences
end
