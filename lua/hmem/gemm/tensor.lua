-- Shapes and launches kernels/gemm/tensor_pack.cl and tensor.cl.
local errors = require "hmem.base.errors"
local gpu = require "hmem.gemm.gpu"
local hmem = require "hmem"
local paths = require "hmem.base.paths"
local programs = require "hmem.program"

local tensor = {}

local FILE = paths.bundled_kernel "gemm/tensor.cl"
local TUNABLES = { "WARPS", "BLOCKS", "TILE_N", "DEPTH", "STAGES" }

-- The tunables, and the speed over that of `tuned`, as measured on Hopper.
tensor.SHAPES = {
  wgmma = {
    { 8, 2, 128, 2, 4, speed = 5.2 },
    { 8, 1, 128, 4, 3, speed = 5.0 },
    { 8, 1, 64, 4, 4, speed = 3.4 },
    { 4, 1, 64, 2, 6, speed = 2.8 },
  },
  mma = {
    { 4, 2, 128, 1, 2, speed = 2.6 },
    { 4, 1, 64, 1, 4, speed = 1.7 },
  },
}

local STAGE_BYTES = { wgmma = 224 << 10, mma = 44 << 10 } -- for all the stages together
local SLAB_TERMS, LINE_BYTES = 16, 64 -- as kernels/gemm/split.h lays them out
local PACK = { GROUP = 512, LINES = 8, BATCH = 4 }

---@param device hmem.Device
---@return boolean
function tensor.runs_on(device)
  return (device.compute_capability or 0) >= 80
end

---@param shape table<string, integer>
---@return integer
local function tile_m(shape)
  return 16 * shape.WARPS * shape.BLOCKS
end

---@param problem hmem.GemmProblem
---@param shape table<string, integer>
---@param speed number
---@return hmem.GemmCover
local function cover_with(problem, shape, speed)
  local height, width = tile_m(shape), shape.TILE_N
  return gpu.cover(problem, height, width, function(body)
    return gpu.waves(problem, body, height, width, 1) * height * width * problem.k / speed
  end)
end

---@param problem hmem.GemmProblem
---@param family "wgmma"|"mma"
---@return table<string, integer>
local function choose_shape(problem, family)
  local best, least = nil, math.huge
  for _, model in ipairs(tensor.SHAPES[family]) do
    local shape = {}
    for i, name in ipairs(TUNABLES) do
      shape[name] = model[i]
    end
    local cost = cover_with(problem, shape, model.speed).cost
    if cost < least then
      best, least = shape, cost
    end
  end
  return problem.tuned {
    file = FILE,
    space = {
      { WARPS = { 4, 8 } },
      { BLOCKS = { 1, 2 } },
      { TILE_N = { 64, 128 } },
      { DEPTH = { 1, 2, 3, 4 } },
      { STAGES = { 2, 3, 4, 6 } },
    },
    where = function(t)
      ---@cast t table<string, integer>
      return t.STAGES * t.DEPTH * (tile_m(t) + t.TILE_N) * LINE_BYTES <= STAGE_BYTES[family]
    end,
    default = best,
  }
end

---kernels/gemm/tensor_wgmma.h says why this is needed.
---@param ptx string
---@return string
local function retarget(ptx)
  local edited, targets = ptx:gsub("%.target sm_90a?", ".target sm_90a")
  if targets ~= 1 then
    errors.unsupported "the driver's program binary is not PTX for sm_90"
  end
  return (edited:gsub("//sm_90a ", ""))
end

---@param fell_back hmem.Array a flag for each tile
---@param cover hmem.GemmCover
---@return string
local function describe_path(fell_back, cover)
  local count = fell_back:summary().sum
  local fringe = cover.fringes[1] and ", and a thin fringe in plain fp32" or ""
  if count == 0 then
    return "ran on tensor cores" .. fringe
  end
  local which = count == #fell_back and "every tile" or ("%d of %d tiles"):format(count, #fell_back)
  return which .. " fell back to plain fp32: the input's range, an Inf or NaN, or under 32 terms"
end

---@param problem hmem.GemmProblem
---@param family? "wgmma"|"mma" the best that the device has, by default
---@return hmem.SequenceLaunch[]
---@return fun(): string
function tensor.plan(problem, family)
  local device, a, b, m, n, k =
    problem.device, problem.a, problem.b, problem.m, problem.n, problem.k
  if not tensor.runs_on(device) then
    errors.unsupported "tensor needs an NVIDIA GPU of compute capability 8.0 or later"
  elseif problem.type ~= "float" then
    errors.unsupported "tensor multiplies float only"
  end
  family = family or device.compute_capability == 90 and "wgmma" or "mma"
  local shape = choose_shape(problem, family)
  local cover = cover_with(problem, shape, tensor.SHAPES[family][1].speed)

  local defines = { VECTOR = gpu.vector(problem), WGMMA = family == "wgmma" }
  for _, name in ipairs(TUNABLES) do
    defines[name] = shape[name]
  end
  local program = device:program { file = FILE, defines = defines }
  program = defines.WGMMA and programs.edit_binary(program, "sm_90a", retarget) or program
  local multiply = program:kernel "multiply"
  local pack = device:program {
    file = paths.bundled_kernel "gemm/tensor_pack.cl",
    defines = {
      VECTOR = defines.VECTOR,
      GROUP = PACK.GROUP,
      LINES = PACK.LINES,
      BATCH = PACK.BATCH,
    },
  }

  local a_lines = hmem.round_up(cover.body.height, tile_m(shape))
  local b_lines = hmem.round_up(cover.body.width, shape.TILE_N)
  local slabs = hmem.round_up(math.ceil(k / SLAB_TERMS), shape.DEPTH)
  local packed = device:array("uint4", slabs * (a_lines + b_lines) * LINE_BYTES // 16)
  local lines = device:array("uint4", a_lines + b_lines)
  local fell_back = device:array("uchar", a_lines // tile_m(shape) * (b_lines // shape.TILE_N))
  multiply:bind(problem.c, fell_back, a, b, packed, lines, m, n, k, b_lines, a_lines, slabs)
  local launches = {
    {
      kernel = pack:kernel("pack"):bind(packed, lines, a, b, m, n, k, b_lines, slabs),
      global = #lines // PACK.LINES * PACK.GROUP,
      group = PACK.GROUP,
    },
    { kernel = multiply, global = #fell_back * 32 * shape.WARPS, group = 32 * shape.WARPS },
  }
  gpu.add_fringes(launches, problem, cover)
  return launches, function()
    return describe_path(fell_back, cover)
  end
end

return tensor
