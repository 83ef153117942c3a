-- Whether a memory kind's difference from its baseline lies in the kernel, the launch or the uploads.
local evidence = require "hmem.stats.evidence"
local lists = require "hmem.base.lists"
local stats = require "hmem.stats"
local sweep = require "hmem.results.findings.sweep"
local units = require "hmem.base.units"
local words = require "hmem.results.findings.words"

-- A typical difference within this factor is not worth a reader's attention.
local NEGLIGIBLE = 1.02

---The wall time that no command accounts for.
---@param row hmem.Row
---@return hmem.Estimate?
local function overhead_of(row)
  local gaps = {}
  for i, wall in ipairs(row.wall_samples or {}) do
    gaps[i] = wall - row.samples[i]
  end
  return evidence.estimate_samples(gaps)
end

---Each part of the cost, and how a pair of rows compares in it. Uploads are timed once, so a pair has
---a ratio but no interval; memory that is used in place has none to time.
---@type { name: string, compare: fun(pair: hmem.Pair): { ratio: number, low?: number, high?: number }? }[]
local PARTS = {
  {
    name = "the kernel",
    compare = lists.getter "versus",
  },
  {
    name = "the launch's overhead",
    compare = function(pair)
      local own, baseline = overhead_of(pair.row), overhead_of(pair.baseline)
      return own and baseline and evidence.ratio(own, baseline)
    end,
  },
  {
    name = "the upload",
    compare = function(pair)
      local own, baseline = pair.row.transfer_time or 0, pair.baseline.transfer_time or 0
      if own > 0 and baseline > 0 then
        return { ratio = own / baseline }
      end
    end,
  },
}

---Sums up several comparisons as one. If there are enough, its interval is that of the typical
---ratio. Otherwise it spans all of their intervals.
---@param comparisons { ratio: number, low?: number, high?: number }[]
---@return hmem.Comparison?
local function typical(comparisons)
  local ratios, low, high = {}, math.huge, 0
  for i, versus in ipairs(comparisons) do
    ratios[i] = versus.ratio
    low, high = math.min(low, versus.low or 0), math.max(high, versus.high or math.huge)
  end
  if #ratios >= stats.MIN_ROUNDS then
    return stats.compare(stats.median(ratios), ratios, 0, 0)
  elseif ratios[1] and low > 0 then
    return { ratio = stats.median(ratios), low = low, high = high }
  end
end

---@param cases hmem.Pair[]
---@return string
local function describe(cases)
  local clauses, alike = {}, {}
  for _, part in ipairs(PARTS) do
    local comparisons = {}
    for _, pair in ipairs(cases) do
      comparisons[#comparisons + 1] = part.compare(pair)
    end
    local versus = typical(comparisons)
    if versus and math.max(versus.low, 1 / versus.high) > NEGLIGIBLE then
      local format = "%s takes %s as long (%s)"
      if versus.ratio < 1 then
        format, versus = "%s is %s as fast (%s)", evidence.inverse(versus)
      end
      table.insert(
        clauses,
        format:format(part.name, units.ratio(versus.ratio), words.certainty(versus))
      )
    elseif versus then
      table.insert(alike, part.name)
    end
  end
  if alike[1] then
    table.insert(clauses, "no clear difference in " .. words.list(alike, "or"))
  end
  return table.concat(clauses, "; ")
end

---A finding for each kind of row that is compared, on its typical case in the sweep.
---@param rows hmem.Row[] timed by the device's clock
---@return string[]
return function(rows)
  local measured = lists.filter(sweep.pairs(rows), "versus")
  local by_kind = lists.group(measured, function(pair)
    local axes = sweep.varying { pair.baseline, pair.row }
    return sweep.label(pair.row, axes)
  end)
  return lists.map(lists.group(by_kind, describe), function(kinds)
    local names = lists.map(kinds, "key")
    local pair = kinds[1][1]
    local baseline = sweep.label(pair.baseline, sweep.varying { pair.baseline, pair.row })
    return ("%s beside %s, typically: %s."):format(words.list(names), baseline, kinds.key)
  end)
end
