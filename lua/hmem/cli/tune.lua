-- hmem tune SCENARIO
local Progress = require "hmem.output.progress"
local TuningFile = require "hmem.run.tuning_file"
local errors = require "hmem.base.errors"
local leaderboard = require "hmem.output.leaderboard"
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
      local line = ("%s: %s candidates"):format(
        leaderboard.title(record.key),
        leaderboard.total(record)
      )
      if shard then
        line = line .. " in shard " .. shard
      end
      if record.resumed > 0 then
        line = ("%s, going on after %d"):format(line, record.resumed)
      end
      say(text.printable(line))
    elseif record.kind == "tuned" then
      if record.is_earlier then
        say(
          text.printable(leaderboard.title(record.search.key))
            .. ": searched before the interruption"
        )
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

---@param document hmem.Results
---@param say fun(line: string)
---@return boolean every problem has a winner, or may have one in another shard
local function say_outcome(document, say)
  local shard, all_won, any_stored = document.context.shard, true, false
  for _, search in ipairs(document.problems) do
    all_won = all_won and search.values ~= nil
    any_stored = any_stored or search.values ~= nil and not search.is_default
  end
  if not all_won and shard then
    say "Some problems have no winner in this shard."
  elseif not all_won then
    say "Some problems have no winner."
  end
  local file = any_stored and document.tuning_file
  if file and shard then
    say("The best of the shards that have ended is in " .. file)
  elseif file then
    say("The winners are in " .. file)
  end
  return all_won or shard ~= nil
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
  if say_outcome(document, say) and is_written and not document.failed[1] then
    return 0
  end
  return 1
end

return command
