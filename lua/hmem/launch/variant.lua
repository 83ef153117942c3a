-- What one case's params stand for: which program is built, and how each kernel is launched.
-- Nothing here needs a device.
local declarations = require "hmem.launch.declaration"
local errors = require "hmem.base.errors"
local expression = require "hmem.launch.expression"
local group = require "hmem.launch.group"
local integers = require "hmem.base.integers"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"

---@class hmem.Variant
---@field declaration hmem.Declaration
---@field sources hmem.Sources
---@field workload hmem.Workload
---@field params table<string, hmem.Value>
local Variant = {}
Variant.__index = Variant

Variant.NO_OPTIONS = "none"

---@param declaration hmem.Declaration
---@param sources hmem.Sources
---@param params table<string, hmem.Value>
---@return hmem.Variant
function Variant.new(declaration, sources, params)
  local self = { declaration = declaration, sources = sources, params = params }
  for _, workload in ipairs(declaration.workloads) do
    self.workload = workload.name == params.kernel and workload or self.workload
  end
  return setmetatable(self, Variant)
end

---The same, with some params replaced.
---@param changes table<string, hmem.Value>
---@return hmem.Variant
function Variant:with(changes)
  local params = {}
  for _, each in ipairs { self.params, changes } do
    for name, value in pairs(each) do
      params[name] = value
    end
  end
  return Variant.new(self.declaration, self.sources, params)
end

---The launch as the script declares it, for the same kernel and size.
---@return hmem.Variant
function Variant:original()
  return self:with(self.declaration.macros):with {
    memory = self.declaration.memory,
    group = self.workload.group,
    source = self.sources.original,
    options = Variant.NO_OPTIONS,
    tuned = "no",
  }
end

---@return string[] # the axes on which it differs from the original
function Variant:differences()
  local names, original = {}, self:original().params
  for _, name in ipairs(lists.sorted_keys(self.params)) do
    names[#names + 1] = self.params[name] ~= original[name] and name or nil
  end
  return names
end

---@return hmem.ProgramSpec
function Variant:program()
  local declaration, params, defines = self.declaration, self.params, {}
  for name, value in pairs(declaration.defines) do
    defines[name] = value
  end
  for name in pairs(declaration.macros) do
    defines[name] = params[name]
    if params[name] == declarations.UNDEFINED then
      defines[name] = nil
    end
  end
  local options = { declaration.options }
  options[#options + 1] = params.options ~= Variant.NO_OPTIONS and tostring(params.options) or nil
  return {
    file = self.sources:path(tostring(params.source)),
    defines = next(defines) and defines,
    options = options[1] and text.join(options, " "),
    include = self.sources:include(),
    signatures = declaration.signatures,
    types = declaration.types,
  }
end

---The value of a name in an expression, apart from the work-group's size.
---@param name string
---@return any
function Variant:variable(name)
  if self.declaration.macros[name] ~= nil then
    local value = self.params[name]
    return value ~= declarations.UNDEFINED and expression.macro_value(value) or nil
  elseif name == "n" then
    return type(self.workload.n) == "table" and self.params.n or self.workload.n
  end
  return name == "memory" and self.params.memory or nil
end

---@return hmem.Variables
function Variant:variables()
  local variables = { n = self:variable "n", memory = self:variable "memory" }
  for name in pairs(self.declaration.macros) do
    variables[name] = self:variable(name)
  end
  return variables
end

---The same, each worked out only when it is read.
---@param with_group? boolean adds the size of the first launch's work-group
---@return hmem.Variables
function Variant:variables_on_demand(with_group)
  local function group_variables(others)
    return group.with_variables(
      others,
      with_group and self:group_of(self.workload.launches[1]) or nil
    )
  end
  return setmetatable({}, {
    __index = function(_, name)
      return expression.GROUP_NAMES[name] and group_variables({})[name] or self:variable(name)
    end,
    __pairs = function()
      return next, group_variables(self:variables())
    end,
  })
end

---@class hmem.Geometry
---@field global integer[]
---@field group? integer[]
---@field offset? integer[]
---@field variables hmem.Variables

---@param launch hmem.DeclaredLaunch
---@param required? integer[] the size that the kernel's attribute demands
---@return integer[]?
function Variant:group_of(launch, required)
  local asked = self.params.group
  -- In a chain, a kernel that demands a size keeps it while the others vary.
  if
    asked == self.workload.group
    or asked == group.ORIGINAL
    or required and self.workload.launches[2]
  then
    local variables = self:variables_on_demand()
    return required or launch.group and expression.sizes(launch.group, variables, "`group`")
  end
  return group.sizes(asked) or required
end

---@param launch hmem.DeclaredLaunch
---@param required? integer[]
---@return hmem.Geometry
function Variant:geometry(launch, required)
  local asked = self:group_of(launch, required)
  local variables = group.with_variables(self:variables(), asked)
  local global = expression.sizes(launch.global, variables, "`global`")
  local sizes, fitted = asked or {}, {}
  for d = 1, asked and math.max(#global, #sizes) or 0 do
    local side = sizes[d] or 1
    if side < 1 then
      errors.misuse "`group` must be at least 1"
    elseif global[d] then
      fitted[d] = side
      global[d] = launch.exact and global[d] or integers.divide_up(global[d], side) * side
    elseif side > 1 then
      errors.misuse(
        "a work-group of %s does not fit the %d-D launch of %s",
        group.label(sizes),
        #global,
        launch.kernel
      )
    end
  end
  local offset = launch.offset and expression.sizes(launch.offset, variables, "`offset`")
  return { global = global, group = asked and fitted, offset = offset, variables = variables }
end

---@class hmem.ResolvedVariant
---@field program hmem.ProgramSpec
---@field launches hmem.DeclaredLaunch[] with no expression or function left

---What it builds and launches, for a caller that will do the same elsewhere. With no kernel at
---hand, a size that the kernel demands is not applied, and an array's name wins over a variable's.
---@return hmem.ResolvedVariant
function Variant:resolve()
  local launches = {}
  for i, declared in ipairs(self.workload.launches) do
    local geometry = self:geometry(declared)
    launches[i] = {
      kernel = declared.kernel,
      global = geometry.global,
      group = geometry.group,
      offset = geometry.offset,
    }
    for j, given in ipairs(declared) do
      local is_literal = self.workload.by_name[given]
        or type(given) == "table" and (given.raw_bytes or given.filter or given.address)
      launches[i][j] = is_literal and given or expression.resolve(given, geometry.variables)
    end
  end
  return { program = self:program(), launches = launches }
end

---Whether the script's `where` allows it. A condition on the size of the group cannot exclude
---the runtime's own choice.
---@param changes? table<string, hmem.Value> in place of params. Only those that `where` asks for are read, so that one answer settles many candidates.
---@return boolean
function Variant:is_allowed(changes)
  if not self.declaration.where then
    return true
  end
  local params = setmetatable({}, {
    __index = function(_, name)
      local value = changes and changes[name]
      return value == nil and self.params[name] or value
    end,
  })
  local changed = setmetatable({ params = params }, { __index = self })
  local ok, result =
    errors.try(expression.resolve, self.declaration.where, changed:variables_on_demand(true))
  if not ok and result.kind ~= "unsupported" then
    errors.rethrow(result)
  end
  return not ok or not not result
end

return Variant
