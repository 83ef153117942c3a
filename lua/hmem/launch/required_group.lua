-- A kernel that requires a work-group is launched with it, whatever the variant asks for.
local group = require "hmem.launch.group"

---@param instance hmem.Instance prepared
---@return string? demand what the kernel requires, if the variant asks for another size
return function(instance)
  local launch = instance.launches[1]
  local asked, required = group.sizes(instance.variant.params.group), launch.kernel.required_group
  if instance.launches[2] or not (asked and required) then
    return nil
  end
  for d = 1, 3 do
    if (asked[d] or 1) ~= (required[d] or 1) then
      local used = group.label { table.unpack(required, 1, #launch.options.global) }
      return ("%s requires a work-group of %s"):format(launch.kernel.name, used)
    end
  end
end
