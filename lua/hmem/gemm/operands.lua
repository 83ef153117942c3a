-- The matrices of a product: seeded random ones of a given size, or the user's files.
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local hmem = require "hmem.api"
local inputs = require "hmem.gemm.inputs"
local npy = require "hmem.device.npy"
local planner = require "hmem.gemm.planner"
local tensor = require "hmem.gemm.tensor"
local text = require "hmem.base.text"

local operands = {}

local MAX_SIDE = 1 << 30 -- the kernels count rows, columns and terms in 32 bits
local QUICK_WORK = { cpu = 2 ^ 28, gpu = 2 ^ 36 } -- multiplications
local SIZES = "a size such as 1024, or MxNxK such as 16x500x64, with sides from 1 to 2^30"

---@param size hmem.Value such as 256 or "16x500x64"
---@return integer? m nil if the value is not a size
---@return integer n
---@return integer k
local function parse_size(size)
  local spelled = tostring(size):lower():gsub("×", "x")
  if math.type(size) == "integer" then
    spelled = ("%dx%dx%d"):format(size, size, size)
  end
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
---@return { type: string|hmem.Type, shape: integer[] }? nil for raw binary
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
  ---@type integer|string
  local size = ("%dx%dx%d"):format(m, n, k)
  if m == n and n == k then
    size = n
  end
  local narrow = { half = true, float = true }
  if narrow[a.type] and narrow[b.type] then
    return size, "float"
  end
  return size, "double"
end

---Makes an axis's default. It is `usual`, unless --set names files; then it is the value that
---describe_files returns at `position`.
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
      if inspect(set.a) then
        errors.input(why, set.b)
      end
      errors.input(why, set.a)
    end
    return { value }
  end
end

---The slow kernels are left out where they would keep a user waiting for their product.
---@param device hmem.Device
---@param set table<string, string>
---@return string[]
local function default_kernels(device, set)
  local kernels = { "naive", "tiled", "tuned" }
  if has_files(set) then
    local m, n, k = parse_size(describe_files(set) or 1)
    if 1.0 * m * n * k > (QUICK_WORK[device.type] or QUICK_WORK.gpu) then
      kernels = { "tuned" }
    end
  end
  if tensor.families(device, "float") then
    table.insert(kernels, "tensor")
  end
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
    choices = planner.KERNELS,
    help = "auto is what gemm.multiply runs; by default, the others that the device can run",
  },
  type = {
    default = unless_files({ "float" }, 2),
    choices = { "float", "double" },
    help = "float by default",
  },
  input = {
    default = function(_, set)
      if has_files(set) then
        return { "files" }
      end
      return { "uniform" }
    end,
    choices = inputs.NAMES,
    help = "how random inputs are distributed; uniform by default",
  },
  transpose = {
    "nn",
    choices = { "nn", "nt", "tn", "tt" },
    implicit = true,
    help = "t where the array holds the transpose of A, then of B",
  },
  batch = { 1, min = 1, max = MAX_SIDE, implicit = true, help = "how many products at once" },
}

operands.options = {
  { a = "the left matrix: a .npy file, or raw binary with -a n= and -a type=" },
  { b = "the right matrix" },
  { out = "where to save their product" },
}

---Allocates a case's matrices.
---@param case hmem.Case
---@param p { n: integer|string, type?: string, memory?: string, input?: string, transpose?: string, batch?: integer }
---@return hmem.Array c
---@return hmem.Array a
---@return hmem.Array b
---@return hmem.GemmTransposes? transposes only if p has `transpose`
function operands.create(case, p)
  local device, set, type = case.device, case.set, p.type or "float"
  local m, n, k = parse_size(p.n)
  local transpose, batch = p.transpose or "nn", p.batch or 1
  if not m then
    errors.input("n cannot be %s: it takes %s", p.n, SIZES)
  elseif has_files(set) and p.input and p.input ~= "files" then
    errors.input("input=%s asks for random matrices, but --set names files", p.input)
  elseif has_files(set) and (transpose ~= "nn" or batch > 1) then
    errors.input "the axes transpose and batch are for random matrices, but --set names files"
  elseif type == "double" then
    device:require "double"
  end
  local function shape(rows, columns, is_transposed)
    if is_transposed then
      rows, columns = columns, rows
    end
    if batch > 1 then
      return { batch, rows, columns }
    end
    return { rows, columns }
  end
  local transposes =
    { transpose_a = transpose:sub(1, 1) == "t", transpose_b = transpose:sub(2, 2) == "t" }
  local c = device:array(type, shape(m, n), p.memory)
  local a, b
  if has_files(set) then
    a = device:load(set.a, { memory = p.memory, type = type, shape = { m, k } })
    b = device:load(set.b, { memory = p.memory, type = type, shape = { k, n } })
  else
    a = device:array(type, shape(m, k, transposes.transpose_a), p.memory)
    b = device:array(type, shape(k, n, transposes.transpose_b), p.memory)
    inputs.draw(p.input or "uniform", a, b, transposes)
  end
  return c, a, b, p.transpose and transposes
end

return operands
