-- The worker's side of `hmem tune`: finds what each case of a scenario can tune, and tunes it once.
local Session = require "hmem.run.session"
local Trial = require "hmem.run.trial"
local TuningFile = require "hmem.run.tuning_file"
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local runner = require "hmem.run"
local scenarios = require "hmem.run.scenario"
local search = require "hmem.tune.search"
local worker = require "hmem.process.worker"

local tuner = {}

local FINALIST_SECONDS = 0.25

---Tunables are declared inside `run`, so only running it tells what they are.
---@param session hmem.Session
---@param planned hmem.PlannedCase
---@return table<string, hmem.TuningProblem>
local function discover(session, planned)
  local trial = Trial.new(session, planned)
  session:begin(planned)
  local ok, problem = errors.try(trial.open, trial)
  errors.try(trial.close, trial)
  local declared = trial.case.problems
  local skipped = not ok and (problem.kind == "unsupported" or problem.kind == "memory")
  -- Defaults that do not work are a reason to tune; any other failure is the scenario's.
  if
    not ok
    and (problem.kind == "cancelled" or problem.kind == "input" or not (next(declared) or skipped))
  then
    errors.rethrow(problem)
  elseif skipped and not next(declared) then
    local case = session:identify(planned)
    case.reason = problem.cause
    session.emit { kind = "skipped", case = case }
  end
  session.emit { kind = "idle" }
  return declared
end

---@param session hmem.Session
---@param planned hmem.PlannedCase
---@param job hmem.Job
local function tune_case(session, planned, job)
  local problems = job.crashes[planned.name] and {} or discover(session, planned)
  for _, id in ipairs(lists.sorted_keys(problems)) do
    if not (job.progress[id] or {}).finished then
      local found = search(session, planned, problems[id], job)
      job.progress[id] = { finished = true }
      -- The supervisor saves it. The case's other kernels are then tuned beside this one's winner.
      session.winners.winners[id] = found.values and found --[[@as hmem.Winner]]
      session.emit { kind = "tuned", problem = id, search = found }
    end
  end
end

---@param job hmem.Job
---@param emit fun(record: hmem.Record)
function tuner.work(job, emit)
  local scenario, options = worker.run_script(job), job.options
  if not scenarios.is(scenario) then
    errors.input("%s does not return a scenario", job.script)
  end
  runner.check_options(options)
  options.time, options.searching = FINALIST_SECONDS, true
  local opened, planned = runner.start(scenario, options, emit)
  for i, device in ipairs(opened) do
    local session <close> = Session.new(scenario, options, device, emit)
    session.winners = TuningFile.open(options.tuning, true)
    for _, group in ipairs(planned[i].groups) do
      for _, case in ipairs(group) do
        tune_case(session, case, job)
      end
    end
  end
end

return tuner
