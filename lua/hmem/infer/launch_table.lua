-- From plans to the table that hmem.kernel_scenario takes.
local expression = require "hmem.launch.expression"
local lengths = require "hmem.infer.lengths"
local paths = require "hmem.base.paths"

local launch_table = {}

---A formula as the table has it: a plain value where it names nothing.
---@param formula string
---@param section hmem.Section
---@return any
local function field(formula, section)
  local nonzeros = tostring(section.fixed and section.fixed.nonzeros or lengths.PER_ROW .. " * n")
  formula = formula == "nonzeros" and nonzeros or formula:gsub("%f[%w_]nonzeros%f[^%w_]", nonzeros)
  return expression.names(formula)[1] and formula or expression.resolve(formula, {})
end

---@param formulas (string|integer)[]
---@param section hmem.Section
---@return any
local function size_field(formulas, section)
  local fields = {}
  for d, formula in ipairs(formulas) do
    fields[d] = field(tostring(formula), section)
  end
  return fields[2] and fields or fields[1]
end

---An array of the table. The kernels of a chain share those of one name and type.
---@class hmem.SharedArray: hmem.Argument
---@field label string
---@field plan hmem.KernelPlan the first that takes it

---@param shared hmem.SharedArray
---@param later hmem.Argument
---@param plan hmem.KernelPlan
local function merge(shared, later, plan)
  -- The table works a shape out with the work-group of the first launch that takes the array.
  local length = plan.group[1] == shared.plan.group[1] and later.length
    or later.length:gsub("group", plan.group[1])
  if later.shape_given then
    shared.shape, shared.length, shared.gaps = later.shape, later.length, true
  elseif length ~= shared.length and not shared.shape then
    shared.length, shared.gaps = ("math.max(%s, %s)"):format(shared.length, length), true
    shared.read = shared.read or later.read
  end
  shared.written, shared.input = shared.written or later.written, shared.input or later.input
  shared.expect = later.expect or shared.expect
  local is_index = later.content == "offsets" or later.content == "indices"
  if later.given or is_index and not shared.given and shared.content ~= "offsets" then
    shared.content, shared.given, shared.value = later.content, later.given, later.value
    shared.min, shared.max = later.min, later.max
  end
end

---@param array hmem.SharedArray
---@param section hmem.Section
---@param directory string
---@return table
local function array_fields(array, section, directory)
  local file, fields =
    array.input or array.expect, { type = array.element.name, image = array.image }
  if array.element.name:find "%[" then -- a row of `float y[][4]` has no name but its parameter's
    fields.type = nil
  end
  fields.expect = array.expect and paths.relative(array.expect.path, directory)
  if array.shape_given or not file then
    fields.shape = size_field(array.shape or { array.length }, section)
  elseif array.image then
    fields.shape = file.shape
  end
  local starts_clear = not array.given
    and (array.content == "zeros" or array.expect and array.read or array.gaps and not array.read)
  if array.input then
    fields.file = paths.relative(array.input.path, directory)
  elseif array.given == "--value" or starts_clear then
    fields.fill = array.given == "--value" and field(array.value, section) or 0
  elseif array.content == "offsets" then
    fields.ramp = lengths.PER_ROW
  elseif array.read or array.given then
    fields.random =
      { min = array.min and field(array.min, section) or nil, max = field(array.max, section) }
  end
  return fields
end

---@param plan hmem.KernelPlan
---@param section hmem.Section
---@return table
local function launch_fields(plan, section)
  local launch = { kernel = plan.name, exact = not plan.guarded or nil }
  launch.global = size_field(plan.fixed_global or plan.global, section)
  -- A macro may change the size that a kernel requires, and the table then takes it from the kernel.
  if
    plan.group_given
    or (plan.guarded or plan.needs_group) and not (plan.required and next(plan.macros))
  then
    launch.group = size_field(plan.group_given or plan.group, section)
  end
  local offsets = ("%d"):format(plan.offset or 0):rep(#plan.global, ",")
  launch.offset = (plan.offset or 0) > 0 and size_field(expression.split(offsets), section) or nil
  launch.comment = plan.doubt
    and ("Look over the arguments of %s: %s."):format(plan.name, plan.doubt)
  return launch
end

---@param section hmem.Section
---@param directory string where the script goes
---@return table # the fields `n`, `arrays`, `launches` and `bytes`
function launch_table.workload(section, directory)
  local shared, by_key, taken, launch_of, launches = {}, {}, {}, {}, {}
  for i, plan in ipairs(section.plans) do
    launches[i] = launch_fields(plan, section)
    launch_of[plan] = launches[i]
  end
  for argument, plan in lengths.each_argument(section.plans) do
    local key = argument.content
      and table.concat({ argument.name, argument.kind, argument.element.name }, " ")
    if by_key[key] then
      merge(by_key[key], argument, plan)
    elseif key then
      local label = taken[argument.name] and plan.name .. "_" .. argument.name or argument.name
      by_key[key] = setmetatable({ label = label, plan = plan }, { __index = argument })
      shared[#shared + 1], taken[label] = by_key[key], true
    end
    local given = key and by_key[key].label
      or argument.kind == "sampler" and {}
      or field(argument.stated or argument.value --[[@as string]], section)
    table.insert(launch_of[plan], given)
  end
  local arrays = {}
  for i, array in ipairs(shared) do
    arrays[i] = { [array.label] = array_fields(array, section, directory) }
  end
  local workload = { n = section.fixed and section.fixed.n or section.sizes, launches = launches }
  workload.arrays = arrays[1] and arrays
  if section.is_rate_unknown then
    workload.bytes = false
  end
  return workload
end

---@param list string[]
---@param directory string
---@return string[]?
local function relative_paths(list, directory)
  local relative = {}
  for i, path in ipairs(list) do
    relative[i] = paths.relative(path, directory)
  end
  return relative[1] and relative
end

---@param job hmem.NewJob
---@param sections hmem.Section[]
---@return table
function launch_table.scenario(job, sections)
  local spec = sections[2] and { kernels = {} } or launch_table.workload(sections[1], job.directory)
  for i, section in ipairs(sections[2] and sections or {}) do
    spec.kernels[i] = { [section.plans[1].name] = launch_table.workload(section, job.directory) }
  end
  spec.source = paths.relative(job.FILE[1], job.directory)
  spec.variants = relative_paths({ table.unpack(job.FILE, 2) }, job.directory)
  spec.include = relative_paths(job.include, job.directory)
  spec.options, spec.tolerance, spec.where = job.compiler_options, job.tolerance, job.where
  spec.defines, spec.macros = next(job.define) and job.define, job.macros[1] and job.macros
  spec.tune = job.tune[1] and job.tune
  return spec
end

return launch_table
