-- Checks the table that a script gives to hmem.kernel_scenario, and puts it in one regular form.
-- docs/kernel-scenarios.md describes each field.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local group = require "hmem.launch.group"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local text = require "hmem.base.text"
local validate = require "hmem.base.validate"

local declaration = {}

---@class hmem.DeclaredArray
---@field name string
---@field seed integer
---@field type? string
---@field shape? hmem.Formula|hmem.Formula[]
---@field file? string
---@field fill? any
---@field random? table|boolean
---@field ramp? hmem.Formula
---@field values? any[]|fun(p: hmem.Variables): any[]
---@field expect? string
---@field check? boolean
---@field tolerance? number
---@field memory? string
---@field image? table|boolean
---@field view? string the array whose memory it shares
---@field offset? hmem.Formula
---@field bytes? hmem.Formula

---@class hmem.DeclaredLaunch
---@field kernel string
---@field global hmem.Formula|hmem.Formula[]
---@field group? hmem.Formula|hmem.Formula[]
---@field offset? hmem.Formula|hmem.Formula[]
---@field exact? boolean
---@field [integer] any the arguments

---What one case launches. A scenario has one, or one for each value of its axis `kernel`.
---@class hmem.Workload
---@field name? string its value of `kernel`
---@field n? integer|integer[]
---@field arrays hmem.DeclaredArray[]
---@field by_name table<string, hmem.DeclaredArray>
---@field launches hmem.DeclaredLaunch[]
---@field group integer|string the original's value of the axis `group`
---@field bytes? hmem.Formula|false
---@field flops? hmem.Formula
---@field items? hmem.Formula
---@field verify? fun(arrays: table<string, hmem.Array>, p: hmem.Variables): boolean?, string?

---@class hmem.Declaration
---@field name string
---@field directory string absolute; the script's paths start there
---@field source string
---@field original? string
---@field variants string[]
---@field include string[] absolute
---@field options? string
---@field defines table<string, hmem.Value>
---@field macros table<string, hmem.Value> those that are axes, with the original's values
---@field signatures? table
---@field types? table
---@field reference string
---@field tolerance? number
---@field memory string
---@field tune? table[]
---@field where? string|function
---@field workloads hmem.Workload[]

---The original's value of a macro that is left to the source.
declaration.UNDEFINED = "default"

-- A macro of one of these names is defined, but is no axis and no variable.
local RESERVED = {
  "kernel",
  "n",
  "memory",
  "group",
  "group_x",
  "group_y",
  "group_z",
  "source",
  "options",
  "tuned",
  "math",
}

local FORMULA, FORMULAS = "number|string|function|nil", "number|string|function|table|nil"

local WORKLOAD = {
  n = "integer|table|nil",
  arrays = "table|nil",
  launches = "table|nil",
  bytes = "boolean|" .. FORMULA,
  flops = FORMULA,
  items = FORMULA,
  verify = "function|nil",
}

local SCENARIO = {
  name = "string|nil",
  summary = "string|nil",
  directory = "string|nil",
  source = "string",
  original = "string|nil",
  variants = "table|nil",
  include = "table|nil",
  options = "string|nil",
  defines = "table|nil",
  macros = "table|nil",
  signatures = "table|nil",
  types = "table|nil",
  reference = "string|nil",
  tolerance = "number|nil",
  memory = "string|nil",
  cold = "boolean|nil",
  dirty = "boolean|nil",
  tune = "table|nil",
  where = "string|function|nil",
  kernels = "table|nil",
}
for name, types in pairs(WORKLOAD) do
  SCENARIO[name] = types
end

local ARRAY = {
  type = "string|nil",
  shape = FORMULAS,
  file = "string|nil",
  fill = FORMULAS,
  random = "boolean|table|nil",
  ramp = FORMULA,
  values = "table|function|nil",
  expect = "string|nil",
  check = "boolean|nil",
  tolerance = "number|nil",
  memory = "string|nil",
  image = "boolean|table|nil",
  comment = "string|nil",
}
local VIEW = { view = "string", offset = FORMULA, bytes = FORMULA, comment = "string|nil" }
local CONTENTS = { "file", "fill", "random", "ramp", "values" }

