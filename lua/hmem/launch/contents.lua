-- The first contents of arrays, and the files that hold expected ones, as host arrays.
local array_files = require "hmem.device.array_files"
local checks = require "hmem.run.check"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local expression = require "hmem.launch.expression"
local text = require "hmem.base.text"

local contents = {}

---@param shape integer[]
---@return integer
function contents.count(shape)
  local count = 1
  for _, size in ipairs(shape) do
    count = count * size
  end
  return count
end

---@param path string
---@return boolean
function contents.is_raw(path)
  local ending = path:lower():match "%.(%w+)$"
  return ending == "bin" or ending == "raw"
end

---A file as an array of that type. Numbers are converted, and fill the lanes of vectors in order.
---A struct takes a structured file, or a file of bytes.
---@param device hmem.Device
---@param path string
---@param element? hmem.Type by default, the file's own
---@return hmem.Array
function contents.load(device, path, element)
  if not element or contents.is_raw(path) then
    return device:load(
      path,
      { type = element or contents.is_raw(path) and "uchar" or nil, memory = "host" }
    )
  end
  local stored = array_files.inspect(path).type
  local holds_numbers = type(stored) == "string" and not stored:find "%d"
  local flat = element.scalar and element.lanes ~= 3 and holds_numbers and element.scalar
    or not element.scalar and stored == "uchar" and "uchar"
  if not flat or element.lanes == 1 then
    return device:load(path, { type = element, memory = "host" })
  end
  local values <close> = device:load(path, { type = flat, memory = "host" })
  if values.bytes % element.size ~= 0 then
    errors.input("the %d values of %s make no array of %s", #values, path, element.name)
  end
  local shape = values.shape
  local fills_last_axis = shape[2] and table.remove(shape) * values.element.size == element.size
  return values:as(element, fills_last_axis and shape or nil)
end

---@param options table|boolean
---@param variables hmem.Variables
---@return table
local function random_options(options, variables)
  local resolved = {}
  for name, value in
    pairs(options == true and {} or options --[[@as table]])
  do
    resolved[name] = name == "distribution" and value or expression.resolve(value, variables)
  end
  return resolved
end

---@param array hmem.Array
---@param step number
local function write_ramp(array, step)
  local block = {}
  for first = 1, #array, 4096 do
    for i = 1, 4096 do
      block[i] = first + i - 1 <= #array and (first + i - 2) * step or nil
    end
    array:write(block, first)
  end
end

---Host arrays that outlive the cases, as each case is opened many times.
---@class hmem.ContentCache
---@field device hmem.Device
---@field kept table<string, hmem.Array>
local Cache = {}
Cache.__index = Cache

---@param device hmem.Device
---@return hmem.ContentCache
function contents.cache(device)
  return setmetatable({ device = device, kept = {} }, Cache)
end

---@param key any[]
---@param make fun(): hmem.Array
---@return hmem.Array
function Cache:keep(key, make)
  local name = text.join(key, "\0")
  if not self.kept[name] then
    self.kept[name] = make()
    core.leave_scope(self.kept[name])
  end
  return self.kept[name]
end

---@param path string
---@param element? hmem.Type
---@return hmem.Array
function Cache:file(path, element)
  return self:keep(
    { path, element and element.name or "", element and element.size or "" },
    function()
      return contents.load(self.device, path, element)
    end
  )
end

---Made-up contents. Variants share them, so that all of them work on the same data.
---@param array hmem.DeclaredArray
---@param element hmem.Type
---@param shape integer[]
---@param variables hmem.Variables
---@return hmem.Array
function Cache:generated(array, element, shape, variables)
  return self:keep({ array.seed, element.name, element.size, table.unpack(shape) }, function()
    local made, values = self.device:array(element, shape, "host"), array.values
    if array.random then
      made:random(array.seed, random_options(array.random, variables))
    elseif array.ramp then
      write_ramp(made, expression.resolve(array.ramp, variables))
    elseif array.fill then
      made:fill(expression.resolve(array.fill, variables))
    elseif values then
      made:write(type(values) == "function" and values(variables) or values --[[@as any[] ]])
    else
      checks.poison(made)
    end
    return made
  end)
end

return contents
