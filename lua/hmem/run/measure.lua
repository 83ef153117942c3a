-- Measures a group: the cases that share a baseline. They take short turns in random order, and each
-- round allocates anew, so that neither drift nor a lucky allocation passes for a difference.
local Pairing = require "hmem.run.pairing"
local Trial = require "hmem.run.trial"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local sampling = require "hmem.run.sampling"
local schedules = require "hmem.run.schedule"
local stats = require "hmem.stats"
local verification = require "hmem.run.verification"

local measure = {}

---@class hmem.Group
---@field session hmem.Session
---@field trials hmem.Trial[]
---@field baseline? hmem.Trial
---@field schedule hmem.Schedule
---@field latest? hmem.Trial whose turn was the last
---@field crowded? boolean its cases do not fit in memory together, so each is open only in its turn
local Group = {}
Group.__index = Group

---@param trial hmem.Trial
---@return boolean
local function is_live(trial)
  return not trial.row and not trial.problem
end

---Closes the open cases, except one. What goes wrong is charged to the case it happens in.
---@param except? hmem.Trial
---@return boolean any
function Group:close_others(except)
  local any = false
  for _, trial in ipairs(self.trials) do
    if trial ~= except and trial.measurement then
      any = true
      self.session:begin(trial.planned)
      local ok, problem = errors.try(trial.close, trial)
      if not ok then
        trial.problem = problem
      end
    end
  end
  return any
end

---Does something with one case. If that fails, only the case is lost.
---@param trial hmem.Trial
---@param action fun(trial: hmem.Trial)
function Group:attempt(trial, action)
  self.session:begin(trial.planned)
  local started, seconds, timeout = core.now(), trial.seconds, self.session.options.timeout
  trial.deadline = timeout and started + timeout - seconds.spent
  local ok, problem = errors.try(action, trial)
  seconds.spent = seconds.spent + core.now() - started
  if not ok then
    errors.try(trial.close, trial)
    if problem.kind == "cancelled" or problem.kind == "input" then
      errors.rethrow(problem)
    elseif problem.kind == "memory" and self:close_others(trial) then
      self.crowded = true
      return self:attempt(trial, action)
    end
    self.session:report_if_lost(problem)
    trial.problem = problem
  end
end

function Group:__close()
  for _, trial in ipairs(self.trials) do
    errors.try(trial.close, trial)
  end
  errors.try(self.session.random_memos.age, self.session.random_memos)
end

---Checks each case, and finds what a sample of it costs.
function Group:calibrate()
  local device, may_run_once = self.session.device, true
  for _, trial in ipairs(self.trials) do
    self:attempt(trial, function()
      verification.inspect(trial, may_run_once)
    end)
    self.session:heed_compile_time(trial.seconds.compile)
    -- Only one case of a group is run just once. Single runs cannot tell two slow cases apart, so
    -- running a second would only cost time.
    may_run_once = may_run_once and not trial.runs_once
    if is_live(trial) then
      -- The checked run and the timed runs each have the whole time-out.
      trial.seconds.spent = 0
      self.session:begin(trial.planned, true)
      self:attempt(trial, sampling.calibrate)
    end
    self.crowded = self.crowded or core.allocated_bytes(device) > device.global_bytes / 2
    if self.crowded then
      -- Finish a slow case while it is still open. Opening it again would cost another run.
      if is_live(trial) and trial.runs[1] then
        self:attempt(trial, sampling.finish)
      end
      self:close_others()
    end
  end
end

---@return hmem.Trial[]
function Group:live()
  return lists.filter(self.trials, is_live)
end

---@param trials hmem.Trial[]
---@param action fun(trial: hmem.Trial)
function Group:in_random_order(trials, action)
  for _, trial in ipairs(stats.shuffled(trials, self.session.draw)) do
    if is_live(trial) then
      self:attempt(trial, action)
    end
  end
end

---@param trial hmem.Trial
function Group:reopen(trial)
  trial:open(not self.crowded)
  if trial.first_run_counts then
    trial:poison_outputs()
  end
end

---@param trial hmem.Trial
---@param round integer
---@param count integer samples
function Group:take_turn(trial, round, count)
  if not trial.measurement then
    self:reopen(trial)
  end
  local share = trial.share --[[@as hmem.Share]]
  local warmup = math.max(share.warmup - trial.warmup, 0)
  local untimed = warmup
  if trial.has_not_run and not trial.first_run_counts and self.session.options.warmup ~= 0 then
    untimed = math.max(untimed, share.rewarm, 1)
  elseif self.latest ~= trial then
    untimed = math.max(untimed, share.rewarm)
  end
  self.latest, trial.warmup = trial, trial.warmup + warmup
  sampling.take_turn(trial, round, count, untimed)
end

---A lucky allocation can make a large gap too, so such a gap gets new ones whatever the plan says.
function Group:renew_allocations()
  local renewed = lists.filter(self:live(), function(trial)
    return self.schedule.fresh or trial.had_open_gap
  end)
  -- All close before any opens, or an allocator would hand each case its old addresses.
  for _, trial in ipairs(renewed) do
    self:attempt(trial, Trial.close)
  end
  self:in_random_order(renewed, function(trial)
    self:reopen(trial)
  end)
end

---@param round integer
function Group:take_round(round)
  if round > 1 and not self.crowded then
    self:renew_allocations()
  end
  local left = {}
  local waiting = lists.filter(self:live(), function(trial)
    left[trial] = schedules.samples_in(trial.share, round)
    return not trial.rounds[round] -- a slow case brings its first round from calibration
  end)
  while waiting[1] do
    local again = {}
    self:in_random_order(waiting, function(trial)
      local count = left[trial]
      if not self.crowded then
        count = math.min(count, trial.share.turn)
      end
      self:take_turn(trial, round, count)
      left[trial] = left[trial] - count
      if left[trial] > 0 then
        table.insert(again, trial)
      elseif self.crowded and self:is_last_round(trial, round) then
        sampling.finish(trial)
      elseif self.crowded then
        trial:close()
      end
    end)
    waiting = again
  end
