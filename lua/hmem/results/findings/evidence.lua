-- What a finding may rest on: the 99% interval of one row's time, and of the ratio of any two rows.
-- A row with too few samples has neither, and every finding leaves it out.
local results = require "hmem.results"
local stats = require "hmem.stats"

local evidence = {}

-- Neighbouring samples share an allocation and the machine's state, so they are not independent.
-- Where a row has too few rounds, at most this many batches of consecutive samples stand for them.
local BATCHES = 10
-- Rows of different groups are not sampled in turn, so the device may have changed between them.
-- Their ratio's interval is widened by this much, by the spread of each row's samples, and by any
-- change in the control kernel's time.
local DRIFT = 0.03
-- For rows that do not say what their run counted as `same`.
local MARGIN = 0.01

---An interval that leaves a larger factor than this possible says too little to call a tie.
evidence.NOISY = 1.1

---A median, and how far the truth may be from it: from value / factor to value * factor.
---@alias hmem.Estimate { value: number, factor: number }

---@param samples number[]
---@return number[] medians of consecutive batches
local function batch_medians(samples)
  local count, medians = math.min(#samples, BATCHES), {}
  for i = 1, count do
    local first, last = #samples * (i - 1) // count + 1, #samples * i // count
    medians[i] = stats.median(table.move(samples, first, last, 1, {}))
  end
  return medians
end

---The interval that ratios get, stretched so that it is centred on the median.
---@param values number[] positive and independent
---@param median? number of the samples behind them
---@return hmem.Estimate?
function evidence.estimate(values, median)
  if #values < stats.MIN_ROUNDS then
    return nil
  end
  median = median or stats.median(values)
  return { value = median, factor = evidence.bound(stats.compare(median, values, 0, 0), median) }
end

---@param samples number[] nanoseconds, in the order taken
---@return hmem.Estimate?
function evidence.estimate_samples(samples)
  local positive = {}
  for i, sample in ipairs(samples) do
    positive[i] = math.max(sample, 1)
  end
  return positive[1] and evidence.estimate(batch_medians(positive), stats.median(positive))
end

---@type table<hmem.Row, hmem.Estimate|false>
local estimates = setmetatable({}, { __mode = "k" })

---The time by which rows are ranked: that of one item, where the scenario says what an item is.
---@param row hmem.Row
---@return number nanoseconds
function evidence.time(row)
  return row.time_per_item or results.time(row)
end

---@param row hmem.Row
---@return number? factor by which its time may be off, or nil if it has no interval
function evidence.uncertainty(row)
  if estimates[row] == nil then
    estimates[row] = evidence.estimate(row.round_times or {}, math.max(results.time(row), 1))
      or evidence.estimate_samples(row.clock == "wall" and row.wall_samples or row.samples or {})
      or false
  end
  return estimates[row] and estimates[row].factor or nil
end

---@param rows hmem.Row[]
---@return hmem.Row[] with_interval
---@return hmem.Row[] without
function evidence.split(rows)
  local with_interval, without = {}, {}
  for _, row in ipairs(rows) do
    table.insert(evidence.uncertainty(row) and with_interval or without, row)
  end
  return with_interval, without
end

---@param row hmem.Row
---@return hmem.Comparison? # its comparison with its baseline, if that has an interval
function evidence.versus_baseline(row)
  local versus = row.vs_baseline
  return versus
      and versus.low
      and versus.high
      and (versus.rounds or 0) >= stats.MIN_ROUNDS
      and versus
    or nil
end

---@param ratio number
---@param low number
---@param high number
---@param margin? number
---@return hmem.Comparison
local function comparison(ratio, low, high, margin)
  margin = margin or MARGIN
  local verdict = stats.verdict(low, high, margin)
  return {
    ratio = ratio,
    low = low,
    high = high,
    verdict = verdict,
    margin = margin,
    rounds = stats.MIN_ROUNDS,
  }
end

---The errors of two estimates add in quadrature.
---@param a number a factor
---@param b number
---@return number
local function combined(a, b)
  return math.exp(math.sqrt(math.log(a) ^ 2 + math.log(b) ^ 2))
end

---@param a hmem.Estimate
---@param b hmem.Estimate
---@param drift? number a factor that widens the interval
---@param margin? number
---@return hmem.Comparison
function evidence.ratio(a, b, drift, margin)
  local ratio, factor = a.value / b.value, combined(a.factor, b.factor) * (drift or 1)
  return comparison(ratio, ratio / factor, ratio * factor, margin)
end

---Compares two rows of one group round by round, as the runner compares each with the baseline.
---@param row hmem.Row
---@param other hmem.Row
---@return hmem.Comparison? # nil unless both have the same rounds
local function by_rounds(row, other)
  local own, others, versus = row.round_times, other.round_times, row.vs_baseline
  -- Only the runner's comparisons have a `clock`, and so prove that the rows took turns.
  if
    not (versus and versus.clock and other.vs_baseline.clock and own and #own == #(others or {}))
  then
    return nil
  end
  local ratio = evidence.time(row) / evidence.time(other)
  local per_item, ratios = ratio * results.time(other) / results.time(row), {}
  for i, time in ipairs(own) do
    ratios[i] = per_item * time / others[i]
  end
  return stats.compare(ratio, ratios, versus.margin, row.allocations == 1 and versus.margin or 0)
end

---Compares two rows through the baseline that both were compared with.
---@param own hmem.Comparison
---@param other hmem.Comparison
---@return hmem.Comparison
local function through_baseline(own, other)
  local ratio = own.ratio / other.ratio
  local below = combined(own.ratio / own.low, other.high / other.ratio)
  local above = combined(own.high / own.ratio, other.ratio / other.low)
  return comparison(ratio, ratio / below, ratio * above, own.margin)
end

---The time of one row over that of another, with its interval and verdict.
---@param row hmem.Row
---@param other hmem.Row
---@return hmem.Comparison? # nil if either has too few samples
function evidence.compare(row, other)
  local own, others = evidence.versus_baseline(row), evidence.versus_baseline(other)
  if own and own.baseline == other.name then
    return own
  elseif others and others.baseline == row.name then
    return comparison(1 / others.ratio, 1 / others.high, 1 / others.low, others.margin)
  elseif own and others and own.baseline == others.baseline then
    return by_rounds(row, other) or through_baseline(own, others)
  end
  local own_factor, other_factor = evidence.uncertainty(row), evidence.uncertainty(other)
  if not own_factor or not other_factor then
    return nil
  end
  local control = row.control_time and other.control_time and row.control_time / other.control_time
  return evidence.ratio(
    { value = math.max(evidence.time(row), 1e-9), factor = own_factor },
    { value = math.max(evidence.time(other), 1e-9), factor = other_factor },
    (1 + DRIFT + (row.spread or 0) + (other.spread or 0))
      * math.max(control or 1, 1 / (control or 1)),
    (own or others or {}).margin
  )
end

---@param versus hmem.Comparison
---@return boolean
function evidence.is_clear(versus)
  return versus.verdict == "faster" or versus.verdict == "slower"
end

---The largest factor, either way, that a comparison's interval leaves possible.
---@param versus hmem.Comparison
---@param centre? number 1 by default
---@return number
function evidence.bound(versus, centre)
  centre = centre or 1
  return math.max(centre / versus.low, versus.high / centre)
end

---@param rows hmem.Row[]
---@return hmem.Row[] # a copy, the quickest first; equal rows keep their order
function evidence.by_time(rows)
  local sorted, places = {}, {}
  for i, row in ipairs(rows) do
    sorted[i], places[row] = row, i
  end
  table.sort(sorted, function(a, b)
    local own, other = evidence.time(a), evidence.time(b)
    return own < other or own == other and places[a] < places[b]
  end)
  return sorted
end

---@param rows hmem.Row[] at least one, and each with an interval
---@return hmem.Row[] # the quickest, then those that it is not clearly ahead of
function evidence.front_runners(rows)
  local sorted, front = evidence.by_time(rows), {}
  for i, row in ipairs(sorted) do
    local behind = i > 1 and assert(evidence.compare(row, sorted[1])).verdict == "slower"
    front[#front + 1] = not behind and row or nil
  end
  return front
end

return evidence
