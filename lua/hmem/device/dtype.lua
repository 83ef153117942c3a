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
local BYTES = { S = "char", V = "uchar" }
local CODES = {}
for code, name in pairs(SCALARS) do
  CODES[name] = code
end

local NATIVE = string.pack("=I2", ("<"):byte() | (">"):byte() << 8):sub(1, 1) -- the host's byte order
local MAX_RECORD_BYTES, MAX_DEPTH, MAX_MOVES = 1 << 30, 32, 1 << 16

---Ends the reading of a dtype. dtype.from_descr catches it.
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
  elseif is_field and BYTES[kind] then
    return list_of({ size = 1, scalar = BYTES[kind] }, size)
  end
  local verb = "is"
  if is_field then
    verb = "holds"
  end
  return refuse(
    "its dtype %s %s; only booleans, integers, 16- to 64-bit floats, complex numbers and structs of those load",
    verb,
    text.printable(descr:sub(1, 40))
  )
end

---@param entry any (name, descr) or (name, descr, shape); the name may be (title, name)
---@return string name
---@return any descr
---@return any[] shape
local function split_entry(entry)
  if type(entry) ~= "table" then
    refuse "its header is malformed"
  end
  local name, descr, shape = entry[1], entry[2], entry[3]
  if type(name) == "table" then
    name = name[2]
  end
  if type(name) ~= "string" or name:find "\0" then
    refuse "its header is malformed"
  elseif type(shape) ~= "table" then
    shape = { shape }
  end
  return name, descr, shape
end

