-- Arrays to and from .npy and raw binary files.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local npy = require "hmem.device.npy"
local text = require "hmem.base.text"
local validate = require "hmem.base.validate"

local array_files = {}

local BLOCK_BYTES = 4 << 20

---A .npy file's element type and shape, without loading it.
---@param path string
---@return { type: string, dtype: string, shape: integer[] }
function array_files.inspect(path)
  validate.type(path, "string", "the path")
  local file <close>, size = files.open(path)
  local header = npy.read_header(file, size, path)
  return { type = header.type, dtype = header.dtype, shape = header.shape }
end

---Fills a new array, and frees it at once if that fails.
---@param array hmem.Array
---@param path string
---@param fill fun()
---@return hmem.Array
local function filled(array, path, fill)
  local ok, problem = errors.try(fill)
  if not ok then
    array:close()
    problem.cause = ("cannot load %s: %s"):format(path, problem.cause)
    errors.rethrow(problem)
  end
  return array
end

---@class hmem.LoadOptions
---@field memory? string
---@field type? string|hmem.Type what a raw file holds, or what a .npy file's values become
---@field shape? integer|integer[]

---@param device hmem.Device
---@param file file*
---@param size integer
---@param path string
---@param options hmem.LoadOptions
---@return hmem.Array
local function load_npy(device, file, size, path, options)
  local header = npy.read_header(file, size, path)
  local shape = options.shape
  if
    shape and text.join(type(shape) == "table" and shape or { shape }) ~= text.join(header.shape)
  then
    errors.input("cannot load %s: its shape is (%s)", path, text.join(header.shape))
  end
  local array = device:array(options.type or header.type, header.shape, options.memory)
  return filled(array, path, function()
    if array.element.lanes ~= 1 then
      errors.misuse(
        "a .npy file loads as scalars, not %s; convert afterwards with array:as",
        array.type
      )
    end
    core.decode(array, file, assert(core.builtin_type(header.type)), header.encoding)
  end)
end

---@param device hmem.Device
---@param file file*
---@param size integer
---@param path string
---@param options hmem.LoadOptions
---@return hmem.Array
local function load_raw(device, file, size, path, options)
  local sample <close> = device:array(options.type, 0, "host")
  local element = sample.element
  local array = device:array(element, options.shape or size // element.size, options.memory)
  return filled(array, path, function()
    if array.bytes ~= size then
      errors.input("its %d bytes are not the %d of %d %s", size, array.bytes, #array, element.name)
    end
    local step = math.max(BLOCK_BYTES // element.size, 1)
    file:seek "set"
    for first = 1, #array, step do
      local wanted = math.min(step, #array - first + 1) * element.size
      local block = file:read(wanted) or ""
      if #block < wanted then
        errors.input "it is truncated"
      end
      array:write(block, first)
    end
  end)
end

---@param device hmem.Device
---@param path string
---@param memory? string|hmem.LoadOptions
---@param options? hmem.LoadOptions|string
---@return hmem.Array
function array_files.load(device, path, memory, options)
  core.device_owned(device)
  validate.type(path, "string", "the path")
  validate.type(memory, "string|table|nil", "the memory kind")
  options = type(memory) == "table" and memory
    or type(options) == "string" and { type = options }
    or options
    or {}
  validate.fields(
    options,
    { memory = "string|nil", type = "string|userdata|nil", shape = "integer|table|nil" },
    "load"
  )
  options = {
    memory = type(memory) == "string" and memory or options.memory,
    type = options.type,
    shape = options.shape,
  }
  local file <close>, size = files.open(path)
  local start = file:read(#npy.MAGIC) or ""
  if start == npy.MAGIC or path:lower():match "%.np[yz]$" then
    return load_npy(device, file, size, path, options)
  elseif not options.type then
    errors.input("cannot load %s: it is not a .npy file; for raw binary, give its type", path)
  end
  return load_raw(device, file, size, path, options)
end

---Writes .npy, or the bare bytes to a path that ends in .raw or .bin.
---@param array hmem.Array
---@param path string
---@return hmem.Array
function array_files.save(array, path)
  core.check_array(array)
  validate.type(path, "string", "the path")
  local element, shape = array.element, array.shape
  local raw = path:lower():match "%.raw$" or path:lower():match "%.bin$"
  if not raw and not element.scalar then
    errors.misuse("a .npy file cannot hold %s; save its bytes to a .raw or .bin file", element.name)
  end
  shape[#shape + 1] = element.lanes ~= 1 and element.lanes or nil
  -- A three-lane vector takes the room of four.
  local unpadded = not raw
    and element.lanes == 3
    and ("(%s)%s"):format(("."):rep(element.size // 4 * 3), ("."):rep(element.size // 4))
  files.replace(path, function(write)
    write(raw and "" or npy.format_header(element.scalar, shape))
    local step = math.max(BLOCK_BYTES // element.size, 1)
    for first = 1, #array, step do
      local block = array:tobytes(first, math.min(step, #array - first + 1))
      write(unpadded and block:gsub(unpadded, "%1") or block)
    end
  end)
  return array
end

return array_files
