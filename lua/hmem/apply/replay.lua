-- The first test of a new change: its scenario's own run, against the application's stored result.
local supervisor = require "hmem.process.supervisor"

local replay = {}

-- With no --timeout, a replay may take SECONDS, plus LAUNCHES times the captured launch's time.
local SECONDS, LAUNCHES = 60, 100

---@class hmem.ReplayRequest
---@field params table<string, hmem.Value> of the scenario's row that the change comes from
---@field device integer its index

---A replay does not reject a change if its row is merely unverified, or if the unedited kernel
---fails too. The checking run decides those cases.
---@param directory string
---@param entry hmem.CapturedScenario
---@param request hmem.ReplayRequest
---@param options hmem.RunOptions
---@return string? # why the change must not be tried
function replay.fault_of(directory, entry, request, options)
  local wanted, outcome, last_reason, original_fails = request.params, nil, nil, false
  local job = {
    script = directory .. "/" .. entry.scenario,
    writes_files = true,
    options = {
      device = request.device,
      axes = { memory = wanted.memory, tuned = wanted.tuned },
      samples = 1,
      warmup = 0,
      timeout = options.timeout or SECONDS + LAUNCHES * (entry.captured.device_time or 0) / 1e9,
      tolerance = options.tolerance,
      tuning = options.tuning,
    },
  }
  local status, message = supervisor.run(job, function(record)
    if record.kind ~= "row" and record.kind ~= "failed" and record.kind ~= "skipped" then
      return
    end
    local params = record.case.params
    if params.source == wanted.source and params.tuned == wanted.tuned then
      outcome = record
    elseif record.kind == "failed" then
      last_reason = record.case.reason
      original_fails = original_fails or params.tuned == "no" and params.source ~= wanted.source
    end
  end, true)
  if not outcome then
    return "was not replayed: " .. (message or last_reason or "status " .. status)
  elseif outcome.kind == "skipped" then
    return "cannot run: " .. outcome.case.reason
  elseif outcome.kind == "failed" and not original_fails then
    return "is wrong: " .. outcome.case.reason
  end
end

return replay
