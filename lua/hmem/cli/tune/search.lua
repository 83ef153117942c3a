-- Tunes one problem: screens candidates quickly, then measures the finalists properly.
local Guide = require "hmem.cli.tune.predictor"
local Trial = require "hmem.run.trial"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local measure = require "hmem.run.measure"
local results = require "hmem.results"
local stats = require "hmem.results.stats"

-- A space this small is searched whole, however long that takes.
local SMALL_SPACE = 32
-- A candidate this many times slower than the best, in its best run so far, gets no more runs.
local HOPELESS = 1.5
local SCREEN_RUNS, SCREEN_SECONDS, FINALISTS = 15, 0.1, 5

---@class hmem.Candidate
---@field label string
---@field values hmem.Tunables
---@field place number[]

---@class hmem.Search
---@field session hmem.Session
---@field planned hmem.PlannedCase
---@field problem hmem.TuningProblem
---@field job hmem.Job
---@field logbook hmem.Logbook
---@field candidates hmem.Candidate[] the default is the first
---@field attempts table<integer, hmem.Attempt> by candidate
---@field best number the shortest time so far
---@field seconds number spent so far
---@field check_seconds number what it takes to set up and verify a candidate that is built
local Search = {}
Search.__index = Search

---@param problem hmem.TuningProblem
---@param values hmem.Tunables
---@return hmem.Candidate
local function candidate_of(problem, values)
  local space, place = problem.space, {}
  for i, name in ipairs(space.names) do
    local position = lists.find(space.choices[name], values[name])
    place[i] = position and (position - 1) / math.max(#space.choices[name] - 1, 1) or 0.5
  end
  return { label = space:label(values), values = values, place = place }
end

---@param problem hmem.TuningProblem
---@return hmem.Candidate[]
local function list_candidates(problem)
  local list = { candidate_of(problem, assert(problem.space:default())) }
  for _, values in ipairs(problem.space:combinations()) do
    local candidate = candidate_of(problem, values)
    list[#list + 1] = candidate.label ~= list[1].label and candidate or nil
  end
  return list
end

---@param index integer
---@return hmem.PlannedCase
function Search:case_of(index)
  local candidate, planned = self.candidates[index], self.planned
  return {
    name = ("%s [%s]"):format(planned.name, candidate.label),
    params = planned.params,
    is_baseline = false,
    candidates = { [self.problem.id] = candidate.values },
  }
end

---@param trial hmem.Trial
---@return number time
function Search:screen(trial)
  trial:check()
  self.check_seconds = trial.seconds.open + trial.seconds.verify
  -- On a contended CPU the best candidate would look hopeless.
  trial:await_calm()
  local times, started = {}, core.now()
  for _ = 1, SCREEN_RUNS do
    local run = trial:run(self.session.options.cold)
    times[#times + 1] = run.device ~= false and trial:time_of(run) or nil
    local least = math.min(math.huge, table.unpack(times))
    -- One run may be a hiccup, unless it is far out.
    if
      times[1]
      and (
        least > (#times > 1 and HOPELESS or 4) * self.best
        or core.now() - started > SCREEN_SECONDS
      )
    then
      break
    end
  end
  if not times[1] then
    errors.runtime "all its samples had impossible timestamps"
  end
  return stats.quantile(times, 0.25)
end

---@param index integer
---@return hmem.Attempt
function Search:try(index)
  local planned, started = self:case_of(index), core.now()
  local attempt = { label = self.candidates[index].label }
  if self.job.history.excluded[planned.name] then
    attempt.reason = "it crashed or timed out"
  else
    local trial = Trial.new(self.session, planned)
    self.session:begin(planned)
    local ok, outcome = errors.try(self.screen, self, trial)
    errors.try(trial.close, trial)
    if
      not ok
      and (
        outcome.kind == "cancelled"
        or outcome.kind == "input"
        or self.session:report_if_lost(outcome)
      )
    then
      errors.rethrow(outcome)
    end
    attempt.time, attempt.reason =
      ok and outcome or nil, not ok and outcome.cause:sub(1, 400) or nil
  end
  attempt.seconds = core.now() - started
  self.logbook:append { problem = self.problem.id, attempt = attempt }
  return attempt
end

---Whether to stop exploring, so that the play-off too ends within the budget.
---@return boolean
function Search:out_of_time()
  local budget = self.job.seconds
  -- A finalist is checked once, and may take as long to allocate as to sample.
  local play_off = (FINALISTS + 1) * (self.check_seconds + 2 * self.session.budget)
  return self.seconds >= budget - math.min(play_off, budget / 2)
end

function Search:explore()
  local places, by_label = {}, {}
  for index, candidate in ipairs(self.candidates) do
    places[index], by_label[candidate.label] = candidate.place, index
  end
  local guide, tried = Guide.new(places, self.session.draw), 0
  local whole = self.job.exhaustive or #self.candidates <= SMALL_SPACE
  local function learn(index, attempt)
    self.attempts[index], self.best = attempt, math.min(self.best, attempt.time or math.huge)
    self.seconds, tried = self.seconds + attempt.seconds, tried + 1
    guide:observe(index, attempt.time)
    self.session.done =
      math.max(tried, whole and 0 or #self.candidates * self.seconds / self.job.seconds)
  end
  for _, attempt in ipairs(self.logbook:tried(self.problem.id)) do
    if by_label[attempt.label] and not self.attempts[by_label[attempt.label]] then
      learn(by_label[attempt.label], attempt)
    end
  end
  self.session.emit {
    kind = "search",
    key = self.problem.key,
    total = #self.candidates,
    resumed = tried,
  }
  while tried < #self.candidates and (whole or not self:out_of_time()) do
    local index = self.attempts[1] and guide:next() or 1
    learn(index, self:try(index))
  end
end

---The fastest few and the default, measured as any compared cases are: a lucky sample cannot win.
---@return hmem.Row? winner
---@return hmem.Row? default
function Search:play_off()
  local ranked, finalists = {}, {}
  for index, attempt in pairs(self.attempts) do
    ranked[#ranked + 1] = attempt.time and index or nil
  end
  table.sort(ranked, function(a, b)
    return self.attempts[a].time < self.attempts[b].time
  end)
  for rank, index in ipairs(ranked) do
    local close = rank <= FINALISTS and self.attempts[index].time <= HOPELESS * self.best
    local case = (close or index == 1) and self:case_of(index)
    if case and not self.job.history.excluded[case.name] then
      case.is_baseline = index == 1 or (not self.attempts[1].time and not finalists[1])
      finalists[#finalists + 1] = case
    end
  end
  local winner, default
  for _, trial in ipairs(measure.group(self.session, finalists)) do
    local row = trial.row
    if row then
      row.tuning = trial.planned.candidates[self.problem.id]
      winner = (not winner or results.time(row) < results.time(winner)) and row or winner
      default = row.tuning == self.candidates[1].values and row or default
    end
  end
  return winner, default
end

---@param session hmem.Session
---@param planned hmem.PlannedCase
---@param problem hmem.TuningProblem
---@param job hmem.Job
---@param logbook hmem.Logbook
---@return hmem.Record outcome
return function(session, planned, problem, job, logbook)
  local self = setmetatable({
    session = session,
    planned = planned,
    problem = problem,
    job = job,
    logbook = logbook,
    candidates = list_candidates(problem),
    attempts = {},
    best = math.huge,
    seconds = 0,
    check_seconds = 0,
  }, Search)
  self:explore()
  local started = core.now()
  local winner, default = self:play_off()
  local outcome = {
    kind = "tuned",
    key = problem.key,
    case = planned.name,
    total = #self.candidates,
    attempts = {},
  }
  outcome.seconds = self.seconds + core.now() - started
  for index = 1, #self.candidates do
    outcome.attempts[#outcome.attempts + 1] = self.attempts[index]
  end
  if winner then
    outcome.values, outcome.time = winner.tuning, results.time(winner)
    outcome.label, outcome.verified = candidate_of(problem, winner.tuning).label, winner.verified
    outcome.is_default, outcome.vs_default = winner == default, default and winner.vs_baseline
  end
  return outcome
end
