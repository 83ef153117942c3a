-- Whether a memory kind's difference from its baseline lies in the kernel, the runtime or the
-- uploads.
local evidence = require "hmem.results.findings.evidence"
local results = require "hmem.results"
local stats = require "hmem.stats"
local sweep = require "hmem.results.findings.sweep"
local units = require "hmem.base.units"
local words = require "hmem.results.findings.words"

---@alias hmem.Pair { row: hmem.Row, baseline: hmem.Row }

---One ratio for several cases. With enough cases the interval is that of the typical one; with
---fewer, it spans all of theirs.
---@param comparisons hmem.Comparison[] at least one
---@return string # such as "1.00× as long (0.99–1.01)"
local function typical(comparisons)
  local ratios, span = {}, { low = math.huge, high = 0 }
  for i, versus in ipairs(comparisons) do
    ratios[i] = versus.ratio
    span.low, span.high = math.min(span.low, versus.low), math.max(span.high, versus.high)
  end
  local median, estimate = stats.median(ratios), evidence.estimate(ratios)
  span = estimate and { low = median / estimate.factor, high = median * estimate.factor } or span
  return ("%s as long (%s)"):format(units.ratio(median), units.interval(span))
end

---@param cases hmem.Pair[]
---@return string
local function kernel(cases)
  local comparisons = {}
  for i, pair in ipairs(cases) do
    comparisons[i] = pair.row.vs_baseline
  end
  return "the kernel takes " .. typical(comparisons)
end

---The wall time that no command accounts for.
---@param row hmem.Row
---@return hmem.Estimate?
local function runtime_of(row)
  local gaps = {}
  for i, wall in ipairs(row.wall_samples or {}) do
    gaps[i] = wall - row.samples[i]
  end
  return evidence.estimate_samples(gaps)
end

---@param cases hmem.Pair[]
---@return string?
local function runtime(cases)
  local comparisons, times = {}, {}
  for _, pair in ipairs(cases) do
    local own, baseline = runtime_of(pair.row), runtime_of(pair.baseline)
    if own and baseline then
      comparisons[#comparisons + 1], times[#times + 1] =
        evidence.ratio(own, baseline), baseline.value
    end
  end
  return times[1]
    and ("the runtime's %s around it %s"):format(
      units.time(stats.median(times)),
      typical(comparisons)
    )
end

---A case's uploads are timed once, so only the spread between cases can give them an interval.
---Memory that is used in place has none to time.
---@param cases hmem.Pair[]
---@return string?
local function uploads(cases)
  local comparisons = {}
  for _, pair in ipairs(cases) do
    local own, baseline = pair.row.transfer_time or 0, pair.baseline.transfer_time or 0
    if own > 0 and baseline > 0 then
      local ratio = own / baseline
      comparisons[#comparisons + 1] = { ratio = ratio, low = ratio, high = ratio }
    end
  end
  return #comparisons >= stats.MIN_ROUNDS and "the uploads " .. typical(comparisons) or nil
end

---A sentence for each kind of row that is compared, on its typical case in the sweep.
---@param rows hmem.Row[] timed by the device's clock
---@return string[]
return function(rows)
  local all, sentences = {}, {}
  for _, compared in ipairs(sweep.comparisons(rows)) do
    for _, row in ipairs(compared) do
      local pair = { row = row, baseline = compared.baseline }
      all[#all + 1] = evidence.versus_baseline(row) and pair or nil
    end
  end
  local by_name = results.group(all, function(pair)
    local axes = sweep.varying { pair.baseline, pair.row }
    return ("%s beside %s"):format(sweep.label(pair.row, axes), sweep.label(pair.baseline, axes))
  end)
  for i, cases in ipairs(by_name) do
    local clauses = { kernel(cases), runtime(cases) }
    clauses[#clauses + 1] = uploads(cases)
    local setting = cases[2] and ("typical of %d cases"):format(#cases) or ""
    sentences[i] = words.sentence(cases.key, setting, words.list(clauses))
  end
  return sentences
end
