-- How many work-groups one NVIDIA multiprocessor can hold, by the rules of CUDA's calculator.
local divide_up = require("hmem.base.integers").divide_up
local vendors = require "hmem.device.vendors"

local WARP, PARTITIONS, REGISTERS, REGISTER_UNIT = 32, 4, 65536, 256

---Nothing is returned for a compute capability that vendors.NVIDIA does not list.
---@param capability integer 90 for Hopper
---@param kernel { registers: integer, local_bytes: integer, group: integer }
---@return number? occupancy resident warps over the most that fit
---@return integer? groups resident on one multiprocessor
---@return string? limited_by
return function(capability, kernel)
  local capacity = vendors.NVIDIA[capability]
  if not capacity then
    return nil
  end
  local warps = divide_up(kernel.group, WARP)
  local warp_registers = divide_up(math.max(kernel.registers, 1) * WARP, REGISTER_UNIT)
    * REGISTER_UNIT
  local unit, reserved = 256, 0
  if capability >= 80 then -- since Ampere, the driver keeps 1 KiB of each group's share for itself
    unit, reserved = 128, 1024
  end
  local local_bytes = math.max(divide_up(kernel.local_bytes + reserved, unit) * unit, 1)
  local groups, limited_by = math.maxinteger, nil
  for _, limit in ipairs {
    { "work-items", capacity.warps // warps },
    { "work-groups", capacity.groups },
    { "registers", REGISTERS // PARTITIONS // warp_registers * PARTITIONS // warps },
    { "local memory", capacity.local_kib * 1024 // local_bytes },
  } do
    if limit[2] < groups then
      limited_by, groups = limit[1], limit[2]
    end
  end
  return groups * warps / capacity.warps, groups, limited_by
end
