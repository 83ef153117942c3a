-- The axes of a kernel scenario, and which of their combinations a run measures: the original,
-- what the user asked for, and the winners of `hmem tune`.
local Variant = require "hmem.launch.variant"
local devices = require "hmem.device"
local group = require "hmem.launch.group"
local lists = require "hmem.base.lists"
local plans = require "hmem.run.plan"
local tunables = require "hmem.launch.tunables"

local sweep = {}

-- These axes choose the problem, or the winner of a search. Any other makes a variant.
local NO_VARIANT = { kernel = true, n = true, tuned = true }

---Every kind that a kernel can use, the original's first.
---@param declaration hmem.Declaration
---@return string[]
local function memory_kinds(declaration)
  return lists.unique(lists.concat({ declaration.memory }, devices.KERNEL_MEMORY))
end

---@param value hmem.Value
---@return boolean
---@return string
local function accept_group(value)
  return group.canonical(value) ~= nil, "a size such as 64 or 16x16, or auto"
end

---The `axes` and `baseline` of hmem.scenario.
---@param declaration hmem.Declaration
---@param sources hmem.Sources
---@return table[] axes
---@return table baseline
function sweep.axes(declaration, sources)
  local kernels, sizes, groups, group_of = {}, {}, {}, {}
  for i, workload in ipairs(declaration.workloads) do
    kernels[i], group_of[workload.name or i] = workload.name, workload.group
    lists.add_once(groups, workload.group)
    if type(workload.n) == "table" then
      sizes = lists.unique(lists.concat(sizes, workload.n --[[@as integer[] ]]))
    end
  end
  table.sort(sizes)
  local axes, baseline = {}, { memory = declaration.memory }
  if kernels[1] then
    table.insert(axes, { kernel = { default = kernels, choices = true } })
  end
  if sizes[1] then
    table.insert(axes, { n = { default = sizes, min = 1 } })
  end
  local kinds = memory_kinds(declaration)
  axes[#axes + 1] =
    { memory = { default = kinds, choices = kinds, help = "swept only when nothing else is" } }
  local function add(name, fields)
    fields.implicit, baseline[name] = true, fields.default[1]
    axes[#axes + 1] = { [name] = fields }
  end
  add(
    "source",
    { default = sources.measured, verbatim = true, help = "other files with the same kernels" }
  )
  add(
    "options",
    { default = { Variant.NO_OPTIONS }, verbatim = true, help = "more compiler options" }
  )
  for _, name in ipairs(lists.sorted_keys(declaration.macros)) do
    add(name, { default = { declaration.macros[name] }, verbatim = true, help = "a macro" })
  end
  add("group", { default = groups, accept = accept_group, help = "such as 64, 16x16 or auto" })
  if groups[2] then
    function baseline.group(p)
      return group_of[p.kernel]
    end
  end
  add(
    "tuned",
    { default = { "no" }, choices = { "no", "yes" }, help = "yes is the winner of `hmem tune`" }
  )
  return axes, baseline
end

---What the user asked for, in the spelling that params have.
---@param original hmem.Variant
---@param name string
---@param values hmem.Value[]
---@return hmem.Value[]
local function spell(original, name, values)
  local spelt, own = {}, original.params[name]
  for i, value in ipairs(values) do
    if name == "source" then
      value = original.sources:adopt(tostring(value))
    elseif name == "group" then
      value = group.canonical(value) --[[@as hmem.Value]]
    end
    if tostring(value) == tostring(own) or name == "group" and value == group.ORIGINAL then
      value = own
    end
    spelt[i] = value
  end
  return lists.unique(spelt)
end

---@param workload hmem.Workload
---@return boolean
local function depends_on_memory(workload)
  for _, array in ipairs(workload.arrays) do
    if not (array.image or array.view or array.memory) then
      return true
    end
  end
  return false
end

---@class hmem.SweepRequest
---@field axes hmem.Axis[]
---@field asked table<string, hmem.Value[]>
---@field device hmem.Device
---@field options hmem.RunOptions
---@field for_search? boolean list only the cases whose tunables are to be searched

---The cross product of what was asked. Other axes keep the original's value.
---@param original hmem.Variant
---@param request hmem.SweepRequest
---@return hmem.Variant[]
local function requested(original, request)
  local sources, values, variants = original.sources, {}, {}
  for name, value in pairs(original.params) do
    if request.asked[name] and not NO_VARIANT[name] then
      values[name] = spell(original, name, request.asked[name])
    else
      values[name] = { value }
    end
  end
  if not request.asked.source then
    values.source = { table.unpack(sources.measured) }
    if request.for_search and sources.edited then
      table.remove(values.source, 1) -- the text from before the edit is only there to be compared with
    end
  end
  local axes = lists.filter(request.axes, function(axis)
    return values[axis.name]
  end)
  plans.each_combination(axes, values, function(params)
    variants[#variants + 1] = original:with(params)
  end)
  return variants
end

---@param original hmem.Variant
---@param request hmem.SweepRequest
---@return hmem.Variant[] # the original first, except in a search
local function variants_of(original, request)
  local asked, plain = request.asked, requested(original, request)
  if request.for_search then
    return plain
  end
  local variants = { original }
  if lists.find(asked.tuned or { "no" }, "no") then
    lists.append(variants, plain)
  end
  if lists.find(asked.tuned or { "yes" }, "yes") then
    for _, variant in ipairs(lists.append({ original }, plain)) do
      table.insert(variants, tunables.winner(variant, request.device, request.options) or original)
    end
  end
  return lists.unique(variants, function(variant)
    local key = {}
    for i, axis in ipairs(request.axes) do
      key[i] = tostring(variant.params[axis.name])
    end
    return table.concat(key, "\0")
  end)
end

---The values of the axis `n` at which a kernel runs. One of a fixed size has none, which is `false`.
---@param workload hmem.Workload
---@param asked table<string, hmem.Value[]>
---@return any[]
local function sizes_of(workload, asked)
  if asked.kernel and not lists.find(asked.kernel, workload.name) then
    return {}
  elseif type(workload.n) ~= "table" then
    return { false }
  end
  return asked.n or workload.n --[[@as integer[] ]]
end

---The params of every case. Memory kinds are swept only if nothing else is.
---@param declaration hmem.Declaration
---@param sources hmem.Sources
---@param request hmem.SweepRequest
---@return table<string, hmem.Value>[]
function sweep.cases(declaration, sources, request)
  local asked, problems, is_varied = request.asked, {}, request.for_search
  for name in pairs(asked) do
    is_varied = is_varied or not NO_VARIANT[name]
  end
  for _, workload in ipairs(declaration.workloads) do
    for _, n in ipairs(sizes_of(workload, asked)) do
      local params = { kernel = workload.name, n = n or nil }
      local variants = variants_of(Variant.new(declaration, sources, params):original(), request)
      problems[#problems + 1], is_varied = variants, is_varied or variants[2] ~= nil
    end
  end
  local cases = {}
  for _, variants in ipairs(problems) do
    lists.append(cases, lists.map(variants, "params"))
    if not is_varied and depends_on_memory(variants[1].workload) then
      for _, kind in ipairs { table.unpack(memory_kinds(declaration), 2) } do
        cases[#cases + 1] = variants[1]:with({ memory = kind }).params
      end
    end
  end
  return cases
end

return sweep
