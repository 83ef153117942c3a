-- Whether a memory kind's difference from its baseline lies in the kernel, the runtime or the
-- transfers.
local results = require "hmem.results"
local stats = require "hmem.results.stats"
local sweep = require "hmem.results.findings.sweep"
local text = require "hmem.base.text"
local units = require "hmem.base.units"

---@alias hmem.Pair { row: hmem.Row, baseline: hmem.Row }

---@param pairings hmem.Pair[]
---@return string # such as "1.00× as long (16 same, 2 unclear)"
local function kernel(pairings)
  local ratios, tally = {}, {}
  for i, pair in ipairs(pairings) do
    ratios[i] = pair.row.vs_baseline.ratio
  end
  local by_verdict = results.group(pairings, function(pair)
    return pair.row.vs_baseline.verdict
  end)
  for i, alike in ipairs(by_verdict) do
    tally[i] = pairings[2] and ("%d %s"):format(#alike, alike.key) or alike.key
  end
  return ("%s as long (%s)"):format(units.ratio(stats.median(ratios)), text.join(tally))
end

---The wall time that no command accounts for.
---@param pairings hmem.Pair[]
---@param side "row"|"baseline"
---@return string
local function runtime(pairings, side)
  local times = {}
  for i, pair in ipairs(pairings) do
    times[i] = math.max(pair[side].cpu_time - pair[side].real_time, 0)
  end
  return units.time(stats.median(times))
end

---@param pairings hmem.Pair[]
---@param side "row"|"baseline"
---@return string
local function transfers(pairings, side)
  local total = 0
  for _, pair in ipairs(pairings) do
    total = total + pair[side].transfer_time
  end
  return total > 0 and units.time(total) or "no time"
end

---A sentence for each row that is compared, over all the sweep: medians, and the transfers' sum.
---@param rows hmem.Row[] timed by the device's clock
---@return string[]
return function(rows)
  local all, sentences = {}, {}
  for _, compared in ipairs(sweep.comparisons(rows)) do
    for _, row in ipairs(compared) do
      all[#all + 1] = { row = row, baseline = compared.baseline }
    end
  end
  local by_name = results.group(all, function(pair)
    local axes = sweep.varying { pair.baseline, pair.row }
    return ("%s beside %s"):format(sweep.label(pair.row, axes), sweep.label(pair.baseline, axes))
  end)
  for i, pairings in ipairs(by_name) do
    local body = "the kernel takes %s, the runtime %s against %s, and the uploads %s against %s"
    sentences[i] = sweep.sentence(
      pairings.key,
      pairings[2] and #pairings .. " cases" or "",
      body:format(
        kernel(pairings),
        runtime(pairings, "row"),
        runtime(pairings, "baseline"),
        transfers(pairings, "row"),
        transfers(pairings, "baseline")
      )
    )
  end
  return sentences
end
