-- Any bytes give a fault in words, or a header that is consistent and survives a round trip.
local core = require "hmem.core"
local npy = require "hmem.device.npy"

local function check(start)
  local header, fault = npy.parse_header(start)
  if not header then
    return assert(utf8.len(fault) and not fault:find "%c", "the fault is not printable")
  end
  local structured = type(header.type) ~= "string"
  local bytes = (structured and header.type or core.builtin_type(header.type)).size + 0.0
  for _, length in ipairs(header.shape) do
    assert(math.type(length) == "integer" and length >= 0, "a length is no count")
    bytes = bytes * length
  end
  assert(header.bytes == bytes and bytes <= 1 << 48, "the size is wrong")
  assert(header.offset <= #start and #header.shape <= 64, "a limit was passed")
  local again = assert(npy.parse_header(npy.format_header(header.type, header.shape)))
  assert(table.concat(again.shape, " ") == table.concat(header.shape, " "), "the shape changed")
  assert(structured or again.type == header.type, "the type changed")
  assert(again.record.size == header.record.size, "the size changed")
  assert(again.offset % 64 == 0, "the data is not aligned")
end

return function(input)
  check(input)
  -- Mutations seldom keep the length field true, so the input is also tried in a valid frame.
  check(npy.MAGIC .. "\2\0" .. string.pack("<s4", input))
end
