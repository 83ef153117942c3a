-- hmem.doctor: explains why a device is missing, and tries kernels on those that are there.
local Machine = require "hmem.doctor.machine"
local devices = require "hmem.device"
local diagnosis = require "hmem.doctor.diagnosis"
local errors = require "hmem.base.errors"
local self_test = require "hmem.doctor.self_test"
local supervisor = require "hmem.process.supervisor"
local validate = require "hmem.base.validate"

local STEP_SECONDS = 30

---@class hmem.DoctorOptions
---@field timeout? number seconds that a driver or a case may take
---@field full? boolean also run every bundled scenario
---@field device? string|integer where `full` runs
---@field command? string the command line that the self-test's documents record
---@field observe? fun(finding: hmem.Diagnosis) gets each finding as it is made

---@class hmem.DoctorReport
---@field healthy boolean
---@field findings hmem.Diagnosis[]
---@field devices hmem.DeviceFacts[]
---@field results? hmem.Results[] the self-test's, for each device

---Loads the drivers and runs a kernel on each device, in a worker.
---@param libraries string[]
---@param timeout number
---@return table<string, hmem.DoctorOutcome>
local function try_drivers(libraries, timeout)
  ---@type hmem.DoctorJob
  local job = {
    task = "hmem.doctor.worker",
    options = { timeout = timeout },
    libraries = libraries,
    outcomes = {},
  }
  local status, message = supervisor.run(job, function(record)
    if record.kind == "outcome" then
      job.outcomes[record.name] = record.outcome
    elseif record.kind == "failed" then
      job.outcomes[record.case.name] = { reason = record.case.reason }
    end
  end, true)
  supervisor.check(status, message)
  return job.outcomes
end

---@param options? hmem.DoctorOptions
---@return hmem.DoctorReport
return function(options)
  options = options or {}
  validate.fields(options, {
    timeout = "number|nil",
    full = "boolean|nil",
    device = "string|integer|nil",
    command = "string|nil",
    observe = "function|nil",
  }, "hmem.doctor")
  if options.device and not options.full then
    errors.input "--device chooses where --full runs; without that, every device is tried"
  end
  local findings, list = diagnosis.examine(Machine.new(), function(libraries)
    return try_drivers(libraries, options.timeout or STEP_SECONDS)
  end)
  local report = { healthy = true, findings = {}, devices = list }
  local function add(finding)
    table.insert(report.findings, finding)
    report.healthy = report.healthy and finding.level ~= "problem"
    if options.observe then
      options.observe(finding)
    end
  end
  for _, finding in ipairs(findings) do
    add(finding)
  end
  if options.full and list[1] then
    report.results = {}
    for i, facts in ipairs(devices.select(options.device, list)) do
      report.results[i] = self_test(facts, options, add)
    end
  end
  return report
end
