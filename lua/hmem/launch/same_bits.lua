-- Whether two arrays of one size hold the same bits. Most variants give the original's very bits, so
-- large arrays on the device are compared there, and reach the host only if they differ.
local core = require "hmem.core"
local integers = require "hmem.base.integers"
local paths = require "hmem.base.paths"

-- Below this, reading both arrays is as quick as a launch and its flag.
local LEAST_BYTES_ON_DEVICE = 1 << 20
-- A multiple of this leaves the runtime a free choice of work-group.
local LAUNCH_UNIT = 1024

---@param a hmem.Array
---@param b hmem.Array
---@return boolean
local function compare_on_device(a, b)
  local device, count = a.device, a.bytes // 4
  local program <close> = device:program { file = paths.bundled_kernel "runner/probes.cl" }
  local kernel <close> = program:kernel "differ"
  local left <close> = a:as("uint", count)
  local right <close> = b:as("uint", count)
  local flag <close> = device:array("uint", 1):fill(0)
  kernel:bind(left, right, count, flag)
  kernel:launch({ global = integers.round_up(count, LAUNCH_UNIT) }):close()
  return flag:read()[1] == 0
end

---@param a hmem.Array
---@param b hmem.Array
---@return boolean
return function(a, b)
  local are_on_device = a.memory ~= "host" and b.memory ~= "host"
  if are_on_device and a.bytes >= LEAST_BYTES_ON_DEVICE and a.bytes % 4 == 0 then
    return compare_on_device(a, b)
  end
  return core.same_bits(a, b)
end