local LAUNCH = {
  kernel = "string",
  global = "number|string|function|table",
  group = FORMULAS,
  offset = FORMULAS,
  exact = "boolean|nil",
  comment = "string|nil",
}

---@param fields table
---@return table
local function copy(fields)
  local same = {}
  for key, value in pairs(fields) do
    same[key] = value
  end
  return same
end

---Refuses a table with names where order matters, and a nil that would cut a list short.
---@param list? table
---@param types string
---@param what string
---@return any[]
local function list_of(list, types, what)
  local count = 0
  for _ in pairs(list or {}) do
    count = count + 1
  end
  for i = 1, count do
    if (list or {})[i] == nil then
      errors.misuse("%s must be a list, with no names and no nil in it", what)
    end
    validate.type((list or {})[i], types, "each of " .. what)
  end
  return list or {}
end

---@param tolerance? number
local function check_tolerance(tolerance)
  if tolerance and not (tolerance >= 0 and tolerance < math.huge) then
    errors.misuse("`tolerance` must be a number from 0 up, not %s", tolerance)
  end
end

---@param memory? string
local function check_memory(memory)
  if memory and (memory == "host" or not lists.find(core.memory_kinds, memory)) then
    errors.misuse('"%s" is no memory kind%s', memory, text.suggest(memory, core.memory_kinds))
  end
end

---@param array hmem.DeclaredArray
---@return string? # the field that gives its first contents
function declaration.contents_of(array)
  for _, field in ipairs(CONTENTS) do
    if array[field] then
      return field
    end
  end
end

---@param entry table such as `{ x = { shape = "n" } }`
---@param earlier table<string, hmem.DeclaredArray>
---@param directory string
---@return hmem.DeclaredArray
local function declare_array(entry, earlier, directory)
  local name, fields = validate.named(entry, "`arrays`")
  local what = "the array " .. name
  validate.type(fields, "table", what)
  validate.fields(fields, fields.view and VIEW or ARRAY, what)
  local whole, contents = earlier[fields.view], declaration.contents_of(fields)
  if earlier[name] then
    errors.misuse("`arrays` names %s twice", name)
  elseif fields.view and (not whole or whole.view or whole.image) then
    errors.misuse("%s is a view of %s, which is no earlier plain array", name, fields.view)
  elseif not (fields.view or fields.shape or fields.file or fields.expect) then
    errors.misuse("%s needs a `shape` or a `file`", what)
  elseif fields.image and not (fields.type and fields.shape) then
    errors.misuse("the image %s needs a `type` and a `shape`", name)
  end
  for _, field in ipairs(CONTENTS) do
    if fields[field] and field ~= contents then
      errors.misuse("%s has both `%s` and `%s`", what, contents, field)
    end
  end
  check_tolerance(fields.tolerance)
  check_memory(fields.memory)
  local array = copy(fields)
  array.name = name
  array.file = fields.file and paths.join(directory, fields.file)
  array.expect = fields.expect and paths.join(directory, fields.expect)
  return array
end

---@param launch hmem.DeclaredLaunch
local function check_launch(launch)
  local named, arguments = {}, {}
  for key, value in pairs(launch) do
    (math.type(key) == "integer" and arguments or named)[key] = value
  end
  validate.fields(named, LAUNCH, "a launch")
  local types = "boolean|number|string|function|table|userdata"
  list_of(arguments, types, "the arguments of " .. launch.kernel)
end

---@param launch hmem.DeclaredLaunch
---@return integer|string
local function group_label(launch)
  local sizes = type(launch.group) == "table" and launch.group or { launch.group }
  ---@cast sizes any[]
  return not sizes[1] and group.AUTO or group.canonical(text.join(sizes, "x")) or group.ORIGINAL
end

