-- The part of the public API that measures in this process; init.lua adds the commands. The objects'
-- own methods are in C, and meta.lua describes them.
local array_files = require "hmem.device.array_files"
local core = require "hmem.core"
local devices = require "hmem.device"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local host_loops = require "hmem.device.host_loops"
local images = require "hmem.device.images"
local integers = require "hmem.base.integers"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local programs = require "hmem.program"
local stats = require "hmem.stats"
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
  linked_nodes = host_loops.linked_nodes,
  sequence = require "hmem.program.sequence",
  scenario = require("hmem.run.scenario").new,
  kernel_scenario = require "hmem.launch",
  stepper = require "hmem.stepper",
  units = {},
}

---The arrays that an embedding application has shared, by name.
---@type table<string, hmem.Array>
hmem.shared = {}

---The ten kinds that a kernel can use.
---@type string[]
hmem.memory_kinds = lists.append({}, devices.KERNEL_MEMORY)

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

---An axis's `accept` for the powers of two from 2^first to 2^last.
---@param first integer
---@param last integer
---@return fun(value: hmem.Value): boolean, string
function hmem.powers_of_two(first, last)
  local powers = hmem.pow2(first, last)
  return function(value)
    return lists.find(powers, value) ~= nil, ("powers of two from 2^%d to 2^%d"):format(first, last)
  end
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
  return math.tointeger(integers.round_up(value, multiple)) --[[@as integer]]
end

---@param value integer
---@param divisor integer
---@return integer # the quotient, rounded up
function hmem.divide_up(value, divisor)
  return hmem.round_up(value, divisor) // divisor
end

---@param values number[]
---@return number
function hmem.median(values)
  validate.type(values, "table", "the list")
  for i = 1, math.max(#values, 1) do
    validate.type(values[i], "number", ("value %d of the list"):format(i))
  end
  return stats.median(values)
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

---Ends the run with status 2 now, if saving to `path` would later fail or overwrite an input.
---@param path string
---@param inputs? string[]
function hmem.check_output(path, inputs)
  validate.type(path, "string", "the path")
  validate.type(inputs, "table|nil", "the inputs")
  files.check_output(path, inputs or {})
end

local methods = {
  array = {
    matches = require "hmem.device.matches",
    random = require("hmem.device.random_memos").random,
    save = array_files.save,
    tally = host_loops.tally,
  },
  device = {
    program = programs.build,
    image = images.new,
    load = array_files.load,
    last_cache_bytes = devices.cache_bytes,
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
    expand = programs.expand,
  },
  view = { touch = host_loops.touch },
}
for class, added in pairs(methods) do
  for name, method in pairs(added) do
    core.methods[class][name] = core.public(method)
  end
end
for name, value in pairs(hmem) do
  hmem[name] = type(value) == "function" and core.public(value) or value
end
for name, value in pairs(require "hmem.base.units") do
  hmem.units[name] = type(value) == "function" and core.public(value) or value
end
core.set_type_resolver(programs.find_type)

return hmem
