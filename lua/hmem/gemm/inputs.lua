-- Seeded random operands: plain distributions, and the wide ranges that applications have.
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local text = require "hmem.base.text"

local NORMAL = { distribution = "normal" }

---Options of array:random, and the kernels of kernels/gemm/inputs.cl that then reshape A and B.
---@type table<string, { random: table, a?: string, b?: string }>
local RECIPES = {
  uniform = { random = {} },
  positive = { random = { min = 0, max = 1 } },
  normal = { random = NORMAL },
  log_uniform = {
    random = { distribution = "log_uniform", min = 2 ^ -40, max = 2 ^ 40, signed = true },
  },
  softmax = { random = NORMAL, a = "softmax" },
  log_normal = { random = NORMAL, a = "log_normal" },
  gaussian = { random = {}, a = "gaussian", b = "gaussian" },
  heavy_diagonal = { random = NORMAL, a = "heavy_diagonal" },
  triangular = { random = NORMAL, a = "triangular" },
}

local inputs = { NAMES = lists.sorted_keys(RECIPES) }

---@param array hmem.Array
---@param kernel_name string
---@param along_terms boolean whether the array's rows are the operand's lines
local function reshape(array, kernel_name, along_terms)
  local device, shape = array.device, array.shape
  local rows, columns = shape[#shape - 1], shape[#shape]
  local lines, terms, steps = columns, rows, { 1, columns }
  if along_terms then
    lines, terms, steps = rows, columns, { columns, 1 }
  end
  local program <close> =
    device:program { file = paths.bundled_kernel "gemm/inputs.cl", defines = { REAL = array.type } }
  local points <close> = device:array(array.type, { math.max(lines, terms), 3 }):random(3, NORMAL)
  -- The array may be of a kind that no kernel can reach.
  local copy <close> = device:array(array.type, shape):copy(array)
  local kernel <close> = program:kernel(kernel_name)
  kernel:bind(copy, points, terms, steps)
  kernel:launch { global = { lines, #array // (rows * columns) } }
  array:copy(copy)
end

---@param name string one of NAMES
---@param a hmem.Array
---@param b hmem.Array
---@param transposes hmem.GemmTransposes
function inputs.draw(name, a, b, transposes)
  local recipe = RECIPES[name]
  if not recipe then
    errors.input("input cannot be %s%s", name, text.suggest(name, inputs.NAMES))
  end
  a:random(1, recipe.random)
  b:random(2, recipe.random)
  if recipe.a then
    reshape(a, recipe.a, not transposes.transpose_a)
  end
  if recipe.b then
    reshape(b, recipe.b, transposes.transpose_b == true)
  end
end

return inputs
