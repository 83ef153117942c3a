-- The arrays in a NumPy .npz file, which is a zip archive of .npy files. gzip unpacks those that are
-- compressed, as its format wraps the same stream.
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"

local npz = {}

local STORED, DEFLATED = 0, 8
local IN_ZIP64 = 0xffffffff -- stands for a number that is too large for its field
local MAX_TAIL_BYTES, MAX_DIRECTORY_BYTES = 1 << 17, 16 << 20
local GZIP_HEADER = "\x1f\x8b\8\0\0\0\0\0\0\3"

---@class hmem.NpzMember
---@field method integer
---@field crc integer
---@field packed integer bytes in the archive
---@field size integer bytes once unpacked
---@field offset integer of its own header

---Splits "data.npz:x" into the archive and the array's name.
---@param path string
---@return string? archive nil if the path names none
---@return string? name
function npz.split(path)
  if path:lower():find "%.npz$" then
    return path, nil
  end
  return path:match "^(.*%.[nN][pP][zZ]):([^/]+)$"
end

---@param file file*
---@param offset integer
---@param count integer
---@return string
local function read_at(file, offset, count)
  if not file:seek("set", offset) then
    return ""
  end
  return file:read(count) or ""
end

---Replaces a member's sizes and offset with those of its zip64 field, where it has one.
---@param member hmem.NpzMember
---@param extra string
local function widen(member, extra)
  local position = 1
  while position <= #extra do
    local tag, field
    tag, field, position = string.unpack("<I2s2", extra, position)
    for _, name in ipairs { "size", "packed", "offset" } do
      if tag == 1 and member[name] == IN_ZIP64 then
        member[name], field = string.unpack("<i8", field), field:sub(9)
      end
    end
  end
end

---Raises an error if the archive is malformed.
---@param file file*
---@param size integer
---@return table<string, hmem.NpzMember>
local function read_directory(file, size)
  local tail = read_at(file, math.max(size - MAX_TAIL_BYTES, 0), MAX_TAIL_BYTES)
  local last = assert(tail:match ".*()PK\5\6")
  local length, offset = string.unpack("<I4I4", tail, last + 12)
  if last > 20 and tail:find("^PK\6\7", last - 20) then
    local record = read_at(file, string.unpack("<i8", tail, last - 12), 56)
    length, offset = string.unpack("<i8i8", record, 41)
  end
  local directory = read_at(file, offset, math.min(length, MAX_DIRECTORY_BYTES))
  local members, position = {}, 1
  assert(#directory == length)
  while position <= #directory do
    local member = {}
    member.method, member.crc, member.packed, member.size =
      string.unpack("<I2xxxxI4I4I4", directory, position + 10)
    local name_bytes, extra_bytes, comment_bytes =
      string.unpack("<I2I2I2", directory, position + 28)
    local name, extra
    member.offset, name, extra, position =
      string.unpack(("<I4c%dc%d"):format(name_bytes, extra_bytes), directory, position + 42)
    widen(member, extra)
    assert(member.size >= 0 and member.packed >= 0 and member.packed <= size)
    position = position + comment_bytes
    if name:find "%.npy$" then
      members[name:sub(1, -5)] = member
    end
  end
  return members
end

---@param archive string
---@return table<string, hmem.NpzMember> by name
function npz.members(archive)
  local file <close>, size = files.open(archive)
  local ok, members = pcall(read_directory, file, size)
  if not ok then
    errors.input("cannot load %s: it is truncated, or is no .npz archive", archive)
  end
  return members
end

---@param bytes string
---@return string # a shell command that writes them
local function shell_print(bytes)
  return ("printf '%s'"):format(bytes:gsub(".", function(byte)
    return ("\\%03o"):format(byte:byte())
  end))
end

---Opens one array. Closing a compressed one fails unless all of it was read, and its checksum is right.
---@param archive string
---@param name? string may be left out if the archive has one array
---@return file* # at the start of the .npy file, and perhaps unable to seek
---@return integer size
function npz.open(archive, name)
  local members = npz.members(archive)
  local names = lists.sorted_keys(members)
  if not name and #names ~= 1 then
    local advice = "cannot load %s: it holds %d arrays; name one after a colon, as in %s:%s"
    errors.input(advice, archive, #names, archive, text.printable(names[1] or "NAME"))
  end
  local member = members[name or names[1]]
    or errors.input('%s has no array "%s"%s', archive, name, text.suggest(name, names))
  if member.method ~= STORED and member.method ~= DEFLATED then
    errors.input("cannot load %s: it is compressed in a way that NumPy does not use", archive)
  end
  local file, size = files.open(archive)
  local lengths = read_at(file, member.offset + 26, 4) .. "\0\0\0\0"
  local name_bytes, extra_bytes = string.unpack("<I2I2", lengths)
  local start = member.offset + 30 + name_bytes + extra_bytes
  if member.method == STORED then
    file:seek("set", start)
    return file, math.min(member.packed, size - start)
  end
  file:close()
  local command = ("{ %s; tail -c +%d < %s | head -c %d; %s; } 2>/dev/null | gzip -dc 2>/dev/null"):format(
    shell_print(GZIP_HEADER),
    start + 1,
    text.shell_quote(archive),
    member.packed,
    shell_print(string.pack("<I4I4", member.crc, member.size & 0xffffffff))
  )
  return assert(io.popen(command)), member.size
end

return npz
