-- The header of NumPy's .npy format, versions 1 to 3.
local errors = require "hmem.base.errors"
local text = require "hmem.base.text"

local npy = {}

npy.MAGIC = "\x93NUMPY"

local MAX_HEADER, MAX_RANK, MAX_BYTES = 1 << 16, 64, 1 << 48

local TYPES = {
  b1 = "uchar",
  i1 = "char",
  u1 = "uchar",
  i2 = "short",
  u2 = "ushort",
  i4 = "int",
  u4 = "uint",
  i8 = "long",
  u8 = "ulong",
  f2 = "half",
  f4 = "float",
  f8 = "double",
}

local NATIVE = string.pack("=I2", 1):byte() == 1 and "<" or ">"

---@class hmem.NpyHeader
---@field type string OpenCL C's name for it
---@field dtype string NumPy's, such as "<f4"
---@field shape integer[]
---@field bytes integer of the data
---@field offset integer where the data starts
---@field encoding { boolean: boolean, swapped: boolean, column_major: boolean }

---@param tuple string what is between the parentheses
---@param size integer of an element
---@return integer[]? shape
---@return integer|string bytes or the fault
local function parse_shape(tuple, size)
  local shape, bytes, extent = {}, size, size
  for item in text.trim(tuple):gsub(",$", ""):gmatch "[^,]*" do
    local digits = text.trim(item):match "^(%d+)L?$" -- Python 2 wrote 3L
    if digits then
      local length = tonumber(digits) --[[@as integer]]
      if #shape == MAX_RANK or length > MAX_BYTES // extent then
        return nil, "its shape is too large"
      end
      shape[#shape + 1], bytes, extent = length, bytes * length, extent * math.max(length, 1)
    elseif tuple:find "%S" then
      return nil, "its header has a malformed shape"
    end
  end
  return shape, bytes
end

---Reads the start of a file, of which 64 KiB and 12 bytes are always enough.
---@param start string
---@return hmem.NpyHeader?
---@return string? fault
function npy.parse_header(start)
  if start:sub(1, 6) ~= npy.MAGIC then
    return nil,
      start:sub(1, 2) == "PK" and "it is an .npz archive; save one array with numpy.save"
        or "it is not a .npy file"
  elseif #start < 12 then
    return nil, "it is truncated in its header"
  end
  local version = start:byte(7)
  if version < 1 or version > 3 then
    return nil, ("it has format version %d, where 1 to 3 are known"):format(version)
  end
  local length, first = string.unpack(version == 1 and "<I2" or "<I4", start, 9)
  if length > MAX_HEADER then
    return nil, "its header is longer than 64 KiB"
  elseif #start < first - 1 + length then
    return nil, "it is truncated in its header"
  end
  local header = start:sub(first, first - 1 + length):gsub('"', "'"):gsub("%s+", " ")
  local dtype = header:match "'descr' ?: ?'([^']*)'"
  local order = header:match "'fortran_order' ?: ?(%a+)"
  local tuple = header:match "'shape' ?: ?%(([^()]*)%)"
  if header:match "'descr' ?: ?[%[(]" then
    return nil, "its dtype is structured; only booleans, integers and 16- to 64-bit floats load"
  elseif not dtype or not tuple or (order ~= "True" and order ~= "False") then
    return nil, "its header is malformed"
  end
  local endian, code = dtype:match "^([<>|=]?)(.*)$"
  if not TYPES[code] then
    return nil,
      ("its dtype is %s; only booleans, integers and 16- to 64-bit floats load"):format(
        text.printable(dtype:sub(1, 40))
      )
  end
  local shape, bytes = parse_shape(tuple, tonumber(code:sub(2)) --[[@as integer]])
  if not shape then
    return nil, bytes --[[@as string]]
  end
  local swapped = (endian == "<" or endian == ">") and endian ~= NATIVE
  return {
    type = TYPES[code],
    dtype = dtype,
    shape = shape,
    bytes = bytes --[[@as integer]],
    offset = first - 1 + length,
    encoding = { boolean = code == "b1", swapped = swapped, column_major = order == "True" },
  }
end

---Reads and checks the header, and leaves the file at its data.
---@param file file*
---@param size integer
---@param path string
---@return hmem.NpyHeader
function npy.read_header(file, size, path)
  file:seek "set"
  local header, fault = npy.parse_header(file:read(MAX_HEADER + 12) or "")
  if header and size - header.offset < header.bytes then
    fault = ("it is truncated: its shape needs %d bytes of data, and it has %d"):format(
      header.bytes,
      size - header.offset
    )
  end
  if fault then
    errors.input("cannot load %s: %s", path, fault)
  end
  ---@cast header hmem.NpyHeader
  file:seek("set", header.offset)
  return header
end

---@param scalar string
---@param shape integer[]
---@return string
function npy.format_header(scalar, shape)
  local dtype
  for code, name in pairs(TYPES) do
    if name == scalar and code ~= "b1" then
      dtype = (code:sub(2) == "1" and "|" or NATIVE) .. code
    end
  end
  local tuple = text.join(shape) .. (#shape == 1 and "," or "")
  local header = ("{'descr': '%s', 'fortran_order': False, 'shape': (%s), }"):format(dtype, tuple)
  -- The data starts at a multiple of 64 bytes.
  return npy.MAGIC
    .. "\1\0"
    .. string.pack("<s2", header .. (" "):rep(-(#header + 11) % 64) .. "\n")
end

return npy
