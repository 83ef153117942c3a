-- A variant made real on a device: its program built, its arrays filled and its kernels bound.
local checks = require "hmem.run.check"
local contents = require "hmem.launch.contents"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local expression = require "hmem.launch.expression"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local text = require "hmem.base.text"
local workloads = require "hmem.launch.workload"

---@class hmem.BoundLaunch
---@field declared hmem.DeclaredLaunch
---@field kernel hmem.Kernel
---@field parameters hmem.Parameter[]
---@field options hmem.LaunchOptions
---@field variables hmem.Variables

---One allocation.
---@class hmem.Slot
---@field declared hmem.DeclaredArray
---@field variables hmem.Variables those of the first launch that takes it
---@field element? hmem.Type that of the first parameter that takes it
---@field uses integer how many arguments it is
---@field bound_bytes integer the sum of their sizes
---@field writable? boolean a launch may write it
---@field live hmem.Array|hmem.Image
---@field start? hmem.Array its first contents, on the host; an output has none

---@class hmem.Instance
---@field variant hmem.Variant
---@field device hmem.Device
---@field program hmem.Program
---@field launches hmem.BoundLaunch[]
---@field slots hmem.Slot[]
---@field slot_of table<string, hmem.Slot> by the name of the array, or of a view of it
---@field owned hmem.Object[]
local Instance = {}
Instance.__index = Instance

function Instance:__close()
  for i = #self.owned, 1, -1 do
    self.owned[i]:close()
  end
end

---@generic T
---@param object T
---@return T
function Instance:own(object)
  table.insert(self.owned, object)
  return object
end

---Builds the program. Instance:prepare does the rest, so that the two can fail differently.
---@param variant hmem.Variant
---@param device hmem.Device
---@return hmem.Instance
function Instance.build(variant, device)
  local self =
    { variant = variant, device = device, launches = {}, slots = {}, slot_of = {}, owned = {} }
  setmetatable(self, Instance)
  local spec = variant:program()
  -- A short name reads better in the compiler's log, and the driver's cache goes by it too.
  if paths.script_directories()[1] == "." and paths.directory(spec.file) == core.real_path "." then
    spec.file = paths.base(spec.file)
  end
  self.program = self:own(device:program(spec))
  return self
end

---A variant's file may have renamed its only kernel.
---@param name string
---@return string
function Instance:kernel_name(name)
  local variant, names = self.variant, self.program:kernels()
  local is_alone = not (names[2] or variant.workload.launches[2] or variant.workload.name)
  return is_alone and variant.params.source ~= variant.sources.original and names[1] or name
end

---@param declared hmem.DeclaredLaunch
---@return hmem.BoundLaunch
function Instance:plan_launch(declared)
  local kernel = self:own(self.program:kernel(self:kernel_name(declared.kernel)))
  local geometry, parameters =
    self.variant:geometry(declared, kernel.required_group), kernel:parameters()
  if #declared ~= #parameters then
    errors.misuse(
      "%s takes %d arguments, and the launch gives %d",
      kernel.name,
      #parameters,
      #declared
    )
  end
  for d, side in ipairs(not kernel.uneven_groups and geometry.group or {}) do
    if geometry.global[d] % side ~= 0 then
      errors.unsupported(
        "the launch of %s is `exact`, and its size %d is no multiple of the work-group's %d",
        kernel.name,
        geometry.global[d],
        side
      )
    end
  end
  return {
    declared = declared,
    kernel = kernel,
    parameters = parameters,
    options = { global = geometry.global, group = geometry.group, offset = geometry.offset },
    variables = geometry.variables,
  }
end

---@param parameter hmem.Parameter
---@return boolean
local function takes_memory(parameter)
  return parameter.kind == "array" or parameter.kind == "image"
end