---@param descr any
---@param depth integer
---@return hmem.NpyRecord
local function read_descr(descr, depth)
  if type(descr) == "string" then
    return from_code(descr, depth > 0)
  elseif type(descr) ~= "table" then
    refuse "its header is malformed"
  end
  local fields, size = {}, 0
  for _, entry in ipairs(descr) do
    local name, field_descr, shape = split_entry(entry)
    local inner = depth + 1 + #shape
    if inner >= MAX_DEPTH - 1 then
      refuse "its dtype is nested too deeply"
    end
    local record = read_descr(field_descr, inner)
    for axis = #shape, 1, -1 do
      record = list_of(record, shape[axis])
    end
    if name ~= "" then
      fields[#fields + 1] = { name = name, offset = size, record = record }
    end
    size = size + record.size
  end
  if not fields[1] or size > MAX_RECORD_BYTES then
    refuse "its dtype has no fields, or is larger than 1 GiB"
  end
  return { size = size, fields = fields }
end

---Reads a header's `descr`: a code such as "<f4", or a list of fields.
---@param descr any
---@return hmem.NpyRecord?
---@return string? fault
function dtype.from_descr(descr)
  local ok, result = pcall(read_descr, descr, 0)
  if ok then
    return result
  elseif type(result) ~= "table" then
    error(result, 0)
  end
  return nil, result --[[@as any]].fault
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
    if builtin.lanes == 1 then
      return { size = builtin.size, scalar = layout }
    end
    return { size = builtin.size, element = from_layout(builtin.scalar), count = builtin.lanes }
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

---Describes an element type as a record. For a union, the record has only the members that stand
---for the whole.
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
  if #lengths == 1 then
    return ("(%d,)"):format(lengths[1])
  end
  return ("(%s)"):format(text.join(lengths))
end

---@param field { name: string, record: hmem.NpyRecord }
---@return string entry
---@return integer bytes that it covers
local function format_field(field)
  local record, shape, items = field.record, {}, 1
  while record.element do
    if shape[1] then
      -- NumPy has no padding inside a field, so a list of 3-vectors is saved as one of 4-vectors.
      shape[#shape + 1] = record.size // record.element.size
    else
      shape[1] = record.count
    end
    items, record = items * shape[#shape], record.element --[[@as hmem.NpyRecord]]
  end
  local name = field.name:gsub("[%c'\\]", function(byte)
    return ("\\x%02x"):format(byte:byte())
  end)
  local parts = { ("'%s'"):format(name), dtype.to_descr(record) }
  if shape[1] then
    parts[3] = dtype.format_shape(shape)
  end
  return ("(%s)"):format(text.join(parts)), items * record.size
end

---The `descr` of a number, a complex number or a struct, as Python text.
---@param record hmem.NpyRecord
---@return string
function dtype.to_descr(record)
  if record.scalar and record.size == 1 then
    return ("'|%s'"):format(CODES[record.scalar])
  elseif not record.fields then
    return ("'%s%s'"):format(NATIVE, CODES[record.scalar] or ("c" .. record.size))
  end
  local entries, covered = {}, 0
  local function pad_to(offset)
    if offset > covered then
      entries[#entries + 1] = ("('', '|V%d')"):format(offset - covered)
    end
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
---@return hmem.NpyRecord item
---@return integer offset
local function item_of(record, index)
  if record.fields then
    return record.fields[index].record, record.fields[index].offset
  end
  return record.element, (index - 1) * record.element.size
end

---@param record hmem.NpyRecord
---@return string
local function describe(record)
  if record.complex then
    return "a complex number"
  elseif record.scalar then
    return "one number"
  end
  return (record.count or #record.fields) .. " values"
end

---Adds a move, or lengthens the last one if the new numbers follow it on both sides.
---@param moves hmem.Move[]
---@param stored hmem.NpyRecord
---@param from integer
---@param wanted hmem.NpyRecord
---@param to integer
---@param count integer
local function add_move(moves, stored, from, wanted, to, count)
  local last = moves[#moves]
  local move = {
    from = from,
    to = to,
    count = count,
    stored = dtype.to_type(stored),
    wanted = dtype.to_type(wanted),
    boolean = stored.boolean,
    swapped = stored.swapped,
  }
  local continues_last = last
    and last.stored.name == stored.scalar
    and last.wanted.name == wanted.scalar
    and last.boolean == move.boolean
    and last.swapped == move.swapped
    and last.from + last.count * stored.size == from
    and last.to + last.count * wanted.size == to
  if continues_last then
    last.count = last.count + count
  elseif #moves == MAX_MOVES then
    errors.input("each of its records has more than %d runs of numbers", MAX_MOVES)
  else
    moves[#moves + 1] = move
  end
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
  elseif not wanted.element then
    local kind = "one number"
    if wanted.fields then
      kind = "a struct"
    end
    errors.input("it has %s for %s, which is %s", describe(stored), path, kind)
  elseif items ~= wanted.count and items ~= wanted.size // wanted.element.size then
    errors.input("it has %s for %s, which is %d", describe(stored), path, wanted.count)
  elseif stored.element and stored.element.scalar and wanted.element.scalar then
    add_move(moves, stored.element, from, wanted.element, to, wanted.count)
  else
    for i = 1, wanted.count do
      local item, offset = item_of(stored, i)
      local place = to + (i - 1) * wanted.element.size
      plan(moves, item, from + offset, wanted.element, place, path .. "[]")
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

---How consecutive numbers of a file become an element of that type: they fill its fields, items and
---lanes in order.
---@param number hmem.NpyRecord
---@param type hmem.Type
---@return hmem.Move[]
---@return integer count of numbers in an element
function dtype.moves_in_order(number, type)
  local moves, total = {}, 0
  local function fill(wanted, to)
    local scalar, count = wanted, 1
    if wanted.element and wanted.element.scalar then
      scalar, count = wanted.element, wanted.count
    end
    if scalar.scalar then
      add_move(moves, number, total * number.size, scalar, to, count)
      total = total + count
    elseif holds_numbers(wanted) then
      for i = 1, wanted.count or #wanted.fields do
        local item, offset = item_of(wanted, i)
        fill(item, to + offset)
      end
    end
  end
  fill(dtype.from_type(type), 0)
  return moves, total
end

return dtype
