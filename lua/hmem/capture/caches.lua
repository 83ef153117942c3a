-- What a kernel met in the caches in the application. A replay repeats one launch, and so keeps its
-- data warm, where the application's other kernels may have evicted it, and left lines that must be
-- written back first. Tuning in the wrong state can pick the wrong winner.
local hmem = require "hmem.api"

local caches = {}

---@alias hmem.CacheState "cold"|"dirty" the scenario's field that brings it about

-- A kernel with less of the device's time is not worth the wait for its replays.
local LEAST_SHARE = 0.02
-- As shares of the application's time: a replay that is near it ends the search, one that is far
-- explains nothing, and a state has to gain more than noise could.
local NEAR, FAR, NOISE = 0.05, 0.1, 0.02
local SAMPLES = 9

---The mean time of a launch, for each kernel that matters and that others could have disturbed.
---@param sites hmem.Site[]
---@return table<hmem.Site, number>
function caches.worth_testing(sites)
  local total, times = 0, {}
  for _, site in ipairs(sites) do
    total = total + site.totals.time
  end
  for _, site in ipairs(sites) do
    local time, launches = site.totals.time, site.totals.timed
    times[site] = launches > 1 and time >= LEAST_SHARE * total and time < total and time / launches
      or nil
  end
  return times
end

---The state of the caches in which a replay agrees with the application, unless warm ones do.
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
  -- On a CPU, a launch's time varies by more than its caches explain.
  if device.type == "cpu" then
    return nil
  end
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
