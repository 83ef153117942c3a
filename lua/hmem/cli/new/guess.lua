-- From a kernel's signature and text to a first plan of its launch and arguments.
-- Lengths and values are Lua expressions in the problem size `n`, as the script will have them.
local Writer = require "hmem.cli.new.writer"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local layout = require "hmem.program.layout"
local lengths = require "hmem.cli.new.lengths"
local lists = require "hmem.base.lists"

local guess = {}

---@class hmem.Argument
---@field name string
---@field kind "array"|"image"|"value"|"scratch"|"sampler"
---@field type? string the element's name
---@field element? hmem.Type
---@field const? boolean
---@field constant? boolean in constant memory
---@field rank? integer of an image
---@field content? "random"|"indices"|"offsets"|"zeros"
---@field max? string of its random values
---@field length? string
---@field value? string
---@field read? boolean its first contents reach the result
---@field written? boolean
---@field gaps? boolean a launch leaves some elements as they were
---@field input? hmem.DataFile
---@field expect? hmem.DataFile

---@class hmem.KernelPlan
---@field name string
---@field arguments hmem.Argument[]
---@field global string[]
---@field group integer[]
---@field needs_group boolean
---@field per_group boolean it asks which work-group it is in
---@field sparse boolean an argument holds row offsets
---@field offset? integer
---@field guarded? boolean it ignores work-items past n
---@field doubt? string why its lengths are only guesses

local REALS = { half = true, float = true, double = true }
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
---@param body hmem.Reading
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
    parts[i] = ("%s = %s"):format(Writer.key(field), literal(sample[field], field, integer))
  end
  return "{ " .. table.concat(parts, ", ") .. " }"
end

---@param argument hmem.Argument
---@param arguments hmem.Argument[]
---@param body hmem.Reading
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

---@param parameter hmem.Parameter
---@param program hmem.Program
---@param body hmem.Reading
---@return hmem.Argument
local function classify(parameter, program, body)
  local name = parameter.type:gsub("%s*%*$", "")
  local argument = { name = parameter.name, const = parameter.const }
  argument.rank = tonumber(name:match "^image([123])d_t$")
  if name == "sampler_t" then
    argument.kind, argument.value = "sampler", "hmem.sampler {}"
    return argument
  elseif argument.rank then
    local suffix = body.text:match("_image(%a+)%s*%(%s*" .. parameter.name .. "%f[^%w_]")
    name = ({ i = "int4", ui = "uint4", h = "half4" })[suffix] or "float4"
  elseif name:match "^image%d" or name == "queue_t" then
    errors.misuse("hmem has no value for its %s %s", name, parameter.name)
  end
  argument.kind = argument.rank and "image"
    or ({ private = "value", ["local"] = "scratch" })[parameter.space]
    or "array"
  argument.element = layout.type(
    core.program_details(program),
    program.device,
    name == "void" and "uchar" or name,
    true
  )
  argument.type, argument.constant = argument.element.name, parameter.space == "constant"
  return argument
end

---The usual work-group, cut down to the kernel's own local arrays and to the device's limit.
---@param kernel hmem.Kernel
---@param body hmem.Reading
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
---@param body hmem.Reading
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
  local items = ({ "group", "group[1] * group[2]", "group[1] * group[2] * group[3]" })[#plan.group]
  return ("hmem.scratch(%s%s * %d)"):format(spare and "4 * " or "", items, argument.element.size)
end

---A flat launch over a matrix compares its index with the product of two sizes.
---@param plan hmem.KernelPlan
---@param body hmem.Reading
---@return boolean
local function is_flattened(plan, body)
  local sizes = {}
  for _, argument in ipairs(plan.arguments) do
    sizes[argument.name] = argument.value == "n"
  end
  for a, b in body.text:gmatch "if%s*%(%s*[%w_]+%s*[<>]=?[%s(]*([%w_]+)%s*%*%s*([%w_]+)" do
    if sizes[a] and sizes[b] then
      return true
    end
  end
  return false
end

---@param program hmem.Program
---@param kernel hmem.Kernel
---@param body hmem.Reading
---@param asked { global?: integer[], group?: integer[] }
---@return hmem.KernelPlan
function guess.plan(program, kernel, body, asked)
  local required = kernel.required_group
  local dimensions = #(asked.global or asked.group or {})
  dimensions = dimensions > 0 and dimensions or body:dimensions()
  for d, size in ipairs(required or {}) do
    dimensions = size > 1 and math.max(dimensions, d) or dimensions
  end
  local count = math.max(dimensions, 1)
  local plan = {
    name = kernel.name,
    arguments = {},
    global = dimensions == 0 and { "1" } or table.move({ "n", "n", "n" }, 1, count, 1, {}),
    group = required and table.move(required, 1, count, 1, {})
      or asked.group
      or choose_group(kernel, body, dimensions),
    needs_group = (required or asked.group) ~= nil or body:uses_groups(),
    per_group = body:has "get_group_id",
    sparse = false,
  }
  for i, parameter in ipairs(kernel:parameters()) do
    plan.arguments[i] = classify(parameter, program, body)
  end
  for _, argument in ipairs(plan.arguments) do
    if argument.kind == "array" or argument.kind == "image" then
      argument.content, argument.max = content_of(argument, plan.arguments, body)
      argument.read, argument.written = argument.const or not argument.rank, not argument.const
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
  end
  if dimensions == 1 and is_flattened(plan, body) then
    plan.global = { "n * n" }
  end
  for _, argument in ipairs(plan.arguments) do
    argument.length = argument.content and lengths.fallback(argument, plan)
  end
  return plan
end

return guess
