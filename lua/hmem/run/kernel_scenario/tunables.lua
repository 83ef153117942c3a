-- What `hmem tune` searches for a variant, and the winner that it stored.
local group = require "hmem.run.kernel_scenario.group"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"
local tuning = require "hmem.run.tuned_values"
local validate = require "hmem.base.validate"

local tunables = {}

---@param declaration hmem.Declaration
---@return string[]
function tunables.names(declaration)
  local names = {}
  for i, entry in ipairs(declaration.tune or { { group = {} } }) do
    names[i] = next(entry)
  end
  return names
end

---Sizes that suit every launch: those for the launch of fewest dimensions.
---@param variant hmem.Variant
---@param device hmem.Device
---@return (integer|string)[]
local function group_candidates(variant, device)
  local global, exact
  for _, launch in ipairs(variant.workload.launches) do
    -- The launch's own group may come from the kernel, which is not built yet.
    local sizes = variant:with({ group = 1 }):geometry(launch).global
    if not global or #sizes < #global then
      global, exact = sizes, launch.exact
    end
  end
  return group.candidates(global, exact, device.max_group)
end

---The argument of case:tuned. A tunable that the variant has already changed stays as it is.
---@param variant hmem.Variant
---@param device hmem.Device
---@return hmem.TunableSpec
function tunables.spec(variant, device)
  local declaration, params = variant.declaration, variant.params
  local changed, size = variant:differences(), {}
  for _, name in ipairs { "kernel", "n", table.unpack(changed) } do
    size[#size + 1] = params[name] ~= nil
        and name ~= "tuned"
        and ("%s=%s"):format(name, params[name])
      or nil
  end
  local space, default = {}, {}
  for i, entry in ipairs(declaration.tune or { { group = group_candidates(variant, device) } }) do
    local name, values = validate.named(entry, "`tune`")
    space[i], default[name] =
      { [name] = lists.find(changed, name) and { params[name] } or values }, params[name]
  end
  local program, identity = variant:program(), { variant.sources:hash(tostring(params.source)) }
  for _, name in ipairs(lists.sorted_keys(program.defines or {})) do
    identity[#identity + 1] = ("%s=%s"):format(name, program.defines[name])
  end
  identity[#identity + 1] = program.options
  return {
    name = declaration.name,
    source = text.hash(table.concat(identity, "\n")),
    size = text.join(size),
    space = space,
    default = default,
    where = function(values)
      local candidate, is_default = {}, true
      for name, value in pairs(default) do
        candidate[name], is_default = values[name], is_default and values[name] == value
      end
      return is_default or variant:with(candidate):is_allowed()
    end,
  }
end

---@param variant hmem.Variant
---@param device hmem.Device
---@param options hmem.RunOptions
---@return hmem.Variant? # the variant with the stored winner's values
function tunables.winner(variant, device, options)
  local values = tuning.stored(tunables.spec(variant, device), device, options)
  return values and variant:with(values):with { tuned = "yes" }
end

return tunables
