-- The user's step, and the programs that are built around it. kernels/stepper/step.cl has the
-- other half of this contract.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local source = require "hmem.program.source"
local text = require "hmem.base.text"
local validate = require "hmem.base.validate"

local BOUNDARIES = { "periodic", "clamp", "zero" }
local MAX_RADIUS, MAX_STEP_BYTES = 1 << 20, 1 << 20
local IN_SCOPE = { "at", "x", "y", "t", "width", "height" }

---@class hmem.StepperSpec
---@field radius integer|"all"
---@field boundary? "periodic"|"clamp"|"zero"
---@field step? string the body of an OpenCL C function
---@field file? string a file that holds it
---@field declarations? string types, macros and functions that the step uses
---@field parameters? string[] further values, such as "float rate" or "global const int *mask"

---@class hmem.StepMemory what a model has built and learnt on one device
---@field programs table<string, hmem.Program>
---@field seconds table<string, number> a step's time, by grid and fold

---@class hmem.StepModel
---@field radius integer|"all"
---@field boundary string
---@field body string
---@field declarations string
---@field parameters { type: string, name: string }[]
---@field include string[]
---@field by_device table<hmem.Device, hmem.StepMemory>
---@field target? table stands in for the device's facts, so that tests reach every shape anywhere
local Model = {}
Model.__index = Model

local FIELDS = {
  radius = "integer|string",
  boundary = "string|nil",
  step = "string|nil",
  file = "string|nil",
  declarations = "string|nil",
  parameters = "table|nil",
}

---@param list any[]
---@return { type: string, name: string }[]
local function parse_parameters(list)
  local parameters, taken = {}, table.move(IN_SCOPE, 1, #IN_SCOPE, 1, {})
  for key in pairs(list) do
    if math.type(key) ~= "integer" then
      errors.misuse '`parameters` is a list such as { "float rate" }; values go in `arguments`'
    end
  end
  for i, declaration in ipairs(list) do
    validate.type(declaration, "string", "each of `parameters`")
    local type, name = declaration:gsub("%s+", " "):match "^ ?([%a_][%w_ *]*[ *])([%a_][%w_]*) ?$"
    if not type then
      errors.misuse('"%s" is no declaration of one parameter, such as "float rate"', declaration)
    elseif lists.find(taken, name) then
      errors.misuse('the step already has a "%s"; give the parameter another name', name)
    end
    parameters[i], taken[#taken + 1] = { type = type, name = name }, name
  end
  return parameters
end

---@param spec hmem.StepperSpec
---@return hmem.StepModel
function Model.new(spec)
  validate.fields(spec, FIELDS, "a stepper")
  local radius, boundary = spec.radius, spec.boundary or "periodic"
  if
    radius ~= "all" and not (type(radius) == "number" and radius >= 0 and radius <= MAX_RADIUS)
  then
    errors.misuse('the radius must be from 0 to %d, or "all", not %s', MAX_RADIUS, radius)
  elseif not lists.find(BOUNDARIES, boundary) then
    errors.misuse('"%s" is no boundary%s', boundary, text.suggest(boundary, BOUNDARIES))
  elseif (spec.step == nil) == (spec.file == nil) then
    errors.misuse "a stepper takes either `step` or `file`"
  end
  local path = spec.file and source.locate(spec.file)
  local step = path and files.read_text(path, MAX_STEP_BYTES)
    or files.clean_text(spec.step, "the step")
  local include = paths.script_directories()
  if path then
    table.insert(include, 1, paths.directory(path))
  end
  return setmetatable({
    radius = math.tointeger(radius) or radius,
    boundary = boundary,
    body = source.line_marker(1, path or "step") .. "\n" .. step,
    declarations = files.clean_text(spec.declarations or "", "the declarations"),
    parameters = parse_parameters(spec.parameters or {}),
    include = include,
    by_device = setmetatable({}, { __mode = "k" }),
  }, Model)
end

---The values of the parameters, in order.
---@param given table<string, any>
---@return any[]
function Model:arguments(given)
  local values, names = {}, {}
  for i, parameter in ipairs(self.parameters) do
    names[i], values[i] = parameter.name, given[parameter.name]
    if values[i] == nil then
      errors.misuse('`arguments` has no value for the parameter "%s"', parameter.name)
    end
  end
  for name in pairs(given) do
    if not lists.find(names, name) then
      errors.misuse('the stepper has no parameter "%s"%s', name, text.suggest(name, names))
    end
  end
  return values
end

---The parameters, each after a comma.
---@param format string with $type and $name
---@return string
function Model:list(format)
  local items = {}
  for i, parameter in ipairs(self.parameters) do
    items[i] = ", " .. format:gsub("%$(%a+)", parameter)
  end
  return table.concat(items)
end

---@param device hmem.Device
---@return hmem.StepMemory
function Model:memory(device)
  self.by_device[device] = self.by_device[device] or { programs = {}, seconds = {} }
  return self.by_device[device]
end

---Arrays are passed untyped, so nothing else would notice two structs of one name.
---@param grid hmem.Array
function Model:check_element(grid)
  if grid.element.scalar then
    local optional = lists.find({ "double", "half" }, grid.element.scalar)
    return optional and grid.device:require(grid.element.scalar)
  elseif not self.declarations:find "%S" then
    errors.misuse("the stepper needs `declarations` that say what a %s is", grid.type)
  end
  local program <close> = grid.device:program { source = self.declarations, include = self.include }
  if program:type(grid.type) ~= grid.element then
    errors.misuse("the grid's %s is not the one in the stepper's `declarations`", grid.type)
  end
end

local TEMPLATE = [[
#include "%s"
#line 1 "declarations"
%s

typedef %s Element;
#include "%s"
#define at(dx, dy) look_checked(step_around, step_overreach, (dx), (dy))
INLINE Element apply_step(const Around *step_around, uint *step_overreach, int x, int y, int t,
                          int width, int height%s) {{
%s

}}
]]

---@param grid hmem.Array
---@param shape hmem.StepShape
---@return hmem.Program
function Model:program(grid, shape)
  local defines = {
    STEP_RADIUS = self.radius == "all" and "ANY_RADIUS" or self.radius,
    STEP_BOUNDARY = "BOUNDARY_" .. self.boundary:upper(),
    STEP_AXES = #grid.shape,
    -- Renamed, so that they cannot clash with the kernels' own variables.
    STEP_PARAMETERS = self:list "$type given_$name",
    STEP_ARGUMENTS = self:list "given_$name",
  }
  local key = { grid.type, #grid.shape, shape.file }
  for _, name in ipairs(lists.sorted_keys(shape.defines)) do
    defines[name], key[#key + 1] = shape.defines[name], name .. "=" .. shape.defines[name]
  end
  local programs, identity = self:memory(grid.device).programs, table.concat(key, " ")
  if not programs[identity] then
    local parameters = self:list "$type $name"
    programs[identity] = grid.device:program {
      source = TEMPLATE:format(
        paths.bundled_kernel "stepper/preamble.cl",
        self.declarations,
        grid.type,
        paths.bundled_kernel("stepper/" .. shape.file .. ".cl"),
        parameters,
        self.body
      ),
      defines = defines,
      options = shape.options,
      include = self.include,
    }
    core.leave_scope(programs[identity]) -- it outlives the case that first ran it
  end
  return programs[identity]
end

return Model
