-- The worker's side of hmem.tune: finds each problem of a scenario, and searches it once.
local Openings = require "hmem.tune.openings"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local runner = require "hmem.run"
local scenarios = require "hmem.run.scenario"
local search = require "hmem.tune.search"
local worker = require "hmem.process.worker"

local tuner = {}

---@class hmem.TuneJob: hmem.Job
---@field seconds? number the budget of each problem; nil tries every candidate
---@field shard? string
---@field builders? integer
---@field progress table<string, hmem.SearchProgress> by the problem's id
---@field crashes table<string, string[]> by a case's name, how workers ended while opening it

---@param openings hmem.Openings
---@param planned hmem.PlannedCase
---@param crashes string[]
---@return table<string, hmem.TuningProblem>
local function problems_of(openings, planned, crashes)
  if crashes[2] then -- it crashes even before it declares its tunables
    return {}
  end
  local problems, failure = openings:find_problems(planned, crashes[1])
  -- A case that fails with its default values is still searched, as other values may work. Any
  -- other failure is reported as a failure of the scenario.
  if failure and not next(problems) then
    if failure.kind ~= "unsupported" and failure.kind ~= "memory" then
      errors.rethrow(failure)
    end
    local case = openings.session:identify(planned)
    case.reason = failure.cause
    openings.session.emit { kind = "skipped", case = case }
  end
  return problems
end

---@param openings hmem.Openings
---@param planned hmem.PlannedCase
---@param job hmem.TuneJob
local function tune_case(openings, planned, job)
  local session, started = openings.session, core.now()
  local problems = problems_of(openings, planned, job.crashes[planned.name] or {})
  for _, id in ipairs(lists.sorted_keys(problems)) do
    local progress = job.progress[id] or { attempts = {}, seconds = 0 }
    if not progress.finished then
      local found = search(openings, planned, problems[id], {
        seconds = job.seconds or math.huge,
        started = progress.started or started - progress.seconds,
        attempts = progress.attempts,
        shard = job.shard,
        builders = job.builders,
      })
      job.progress[id], started = { attempts = {}, seconds = 0, finished = true }, core.now()
      if found.values then -- the case's other kernels are tuned beside this one's winner
        session.winners.winners[id] = found --[[@as hmem.Winner]]
      end
      session.emit { kind = "tuned", problem = id, search = found }
    end
  end
end

---@param job hmem.TuneJob
---@param emit fun(record: hmem.Record)
function tuner.work(job, emit)
  local scenario = worker.run_script(job)
  if not scenarios.is(scenario) then
    errors.input("%s does not return a scenario", job.script)
  end
  local sweep = scenario.sweep ---@type function?
  if sweep then
    scenario.sweep = function(asked, device, options)
      return sweep(asked, device, options, true)
    end
  end
  local opened, planned = runner.start(scenario, job.options, emit)
  for i, device in ipairs(opened) do
    local openings <close> = Openings.new(scenario, job.options, device, emit)
    for _, group in ipairs(planned[i].groups) do
      for _, case in ipairs(group) do
        tune_case(openings, case, job)
      end
    end
  end
end

return tuner
