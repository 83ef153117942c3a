-- A case beside its baseline, or beside another of its group: what the rounds so far show, and whether more are needed.
local evidence = require "hmem.stats.evidence"
local lists = require "hmem.base.lists"
local results = require "hmem.results"
local schedules = require "hmem.run.schedule"
local stats = require "hmem.stats"

-- A ratio beyond this, either way, is too large to leave unclear. Both cases then go on past their
-- plan, for up to this many rounds, and this many budgets or seconds, whichever is longer.
local STRIKING, MOST_ROUNDS, MOST_BUDGETS, MOST_SECONDS = 1.5, 60, 20, 10

-- Those rounds are looked at one by one, so chance has many tries at an interval that just excludes 1.
-- They therefore end with a verdict only once the whole interval lies beyond this factor.
local DECISIVE = 1.25

---@class hmem.Pairing
---@field trial hmem.Trial
---@field baseline hmem.Trial
---@field fresh boolean every round allocates anew
local Pairing = {}
Pairing.__index = Pairing

---@param trial hmem.Trial
---@param baseline hmem.Trial
---@param fresh boolean
---@return hmem.Pairing
function Pairing.new(trial, baseline, fresh)
  return setmetatable({ trial = trial, baseline = baseline, fresh = fresh }, Pairing)
end

---The factor that turns a ratio of whole times into a ratio of times per item. It is 1 unless both
---cases set `per`.
---@return number
function Pairing:scale()
  local own, base = self.trial.work, self.baseline.work
  if own.per and base.per then
    return base.items / own.items
  end
  return 1
end

---The rounds in which both cases have samples.
---@return { own: number[], base: number[] }[]
function Pairing:shared_rounds()
  local shared = {}
  for round, own in ipairs(self.trial.rounds) do
    local base = self.baseline.rounds[round] or {}
    if own[1] and base[1] then
      table.insert(shared, { own = own, base = base })
    end
  end
  return shared
end

---@return number[] # for each shared round, the logarithm of the case's time over the baseline's
function Pairing:differences()
  local shift = math.log(self:scale())
  return lists.map(self:shared_rounds(), function(round)
    return stats.round_difference(round.own, round.base) + shift
  end)
end

---@return boolean
function Pairing:is_settled()
  return stats.is_settled(self:differences(), self.trial.session.margin)
end

---@param ratio number the one to report
---@return hmem.Comparison
function Pairing:compare(ratio)
  local margin, shared = self.trial.session.margin, self:shared_rounds()
  if shared[1] and #shared < stats.MIN_ROUNDS then
    local own, base = {}, {}
    for _, round in ipairs(shared) do
      lists.append(own, round.own)
      lists.append(base, round.base)
    end
    local gap = stats.compare_gap(ratio, own, base, self:scale(), margin)
    if gap then
      gap.rounds = #shared
      return gap
    end
  end
  -- Rounds on one allocation cannot see how lucky that allocation is.
  local allowance = margin
  if self.fresh then
    allowance = 0
  end
  return stats.compare(ratio, lists.map(self:differences(), math.exp), margin, allowance)
end

---Whether a case can afford the further rounds that a verdict needs, within the extra time that a
---large gap is allowed.
---@param trial hmem.Trial
---@return boolean
local function can_go_on(trial)
  local session, seconds = trial.session, trial.seconds
  local allowed = math.max(MOST_BUDGETS * session.budget, MOST_SECONDS)
  allowed = math.min(allowed, (session.options.timeout or math.huge) / 2)
  local rounds_left = math.max(stats.MIN_ROUNDS - #trial.rounds, 1)
  local needed = rounds_left * (schedules.reopening(trial) + seconds.run)
  return #trial.rounds < MOST_ROUNDS and seconds.spent + needed <= allowed
end

---Whether the two seem far apart but that is not yet certain, and another round could help.
---@return boolean
function Pairing:has_open_gap()
  local own, base = self.trial:times(), self.baseline:times()
  if not (own[1] and base[1] and can_go_on(self.trial) and can_go_on(self.baseline)) then
    return false
  end
  local ratio = stats.median(own) / stats.median(base) * self:scale()
  local versus = self:compare(ratio)
  local is_clear = evidence.is_clear(versus)
  if
    is_clear and (versus.basis == "gap" or versus.low > DECISIVE or versus.high < 1 / DECISIVE)
  then
    return false
  elseif math.max(ratio, 1 / ratio) > STRIKING then
    return true
  end
  -- A gap that has shrunk must not leave behind a verdict that only chance gave it.
  return is_clear and self.trial.had_open_gap == true and not self:is_settled()
end

---Gives the case's row its `vs_baseline`, once both cases have their rows.
function Pairing:conclude()
  local trial, baseline, session = self.trial, self.baseline, self.trial.session
  local row, base = assert(trial.row), assert(baseline.row)
  local ratio = math.max(results.time(row), 1) / math.max(results.time(base), 1) * self:scale()
  local versus = self:compare(ratio)
  versus.clock, versus.baseline = row.clock, base.name
  if versus.basis == "gap" then
    trial.case:doubt { code = "few_rounds" }
  elseif versus.verdict == "unclear" and not session.options.samples then
    local rounds = stats.rounds_to_settle(lists.map(self:differences(), math.exp), session.margin)
    versus.settle_time = schedules.budget_for({ trial, baseline }, rounds)
  end
  row.vs_baseline = versus
end

return Pairing
