-- The sentences that close a scenario's table. docs/findings.md describes each function.
local core = require "hmem.core"
local evidence = require "hmem.results.findings.evidence"
local sweep = require "hmem.results.findings.sweep"
local words = require "hmem.results.findings.words"

local findings = {
  against = require "hmem.results.findings.against",
  contrasts = require "hmem.results.findings.contrasts",
  costs = require "hmem.results.findings.costs",
  effect = require "hmem.results.findings.effect",
  fastest = require "hmem.results.findings.fastest",
  leaders = require "hmem.results.findings.leaders",
  summary = require "hmem.results.findings.summary",
  where = sweep.where,
  at_largest = sweep.at_largest,
  label = sweep.label,
  compare = evidence.compare,
  uncertainty = evidence.uncertainty,
  rate = words.rate,
}

---Lists an axis's values by their rates: "Rates (uint): tuned 2.9 GB/s ±1%, local 0.4 GB/s ±3%."
---@param rows hmem.Row[]
---@param topic string
---@param axis string
---@param best_of? string an axis whose best row stands for them all
---@return string[]
function findings.ranking(rows, topic, axis, best_of)
  local sentences = {}
  for i, setting in ipairs(sweep.settings(rows, { axis, best_of })) do
    local rates, left_out = {}, {}
    for _, alike in ipairs(sweep.group_by(evidence.by_time(setting), { axis })) do
      local best = evidence.split(alike)[1]
      if best then
        rates[#rates + 1] = ("%s %s%s"):format(alike.key, words.rate(best), words.caveats(best))
      else
        left_out[#left_out + 1] = alike.key
      end
    end
    local body = table.concat(rates, ", ")
      .. (left_out[1] and "; " .. words.too_few(left_out) or "")
    sentences[i] = words.sentence(topic, setting.key, rates[1] and body or words.NO_EVIDENCE)
  end
  return sentences
end

---@param ... string[]
---@return string[]
function findings.join(...)
  local all = {}
  for _, sentences in ipairs { ... } do
    table.move(sentences, 1, #sentences, #all + 1, all)
  end
  return all
end

for name, value in pairs(findings) do
  findings[name] = core.public(value)
end

return findings
