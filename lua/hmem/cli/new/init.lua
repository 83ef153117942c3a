-- hmem new FILE.cl
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local lists = require "hmem.base.lists"
local options = require "hmem.cli.options"
local paths = require "hmem.base.paths"
local supervisor = require "hmem.process.supervisor"
local text = require "hmem.base.text"

local new = { summary = "write a scenario for the kernels of an OpenCL C file" }

local STEP_SECONDS = 30

---@param option string
---@return fun(word: string): integer[]?, string?
local function launch_sizes(option)
  return function(word)
    local sizes = {}
    for part in word:gmatch "[^,xX]*" do
      sizes[#sizes + 1] = math.tointeger(tonumber(part)) or 0
    end
    if #sizes > 3 or math.min(table.unpack(sizes)) < 1 then
      return nil, ("%s takes one to three sizes, such as 640,480, not '%s'"):format(option, word)
    end
    return sizes
  end
end

---@param parser table
function new.configure(parser)
  parser:argument("FILE", "the kernels' source; the scenario is written beside it, as FILE.lua")
  parser
    :option("-k --kernel", "take only this kernel; by default, each in turn")
    :argname("NAME")
    :count "*"
  parser:flag("--chain", "launch the kernels in order, sharing the arguments of one name")
  parser:option("-D --define", "define a macro"):argname("NAME[=V]"):count "*"
  parser:option("-I --include", "look for #include files here too"):argname("DIR"):count "*"
  parser:option("--options", "compiler options, as in --options=-cl-std=CL2.0"):argname "X"
  parser:option("--input", "load an array from a .npy, .bin or .raw file"):argname("ARG=F"):count "*"
  parser:option("--expect", "check an array against such a file"):argname("ARG=F"):count "*"
  parser:option("--value", "give a scalar or a vector its value"):argname("ARG=V"):count "*"
  parser
    :option("--global", "the launch's size, for a problem of several sizes")
    :argname("X,Y")
    :convert(launch_sizes "--global")
  parser:option("--group", "the work-group's size"):argname("X,Y"):convert(launch_sizes "--group")
  parser:option("-o --output", "write the scenario here instead; - is standard output"):argname "F"
  options.device(parser)
  parser
    :option("--timeout", ("give up a kernel's trial after this long (%d)"):format(STEP_SECONDS))
    :argname("S")
    :convert(options.seconds "--timeout")
end

---@param path string
local function refuse_to_overwrite(path)
  -- Unlike a look at the file, this also finds a link that leads nowhere.
  if core.file_kind(path) or os.rename(path, path) then
    errors.input("%s exists, and is left as it is; remove it, or name another with -o", path)
  end
end

---@param arguments table
---@param target string
---@return hmem.NewJob
local function make_job(arguments, target)
  local defines = {}
  for i, word in ipairs(arguments.define) do
    defines[i] = word:find "=" and word or word .. "=1"
  end
  for _, directory in ipairs(arguments.include) do
    if core.file_kind(directory) ~= "directory" then
      errors.input("-I %s: there is no such directory", directory)
    end
  end
  for i, name in ipairs(arguments.kernel) do
    if not arguments.chain and lists.find(arguments.kernel, name) < i then
      errors.input("--kernel names %s twice", name)
    end
  end
  if arguments.global and arguments.group and #arguments.global ~= #arguments.group then
    errors.input "--global and --group must have as many sizes as each other"
  end
  return {
    task = "hmem.cli.new.worker",
    options = { device = arguments.device, timeout = arguments.timeout or STEP_SECONDS },
    file = arguments.FILE,
    directory = paths.directory(target),
    kernels = arguments.kernel,
    chain = arguments.chain,
    defines = options.assignments(defines, "-D"),
    include = arguments.include,
    compiler_options = arguments.options,
    values = options.assignments(arguments.value, "--value"),
    inputs = options.assignments(arguments.input, "--input"),
    expected = options.assignments(arguments.expect, "--expect"),
    global = arguments.global,
    group = arguments.group,
    failures = {},
  }
end

---What was guessed, so that a wrong guess is seen before it is measured.
---@param kernel { name: string, arguments: table[], doubt?: string }
---@return string
local function describe(kernel)
  local lines, name_width, use_width = { kernel.name }, 0, #"in place"
  for _, argument in ipairs(kernel.arguments) do
    name_width = math.max(name_width, #argument.name)
  end
  for _, argument in ipairs(kernel.arguments) do
    local name, use = text.pad(argument.name, name_width), text.pad(argument.use, use_width)
    lines[#lines + 1] = text.printable(("  %s  %s  %s"):format(name, use, argument.what))
  end
  lines[#lines + 1] = kernel.doubt
    and text.wrap("  ! " .. text.printable(kernel.doubt), 100, "    ")
  return table.concat(lines, "\n")
end

---@param arguments table
---@return integer status
function new.main(arguments)
  local file = arguments.FILE
  files.open(file):close()
  local target = arguments.output or (file:match "^(.*[^/])%.[^./]*$" or file) .. ".lua"
  if target ~= "-" then
    refuse_to_overwrite(target)
    files.check_writable(target)
  end
  local job, written, notices = make_job(arguments, target), nil, {}
  local status, message = supervisor.run(job, function(record)
    if record.kind == "failed" then
      job.failures[record.case.name] = record.case.reason
    elseif record.kind == "notice" and not notices[record.text] then -- a new worker repeats them
      notices[record.text] = io.stderr:write("hmem: ", record.text, "\n")
    end
    written = record.kind == "script" and record or written
  end, true)
  if status ~= 0 or not written then
    io.stderr:write("hmem: ", message or "failed", "\n")
    return status ~= 0 and status or 1
  end
  local screen = target == "-" and io.stderr or io.stdout
  for _, kernel in ipairs(written.kernels) do
    screen:write(describe(kernel), "\n")
  end
  if target == "-" then
    io.stdout:write(written.text)
  else
    refuse_to_overwrite(target)
    files.replace(target, written.text)
    local word =
      text.shell_quote((target:find "^%-" or not target:find "[/.]") and "./" .. target or target)
    screen:write(
      ("\nWrote %s. %s: hmem %s\n"):format(
        text.printable(target),
        next(job.failures) and "Correct its guesses, then run"
          or written.text:find "%-%- CHECK" and "Its check goes at CHECK. To run it"
          or "To run it",
        word
      )
    )
  end
  if written.failure then
    io.stderr:write("hmem: the scenario failed its first run: ", written.failure, "\n")
  end
  return next(job.failures) and 1 or 0
end

return new
