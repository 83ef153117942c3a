-- An instance's launches as the simulator takes them.
local core = require "hmem.core"
local count_traffic = require "hmem.simulate.traffic"
local errors = require "hmem.base.errors"
local expression = require "hmem.launch.expression"
local images = require "hmem.device.images"
local lists = require "hmem.base.lists"
local programs = require "hmem.program"
local signature = require "hmem.program.signature"
local text = require "hmem.base.text"
local vendors = require "hmem.device.vendors"

local simulated = {}

local USUAL_GROUP_ITEMS = 256

-- The bits of a sampler_t.
local ADDRESS_BITS = { none = 0, clamp_to_edge = 2, clamp = 4, ["repeat"] = 6, mirrored_repeat = 8 }
local FILTER_BITS, NORMALIZED_BIT = { nearest = 0x10, linear = 0x20 }, 1

---A runtime does not tell which work-group it chooses. Most fill the first dimension first.
---@param launch hmem.BoundLaunch
---@return integer[]
function simulated.group_of(launch)
  if launch.options.group then
    return launch.options.group --[[@as integer[] ]]
  end
  local room = math.min(USUAL_GROUP_ITEMS, launch.kernel.max_group)
  return lists.map(launch.options.global --[[@as integer[] ]], function(size)
    local side = room
    while size % side ~= 0 do
      side = side - 1
    end
    room = room // side
    return side
  end)
end

---@param options hmem.SamplerOptions
---@return string
local function sampler_bytes(options)
  local bits = ADDRESS_BITS[options.address or "clamp_to_edge"]
    | FILTER_BITS[options.filter or "nearest"]
  if options.normalized then
    bits = bits | NORMALIZED_BIT
  end
  return string.pack("I8", bits)
end

---@param instance hmem.Instance
---@param launch hmem.BoundLaunch
---@param index integer
---@return string
local function value_bytes(instance, launch, index)
  local given, parameter = launch.declared[index], launch.parameters[index]
  if parameter.kind == "array" then
    return string.pack("T", 0) -- a null pointer
  elseif parameter.kind == "sampler" then
    return sampler_bytes(given)
  elseif type(given) == "table" and given.raw_bytes then
    return text.from_hex(given.raw_bytes)
  end
  local holder <close> = instance.device:array(assert(launch.kernel:type(index)), 1, "host")
  return holder:write({ launch.arguments[index] }):tobytes()
end

---@param instance hmem.Instance
---@param launch hmem.BoundLaunch
---@param index integer
---@return hmem.SimulatedArgument
local function argument_of(instance, launch, index)
  local given, bound = launch.declared[index], launch.arguments[index]
  local kind, name = launch.parameters[index].kind, launch.parameters[index].name
  if type(given) == "userdata" or kind == "opaque" then
    errors.unsupported("the simulator cannot be given the argument %s", name)
  elseif kind == "scratch" then
    return { kind = kind, name = name, bytes = expression.sizes(given, launch.variables, name)[1] }
  elseif kind == "image" or kind == "array" and bound then
    local argument = { kind = kind, name = name, bytes = bound.bytes }
    if kind == "image" then
      argument.image = images.description(bound)
      bound = instance:own(instance:snapshot(instance.slot_of[given]))
    end
    argument.contents = instance:own(bound:as "uchar")
    return argument
  end
  return { kind = "value", name = name, value = value_bytes(instance, launch, index) }
end

---A launch, with what its arrays hold now.
---@param instance hmem.Instance
---@param launch hmem.BoundLaunch
---@return hmem.SimulatedLaunch
function simulated.launch(instance, launch)
  local arguments = {}
  for i in ipairs(launch.parameters) do
    arguments[i] = argument_of(instance, launch, i)
  end
  return {
    source = programs.text(instance.program)
      or errors.unsupported "the simulator needs OpenCL C, and this is SPIR-V",
    options = core.program_details(instance.program).options,
    kernel = signature.as_written(launch.kernel.name),
    arguments = arguments,
    global = launch.options.global --[[@as integer[] ]],
    group = simulated.group_of(launch),
    offset = launch.options.offset --[[@as integer[]? ]],
  }
end

---Visits each launch while the arrays hold what it finds in them. The device runs those before it.
---@param instance hmem.Instance with its first contents
---@param visit fun(launch: hmem.BoundLaunch, index: integer)
function simulated.each(instance, visit)
  for i, launch in ipairs(instance.launches) do
    visit(launch, i)
    if instance.launches[i + 1] then
      instance.cache.known_contents = {}
      launch.kernel:launch(launch.options)
    end
  end
end

---The bytes and the operations of all of an instance's launches.
---@param instance hmem.Instance with its first contents
---@return { bytes: integer, flops: integer }
function simulated.work(instance)
  local work = { bytes = 0, flops = 0 }
  simulated.each(instance, function(launch)
    -- The counts do not depend on the hardware model, and NVIDIA's is the quickest to simulate.
    local traffic = count_traffic(simulated.launch(instance, launch), vendors.MODELS.nvidia)
    if traffic.is_partial then
      errors.unsupported "a work-item is too long to follow to its end"
    end
    work.bytes, work.flops = work.bytes + traffic.bytes, work.flops + traffic.flops
  end)
  return work
end

return simulated
