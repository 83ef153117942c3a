-- Puts what the user said of a launch and its arguments in place of the guesses.
local errors = require "hmem.base.errors"
local expression = require "hmem.launch.expression"
local group = require "hmem.launch.group"
local guess = require "hmem.infer.guess"
local integers = require "hmem.base.integers"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local text = require "hmem.base.text"

local flags = {}

-- The values of n at which the user's expressions are tested. For a --value, n is such that its
-- halves and quarters are whole and it fits in a char.
local FOR_VALUES, FOR_SIZES = { n = 64 }, { n = 1 << 14 }

---Calls `action` once for each argument that an option names, as NAME or as KERNEL.NAME.
---@param draft hmem.NewDraft
---@param settings table<string, string>
---@param action fun(argument: hmem.Argument, setting: string, kernel: hmem.DraftKernel, place: integer)
function flags.each_named(draft, settings, action)
  local chosen, order = {}, {}
  for _, kernel in ipairs(draft.kernels) do
    for place, argument in ipairs(kernel.arguments) do
      local own = settings[kernel.launch.kernel .. "." .. argument.name]
      if own or settings[argument.name] and not chosen[argument] then
        chosen[argument] = { own or settings[argument.name], kernel, place }
        lists.add_once(order, argument)
      end
    end
  end
  for _, argument in ipairs(order) do
    action(argument, table.unpack(chosen[argument]))
  end
end

---The versions of a kernel, with what --global and --group say of each.
---@param job hmem.NewJob
---@param kernel string
---@return hmem.KernelVersion[] # the original first
function flags.versions(job, kernel)
  local versions = lists.map(job.files, function(file)
    local base = paths.base(file)
    return { file = file, names = { file .. ":" .. kernel, base .. ":" .. kernel, file, base } }
  end)
  local original = versions[1]
  lists.append(original.names, { kernel, "" })
  for _, version in ipairs(versions) do
    for _, name in ipairs(version.names) do
      version.given_global = version.given_global or job.global[name]
      version.given_group = version.given_group or job.group[name]
    end
  end
  for _, typed in pairs { original.given_global, original.given_group } do
    if group.canonical(typed) ~= group.AUTO then
      local count = #expression.split(typed)
      if count > 3 or count ~= (original.dimensions or count) then
        errors.input "--global and --group take one to three sizes, and as many as each other"
      end
      original.dimensions = count
    end
  end
  return versions
end

---An expression as the table has it: with the table's names, and as a plain value if it names nothing.
---@param draft hmem.NewDraft
---@param kernel hmem.DraftKernel
---@param typed string
---@param what string the option
---@return any formula
function flags.formula(draft, kernel, typed, what)
  local has_several_sizes = #draft:with_role "size" > 1
  local formula = expression.substitute(typed, function(name)
    for _, argument in ipairs(kernel.arguments) do
      local is_problem_size = name == "n" and not (has_several_sizes and argument.role == "size")
      if argument.name == name and argument.kind == "value" and not is_problem_size then
        argument.in_expression = true
        return argument.label
      end
    end
  end)
  local ok, result = errors.try(expression.resolve, formula, draft:variables(FOR_VALUES, kernel))
  if not ok then
    errors.input("%s: %s", what, result.cause)
  end
  for _, name in ipairs(expression.names(formula)) do
    draft.uses_n = draft.uses_n or name == "n"
    if expression.GROUP_NAMES[name] then
      kernel.depends_on_group, kernel.launch.group = true, kernel.launch.group or kernel.group
    end
  end
  if expression.names(formula)[1] then
    return formula
  end
  return result
end

---@param draft hmem.NewDraft
---@param kernel hmem.DraftKernel
---@param typed string
---@param what string
---@return any[]
local function size_formulas(draft, kernel, typed, what)
  return lists.map(expression.split(typed), function(size)
    local formula = flags.formula(draft, kernel, size, what)
    local value = expression.resolve(formula, draft:variables(FOR_SIZES, kernel))
    if type(value) ~= "number" or not (value > 0 and value < 2 ^ 62) then
      errors.input("%s takes sizes above 0, such as 640,480 or n/2, not '%s'", what, typed)
    end
    return formula
  end)
end

---@param draft hmem.NewDraft
---@param argument hmem.Argument
---@param formula any
---@param typed string
local function check_type(draft, argument, formula, typed)
  local name, element = argument.name, argument.element
  local ok, value =
    errors.try(expression.resolve, formula, draft:variables(FOR_VALUES, argument.kernel))
  if not ok then
    errors.input("%s %s: %s", argument.given, name, value.cause)
  end
  local sample <close> = argument.kernel.object.device:array(element, 1, "host")
  local lacks_parts = argument.kind == "value" and type(value) ~= "table" and element.lanes ~= 1
  if lacks_parts or not pcall(sample.fill, sample, value) then
    errors.input('%s: %s is a %s, which cannot be "%s"', argument.given, name, element.name, typed)
  end
