-- What a kernel met in the caches in the application. A replay repeats one launch, and so keeps its
-- data warm, where the application's other kernels may have evicted it, and left lines that must be
-- written back first. Tuning in the wrong state can pick the wrong winner.
local hmem = require "hmem.api"

local caches = {}

---@alias hmem.CacheState "cold"|"dirty" the scenario's field that brings it about

-- A kernel with less of the device's time is not worth the wait for its replays.
local LEAST_SHARE = 0.02
-- These are fractions of the launch's time in the application. A replay within NEAR of that time
-- ends the search. A cache state is accepted only if its replay is within FAR, and closer than the
-- best so far by more than NOISE.
local NEAR, FAR, NOISE = 0.05, 0.1, 0.02
-- Nanoseconds. A GPU refills its caches in a small part of this, so they cannot slow a longer launch.
local LONGEST_LAUNCH = 2e6
local SAMPLES = 9

---The mean time of a launch of that size in the application. It is nil unless the launch takes a
---notable share of the time, and other kernels could have changed its caches.
---@param site hmem.Site
---@param size hmem.LaunchSize
---@param total_time integer of all kernels
---@return number?
function caches.time_to_explain(site, size, total_time)
  local totals = size.totals
  local is_repeated = totals.timed > 1 and totals.fewest_items == totals.most_items
  local has_neighbours = site.totals.time < total_time
  if is_repeated and has_neighbours and totals.time >= LEAST_SHARE * total_time then
    local time = totals.time / totals.timed
    if time <= LONGEST_LAUNCH then
      return time
    end
  end
end

---Finds the cache state, "cold" or "dirty", in which a replay takes as long as the launch did in
---the application. It is nil if warm caches already agree, or if neither state helps.
---@param usual number a launch's time in the application
---@param replay fun(state?: hmem.CacheState): number its time in a replay
---@return hmem.CacheState?
function caches.explaining(usual, replay)
  local best, least = nil, 1 - replay() / usual
  for _, state in ipairs { "cold", "dirty" } do
    if least <= NEAR then
      break
    end
    local error = math.abs(1 - replay(state) / usual)
    if error < math.min(FAR, least - NOISE) then
      best, least = state, error
    end
  end
  return best
end

---@param script string the kernel's scenario
---@param device hmem.Device
---@param usual number
---@return hmem.CacheState?
function caches.state_met(script, device, usual)
  return caches.explaining(usual, function(state)
    return hmem.run(script, {
      device = device.index,
      axes = { options = "none" }, -- the application's own launch, and no variant
      samples = SAMPLES,
      warmup = 2,
      cold = state == "cold",
      dirty = state == "dirty",
    }).benchmarks[1].real_time
  end)
end

return caches
