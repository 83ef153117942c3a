-- hmem SCRIPT: runs a plain script, or measures a scenario.
local Journal = require "hmem.process.journal"
local Progress = require "hmem.output.progress"
local Table = require "hmem.output.table"
local errors = require "hmem.base.errors"
local options = require "hmem.cli.options"
local output = require "hmem.output"
local paths = require "hmem.base.paths"
local result_files = require "hmem.results.files"
local results = require "hmem.results"
local resume = require "hmem.cli.resume"
local roofline = require "hmem.output.plot.roofline"
local scripts = require "hmem.run.script"
local supervisor = require "hmem.process.supervisor"
local text = require "hmem.base.text"

local run = { summary = "run a script, or measure a scenario" }

---@param parser table
function run.configure(parser)
  parser:argument("script", "a Lua script, or the name of a bundled scenario"):args "?"
  options.measuring(parser)
  options.outputs(parser)
  parser:flag("--resume", "go on from the rows that the --json file already has")
end

---@param script string
---@param invocation hmem.Invocation
---@return integer status
local function show_scenario_help(script, invocation)
  local description
  local job =
    { script = script, arguments = invocation.script_arguments, options = {}, describe = true }
  local status, message = supervisor.run(job, function(record)
    description = record.scenario or description
  end)
  if description then
    io.stdout:write(require "hmem.cli.scenario_help"(description))
  elseif message then
    io.stderr:write("hmem: ", message, "\n")
  end
  return status
end

---Adds each device's peaks to its description.
---@param document hmem.Results
---@param device any what --device said
---@param progress hmem.Progress
---@return integer status
---@return string? message
local function measure_peaks(document, device, progress)
  local peaks = results.collector { command = "" }
  local job = { script = scripts.locate "peaks", options = { device = device } }
  local status, message = supervisor.run(job, function(record)
    progress:add(record)
    peaks:add(record)
  end)
  progress:clear()
  for _, facts in ipairs(document.context.devices) do
    facts.peaks = roofline.peaks(peaks.results.benchmarks, facts.name)
  end
  local failure = peaks.results.failed[1] or peaks.results.skipped[1]
  return status, message or failure and ("%s: %s"):format(failure.name, failure.reason)
end

---@param arguments table
---@param invocation hmem.Invocation
---@return integer status
function run.main(arguments, invocation)
  local script = scripts.locate(arguments.script, invocation.commands)
  if arguments.help then
    return show_scenario_help(script, invocation)
  end
  local job = {
    script = script,
    arguments = invocation.script_arguments,
    options = options.for_runner(arguments),
  }
  job.options.trace = arguments.trace ~= nil
  local inputs = { script, arguments.tuning }
  for _, value in pairs(job.options.set) do
    inputs[#inputs + 1] = value
  end
  local outputs, journal = output.open(arguments, inputs), Journal.new(arguments.json)
  job.writes_files = outputs.wanted[1] ~= nil
  local collector = results.collector { command = invocation.command_line, seed = arguments.seed }
  collector.results.context.inputs = result_files.checksums(job.options.set)
  if arguments.resume and not journal then
    errors.input "--resume needs --json FILE"
  end
  local check_start = arguments.resume
    and journal
    and resume(journal:recover(), job, collector, arguments.json)
  if job.history and job.history.rows[1] and not arguments.quiet then
    local notice =
      "hmem: the table leaves out the rows that are kept (%d); `hmem report` shows all\n"
    io.stderr:write(notice:format(#job.history.rows))
  end
  local table_view = not arguments.quiet
    and Table.new(outputs.takes_stdout and io.stderr or io.stdout)
  local progress <close> = Progress.new(arguments.quiet)
  local started = false

  local status, message = supervisor.run(job, function(record)
    if record.kind == "start" then
      started = true
      if check_start then
        check_start(record)
      end
    end
    progress:add(record)
    collector:add(record)
    outputs:add(record)
    if journal then
      journal:add(record, collector.results)
    end
    if table_view then
      table_view:add(record)
    elseif record.kind == "failed" then
      local reason = record.case.reason:gsub("[^\n]+", text.printable)
      io.stderr:write(("hmem: %s failed: %s\n"):format(text.printable(record.case.name), reason))
    end
    if record.kind == "notice" then
      io.stderr:write("hmem: ", text.printable(record.text), "\n")
    elseif record.kind == "plain" and outputs.wanted[1] then
      errors.input("%s returns no scenario, so there are no results to write", script)
    end
  end, outputs.takes_stdout)
  progress:clear()

  local document = collector.results
  local problems = {}
  -- With nothing to show for it, a run leaves the earlier files alone. A shard that had nothing to do
  -- still writes its file, or a report would miss it.
  local has_results = started
    and (not results.is_empty(document) or arguments.shard and status == 0)
  if has_results and arguments.roofline and status == 0 then
    status, message = measure_peaks(document, job.options.device, progress)
  end
  if has_results then
    problems = outputs:write(document)
    if table_view then
      table_view:finish(document)
    end
  end
  if journal then
    journal:close(has_results and not problems.json)
  end
  local product = job.options.set.out
  if message then
    io.stderr:write("hmem: ", message, "\n")
  elseif product and not paths.is_file(product) then
    io.stderr:write("hmem: nothing was saved to ", text.printable(product), "\n")
  end
  return status ~= 0 and status or (document.failed[1] or next(problems)) and 1 or 0
end

return run
