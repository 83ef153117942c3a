-- Tunes one problem: screens candidates quickly, then measures the finalists properly.
local Builders = require "hmem.tune.builders"
local Trial = require "hmem.run.trial"
local candidates = require "hmem.tune.candidates"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local measure = require "hmem.run.measure"
local results = require "hmem.results"
local screen = require "hmem.tune.screen"
local searches = require "hmem.results.searches"
local sources = require "hmem.run.sources"

-- A space this small is searched whole, however long that takes.
local SMALL_SPACE = 32
local FINALISTS, MAX_HEATS, TIMED_AGAIN = 5, 3, 30
-- A candidate that was screened at this many times the winner's speed gets a place in another heat.
local CHALLENGE = 1.25
local MAX_REASON_BYTES, POLL_MILLISECONDS = 400, 2

---@class hmem.Searcher
---@field session hmem.Session
---@field planned hmem.PlannedCase
---@field problem hmem.TuningProblem
---@field job hmem.Job
---@field candidates hmem.Candidate[] the default is the first
---@field whole boolean every candidate is to be tried
---@field order hmem.CandidateOrder
---@field tried integer
---@field best number the least time so far
---@field seconds number spent up to `marked`, by earlier workers too
---@field marked number when the last attempt ended
---@field check_seconds number what the two checks of a candidate that is built take
local Searcher = {}
Searcher.__index = Searcher

---@param candidate hmem.Candidate
---@return hmem.PlannedCase
function Searcher:case_of(candidate)
  return {
    name = ("%s [%s]"):format(self.planned.name, candidate.label),
    params = self.planned.params,
    is_baseline = false,
    candidates = { [self.problem.id] = candidate.values },
  }
end

---@return number seconds
function Searcher:elapsed()
  return self.seconds + core.now() - self.marked
end

---Gives a candidate its time, or why it has none, and tells the supervisor.
---@param candidate hmem.Candidate
---@param time? number
---@param reason? string
function Searcher:settle(candidate, time, reason)
  local seconds = core.now() - self.marked
  self.seconds, self.marked = self.seconds + seconds, self.marked + seconds
  candidate.attempt = {
    label = candidate.label,
    values = candidate.values,
    time = time,
    reason = reason and reason:sub(1, MAX_REASON_BYTES),
    wrong = reason and reason:match "^wrong result" and true,
    seconds = seconds + (candidate.attempt and candidate.attempt.seconds or 0),
  }
  self.session.emit {
    kind = "attempt",
    problem = self.problem.id,
    attempt = candidate.attempt,
    sources = sources.in_use(), -- inputs are first read by a candidate
  }
end

---@param index integer of a candidate that has its attempt
function Searcher:learn(index)
  local time = self.candidates[index].attempt.time
  self.tried, self.best = self.tried + 1, math.min(self.best, time or math.huge)
  self.order:observe(index, time)
  local by_time = self.whole and 0 or #self.candidates * self.seconds / self.job.seconds
  self.session.done = math.max(self.tried, by_time)
end

---Takes over what earlier workers tried, and the candidates that ended them.
function Searcher:resume()
  local earlier = (self.job.progress[self.problem.id] or {}).attempts or {}
  for index, candidate in ipairs(self.candidates) do
    candidate.attempt = earlier[candidate.label]
    self.seconds = self.seconds + (candidate.attempt and candidate.attempt.seconds or 0)
    local crash = next(self.job.crashes) and self.job.crashes[self:case_of(candidate).name]
    if crash and not (candidate.attempt or {}).reason then
      self:settle(candidate, nil, crash)
    end
    if candidate.attempt then
      self:learn(index)
    end
  end
end

---@param candidate hmem.Candidate
---@param look hmem.Look
---@return boolean ok
---@return any outcome its time, or the problem
---@return hmem.Trial trial closed
function Searcher:look_at(candidate, look)
  local planned = self:case_of(candidate)
  local trial = Trial.new(self.session, planned)
  self.session:begin(planned)
  local ok, outcome = errors.try(look, trial, self.best)
  errors.try(trial.close, trial)
  return ok, outcome, trial
end

---Settles a candidate by what look_at gave, unless that ends the whole search.
---@param candidate hmem.Candidate
---@param ok boolean
---@param outcome any
function Searcher:judge(candidate, ok, outcome)
  if ok then
    self:settle(candidate, outcome)
  elseif
    outcome.kind == "cancelled"
    or outcome.kind == "input"
    or self.session:report_if_lost(outcome)
  then
    errors.rethrow(outcome)
  else
    self:settle(candidate, nil, outcome.cause)
  end
end

---@param index integer
---@param builders hmem.Builders
---@return boolean deferred it waits for a program, and has no attempt yet
function Searcher:try(index, builders)
  local candidate = self.candidates[index]
  ---@type boolean, any, hmem.Trial
  local ok, outcome, trial
  local deferred = builders:defer_builds(candidate, function()
    ok, outcome, trial = self:look_at(candidate, screen.first)
  end)
  if deferred then
    return true
  elseif ok then
    self.check_seconds = 2 * (trial.seconds.open + trial.seconds.verify)
  end
  self:judge(candidate, ok, outcome)
  self:learn(index)
  return false
end

---Whether to stop screening, so that the finals too end within the budget.
---@return boolean
function Searcher:out_of_time()
  local budget = self.job.seconds
  -- A finalist is checked again, and may take as long to allocate as to sample.
  local finals = (FINALISTS + 1) * (self.check_seconds + 2 * self.session.budget)
  return not self.whole and self:elapsed() >= budget - math.min(finals, budget / 2)
end