end

---@param argument hmem.Argument
---@param contents table
local function replace_contents(argument, contents)
  local array = argument.array
  array.random, array.fill, array.ramp, argument.role = contents.random, contents.fill, nil, nil
end

---@param draft hmem.NewDraft
---@param argument hmem.Argument
local function make_null(draft, argument)
  draft.workload.arrays = lists.filter(draft.workload.arrays, function(entry)
    return entry[argument.label] == nil
  end)
  for _, kernel in ipairs(draft.kernels) do
    for place, each in ipairs(kernel.arguments) do
      if each == argument then
        kernel.launch[place] = false
      end
    end
  end
  argument.array, argument.role = nil, nil
end

---@param draft hmem.NewDraft
---@param formula any
---@return boolean # whether it is a size that depends on nothing but macros
local function is_constant_size(draft, formula)
  if type(formula) ~= "string" then
    return math.type(formula) == "integer" and formula > 0
  end
  return not lists.first(expression.names(formula), function(name)
    return not draft.macros[name]
  end)
end

---@param draft hmem.NewDraft
local function apply_values(draft)
  local settings, formulas = draft.job.value, {}
  flags.each_named(draft, settings, function(argument, typed, kernel)
    if argument.kind == "scratch" then
      errors.input("--value: %s takes none; --shape gives its length", argument.name)
    elseif argument.kind == "sampler" then
      errors.input("--value: %s takes none; set it in the script", argument.name)
    end
    argument.given = "--value"
    if argument.kind == "array" and typed:lower() == "null" then
      return make_null(draft, argument)
    end
    local parts = expression.split(typed)
    if parts[2] then
      parts = { "{ " .. text.join(parts) .. " }" }
    end
    if argument.name == "n" and expression.mentions(parts[1], "n") then
      argument.role = nil -- so that this n is the problem's
    end
    formulas[argument] = flags.formula(draft, kernel, parts[1], "--value " .. argument.name)
  end)
  for argument, formula in pairs(formulas) do
    if argument.array then
      replace_contents(argument, { fill = formula })
    elseif argument.role and argument.role ~= "setting" and is_constant_size(draft, formula) then
      argument.stated = formula
    else
      draft.workload.variables[argument.label], argument.role = formula, nil
    end
  end
  flags.each_named(draft, settings, function(argument, typed)
    if formulas[argument] ~= nil then
      check_type(draft, argument, formulas[argument], typed)
    end
  end)
end

---@param draft hmem.NewDraft
---@param kernel hmem.DraftKernel
local function apply_group(draft, kernel)
  local launch, guessed = kernel.launch, kernel.group
  local typed, searched = kernel.given_group, draft.job.values_of.group
  if group.canonical(typed or "") == group.AUTO then
    launch.group = group.AUTO
  elseif typed then
    launch.group = size_formulas(draft, kernel, typed, "--group")
    kernel.group = expression.sizes(launch.group, draft:variables(FOR_SIZES, kernel), "--group")
  elseif searched and not kernel.object.required_group then
    -- Make the original's work-group one of the values to search, so that the search tries only
    -- what the user listed.
    if not lists.find(searched, group.label(guessed)) then
      kernel.group = group.sizes(searched[1]) or guessed
    end
    launch.group = kernel.group
  end
  local is_other_size = integers.product(kernel.group) ~= integers.product(guessed)
  if kernel.object.required_group and is_other_size then
    errors.input("--group: %s requires a work-group of %s", launch.kernel, group.label(guessed))
  end
  for d = #kernel.group + 1, #launch.global do
    kernel.group[d] = 1
  end
end

---A constant launch fixes the size, so it waits for the trials. Beside one that grows with n it does
---not, and is tried as it is.
---@param draft hmem.NewDraft
local function apply_globals(draft)
  for _, kernel in ipairs(lists.filter(draft.kernels, "given_global")) do
    local global = size_formulas(draft, kernel, kernel.given_global, "--global")
    if draft:degree(global, kernel) > 0 then
      kernel.launch.global = global
    else
      kernel.fixed_global = global
    end
  end
  local fixed = lists.filter(draft.kernels, "fixed_global")
  if #fixed < #draft.kernels then
    for _, kernel in ipairs(fixed) do
      kernel.launch.global = kernel.fixed_global
    end
  end
end

