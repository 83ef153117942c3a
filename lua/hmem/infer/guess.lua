-- From a kernel's signature and text to a first plan of its launch and arguments.
-- Lengths and values are Lua expressions in the problem size `n`, as the script will have them.
local REALS = require "hmem.device.reals"
local errors = require "hmem.base.errors"
local expression = require "hmem.launch.expression"
local lengths = require "hmem.infer.lengths"
local lists = require "hmem.base.lists"

local guess = {}

---@class hmem.Argument
---@field name string
---@field kind "array"|"image"|"value"|"scratch"|"sampler"
---@field element? hmem.Type
---@field is_untyped? boolean it is a void*
---@field const? boolean
---@field constant? boolean in constant memory
---@field image? table|true the options of dev:image
---@field content? "random"|"indices"|"offsets"|"zeros"
---@field min? string of its random values
---@field max? string
---@field length? string
---@field shape? string[] an image's, or what --shape said
---@field shape_given? boolean
---@field value? string of a scalar; the bytes of local memory; or what an array is filled with
---@field given? "--value"|"--range" the option that set its value or contents
---@field stated? string the constant that --value gave to a size, which stays `n` in the trial
---@field read? boolean its first contents reach the result
---@field written? boolean
---@field gaps? boolean a launch leaves some elements as they were
---@field input? hmem.DataFile
---@field expect? hmem.DataFile

---@class hmem.KernelPlan
---@field name string
---@field arguments hmem.Argument[]
---@field kernel hmem.Kernel
---@field device hmem.Device
---@field hints hmem.Hints
---@field macros hmem.Variables
---@field global string[] in the trial
---@field fixed_global? string[] what --global said, if it does not depend on n
---@field group integer[]
---@field group_given? string[] what --group said
---@field needs_group boolean
---@field required? integer[] the work-group that its attribute demands
---@field per_group boolean it asks which work-group it is in
---@field sparse boolean an argument holds row offsets
---@field offset? integer
---@field guarded? boolean it ignores work-items past n
---@field doubt? string why it is likely to be wrong
---@field is_idle? boolean a larger launch would do no more
---@field is_unsound? boolean it crashed, or left its arrays

local DEFAULT_GROUPS = { [0] = { 1 }, { 256 }, { 16, 16 }, { 4, 4, 4 } }

---@param words string
---@return fun(name: string): boolean # whether a word of a name, snake or camel case, matches one
local function named(words)
  return function(name)
    for part in name:gsub("(%l)(%u)", "%1_%2"):lower():gmatch "%a+" do
      for pattern in words:gmatch "%S+" do
        if part:match("^" .. pattern .. "$") then
          return true
        end
      end
    end
    return false
  end
end

local is_nonzeros = named "nnz n?nonzeros? zeros edges"
local is_offsets = named "rowptrs? ptrs? indptr offsets rowstarts? delimiters ia"
local is_indices =
  named "rows? n?cols? colidx colind columns? idx inds? index indices perm neighbou?rs? ja"
local is_histogram = named "hist%a* n?bins? buckets? counts"
local is_size =
  named "[mnkwhd] n[xyz] num%a* count size len length n?rows n?cols columns width height depth dim%a* total ld[abc]? pitch elements items"

-- The first rule that fits gives an integer's value.
local INTEGERS = {
  { named "offset start first base begin", "0" },
  { named "n?bins buckets", "256" },
  { named "n?iter%a* n?steps passes repeat%a* reps rounds channels per", "4" },
  { named "filter mask window taps kernel", "3" },
  { named "radius halo shift bits level step inc[xy]? seed flags? mode threshold", "1" },
  { is_size, "n" },
}

---@param name string
---@param plan hmem.KernelPlan
---@param body hmem.Hints
---@return string
local function integer_value(name, plan, body)
  if is_nonzeros(name) then
    return plan.sparse and "nonzeros" or "n"
  end
  for _, rule in ipairs(INTEGERS) do
    if rule[1](name) then
      return rule[2]
    end
  end
  local is_pitch = name:lower():find "stride" and #plan.global > 1
  return (is_pitch or body:bounds_with(name)) and "n" or "1"
end

---A literal of the same form as `sample`, which is a value of the parameter's type.
---@param sample any
---@param name string
---@param integer fun(name: string): string
---@return string
local function literal(sample, name, integer)
  if type(sample) ~= "table" then
    return math.type(sample) == "integer" and integer(name) or sample and "0.5" or "false"
  end
  local parts = {}
  for i, item in ipairs(sample) do
    parts[i] = literal(item, name, integer)
  end
  for i, field in ipairs(parts[1] and {} or lists.sorted_keys(sample)) do
    parts[i] = (load("local " .. field) and "%s = %s" or "[%q] = %s"):format(
      field,
      literal(sample[field], field, integer)
    )
  end
  return "{ " .. table.concat(parts, ", ") .. " }"
end

---@param argument hmem.Argument
---@param arguments hmem.Argument[]
---@param body hmem.Hints
---@return string content
---@return string? max
local function content_of(argument, arguments, body)
  local name, element = argument.name, argument.element --[[@as hmem.Type]]
  if not argument.const and body:counts_into(name) then
    return "zeros"
  elseif not element.scalar or REALS[element.scalar] then
    return "random", "1" -- safe under sqrt and log, and as a struct's index
  elseif element.scalar:find "char" or element.scalar:find "short" then
    return "random", element.scalar == "char" and "127" or "255"
  elseif element.lanes == 1 and (body:takes_ranges_from(name) or is_offsets(name)) then
    return "offsets"
  end
  local indexes = is_indices(name)
  for _, target in ipairs(arguments) do
    local is_table = target.kind == "array" and not is_histogram(target.name)
    indexes = indexes or is_table and body:indexes(name, target.name)
  end
  return indexes and "indices" or "random", indexes and "n - 1" or "255"
