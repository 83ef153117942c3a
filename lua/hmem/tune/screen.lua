-- A quick look at one candidate: all the checks that a row gets, and just enough samples to tell
-- whether it may be among the fastest.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local stats = require "hmem.stats"

local screen = {}

local MAX_RUNS, SECONDS = 15, 0.1
-- A candidate whose fastest sample is this many times the best one's time gets no more samples.
local HOPELESS = 1.5
-- A sample that lasts this long is no hiccup.
local LONG_SECONDS = 1

---One sample may be lucky or unlucky, so it takes two to abandon a candidate and three to make it
---the one that others are abandoned for.
---@param times number[]
---@param best number
---@param seconds number spent on these samples
---@return boolean
local function has_enough(times, best, seconds)
  local fastest = math.min(math.huge, table.unpack(times))
  local needed = fastest < best and 3 or fastest > LONG_SECONDS * 1e9 and 1 or 2
  return #times >= needed and (fastest > HOPELESS * best or seconds > SECONDS)
end

---@param trial hmem.Trial open
---@param best number
---@return number
local function sample(trial, best)
  -- On a contended CPU the best candidate would look hopeless.
  trial:await_calm()
  local times, started = {}, core.now()
  for _ = 1, MAX_RUNS do
    local run = trial:run(trial.session.cold)
    times[#times + 1] = run.device ~= false and trial:time_of(run) or nil
    if has_enough(times, best, core.now() - started) then
      break
    end
  end
  if not times[1] then
    errors.runtime "all its samples had impossible timestamps"
  end
  -- Of two samples, the faster is the likelier to be undisturbed.
  return times[3] and stats.median(times) or math.min(table.unpack(times))
end

---@alias hmem.Look fun(trial: hmem.Trial, best: number): number

---@param trial hmem.Trial not yet open
---@param best number the least time of any candidate so far
---@return number time in nanoseconds
function screen.first(trial, best)
  trial:check()
  local time = sample(trial, best)
  trial:recheck()
  return time
end

---A candidate that has passed the checks is only timed.
---@type hmem.Look
function screen.again(trial, best)
  trial:prepare()
  trial:start()
  return sample(trial, best)
end

return screen
