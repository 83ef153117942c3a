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
  spec.options = dev.opencl >= 300 and "-cl-std=CL3.0"
    or dev.opencl >= 200 and "-cl-std=CL2.0"
    or nil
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
