-- The header of NumPy's .npy format, versions 1 to 3.
local core = require "hmem.core"
local dtype = require "hmem.device.dtype"
local errors = require "hmem.base.errors"

local npy = {}

npy.MAGIC = "\x93NUMPY"

local MAX_HEADER, MAX_RANK, MAX_BYTES, MAX_NESTING = 1 << 20, 64, 1 << 48, 100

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
local ESCAPES = { n = "\n", r = "\r", t = "\t" }
local ESCAPE_DIGITS = { x = 2, u = 4, U = 8 }

---Reads a string as Python's repr writes it.
---@param header string
---@param position integer of the opening quote
---@return string? value nil if it is malformed
---@return integer? position after it
local function read_string(header, position)
  local quote, parts = header:sub(position, position), {}
  local plain_run = "^([^\\" .. quote .. "]*)(.)(.?)()"
  position = position + 1
  while true do
    local run, stop, mark, after = header:match(plain_run, position)
    parts[#parts + 1] = run
    if stop == quote then
      return table.concat(parts), position + #run + 1
    elseif stop ~= "\\" then
      return nil
    elseif ESCAPE_DIGITS[mark] then
      local digits = header:match("^" .. ("%x"):rep(ESCAPE_DIGITS[mark]), after)
      if not digits or tonumber(digits, 16) > 0x10ffff then
        return nil
      end
      parts[#parts + 1], position = utf8.char(tonumber(digits, 16)), after + #digits
    else
      parts[#parts + 1], position = ESCAPES[mark] or mark, after
    end
  end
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
      local colon_end = type(value) == "string" and header:match("^%s*:()", after)
      if not colon_end then
        return nil
      end
      key, value, after = value, read_literal(header, colon_end, depth + 1)
    end
    if value == nil then
      return nil
    end
    local comma_end = header:match("^%s*,()", after)
    if not comma_end and not header:match(closing, after) then
      return nil
    end
    position = comma_end or after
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
  local record, fault = dtype.from_descr(keys.descr)
  if not record then
    return nil, fault
  end
  local header =
    { record = record, shape = keys.shape, offset = offset, column_major = keys.fortran_order }
  header.bytes, fault = data_bytes(keys.shape, record.size)
  if not header.bytes then
    return nil, fault
  elseif record.fields then
    header.type, header.dtype = dtype.to_type(record), "|V" .. record.size
  else
    header.type, header.dtype = dtype.to_type(record).name, keys.descr
  end
  return header
end

---@param start string at least 12 bytes
---@return integer length of the header's text
---@return integer first its position
local function text_place(start)
  if start:byte(7) == 1 then
    return string.unpack("<I2", start, 9)
  end
  return string.unpack("<I4", start, 9)
end

---@param start string the start of a file
---@return hmem.NpyHeader?
---@return string? fault
function npy.parse_header(start)
  if start:sub(1, 6) ~= npy.MAGIC then
    return nil, "it is not a .npy file"
  elseif #start < 12 then
    return nil, "it is truncated in its header"
  end
  local version = start:byte(7)
  if version < 1 or version > 3 then
    return nil, ("it has format version %d, where 1 to 3 are known"):format(version)
  end
  local length, first = text_place(start)
  if length > MAX_HEADER then
    return nil, "its header is longer than 1 MiB"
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
---@param file file* at its start; it need not be able to seek
---@param size integer
---@param path string
---@return hmem.NpyHeader
function npy.read_header(file, size, path)
  local start = file:read(12) or ""
  if #start == 12 then
    local length, first = text_place(start)
    local rest = math.min(first - 1 + length, 12 + MAX_HEADER) - 12
    start = start .. (file:read(math.max(rest, 0)) or "")
  end
  local header, fault = npy.parse_header(start)
  if header and size - header.offset < header.bytes then
    fault = ("it is truncated: its shape needs %d bytes of data, and it has %d"):format(
      header.bytes,
      size - header.offset
    )
  end
  if fault then
    errors.input("cannot load %s: %s", path, fault)
  end
  return header --[[@as hmem.NpyHeader]]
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
  -- Version 2 allows a longer header than 1, and version 3 has names in UTF-8.
  local version, length_field = 1, "<s2"
  if header:find "[\128-\255]" then
    version, length_field = 3, "<s4"
  elseif #header + 64 >= 1 << 16 then
    version, length_field = 2, "<s4"
  end
  local start = npy.MAGIC .. string.char(version, 0)
  local unpadded = #start + #string.pack(length_field, header .. "\n")
  return start .. string.pack(length_field, header .. (" "):rep(-unpadded % 64) .. "\n")
end

return npy
