-- When a case's result is checked: in a run of its own before it is timed, and again afterwards.
-- check.lua has the checks themselves.
local cases = require "hmem.run.case"
local checks = require "hmem.run.check"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local units = require "hmem.base.units"

local verification = {}

---@param trial hmem.Trial
---@param circumstance? string what to add if the result is wrong
local function verify(trial, circumstance)
  local started = core.now()
  local _ <close> = cases.enter(trial.case)
  trial:note_transfers("download", function()
    local doubt = checks.verify(trial.measurement, circumstance)
    trial.doubt = trial.doubt or doubt
  end)
  trial.verified = not trial.doubt
  trial.seconds.verify = core.now() - started
  trial.session:span("verify", started)
end

---Skips a default case that smaller ones show to be far over budget, or limits it to one run.
---@param trial hmem.Trial
---@param may_run_once? boolean
local function heed_forecast(trial, may_run_once)
  local session, params = trial.session, trial.planned.params
  local seconds, axis = session.forecast:over_budget(params, trial.measurement)
  if not seconds then
    return
  elseif may_run_once and seconds <= session.longest_run and not session.cold then
    trial.runs_once = true
    return
  end
  trial.expected_time = seconds * 1e9
  local reason = "over budget at about %s a run; -a %s=%s runs it"
  errors.unsupported(reason, units.time(trial.expected_time), axis, params[axis])
end

---The checked run. The case is opened separately for it, as its arrays lie between guard zones.
---@param trial hmem.Trial
---@param may_run_once? boolean a case that is over budget may have this run as its only sample
function verification.inspect(trial, may_run_once)
  local session = trial.session
  trial:prepare()
  local report = checks.watch(session.device, function()
    trial:close() -- this may be a second try
    trial:open()
    heed_forecast(trial, may_run_once)
    trial:poison_outputs()
    local run = trial:launch(function()
      core.protect_inputs(session.device, trial.measurement.inputs or {}, session.probes:program())
    end)
    -- If the forecast was wrong, the case is measured as usual.
    trial.runs_once = trial.runs_once and session.forecast:is_far_over(run.wall * 1e-9)
    if trial.runs_once then
      trial:keep_as_round(run)
    end
  end)
  trial.checks = {
    guarded = report.guarded,
    inputs = report.inputs,
    unguarded = report.unguarded,
    repeated = false,
  }
  verify(trial)
  if trial.runs_once then
    trial:complete()
  else
    trial:close()
  end
end

---After the timed runs, checks that a run still does the work. Only a case that says what its
---outputs are, or how to reset it, is known to give the same result twice.
---@param trial hmem.Trial
function verification.recheck(trial)
  local measurement = trial.measurement --[[@as hmem.Measurement]]
  if not measurement.verify or not (measurement.outputs or measurement.reset) then
    return
  end
  local has_outputs = measurement.outputs and measurement.outputs[1]
  if trial.has_not_run or (has_outputs and trial.runs_since_poison ~= 1) then
    -- A run may leave an output mapped for `verify`, and then it cannot be filled.
    if errors.catch("misuse", trial.poison_outputs, trial) then
      trial:run()
    end
  end
  verify(
    trial,
    "the first launch was right and a later one is not, so some state needs a `reset`, or there is a race"
  )
  trial.checks.repeated = true
end

---A case that was sampled in parts must also be right as a whole, if there is time to see that.
---@param trial hmem.Trial
function verification.check_whole(trial)
  local session = trial.session
  if trial:seconds_for_whole() <= math.max(session.longest_run, 2 * session.budget) then
    trial.whole = true
    trial:poison_outputs()
    trial:run()
    verify(trial, "a part of the work was right, and the whole is not")
    trial.whole, trial.checked_whole = false, true
  end
end

return verification