---Finds how the launches use each allocation.
function Instance:find_uses()
  for _, array in ipairs(self.variant.workload.arrays) do
    local slot = self.slot_of[array.view] or { declared = array, uses = 0, bound_bytes = 0 }
    self.slot_of[array.name], self.slots[#self.slots + 1] = slot, not array.view and slot or nil
  end
  for _, launch in ipairs(self.launches) do
    for i, parameter in ipairs(launch.parameters) do
      local name = takes_memory(parameter) and launch.declared[i]
      local slot = self.slot_of[name]
      if slot then
        slot.element = slot.element or name == slot.declared.name and launch.kernel:type(i) or nil
        slot.variables, slot.uses = slot.variables or launch.variables, slot.uses + 1
        slot.writable = slot.writable or not parameter.const
      elseif name then
        errors.misuse(
          "the argument %s of %s takes an array's name, not %s%s",
          parameter.name,
          launch.kernel.name,
          name,
          text.suggest(name, lists.sorted_keys(self.slot_of))
        )
      end
    end
  end
end

---`hmem new` replaces this, to put margins around the arrays.
---@param element hmem.Type
---@param shape integer[]
---@param memory string
---@return hmem.Array
function Instance:new_array(element, shape, memory)
  return self:own(self.device:array(element, shape, memory))
end

---@param element hmem.Type
---@param shape integer[]
---@param declared table|boolean the options of dev:image, where `buffer` may be true
---@return hmem.Image
function Instance:new_image(element, shape, declared)
  local options = {}
  for name, value in
    pairs(declared == true and {} or declared --[[@as table]])
  do
    options[name] = name == "buffer"
        and value == true
        and self:own(self.device:array(element, shape))
      or value
  end
  return self:own(self.device:image(element, shape, options))
end

---@param slot hmem.Slot
---@param cache hmem.ContentCache
---@param memory string
function Instance:allocate(slot, cache, memory)
  local array = slot.declared
  local variables = slot.variables or self.launches[1].variables
  local element = array.type and self.program:type(array.type) or slot.element
  local shape = array.shape
    and expression.sizes(array.shape, variables, "the shape of " .. array.name)
  local path = array.file or not shape and array.shape_file
  if path then
    local loaded = cache:file(path, element)
    element, shape = loaded.element, shape or loaded.shape
    if #loaded ~= contents.count(shape) then
      errors.misuse(
        "%s has %d elements, and %s has %d",
        array.name,
        contents.count(shape),
        path,
        #loaded
      )
    end
    slot.start = array.file and loaded
  elseif not element then
    errors.misuse("the array %s needs a `type`", array.name)
  end
  ---@cast element hmem.Type
  ---@cast shape integer[]
  -- The runner poisons outputs that are arrays. An image gets its poison as contents.
  if not slot.start and (workloads.contents_of(array) or array.image) then
    slot.start = cache:generated(array, element, shape, variables)
  end
  slot.live = array.image and self:new_image(element, shape, array.image)
    or self:new_array(element, shape, array.memory or memory)
  if slot.start then
    slot.live:copy(slot.start)
  end
end

---What a pointer or an image parameter is given.
---@param launch hmem.BoundLaunch
---@param index integer
---@return hmem.Array|hmem.Image
function Instance:memory_argument(launch, index)
  local name = launch.declared[index]
  local array, slot = self.variant.workload.by_name[name], self.slot_of[name]
  local live, wanted = slot.live, launch.kernel:type(index)
  -- Memory that is mere bytes, or that several parameters share, is whatever each declares.
  local is_untyped = array.view or live.type == "uchar" or slot.uses > 1
  if array.image or not array.view and not (is_untyped and wanted and wanted.name ~= live.type) then
    return live
  end
  ---@cast live hmem.Array
  local offset = expression.sizes(array.offset or 0, launch.variables, "the offset of " .. name)[1]
  local bytes = array.bytes
      and expression.sizes(array.bytes, launch.variables, "the bytes of " .. name)[1]
    or live.bytes - offset
  if bytes < 0 or offset + bytes > live.bytes then
    errors.misuse("the view %s ends past the %d bytes of %s", name, live.bytes, array.view)
  end
  bytes = bytes - bytes % (wanted and wanted.size or 1)
  local raw <close> = live:as "uchar"
  local ok, part = errors.try(raw.slice, raw, math.min(offset + 1, #raw), bytes)
  if not ok and part.kind == "misuse" then -- a sub-buffer that this device cannot align
    errors.unsupported("%s: %s", name, part.cause)
  elseif not ok then
    errors.rethrow(part)
  end
  return self:own(self:own(part):as(wanted or "uchar"))
end

---@param hex any
---@return userdata
local function raw_bytes(hex)
  if type(hex) ~= "string" or #hex % 2 == 1 or hex:find "%X" then
    errors.misuse "`raw_bytes` takes two hexadecimal digits for each byte"
  end
  return core.bytes((hex:gsub("..", function(pair)
    return string.char(tonumber(pair, 16))
  end)))
end

---An argument is read by its parameter's declaration.
---@param launch hmem.BoundLaunch
---@param index integer
---@return any
function Instance:argument(launch, index)
  local given, parameter = launch.declared[index], launch.parameters[index]
  if not given or type(given) == "userdata" then
    return given
  elseif takes_memory(parameter) then
    local memory, slot = self:memory_argument(launch, index), self.slot_of[given]
    slot.bound_bytes = slot.bound_bytes + memory.bytes
    return memory
  elseif parameter.kind == "scratch" then
    return core.scratch(
      expression.sizes(given, launch.variables, "the bytes of " .. parameter.name)[1]
    )
  elseif parameter.kind == "sampler" then
    return core.sampler(given)
  elseif type(given) == "table" and given.raw_bytes then
    return raw_bytes(given.raw_bytes)
  end
  return expression.resolve(given, launch.variables)
end

---@param cache hmem.ContentCache
---@param memory string
function Instance:prepare(cache, memory)
  for i, declared in ipairs(self.variant.workload.launches) do
    self.launches[i] = self:plan_launch(declared)
  end
  self:find_uses()
  for _, slot in ipairs(self.slots) do
    self:allocate(slot, cache, memory)
  end
  for _, launch in ipairs(self.launches) do
    for i in ipairs(launch.parameters) do
      launch.kernel:set(i, self:argument(launch, i))
    end
  end
end

---Gives every array that a launch may write its first contents again.
function Instance:restart()
  for _, slot in ipairs(self.slots) do
    if not slot.start then
      checks.poison(slot.live --[[@as hmem.Array]])
    elseif slot.writable then
      slot.live:copy(slot.start)
    end
  end
end

function Instance:launch()
  for _, launch in ipairs(self.launches) do
    launch.kernel:launch(launch.options)
  end
end

---A new array with what a slot holds now.
---@param slot hmem.Slot
---@param memory string
---@return hmem.Array
function Instance:snapshot(slot, memory)
  return (self.device:array(slot.live.element, slot.live.shape, memory):copy(slot.live))
end

return Instance
