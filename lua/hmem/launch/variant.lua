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
    if workload.name == params.kernel then
      self.workload = workload
    end
  end
  return setmetatable(self, Variant)
end

---The same, with some params replaced.
---@param changes table<string, hmem.Value>
---@return hmem.Variant
function Variant:with(changes)
  return setmetatable(lists.merged(self, { params = lists.merged(self.params, changes) }), Variant)
end

---The same, on one of its workload's further inputs.
---@param input hmem.FurtherInput
---@return hmem.Variant
function Variant:on(input)
  return setmetatable(lists.merged(self, { workload = input.workload }), Variant)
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
  local original = self:original().params
  return lists.filter(lists.sorted_keys(self.params), function(name)
    return self.params[name] ~= original[name]
  end)
end

---Whether its program differs from the original's, and not only its work-group or memory.
---@return boolean
function Variant:has_other_code()
  for _, name in ipairs(self:differences()) do
    if name ~= "group" and name ~= "memory" and name ~= "tuned" then
      return true
    end
  end
  return false
end

---@return hmem.ProgramSpec
function Variant:program()
  local declaration, params = self.declaration, self.params
  local defines = lists.merged(declaration.defines)
  for name in pairs(declaration.macros) do
    defines[name] = params[name]
    if params[name] == declarations.UNDEFINED then
      defines[name] = nil
    end
  end
  local options = { declaration.options }
  if params.options ~= Variant.NO_OPTIONS then
    table.insert(options, tostring(params.options))
  end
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
  local value = self.params[name]
  if name == "n" and type(self.workload.n) ~= "table" then
    return self.workload.n
  elseif name == "n" or name == "memory" then
    return value
  elseif self.declaration.macros[name] ~= nil and value ~= declarations.UNDEFINED then
    return expression.macro_value(value)
  end
end

---What an expression may name. A param is read only when an expression asks for it.
---@param group_sizes fun(): integer[]? gives the work-group, or nil if the runtime chooses
---@return hmem.Variables
function Variant:variables(group_sizes)
  local function look_up(_, name)
    if expression.GROUP_NAMES[name] then
      return group.with_variables({}, group_sizes())[name]
    end
    return self:variable(name)
  end
  local function list_all()
    local all = group.with_variables({}, group_sizes())
    for _, name in ipairs { "n", "memory", table.unpack(lists.sorted_keys(self.declaration.macros)) } do
      all[name] = self:variable(name)
    end
    return next, all
  end
  local built_in = setmetatable({}, { __index = look_up, __pairs = list_all })
  return expression.with_formulas(built_in, self.workload.variables)
end

---A launch with what the variant's source has of its own in place of the usual sizes.
---@param launch hmem.DeclaredLaunch
---@return hmem.DeclaredLaunch
function Variant:own_launch(launch)
  if launch.variants then
    launch = lists.merged(launch, launch.variants[self.params.source])
  end
  return launch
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
  local is_as_declared = asked == self.workload.group or asked == group.ORIGINAL
  -- In a chain, a kernel that demands a size keeps it while the others vary.
  if required and (is_as_declared or self.workload.launches[2]) then
    return required
  elseif not is_as_declared then
    return group.sizes(asked) or required
  end
  local declared = self:own_launch(launch).group
  if declared and declared ~= group.AUTO then
    return expression.sizes(declared, self:variables(function() end), "`group`")
  end
end

---A work-group with one side for each dimension of a launch.
---@param sizes integer[]
---@param dimensions integer
---@param kernel string
---@return integer[]
local function fit_group(sizes, dimensions, kernel)
  local fitted = {}
  for d = 1, math.max(dimensions, #sizes) do
    local side = sizes[d] or 1
    if side < 1 then
      errors.misuse "`group` must be at least 1"
    elseif d <= dimensions then
      fitted[d] = side
    elseif side > 1 then
      local complaint = "a work-group of %s does not fit the %d-D launch of %s"
      errors.misuse(complaint, group.label(sizes), dimensions, kernel)
    end
  end
  return fitted
end

---@param launch hmem.DeclaredLaunch
---@param required? integer[]
---@return hmem.Geometry
function Variant:geometry(launch, required)
  local own, asked = self:own_launch(launch), self:group_of(launch, required)
  local variables = self:variables(function()
    return asked
  end)
  local global = expression.sizes(own.global, variables, "`global`")
  local sides = asked and fit_group(asked, #global, launch.kernel)
  if sides and not own.exact then
    for d, side in ipairs(sides) do
      global[d] = integers.round_up(global[d], side)
    end
  end
  local offset = own.offset and expression.sizes(own.offset, variables, "`offset`")
  return { global = global, group = sides, offset = offset, variables = variables }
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
      if is_literal then
        launches[i][j] = given
      else
        launches[i][j] = expression.resolve(given, geometry.variables)
      end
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
      if value == nil then
        return self.params[name]
      end
      return value
    end,
  })
  local changed = setmetatable({ params = params }, { __index = self })
  local variables = changed:variables(function()
    return changed:group_of(self.workload.launches[1])
  end)
  local ok, allowed =
    errors.catch("unsupported", expression.resolve, self.declaration.where, variables)
  return not ok or not not allowed
end

return Variant
