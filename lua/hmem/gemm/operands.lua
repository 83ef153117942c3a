-- The matrices of a product: seeded random ones of a given size, or the user's files.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local hmem = require "hmem"
local lists = require "hmem.base.lists"
local npy = require "hmem.device.npy"
local tensor = require "hmem.gemm.tensor"
local text = require "hmem.base.text"

local operands = { KERNELS = { "naive", "tiled", "tuned", "tensor" } }

local MAX_SIDE = 1 << 30 -- the kernels count rows, columns and terms in 32 bits
local SIZES = "a size such as 1024, or MxNxK such as 16x500x64, with sides from 1 to 2^30"

local DISTRIBUTIONS = {
  uniform = {},
  positive = { min = 0, max = 1 },
  normal = { distribution = "normal" },
  log_uniform = { distribution = "log_uniform", min = 2 ^ -40, max = 2 ^ 40, signed = true },
}

---@param size hmem.Value such as 256 or "16x500x64"
---@return integer? m nil if it is no size
---@return integer n
---@return integer k
local function parse_size(size)
  local spelled = math.type(size) == "integer" and ("%dx%dx%d"):format(size, size, size)
    or tostring(size):lower():gsub("×", "x")
  local sides = { spelled:match "^(%d+) *x *(%d+) *x *(%d+)$" }
  for i = 1, 3 do
    sides[i] = math.tointeger(tonumber(sides[i] or 0)) or 0
    if sides[i] < 1 or sides[i] > MAX_SIDE then
      return nil, 0, 0
    end
  end
  return sides[1], sides[2], sides[3]
end

