-- How a group spends its budget: the rounds, and each case's samples in them. The plan rests on
-- what runs and openings cost and on how much runs vary, never on how the cases compare.
-- docs/verdicts.md gives the reasons.
local devices = require "hmem.device"
local lists = require "hmem.base.lists"
local stats = require "hmem.stats"

local schedules = {}

local SAMPLES, WARMUP = 90, 10

-- Each pair is a number of rounds, and the part of the budget that allocating for them may take. The
-- plan has the most rounds that any pair allows.
local ROUNDS = { { 30, 1 / 8 }, { 15, 1 / 2 }, { 8, 1 }, { stats.MIN_ROUNDS, 2 } }
-- Slow cases have few samples, and make the most of them in as many rounds as they can afford.
local SLOW_ROUNDS = { { 30, 1 }, { stats.MIN_ROUNDS, 2 } }
local ROUNDS_ON_ONE_ALLOCATION = 15

-- A case is quick if SAMPLES runs fit in QUICK_SHARE of the budget. It takes all those samples in
-- its first QUICK_ROUNDS rounds, so that it has them even if sampling stops early.
local QUICK_SHARE, QUICK_ROUNDS = 1 / 4, 7

-- However quick the runs are, a second of budget buys only so many samples, to bound a row's size.
local SAMPLES_PER_SECOND, MAX_SAMPLES = 8000, 100000

-- A turn with one untimed run has two samples, or up to four if they fit in this long.
local TURN_SECONDS = 200e-6

-- Pessimistic figures for waking a device and for refilling its caches.
local COOLING = {
  cpu = { seconds = 50e-6, bytes_per_second = 10e9 },
  gpu = { seconds = 10e-6, bytes_per_second = 300e9 },
}

-- A CPU's last cache takes several runs to give up the previous case's data. After one run, the next
-- is still slower by the working set's bytes at this rate. Each further run leaves `part` of that.
local LINGERING = { bytes_per_second = 50e9, part = 0.6, most_runs = 10 }

---@class hmem.Share one case's part of a schedule
---@field samples integer in its planned rounds; later rounds take as many each
---@field rounds integer
---@field least integer samples that it takes even if its comparison is settled
---@field warmup integer runs before its first sample
---@field rewarm integer untimed runs after another case's turn
---@field turn integer samples in a turn

---@class hmem.Schedule
---@field rounds integer planned
---@field most_rounds integer while a comparison is not settled and the budget lasts
---@field fresh boolean every round allocates anew

---The untimed runs that a case needs after another's turn: none, unless cold caches could add a
---third of the margin to a run.
---@param trial hmem.Trial
---@return integer
local function runs_to_rewarm(trial)
  local device, negligible = trial.session.device, trial.session.margin * trial.seconds.run
  local cooling, cache = COOLING[device.type] or COOLING.gpu, devices.cache_bytes(device)
  local cached = math.min(trial.working_set, cache)
  if cooling.seconds + cached / cooling.bytes_per_second <= negligible / 3 then
    return 0
  elseif device.type ~= "cpu" or trial.working_set > 2 * cache then
    return 1
  end
  local runs, excess = 1, cached / LINGERING.bytes_per_second
  while excess > negligible and runs < LINGERING.most_runs do
    runs, excess = runs + 1, excess * LINGERING.part
  end
  return runs
end

---@param rewarm integer untimed runs at the start of a turn
---@param run number seconds
---@return integer
local function samples_in_turn(rewarm, run)
  if rewarm == 0 then
    return 1
  end
  return math.max(math.floor(math.min(TURN_SECONDS / run, 4)), 2, rewarm)
end

---@param session hmem.Session
---@return integer
local function most_samples(session)
  return math.floor(math.max(math.min(SAMPLES_PER_SECOND * session.budget, MAX_SAMPLES), SAMPLES))
end

---@param trial hmem.Trial
---@param rounds integer the group's
---@param fresh boolean each round allocates anew
---@param wanted? integer samples that would settle its comparisons; nil if it has none
---@return hmem.Share
local function share_of(trial, rounds, fresh, wanted)
  local options, run = trial.session.options, math.max(trial.seconds.run, 1e-9)
  local rewarm = 0
  if wanted and options.warmup ~= 0 and not trial.session.cold then
    rewarm = runs_to_rewarm(trial)
  end
  local turn = samples_in_turn(rewarm, run)
  local runs = trial.session.budget / run
  local warmup = math.floor(math.min(runs / (SAMPLES + WARMUP), 1) * WARMUP)
  local affordable = runs - warmup
  if rewarm > 0 then
    -- The untimed runs of a round's first turn are counted with its allocation.
    local prepaid = 0
    if fresh and not trial.first_run_counts then
      prepaid = rounds * rewarm
    end
    affordable = math.min(affordable, (affordable + prepaid) / (1 + rewarm / turn))
  end
  -- Take more than the usual number of samples only within half the budget, which leaves the other
  -- half for allocating.
  local samples = math.max(math.min(affordable, SAMPLES), math.min(affordable / 2, wanted or 0))
  local least = 0
  if QUICK_SHARE * affordable >= SAMPLES then
    least, samples = SAMPLES, math.max(samples, math.ceil(SAMPLES / QUICK_ROUNDS) * rounds)
  end
  -- A compared case may take up to twice its budget to get the samples that a verdict needs.
  if wanted and 2 * runs >= stats.MIN_ROUNDS then
    samples = math.max(samples, stats.MIN_ROUNDS)
  end
  samples = options.samples or math.max(math.floor(samples), 1)
  if not wanted then -- it has nobody to take turns with
    turn = samples
  end
  return {
    samples = samples,
    rounds = math.min(rounds, samples),
    least = least,
    warmup = options.warmup or warmup,
    rewarm = rewarm,
    turn = turn,
  }