end

local LAYERS = "4"

---Describes an image by its type, such as image2d_array_t, and by the function that reads it.
---@param argument hmem.Argument
---@param form string
---@param plan hmem.KernelPlan
---@return string pixel
local function describe_image(argument, form, plan)
  local options = { layered = form:find "array" and true, buffer = form:find "buffer" and true }
  options.order = form:match "depth"
  argument.image = next(options) and options or true
  argument.shape = table.move({ "n", "n", "n" }, 1, tonumber(form:match "%d") or 1, 1, {})
  if options.layered then
    table.insert(argument.shape, 1, plan.global[#argument.shape + 1] and "n" or LAYERS)
  end
  local suffix = plan.hints.text:match("_image(%a+)%s*%(%s*" .. argument.name .. "%f[^%w_]")
  return options.order and "float"
    or ({ i = "int4", ui = "uint4", h = "half4" })[suffix]
    or "float4"
end

---@param parameter hmem.Parameter
---@param program hmem.Program
---@param plan hmem.KernelPlan
---@return hmem.Argument
local function classify(parameter, program, plan)
  local argument = { name = parameter.name, kind = parameter.kind, const = parameter.const }
  if parameter.kind == "opaque" then
    errors.misuse("hmem has no value for its %s %s", parameter.type, parameter.name)
  elseif parameter.kind == "image" then
    argument.element = program:type(describe_image(argument, parameter.type, plan))
  elseif parameter.kind ~= "sampler" then
    local element, why = plan.kernel:type(#plan.arguments + 1)
    argument.is_untyped = not element
    argument.element = element or why and errors.misuse("%s", why) or program:type "uchar"
  end
  argument.constant = parameter.space == "constant"
  return argument
end

---The usual work-group, cut down to the kernel's own local arrays and to the device's limit.
---@param kernel hmem.Kernel
---@param body hmem.Hints
---@param dimensions integer
---@return integer[]
local function choose_group(kernel, body, dimensions)
  local side, count = DEFAULT_GROUPS[dimensions][1], math.max(dimensions, 1)
  local room
  for _, shape in ipairs(body:local_shapes()) do
    local items = 1
    for _, size in ipairs(shape) do
      items = items * size
    end
    -- An array this small has a slot for each sub-group, or a single shared value.
    room = items > 32 and math.min(room or items, items) or room or items >= 16 and items or nil
  end
  side = room and dimensions == 2 and 32 or side -- a tile may be larger than usual
  while side > 1 and side ^ count > math.min(room or math.huge, kernel.max_group) do
    side = side // 2
  end
  return table.move({ side, side, side }, 1, count, 1, {})
end

---One element for each work-item, or four where subscripts reach into a halo or a second half.
---@param argument hmem.Argument
---@param plan hmem.KernelPlan
---@param body hmem.Hints
---@return string
local function scratch_value(argument, plan, body)
  ---@type boolean|integer|nil
  local spare = body:has(argument.name .. "%s*%+")
  for subscript in body:subscripts(argument.name) do
    spare = spare or subscript:find "[+*][%s(]*[%d%u]" or subscript:find "%d%s*[+*]"
    for _, other in ipairs(plan.arguments) do
      spare = spare
        or other.kind == "value" and subscript:find("%f[%w_]" .. other.name .. "%f[^%w_]")
    end
  end
  return ("%d * group"):format((spare and 4 or 1) * argument.element.size)
end

---@param program hmem.Program
---@param kernel_name string
---@param body hmem.Hints
---@param asked? integer the dimensions that the command line gives the launch
---@param macros hmem.Variables
---@return hmem.KernelPlan
function guess.plan(program, kernel_name, body, asked, macros)
  local kernel = program:kernel(kernel_name)
  local required, dimensions = kernel.required_group, asked or body:dimensions()
  for d, size in ipairs(required or {}) do
    dimensions = size > 1 and math.max(dimensions, d) or dimensions
  end
  local count = math.max(dimensions, 1)
  local plan = {
    name = kernel_name,
    kernel = kernel,
    device = program.device,
    arguments = {},
    hints = body,
    macros = macros,
    global = dimensions == 0 and { "1" } or table.move({ "n", "n", "n" }, 1, count, 1, {}),
    group = required and table.move(required, 1, count, 1, {})
      or choose_group(kernel, body, dimensions),
    needs_group = required ~= nil or body:uses_groups(),
    per_group = body:has "get_group_id",
    sparse = false,
    required = required,
  }
  for i, parameter in ipairs(kernel:parameters()) do
    plan.arguments[i] = classify(parameter, program, plan)
  end
  for _, argument in ipairs(plan.arguments) do
    if argument.kind == "array" or argument.kind == "image" then
      argument.content, argument.max = content_of(argument, plan.arguments, body)
      argument.read, argument.written = argument.const or not argument.image, not argument.const
      plan.sparse = plan.sparse or argument.content == "offsets"
    elseif argument.kind == "scratch" then
      argument.value, plan.needs_group = scratch_value(argument, plan, body), true
    end
  end
  for _, argument in ipairs(plan.arguments) do
    if argument.kind == "value" then
      local sample <close> = program.device:array(argument.element, 1, "host"):fill(1)
      argument.value = literal(sample:read()[1], argument.name, function(name)
        local value = integer_value(name, plan, body)
        return argument.element.size == 1 and not value:match "^%d$" and "1" or value
      end)
    end
    argument.length = argument.shape and expression.product(argument.shape)
      or argument.content and lengths.fallback(argument, plan)
  end
  return plan
end

return guess
