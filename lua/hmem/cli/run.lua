-- hmem SCRIPT: runs a plain script, or measures a scenario.
local Progress = require "hmem.output.progress"
local Table = require "hmem.output.run_table"
local errors = require "hmem.base.errors"
local options = require "hmem.cli.options"
local output = require "hmem.output"
local paths = require "hmem.base.paths"
local scripts = require "hmem.run.script"
local supervised_run = require "hmem.process.supervised_run"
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
  local description, status, message = supervised_run.describe(script, invocation.script_arguments)
  if description then
    io.stdout:write(require "hmem.output.scenario_help"(description))
  elseif message then
    errors.warn("%s", message)
  end
  return status
end

---Prints a record: in the table, or on standard error if it matters even to a quiet run.
---@param record hmem.Record
---@param table_view? hmem.Table
local function show(record, table_view)
  if record.kind == "notice" then
    errors.warn("%s", text.printable(record.text))
  elseif record.kind == "resumed" then
    if table_view and record.rows > 0 then
      local notice = "the table leaves out the rows that are kept (%d); `hmem report` shows all"
      errors.warn(notice, record.rows)
    end
  elseif table_view then
    table_view:add(record)
  elseif record.kind == "failed" then
    local reason = record.case.reason:gsub("[^\n]+", text.printable)
    errors.warn("%s failed: %s", text.printable(record.case.name), reason)
  end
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
    table.insert(inputs, value)
  end
  local outputs, unwritten, table_view = output.open(arguments, inputs), {}, nil
  job.writes_files = outputs.wanted[1] ~= nil
  if not arguments.quiet then
    table_view = Table.new(outputs.screen)
  end
  local progress <close> = Progress.new(arguments.quiet)

  local document, status, message = supervised_run.measure(job, {
    command = invocation.command_line,
    json = arguments.json,
    resume = arguments.resume,
    roofline = arguments.roofline ~= nil,
    keep_stdout_clear = outputs.takes_stdout,
    observe = function(record)
      if record.kind == "plain" and job.writes_files then
        errors.input("%s returns no scenario, so there are no results to write", script)
      end
      progress:add(record)
      outputs:add(record)
      show(record, table_view)
    end,
    observe_peaks = function(record)
      progress:add(record)
    end,
    save = function(finished)
      progress:clear()
      unwritten = outputs:write(finished)
      if table_view then
        table_view:finish(finished)
      end
      return not unwritten.json
    end,
  })
  progress:clear()

  local product = job.options.set.out
  if message then
    errors.warn("%s", message)
  elseif product and not paths.is_file(product) then
    errors.warn("nothing was saved to %s", text.printable(product))
  end
  if status == 0 and (document.failed[1] or next(unwritten)) then
    return 1
  end
  return status
end

return run
