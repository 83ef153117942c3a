-- hmem's public API. The objects' own methods are in C; meta.lua describes them.
local array_files = require "hmem.device.array_files"
local core = require "hmem.core"
local devices = require "hmem.device"
local errors = require "hmem.base.errors"
local images = require "hmem.device.images"
local paths = require "hmem.base.paths"
local programs = require "hmem.program"
local validate = require "hmem.base.validate"

---@class hmem
local hmem = {
  version = core.version,
  devices = devices.list,
  scratch = core.scratch,
  bytes = core.bytes,
  sampler = core.sampler,
  now = core.now,
  inspect = array_files.inspect,
  sequence = require "hmem.program.sequence",
  scenario = require("hmem.run.scenario").new,
  kernel_scenario = require "hmem.run.kernel_scenario",
  stepper = require "hmem.stepper",
  units = require "hmem.base.units",
}

---The arrays that an embedding application has shared, by name.
---@type table<string, hmem.Array>
hmem.shared = {}

---The ten kinds that a kernel can use.
---@type string[]
hmem.memory_kinds = table.move(core.memory_kinds, 1, #core.memory_kinds - 1, 1, {})

---@param selector? string|integer what --device takes
---@param options? { private?: boolean } `private` opens a context of its own
---@return hmem.Device
function hmem.device(selector, options)
  validate.type(selector, "string|integer|nil", "the device")
  validate.fields(options or {}, { private = "boolean|nil" }, "hmem.device")
  return devices.open(devices.select(selector)[1], options and options.private)
end

---@param first integer
---@param last integer
---@param step? integer
---@return integer[] # 2^first, ..., 2^last
function hmem.pow2(first, last, step)
  validate.type(first, "integer", "the first exponent")
  validate.type(last, "integer", "the last exponent")
  validate.type(step, "integer|nil", "the step")
  if first < 0 or last < first or last > 62 or (step or 1) < 1 then
    errors.misuse "pow2 takes rising exponents from 0 to 62"
  end
  local values = {}
  for exponent = first, last, step or 1 do
    values[#values + 1] = 1 << exponent
  end
  return values
end

---@param value integer
---@param multiple integer
---@return integer
function hmem.round_up(value, multiple)
  validate.type(value, "integer", "the value")
  validate.type(multiple, "integer", "the multiple")
  if multiple < 1 then
    errors.misuse "the multiple must be at least 1"
  elseif value > math.maxinteger - multiple then
    errors.misuse("%d is too large to round up", value)
  end
  return math.tointeger((value + multiple - 1) // multiple * multiple) --[[@as integer]]
end

---A path relative to the calling script, wherever hmem was started.
---@param path string
---@return string
function hmem.beside(path)
  validate.type(path, "string", "the path")
  return paths.join(paths.script_directories()[1], path)
end

---Measures a scenario in this process.
---@param scenario hmem.Scenario|string a scenario, a script's path or a bundled name
---@param options? hmem.RunOptions
---@return hmem.Results
function hmem.run(scenario, options)
  return require("hmem.run").collect(scenario, options)
end

---Ends the run with status 2, for a fault in the user's input.
---@param cause string
function hmem.bad_input(cause)
  errors.input("%s", cause)
end

local methods = {
  array = { matches = require "hmem.device.matches", save = array_files.save },
  device = {
    program = programs.build,
    image = images.new,
    load = array_files.load,
    supports = devices.supports,
    require = devices.require,
    transfers = core.transfers,
  },
  kernel = { parameters = programs.parameters, resources = require("hmem.program.resources").of },
  program = {
    kernel = programs.kernel,
    kernels = programs.kernel_names,
    type = programs.type,
    log = programs.log,
    signatures = programs.signatures,
    binary = programs.binary,
    text = programs.text,
  },
}
for class, added in pairs(methods) do
  for name, method in pairs(added) do
    core.methods[class][name] = core.public(method)
  end
end
for name, value in pairs(hmem) do
  hmem[name] = type(value) == "function" and core.public(value) or value
end
core.set_type_resolver(programs.find_type)

-- luaopen_hmem loads this file as "hmem.init", and both names must give one table.
package.loaded.hmem, package.loaded["hmem.init"] = hmem, hmem

return hmem
