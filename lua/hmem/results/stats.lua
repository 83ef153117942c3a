-- Medians, and the interval and verdict of a ratio. docs/method.md gives the reasoning.
local stats = {}

stats.MIN_ROUNDS, stats.MAX_ROUNDS = 5, 15

-- Student's t at 99.5%, by degrees of freedom.
local T_99 = {
  63.657,
  9.925,
  5.841,
  4.604,
  4.032,
  3.707,
  3.499,
  3.355,
  3.250,
  3.169,
  3.106,
  3.055,
  3.012,
  2.977,
}

---@param values number[]
---@param fraction number
---@return number
function stats.quantile(values, fraction)
  local sorted = table.move(values, 1, #values, 1, {})
  table.sort(sorted)
  local place = (#sorted - 1) * fraction + 1
  local below, above = sorted[math.floor(place)], sorted[math.ceil(place)]
  return below == above and below or below + (above - below) * (place % 1)
end

---@param values number[]
---@return number
function stats.median(values)
  return stats.quantile(values, 0.5)
end

---Half the interquartile range, as a fraction of the median.
---@param values number[]
---@return number
function stats.spread(values)
  return (stats.quantile(values, 0.75) - stats.quantile(values, 0.25))
    / 2
    / math.max(stats.median(values), 1)
end

---@param values number[] at least two
---@return number mean
---@return number variance
function stats.mean_variance(values)
  local sum, squares = 0, 0
  for _, value in ipairs(values) do
    sum = sum + value
  end
  local mean = sum / #values
  for _, value in ipairs(values) do
    squares = squares + (value - mean) ^ 2
  end
  return mean, squares / (#values - 1)
end

---The two-sided 99% point of Student's t. Past the table, its last entry errs on the wide side.
---@param freedom integer
---@return number
function stats.t99(freedom)
  return T_99[math.min(freedom, #T_99)]
end

---@param low number
---@param high number
---@param margin number
---@return "same"|"faster"|"slower"|"unclear"
function stats.verdict(low, high, margin)
  if low >= 1 / (1 + margin) and high <= 1 + margin then
    return "same"
  end
  return high < 1 and "faster" or low > 1 and "slower" or "unclear"
end

---@class hmem.Comparison
---@field ratio number the row's time over its baseline's
---@field low? number
---@field high? number
---@field verdict "same"|"faster"|"slower"|"unclear"
---@field rounds integer
---@field margin number
---@field clock? "device"|"wall"
---@field baseline? string

---A paired t interval on the logarithms of each round's ratio.
---@param ratio number of the overall medians
---@param round_ratios number[]
---@param margin number
---@param allowance number widens the interval by this fraction, for noise that rounds cannot see
---@return hmem.Comparison
function stats.compare(ratio, round_ratios, margin, allowance)
  local rounds = #round_ratios
  local result = { ratio = ratio, verdict = "unclear", rounds = rounds, margin = margin }
  if rounds < 2 then
    return result
  end
  local logarithms = {}
  for i, round_ratio in ipairs(round_ratios) do
    logarithms[i] = math.log(round_ratio)
  end
  local mean, variance = stats.mean_variance(logarithms)
  local reach = stats.t99(rounds - 1) * math.sqrt(variance / rounds) + math.log(1 + allowance)
  result.low = math.min(math.exp(mean - reach), ratio)
  result.high = math.max(math.exp(mean + reach), ratio)
  if rounds >= stats.MIN_ROUNDS then
    result.verdict = stats.verdict(result.low, result.high, margin)
  end
  return result
end

---A generator of whole numbers from 1 to n, which leaves math.random to the script.
---@param seed integer
---@return fun(n: integer): integer
function stats.generator(seed)
  local state = seed
  return function(n)
    state = state * 6364136223846793005 + 1442695040888963407 -- Knuth's MMIX constants
    return (state >> 33) % n + 1
  end
end

---@generic T
---@param list T[]
---@param draw fun(n: integer): integer
---@return T[]
function stats.shuffled(list, draw)
  local result = {}
  for i, item in ipairs(list) do
    local j = draw(i)
    result[i] = result[j]
    result[j] = item
  end
  return result
end

return stats
