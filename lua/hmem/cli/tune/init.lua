-- hmem tune SCENARIO
local Logbook = require "hmem.cli.tune.attempts"
local Progress = require "hmem.output.progress"
local Store = require "hmem.run.tuning_file"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local json = require "hmem.base.json"
local options = require "hmem.cli.options"
local output = require "hmem.output"
local scenarios = require "hmem.run.scenario"
local supervisor = require "hmem.process.supervisor"
local text = require "hmem.base.text"
local units = require "hmem.base.units"

local tune = { summary = "search a scenario's tunables, and keep the winners for later runs" }

local SEARCH_SECONDS, CANDIDATE_TIMEOUT = 60, 120

---@param parser table
function tune.configure(parser)
  parser:argument("scenario", "a scenario's script, or a bundled name")
  options.measuring(parser, "the search budget of each problem size, in seconds (60)")
  parser:flag("--exhaustive", "try every candidate, however long that takes")
  parser:option("--json", "write every candidate's time as JSON; - is standard output"):argname "F"
end

---@param outcome hmem.Record
---@return string
local function describe(outcome)
  local failures, reason = 0, nil
  for _, attempt in ipairs(outcome.attempts) do
    failures, reason = failures + (attempt.time and 0 or 1), reason or attempt.reason
  end
  local lines = {
    ("tried %d of %d in %s%s"):format(
      #outcome.attempts,
      outcome.total,
      units.time(outcome.seconds * 1e9),
      failures > 0 and ("; %d failed or were wrong"):format(failures) or ""
    ),
  }
  if not outcome.values then
    lines[2] = "no candidate works: " .. (reason or "the finalists failed")
  else
    local versus = outcome.vs_default
    local gain = outcome.is_default and "the default"
      or versus and ("%s the default's time (%s)"):format(units.ratio(versus.ratio), versus.verdict)
      or "the default fails"
    lines[2] = ("%s: %s, %s%s"):format(
      outcome.label,
      units.time(outcome.time),
      gain,
      outcome.verified and "" or "; unverified"
    )
  end
  for i, line in ipairs(lines) do
    lines[i] = text.wrap("  " .. text.printable(line), 100, "    ")
  end
  return table.concat(lines, "\n")
end

---@param arguments table
---@param invocation hmem.Invocation
---@return integer status
function tune.main(arguments, invocation)
  local job = {
    task = "hmem.cli.tune.worker",
    script = scenarios.locate(arguments.scenario),
    arguments = invocation.script_arguments,
    options = options.for_runner(arguments),
    seconds = arguments.time or SEARCH_SECONDS,
    exhaustive = arguments.exhaustive,
  }
  job.options.timeout = job.options.timeout or CANDIDATE_TIMEOUT
  local store = Store.open(arguments.tuning, true)
  files.make_directories(Store.cache_directory())
  files.check_writable(store.path)
  local outputs = output.open({ json = arguments.json }, { job.script, store.path })
  local screen = outputs.takes_stdout and io.stderr or io.stdout
  local function say(line)
    if not arguments.quiet then
      screen:write(line, "\n")
      screen:flush()
    end
  end

  local progress <close> = Progress.new(arguments.quiet)
  local outcomes, tunable, hopeless, heading = {}, false, false, nil
  local status, message = supervisor.run(job, function(record)
    progress:add(record.kind == "search" and { kind = "start", total = record.total } or record)
    tunable = tunable or record.kind == "tunable"
    if record.kind == "search" and heading ~= Store.id(record.key) then -- a new worker starts again
      heading = Store.id(record.key)
      progress:clear()
      local resumed = record.resumed > 0 and (", going on after %d"):format(record.resumed) or ""
      local problem = record.key.name .. (record.key.size == "" and "" or " at " .. record.key.size)
      say(text.printable(("%s: %d candidates%s"):format(problem, record.total, resumed)))
    elseif record.kind == "failed" then
      say(text.printable(("  %s: %s"):format(record.case.name, record.case.reason)))
    elseif record.kind == "tuned" then
      record.kind, outcomes[#outcomes + 1], hopeless = nil, record, hopeless or not record.values
      say(describe(record))
    end
  end, outputs.takes_stdout)
  progress:clear()

  if arguments.json and outcomes[1] then
    output.write(arguments.json, json.encode({ problems = outcomes }, true) .. "\n")
  end
  if status ~= 0 then
    io.stderr:write(
      "hmem: ",
      message or "failed",
      status == 130 and "; the same command goes on from here\n" or "\n"
    )
    return status
  end
  os.remove(Logbook.locate(job))
  if not tunable then
    errors.input(
      "nothing to tune: no case of %s calls case:tuned on this device",
      arguments.scenario
    )
  end
  say(hopeless and "Some problems have no winner." or "The winners are in " .. store.path)
  return hopeless and 1 or 0
end

return tune
