-- The header of NumPy's .npy format, versions 1 to 3.
local core = require "hmem.core"
local dtype = require "hmem.device.dtype"
local errors = require "hmem.base.errors"

local npy = {}

npy.MAGIC = "\x93NUMPY"

local MAX_HEADER, MAX_RANK, MAX_BYTES, MAX_NESTING = 1 << 16, 64, 1 << 48, 100

---@class hmem.NpyHeader
---@field type string|hmem.Type OpenCL C's name for it, or a struct with the file's own layout
---@field dtype string NumPy's, such as "<f4"
---@field record hmem.NpyRecord
---@field shape integer[]
---@field bytes integer of the data
---@field offset integer where the data starts
---@field column_major boolean

local CLOSERS = { ["("] = ")", ["["] = "]", ["{"] = "}" }
local WORDS = { True = true, False = false }

---@param header string
---@param position integer of the opening quote
---@return string? value
---@return integer? position after it
local function read_string(header, position)
  local quote = header:sub(position, position)
  local stop = position
  repeat
    local step = header:sub(stop, stop) == "\\" and 2 or 1
    stop = header:find("[\\" .. quote .. "]", stop + step) or 0
  until stop == 0 or header:sub(stop, stop) == quote
  if stop == 0 then
    return nil
  end
  local value = header:sub(position + 1, stop - 1):gsub("\\(.)(%x?%x?)", function(mark, digits)
    return mark == "x" and #digits == 2 and string.char(tonumber(digits, 16)) or mark .. digits
  end)
  return value, stop + 1
end

---Reads one Python literal. A tuple and a list are both a list.
---@param header string
---@param position integer
---@param depth integer
---@return any value nil if it is malformed
---@return integer? position after it
local function read_literal(header, position, depth)
  local start, opener = header:match("^%s*()(.?)", position)
  if opener == "'" or opener == '"' then
    return read_string(header, start)
  elseif not CLOSERS[opener] or depth > MAX_NESTING then
    local word, after = header:match("^(%-?%w*)()", start)
    return tonumber(word:match "^(%-?%d+)L?$") or WORDS[word], after -- Python 2 wrote 3L
  end
  local items, closing = {}, "^%s*%" .. CLOSERS[opener] .. "()"
  position = start + 1
  while not header:match(closing, position) do
    local key, value, after = #items + 1, read_literal(header, position, depth + 1)
    if opener == "{" then
      after = type(value) == "string" and header:match("^%s*:()", after)
      key, value, after = value, read_literal(header, after or #header + 1, depth + 1)
    end
    position = value ~= nil
      and (header:match("^%s*,()", after) or header:match(closing, after) and after)
    if not position then
      return nil
    end
    items[key] = value
  end
  return items, header:match(closing, position)
end

---@param shape any[]
---@param size integer of an element
---@return integer? bytes
---@return string? fault
local function data_bytes(shape, size)
  local bytes, extent = size, size
  for axis, length in ipairs(shape) do
    if type(length) ~= "number" or length < 0 then
      return nil, "its header has a malformed shape"
    elseif axis > MAX_RANK or length > MAX_BYTES // extent then
      return nil, "its shape is too large"
    end
    bytes, extent = bytes * length, extent * math.max(length, 1)
  end
  return bytes
end

---@param text string
---@param offset integer where the data starts
---@return hmem.NpyHeader?
---@return string? fault
local function parse_dictionary(text, offset)
  local keys = read_literal(text, 1, 0)
  if
    type(keys) ~= "table"
    or not keys.descr
    or type(keys.shape) ~= "table"
    or type(keys.fortran_order) ~= "boolean"
  then
    return nil, "its header is malformed"
  end
  local ok, record = pcall(dtype.from_descr, keys.descr)
  if not ok then
    local thrown = record --[[@as any]]
    return nil, type(thrown) == "table" and thrown.fault or error(thrown, 0)
  end
  local bytes, fault = data_bytes(keys.shape, record.size)
  local element = bytes and dtype.to_type(record)
  return element and {
    type = record.fields and element or element.name,
    dtype = record.fields and "|V" .. record.size or keys.descr,
    record = record,
    shape = keys.shape,
    bytes = bytes,
    offset = offset,
    column_major = keys.fortran_order,
  },
    fault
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
  local text = start:sub(first, first - 1 + length)
  if version < 3 then -- the names of fields are in Latin-1
    text = text:gsub("[\128-\255]", function(byte)
      return utf8.char(byte:byte())
    end)
  end
  return parse_dictionary(text, first - 1 + length)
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

---@param element string|hmem.Type a scalar, a struct, or float2 or double2 for complex numbers
---@param shape integer[]
---@return string
function npy.format_header(element, shape)
  local named = type(element) == "string" and core.builtin_type(element)
  local record = dtype.from_type(named or element --[[@as hmem.Type]])
  local header = ("{'descr': %s, 'fortran_order': False, 'shape': %s, }"):format(
    dtype.to_descr(record),
    dtype.format_shape(shape)
  )
  if #header + 64 >= MAX_HEADER then
    errors.misuse("%s has too many fields for a .npy file; save it to a .raw or .bin file", element)
  end
  -- Version 3 has names in UTF-8. The data starts at a multiple of 64 bytes.
  local unicode = header:find "[\128-\255]"
  local padded = header .. (" "):rep(-(#header + (unicode and 13 or 11)) % 64) .. "\n"
  return npy.MAGIC
    .. (unicode and "\3\0" or "\1\0")
    .. string.pack(unicode and "<s4" or "<s2", padded)
end

return npy
