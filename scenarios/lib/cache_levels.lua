-- Finding a device's caches in its curve of load latency by working set.
local findings = require "hmem.findings"
local hmem = require "hmem"

local levels = {}

-- A level is a stretch of the curve that stays within FLAT while the size grows by WIDE, and is at
-- least STEP above the level before. Smaller rises come from the TLB, or a cache's far half.
local FLAT, WIDE, STEP = 1.35, 2.5, 1.7

---@alias lib.LatencyPoint { size: number, latency: number, factor?: number }

---@class lib.Level
---@field latency number
---@field factor number by which a typical point of it may be off
---@field size? number where the curve is half-way to the next level; the last has none
---@field reach number the largest size that was seen at this level

---@param curve lib.LatencyPoint[]
---@return number[] latencies with any lone spike or dip removed
local function smoothed(curve)
  local latencies = {}
  for i, point in ipairs(curve) do
    local before, after = curve[i - 1] or point, curve[i + 1] or point
    latencies[i] = hmem.median { before.latency, point.latency, after.latency }
  end
  return latencies
end

---Finds the flat stretches between two points. It takes the widest first and then looks on either
---side of it, so that a stretch which starts on a slope cannot take the end of a real one.
---@param curve lib.LatencyPoint[]
---@param latencies number[]
---@param from integer
---@param to integer
---@param found { first: integer, last: integer, latency: number }[] receives them, in order
local function find_plateaus(curve, latencies, from, to, found)
  local first, last, widest = nil, nil, 0
  for i = from, to do
    local low, high, j = latencies[i], latencies[i], i
    while j < to and math.max(high, latencies[j + 1]) <= FLAT * math.min(low, latencies[j + 1]) do
      j = j + 1
      low, high = math.min(low, latencies[j]), math.max(high, latencies[j])
    end
    local width = curve[j].size / curve[i].size
    -- The sweep may have cut the last one short.
    if width > widest and (width >= WIDE or (j == #curve and j > i)) then
      first, last, widest = i, j, width
    end
  end
  if first and last then
    find_plateaus(curve, latencies, from, first - 1, found)
    local latency = hmem.median(table.move(latencies, first, last, 1, {}))
    found[#found + 1] = { first = first, last = last, latency = latency }
    find_plateaus(curve, latencies, last + 1, to, found)
  end
end

---The size at which the curve, after point `from`, first reaches a latency.
---@param curve lib.LatencyPoint[]
---@param latencies number[]
---@param from integer
---@param latency number
---@return number
local function crossing(curve, latencies, from, latency)
  local i = from
  while latencies[i + 1] < latency do
    i = i + 1
  end
  if latencies[i] >= latency then
    return curve[i].size
  end
  local part = (latency - latencies[i]) / (latencies[i + 1] - latencies[i])
  return curve[i].size * (curve[i + 1].size / curve[i].size) ^ part
end

---@param curve lib.LatencyPoint[]
---@param plateau { first: integer, last: integer, latency: number }
---@return lib.Level
local function level_of(curve, plateau)
  local factors = {}
  for i = plateau.first, plateau.last do
    table.insert(factors, curve[i].factor or 1)
  end
  return { latency = plateau.latency, factor = hmem.median(factors) }
end

---@param curve lib.LatencyPoint[] by rising size
---@return lib.Level[]
function levels.find(curve)
  local latencies, plateaus, found = smoothed(curve), {}, {}
  find_plateaus(curve, latencies, 1, #curve, plateaus)
  local level, start
  for _, plateau in ipairs(plateaus) do
    if not level or plateau.latency >= STEP * level.latency then
      if level then
        level.size = crossing(curve, latencies, start, (level.latency + plateau.latency) / 2)
      end
      level, start = level_of(curve, plateau), plateau.first
      found[#found + 1] = level
    end
    level.reach = curve[plateau.last].size
  end
  return found
end

---Doubling sizes, and one between each two.
---@param first integer exponent
---@param last integer
---@return integer[]
function levels.sizes(first, last)
  local sizes = { 1 << first }
  for exponent = first + 1, last do
    table.move({ 3 << (exponent - 2), 1 << exponent }, 1, 2, #sizes + 1, sizes)
  end
  return sizes
end

---The finding of the `latency` scenario. A level gets a name only if the sweep can justify it. Its
---size is what one work-item can use, which may be less than the whole cache.
---@param rows hmem.Row[]
---@param device hmem.Device
---@return string
function levels.finding(rows, device)
  local curve, parts = {}, {}
  for _, row in ipairs(rows) do
    local factor = findings.uncertainty(row)
    if factor then
      table.insert(curve, { size = row.params.size, latency = row.time_per_item, factor = factor })
    end
  end
  if not curve[1] then
    return "Load latency: too few samples to tell; raise --time or --samples."
  end
  table.sort(curve, function(a, b)
    return a.size < b.size
  end)
  local from_first_cache = curve[1].size <= 16 << 10
  local last, time, bytes = curve[#curve], hmem.units.time, hmem.units.bytes
  for i, level in ipairs(levels.find(curve)) do
    local percent = math.ceil(100 * (level.factor - 1))
    local latency, cache = ("%s (±%d%%)"):format(time(level.latency), percent), "a cache"
    if from_first_cache then
      cache = "L" .. i
    end
    if level.size then
      parts[i] = ("%s takes %s, up to about %s"):format(cache, latency, bytes(level.size))
    elseif level.reach > 2 * device:last_cache_bytes() then
      parts[i] = "DRAM takes " .. latency
    elseif last.latency >= STEP * level.latency then
      parts[i] = ("%s takes %s, up to at least %s"):format(cache, latency, bytes(level.reach))
      parts[i + 1] = ("at %s a load takes %s"):format(bytes(last.size), time(last.latency))
    else
      parts[i] = "the last level reached takes " .. latency
    end
  end
  if not parts[1] then
    return "The curve has no flat stretch; sweep more sizes to find the caches."
  end
  return ("Load latency: %s."):format(table.concat(parts, "; "))
end

return levels
