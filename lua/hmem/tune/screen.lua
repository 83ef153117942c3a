-- A quick look at one candidate: all the checks that a row gets, and just enough samples to tell
-- whether it may be among the fastest.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local stats = require "hmem.stats"
local verification = require "hmem.run.verification"

local screen = {}

local MAX_RUNS = 15
-- A candidate whose fastest sample is this many times the best one's time gets no more samples.
local ABANDON_RATIO = 1.5
-- A sample that lasts this long is really slow, and not just disturbed by other work.
local LONG_SECONDS = 1

---One sample may be lucky or unlucky. So a candidate needs two to be abandoned, and three to become
---the best, with which the others are compared.
---@param times number[]
---@param best number
---@param is_late boolean these samples have used up their time
---@return boolean
local function has_enough(times, best, is_late)
  local fastest = math.min(math.huge, table.unpack(times))
  local needed = 2
  if fastest < best then
    needed = 3
  elseif fastest > LONG_SECONDS * 1e9 then
    needed = 1
  end
  return #times >= needed and (fastest > ABANDON_RATIO * best or is_late)
end

---@param trial hmem.Trial open
---@param best number
---@return number
local function sample(trial, best)
  -- On a contended CPU the best candidate could be abandoned.
  trial:await_calm()
  local times, started = {}, core.now()
  for _ = 1, MAX_RUNS do
    local run = trial:run(trial.session.cold)
    if run.device ~= false then
      table.insert(times, trial:time_of(run))
    end
    if has_enough(times, best, core.now() - started > trial.session.budget) then
      break
    end
  end
  if not times[1] then
    errors.runtime "all its samples had impossible timestamps"
  elseif #times < 3 then -- of two samples, the faster is the likelier to be undisturbed
    return math.min(table.unpack(times))
  end
  return stats.median(times)
end

---@alias hmem.Screening fun(trial: hmem.Trial, best: number): number

---@param trial hmem.Trial not yet open
---@param best number the least time of any candidate so far
---@return number time in nanoseconds
function screen.first(trial, best)
  verification.inspect(trial)
  trial:start()
  local time = sample(trial, best)
  verification.recheck(trial)
  return time
end

---A candidate that has passed the checks is only timed.
---@type hmem.Screening
function screen.again(trial, best)
  trial:prepare()
  trial:start()
  return sample(trial, best)
end

return screen
