-- Measuring a group: its cases are held open together and take short turns in random order, in
-- rounds on fresh allocations, so that neither drift nor the luck of one allocation passes for a
-- difference.
local Trial = require "hmem.run.trial"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local schedules = require "hmem.run.schedule"
local stats = require "hmem.stats"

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
      trial.problem = not ok and problem or nil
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
end

function Group:calibrate()
  local device = self.session.device
  for _, trial in ipairs(self.trials) do
    self:attempt(trial, Trial.inspect)
    if is_live(trial) then
      -- The checked run and the timed runs each have the whole time-out.
      trial.seconds.spent = 0
      self.session:begin(trial.planned, true)
      self:attempt(trial, function()
        trial:calibrate()
        if trial.runs[1] then
          trial:finish()
        end
      end)
    end
    self.crowded = self.crowded or core.allocated_bytes(device) > device.global_bytes / 2
    if self.crowded then
      self:close_others()
    end
  end
end

---@return hmem.Trial[]
function Group:live()
  local live = {}
  for _, trial in ipairs(self.trials) do
    live[#live + 1] = is_live(trial) and trial or nil
  end
  return live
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
local function reopen(trial)
  trial:open()
  if trial.ready_at_once then
    trial:poison_outputs()
  end
end

---@param trial hmem.Trial
---@param round integer
---@param count integer samples
function Group:take_turn(trial, round, count)
  if not trial.measurement then
    reopen(trial)
  end
  local share = trial.share --[[@as hmem.Share]]
  local warmup = math.max(share.warmup - trial.warmup, 0)
  local untouched = trial.untouched and not trial.ready_at_once and self.session.options.warmup ~= 0
  local rewarm = (untouched or self.latest ~= trial) and share.rewarm or 0
  self.latest, trial.warmup = trial, trial.warmup + warmup
  trial:take_turn(round, count, math.max(warmup, rewarm, untouched and 1 or 0))
end

---@param round integer
function Group:take_round(round)
  if self.schedule.fresh and not self.crowded and round > 1 then
    -- All close before any opens, or an allocator would hand each case its old addresses.
    self:close_others()
    self:in_random_order(self:live(), reopen)
  end
  local waiting, left = self:live(), {}
  for _, trial in ipairs(waiting) do
    left[trial] = schedules.samples_in(trial.share, round)
  end
  while waiting[1] do
    local again = {}
    self:in_random_order(waiting, function(trial)
      local count = self.crowded and left[trial] or math.min(trial.share.turn, left[trial])
      self:take_turn(trial, round, count)
      left[trial] = left[trial] - count
      if left[trial] > 0 then
        again[#again + 1] = trial
      elseif round == trial.share.rounds and self:ends_with_its_share(trial) then
        trial:finish()
      elseif self.crowded then
        trial:close()
      end
    end)
    waiting = again
  end
end

---Whether a case can take no part in further rounds, and is best finished while it is open.
---@param trial hmem.Trial
---@return boolean
function Group:ends_with_its_share(trial)
  local schedule = self.schedule
  return trial.share.rounds < schedule.rounds
    or (self.crowded and schedule.most_rounds == schedule.rounds or false)
end

---The logarithm of a case's time over the baseline's, in each round that both took part in.
---@param trial hmem.Trial
---@return number[]
function Group:differences(trial)
  local differences = {}
  for round, own in ipairs(trial.rounds) do
    local other = self.baseline.rounds[round] or {}
    differences[#differences + 1] = own[1] and other[1] and stats.round_difference(own, other)
      or nil
  end
  return differences
end

---What turns a ratio of times into one of times for each item, where both cases ask for that.
---@param own { per?: string, items?: number }
---@param base { per?: string, items?: number }
---@return number
local function per_item(own, base)
  return own.per and base.per and base.items / own.items or 1
end

---@return boolean
function Group:is_sharp()
  local baseline = self.baseline --[[@as hmem.Trial]]
  for _, trial in ipairs(is_live(baseline) and self:live() or {}) do
    local shift = math.log(per_item(trial.work, baseline.work))
    if
      trial ~= baseline and not stats.is_sharp(self:differences(trial), shift, self.session.margin)
    then
      return false
    end
  end
  return true
end

---How much of its budget the group has used, of which waiting for calm is no part.
---@return number fraction
function Group:budget_used()
  local live, seconds = self:live(), 0
  for _, trial in ipairs(live) do
    seconds = seconds + trial.seconds.spent - trial.seconds.wait
  end
  return live[1] and seconds / (#live * self.session.budget) or 1
end

function Group:sample()
  local schedule, session = self.schedule, self.session
  for round = 1, schedule.rounds do
    session:advance(#self.trials * (round - 1) / schedule.rounds)
    self:take_round(round)
  end
  local look = schedule.rounds
  for done = schedule.rounds, schedule.most_rounds - 1 do
    if self:budget_used() >= 1 or (done == look and self:is_sharp()) then
      break
    end
    look = done == look and stats.next_look(done) or look
    self:take_round(done + 1)
  end
  self:in_random_order(self:live(), Trial.finish)
end

---@param trial hmem.Trial
---@return hmem.Comparison
function Group:compare(trial)
  local baseline, margin = self.baseline, self.session.margin
  ---@cast baseline hmem.Trial
  local row, base = trial.row, baseline.row --[[@as hmem.Row]]
  ---@cast row hmem.Row
  local scale, ratios = per_item(row, base), {}
  for i, difference in ipairs(self:differences(trial)) do
    ratios[i] = math.exp(difference) * scale
  end
  local key = row.clock == "device" and "real_time" or "cpu_time"
  local ratio = math.max(row[key], 1) / math.max(base[key], 1) * scale
  local comparison = stats.compare(ratio, ratios, margin, self.schedule.fresh and 0 or margin)
  comparison.clock, comparison.baseline = row.clock, base.name
  if comparison.verdict == "unclear" and not self.session.options.samples then
    comparison.settle_time =
      schedules.budget_for({ trial, baseline }, stats.rounds_to_settle(ratios, margin))
  end
  return comparison
end

---Measures the cases of one group. Each trial ends with a `row` or a `problem`.
---@param session hmem.Session
---@param planned hmem.PlannedCase[]
---@return hmem.Trial[]
function measure.group(session, planned)
  local group <close> = setmetatable({ session = session, trials = {} }, Group)
  for i, case in ipairs(planned) do
    group.trials[i] = Trial.new(session, case)
    group.baseline = case.is_baseline and group.trials[i] or group.baseline
  end
  session:renew_random_memos()
  group:calibrate()
  local baseline, usable = group.baseline, 0
  for _, trial in ipairs(group.trials) do
    usable = usable + (trial.problem and 0 or 1)
  end
  local compared = baseline ~= nil and not baseline.problem and usable > 1
  local options = session.options
  if compared and not (options.samples or options.warmup or session.cold) then
    group:in_random_order(group:live(), Trial.pilot)
  end
  group.schedule = schedules.plan(session, group:live(), compared, group.crowded)
  group:sample()
  for _, trial in ipairs(baseline and baseline.row and group.trials or {}) do
    if trial == baseline then
      trial.row.is_baseline = true
    elseif trial.row then
      trial.row.vs_baseline = group:compare(trial)
    end
  end
  return group.trials
end

return measure
