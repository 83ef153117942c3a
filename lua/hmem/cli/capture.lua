-- hmem capture: profiles an unmodified application, and turns its kernels into scenarios.
local application = require "hmem.capture.application"
local core = require "hmem.core"
local directory = require "hmem.capture.directory"
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local options = require "hmem.cli.options"
local output = require "hmem.output"
local paths = require "hmem.base.paths"
local profile = require "hmem.capture.profile"
local replays = require "hmem.capture.replays"
local sites = require "hmem.capture.sites"
local text = require "hmem.base.text"
local timeline = require "hmem.capture.timeline"
local view = require "hmem.capture.view"

local capture = { summary = "profile an application, and make scenarios of its kernels" }

local SIZE_UNITS = { [""] = 1, k = 1 << 10, m = 1 << 20, g = 1 << 30, t = 1 << 40 }

local NO_OPENCL = "The program made no OpenCL queue and built nothing. It may need an option to use"
  .. " OpenCL; hmem cannot see one that is linked statically, is setuid, or drops LD_PRELOAD."

---@param word string such as "512M" or "1.5GiB"
---@return integer?
---@return string?
local function read_size(word)
  local number, unit = word:lower():match "^([%d.]+)%s*([kmgt]?)i?b?$"
  local bytes = tonumber(number or "") and tonumber(number) * 1.0 * SIZE_UNITS[unit]
  if not bytes or bytes > 2 ^ 60 then
    return nil, ("--limit takes a size such as 500M or 8G, not '%s'"):format(word)
  end
  return math.floor(bytes)
end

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
  parser
    :option("--limit", "the most that all snapshots may take on the disk (4G)")
    :argname("SIZE")
    :convert(read_size)
  parser:flag("--profile-only", "take no snapshots, and write no scenarios")
  options.outputs(parser, { "html", "trace" })
end

---@param arguments table
local function check_choices(arguments)
  if arguments.launch and arguments.launch < 1 then
    errors.input "--launch counts from 1"
  elseif
    arguments.profile_only and (arguments.launch or arguments.kernel[1] or arguments.limit)
  then
    errors.input "--profile-only takes no snapshots, so --kernel, --launch and --limit do not apply"
  elseif arguments.html == "-" or arguments.trace == "-" then
    errors.input "standard output is the application's; --html and --trace take a file"
  end
  arguments.limit = arguments.limit or (4 * SIZE_UNITS.g)
end

---@param document hmem.Profile
---@param wanted string[] what --kernel named
local function note_unknown_kernels(document, wanted)
  local names = {}
  for _, kernel in ipairs(document.kernels) do
    names[#names + 1] = not lists.find(names, kernel.name) and kernel.name or nil
  end
  for _, name in ipairs(wanted) do
    if not lists.find(names, name) then
      table.insert(
        document.notes,
        ("No kernel named %s was launched%s"):format(name, text.suggest(name, names))
      )
    end
  end
end

---@param folder string
---@param document hmem.Profile
---@return string
local function next_step(folder, document)
  for _, kernel in ipairs(document.kernels) do
    if kernel.scenario then
      local script = text.shell_quote(paths.join(folder, kernel.scenario))
      return ("%s holds the application's source and data. Next: hmem %s"):format(folder, script)
    end
  end
  return ("The profile is %s."):format(paths.join(folder, profile.FILE))
end

---@param arguments table
---@param invocation hmem.Invocation
---@return integer status
function capture.main(arguments, invocation)
  local command = application.command(arguments.app, invocation, "hmem capture")
  check_choices(arguments)
  local folder = (arguments.output or "hmem-capture"):gsub("(.)/+$", "%1")
  -- The folder goes again if it is new and nothing came of the run.
  local is_new = not core.file_kind(folder)
  local _ <close> = setmetatable({}, {
    __close = function()
      return is_new and os.remove(folder)
    end,
  })
  local spool <close> = directory.claim(folder)
  local run, processes
  local outputs = output.open(arguments, { folder .. "/" .. profile.FILE, command[1] }, {
    { name = "html", help = "", render = view.page },
    {
      name = "trace",
      help = "",
      render = function()
        return timeline(run, processes)
      end,
    },
  })
  run = application.run(command, {
    spool = spool.path,
    timing = 1,
    tracing = arguments.trace and 1,
    snapshots = not arguments.profile_only and 1 or nil,
    kernels = arguments.kernel[1] and " " .. table.concat(arguments.kernel, " ") .. " ",
    launch = arguments.launch,
    limit = arguments.limit,
  }, not arguments.profile_only)
  processes = spool:processes()
  if run.signal then
    io.stderr:write("hmem: the program was ended by a signal: ", run.signal, "\n")
  end
  if not processes[1] and paths.is_file(folder .. "/" .. profile.FILE) then
    io.stderr:write("hmem: ", NO_OPENCL, " The earlier capture in ", folder, " stays.\n")
    return run.status
  end

  local target, found = directory.vacate(folder), sites.gather(processes)
  local outcomes = replays.write(assert(core.real_path(target)), found, arguments)
  local document = profile.build(command, run, processes, found, outcomes)
  local notes = document.notes
  notes[#notes + 1] = not spool:is_complete() and "The disk was full, so the profile is incomplete."
    or not processes[1] and NO_OPENCL
    or nil
  note_unknown_kernels(document, arguments.kernel)
  io.stderr:write("\n", view.terminal(document))
  local has_failed = next(outputs:write(document)) ~= nil
  spool:__close() -- On a full disk, its room is needed now.
  document.files = directory.checksums(target)
  local written, problem = errors.try(profile.write, target, document)
  io.stderr:write("\n", written and next_step(target, document) or "hmem: " .. problem.cause, "\n")
  return run.status == 0 and has_failed and 1 or run.status
end

return capture
