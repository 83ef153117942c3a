-- hmem new FILE.cl...
local axis = require "hmem.run.axis"
local core = require "hmem.core"
local declarations = require "hmem.launch.declaration"
local errors = require "hmem.base.errors"
local expression = require "hmem.launch.expression"
local files = require "hmem.base.files"
local group = require "hmem.launch.group"
local lists = require "hmem.base.lists"
local options = require "hmem.cli.options"
local paths = require "hmem.base.paths"
local supervisor = require "hmem.process.supervisor"
local text = require "hmem.base.text"

local new = { summary = "write a scenario for the kernels of an OpenCL C file" }

local STEP_SECONDS = 30

-- The options that may be given many times.
local LISTS = {
  { "-k --kernel", "NAME", "take only this kernel; by default, each in turn" },
  { "-D --define", "NAME[=V]", "define a macro" },
  { "-I --include", "DIR", "look for #include files here too" },
  { "--options", "X", "compiler options, as in --options=-cl-std=CL2.0" },
  { "--input", "ARG=F", "load an array from a .npy, .bin or .raw file" },
  { "--expect", "ARG=F", "check an array against such a file" },
  { "--value", "ARG=EXPR", "give an argument its value, such as 0.5 or 2*n" },
  { "--shape", "ARG=EXPR", "give an array its length or shape, such as n*n or n,4" },
  { "--range", "ARG=A,B", "make an array's random values lie from A to B" },
  { "--tune", "NAME=VALUES", "a macro, or group, for `hmem tune` to search" },
  { "--where", "EXPR", "search only where this holds, such as ITEMS*group<=1024" },
}

---@param parser table
function new.configure(parser)
  parser:argument("FILE", "the kernels' source, then any other versions of it"):args "*"
  for _, option in ipairs(LISTS) do
    parser:option(option[1], option[3]):argname(option[2]):count "*"
  end
  parser:flag("--chain", "launch the kernels in order, sharing the arguments of one name")
  parser:option("--global", "the launch's size, such as n/ITEMS or 640,480"):argname "X,Y"
  parser:option("--group", "the work-group's size, or auto"):argname "X,Y"
  options.tolerance(parser)
  parser
    :option("-o --output", "write here; - is standard output; with --from, a directory")
    :argname "F"
  parser:flag("-f --force", "replace a scenario that `hmem new` wrote")
  parser:option("--from", "copy a bundled scenario, with its helpers and kernels"):argname "NAME"
  options.device(parser)
  parser
    :option("--timeout", ("give up a kernel's trial after this long (%d)"):format(STEP_SECONDS))
    :argname("S")
    :convert(options.seconds "--timeout")
end

---@param path string
---@param force? boolean
local function refuse_to_overwrite(path, force)
  local file <close> = paths.is_file(path) and io.open(path) or nil
  local is_own = file and (file:read(1000) or ""):find "^%-%- Measures .- guessed"
  -- Unlike a look at the file, a rename also finds a link that leads nowhere.
  if (core.file_kind(path) or os.rename(path, path)) and not (force and is_own) then
    local way = is_own and "add --force" or "remove it"
    errors.input("%s exists, and is left as it is; %s, or name another with -o", path, way)
  end
end

---@param job hmem.NewJob
local function read_tunables(job)
  local typed = options.assignments(job.tune --[[@as string[] ]], "--tune")
  for i, word in ipairs(job.tune) do
    local name = text.trim(tostring(word):match "^[^=]*")
    local values, fault = axis.parse(typed[name], name ~= "group")
    for j, value in ipairs(name == "group" and values or {}) do
      values[j] = group.canonical(value) or errors.input("--tune: %s is no work-group size", value)
    end
    if not values or name ~= "group" and not declarations.can_be_axis(name) then
      errors.input("cannot tune %s: %s", word, fault or "a tunable is a macro, or group")
    end
    job.tune[i], job.values_of[name] = { [name] = values }, values
  end
end

---The command's arguments, checked and parsed. Each option is a field of its own name.
---@class hmem.NewJob: hmem.Job
---@field directory string where the script goes
---@field named string every expression on the command line
---@field values_of table<string, hmem.Value[]> by tunable
---@field macros string[] those that are left to the source's defaults
---@field failures table<string, string> why a step ended an earlier worker, by its name

---@param job table the arguments, which become the job
---@param target string
---@return hmem.NewJob
local function make_job(job, target)
  for _, directory in ipairs(job.include) do
    if core.file_kind(directory) ~= "directory" then
      errors.input("-I %s: there is no such directory", directory)
    end
  end
  for i, name in ipairs(job.kernel) do
    if not job.chain and lists.find(job.kernel, name) < i then
      errors.input("--kernel names %s twice", name)
    end
  end
  local sized_group = group.canonical(job.group or "") ~= group.AUTO and job.group or nil
  local sizes = job.global or sized_group --[[@as string?]]
  job.dimensions = sizes and #expression.split(sizes)
  if
    (job.dimensions or 0) > 3 or sized_group and #expression.split(sized_group) ~= job.dimensions
  then
    errors.input "--global and --group take one to three sizes, and as many as each other"
  elseif (job.tolerance or 0) < 0 then
    errors.input "the tolerance must be a number from 0 up"
  end
  for i, word in ipairs(job.define) do
    job.define[i] = word:find "=" and word or word .. "=1"
  end
  local conditions = job.where --[[@as string[] ]]
  job.where = conditions[2] and "(" .. text.join(conditions, ") and (") .. ")" or conditions[1]
  job.named = text.join { job.global or "", job.group or "", job.where or "" }
  job.named =
    text.join { job.named, text.join(job.value), text.join(job.shape), text.join(job.range) }
  for _, name in ipairs { "define", "input", "expect", "value", "shape", "range" } do
    job[name] = options.assignments(job[name], name == "define" and "-D" or "--" .. name)
  end
  job.compiler_options = job.options[1] and text.join(job.options, " ")
  job.task, job.directory = "hmem.infer.worker", paths.directory(target)
  job.options = { device = job.device, timeout = job.timeout or STEP_SECONDS }
  job.values_of, job.macros, job.failures = {}, {}, {}
  read_tunables(job)
  return job
end

---@param arguments table
---@return integer status
function new.main(arguments)
  local file = arguments.FILE[1]
  if (file == nil) == (arguments.from == nil) then
    errors.input "`hmem new` takes either kernel files, or --from and a bundled scenario's name"
  elseif arguments.from then
    return require("hmem.infer.copy").main(arguments)
  end
  for _, path in ipairs(arguments.FILE) do
    files.open(path):close()
  end
  local target = arguments.output or (file:match "^(.*[^/])%.[^./]*$" or file) .. ".lua"
  if target ~= "-" then
    refuse_to_overwrite(target, arguments.force)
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
  elseif target == "-" then
    io.stderr:write(written.summary)
    io.stdout:write(written.text)
  else
    refuse_to_overwrite(target, arguments.force)
    files.replace(target, written.text)
    local word = (target:find "^%-" or not target:find "[/.]") and "./" .. target or target
    local command = (job.tune[1] and "hmem tune " or "hmem ") .. text.shell_quote(word)
    io.stdout:write(
      written.summary,
      ("\nWrote %s. Next: %s\n"):format(text.printable(target), command)
    )
  end
  if written.failure then
    io.stderr:write("hmem: the scenario failed its first run: ", written.failure, "\n")
  end
  return (written.failure or written.is_unsound) and 1 or 0
end

return new
