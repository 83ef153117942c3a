-- The noise between runs: how far two of unchanged code may differ.
-- docs/compare.md gives the reasoning.
local stats = require "hmem.stats"

local noise = {}

---The control kernel's time varies by less than this on cores that nothing else uses.
noise.CONTROL_SLOWDOWN = 1.25

-- The noise between processes, which no sample inside one can see: a fraction of the time, and
-- nanoseconds of jitter on top.
local FLOORS = {
  gpu = { device = { 0.03, 1000 }, wall = { 0.10, 5000 } },
  cpu = { device = { 0.40, 50000 }, wall = { 0.40, 100000 } },
}

-- The floor counts as this many degrees of freedom, so measured noise takes over as files are added.
local FLOOR_WEIGHT = 4

-- The 99% reach of a median of normal samples, in half interquartile ranges over √n.
local MEDIAN_REACH = 2.576 * 1.253 / 0.6745

---@param row hmem.Row
---@return number
local function sampling_reach(row)
  return math.log(1 + MEDIAN_REACH * (row.spread or 0) / math.sqrt(row.iterations or 1))
end

---Other programs share a CPU's last cache, and can slow a whole run. They never speed one up, so the
---time of a lone run may be as low as its fastest sample.
---@param rows hmem.Row[]
---@param clock "device"|"wall"
---@return number logarithm
local function interference(rows, clock)
  if rows[2] then
    return 0
  end
  local median, samples = stats.timing(rows[1], clock)
  local fastest = median
  for _, sample in ipairs(samples) do
    fastest = math.min(fastest, math.max(sample, 1))
  end
  return math.log(median / fastest)
end

---@param rows hmem.Row[]
---@param clock "device"|"wall"
---@param per_item boolean
---@return number mean of the logarithms of the times
---@return number squares the sum of their squared deviations
local function summarise(rows, clock, per_item)
  local logarithms = {}
  for i, row in ipairs(rows) do
    local time = stats.timing(row, clock)
    if per_item then
      time = time / row.items
    end
    logarithms[i] = math.log(time)
  end
  local mean, variance = stats.mean_variance(logarithms)
  if #rows == 1 then
    return mean, 0
  end
  return mean, variance * (#rows - 1)
end

---@param rows hmem.Row[]
---@return number? mean of the logarithms of the control's times, if every row has one
local function control_level(rows)
  local logarithms = {}
  for i, row in ipairs(rows) do
    if not row.control_time then
      return nil
    end
    logarithms[i] = math.log(math.max(row.control_time, 1))
  end
  return (stats.mean_variance(logarithms))
end

---The control kernel's new time over its old, if that shows that a CPU was contended on one side.
---@param old hmem.Row[]
---@param new hmem.Row[]
---@return number?
function noise.control_ratio(old, new)
  local before, after = control_level(old), control_level(new)
  if before and after and math.abs(after - before) > math.log(noise.CONTROL_SLOWDOWN) then
    return math.exp(after - before)
  end
end

---The new time over the old, with its 99% interval.
---@param old hmem.Row[] one case, from each old file
---@param new hmem.Row[]
---@param device_type? string
---@param control_ratio? number so much of the change may be the machine's
---@return { old_time: number, new_time: number, ratio: number, low: number, high: number, clock: string, per?: string }
function noise.estimate(old, new, device_type, control_ratio)
  local clock, per = "device", old[1].per
  if old[1].clock == "wall" then
    clock = "wall"
  end
  for _, rows in ipairs { old, new } do
    for _, row in ipairs(rows) do
      if row.per ~= per or (row.items or 0) <= 0 then
        per = nil
      end
    end
  end
  local old_mean, old_squares = summarise(old, clock, per ~= nil)
  local new_mean, new_squares = summarise(new, clock, per ~= nil)

  local fraction, jitter = table.unpack((FLOORS[device_type] or FLOORS.gpu)[clock])
  local floor = math.log(1 + fraction + jitter / stats.timing(old[1], clock))
  local assumed = floor ^ 2 + sampling_reach(old[1]) ^ 2 + sampling_reach(new[1]) ^ 2
  -- The variance between runs that would give exactly the assumed interval, with one file for each
  -- side.
  local prior = assumed / (2 * stats.t99(FLOOR_WEIGHT) ^ 2)
  local freedom = FLOOR_WEIGHT + #old + #new - 2
  local variance = (FLOOR_WEIGHT * prior + old_squares + new_squares) / freedom
  local reach = stats.t99(freedom) * math.sqrt(variance * (1 / #old + 1 / #new))

  local change, below, above = new_mean - old_mean, 0, 0
  if device_type == "cpu" then
    local contention = math.log(control_ratio or 1)
    below = math.max(interference(new, clock), contention)
    above = math.max(interference(old, clock), -contention)
  end
  return {
    old_time = math.exp(old_mean),
    new_time = math.exp(new_mean),
    ratio = math.exp(change),
    low = math.exp(change - reach - below),
    high = math.exp(change + reach + above),
    clock = clock,
    per = per,
  }
end

return noise