---@param fields table
---@param directory string
---@return hmem.Workload
local function declare_workload(fields, directory)
  local workload = { arrays = {}, by_name = {} }
  for name in pairs(WORKLOAD) do
    workload[name] = workload[name] or fields[name]
  end
  for i, entry in ipairs(list_of(fields.arrays, "table", "`arrays`")) do
    local array = declare_array(entry, workload.by_name, directory)
    array.seed, workload.arrays[i], workload.by_name[array.name] = i, array, array
  end
  if not list_of(fields.launches, "table", "`launches`")[1] then
    errors.misuse "a kernel scenario needs `launches`, with at least one launch"
  end
  for _, launch in ipairs(fields.launches) do
    check_launch(launch)
    local label = group_label(launch)
    workload.group = (workload.group or label) == label and label or group.ORIGINAL
  end
  if type(fields.n) == "table" and not list_of(fields.n, "integer", "`n`")[1] then
    errors.misuse "`n` needs at least one value"
  end
  return workload
end

---@param spec table
---@param directory string
---@return hmem.Workload[]
local function declare_workloads(spec, directory)
  if not spec.kernels then
    return { declare_workload(spec, directory) }
  end
  local workloads, seen = {}, {}
  for i, entry in ipairs(list_of(spec.kernels, "table", "`kernels`")) do
    local name, fields = validate.named(entry, "`kernels`")
    validate.fields(fields, WORKLOAD, "the kernel " .. name)
    if seen[name] then
      errors.misuse("`kernels` names %s twice", name)
    end
    workloads[i] = declare_workload(setmetatable(copy(fields), { __index = spec }), directory)
    workloads[i].name, seen[name] = name, true
  end
  if not workloads[1] then
    errors.misuse "`kernels` needs at least one kernel"
  end
  return workloads
end

---@param name any
---@return boolean
function declaration.can_be_axis(name)
  return tostring(name):match "^[%a_][%w_]*$" and not lists.find(RESERVED, name)
end

---Gathers the macros that are axes. A tunable that has no value yet starts at its first.
---@param self hmem.Declaration
---@param undefined string[]
local function declare_macros(self, undefined)
  self.macros = {}
  for name, value in pairs(self.defines) do
    validate.type(value, "number|string|boolean", "the define " .. tostring(name))
    if declaration.can_be_axis(name) then
      self.macros[name] = math.type(value) == "float" and math.tointeger(value) or value
    end
  end
  local function add(name, value)
    if not declaration.can_be_axis(name) then
      errors.misuse('"%s" cannot be a macro to vary', name)
    elseif self.macros[name] == nil then
      self.macros[name] = value
    end
  end
  for _, name in ipairs(undefined) do
    add(name, declaration.UNDEFINED)
  end
  for i, entry in ipairs(self.tune or {}) do
    local name, given = validate.named(entry, "`tune`")
    validate.type(given, "table", "the tunable " .. name)
    local values = copy(list_of(given, "number|string|boolean", "the values of " .. name))
    if values[1] == nil then
      errors.misuse("the tunable %s needs a list of values", name)
    elseif name ~= "group" and name ~= "source" then
      add(name, values[1])
    end
    for j, value in ipairs(name == "group" and values or {}) do
      values[j] = group.canonical(value)
        or errors.misuse('%s is no work-group size, such as 64, "16x16" or "auto"', value)
    end
    self.tune[i] = { [name] = {} }
    for _, value in ipairs(values) do
      if not lists.find(self.tune[i][name], value) then
        table.insert(self.tune[i][name], value)
      end
    end
  end
end

---@param spec table
---@return hmem.Declaration
function declaration.new(spec)
  validate.fields(spec, SCENARIO, "a kernel scenario")
  check_tolerance(spec.tolerance)
  check_memory(spec.memory)
  local self, start = copy(spec), paths.join(paths.script_directories()[1], spec.directory or ".")
  self.directory = core.real_path(start) or errors.input("there is no directory %s", start)
  self.name = spec.name or paths.base(spec.source):match "^(.+)%.[^.]*$" or paths.base(spec.source)
  self.variants = list_of(spec.variants, "string", "`variants`")
  self.include = {}
  for i, directory in ipairs(list_of(spec.include, "string", "`include`")) do
    self.include[i] = paths.join(self.directory, directory)
  end
  self.defines, self.memory = spec.defines or {}, spec.memory or "buffer"
  self.reference = spec.reference or "expected"
  self.tune = list_of(spec.tune, "table", "`tune`")[1] and copy(spec.tune)
  declare_macros(self, list_of(spec.macros, "string", "`macros`"))
  self.workloads = declare_workloads(spec, self.directory)
  return self
end

return declaration
