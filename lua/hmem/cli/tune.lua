-- hmem tune SCENARIO
local Progress = require "hmem.output.progress"
local TuningFile = require "hmem.run.tuning_file"
local errors = require "hmem.base.errors"
local leaderboard = require "hmem.output.leaderboard"
local lists = require "hmem.base.lists"
local options = require "hmem.cli.options"
local output = require "hmem.output"
local scripts = require "hmem.run.script"
local text = require "hmem.base.text"
local tune = require "hmem.tune"

local command = { summary = "search a scenario's tunables, and keep the winners for later runs" }

---@param parser table
function command.configure(parser)
  parser:argument("scenario", "a scenario's script, or a bundled name")
  options.measuring(parser, "the search budget of each problem size, in seconds (60)")
  parser:flag("--exhaustive", "try every candidate, however long that takes")
  options.number(
    parser,
    "--builders N",
    "build candidates ahead in N processes (on a GPU, one for each spare core)",
    "whole"
  )
  options.outputs(parser, { "json", "csv", "md", "html" })
end

---Shows the searches as they go.
---@param say fun(line: string)
---@param progress hmem.Progress
---@param shard? string
---@return fun(record: hmem.Record)
local function printer(say, progress, shard)
  local announced
  return function(record)
    if record.kind == "begin" or record.kind == "progress" or record.kind == "tick" then
      progress:add(record)
    elseif record.kind == "search" and record.problem ~= announced then
      announced = record.problem -- a worker that replaces a crashed one reports it again
      progress:add { kind = "start", total = record.total }
      say(leaderboard.announcement(record, shard))
    elseif record.kind == "tuned" then
      if record.is_earlier then
        local title = leaderboard.title(record.search.key)
        say(text.printable(title) .. ": searched before the interruption")
      end
      say(leaderboard.for_terminal(record.search))
    elseif record.kind == "failed" then
      say(text.printable(("  %s: %s"):format(record.case.name, record.case.reason)))
    elseif record.kind == "notice" then
      progress:clear()
      errors.warn("%s", text.printable(record.text))
    end
  end
end

---@param arguments table
---@param invocation hmem.Invocation
---@return integer status
function command.main(arguments, invocation)
  local inputs = { scripts.locate(arguments.scenario), TuningFile.path_of(arguments.tuning) }
  local outputs = output.open(arguments, inputs)
  local progress <close> = Progress.new(arguments.quiet)
  local function say(line)
    if not arguments.quiet then
      progress:clear()
      outputs.screen:write(line, "\n")
      outputs.screen:flush()
    end
  end

  local settings = options.for_runner(arguments) --[[@as hmem.TuneOptions]]
  settings.exhaustive, settings.builders = arguments.exhaustive, arguments.builders
  settings.arguments, settings.command = invocation.script_arguments, invocation.command_line
  local show = printer(say, progress, settings.shard)
  function settings.observe(record)
    if record.kind == "stopped" and record.results.problems then
      outputs:write(record.results)
    end
    show(record)
  end
  local document = tune(arguments.scenario, settings)
  local is_written = not next(outputs:write(document))
  for _, line in ipairs(leaderboard.closing_lines(document)) do
    say(line)
  end
  -- A problem with no winner may have one in another shard.
  local all_won = #lists.filter(document.problems, "values") == #document.problems
  if (all_won or settings.shard) and is_written and not document.failed[1] then
    return 0
  end
  return 1
end

return command
