-- hmem apply: runs an unmodified application with a capture's edited kernels and tuned values.
local Spool = require "hmem.capture.spool"
local application = require "hmem.capture.application"
local compare = require "hmem.apply.compare"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local options = require "hmem.cli.options"
local paths = require "hmem.base.paths"
local profile = require "hmem.capture.profile"
local replay = require "hmem.apply.replay"
local stats = require "hmem.stats"
local supervisor = require "hmem.process.supervisor"
local text = require "hmem.base.text"
local trial = require "hmem.apply.trial"

local apply = { summary = "run an application with a capture's edited and tuned kernels" }

-- CL_BUILD_PROGRAM_FAILURE, which src/capture/changes.c gives for a program that it cannot use.
local BUILD_FAILURE = -11

---@param parser table
function apply.configure(parser)
  parser:usage "Usage: hmem apply [options] DIR -- APP [ARG...]"
  parser:argument("dir", "what `hmem capture` wrote")
  parser:argument("app"):args("*"):hidden(true)
  parser:flag("--compare", "run it in turn with and without the changes, and give a verdict")
  parser
    :option("--rounds", "compare N pairs of runs (5 to 15, by what fits in 20 s)")
    :argname("N")
    :convert(options.number("--rounds", true))
  options.device(parser)
  options.tolerance(parser)
  parser:option("--tuning", "use this tuning file instead of the cache"):argname "F"
  parser
    :option("--timeout", "call a change wrong if its replay takes longer")
    :argname("S")
    :convert(options.seconds "--timeout")
end

---@param format string
local function say(format, ...)
  io.stderr:write("hmem: ", format:format(...):gsub("[^\n]+", text.printable), "\n")
end

---The capture's kernels whose scenarios are still there.
---@param directory string
---@return hmem.ProfiledKernel[]
local function scenarios_of(directory)
  local kernels = {}
  for i, kernel in pairs(profile.read(directory).kernels) do
    local captured = type(kernel) == "table" and kernel.scenario and kernel.captured or {}
    local is_whole = type(captured) == "table" and type(captured.arguments) == "table"
    for _, field in ipairs {
      "code",
      "options",
      "macros",
      "global",
      "group",
      "offset",
      "scratch",
    } do
      is_whole = is_whole and type(captured[field]) == "string"
    end
    for _, field in ipairs { "name", "program", "scenario" } do
      is_whole = is_whole and type(kernel[field]) == "string"
    end
    if not is_whole and (type(kernel) ~= "table" or kernel.scenario) then
      errors.input("kernel %s of %s/%s is damaged; capture again", i, directory, profile.FILE)
    end
    kernels[#kernels + 1] = is_whole
        and paths.is_file(directory .. "/" .. kernel.scenario)
        and kernel
      or nil
  end
  return kernels
end

---@param change hmem.Change
---@return string
local function name_of(change)
  return change.kernel.scenario:match "^(.-)%.lua$" or change.kernel.scenario
end

---@param count integer
---@return string
local function launches(count)
  return count .. (count == 1 and " launch" or " launches")
end

---@param changes hmem.Change[]
---@param run hmem.ApplyTrial
local function report(changes, run)
  local total, replaced, left = 0, 0, {}
  for _, count in pairs(run.launches) do
    total = total + count
  end
  for i, change in ipairs(changes) do
    local kernel, count = change.kernel, run.replaced[i] or 0
    local key = kernel.program .. kernel.name
    left[key], replaced = (left[key] or run.launches[key] or 0) - count, replaced + count
    if count > 0 or left[key] == (run.launches[key] or 0) then
      say("%s: %s with %s", name_of(change), launches(count), change.summary)
    end
    local is_last = not changes[i + 1] or changes[i + 1].kernel.scenario ~= kernel.scenario
    if run.refusals[i] then
      local cause = run.refusals[i] == BUILD_FAILURE
          and "it does not build there, or has variables at program scope"
        or "the driver refused it with OpenCL error " .. run.refusals[i]
      say("%s: the application's own launch was made instead, as %s", name_of(change), cause)
    elseif is_last and left[key] > 0 then
      local cause = change.conditions ~= "" and "other sizes, other arguments or another device"
        or "another device"
      say("%s: %s left, as the replay had %s", name_of(change), launches(left[key]), cause)
    elseif is_last and not run.launches[key] and run.launches_by_name[kernel.name] then
      say(
        "%s: the application now builds it from another source, or with other options",
        name_of(change)
      )
    end
  end
  for _, note in ipairs(run.notes) do
    say("%s", note)
  end
  if replaced > #changes then
    say "each change was checked on its captured launch alone"
  end
  say("replaced %s, and left %d", launches(replaced), total - replaced)
end

---@param arguments table
---@param invocation hmem.Invocation
---@return integer status
function apply.main(arguments, invocation)
  local command = application.command(arguments.app, invocation, "hmem apply DIR")
  if arguments.rounds and (not arguments.compare or arguments.rounds < stats.MIN_ROUNDS) then
    errors.input("--rounds goes with --compare, and a verdict needs at least %d", stats.MIN_ROUNDS)
  elseif arguments.tolerance and arguments.tolerance < 0 then
    errors.input "--tolerance cannot be negative"
  end
  local kernels, scratch <close> = scenarios_of(arguments.dir), Spool.create()
  local run_options = {
    device = arguments.device,
    tolerance = arguments.tolerance,
    tuning = arguments.tuning,
    timeout = arguments.timeout,
  }
  local job = {
    task = "hmem.apply.changes",
    options = run_options,
    writes_files = true,
    directory = assert(core.real_path(arguments.dir)),
    kernels = kernels,
    scratch = scratch.path,
  }
  local changes = {}
  local status, message = supervisor.run(job, function(record)
    changes[#changes + 1] = record.change
  end, true)
  if status ~= 0 then
    say("%s\nThe program was not started.", message or "the worker failed")
    return status
  end
  for _, change in ipairs(changes) do
    local fault = replay.fault_of(change, job.directory, run_options)
    errors.stop_if_cancelled()
    if fault then
      say("%s with %s %s", name_of(change), change.summary, fault)
      local advice = "The program was not started. To leave that kernel out, delete %s/%s."
      say(advice, arguments.dir, change.kernel.scenario)
      return 1
    end
  end

  local plan = scratch.path .. "/plan"
  trial.write_plan(plan, changes)
  local comparison = arguments.compare and compare.run(command, plan, arguments.rounds)
  local run = comparison and comparison.last or trial.run(command, plan)
  if not changes[1] then
    say("%s has no edited source, and no tuned values for this device", arguments.dir)
  end
  report(changes, run)
  if comparison then
    io.stderr:write(text.wrap(comparison.sentence, 100), "\n")
  end
  return run.status
end

return apply
