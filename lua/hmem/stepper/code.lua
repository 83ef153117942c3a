-- The text of the program that joins the user's step to one shape's kernel. kernels/stepper/step.cl
-- has the other half of this contract.
local cutting = require "hmem.stepper.shapes.cutting"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local source = require "hmem.program.source"

local code = {}

local TEMPLATE = [[
$preamble
$contraction
$declarations
#line 1 "stepper"
typedef $type Element;
$hide_macros
$kernel
#line 1 "stepper"
$restore_macros
$at
$stages
]]
local AT = {
  flat = "#define at(dx, dy) look_checked(step_around, step_overreach, (dx), (dy), 0)",
  solid = "#define at(dx, dy, dz) look_checked(step_around, step_overreach, (dx), (dy), (dz))",
}
-- The body has a block of its own, so that it may reuse a parameter's name.
local STAGE = [[
static inline __attribute__((always_inline)) Element step_stage_%d(
    const Around *step_around, uint *step_overreach, PLACE_PARAMETERS%s) {{
%s
}}]]

---The parameters, each after a comma.
---@param model hmem.StepModel
---@param format string with $type and $name
---@return string
local function parameter_list(model, format)
  local items = {}
  for i, parameter in ipairs(model.parameters) do
    items[i] = ", " .. format:gsub("%$(%a+)", parameter)
  end
  return table.concat(items)
end

---@param model hmem.StepModel
---@param problem hmem.StepProblem
---@param shape hmem.StepShape
---@return string
local function kernel_text(model, problem, shape)
  local defines = {
    STEP_RADIUS = model.radius == "all" and "ANY_RADIUS" or model.radius,
    STEP_AXES = problem.axes,
    STEP_STAGES = problem.stages,
    ["STEP_EACH_STAGE(DO)"] = cutting.each(problem.stages),
    -- Renamed, so that they cannot clash with the kernels' own variables.
    STEP_PARAMETERS = parameter_list(model, "$type given_$name"),
    STEP_ARGUMENTS = parameter_list(model, "given_$name"),
  }
  for axis, letter in ipairs { "X", "Y", "Z" } do
    defines["STEP_BOUNDARY_" .. letter] = "BOUNDARY_" .. problem.boundaries[axis]:upper()
  end
  for name, value in pairs(shape.defines) do
    defines[name] = value
  end
  local file = paths.bundled_kernel(("stepper/%s.cl"):format(shape.file))
  return (source.assemble { file = file, defines = defines })
end

---The user's constants, such as `depth` or TILE_X, whose names the kernel has other uses for.
---@param model hmem.StepModel
---@param kernel string
---@return string[]
local function clashing_macros(model, kernel)
  local clashes, bare = {}, nil
  local types = parameter_list(model, "$type")
  for name in model.declarations:gmatch "#%s*define%s+([%a_][%w_]*)%s" do
    local word = "%f[%w_]" .. name .. "%f[^%w_]"
    bare = bare or source.without_comments(kernel)
    clashes[name] = bare:find(word) and not types:find(word) or nil
  end
  return lists.sorted_keys(clashes)
end

---@param names string[]
---@param format string with $name
---@return string
local function for_each(names, format)
  local lines = {}
  for i, name in ipairs(names) do
    lines[i] = format:gsub("%$name", name)
  end
  return table.concat(lines, "\n")
end

---The whole program, which includes no file.
---@param model hmem.StepModel
---@param type string the grid's
---@param problem hmem.StepProblem
---@param shape hmem.StepShape
---@return string
function code.program(model, type, problem, shape)
  local kernel, stages = kernel_text(model, problem, shape), {}
  for i, body in ipairs(model.stages) do
    stages[i] = STAGE:format(i - 1, parameter_list(model, "$type $name"), body)
  end
  local clashes = clashing_macros(model, kernel)
  return (
    TEMPLATE:gsub("%$([%a_]+)", {
      preamble = (source.assemble { file = paths.bundled_kernel "stepper/preamble.cl" }),
      contraction = problem.unfused and "#pragma OPENCL FP_CONTRACT OFF" or "",
      declarations = model.declarations,
      type = type,
      hide_macros = for_each(clashes, '#pragma push_macro("$name")\n#undef $name'),
      kernel = kernel,
      restore_macros = for_each(clashes, '#pragma pop_macro("$name")'),
      at = problem.axes == 3 and AT.solid or AT.flat,
      stages = table.concat(stages, "\n"),
    })
  )
end

return code
