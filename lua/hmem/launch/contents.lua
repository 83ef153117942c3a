-- The first contents of arrays and the files of expected ones, and a cache that keeps them for all
-- the variants of a scenario.
local REALS = require "hmem.device.reals"
local array_files = require "hmem.device.array_files"
local checks = require "hmem.run.check"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local expression = require "hmem.launch.expression"
local integers = require "hmem.base.integers"
local text = require "hmem.base.text"

local contents = {}

---The plain numbers to load a file as, if its elements are to be put together from those.
---@param path string
---@param element hmem.Type
---@return string?
local function flat_type(path, element)
  local stored = array_files.inspect(path).type
  local holds_numbers = type(stored) == "string" and not stored:find "%d"
  if not element.scalar and stored == "uchar" then
    return "uchar"
  elseif holds_numbers and element.lanes ~= 1 and element.lanes ~= 3 then
    return element.scalar
  end
end

---A file as an array of that type. Numbers are converted, and fill the lanes of vectors in order.
---A struct takes a structured file, or a file of bytes.
---@param device hmem.Device
---@param path string
---@param element? hmem.Type by default, the file's own
---@return hmem.Array
function contents.load(device, path, element)
  if array_files.is_raw(path) then
    return device:load(path, { type = element or "uchar", memory = "host" })
  end
  local flat = element and flat_type(path, element)
  if not (element and flat) then
    return device:load(path, { type = element, memory = "host" })
  end
  local values <close> = device:load(path, { type = flat, memory = "host" })
  if values.bytes % element.size ~= 0 then
    errors.input("the %d values of %s make no array of %s", #values, path, element.name)
  end
  local shape = values.shape
  if shape[2] and table.remove(shape) * values.element.size == element.size then
    return values:as(element, shape)
  end
  return values:as(element)
end

---@param options table|boolean
---@param variables hmem.Variables
---@return table
local function random_options(options, variables)
  local resolved = {}
  if options == true then
    return resolved
  end
  for name, value in
    pairs(options --[[@as table]])
  do
    if name == "distribution" then
      resolved[name] = value
    else
      resolved[name] = expression.resolve(value, variables)
    end
  end
  return resolved
end

local RAMP_BLOCK = 4096

---@param array hmem.Array
---@param step number
local function write_ramp(array, step)
  for first = 1, #array, RAMP_BLOCK do
    local block = {}
    for i = 1, math.min(RAMP_BLOCK, #array - first + 1) do
      block[i] = (first + i - 2) * step
    end
    array:write(block, first)
  end
end

---Fills an output with large values of both signs, which would change a minimum or a maximum that
---wrongly starts from them. All the reals have the same magnitude, so that those which stay
---unwritten do not set the scale of the comparison.
---@param array hmem.Array
---@param seed integer
local function scramble(array, seed)
  if REALS[array.element.scalar] then
    array:random(seed, { min = 60000, max = 60000, signed = true }) -- a half can hold it
  elseif array.element.scalar then
    array:random(seed)
  else
    checks.poison(array)
  end
end

---Arrays that outlive the cases, as each case is opened many times.
---@class hmem.ContentCache
---@field device hmem.Device
---@field kept table<any, hmem.Array>
---@field lent table<hmem.Array, boolean>
---@field known_contents table<any, hmem.Array> what an array was found to hold since its last launch
---@field refuses_guards? boolean
---@field room integer how many more bytes of the device's memory the cache may use
local Cache = {}
Cache.__index = Cache

-- The rest of the device's memory is for the cases themselves.
local SHARE_OF_DEVICE = 8

---@param device hmem.Device
---@return hmem.ContentCache
function contents.cache(device)
  local room = device.global_bytes // SHARE_OF_DEVICE
  local self = { device = device, kept = {}, lent = {}, known_contents = {}, room = room }
  return setmetatable(self, Cache)
end

function Cache:close()
  for _, array in pairs(self.kept) do
    array:close()
  end
end
Cache.__close = Cache.close

---@param key any
---@param make fun(): hmem.Array
---@return hmem.Array
function Cache:keep(key, make)
  if not self.kept[key] then
    self.kept[key] = make()
    core.leave_scope(self.kept[key])
  end
  return self.kept[key]
end

---@param purpose string|number
---@param element hmem.Type
---@param shape integer[]
---@return string
local function key_of(purpose, element, shape)
  return text.join({ purpose, element.name, element.size, table.unpack(shape) }, "\0")
end

---@param path string
---@param element? hmem.Type
---@return hmem.Array
function Cache:file(path, element)
  local key = path
  if element then
    key = key_of(path, element, {})
  end
  return self:keep(key, function()
    return contents.load(self.device, path, element)
  end)
end

---@param element hmem.Type
---@param shape integer[]
---@param value number
---@return hmem.Array
function Cache:filled(element, shape, value)
  return self:keep(key_of("all " .. value, element, shape), function()
    local made = self.device:array(element, shape, "host")
    made:as("uchar"):fill(0):close() -- padding too, and pointers, which take no number
    if value ~= 0 then
      made:fill(value)
    end
    return made
  end)
end

---@param array hmem.Array
---@param memory string
---@return hmem.Array
local function copy_of(array, memory)
  return (array.device:array(array.element, array.shape, memory):copy(array))
end

---@param bytes integer
---@return boolean
function Cache:take_room(bytes)
  if bytes > self.room then
    return false
  end
  self.room = self.room - bytes
  return true
end

---A host array's copy in a buffer. Copying from there leaves nothing for a timed launch to upload.
---@param array hmem.Array
---@return hmem.Array
function Cache:on_device(array)
  return self:keep(array, function()
    return copy_of(array, "buffer")
  end)
end

---A host array's copy in a buffer if there is room, and else the array. A CPU needs no copy.
---@param array hmem.Array
---@return hmem.Array
function Cache:near_device(array)
  if self.device.type ~= "cpu" and (self.kept[array] or self:take_room(array.bytes)) then
    return self:on_device(array)
  end
  return array
end

---@param array hmem.Array
---@return hmem.Array # a copy of what it holds now, on the device if there is room
function Cache:keep_copy(array)
  return self:keep({}, function()
    local saves_transfers = self.device.type ~= "cpu" and self:take_room(array.bytes)
    return copy_of(array, saves_transfers and "buffer" or "host")
  end)
end

---Lends an array that checked runs share, as new memory is slow to allocate and to touch. Closing the
---loan gives it back.
---@param name string
---@param element hmem.Type
---@param shape integer[]
---@param memory string
---@return hmem.Array? array nil if there is none to be had
---@return { close: fun() }? loan
function Cache:lend(name, element, shape, memory)
  local key, is_guarding =
    key_of(name .. " " .. memory, element, shape), checks.is_guarding(self.device)
  -- Lent arrays have guard zones. If a checked run is going without zones, the driver must have
  -- refused them, so nothing is lent from then on.
  self.refuses_guards = self.refuses_guards or checks.is_watching(self.device) and not is_guarding
  local may_have = self.kept[key]
    or is_guarding and self:take_room(element.size * integers.product(shape))
  if self.refuses_guards or not may_have then
    return nil
  end
  local array = self:keep(key, function()
    return self.device:array(element, shape, memory)
  end)
  if self.lent[array] then
    return nil
  end
  self.lent[array] = true
  local function give_back()
    self.lent[array] = nil
  end
  return array, { close = give_back }
end

---Made-up contents. Variants share them, so that all of them work on the same data.
---@param array hmem.DeclaredArray
---@param element hmem.Type
---@param shape integer[]
---@param variables hmem.Variables
---@return hmem.Array
function Cache:generated(array, element, shape, variables)
  return self:keep(key_of(array.seed, element, shape), function()
    local made, values = self.device:array(element, shape, "host"), array.values
    if array.random then
      made:random(array.seed, random_options(array.random, variables))
    elseif array.is_scrambled then
      scramble(made, array.seed)
    elseif array.ramp then
      write_ramp(made, expression.resolve(array.ramp, variables))
    elseif array.fill then
      made:fill(expression.resolve(array.fill, variables))
    elseif type(values) == "function" then
      made:write(values(variables))
    elseif values then
      made:write(values)
    else
      checks.poison(made)
    end
    return made
  end)
end

return contents
