-- hmem optimize
local Progress = require "hmem.output.progress"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local optimize = require "hmem.optimize"
local options = require "hmem.cli.options"
local terminal = require "hmem.output.terminal"
local wording = require "hmem.output.optimization"

local command = { summary = "make an unmodified program faster, with the same results" }

local STAGES = {
  capturing = "the program will run a dozen times or more, and only this first run shows its output",
  searching = "searching the rewrites of its kernels",
  checking = "checking every changed launch against the original",
  comparing = "running it in turn with and without the changes",
}

---@param parser table
function command.configure(parser)
  parser:usage "Usage: hmem optimize [options] -- APP [ARG...]\n       hmem optimize [options] SCRIPT.lua"
  parser:argument("script"):args("*"):hidden(true)
  parser:option("-o --output", "the directory to write (hmem-capture)"):argname "DIR"
  options.number(parser, "--time S", "the seconds of all searches together (60)", "seconds")
  options.number(
    parser,
    "--rounds N",
    "confirm with N pairs of runs (5 to 15, by what fits in 20 s)",
    "whole"
  )
  options.number(
    parser,
    "--tolerance T",
    "admit changes that alter results by this share of their size"
  )
  options.outputs(parser, { "html" })
  options.device(parser)
  options.number(
    parser,
    "-n N",
    "the size at which to optimize a scenario; by default its last",
    "whole"
  )
end

---@param progress hmem.Progress
---@param record table
local function follow(progress, record)
  if record.kind == "stage" then
    progress:clear()
    errors.warn("%s", STAGES[record.stage])
  elseif record.kind == "searching" then
    local label = ("%s, candidate %d"):format(record.outcome.kernel, record.outcome.tried or 0)
    local spent = record.seconds - math.max(record.deadline - core.now(), 0)
    progress:show(label, spent, math.ceil(record.seconds))
  elseif record.kind == "checked" then
    progress:show(record.count .. " launches checked", 0, 1)
  elseif record.kind == "run_failed" then
    progress:clear()
    io.stderr:write(record.errors, ("hmem: this run ended with status %d\n"):format(record.status))
  elseif record.kind == "compared" then
    progress:show("runs", record.done, record.total)
  else
    progress:add(record)
  end
end

---@param arguments table
---@param invocation hmem.Invocation
---@return integer status
function command.main(arguments, invocation)
  local script, words = arguments.script[1], invocation.script_arguments
  local is_script = script and script:find "%.lua$" and not arguments.script[2] and not words[1]
  if not is_script and (script or not words[1]) then
    errors.input "give a kernel scenario, or the program after --, as in: hmem optimize -- ./app its arguments"
  end
  local progress <close> = Progress.new()
  local report = optimize(script or words, {
    output = arguments.output,
    time = arguments.time,
    rounds = arguments.rounds,
    tolerance = arguments.tolerance,
    device = arguments.device,
    n = arguments.n,
    html = arguments.html,
    observe = function(record)
      follow(progress, record)
    end,
  })
  progress:clear()
  if is_script then
    terminal.print(io.stdout, wording.terminal(report, words))
  else -- standard output is the program's
    io.stderr:write "\n"
    terminal.print(io.stderr, wording.terminal(report, words))
  end
  if report.interrupted or core.cancelled() then
    return 130
  end
  return report.status or 0
end

return command
