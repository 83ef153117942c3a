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
  parser
    :option("--time", "the seconds of all searches together (60)")
    :argname("S")
    :convert(options.seconds "--time")
  parser
    :option("--rounds", "confirm with N pairs of runs (5 to 15, by what fits in 20 s)")
    :argname("N")
    :convert(options.number("--rounds", true))
  parser
    :option("--tolerance", "admit changes that alter results by this share of their size")
    :argname("T")
    :convert(options.number "--tolerance")
  options.outputs(parser, { "html" })
  options.device(parser)
  parser
    :option("-n", "the size at which to optimize a scenario; by default its last")
    :argname("N")
    :convert(options.number("-n", true))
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
    progress:add { kind = "start", total = math.ceil(record.seconds) }
    progress:add { kind = "begin", done = spent, case = { name = label } }
  elseif record.kind == "checked" then
    progress:add { kind = "start", total = 1 }
    progress:add { kind = "begin", done = 0, case = { name = record.count .. " launches checked" } }
  elseif record.kind == "run_failed" then
    progress:clear()
    io.stderr:write(record.errors, ("hmem: this run ended with status %d\n"):format(record.status))
  elseif record.kind == "compared" then
    progress:add { kind = "start", total = record.total }
    progress:add { kind = "begin", done = record.done, case = { name = "runs" } }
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
  -- Standard output is the program's.
  local file = is_script and io.stdout or io.stderr
  file:write(is_script and "" or "\n")
  terminal.print(file, wording.terminal(report, words))
  if report.interrupted or core.cancelled() then
    return 130
  end
  return report.status or 0
end

return command
