-- NumPy's dtypes, and how their values move into OpenCL C's types. Both are described as records.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local text = require "hmem.base.text"

local dtype = {}

---A number (`scalar`), a list (`element`) or a struct (`fields`). With none of these, it is padding.
---@class hmem.NpyRecord
---@field size integer in bytes
---@field scalar? string OpenCL C's name
---@field boolean? boolean any byte but 0 is 1
---@field swapped? boolean the byte order is not the host's
---@field element? hmem.NpyRecord
---@field count? integer
---@field complex? boolean a list of two reals
---@field fields? { name: string, offset: integer, record: hmem.NpyRecord }[]

---Numbers of one type that lie side by side, both in a file's record and in an array's element.
---@class hmem.Move
---@field from integer the offset in the record
---@field to integer the offset in the element
---@field count integer
---@field stored hmem.Type
---@field wanted hmem.Type
---@field boolean? boolean
---@field swapped? boolean

local SCALARS = {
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
local CODES = {}
for code, name in pairs(SCALARS) do
  CODES[name] = code
end

local NATIVE = string.pack("=I2", 1):byte() == 1 and "<" or ">"
local MAX_RECORD_BYTES, MAX_DEPTH, MAX_MOVES = 1 << 30, 32, 1 << 16

---Ends the reading of a dtype. npy.lua catches it.
---@param format string
---@return any never
local function refuse(format, ...)
  error { fault = format:format(...) }
end

---@param element hmem.NpyRecord
---@param count any
---@return hmem.NpyRecord
local function list_of(element, count)
  if math.type(count) ~= "integer" or count < 1 or count > MAX_RECORD_BYTES // element.size then
    refuse "a field of its dtype is empty, or larger than 1 GiB"
  end
  return { size = element.size * count, element = element, count = count }
end

---@param descr string such as "<f4"
---@param is_field boolean bytes and strings are taken only as fields
---@return hmem.NpyRecord
local function from_code(descr, is_field)
  local endian, kind, digits = descr:match "^([<>|=]?)(%a)(%d%d?%d?%d?%d?%d?%d?%d?%d?)$"
  local size, swapped = tonumber(digits), (endian == "<" or endian == ">") and endian ~= NATIVE
  if kind and SCALARS[kind .. digits] then
    return { size = size, scalar = SCALARS[kind .. digits], swapped = swapped }
  elseif kind == "b" and size == 1 then
    return { size = 1, scalar = "uchar", boolean = true }
  elseif kind == "c" and (size == 8 or size == 16) then
    local part = from_code(endian .. "f" .. size // 2, false)
    return { size = size, element = part, count = 2, complex = true }
  elseif is_field and (kind == "V" or kind == "S") then
    return list_of({ size = 1, scalar = kind == "S" and "char" or "uchar" }, size)
  end
  return refuse(
    "its dtype %s %s; only booleans, integers, 16- to 64-bit floats, complex numbers and structs of those load",
    is_field and "holds" or "is",
    text.printable(descr:sub(1, 40))
  )
end

---Reads a header's `descr`: a code, or a list of (name, descr) or (name, descr, shape).
---@param descr any
---@param depth? integer
---@return hmem.NpyRecord
function dtype.from_descr(descr, depth)
  if type(descr) == "string" then
    return from_code(descr, depth ~= nil)
  end
  local fields, size = {}, 0
  for _, entry in ipairs(type(descr) == "table" and descr or {}) do
    local name = type(entry) == "table" and entry[1]
    name = type(name) == "table" and name[2] or name -- after its title
    if type(name) ~= "string" or name:find "\0" then
      refuse "its header is malformed"
    end
    local shape = type(entry[3]) == "table" and entry[3] or { entry[3] }
    local inner = (depth or 0) + 1 + #shape
    if inner >= MAX_DEPTH - 1 then
      refuse "its dtype is nested too deeply"
    end
    local record = dtype.from_descr(entry[2], inner)
    for axis = #shape, 1, -1 do
      record = list_of(record, shape[axis])
    end
    fields[#fields + 1] = name ~= "" and { name = name, offset = size, record = record } or nil
    size = size + record.size
  end
  if not fields[1] or size > MAX_RECORD_BYTES then
    refuse "its dtype has no fields, or is larger than 1 GiB"
  end
  return { size = size, fields = fields }
end

---@param record hmem.NpyRecord
---@param name? string for a struct
---@return hmem.Type
function dtype.to_type(record, name)
  if record.scalar or record.complex then
    return core.builtin_type(record.scalar or record.element.scalar .. "2") --[[@as hmem.Type]]
  elseif record.element then
    return core.list_type(dtype.to_type(record.element, name), record.count)
  end
  local fields = {}
  for i, field in ipairs(record.fields) do
    fields[i] = { field.name, field.offset, dtype.to_type(field.record, field.name) }
  end
  return core.struct_type(name or "record", record.size, fields, false)
end

---@param layout hmem.TypeLayout as core.type_layout gives it
---@return hmem.NpyRecord
local function from_layout(layout)
  if layout == "void*" then -- an address means nothing in a file
    return { size = string.packsize "T" }
  elseif type(layout) == "string" then
    local builtin = core.builtin_type(layout) --[[@as hmem.Type]]
    return builtin.lanes == 1 and { size = builtin.size, scalar = layout }
      or { size = builtin.size, element = from_layout(builtin.scalar), count = builtin.lanes }
  elseif layout.element then
    local element = from_layout(layout.element)
    return { size = element.size * layout.count, element = element, count = layout.count }
  end
  local fields = {}
  for i, field in ipairs(layout.fields) do
    fields[i] = { name = field.name, offset = field.offset, record = from_layout(field.type) }
  end
  return { size = layout.size, fields = fields }
end

---Of a union, it has the members that stand for the rest.
---@param type hmem.Type
---@return hmem.NpyRecord
function dtype.from_type(type)
  return from_layout(core.type_layout(type, true))
end

---@param record hmem.NpyRecord
---@return boolean
local function holds_numbers(record)
  for _, field in ipairs(record.fields or {}) do
    if holds_numbers(field.record) then
      return true
    end
  end
  return record.scalar ~= nil or record.element ~= nil and holds_numbers(record.element)
end

---@param lengths integer[]
---@return string # as Python writes a tuple
function dtype.format_shape(lengths)
  return ("(%s%s)"):format(text.join(lengths), #lengths == 1 and "," or "")
end

---@param field { name: string, record: hmem.NpyRecord }
---@return string entry
---@return integer bytes that it covers
local function format_field(field)
  local record, shape, items = field.record, {}, 1
  while record.element do
    -- A vector of three takes the room of four. In a list of them, the fourth lane is kept.
    shape[#shape + 1] = shape[1] and record.size // record.element.size or record.count
    items, record = items * shape[#shape], record.element --[[@as hmem.NpyRecord]]
  end
  local name = field.name:gsub("[%c'\\]", function(byte)
    return ("\\x%02x"):format(byte:byte())
  end)
  local tail = shape[1] and ", " .. dtype.format_shape(shape) or ""
  return ("('%s', %s%s)"):format(name, dtype.to_descr(record), tail), items * record.size
end

---The `descr` of a number, a complex number or a struct, as Python text.
---@param record hmem.NpyRecord
---@return string
function dtype.to_descr(record)
  if not record.fields then
    local code = record.scalar and CODES[record.scalar] or "c" .. record.size
    return ("'%s%s'"):format(record.size == 1 and "|" or NATIVE, code)
  end
  local entries, covered = {}, 0
  local function pad_to(offset)
    entries[#entries + 1] = offset > covered and ("('', '|V%d')"):format(offset - covered) or nil
  end
  for _, field in ipairs(record.fields) do
    if field.offset < covered then
      errors.misuse('a .npy file cannot hold the field "%s", which overlaps another', field.name)
    elseif holds_numbers(field.record) then
      pad_to(field.offset)
      local entry, bytes = format_field(field)
      entries[#entries + 1], covered = entry, field.offset + bytes
    end
  end
  pad_to(record.size)
  return "[" .. table.concat(entries, ", ") .. "]"
end

---@param record hmem.NpyRecord of a list or a struct
---@param index integer
---@return hmem.NpyRecord? item
---@return integer offset
local function item_of(record, index)
  local field = record.fields and record.fields[index]
  if field then
    return field.record, field.offset
  end
  local element = index <= (record.count or 0) and record.element or nil
  return element, element and (index - 1) * element.size or 0
end

---@param moves hmem.Move[]
---@param stored hmem.NpyRecord
---@param from integer
---@param wanted hmem.NpyRecord
---@param to integer
---@param count integer
local function add_move(moves, stored, from, wanted, to, count)
  if #moves == MAX_MOVES then
    errors.input("each of its records has more than %d runs of numbers", MAX_MOVES)
  end
  moves[#moves + 1] = {
    from = from,
    to = to,
    count = count,
    stored = dtype.to_type(stored),
    wanted = dtype.to_type(wanted),
    boolean = stored.boolean,
    swapped = stored.swapped,
  }
end

---A struct is filled by name. A list is filled in order, from a list or from the fields of a struct,
---which is how PyOpenCL stores a vector.
---@param moves hmem.Move[]
---@param stored hmem.NpyRecord
---@param from integer
---@param wanted hmem.NpyRecord
---@param to integer
---@param path string names the wanted part
local function plan(moves, stored, from, wanted, to, path)
  local items = stored.count or stored.fields and #stored.fields
  if not holds_numbers(wanted) then
    return
  elseif wanted.scalar and stored.scalar then
    add_move(moves, stored, from, wanted, to, 1)
  elseif wanted.fields and stored.fields then
    local by_name = {}
    for _, field in ipairs(stored.fields) do
      by_name[field.name] = field
    end
    for _, field in ipairs(wanted.fields) do
      local match, inner = by_name[field.name], path .. "." .. field.name
      if match then
        plan(moves, match.record, from + match.offset, field.record, to + field.offset, inner)
      elseif holds_numbers(field.record) then
        errors.input("it has no field for %s", inner)
      end
    end
  elseif
    not wanted.element or items ~= wanted.count and items ~= wanted.size // wanted.element.size
  then
    local held = stored.complex and "a complex number"
      or items and items .. " values"
      or "one number"
    errors.input(
      "it has %s for %s, which is %s",
      held,
      path,
      wanted.fields and "a struct" or wanted.count or "one number"
    )
  elseif stored.element and stored.element.scalar and wanted.element.scalar then
    add_move(moves, stored.element, from, wanted.element, to, wanted.count)
  else
    for i = 1, wanted.count do
      local item, offset = item_of(stored, i)
      plan(
        moves,
        item --[[@as hmem.NpyRecord]],
        from + offset,
        wanted.element,
        to + (i - 1) * wanted.element.size,
        path .. "[]"
      )
    end
  end
end

---How each record of a file becomes an element of that type.
---@param stored hmem.NpyRecord
---@param type hmem.Type
---@return hmem.Move[]
function dtype.moves(stored, type)
  local moves = {}
  plan(moves, stored, 0, dtype.from_type(type), 0, type.name)
  return moves
end

return dtype
