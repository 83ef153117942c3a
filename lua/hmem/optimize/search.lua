-- Finds the fastest choice of rewrites for one launch. It goes through the rewrites in turn, moves to
-- any choice that is clearly faster and gives the original's result, and stops when none is. A launch
-- may take a second and a build half of one, so there is time for only a few dozen candidates, and
-- the order of the rewrites puts the likeliest gains first.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local rewrites = require "hmem.optimize.rewrites"

-- A change must save this share of the time. A CPU's timing is the less steady.
local LEAST_GAIN = { cpu = 0.05, gpu = 0.02, accelerator = 0.02 }
-- A candidate with only a small lead is timed again, alternating with the best so far, because the
-- machine's speed drifts.
local CLOSE_LEAD, REMATCHES = 0.7, 2
-- The share of the budget that is kept for measuring what each rewrite contributes to the winner.
local SHARE_FOR_PRUNING = 0.2

---@class hmem.RewriteSearch
---@field candidates hmem.RewriteCandidates
---@field subject hmem.Subject
---@field best hmem.RewriteCandidate
---@field deadline number
---@field gain number
---@field report fun(search: hmem.RewriteSearch) called before each candidate, and after each improvement
---@field tried integer
---@field is_out_of_time? boolean it ended before it had tried all that it would
---@field is_racy? boolean
local Search = {}
Search.__index = Search

---@param choices hmem.Choices
---@param id string
---@param value any
---@return hmem.Choices
local function with(choices, id, value)
  local changed = lists.merged(choices)
  changed[id] = value
  return changed
end

---@param candidate hmem.RewriteCandidate
function Search:time(candidate)
  if not candidate.seconds then
    errors.stop_if_cancelled()
    self.tried = self.tried + 1
    self.report(self)
    self.candidates:time(candidate, self.best.seconds or math.huge)
  end
end

---@param candidate hmem.RewriteCandidate
---@param rival hmem.RewriteCandidate
---@return boolean
function Search:is_faster(candidate, rival)
  for _ = 0, REMATCHES do
    local ratio = candidate.seconds / rival.seconds
    if ratio > 1 - self.gain or ratio < CLOSE_LEAD or core.now() > self.deadline then
      break
    end
    self.candidates:time(rival, rival.seconds)
    self.candidates:time(candidate, rival.seconds)
  end
  return candidate.seconds <= (1 - self.gain) * rival.seconds
end

---A kernel that gives another result when its work-items run in another order has a race, and every proof assumes none.
---@param candidate hmem.RewriteCandidate
---@return boolean
function Search:is_right(candidate)
  if self.candidates:check(candidate) ~= "different" then
    return true
  end
  for _, id in ipairs { "group", "order" } do
    local differs_only_so = self.candidates:get(with(candidate.choices, id, self.best.choices[id]))
      == self.best
    if differs_only_so and not candidate.rewritten.is_checked then
      self.is_racy = true
    end
  end
  return false
end

---Moves to the fastest of some choices, if that is clearly faster than the best so far.
---@param list hmem.Choices[]
---@return boolean has_moved
function Search:step(list)
  local fresh = {}
  for _, choices in ipairs(list) do
    local candidate = self.candidates:get(choices)
    if not candidate.seconds then
      lists.add_once(fresh, candidate)
    end
  end
  self.candidates:build(fresh, self.deadline)
  local timed = lists.filter(fresh, function(candidate)
    if core.now() < self.deadline or self.tried == 1 then
      self:time(candidate)
    end
    return candidate.seconds
  end)
  lists.sort_by(timed, "seconds")
  for _, candidate in ipairs(timed) do
    if self.is_racy or not self:is_faster(candidate, self.best) then
      break
    elseif self:is_right(candidate) then
      self.best = candidate
      self.report(self)
      return true
    end
  end
  return false
end

---@param rewrite hmem.Rewrite
---@return boolean has_moved
function Search:vary(rewrite)
  local start = self.best
  while core.now() < self.deadline and not self.is_racy do
    local choices = self.best.choices
    local list = lists.map(rewrite.choices(self.subject, choices), function(value)
      return with(choices, rewrite.id, value)
    end)
    if not self:step(list) then
      break
    end
  end
  return self.best ~= start
end

---Times the best candidate with one of its rewrites removed. Returns nil if there is no time left.
---@param id string
---@return hmem.RewriteCandidate?
function Search:without(id)
  local candidate = self.candidates:get(with(self.best.choices, id, nil))
  if core.now() < self.deadline then
    self:time(candidate)
  end
  return candidate.seconds and candidate
end

---Drops each rewrite that the others have made useless, as each one narrows the launches that gain.
function Search:prune()
  local ids = lists.sorted_keys(self.best.choices)
  self.candidates:build(
    lists.map(ids, function(id)
      return self.candidates:get(with(self.best.choices, id, nil))
    end),
    self.deadline
  )
  for _, id in ipairs(ids) do
    local simpler = self:without(id)
    if
      simpler
      and not self:is_faster(self.best, simpler)
      and self.candidates:check(simpler) ~= "different"
    then
      self.best = simpler
    end
  end
end

---The best candidate without the rewrites that tie it to this launch's scalars and sizes, if that
---is still faster than the original. All other launches will use it, so it is tried even after the
---deadline.
---@return hmem.RewriteCandidate?
function Search:general()
  local choices = with(with(self.best.choices, "constants", nil), "fast_math", nil)
  local candidate = self.candidates:get(choices)
  if candidate == self.best or not next(choices) then
    return nil
  end
  self:time(candidate)
  if
    self:is_faster(candidate, self.candidates.original)
    and self.candidates:check(candidate) == "identical"
  then
    return candidate
  end
end

---@param usable hmem.Rewrite[]
---@param hint? hmem.Choices
function Search:descend(usable, hint)
  local opening, hinted = {}, {}
  for _, rewrite in ipairs(usable) do
    opening[rewrite.id], hinted[rewrite.id] = rewrite.opening, (hint or {})[rewrite.id]
  end
  self:step { opening, hinted }
  repeat
    local has_moved = false
    for _, rewrite in ipairs(usable) do
      has_moved = self:vary(rewrite) or has_moved
    end
  until not has_moved
end

---@class hmem.RewritePlan
---@field deadline number by core.now
---@field hint? hmem.Choices what won for another size of the same kernel
---@field report fun(search: hmem.RewriteSearch)

---@param candidates hmem.RewriteCandidates
---@param plan hmem.RewritePlan
---@return hmem.RewriteSearch
---@return "results_vary"|"race"|nil fault of the original, which rules out every change
return function(candidates, plan)
  local subject = candidates.subject
  local self = setmetatable({
    candidates = candidates,
    subject = subject,
    best = candidates.original,
    deadline = plan.deadline - SHARE_FOR_PRUNING * (plan.deadline - core.now()),
    gain = LEAST_GAIN[subject.device.type],
    report = plan.report,
    tried = 0,
  }, Search)
  self:time(self.best)
  if candidates.real:compare() ~= "identical" then
    return self, "results_vary"
  end
  self:descend((rewrites.for_subject(subject)), plan.hint)
  if self.is_racy then
    return self, "race"
  end
  self.is_out_of_time = core.now() >= self.deadline
  self.deadline = plan.deadline
  self:prune()
  return self
end
