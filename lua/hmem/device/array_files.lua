-- Arrays to and from .npy, .npz and raw binary files.
local core = require "hmem.core"
local dtype = require "hmem.device.dtype"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local lists = require "hmem.base.lists"
local npy = require "hmem.device.npy"
local npz = require "hmem.device.npz"
local text = require "hmem.base.text"
local validate = require "hmem.base.validate"

local array_files = {}

local BLOCK_BYTES = 4 << 20

---The arrays that came from files of complex numbers, and so are saved as such.
---@type table<hmem.Array, boolean>
local complex = setmetatable({}, { __mode = "k" })

---@param path string
---@return boolean
function array_files.is_raw(path)
  return path:lower():find "%.bin$" ~= nil or path:lower():find "%.raw$" ~= nil
end

---Opens a file, or one array of an .npz archive.
---@param path string
---@return file*
---@return integer size
local function open(path)
  validate.type(path, "string", "the path")
  local archive, name = npz.split(path)
  if archive then
    return npz.open(archive, name)
  end
  return files.open(path)
end

---A .npy file's element type and shape, without loading it.
---@param path string
---@return { type: string|hmem.Type, dtype: string, shape: integer[] }
function array_files.inspect(path)
  local file <close>, size = open(path)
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

---In a file of numbers, the items of a list and the lanes of a vector are more axes.
---@param element hmem.Type
---@return integer[] axes
---@return hmem.Type? innermost the scalar or the vector that it is made of; nil for a struct
local function inner_axes(element)
  local axes, layout = {}, element.layout
  while layout.element do
    axes[#axes + 1], layout = layout.count, layout.element
  end
  local innermost = type(layout) == "string" and core.builtin_type(layout)
  if not innermost then
    return {}, nil
  elseif innermost.lanes > 1 then
    axes[#axes + 1] = innermost.lanes
  end
  return axes, innermost
end

---The shape of an array whose elements each take `count` numbers from the last axes of a file.
---@param file_shape integer[]
---@param element hmem.Type
---@param count integer
---@param path string
---@return integer[]
local function outer_shape(file_shape, element, count, path)
  local shape, axes, innermost = lists.append({}, file_shape), inner_axes(element)
  local fits, wanted
  if innermost then
    fits, wanted = true, text.join(axes)
    for axis = #axes, 1, -1 do
      fits = fits and table.remove(shape) == axes[axis]
    end
  else
    local taken = 1
    while taken < count and shape[1] do
      taken = taken * table.remove(shape)
    end
    fits, wanted = taken == count and count > 0, ("the %d numbers of one"):format(count)
  end
  if not fits then
    local fault = "cannot load %s as %s: its shape is (%s), which does not end in %s"
    errors.input(fault, path, element.name, text.join(file_shape), wanted)
  end
  return shape
end

---In column-major order the numbers of one element lie far apart. This brings them together.
---@param device hmem.Device
---@param file file*
---@param header hmem.NpyHeader of a file of numbers
---@return file* # the same numbers in row-major order, with no header
local function in_row_order(device, file, header)
  local numbers <close> = device:array(header.type, header.shape, "host")
  local as_stored = { size = header.record.size, scalar = header.record.scalar }
  core.decode(numbers, file, dtype.moves(as_stored, numbers.element), as_stored.size, true)
  local copy, step = assert(io.tmpfile()), BLOCK_BYTES // as_stored.size
  for first = 1, #numbers, step do
    assert(copy:write(numbers:tobytes(first, math.min(step, #numbers - first + 1))))
  end
  copy:seek "set"
  return copy
end

---@param device hmem.Device
---@param file file*
---@param size integer
---@param path string
---@param options hmem.LoadOptions
---@return hmem.Array
local function load_npy(device, file, size, path, options)
  local header = npy.read_header(file, size, path)
  local record, element = header.record, core.element_type(device, options.type or header.type)
  local shape, moves, count = header.shape, nil, 1
  if record.scalar then
    moves, count = dtype.moves_in_order(record, element)
    shape = outer_shape(header.shape, element, count, path)
  end
  local stated = options.shape --[[@as any]]
  if type(stated) == "number" then
    stated = { stated }
  end
  if stated and text.join(stated) ~= text.join(shape) then
    errors.input("cannot load %s: its shape is (%s)", path, text.join(shape))
  end
  local array = device:array(element, shape, options.memory)
  complex[array] = record.complex and (element.name == "float2" or element.name == "double2")
  return filled(array, path, function()
    moves = moves or dtype.moves(record, element)
    if header.column_major and count > 1 then
      local rows <close> = in_row_order(device, file, header)
      core.decode(array, rows, moves, count * record.size, false)
    else
      core.decode(array, file, moves, count * record.size, header.column_major)
    end
    if not file:close() then
      errors.input "its compressed data is damaged"
    end
  end)
end

---@param device hmem.Device
---@param file file*
---@param size integer
---@param path string
---@param options hmem.LoadOptions
---@return hmem.Array
local function load_raw(device, file, size, path, options)
  local element, byte = core.element_type(device, options.type), core.builtin_type "uchar"
  local array = device:array(element, options.shape or size // element.size, options.memory)
  return filled(array, path, function()
    if array.bytes ~= size then
      errors.input("its %d bytes are not the %d of %d %s", size, array.bytes, #array, element.name)
    end
    local all_bytes = { from = 0, to = 0, count = element.size, stored = byte, wanted = byte }
    core.decode(array, file, { all_bytes }, element.size, false)
  end)
end

---Takes load(path, options), load(path, memory, options) and load(path, memory, type).
---@param memory? string|hmem.LoadOptions
---@param options? hmem.LoadOptions|string
---@return hmem.LoadOptions
local function load_options(memory, options)
  validate.type(memory, "string|table|nil", "the memory kind")
  if type(memory) == "table" then
    memory, options = nil, memory
  elseif type(options) == "string" then
    options = { type = options }
  end
  options = options or {}
  validate.fields(
    options,
    { memory = "string|nil", type = "string|userdata|nil", shape = "integer|table|nil" },
    "load"
  )
  return { memory = memory or options.memory, type = options.type, shape = options.shape }
end

---@param device hmem.Device
---@param path string
---@param memory? string|hmem.LoadOptions
---@param options? hmem.LoadOptions|string
---@return hmem.Array
function array_files.load(device, path, memory, options)
  core.device_owned(device)
  options = load_options(memory, options)
  local file <close>, size = open(path)
  local archive = npz.split(path)
  files.note_input(archive or path)
  local is_npy = archive ~= nil or path:lower():find "%.npy$" ~= nil
  if not is_npy then
    is_npy = file:read(#npy.MAGIC) == npy.MAGIC
    file:seek "set"
  end
  if is_npy then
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
  local element = array.element
  local axes, innermost = inner_axes(element)
  if as_complex and element.name ~= "float2" and element.name ~= "double2" then
    errors.misuse("complex numbers are float2 or double2, not %s", element.name)
  elseif as_complex or element.fields then
    return npy.format_header(element, array.shape)
  elseif not innermost then
    errors.misuse("a .npy file cannot hold %s; save its bytes to a .raw or .bin file", element.name)
  end
  ---@cast innermost hmem.Type
  return npy.format_header(innermost.scalar, lists.append(array.shape, axes))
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
  local as_complex = options.complex
  if as_complex == nil then
    as_complex = complex[array]
  end
  local element, header, padded_vector = array.element, "", nil
  if not array_files.is_raw(path) then
    header = npy_header(array, as_complex)
    local _, innermost = inner_axes(element)
    if innermost and innermost.lanes == 3 then -- the file has no fourth lane
      local lane = ("."):rep(innermost.size // 4)
      padded_vector = ("(%s)%s"):format(lane:rep(3), lane)
    end
  end
  files.replace(path, function(write)
    write(header)
    local step = math.max(BLOCK_BYTES // element.size, 1)
    for first = 1, #array, step do
      local block = array:tobytes(first, math.min(step, #array - first + 1))
      if padded_vector then
        block = block:gsub(padded_vector, "%1")
      end
      write(block)
    end
  end)
  return array
end

return array_files