end

---Gives cases of like cost equal shares, so that their samples pair off.
---@param trials hmem.Trial[]
local function even_out(trials)
  local shares = lists.sort_by(lists.map(trials, "share"), "samples")
  for i = 2, #shares do
    local share, before = shares[i], shares[i - 1]
    if share.samples <= 1.25 * before.samples then
      share.samples, share.rounds = before.samples, before.rounds
      if math.abs(share.rewarm - before.rewarm) <= 1 then
        share.turn, share.rewarm = before.turn, before.rewarm
      end
    end
  end
end

---What a new allocation costs a case, with the runs that first touch it.
---@param trial hmem.Trial
---@return number seconds
function schedules.reopening(trial)
  if trial.first_run_counts then
    return trial.seconds.open
  end
  return trial.seconds.open + math.max(runs_to_rewarm(trial), 1) * trial.seconds.run
end

---The sampling plan of a case whose first run used up its budget, and so is its only sample. A
---large gap may still earn it more rounds, in which it must be as warm as the case that it is
---compared with.
---@param trial hmem.Trial
---@return hmem.Share
function schedules.one_sample(trial)
  return { samples = 1, rounds = 1, least = 0, warmup = 0, rewarm = runs_to_rewarm(trial), turn = 1 }
end

---Plans a group's sampling, and gives each trial its `share`.
---@param session hmem.Session
---@param trials hmem.Trial[] those that are still to be sampled
---@param compared boolean
---@param crowded? boolean they do not fit in memory together, so every round must allocate
---@return hmem.Schedule
function schedules.plan(session, trials, compared, crowded)
  local reopening, spread, choices = 1e-9, 0, ROUNDS
  for _, trial in ipairs(trials) do
    reopening, spread = reopening + schedules.reopening(trial), math.max(spread, trial.spread or 0)
    if SAMPLES * trial.seconds.run > session.budget then
      choices = SLOW_ROUNDS
    end
  end
  local affordable = 0
  for _, step in ipairs(choices) do
    local count = math.min(step[1], step[2] * #trials * session.budget / reopening)
    affordable = math.max(affordable, math.floor(count))
  end
  local fresh = compared and (crowded or affordable >= stats.MIN_ROUNDS)
  local rounds = 1
  if fresh then
    rounds = math.max(affordable, stats.MIN_ROUNDS)
  elseif compared then
    rounds = ROUNDS_ON_ONE_ALLOCATION
  end
  rounds = math.min(rounds, session.options.samples or rounds)
  local limit, largest, wanted = most_samples(session), 1, nil
  if compared then
    wanted = math.min(stats.samples_to_settle(spread, session.margin), limit)
  end
  for _, trial in ipairs(trials) do
    trial.share = share_of(trial, rounds, fresh, wanted)
    largest = math.max(largest, trial.share.samples)
  end
  if compared then
    even_out(trials)
  end
  local schedule = { rounds = rounds, most_rounds = rounds, fresh = fresh }
  if fresh and not session.options.samples then
    schedule.most_rounds = math.max(rounds * limit // largest, rounds)
  end
  return schedule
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
  local each, samples = 0, 0
  for _, trial in ipairs(pair) do
    local taken = #trial.runs / math.max(#trial.rounds, 1)
    local rewarm, run = runs_to_rewarm(trial), trial.seconds.run
    local sampling = taken * (1 + rewarm / samples_in_turn(rewarm, run)) * run
    each = math.max(each, schedules.reopening(trial) + sampling, taken / SAMPLES_PER_SECOND)
    samples = math.max(samples, rounds * taken)
  end
  if samples > MAX_SAMPLES then
    return nil
  end
  local seconds = math.max(rounds * each, 1.5 * pair[1].session.budget)
  local power = 10 ^ math.floor(math.log(seconds, 10))
  for _, digit in ipairs { 1, 2, 5, 10 } do
    if digit * power >= seconds then
      return tonumber(("%.1g"):format(digit * power))
    end
  end
end

return schedules
