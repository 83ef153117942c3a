-- hmem doctor
local Machine = require "hmem.cli.doctor.machine"
local core = require "hmem.core"
local doctor = require "hmem.cli.doctor.diagnosis"
local json = require "hmem.base.json"
local options = require "hmem.cli.options"
local output = require "hmem.output"
local supervisor = require "hmem.process.supervisor"
local terminal = require "hmem.output.terminal"
local text = require "hmem.base.text"

local command = { summary = "explain why a device is missing, and try a kernel on each" }

local STEP_SECONDS, WIDTH, INDENT = 30, 100, (" "):rep(9)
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
  parser:option("--json", FORMATS[1].help):argname "F"
end

---@param libraries string[]
---@param timeout number
---@return table<string, hmem.DoctorOutcome>
local function try(libraries, timeout)
  ---@type hmem.DoctorJob
  local job = {
    task = "hmem.cli.doctor.worker",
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
---@return integer status
function command.main(arguments)
  local outputs = output.open(arguments, {}, FORMATS)
  local findings, list = doctor.examine(Machine.new(), function(libraries)
    return try(libraries, arguments.timeout or STEP_SECONDS)
  end)
  local healthy = true
  for _, finding in ipairs(findings) do
    healthy = healthy and finding.level ~= "problem"
  end
  show(findings, outputs.takes_stdout and io.stderr or io.stdout)
  local problems = outputs:write { healthy = healthy, findings = findings, devices = list }
  return not list[1] and 2 or healthy and not next(problems) and 0 or 1
end

return command
