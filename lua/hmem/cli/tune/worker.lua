-- The worker's side of `hmem tune`: finds what each case of a scenario can tune, and tunes it once.
local Logbook = require "hmem.cli.tune.attempts"
local Session = require "hmem.run.session"
local Store = require "hmem.run.tuning_file"
local Trial = require "hmem.run.trial"
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local plans = require "hmem.run.plan"
local runner = require "hmem.run"
local scenarios = require "hmem.run.scenario"
local search = require "hmem.cli.tune.search"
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
  end
  return declared
end

---@param session hmem.Session
---@param planned hmem.PlannedCase
---@param job hmem.Job
---@param logbook hmem.Logbook
local function tune_case(session, planned, job, logbook)
  local problems = job.history.excluded[planned.name] and {} or discover(session, planned)
  for _, id in ipairs(lists.sorted_keys(problems)) do
    session.emit { kind = "tunable" }
    if not logbook.finished[id] then
      local outcome = search(session, planned, problems[id], job, logbook)
      if outcome.values then
        local winner = { values = outcome.values, time = outcome.time }
        for field, value in pairs(outcome.key) do
          winner[field] = value
        end
        session.winners:save(winner)
        logbook:append { problem = id, finished = true }
      end
      session.emit(outcome)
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
  local asked, logbook = plans.asked(scenario, options), Logbook.open(Logbook.locate(job))
  options.time, options.searching = FINALIST_SECONDS, true
  for _, device in ipairs(runner.open_devices(options)) do
    local session <close> = Session.new(scenario, options, device, emit)
    session.winners = Store.open(options.tuning, true)
    for _, group in ipairs(plans.new(scenario, options, asked, device, "").groups) do
      for _, planned in ipairs(group) do
        tune_case(session, planned, job, logbook)
      end
    end
  end
end

return tuner