end

---@param trial hmem.Trial
---@param round integer
---@return boolean # true if not even spare budget would buy it another
function Group:is_last_round(trial, round)
  local schedule, rounds = self.schedule, trial.share.rounds
  if rounds < schedule.rounds then -- it could not afford the group's plan
    return round >= rounds
  end
  return round >= schedule.most_rounds
end

---Whether the cases that are still sampled have budget left. Waiting for a calm CPU uses none.
---@return boolean
function Group:has_budget()
  local left = 0
  for _, trial in ipairs(self:live()) do
    left = left + self.session.budget - trial.seconds.spent + trial.seconds.wait
  end
  return left > 0
end

---@param trial hmem.Trial
---@return hmem.Pairing
function Group:pairing(trial)
  return Pairing.new(trial, assert(self.baseline), self.schedule.fresh)
end

---Gives two cases another round if they seem far apart and that is not yet certain.
---@param pairing hmem.Pairing
---@param going table<hmem.Trial, boolean>
local function follow_up_gap(pairing, going)
  if pairing:has_open_gap() then
    for _, trial in ipairs { pairing.trial, pairing.baseline } do
      going[trial], trial.had_open_gap = true, true
    end
  end
end

---@return hmem.Trial? # of those that are still sampled
function Group:quickest()
  local quickest, least = nil, math.huge
  for _, trial in ipairs(self:live()) do
    local time = trial.runs[1] and stats.median(trial:times())
    if time and time < least then
      quickest, least = trial, time
    end
  end
  return quickest
end

---Adds the cases whose comparison with the baseline needs another round, and can have it.
---@param going table<hmem.Trial, boolean>
---@param round integer
---@param may_settle boolean
function Group:add_open_comparisons(going, round, may_settle)
  local baseline, has_budget = assert(self.baseline), self:has_budget()
  local function has_rounds_left(trial)
    return round < trial.share.rounds or (has_budget and not self:is_last_round(trial, round))
  end
  for _, trial in ipairs(self:live()) do
    if trial ~= baseline then
      local pairing = self:pairing(trial)
      if has_rounds_left(trial) and not (may_settle and pairing:is_settled()) then
        going[trial] = true
      end
      if going[trial] and has_rounds_left(baseline) then
        going[baseline] = true
      else
        follow_up_gap(pairing, going)
      end
    end
  end
end

---The cases that take part in the round after this one.
---@param round integer
---@param may_settle boolean this is one of the rounds after which settled comparisons stop
---@return table<hmem.Trial, boolean>
function Group:going_on(round, may_settle)
  local may_adapt, going = not self.session.options.samples, {}
  local has_baseline = may_adapt and self.baseline and is_live(self.baseline)
  for _, trial in ipairs(self:live()) do
    local needs_samples = round < stats.MIN_ROUNDS or #trial.runs < trial.share.least
    going[trial] = round < trial.share.rounds and (needs_samples or not has_baseline)
  end
  if has_baseline then
    self:add_open_comparisons(going, round, may_settle)
  end
  -- Findings set every case beside the quickest, so a large gap to that one needs five rounds too.
  local quickest = may_adapt and round < stats.MIN_ROUNDS and self:quickest()
  if quickest then
    for _, trial in ipairs(self:live()) do
      if not (going[trial] and going[quickest]) then
        follow_up_gap(Pairing.new(trial, quickest, self.schedule.fresh), going)
      end
    end
  end
  return going
end

function Group:sample()
  local round, look = 0, stats.MIN_ROUNDS
  while self:live()[1] do
    self.session:advance(#self.trials * math.min(round / self.schedule.rounds, 1))
    round = round + 1
    self:take_round(round)
    local going = self:going_on(round, round == look)
    if round == look then
      look = stats.next_look(round)
    end
    local over = lists.filter(self:live(), function(trial)
      return not going[trial]
    end)
    self:in_random_order(over, sampling.finish)
    if over[1] then
      self.latest = nil -- their checks have run since the last turn
    end
  end
end

function Group:plan()
  local baseline, session, options = self.baseline, self.session, self.session.options
  local usable = lists.filter(self.trials, function(trial)
    return not trial.problem
  end)
  local compared = baseline ~= nil and not baseline.problem and #usable > 1
  if compared and not (options.samples or options.warmup or session.cold) then
    self:in_random_order(self:live(), sampling.pilot)
  end
  local unsampled = {}
  for _, trial in ipairs(self:live()) do
    if trial.runs[1] then
      trial.share = schedules.one_sample(trial)
    else
      table.insert(unsampled, trial)
    end
  end
  self.schedule = schedules.plan(session, unsampled, compared, self.crowded)
end

function Group:compare()
  local baseline = self.baseline
  if not (baseline and baseline.row) then
    return
  end
  baseline.row.is_baseline = true
  for _, trial in ipairs(self.trials) do
    if trial.row and trial ~= baseline then
      self:pairing(trial):conclude()
    end
  end
end

---Measures the cases of one group. Each trial ends with a `row` or a `problem`.
---@param session hmem.Session
---@param planned hmem.PlannedCase[]
---@return hmem.Trial[]
function measure.group(session, planned)
  local group <close> = setmetatable({ session = session, trials = {} }, Group)
  for i, case in ipairs(planned) do
    group.trials[i] = Trial.new(session, case)
    if case.is_baseline then
      group.baseline = group.trials[i]
    end
  end
  group:calibrate()
  group:plan()
  group:sample()
  group:compare()
  return group.trials
end

return measure
