-- Measuring a group: its cases are held open together and sampled in shuffled rounds, each round on
-- fresh allocations, so that neither drift nor the luck of one allocation passes for a difference.
local Trial = require "hmem.run.trial"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local stats = require "hmem.results.stats"

local measure = {}

local SAMPLES, WARMUP = 90, 10

---@class hmem.Group
---@field session hmem.Session
---@field trials hmem.Trial[]
---@field compared boolean it has a baseline and something else
---@field fresh? boolean every round allocates anew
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
  local ok, problem = errors.try(action, trial)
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
    self:attempt(trial, function()
      trial:calibrate()
      if trial.runs[1] then
        trial:finish()
      end
    end)
    self.crowded = self.crowded or core.allocated_bytes(device) > device.global_bytes / 2
    if self.crowded then
      self:close_others()
    end
  end
end

---Decides the rounds and each case's samples, within the budget.
---@return integer rounds
function Group:schedule()
  local options, budget = self.session.options, self.session.budget
  local live, reopening = 0, 0
  for _, trial in ipairs(self.trials) do
    if is_live(trial) then
      live, reopening = live + 1, reopening + trial.seconds.open + trial.seconds.run
    end
  end
  -- Allocating again may take as long as sampling does.
  local affordable =
    math.floor(math.min(live * budget / math.max(reopening, 1e-9), stats.MAX_ROUNDS))
  self.fresh = self.compared and affordable >= stats.MIN_ROUNDS
  local rounds = not self.compared and 1 or self.fresh and affordable or stats.MAX_ROUNDS
  if self.crowded then
    self.fresh, rounds = true, math.min(rounds, math.max(affordable, stats.MIN_ROUNDS))
  end
  for _, trial in ipairs(self.trials) do
    local runs = math.floor(math.min(budget / math.max(trial.seconds.run, 1e-9), SAMPLES + WARMUP))
    local warmup = runs * WARMUP // (SAMPLES + WARMUP)
    -- A verdict is worth up to twice the budget.
    local least = self.compared and 2 * runs >= stats.MIN_ROUNDS and stats.MIN_ROUNDS or 1
    trial.planned_warmup = options.warmup or warmup
    trial.planned_samples = options.samples or math.max(runs - warmup, least)
    trial.planned_rounds = math.min(rounds, trial.planned_samples)
  end
  return rounds
end

---@param trial hmem.Trial
---@param round integer
function Group:take_turn(trial, round)
  if not trial.measurement then
    trial:open()
  end
  local total, rounds = trial.planned_samples, trial.planned_rounds
  local count = total * round // rounds - total * (round - 1) // rounds
  -- New memory has not been touched, and other cases have had the caches since the last turn.
  local rewarm = (trial.untouched or (round > 1 and count > 1)) and self.session.options.warmup ~= 0
  local warmup = round == 1 and math.max(trial.planned_warmup - trial.warmup, 0) or 0
  -- Waiting lets the cores and their caches go cold, so it comes before the warm-up.
  trial:await_calm()
  for _ = 1, math.max(warmup, rewarm and 1 or 0) do
    trial:run()
  end
  trial.warmup = trial.warmup + warmup
  trial:sample_round(round, count)
  if round == rounds then
    trial:finish()
  elseif self.crowded then
    trial:close()
  end
end

---@param trials hmem.Trial[]
---@param action fun(trial: hmem.Trial)
function Group:each_live(trials, action)
  for _, trial in ipairs(stats.shuffled(trials, self.session.draw)) do
    if is_live(trial) then
      self:attempt(trial, action)
    end
  end
end

function Group:sample()
  local rounds = self:schedule()
  for round = 1, rounds do
    self.session:advance(#self.trials * (round - 1) / rounds)
    if self.fresh and not self.crowded and round > 1 then
      -- All close before any opens, or an allocator would hand each case its old addresses.
      self:close_others()
      self:each_live(self.trials, Trial.open)
    end
    self:each_live(self.trials, function(trial)
      self:take_turn(trial, round)
    end)
  end
end

---@param trial hmem.Trial
---@param baseline hmem.Trial
---@return hmem.Comparison
function Group:compare(trial, baseline)
  local row, base = trial.row, baseline.row --[[@as hmem.Row]]
  ---@cast row hmem.Row
  local scale = row.per and base.per and base.items / row.items or 1
  local ratios = {}
  for round = 1, stats.MAX_ROUNDS do
    local own, other = trial.rounds[round], baseline.rounds[round]
    ratios[#ratios + 1] = own and other and own / other * scale or nil
  end
  local key, margin = row.clock == "device" and "real_time" or "cpu_time", self.session.margin
  local ratio = math.max(row[key], 1) / math.max(base[key], 1) * scale
  local comparison = stats.compare(ratio, ratios, margin, self.fresh and 0 or margin)
  comparison.clock, comparison.baseline = row.clock, base.name
  return comparison
end

---Measures the cases of one group. Each trial ends with a `row` or a `problem`.
---@param session hmem.Session
---@param planned hmem.PlannedCase[]
---@return hmem.Trial[]
function measure.group(session, planned)
  local group <close> = setmetatable({ session = session, trials = {} }, Group)
  local baseline
  for i, case in ipairs(planned) do
    group.trials[i] = Trial.new(session, case)
    baseline = case.is_baseline and group.trials[i] or baseline
  end
  group:calibrate()
  local usable = 0
  for _, trial in ipairs(group.trials) do
    usable = usable + (trial.problem and 0 or 1)
  end
  group.compared = baseline ~= nil and not baseline.problem and usable > 1
  group:sample()
  for _, trial in ipairs(baseline and baseline.row and group.trials or {}) do
    if trial == baseline then
      trial.row.is_baseline = true
    elseif trial.row then
      trial.row.vs_baseline = group:compare(trial, baseline)
    end
  end
  return group.trials
end

return measure
