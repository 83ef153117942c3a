-- What a built kernel says of the work-group that a variant asks for.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local expression = require "hmem.launch.expression"
local group = require "hmem.launch.group"
local lists = require "hmem.base.lists"
local tunables = require "hmem.launch.tunables"

-- NVIDIA's driver reports a few bytes for a kernel that declares none.
local LEAST_LOCAL_ARRAY_BYTES = 16

---@param sizes? integer[] nil for the runtime's choice, which may be any
---@param limits integer[]
---@return boolean
local function exceeds(sizes, limits)
  for d = 1, 3 do
    if not sizes or (sizes[d] or 1) > (limits[d] or 1) then
      return true
    end
  end
  return false
end

---Whether a launch has local memory that is no larger than with other variables.
---@param launch hmem.BoundLaunch
---@param variables hmem.Variables
---@return boolean
local function keeps_local_bytes(launch, variables)
  local declared_bytes = core.kernel_usage(launch.kernel).local_bytes
  for i, parameter in ipairs(launch.parameters) do
    if parameter.kind == "scratch" then
      local bytes = expression.sizes(launch.declared[i], launch.variables, parameter.name)[1]
      if bytes <= expression.sizes(launch.declared[i], variables, parameter.name)[1] then
        return true
      end
      declared_bytes = declared_bytes - bytes
    end
  end
  return declared_bytes >= LEAST_LOCAL_ARRAY_BYTES
end

---Local memory is often one place for each work-item, and no check sees an overrun of it. So a
---search that nobody declared gives a kernel no more work-items than its local memory has served.
---@param instance hmem.Instance
local function refuse_outgrown_local_memory(instance)
  for _, launch in ipairs(instance.launches) do
    local original =
      instance.variant:original():geometry(launch.declared, launch.kernel.required_group)
    if
      original.group
      and exceeds(launch.options.group --[[@as integer[]? ]], original.group)
      and keeps_local_bytes(launch, original.variables)
    then
      errors.unsupported(
        "the local memory of %s may be sized for a work-group of %s; list larger ones in `tune` if they fit",
        launch.kernel.name,
        group.label(original.group)
      )
    end
  end
end

---A kernel that requires a size is launched with it, whatever the table says. Its row must not seem
---to have run with the table's, and no search may offer a size that it does not run with.
---@param case hmem.Case
---@param instance hmem.Instance
local function disclose_required_group(case, instance)
  local launch, variant = instance.launches[1], instance.variant
  local asked, required = group.sizes(variant.params.group), launch.kernel.required_group
  if instance.launches[2] or not (asked and required) then
    return
  elseif exceeds(asked, required) or exceeds(required, asked) then
    local used = group.label { table.unpack(required, 1, #launch.options.global) }
    local demand = ("%s requires a work-group of %s"):format(launch.kernel.name, used)
    local is_searched = lists.find(tunables.names(variant.declaration), "group")
    if case.session.options.searching and is_searched and variant:differences()[1] then
      errors.unsupported("%s", demand)
    end
    case:note(demand .. ", and ran with that")
  end
end

---@param case hmem.Case
---@param instance hmem.Instance prepared
return function(case, instance)
  disclose_required_group(case, instance)
  if case.session.options.searching and not instance.variant.declaration.tune then
    refuse_outgrown_local_memory(instance)
  end
end
