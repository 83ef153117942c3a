-- Some kernels are declared only where the compiler has a feature that they use.

---Builds such a kernel, or skips the case.
---@param case hmem.Case
---@param spec hmem.ProgramSpec with no options
---@param name string
---@param feature string in words, for the reason
---@return hmem.Kernel
return function(case, spec, name, feature)
  local dev = case.device
  -- Without an option, a compiler takes OpenCL C 1.2.
  if dev.opencl >= 300 then
    spec.options = "-cl-std=CL3.0"
  elseif dev.opencl >= 200 then
    spec.options = "-cl-std=CL2.0"
  end
  local program <close> = dev:program(spec)
  local declared = false
  for _, kernel in ipairs(program:kernels()) do
    declared = declared or kernel == name
  end
  if not declared then
    case:skip("the device lacks " .. feature)
  end
  return program:kernel(name)
end
