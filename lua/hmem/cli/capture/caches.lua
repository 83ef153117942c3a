-- Whether a kernel met cold caches in the application. A replay repeats one launch, and so keeps its
-- data warm, where the application's other kernels may have evicted it. Tuning in the wrong state
-- can pick the wrong winner.
local hmem = require "hmem"

local caches = {}

-- A kernel with less of the device's time is not worth the wait for two replays.
local LEAST_SHARE = 0.02
-- A warm replay is kept if it is this near the application's time, and a cold one must be that near.
local WARM_ERROR, COLD_ERROR = 0.05, 0.1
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

---@param usual number a launch's time in the application
---@param replay fun(cold: boolean): number its time in a replay
---@return boolean
function caches.explains(usual, replay)
  local warm_error = 1 - replay(false) / usual
  return warm_error > WARM_ERROR
    and math.abs(1 - replay(true) / usual) < math.min(COLD_ERROR, warm_error)
end

---@param script string the kernel's scenario
---@param device hmem.Device
---@param usual number
---@return boolean
function caches.were_cold(script, device, usual)
  -- On a CPU, a launch's time varies by more than its caches explain.
  return device.type ~= "cpu"
    and caches.explains(usual, function(cold)
      local options = { device = device.index, samples = SAMPLES, warmup = 2, cold = cold }
      options.axes = { options = "none" } -- the application's own launch, and no variant
      return hmem.run(script, options).benchmarks[1].real_time
    end)
end

return caches
