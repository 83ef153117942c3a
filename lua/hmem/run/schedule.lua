-- How a group spends its budget: the rounds, and each case's samples in them. The plan rests on
-- what runs and openings cost, never on how the cases compare. docs/method.md gives the reasons.
local devices = require "hmem.device"
local stats = require "hmem.results.stats"

local schedules = {}

local SAMPLES, WARMUP = 90, 10
local USUAL_ROUNDS, CHEAP_ROUNDS = 15, 30

-- However quick the rounds are, a second of budget buys only so many, which bounds a row's size.
local ROUNDS_PER_SECOND, MAX_ROUNDS = 150, 3000

-- What it takes to wake a device and to refill its caches, both on the slow side.
local COOLING = {
  cpu = { seconds = 50e-6, bytes_per_second = 10e9 },
  gpu = { seconds = 10e-6, bytes_per_second = 300e9 },
}

---@class hmem.Share one case's part of a schedule
---@field samples integer in its planned rounds; later rounds take as many each
---@field rounds integer
---@field warmup integer runs before its first sample
---@field rewarm boolean it runs once untimed after another case's turn
---@field turn integer samples in a turn

---@class hmem.Schedule
---@field rounds integer planned
---@field most_rounds integer while a comparison is not sharp and the budget lasts
---@field fresh boolean every round allocates anew

---Whether cold caches could add a third of the margin to a run.
---@param trial hmem.Trial
---@return boolean
local function feels_cooling(trial)
  local session = trial.session
  local cooling = COOLING[session.device.type] or COOLING.gpu
  local cached = math.min(trial.working_set, devices.cache_bytes(session.device))
  local refill = cooling.seconds + cached / cooling.bytes_per_second
  return refill > session.margin / 3 * trial.seconds.run
end

---@param trial hmem.Trial
---@param rounds integer the group's
---@param compared boolean
---@return hmem.Share
local function share_of(trial, rounds, compared)
  local options = trial.session.options
  local rewarm = compared and options.warmup ~= 0 and not options.cold and feels_cooling(trial)
  local runs = trial.session.budget / math.max(trial.seconds.run, 1e-9)
  local warmup = math.floor(math.min(runs / (SAMPLES + WARMUP), 1) * WARMUP)
  -- Two samples share the cost of one untimed run.
  local turn = rewarm and 2 or 1
  local affordable = math.floor(math.min((runs - warmup) / (rewarm and 1.5 or 1), SAMPLES))
  -- A verdict is worth up to twice the budget.
  local least = compared and 2 * runs >= stats.MIN_ROUNDS and stats.MIN_ROUNDS or 1
  local samples = options.samples or math.max(affordable, least)
  return {
    samples = samples,
    rounds = math.min(rounds, samples),
    warmup = options.warmup or warmup,
    rewarm = rewarm,
    turn = compared and turn or samples,
  }
end

---What a new allocation costs a case, with the run that first touches it.
---@param trial hmem.Trial
---@return number seconds
function schedules.reopening(trial)
  return trial.seconds.open + (trial.ready_at_once and 0 or trial.seconds.run)
end

---Plans a group's sampling, and gives each trial its `share`.
---@param session hmem.Session
---@param trials hmem.Trial[] those that are still to be sampled
---@param compared boolean
---@param crowded? boolean they do not fit in memory together, so every round must allocate
---@return hmem.Schedule
function schedules.plan(session, trials, compared, crowded)
  local reopening = 1e-9
  for _, trial in ipairs(trials) do
    reopening = reopening + schedules.reopening(trial)
  end
  -- Allocating again may take as long as sampling does, or twice that for the sake of a verdict.
  local affordable = math.floor(math.min(#trials * session.budget / reopening, MAX_ROUNDS))
  local fresh = compared and (crowded or 2 * affordable + 1 >= stats.MIN_ROUNDS)
  local rounds = not compared and 1
    or not fresh and USUAL_ROUNDS
    or math.max(
      stats.MIN_ROUNDS,
      math.min(affordable, USUAL_ROUNDS),
      math.min(affordable // 4, CHEAP_ROUNDS)
    )
  rounds = math.min(rounds, session.options.samples or rounds)
  for _, trial in ipairs(trials) do
    trial.share = share_of(trial, rounds, compared)
  end
  local most = math.floor(math.min(ROUNDS_PER_SECOND * session.budget, MAX_ROUNDS))
  return {
    rounds = rounds,
    most_rounds = fresh and not session.options.samples and math.max(most, rounds) or rounds,
    fresh = fresh,
  }
end

---@param share hmem.Share
---@param round integer
---@return integer
function schedules.samples_in(share, round)
  return share.samples * round // share.rounds - share.samples * (round - 1) // share.rounds
end

---A budget that affords a pair of cases so many rounds on fresh allocations: 1, 2 or 5 times a
---power of ten, and above the present one.
---@param pair hmem.Trial[]
---@param rounds number
---@return number? seconds nil if no budget does
function schedules.budget_for(pair, rounds)
  local each = 1 / ROUNDS_PER_SECOND
  for _, trial in ipairs(pair) do
    local runs = #trial.runs / #trial.rounds * (feels_cooling(trial) and 1.5 or 1)
    each = math.max(each, schedules.reopening(trial) + runs * trial.seconds.run)
  end
  local seconds = math.max(rounds * each, 1.5 * pair[1].session.budget)
  local power = 10 ^ math.floor(math.log(seconds, 10))
  for _, digit in ipairs(rounds <= MAX_ROUNDS and { 1, 2, 5, 10 } or {}) do
    if digit * power >= seconds then
      return tonumber(("%.1g"):format(digit * power))
    end
  end
end

return schedules
