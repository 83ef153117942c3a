-- hmem capture: profiles an unmodified application, and turns its kernels into scenarios.
local Progress = require "hmem.output.progress"
local application = require "hmem.capture.application"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local options = require "hmem.cli.options"
local paths = require "hmem.base.paths"
local profile_view = require "hmem.output.profile"
local run_capture = require "hmem.capture"
local terminal = require "hmem.output.terminal"

local capture = { summary = "profile an application, and make scenarios of its kernels" }

local SECONDS_BETWEEN_LINES = 5

---@param parser table
function capture.configure(parser)
  parser:usage "Usage: hmem capture [options] -- APP [ARG...]"
  parser:argument("app"):args("*"):hidden(true)
  parser:option("-o --output", "the directory to write (hmem-capture)"):argname "DIR"
  parser:option("--kernel", "make a scenario only of this kernel"):argname("NAME"):count "*"
  options.number(
    parser,
    "--launch K",
    "keep each kernel's K-th launch, from 1, and not a representative one",
    "whole"
  )
  parser:option("--limit", "the most that all snapshots may take on the disk (4G)"):argname "SIZE"
  parser:flag("--profile-only", "take no snapshots, and write no scenarios")
  options.outputs(parser, { "html", "trace" })
end

---@param document hmem.Profile
---@param path? string of the profile
---@return string
local function whereabouts(document, path)
  if not path then
    return "Any earlier capture stays."
  elseif lists.first(document.kernels, "scenario") then
    return ("%s holds the application's source and data."):format(paths.directory(path))
  end
  return ("The profile is %s."):format(path)
end

---Follows the writing of the scenarios: with a bar on a terminal, and with a few lines in a log.
---@param progress hmem.Progress
---@return fun(record: hmem.Record)
local function observer(progress)
  local told_at = 0
  return function(record)
    progress:add(record)
    local is_due = core.now() - told_at > SECONDS_BETWEEN_LINES
    if is_due and not progress.enabled and progress.total > 0 then
      errors.warn("writing scenarios, %d of %d kernels done", progress.done, progress.total)
      told_at = core.now()
    end
  end
end

---@param arguments table
---@param invocation hmem.Invocation
---@return integer status
function capture.main(arguments, invocation)
  local command = application.command(arguments.app, invocation, "hmem capture")
  local progress <close> = Progress.new()
  local document, path = run_capture(command, {
    output = arguments.output,
    kernel = arguments.kernel,
    launch = arguments.launch,
    limit = arguments.limit,
    profile_only = arguments.profile_only,
    html = arguments.html,
    trace = arguments.trace,
    observe = observer(progress),
  })
  progress:clear()
  io.stderr:write "\n"
  terminal.print(io.stderr, profile_view.terminal(document, whereabouts(document, path)))
  if document.interrupted then
    return 130
  elseif document.status == 0 and document.unwritten then
    return 1
  end
  return document.status
end

return capture
