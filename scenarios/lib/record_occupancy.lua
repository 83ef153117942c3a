---Records `registers`, `spill` and `occupancy` for a kernel's last launch, where the driver tells them.
---@param case hmem.Case
---@param kernel hmem.Kernel
return function(case, kernel)
  local used = kernel:resources()
  if used.occupancy then
    case:record("registers", used.registers)
    case:record("spill", used.spill_bytes)
    case:record("occupancy", 100 * used.occupancy)
  end
end
