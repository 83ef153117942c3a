-- What `hmem tune` searches for a variant, and the winner that it stored.
local group = require "hmem.launch.group"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"
local tuning = require "hmem.run.tuned_values"
local validate = require "hmem.base.validate"

local tunables = {}

---@param declaration hmem.Declaration
---@return string[]
function tunables.names(declaration)
  return lists.map(declaration.tune or { { group = {} } }, next)
end

---A launch's global size before its kernel is built. If the launch names no work-group, the kernel
---may yet require one, so a work-group of 1 stands in for it.
---@param variant hmem.Variant
---@param launch hmem.DeclaredLaunch
---@return integer[]
local function global_of(variant, launch)
  if not launch.group then
    variant = variant:with { group = 1 }
  end
  return variant:geometry(launch).global
end

---The work-groups to search. They must suit every launch, so the one of fewest dimensions decides.
---@param variant hmem.Variant
---@param device hmem.Device
---@return (integer|string)[]
local function group_candidates(variant, device)
  local global, exact
  for _, launch in ipairs(variant.workload.launches) do
    local sizes = global_of(variant:with { group = variant.workload.group }, launch)
    if not global or #sizes < #global then
      global, exact = sizes, launch.exact
    end
  end
  return group.candidates(global, exact, device.max_group)
end

---The `size` under which the winner is stored, such as "n=4096, memory=svm". If the scenario has no
---axis `n`, the original's global sizes tell its problems apart.
---@param variant hmem.Variant
---@return string
local function size_of(variant)
  local params, words = variant.params, {}
  local function add(name, value)
    if value ~= nil and name ~= "tuned" then
      table.insert(words, ("%s=%s"):format(name, value))
    end
  end
  add("kernel", params.kernel)
  add("n", variant:variable "n")
  for _, name in ipairs(variant:differences()) do
    add(name, params[name])
  end
  if params.n == nil then
    local original, sizes = variant:original(), {}
    for i, launch in ipairs(variant.workload.launches) do
      sizes[i] = group.label(global_of(original, launch))
    end
    if text.join(sizes, "+") ~= tostring(variant:variable "n") then
      add("global", text.join(sizes, "+"))
    end
  end
  return text.join(words)
end

---The argument of case:tuned. A tunable that the variant has already changed stays as it is.
---@param variant hmem.Variant
---@param device hmem.Device
---@return hmem.TunableSpec
function tunables.spec(variant, device)
  local declaration, params = variant.declaration, variant.params
  local changed, space, default = variant:differences(), {}, {}
  for i, entry in ipairs(declaration.tune or { { group = group_candidates(variant, device) } }) do
    local name, values = validate.named(entry, "`tune`")
    if lists.find(changed, name) then
      values = { params[name] }
    end
    space[i], default[name] = { [name] = values }, params[name]
  end
  local names = tunables.names(declaration)
  local program, identity = variant:program(), { variant.sources:hash(tostring(params.source)) }
  for _, name in ipairs(lists.sorted_keys(program.defines or {})) do
    identity[#identity + 1] = ("%s=%s"):format(name, program.defines[name])
  end
  identity[#identity + 1] = program.options
  return {
    name = declaration.name,
    source = text.hash(table.concat(identity, "\n")),
    size = size_of(variant),
    space = space,
    default = default,
    where = declaration.where and function(values)
      for _, name in ipairs(names) do
        if values[name] ~= default[name] then
          return variant:is_allowed(values)
        end
      end
      return true -- the original is always measured
    end,
  }
end

---@param variant hmem.Variant
---@param device hmem.Device
---@param options hmem.RunOptions
---@return hmem.Variant? # the variant with the stored winner's values, unless it has them already
function tunables.winner(variant, device, options)
  local values = tuning.stored(tunables.spec(variant, device), device, options)
  for name, value in pairs(values or {}) do
    if value ~= variant.params[name] then
      return variant:with(values --[[@as table]]):with { tuned = "yes" }
    end
  end
end

return tunables