---Waits for the first of the deferred candidates to have its programs, and takes it off the list.
---@param deferred integer[]
---@param builders hmem.Builders
---@return integer? index nil if none is deferred, or the time runs out
function Searcher:take_built(deferred, builders)
  self.session.emit { kind = "idle" }
  while deferred[1] and not self:out_of_time() do
    for position, index in ipairs(deferred) do
      if Builders.has_built(self.candidates[index]) then
        return table.remove(deferred, position)
      end
    end
    errors.stop_if_cancelled()
    core.sleep(POLL_MILLISECONDS)
    builders:poll()
  end
end

---@return integer built_ahead
function Searcher:screen_candidates()
  local device, deferred = self.session.device, {}
  local size = self.job.builders or Builders.default_size(device)
  local builders <close> = Builders.open(device, size, self.session.options.timeout)
  ---@type integer|false|nil
  local index = not self.candidates[1].attempt and 1
  repeat
    deferred[#deferred + 1] = index and self:try(index, builders) and index or nil
    builders:poll()
    -- With one more deferred than there are builders, all are at work while one is measured.
    index = not self:out_of_time()
      and (#deferred <= builders.size and self.order:next() or self:take_built(deferred, builders))
  until not index
  return builders.built
end

---@return hmem.Candidate[] # all with a time but the default; the fastest last, where it is cheap to remove
function Searcher:hopefuls()
  local list = {}
  for _, candidate in ipairs(self.candidates) do
    local timed = candidate ~= self.candidates[1] and candidate.attempt and candidate.attempt.time
    list[#list + 1] = timed and candidate or nil
  end
  table.sort(list, function(a, b)
    return a.attempt.time > b.attempt.time
  end)
  return list
end

---Builders at work add a microsecond or so to a sample, which favours the candidates that were
---screened while they were idle. So the fastest are timed again once the builders have ended.
function Searcher:time_again()
  local hopefuls, deadline = self:hopefuls(), core.now() + FINALISTS * self.session.budget
  for place = #hopefuls, math.max(#hopefuls - TIMED_AGAIN + 1, 1), -1 do
    if core.now() > deadline then
      break
    end
    self:judge(hopefuls[place], self:look_at(hopefuls[place], screen.again))
  end
end

---Measures candidates as any compared cases are measured. One that fails loses its time.
---@param entrants hmem.Candidate[]
---@return hmem.Finalist[] finalists the winner first
function Searcher:hold_heat(entrants)
  local default, cases, finalists = self.candidates[1], {}, {}
  for i, candidate in ipairs(entrants) do
    cases[i] = self:case_of(candidate)
    cases[i].is_baseline = i == 1
  end
  for i, trial in ipairs(measure.group(self.session, cases)) do
    local candidate, row = entrants[i], trial.row
    if row then
      finalists[#finalists + 1] = {
        label = candidate.label,
        values = candidate.values,
        time = results.time(row),
        verified = row.verified,
        is_default = candidate == default,
        vs_default = entrants[1] == default and row.vs_baseline or nil,
      }
    else
      self:settle(candidate, nil, trial.problem.cause)
    end
  end
  searches.rank(finalists)
  return finalists
end

---The fastest few meet the default, so that a lucky sample cannot win. Where luck or a late fault
---took their places from better candidates, those meet the winner in another heat.
---@return hmem.Finalist[]
function Searcher:hold_finals()
  local default, hopefuls, by_label = self.candidates[1], self:hopefuls(), {}
  for _, candidate in ipairs(self.candidates) do
    by_label[candidate.label] = candidate
  end
  local finalists, clean_heats = {}, 0
  repeat
    local entrants = { default.attempt and default.attempt.time and default or nil }
    local winner = finalists[1] and by_label[finalists[1].label]
    entrants[#entrants + 1] = winner ~= default and winner or nil
    for _ = 1, FINALISTS do
      entrants[#entrants + 1] = table.remove(hopefuls)
    end
    finalists = self:hold_heat(entrants)
    clean_heats = clean_heats + (#finalists == #entrants and 1 or 0)
    local challenger = hopefuls[#hopefuls]
    local bar = finalists[1] and finalists[1].time or math.huge
    -- After a failure, the winner may have had no real rival.
    local lead = #finalists == #entrants and CHALLENGE or 1
  until not challenger or challenger.attempt.time * lead >= bar or clean_heats == MAX_HEATS
  return finalists
end

---@param session hmem.Session
---@param planned hmem.PlannedCase
---@param problem hmem.TuningProblem
---@param job hmem.Job
---@return hmem.Search
return function(session, planned, problem, job)
  local shard, space = session.options.shard, problem.space
  local list, total = candidates.list(space, shard)
  local whole = job.exhaustive or #list <= SMALL_SPACE
  local self = setmetatable({
    session = session,
    planned = planned,
    problem = problem,
    job = job,
    candidates = list,
    whole = whole,
    order = whole and candidates.shuffled(list, session.draw)
      or candidates.most_promising_first(list, space, session.draw),
    tried = 0,
    best = math.huge,
    seconds = 0,
    marked = core.now(),
    check_seconds = 0,
  }, Searcher)
  session.done = 0
  self:resume()
  session.emit {
    kind = "search",
    problem = problem.id,
    key = problem.key,
    total = #list,
    resumed = self.tried,
    sources = sources.in_use(),
  }
  local search = session:identify(planned)
  search.case, search.name, search.key = planned.name, nil, problem.key
  search.clock, search.tunables = session.scenario.clock, space.names
  search.total, search.shards = total, shard and { shard }
  search.built_ahead = self:screen_candidates()
  if search.built_ahead > 0 then
    self:time_again()
  end
  search.finalists, search.attempts = self:hold_finals(), {}
  search.seconds = self:elapsed()
  for _, candidate in ipairs(list) do
    search.attempts[#search.attempts + 1] = candidate.attempt
  end
  return searches.conclude(search)
end
