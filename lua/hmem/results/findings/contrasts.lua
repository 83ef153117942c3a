-- A finding for each baseline, which names the rows that differ from it and bounds the rest.
local evidence = require "hmem.stats.evidence"
local lists = require "hmem.base.lists"
local sweep = require "hmem.results.findings.sweep"
local words = require "hmem.results.findings.words"

-- If more rows than this differ, a finding names only the quickest and the slowest.
local MOST_NAMED = 3

---@param compared hmem.Compared
---@param label hmem.Label
---@return string
local function describe(compared, label)
  local baseline, axes = compared.baseline, sweep.compared_axes(compared)
  local different, close, unmeasured, bound = {}, {}, {}, 1
  for _, row in ipairs(evidence.by_time(compared)) do
    local versus = evidence.versus_baseline(row)
    if evidence.is_clear(versus) or words.are_far_apart(row, baseline) then
      table.insert(different, row)
    elseif versus then
      table.insert(close, label(row, axes))
      bound = math.max(bound, evidence.bound(versus))
    else
      table.insert(unmeasured, label(row, axes))
    end
  end
  if #unmeasured == #compared then
    return words.NO_EVIDENCE
  elseif #different > MOST_NAMED then
    different = { different[1], different[#different] }
  end
  local name = label(baseline, axes)
  local clauses = lists.map(different, function(row)
    return ("%s %s"):format(label(row, axes), words.versus(row, baseline, name))
  end)
  if close[2] then
    table.insert(clauses, ("%s are %s"):format(words.list(close), words.near(bound, name)))
  elseif close[1] then
    table.insert(clauses, ("%s is %s"):format(close[1], words.near(bound, name)))
  end
  if unmeasured[1] then
    table.insert(clauses, "there are too few samples of " .. words.list(unmeasured))
  end
  return table.concat(clauses, "; ")
end

---Such as "Strides: stride=64 takes 15.1× as long as stride=1 (±2%)."
---@param rows hmem.Row[]
---@param topic string|fun(baseline_params: table): string
---@param label? hmem.Label names a row by the axes that differ
---@return string[]
return function(rows, topic, label)
  local by_topic = lists.group(sweep.comparisons(rows), function(compared)
    if type(topic) == "string" then
      return topic
    end
    return topic(compared.baseline.params)
  end)
  local sentences = {}
  for _, alike in ipairs(by_topic) do
    -- Comparisons with one topic, such as the same at two sizes, are told apart by these axes.
    local axes = sweep.varying(lists.map(alike, "baseline"))
    for _, compared in ipairs(alike) do
      local setting = sweep.label(compared.baseline, axes)
      local body = describe(compared, label or sweep.label)
      table.insert(sentences, words.sentence(alike.key, setting, body))
    end
  end
  return sentences
end
