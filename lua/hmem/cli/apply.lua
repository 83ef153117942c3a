-- hmem apply: runs an unmodified application with a capture's edited kernels and tuned values.
local applied = require "hmem.output.applied"
local application = require "hmem.capture.application"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local options = require "hmem.cli.options"
local run_apply = require "hmem.apply"
local text = require "hmem.base.text"

local apply = { summary = "run an application with a capture's edited and tuned kernels" }

-- The program writes to the same terminal, so progress comes as whole lines, and ever more rarely.
local FIRST_PROGRESS_SECONDS, MOST_PROGRESS_SECONDS = 2, 30

---@param parser table
function apply.configure(parser)
  parser:usage "Usage: hmem apply [options] DIR -- APP [ARG...]\n       hmem apply DIR --export OUT"
  parser:argument("dir", "what `hmem capture` wrote")
  parser:argument("app"):args("*"):hidden(true)
  parser:flag("--check", "check the changes on this run's launches, and replace none")
  parser:flag("--compare", "run it in turn with and without the changes, and give a verdict")
  options.number(
    parser,
    "--rounds N",
    "compare N pairs of runs (5 to 15, by what fits in 20 s)",
    "whole"
  )
  parser
    :option("--export", "write a folder whose `run` applies the checked changes without hmem")
    :argname "OUT"
  options.device(parser)
  options.tolerance(parser)
  parser:option("--tuning", "use this tuning file instead of the cache"):argname "F"
  options.number(
    parser,
    "--timeout S",
    "call a change wrong if its replay or one launch takes longer",
    "seconds"
  )
end

---@param line string
local function say(line)
  errors.warn("%s", text.printable(line))
end

---@return fun(record: table)
local function progress_printer()
  local interval, due = FIRST_PROGRESS_SECONDS, nil
  return function(record)
    if record.kind == "checking" then
      say(applied.CHECKING)
    elseif record.kind == "checked" and record.count > 0 then
      due = due or core.now() + interval
      if core.now() >= due then
        say(("checked %d launches so far"):format(record.count))
        interval = math.min(2 * interval, MOST_PROGRESS_SECONDS)
        due = core.now() + interval
      end
    end
  end
end

---@param arguments table
---@param invocation hmem.Invocation
---@return integer status
function apply.main(arguments, invocation)
  local command
  if not arguments.export or arguments.app[1] or invocation.script_arguments[1] then
    command = application.command(arguments.app, invocation, "hmem apply DIR")
  end
  local document = run_apply(arguments.dir, command, {
    check = arguments.check,
    compare = arguments.compare,
    rounds = arguments.rounds,
    export = arguments.export,
    device = arguments.device,
    tolerance = arguments.tolerance,
    tuning = arguments.tuning,
    timeout = arguments.timeout,
    observe = progress_printer(),
  })
  for _, line in ipairs(applied.lines(document, arguments.dir)) do
    say(line)
  end
  if document.comparison then
    for _, paragraph in ipairs(applied.comparison(document.comparison)) do
      io.stderr:write(text.wrap(paragraph, 100), "\n")
    end
  end
  return document.status
end

return apply
