-- The candidates of a search that hmem declines to run, once their kernels are built.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local expression = require "hmem.launch.expression"
local group = require "hmem.launch.group"
local json = require "hmem.base.json"
local lists = require "hmem.base.lists"
local tunables = require "hmem.launch.tunables"
local unmet_demand = require "hmem.launch.required_group"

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

---Whether some of the launch's local memory is no larger than it would be with `variables`. That is
---so of a local array that the kernel declares, and of a local argument that did not grow.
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

---Local memory often has one element for each work-item, and no check sees an overrun of it. So
---unless the script lists larger work-groups, the original's is the largest that is tried.
---@param instance hmem.Instance
local function decline_outgrown_local_memory(instance)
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

---A kernel that requires a work-group runs with that one, whatever the candidate says.
---@param instance hmem.Instance
local function decline_unused_group(instance)
  local variant, demand = instance.variant, unmet_demand(instance)
  local is_searched = lists.find(tunables.names(variant.declaration), "group")
  if demand and is_searched and variant:differences()[1] then
    errors.unsupported("%s", demand)
  end
end

---For each session, the value of `group` with which each distinct launch was first seen.
---@type table<hmem.Session, table<string, hmem.Value>>
local first_groups = setmetatable({}, { __mode = "k" })

---Two values of `group` can give the same launch, such as "auto" and the size that the kernel
---requires. Racing them would only measure noise.
---@param case hmem.Case
---@param instance hmem.Instance
local function decline_repeated_launch(case, instance)
  local variant = instance.variant
  local launch = json.encode_sorted {
    params = variant:with({ group = group.AUTO }).params,
    ranges = lists.map(instance.launches, "options"),
  }
  first_groups[case.session] = first_groups[case.session] or {}
  local first = first_groups[case.session]
  first[launch] = first[launch] or variant.params.group
  if first[launch] ~= variant.params.group then
    errors.unsupported("it is the same launch as with group=%s", first[launch])
  end
end

---@param case hmem.Case
---@param instance hmem.Instance prepared
return function(case, instance)
  decline_unused_group(instance)
  if not instance.variant.declaration.tune then
    decline_outgrown_local_memory(instance)
  end
  decline_repeated_launch(case, instance)
end
