-- Opens a scenario's cases with the values that a search chooses. The runner measures them as it
-- does any case, and only `case.search` tells case:tuned and kernel scenarios the difference.
local Session = require "hmem.run.session"
local Trial = require "hmem.run.trial"
local TuningFile = require "hmem.run.tuning_file"
local compiler = require "hmem.program.compiler"
local errors = require "hmem.base.errors"

---What a case of a search has as `case.search`.
---@class hmem.CaseSearch
---@field choose fun(problem: hmem.TuningProblem, case: hmem.Case): hmem.Tunables? nil for the usual values
---@field default_crash? string how a worker ended when it opened this case with the defaults
---@field is_finalist? boolean otherwise the case is only being screened, and is the only one open
---@field before_build? fun(request: hmem.BuildRequest, case: hmem.Case)

---@class hmem.Openings
---@field session hmem.Session
---@field searches table<string, hmem.CaseSearch> by the case's name
local Openings = {}
Openings.__index = Openings

---@param scenario hmem.Scenario
---@param options hmem.RunOptions
---@param device hmem.Device
---@param emit fun(record: hmem.Record)
---@return hmem.Openings
function Openings.new(scenario, options, device, emit)
  local self = setmetatable({ searches = {} }, Openings)
  local searched = setmetatable({}, { __index = scenario })
  function searched.prepare(case)
    case.search = self.searches[case.name]
    if scenario.prepare then
      scenario.prepare(case)
    end
  end
  function searched.run(case, params)
    local search = self.searches[case.name]
    case.search = search
    compiler.listeners[coroutine.running()] = function(target, request)
      if search.before_build and target == device then
        search.before_build(request, case)
      end
    end
    return scenario.run(case, params)
  end
  self.session = Session.new(searched, options, device, emit)
  self.session.winners = TuningFile.open(options.tuning, true)
  return self
end

function Openings:__close()
  local _ <close> = self.session
end

---Calls `action` with a new trial of a case, and closes the trial. A problem that ends the whole
---search is raised.
---@param planned hmem.PlannedCase
---@param action fun(trial: hmem.Trial): any
---@return boolean ok
---@return any outcome what `action` returned, or the problem
function Openings:try(planned, action)
  local trial = Trial.new(self.session, planned)
  self.session:begin(planned)
  local ok, outcome = errors.try(action, trial)
  errors.try(trial.close, trial)
  if not ok then
    local kind = outcome.kind
    if kind == "cancelled" or kind == "input" or self.session:report_if_lost(outcome) then
      errors.rethrow(outcome)
    end
  end
  self.session.emit { kind = "idle" }
  return ok, outcome
end

---Ends a call of `run` where it is. The runner suspends it as at its own case:measure and then
---closes it, so the script sees no error.
---@param case hmem.Case
local function stop(case)
  if coroutine.running() == case.thread and coroutine.isyieldable() then
    case:measure { launch = function() end }
  end
end

---Tunables are declared inside `run`, so only opening a case tells what they are. If that has
---crashed an earlier worker, the case is opened only as far as its first declaration.
---@param planned hmem.PlannedCase
---@param crash? string
---@return table<string, hmem.TuningProblem> problems by id
---@return hmem.Problem? why the opening failed
function Openings:find_problems(planned, crash)
  local problems = {}
  local function choose(problem, case)
    problems[problem.id], problem.default_crash = problem, crash
    if crash then
      stop(case)
    end
    return problem.space:default()
  end
  self.searches[planned.name] = { choose = choose, default_crash = crash }
  local ok, failure = self:try(planned, Trial.open)
  if ok then
    return problems
  end
  return problems, failure
end

---The case of one candidate. Other problems of the case keep their usual values.
---@param planned hmem.PlannedCase
---@param problem hmem.TuningProblem
---@param candidate hmem.Candidate
---@param is_finalist? boolean
---@return hmem.PlannedCase
function Openings:plan(planned, problem, candidate, is_finalist)
  local name = ("%s [%s]"):format(planned.name, candidate.label)
  local function choose(asked)
    if asked.id == problem.id then
      return candidate.values
    end
  end
  self.searches[name] =
    { choose = choose, default_crash = problem.default_crash, is_finalist = is_finalist }
  -- If this case crashes the worker, the supervisor must know which candidate that was.
  self.session.emit {
    kind = "candidate",
    problem = problem.id,
    name = name,
    label = candidate.label,
    positions = candidate.positions,
  }
  return { name = name, params = planned.params, is_baseline = false }
end

---Opens a candidate's case as far as its first wanted build, without making that build.
---@param planned hmem.PlannedCase from Openings:plan
---@param is_wanted fun(request: hmem.BuildRequest): boolean
---@return hmem.BuildRequest?
function Openings:next_build(planned, is_wanted)
  local search, found = self.searches[planned.name], nil
  function search.before_build(request, case)
    if is_wanted(request) then
      found = request
      stop(case)
      found = nil -- the case could not be stopped here, so it makes this build itself
    end
  end
  self:try(planned, Trial.open) -- a failure will show again when the candidate is tried
  search.before_build = nil
  return found
end

return Openings
