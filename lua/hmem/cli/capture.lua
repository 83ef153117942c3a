-- hmem capture: profiles an unmodified application, and turns its kernels into scenarios.
local Progress = require "hmem.output.progress"
local application = require "hmem.capture.application"
local options = require "hmem.cli.options"
local paths = require "hmem.base.paths"
local run_capture = require "hmem.capture"
local text = require "hmem.base.text"
local view = require "hmem.capture.view"

local capture = { summary = "profile an application, and make scenarios of its kernels" }

---@param parser table
function capture.configure(parser)
  parser:usage "Usage: hmem capture [options] -- APP [ARG...]"
  parser:argument("app"):args("*"):hidden(true)
  parser:option("-o --output", "the directory to write (hmem-capture)"):argname "DIR"
  parser:option("--kernel", "make a scenario only of this kernel"):argname("NAME"):count "*"
  parser
    :option("--launch", "keep each kernel's K-th launch, from 1, and not a representative one")
    :argname("K")
    :convert(options.number("--launch", true))
  parser:option("--limit", "the most that all snapshots may take on the disk (4G)"):argname "SIZE"
  parser:flag("--profile-only", "take no snapshots, and write no scenarios")
  options.outputs(parser, { "html", "trace" })
end

---@param path? string
---@param document hmem.Profile
---@return string
local function next_step(path, document)
  if not path then
    return "The earlier capture stays."
  end
  local folder = paths.directory(path)
  for _, kernel in ipairs(document.kernels) do
    if kernel.scenario then
      local script = text.shell_quote(paths.join(folder, kernel.scenario))
      return ("%s holds the application's source and data. Next: hmem %s"):format(folder, script)
    end
  end
  return ("The profile is %s."):format(path)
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
    observe = function(record)
      progress:add(record)
    end,
  })
  progress:clear()
  io.stderr:write("\n", view.terminal(document), "\n", next_step(path, document), "\n")
  if document.interrupted then
    return 130
  elseif document.status == 0 and document.unwritten then
    return 1
  end
  return document.status
end

return capture
