-- Building programs, once for each device, source and options, and making their kernels.
local compiler = require "hmem.program.compiler"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local layout = require "hmem.program.layout"
local lists = require "hmem.base.lists"
local signature = require "hmem.program.signature"
local source = require "hmem.program.source"
local text = require "hmem.base.text"
local validate = require "hmem.base.validate"

local programs = {}

---@class hmem.ProgramSpec
---@field file? string
---@field source? string
---@field defines? table<string, string|number|boolean>
---@field options? string compiler options
---@field include? string[] more directories for #include

---@class hmem.ProgramDetails
---@field name string
---@field code string as compiled
---@field options string
---@field log string
---@field kernel_names string
---@field last_used number
---@field edit? fun(binary: string): string what made it from the code's binary
---@field verbose_log? string
---@field declared? hmem.Declarator[]
---@field signatures hmem.Signatures those asked for so far
---@field types table<string, hmem.Pending>

local MAX_CACHED = 64

---Seconds spent in the compiler so far. Rows report their share of it.
programs.compile_seconds = 0

---The program behind each kernel.
---@type table<hmem.Kernel, hmem.ProgramDetails>
programs.origins = setmetatable({}, { __mode = "k" })

---@param cache table<string, hmem.Program>
---@return string[] keys the most recently used first
local function by_recency(cache)
  local keys = {}
  for key in pairs(cache) do
    keys[#keys + 1] = key
  end
  table.sort(keys, function(a, b)
    return core.program_details(cache[a]).last_used > core.program_details(cache[b]).last_used
  end)
  return keys
end

---@param device hmem.Device
---@param code string
---@param options string
---@param name string
---@param binary? string built in place of the code
---@return hmem.Program
local function compile(device, code, options, name, binary)
  local started = core.now()
  local program, log = compiler.build(device, code, options, binary)
  programs.compile_seconds = programs.compile_seconds + core.now() - started
  if not program then
    errors.misuse("%s failed to build (CL_BUILD_PROGRAM_FAILURE):\n%s", name, text.trim(log or ""))
  end
  ---@cast program hmem.Program
  core.leave_scope(program) -- the device owns it, not the case that asked first
  local details = core.program_details(program)
  details.name, details.code, details.options, details.types = name, code, options, {}
  details.signatures, details.last_used = {}, started
  return program
end

---@param device hmem.Device
---@param key string
---@param make fun(): hmem.Program called unless the device has a program under that key
---@return hmem.Program
local function cached(device, key, make)
  local cache = core.device_owned(device)
  if not cache[key] then
    cache[key] = make()
    local stalest = by_recency(cache)[MAX_CACHED + 1]
    if stalest then
      cache[stalest]:close()
      cache[stalest] = nil
    end
  end
  core.program_details(cache[key]).last_used = core.now()
  return core.share_program(cache[key])
end

---@param device hmem.Device
---@param spec hmem.ProgramSpec
---@return hmem.Program
function programs.build(device, spec)
  core.device_owned(device)
  validate.fields(spec, {
    file = "string|nil",
    source = "string|nil",
    defines = "table|nil",
    options = "string|nil",
    include = "table|nil",
  }, "program")
  if (spec.file == nil) == (spec.source == nil) then
    errors.misuse "program takes either `file` or `source`"
  end
  for _, directory in ipairs(spec.include or {}) do
    validate.type(directory, "string", "each of `include`")
  end
  local code, name = source.assemble(spec)
  local options = text.trim("-cl-kernel-arg-info " .. (spec.options or ""))
  if options:match "%s%-[DI]$" then -- PoCL would crash
    errors.misuse("the compiler option %s needs a value", options:sub(-2))
  end
  return cached(device, options .. "\0" .. code, function()
    return compile(device, code, options, name)
  end)
end

---Builds a program again from an edited copy of its binary. This is not public, as a driver may
---crash on a bad binary.
---@param program hmem.Program
---@param label string names the edit
---@param edit fun(binary: string): string
---@return hmem.Program
function programs.edit_binary(program, label, edit)
  local details, device = core.program_details(program), program.device
  local code, options = details.code, details.options
  return cached(device, table.concat({ label, options, code }, "\0"), function()
    local edited = compile(device, code, options, details.name, edit(core.program_binary(program)))
    core.program_details(edited).edit = edit
    return edited
  end)
end

---The log of one more build of a program, with more code and options. The build is not kept.
---@param device hmem.Device
---@param details hmem.ProgramDetails
---@param more_code string
---@param more_options string
---@return string
function programs.trial_log(device, details, more_code, more_options)
  local code, options = details.code .. more_code, details.options .. " " .. more_options
  local program <close> = compile(device, code, options, details.name)
  local binary = details.edit and details.edit(core.program_binary(program))
  local edited <close> = binary and compile(device, code, options, details.name, binary)
  return programs.log(edited or program)
end

---@param program hmem.Program
---@param name string
---@return hmem.Type
function programs.type(program, name)
  local details = core.program_details(program)
  validate.type(name, "string", "the type's name")
  return layout.type(details, program.device, name)
end

---The type of that name in the device's most recently used program that declares one.
---@param device hmem.Device
---@param name string
---@return hmem.Type
function programs.find_type(device, name)
  local type = layout.builtin(name)
  local cache = core.device_owned(device)
  for _, key in ipairs(not type and name:match "^[%a_][%w_ ]*$" and by_recency(cache) or {}) do
    local details = core.program_details(cache[key])
    if
      key:find("%f[%w_]" .. name .. "%f[^%w_]") and layout.declared_name(details, device, name)
    then
      return layout.type(details, device, name)
    end
  end
  if not type then
    errors.misuse(
      'unknown element type "%s": use one of OpenCL C\'s, such as "float" or "uint4", or first build the program that declares it',
      name
    )
  end
  return type --[[@as hmem.Type]]
end

---@param program hmem.Program
---@return string[]
function programs.kernel_names(program)
  local names = {}
  for name in core.program_details(program).kernel_names:gmatch "[^;]+" do
    names[#names + 1] = name
  end
  return names
end

---@param program hmem.Program
---@return string
function programs.log(program)
  local details = core.program_details(program)
  return compiler.restore_lines(details.log, details.code)
end

---@param program hmem.Program
---@return string bytes what the driver made of it
---@return string extension for a file of them
function programs.binary(program)
  local bytes = core.program_binary(program)
  if program.device.compute_capability then
    return (bytes:gsub("%z+$", "")), "ptx"
  end
  return bytes, "bin"
end

---@param program hmem.Program
---@return string? source as compiled, with its defines and includes
function programs.text(program)
  return core.program_details(program).code
end

---@param program hmem.Program
---@param name string
---@return hmem.Parameter[]
local function signature_of(program, name)
  local signatures = core.program_details(program).signatures
  if not signatures[name] then
    local parameters = core.reported_parameters(program, name)
    for i, reported in ipairs(parameters) do
      reported.type = (reported.pipe and "pipe " or "") .. reported.type
      parameters[i] = signature.parameter(reported, i)
    end
    signatures[name] = parameters
  end
  return signatures[name]
end

---@param parameters hmem.Parameter[]
---@return hmem.Parameter[]
local function copy_of(parameters)
  local copy = {}
  for i, parameter in ipairs(parameters) do
    copy[i] = signature.parameter(parameter, i)
  end
  return copy
end

---@param program hmem.Program
---@return hmem.Signatures
function programs.signatures(program)
  local signatures = {}
  for _, name in ipairs(programs.kernel_names(program)) do
    signatures[name] = copy_of(signature_of(program, name))
  end
  return signatures
end

---@param kernel hmem.Kernel
---@return hmem.Parameter[]
function programs.parameters(kernel)
  validate.type(kernel, "userdata", "the kernel")
  return copy_of(programs.origins[kernel].signatures[kernel.name])
end

---@param program hmem.Program
---@param parameter hmem.Parameter
---@return hmem.Type|true|string # a type, true if it needs none, or why it is not known
local function accepted_by(program, parameter)
  local name = signature.element_name(parameter)
  if not name then
    return parameter.kind ~= "opaque" or "hmem has no value of that type"
  end
  local ok, result =
    errors.try(layout.type, core.program_details(program), program.device, name, true)
  if not ok and result.kind ~= "misuse" then
    errors.rethrow(result)
  end
  return ok and result or result.cause
end

---@param program hmem.Program
---@param name string
---@return hmem.Kernel
function programs.kernel(program, name)
  local names = programs.kernel_names(program)
  validate.type(name, "string", "the kernel's name")
  if not lists.find(names, name) then
    errors.misuse(
      '%s has no kernel "%s"%s',
      core.program_details(program).name,
      name,
      text.suggest(name, names)
    )
  end
  local parameters = signature_of(program, name)
  local kernel, takes = core.create_kernel(program, name, parameters)
  programs.origins[kernel] = core.program_details(program)
  for i, parameter in ipairs(parameters) do
    takes[-i] = accepted_by(program, parameter)
  end
  return kernel
end

return programs
