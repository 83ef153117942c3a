-- The sentences that close the bundled scenarios' tables. Each function gives a list of them.
local results = require "hmem.results"
local sweep = require "hmem.results.findings.sweep"
local text = require "hmem.base.text"
local units = require "hmem.base.units"

local findings = {
  contrasts = require "hmem.results.findings.contrasts",
  costs = require "hmem.results.findings.costs",
  leaders = require "hmem.results.findings.fastest",
  where = sweep.where,
  at_largest = sweep.at_largest,
}

---@param a hmem.Row
---@param b hmem.Row
---@return boolean
local function quicker(a, b)
  return (a.time_per_item or results.time(a)) < (b.time_per_item or results.time(b))
end

---Ranks an axis's values, such as "Best rates (uint equal): tuned 2.9 GB/s, local 0.4 GB/s."
---@param rows hmem.Row[]
---@param topic string
---@param axis string
---@param best_of? string an axis whose best row stands for them all
---@return string[]
function findings.ranking(rows, topic, axis, best_of)
  local sentences = {}
  for i, setting in ipairs(sweep.settings(rows, { axis, best_of })) do
    table.sort(setting, quicker)
    local places = results.group(setting, function(row)
      return row.params[axis]
    end)
    local ranked = {}
    for place, alike in ipairs(places) do
      ranked[place] = ("%s %s"):format(sweep.label(alike[1], { axis }), units.row_rate(alike[1]))
    end
    sentences[i] = sweep.sentence(topic, setting.key, text.join(ranked))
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

return findings
