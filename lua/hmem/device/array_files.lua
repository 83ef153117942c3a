-- Arrays to and from .npy and raw binary files.
local core = require "hmem.core"
local dtype = require "hmem.device.dtype"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local npy = require "hmem.device.npy"
local text = require "hmem.base.text"
local validate = require "hmem.base.validate"

local array_files = {}

local BLOCK_BYTES = 4 << 20

---The arrays that came from files of complex numbers, and so are saved as such.
---@type table<hmem.Array, boolean>
local complex = setmetatable({}, { __mode = "k" })

---A .npy file's element type and shape, without loading it.
---@param path string
---@return { type: string|hmem.Type, dtype: string, shape: integer[] }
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

---@param array hmem.Array
---@param file file*
---@param header hmem.NpyHeader
local function decode(array, file, header)
  local moves = dtype.moves(header.record, array.element)
  core.decode(array, file, moves, header.record.size, header.column_major)
end

---The pattern of a vector of three, which takes the room of four.
---@param element hmem.Type
---@return string lanes
---@return string padding
local function three_lanes(element)
  return ("."):rep(element.size // 4 * 3), ("."):rep(element.size // 4)
end

---In a file of numbers, the items of a list and the lanes of a vector are more axes.
---@param element hmem.Type
---@return integer[] axes
---@return hmem.Type? innermost the scalar or the vector that it is made of
local function inner_axes(element)
  local axes, layout = {}, element.layout
  while layout.element do
    axes[#axes + 1], layout = layout.count, layout.element
  end
  local innermost = type(layout) == "string" and core.builtin_type(layout) or nil
  axes[#axes + 1] = innermost and innermost.lanes > 1 and innermost.lanes or nil
  return innermost and axes or {}, innermost
end

---Fills an array of vectors or lists from a file of numbers.
---@param array hmem.Array
---@param file file*
---@param header hmem.NpyHeader
---@param innermost hmem.Type
local function decode_items(array, file, header, innermost)
  local padded = innermost.lanes == 3
  local numbers <close> = padded and array.device:array(innermost.scalar, header.shape, "host")
    or array:as(innermost.scalar, header.shape)
  decode(numbers, file, header)
  if padded then
    local vectors <close> = array:as(innermost)
    local lanes, padding = three_lanes(innermost)
    local step = BLOCK_BYTES // innermost.size
    for first = 1, #vectors, step do
      local block = numbers:tobytes(3 * first - 2, 3 * math.min(step, #vectors - first + 1))
      vectors:write(block:gsub(lanes, "%0" .. ("\0"):rep(#padding)), first)
    end
  end
end

---@param device hmem.Device
---@param file file*
---@param size integer
---@param path string
---@param options hmem.LoadOptions
---@return hmem.Array
local function load_npy(device, file, size, path, options)
  local header = npy.read_header(file, size, path)
  local element = core.element_type(device, options.type or header.type)
  local axes, innermost = inner_axes(element)
  local rank = #header.shape - (header.record.scalar and #axes or 0)
  local shape, in_items = table.move(header.shape, 1, rank, 1, {}), rank < #header.shape
  if in_items and (rank < 0 or table.concat(header.shape, ", ", rank + 1) ~= text.join(axes)) then
    local fault = "cannot load %s as %s: its shape is (%s), which does not end in %s"
    errors.input(fault, path, element.name, text.join(header.shape), text.join(axes))
  end
  local stated = options.shape
  if stated and text.join(type(stated) == "table" and stated or { stated }) ~= text.join(shape) then
    errors.input("cannot load %s: its shape is (%s)", path, text.join(shape))
  end
  local array = device:array(element, shape, options.memory)
  complex[array] = header.record.complex and (element.name == "float2" or element.name == "double2")
  return filled(array, path, function()
    local fill = in_items and decode_items or decode
    fill(array, file, header, innermost --[[@as hmem.Type]])
  end)
end

---@param device hmem.Device
---@param file file*
---@param size integer
---@param path string
---@param options hmem.LoadOptions
---@return hmem.Array
local function load_raw(device, file, size, path, options)
  local element = core.element_type(device, options.type)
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
  files.note_input(path)
  local start = file:read(#npy.MAGIC) or ""
  if start == npy.MAGIC or path:lower():match "%.np[yz]$" then
    return load_npy(device, file, size, path, options)
  elseif not options.type then
    errors.input("cannot load %s: it is not a .npy file; for raw binary, give its type", path)
  end
  return load_raw(device, file, size, path, options)
end

---@param array hmem.Array
---@param as_complex? boolean
---@return string
local function npy_header(array, as_complex)
  local element, shape = array.element, array.shape
  local axes, innermost = inner_axes(element)
  if as_complex and element.name ~= "float2" and element.name ~= "double2" then
    errors.misuse("complex numbers are float2 or double2, not %s", element.name)
  elseif as_complex or element.fields then
    return npy.format_header(element, shape)
  elseif not innermost then
    errors.misuse("a .npy file cannot hold %s; save its bytes to a .raw or .bin file", element.name)
  end
  ---@cast innermost hmem.Type
  return npy.format_header(innermost.scalar, table.move(axes, 1, #axes, #shape + 1, shape))
end

---Writes .npy, or the bare bytes to a path that ends in .raw or .bin.
---@param array hmem.Array
---@param path string
---@param options? { complex?: boolean } by default, whether it was loaded from complex numbers
---@return hmem.Array
function array_files.save(array, path, options)
  core.check_array(array)
  validate.type(path, "string", "the path")
  options = options or {}
  validate.fields(options, { complex = "boolean|nil" }, "save")
  local element, header, unpadded = array.element, "", nil
  if not (path:lower():match "%.raw$" or path:lower():match "%.bin$") then
    local _, innermost = inner_axes(element)
    header = npy_header(array, options.complex or options.complex == nil and complex[array])
    unpadded = innermost and innermost.lanes == 3 and ("(%s)%s"):format(three_lanes(innermost))
  end
  files.replace(path, function(write)
    write(header)
    local step = math.max(BLOCK_BYTES // element.size, 1)
    for first = 1, #array, step do
      local block = array:tobytes(first, math.min(step, #array - first + 1))
      write(unpadded and block:gsub(unpadded, "%1") or block)
    end
  end)
  return array
end

return array_files
