-- hmem doctor
local Machine = require "hmem.doctor.machine"
local core = require "hmem.core"
local devices = require "hmem.device"
local doctor = require "hmem.doctor.diagnosis"
local errors = require "hmem.base.errors"
local json = require "hmem.base.json"
local options = require "hmem.cli.options"
local output = require "hmem.output"
local self_test = require "hmem.doctor.self_test"
local supervisor = require "hmem.process.supervisor"
local terminal = require "hmem.output.terminal"
local text = require "hmem.base.text"

local command = { summary = "explain why a device is missing, and try a kernel on each" }

local STEP_SECONDS, WIDTH, INDENT = 30, 100, (" "):rep(9)
local REPORT = "hmem-doctor.json"
local STYLES = { ok = "green", note = "yellow", problem = "red" }
local FORMATS = {
  {
    name = "json",
    help = "write the findings as JSON; - is standard output",
    render = function(report)
      return json.encode(report, true) .. "\n"
    end,
  },
}

---@param parser table
function command.configure(parser)
  parser
    :option("--timeout", ("give up on a driver after this long (%d)"):format(STEP_SECONDS))
    :argname("S")
    :convert(options.seconds "--timeout")
  parser:flag("--full", "also check every bundled kernel on one device, and write " .. REPORT)
  options.device(parser)
  parser:option("--json", FORMATS[1].help):argname "F"
end

---@param libraries string[]
---@param timeout number
---@return table<string, hmem.DoctorOutcome>
local function try(libraries, timeout)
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
  if status ~= 0 then
    core.raise(status == 130 and "cancelled" or "runtime", message or "the worker failed")
  end
  return job.outcomes
end

---@param findings hmem.Diagnosis[]
---@param file file*
local function show(findings, file)
  local paint = terminal.painter(file)
  for _, finding in ipairs(findings) do
    local words = text.printable(("%s: %s"):format(finding.subject, finding.text))
    local label = paint(STYLES[finding.level], text.pad(finding.level, #INDENT))
    file:write(label, text.wrap(INDENT .. words, WIDTH, INDENT):sub(#INDENT + 1), "\n")
    if finding.fix then -- on one line, to be pasted
      file:write(INDENT, paint("bold", "fix: "), text.printable(finding.fix), "\n")
    end
  end
end

---@param arguments table
---@param invocation hmem.Invocation
---@return integer status
function command.main(arguments, invocation)
  if arguments.device and not arguments.full then
    errors.input "--device chooses where --full runs; without that, every device is tried"
  end
  arguments.json = arguments.json or arguments.full and REPORT or nil
  local outputs = output.open(arguments, {}, FORMATS)
  local file = outputs.takes_stdout and io.stderr or io.stdout
  local findings, list = doctor.examine(Machine.new(), function(libraries)
    return try(libraries, arguments.timeout or STEP_SECONDS)
  end)
  show(findings, file)
  local report = { healthy = true, findings = findings, devices = list }
  if arguments.full and list[1] then
    local facts = devices.select(arguments.device, list)
    report.results = self_test(facts, arguments.timeout, invocation.command_line, function(finding)
      table.insert(findings, finding)
      show({ finding }, file)
    end)
  end
  for _, finding in ipairs(findings) do
    report.healthy = report.healthy and finding.level ~= "problem"
  end
  local problems = outputs:write(report)
  if arguments.full and not outputs.takes_stdout and not next(problems) then
    file:write(("wrote %s, to attach to a bug report\n"):format(text.printable(arguments.json)))
  end
  return not list[1] and 2 or report.healthy and not next(problems) and 0 or 1
end

return command
