-- Writes a zip archive of some files. gzip supplies each one's checksum and compressed bytes.
local paths = require "hmem.base.paths"
local support = require "tests.support"
local text = require "hmem.base.text"

---@param options? { compress?: boolean, spoil_checksum?: boolean }
return function(archive, members, options)
  options = options or {}
  local entries, directory = "", ""
  for _, path in ipairs(members) do
    local name, data, method = paths.base(path), support.read(path), 0
    local gzipped = support.shell("gzip -cn " .. text.shell_quote(path)).stdout
    local crc, size = string.unpack("<I4I4", gzipped, #gzipped - 7)
    if options.compress then
      data, method = gzipped:sub(11, -9), 8
    end
    if options.spoil_checksum then
      crc = crc ~ 1
    end
    local sizes = string.pack("<I2I4I4I4I4I2I2", method, 0, crc, #data, size, #name, 0)
    local place = string.pack("<I2I8I4", 0, 0, #entries)
    directory = directory .. "PK\1\2\0\0\0\0\0\0" .. sizes .. place .. name
    entries = entries .. "PK\3\4\0\0\0\0" .. sizes .. name .. data
  end
  local last = string.pack("<I4I2I2I4I4I2", 0, #members, #members, #directory, #entries, 0)
  return support.write(archive, entries .. directory .. "PK\5\6" .. last)
end