---Gives a version the launch that its own flags ask for.
---@param draft hmem.NewDraft
---@param kernel hmem.DraftKernel
---@param version hmem.KernelVersion
local function apply_version(draft, kernel, version)
  local launch, own, global, sides = kernel.launch, {}, version.given_global, version.given_group
  own.global = global and size_formulas(draft, kernel, global, "--global")
  local dimensions = #(own.global or launch.global)
  local needs_own_group = version.object
    and (version.reach.observes_group or dimensions ~= #launch.global)
  if group.canonical(sides or "") == group.AUTO then
    own.group = group.AUTO
  elseif sides then
    own.group = size_formulas(draft, kernel, sides, "--group")
    if #own.group ~= dimensions then
      errors.input("--group: the launch of %s has %d dimensions", version.file, dimensions)
    end
  elseif global and needs_own_group then
    own.group = guess.group(version.object, version.code, dimensions)
  end
  if next(own) then
    launch.variants = launch.variants or {}
    launch.variants[paths.relative(version.file, draft.job.directory)] = own
  end
  local asked = version.reach and not version.reach.unknown and version.reach.dimensions
  if not (global or kernel.given_global) and asked and math.max(asked, 1) ~= dimensions then
    local example = version.file .. "=" .. ("n"):rep(math.max(asked, 1), ",")
    draft:ask(kernel, "version_launch", version.file, asked, dimensions, example)
  end
end

---@param draft hmem.NewDraft
local function apply_to_arrays(draft)
  flags.each_named(draft, draft.job.shape, function(argument, typed, kernel, place)
    local shape = size_formulas(draft, kernel, typed, "--shape " .. argument.name)
    if argument.kind == "scratch" then
      local factors = lists.map({ argument.element.size, table.unpack(shape) }, tostring)
      kernel.launch[place] = expression.product(factors)
    elseif not argument.array or argument.kind == "image" and #shape ~= #argument.array.shape then
      errors.input("--shape: %s is no array of %d dimensions", argument.name, #shape)
    else
      argument.array.shape, argument.shape_given = shape, true
    end
  end)
  flags.each_named(draft, draft.job.range, function(argument, typed, kernel)
    local ends = expression.split(typed)
    if not argument.array or argument.given or #ends ~= 2 then
      errors.input "--range takes an array that has no --value, and two ends, as in x=0,n-1"
    end
    argument.given = "--range"
    local formulas = lists.map(ends, function(value)
      local formula = flags.formula(draft, kernel, value, "--range " .. argument.name)
      check_type(draft, argument, formula, value)
      return formula
    end)
    local least, greatest = tonumber(ends[1]), tonumber(ends[2])
    if least and greatest and least > greatest then
      errors.input("--range %s: the least value comes first, not as in %s", argument.name, typed)
    end
    replace_contents(argument, { random = { min = formulas[1], max = formulas[2] } })
  end)
  flags.each_named(draft, draft.job.compare, function(argument, way)
    if not (argument.array and argument.writable) then
      errors.input("--compare: %s is no array that a kernel writes", argument.name)
    end
    argument.array.compare = way
  end)
end

---@param draft hmem.NewDraft
function flags.apply(draft)
  local job = draft.job
  for _, kernel in ipairs(draft.kernels) do
    apply_group(draft, kernel)
  end
  apply_values(draft)
  apply_globals(draft)
  apply_to_arrays(draft)
  -- The remaining flags do not affect the original's trials.
  local uses_n, first = draft.uses_n, draft.kernels[1]
  for _, work in ipairs { "flops", "bytes" } do
    local typed = job[work][first.launch.kernel] or job[work][""]
    draft.workload[work] = typed and size_formulas(draft, first, typed, "--" .. work)[1]
  end
  draft.where = job.where and tostring(flags.formula(draft, first, job.where, "--where"))
  draft.uses_n = uses_n
  for _, kernel in ipairs(draft.kernels) do
    for _, version in ipairs(kernel.versions) do
      apply_version(draft, kernel, version)
    end
  end
end

---Refuses a flag that names no argument, kernel or file.
---@param drafts hmem.NewDraft[]
---@param job hmem.NewJob
function flags.check_names(drafts, job)
  local arguments, kernels, launches = {}, { "" }, {}
  for _, draft in ipairs(drafts) do
    for _, kernel in ipairs(draft.kernels) do
      local name = kernel.launch.kernel
      for _, argument in ipairs(kernel.arguments) do
        lists.append(arguments, { argument.name, name .. "." .. argument.name })
      end
      for _, version in ipairs { kernel, table.unpack(kernel.versions) } do
        lists.append(launches, version.names)
      end
    end
    table.insert(kernels, draft.kernels[1].launch.kernel)
  end
  local function check(options, known, what)
    for _, option in ipairs(options) do
      for name in pairs(job[option]) do
        if not lists.find(known, name) then
          errors.input('--%s: there is no %s "%s"%s', option, what, name, text.suggest(name, known))
        end
      end
    end
  end
  check({ "value", "shape", "range", "compare", "input", "expect" }, arguments, "argument")
  check({ "global", "group" }, launches, "kernel or file")
  check({ "flops", "bytes" }, kernels, "measured kernel")
end

return flags