---@param path string
---@return { type: string, shape: integer[] }? nil for raw binary
local function inspect(path)
  local file <close> = files.open(path)
  if file:read(#npy.MAGIC) ~= npy.MAGIC and not path:lower():match "%.np[yz]$" then
    return nil
  end
  local header = hmem.inspect(path)
  local shape = header.shape
  if #shape ~= 2 or math.min(shape[1], shape[2]) < 1 or math.max(shape[1], shape[2]) > MAX_SIDE then
    errors.input(
      "%s has the shape (%s); a matrix has two sides, from 1 to 2^30",
      path,
      text.join(shape)
    )
  end
  return header
end

---Whether --set names the user's matrices.
---@param set table<string, string>
---@return boolean
local function has_files(set)
  if not (set.a and set.b) and (set.a or set.b or set.out) then
    errors.input "give both matrices: --set a=A.npy --set b=B.npy"
  end
  if set.out then
    files.check_output(set.out, { set.a, set.b })
  end
  return set.a ~= nil
end

---The size and type of the files' product.
---@param set table<string, string>
---@return integer|string|nil size nil if a file is raw binary
---@return string? type
local function describe_files(set)
  local a, b = inspect(set.a), inspect(set.b)
  if not a or not b then
    return nil
  end
  local m, k, rows, n = a.shape[1], a.shape[2], b.shape[1], b.shape[2]
  if k ~= rows then
    local why = "the shapes do not match: %s is %dx%d, so %s needs %d rows, but it is %dx%d"
    errors.input(why, set.a, m, k, set.b, k, rows, n)
  end
  local narrow = { half = true, float = true }
  return m == n and n == k and n or ("%dx%dx%d"):format(m, n, k),
    narrow[a.type] and narrow[b.type] and "float" or "double"
end

---An axis's default: `usual`, or result number `position` of describe_files.
---@param usual hmem.Value[]
---@param position integer
---@return fun(device: hmem.Device, set: table<string, string>): hmem.Value[]
local function unless_files(usual, position)
  return function(_, set)
    if not has_files(set) then
      return usual
    end
    local value = select(position, describe_files(set))
    if not value then
      local why =
        "%s is not a .npy file; for raw binary, give -a n=MxNxK and -a type=float or double"
      errors.input(why, inspect(set.a) and set.b or set.a)
    end
    return { value }
  end
end

---The slow kernels are left out where they would keep a user waiting for their product.
---@param device hmem.Device
---@param set table<string, string>
---@return string[]
local function default_kernels(device, set)
  local m, n, k = parse_size(has_files(set) and describe_files(set) or 1)
  local is_quick = 1.0 * m * n * k <= (device.type == "cpu" and 2 ^ 28 or 2 ^ 36)
  local kernels = is_quick and { "naive", "tiled", "tuned" } or { "tuned" }
  kernels[#kernels + 1] = tensor.runs_on(device) and "tensor" or nil
  return kernels
end

---What a scenario's `axes` may use. Their defaults follow the files in --set.
operands.axes = {
  n = {
    default = unless_files(hmem.pow2(8, 11), 1),
    accept = function(size)
      return parse_size(size) ~= nil, SIZES
    end,
    help = "any size, or MxNxK; 256 to 2048 by default",
  },
  kernel = {
    default = default_kernels,
    choices = operands.KERNELS,
    help = "all that the device can run, by default",
  },
  type = {
    default = unless_files({ "float" }, 2),
    choices = { "float", "double" },
    help = "float by default",
  },
  input = {
    default = function(_, set)
      return { has_files(set) and "files" or "uniform" }
    end,
    choices = lists.sorted_keys(DISTRIBUTIONS),
    help = "how random inputs are distributed; uniform by default",
  },
}

operands.options = {
  { a = "the left matrix: a .npy file, or raw binary with -a n= and -a type=" },
  { b = "the right matrix" },
  { out = "where to save their product" },
}

---Allocates a case's matrices.
---@param case hmem.Case
---@param p { n: integer|string, type?: string, memory?: string, input?: string }
---@return hmem.Array c
---@return hmem.Array a
---@return hmem.Array b
function operands.create(case, p)
  local device, set, type = case.device, case.set, p.type or "float"
  local m, n, k = parse_size(p.n)
  if not m then
    errors.input("n cannot be %s: it takes %s", p.n, SIZES)
  elseif has_files(set) and DISTRIBUTIONS[p.input] then
    errors.input("input=%s asks for random matrices, but --set names files", p.input)
  elseif type == "double" then
    device:require "double"
  end
  local function matrix(path, shape, seed)
    if path then
      return device:load(path, { memory = p.memory, type = type, shape = shape })
    end
    local recipe = DISTRIBUTIONS[p.input or "uniform"]
    if not recipe then
      errors.input(
        "input cannot be %s%s",
        p.input,
        text.suggest(p.input, operands.axes.input.choices)
      )
    end
    return device:array(type, shape, p.memory):random(seed, recipe)
  end
  local c = device:array(type, { m, n }, p.memory)
  return c, matrix(set.a, { m, k }, 1), matrix(set.b, { k, n }, 2)
end

---Checks that three arrays form a product.
---@param c hmem.Array
---@param a hmem.Array
---@param b hmem.Array
---@return hmem.GemmProblem
function operands.problem(c, a, b)
  for i = 1, 3 do
    local array = select(i, c, a, b)
    core.check_array(array)
    local shape, type = array.shape, array.type
    if #shape ~= 2 or #array == 0 or math.max(shape[1], shape[2]) > MAX_SIDE then
      errors.misuse("a matrix has two sides from 1 to 2^30, not the shape (%s)", text.join(shape))
    elseif type ~= c.type or (type ~= "float" and type ~= "double") then
      errors.misuse "the matrices must be all float or all double"
    end
  end
  local m, k, n = a.shape[1], a.shape[2], b.shape[2]
  if b.shape[1] ~= k or c.shape[1] ~= m or c.shape[2] ~= n then
    errors.misuse(
      "%dx%d times %dx%d does not give %dx%d",
      m,
      k,
      b.shape[1],
      n,
      table.unpack(c.shape)
    )
  elseif c == a or c == b then
    errors.misuse "a product cannot overwrite one of its inputs"
  end
  local problem = { device = c.device, c = c, a = a, b = b, m = m, n = n, k = k, type = c.type }
  problem.element_size = c.bytes // #c
  return problem
end

return operands
