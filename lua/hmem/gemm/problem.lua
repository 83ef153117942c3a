-- What a planner is asked for, and the pieces into which it may cut that.
local core = require "hmem.core"
local lists = require "hmem.base.lists"
local programs = require "hmem.program"

local problems = {}

local ELEMENT_SIZES = { float = 4, double = 8 }

---@class hmem.GemmRequest what src/gemm/plans.c tells plans apart by: c (m×n) = a (m×k) · b (k×n)
---@field type "float"|"double"
---@field m integer
---@field n integer
---@field k integer 0 if c is only to be scaled
---@field count integer products in the batch
---@field transpose_a boolean
---@field transpose_b boolean
---@field aligned boolean every row of every array starts and ends at a multiple of 4 elements
---@field write_only boolean no kernel may read c
---@field workspace_limit integer bytes

---@class hmem.GemmProblem: hmem.GemmRequest
---@field device hmem.Device
---@field element_size integer
---@field vector integer elements in one global access
---@field top integer the piece's first row, from 0
---@field left integer its first column
---@field first integer its first product
---@field case? hmem.Case

---@param device hmem.Device
---@param request hmem.GemmRequest
---@param case? hmem.Case takes part in tuning, and its row records the shape
---@return hmem.GemmProblem
function problems.new(device, request, case)
  local vector = 1
  if request.aligned then
    vector = 4
  end
  return problems.piece(request --[[@as hmem.GemmProblem]], {
    device = device,
    case = case,
    element_size = ELEMENT_SIZES[request.type],
    vector = vector,
    top = 0,
    left = 0,
    first = 0,
  })
end

---The same problem, but for some fields.
---@param problem hmem.GemmProblem
---@param changes table<string, any>
---@return hmem.GemmProblem
function problems.piece(problem, changes)
  for name, value in pairs(problem) do
    if changes[name] == nil then
      changes[name] = value
    end
  end
  return changes
end

---Cuts a problem in two along its longest side, which may be the batch. The cut is at a multiple of
---256, so that it splits no tile.
---@param problem hmem.GemmProblem
---@return hmem.GemmProblem[]
function problems.halves(problem)
  local longest = math.max(problem.count, problem.m, problem.n)
  local length, start = "n", "left"
  if longest == problem.count then
    length, start = "count", "first"
  elseif longest == problem.m then
    length, start = "m", "top"
  end
  local half = longest // 2 & ~255
  return {
    problems.piece(problem, { [length] = half }),
    problems.piece(problem, { [length] = longest - half, [start] = problem[start] + half }),
  }
end

---The values to use for a kernel's tunables: the default, unless the problem is a case's.
---@param problem hmem.GemmProblem
---@param kernel "tuned"|"tensor"
---@param spec hmem.TunableSpec
---@return table<string, integer>
function problems.tuned(problem, kernel, spec)
  if not problem.case then
    return spec.default --[[@as table<string, integer>]]
  end
  spec.name = "gemm_" .. kernel
  local words = { ("%dx%dx%d"):format(problem.m, problem.n, problem.k), problem.type }
  for _, name in ipairs { "transpose_a", "transpose_b" } do
    if problem[name] then
      table.insert(words, name)
    end
  end
  if problem.count > 1 then
    table.insert(words, "batch " .. problem.count)
  end
  spec.size = table.concat(words, " ")
  return problem.case:tuned(spec)
end

---@class hmem.GemmBuild
---@field options? string for the compiler
---@field edit? fun(binary: string): string makes the binary that is built in the end

---Builds a file of kernels/gemm for the problem's type, layout and alignment. With ANY_LAYOUT among
---the defines, one build serves every layout; with VECTOR = 1, every alignment.
---@param problem hmem.GemmProblem
---@param file string
---@param defines table<string, any> these override the problem's own
---@param how? hmem.GemmBuild which must follow from the file and the defines
---@return hmem.Program
function problems.program(problem, file, defines, how)
  local device = problem.device
  how = how or {}
  local all = { REAL = problem.type, VECTOR = problem.vector, NVIDIA = device.compute_capability }
  if not defines.ANY_LAYOUT then
    all.TRANS_A, all.TRANS_B = problem.transpose_a, problem.transpose_b
  end
  lists.assign(all, defines)
  -- With a key of its own, a program is found again without reading its files, which would be most
  -- of the time that planning takes.
  local key = file
  for _, name in ipairs(lists.sorted_keys(all)) do
    key = ("%s %s=%s"):format(key, name, all[name])
  end
  return programs.cached(device, key, function()
    local program = device:program { file = file, defines = all, options = how.options }
    if how.edit then
      local unedited <close> = program
      program = programs.edit_binary(unedited, "edited", how.edit)
    end
    core.leave_scope(program)
    return program
  end)
end

return problems
