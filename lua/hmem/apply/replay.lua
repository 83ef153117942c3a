-- Replays each change against the application's own result, before the application gets it.
local supervisor = require "hmem.process.supervisor"

local replay = {}

---@param change hmem.Change
---@param directory string
---@param options hmem.RunOptions
---@return string? # why it must not be applied
function replay.fault_of(change, directory, options)
  local wanted, outcome, lost, original_fault = change.params, nil, nil, nil
  local job = {
    script = directory .. "/" .. change.kernel.scenario,
    writes_files = true,
    options = {
      device = change.device.index,
      axes = { memory = wanted.memory, tuned = wanted.tuned },
      samples = 1,
      warmup = 0,
      timeout = options.timeout,
      tolerance = options.tolerance,
      tuning = options.tuning,
    },
  }
  local status, message = supervisor.run(job, function(record)
    local is_outcome = record.kind == "row" or record.kind == "failed" or record.kind == "skipped"
    local params = is_outcome and record.case.params or {}
    if params.source == wanted.source and params.tuned == wanted.tuned then
      outcome = record
    elseif record.kind == "failed" and params.tuned == "no" and params.source ~= wanted.source then
      original_fault = record.case.reason
    end
    lost = record.kind == "failed" and record.case.reason or lost
  end, true)
  if not outcome then
    return "was not replayed: " .. (message or lost or "status " .. status)
  elseif outcome.kind == "failed" and original_fault then
    return "cannot be verified, as the unedited kernel fails its replay too: " .. original_fault
  elseif outcome.kind ~= "row" then
    return (outcome.kind == "failed" and "is wrong: " or "cannot run: ") .. outcome.case.reason
  elseif not outcome.case.verified then
    local why = "nothing checks it"
    for _, note in ipairs(outcome.case.notes or {}) do
      why = note:match "^unverified: (.*)" or why
    end
    return "cannot be verified: " .. why
  end
end

return replay
