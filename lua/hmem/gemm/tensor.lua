-- The kernels for NVIDIA's tensor cores: kernels/gemm/tensor.cl with tensor_pack.cl,
-- tensor_direct.cl and tensor_double.cl.
local errors = require "hmem.base.errors"
local hmem = require "hmem.api"
local paths = require "hmem.base.paths"
local problems = require "hmem.gemm.problem"
local programs = require "hmem.program"
local tiles = require "hmem.gemm.tiles"

local tensor = {}

---@alias hmem.TensorInstructions "wgmma"|"mma"

local LOCAL_BYTES = { wgmma = 224 << 10, mma = 44 << 10 } -- for all the stages together
local SLAB_TERMS, LINE_BYTES, RECORD_BYTES = 16, 64, 16 -- as kernels/gemm/split.h lays them out
local MIN_TERMS = 32
local PACKING_COST = 95 -- of one element

---kernels/gemm/tensor_cores.h says why this is needed.
---@param ptx string
---@return string
local function retarget(ptx)
  local edited, targets = ptx:gsub("%.target sm_90a?", ".target sm_90a")
  if targets ~= 1 then
    errors.unsupported "the driver's program binary is not PTX for sm_90"
  end
  return (edited:gsub("//sm_90a ", ""))
end

---@param problem hmem.GemmProblem
---@param file string
---@param defines table<string, any> WGMMA among them
---@return hmem.Program
local function build(problem, file, defines)
  return problems.program(problem, file, defines, defines.WGMMA and function(program)
    return programs.edit_binary(program, "sm_90a", retarget)
  end)
end

---@param shape hmem.GemmShape
---@return integer
local function items_of_warps(shape)
  return 32 * shape.WARPS
end

---@param flags string a byte for each tile
---@return string
local function describe_tiles(flags)
  local _, wide = flags:gsub("[^\0]", "")
  if wide == 0 then
    return "ran on tensor cores, as 3 fp16 products"
  end
  local which = wide == #flags and "every tile" or ("%d of %d tiles"):format(wide, #flags)
  return ("ran on tensor cores; for the input's range, %s as 6 bfloat16 products"):format(which)
end

---Up to 4096 terms, a work-group of tensor_pack.cl keeps its lines in registers between its two
---passes. It has no more room than they need, as idle items cost nearly as much as busy ones.
---@param terms integer
---@return { GROUP: integer, LINES: integer, BATCH: integer }
local function pack_shape(terms)
  local runs = 128 -- of 8 terms; a work-group's 8 lines have as many as one line has terms
  while runs < math.min(terms, 4096) do
    runs = 2 * runs
  end
  local batch = math.min(math.max(runs // 256, 1), 4)
  return { GROUP = runs // batch, LINES = 8, BATCH = batch }
end

---Large products of floats: both operands are split and packed first.
---@param instructions hmem.TensorInstructions
---@param models hmem.GemmModel[]
---@return hmem.GemmFamily
local function packed_family(instructions, models)
  local family = {
    kernel = "tensor",
    file = paths.bundled_kernel "gemm/tensor.cl",
    space = {
      { WARPS = { 4, 8 } },
      { BLOCKS = { 1, 2 } },
      { TILE_N = { 64, 128 } },
      { DEPTH = { 1, 2, 3, 4 } },
      { STAGES = { 2, 3, 4, 6 } },
      { AHEAD = { 0, 2, 4 } },
    },
    models = models,
    group = items_of_warps,
  }

  function family.tile(_, shape)
    return 16 * shape.WARPS * shape.BLOCKS, shape.TILE_N
  end

  ---The kernels' `packing`, the number of tiles, and where in the workspace their flags start.
  local function lay_out(problem, shape)
    local height, width = family.tile(problem, shape)
    local b_lines, a_lines = hmem.round_up(problem.n, width), hmem.round_up(problem.m, height)
    local slabs = hmem.round_up(math.ceil(problem.k / SLAB_TERMS), shape.DEPTH)
    local flags_at = (a_lines + b_lines) * (slabs * LINE_BYTES + RECORD_BYTES)
    return { b_lines, a_lines, slabs, 0 }, a_lines // height * (b_lines // width), flags_at
  end

  function family.fits(problem, shape)
    local height, width = family.tile(problem, shape)
    local _, count, flags_at = lay_out(problem, shape)
    return problem.count == 1
      and flags_at + count <= problem.workspace_limit
      and shape.STAGES * shape.DEPTH * (height + width) * LINE_BYTES <= LOCAL_BYTES[instructions]
  end

  function family.extra_cost(problem)
    local elements = 1.0 * (problem.m + problem.n) * problem.k
    local cost = tiles.LAUNCH_COST + PACKING_COST * elements / problem.device.compute_units
    -- With fewer terms, every tile would take the wide-range path, and the packing be wasted.
    return problem.k < MIN_TERMS and 100 * cost or cost
  end

  function family.build(problem, shape)
    return build(problem, family.file, tiles.defines(shape, { WGMMA = instructions == "wgmma" }))
  end

  function family.launch(schedule, piece, shape)
    local packing, count, flags_at = lay_out(piece, shape)
    local group = family.group(shape)
    local pack = pack_shape(piece.k)
    local packer <close> = problems.program(piece, paths.bundled_kernel "gemm/tensor_pack.cl", pack)
    local multiplier <close> = family.build(piece, shape)
    local items = (packing[1] + packing[2]) // pack.LINES * pack.GROUP
    schedule:reserve(flags_at + count)
    schedule:add(
      piece,
      { kernel = packer:kernel "pack", global = items, group = pack.GROUP },
      packing
    )
    local kernel = multiplier:kernel "multiply"
    schedule:add(piece, { kernel = kernel, global = count * group, group = group }, packing)
    function schedule.describe(workspace)
      return describe_tiles(workspace:tobytes(flags_at + 1, count))
    end
  end

  return family
end

---Other products of floats: each tile splits what it reads.
---@param instructions hmem.TensorInstructions
---@param models hmem.GemmModel[]
---@return hmem.GemmFamily
local function direct_family(instructions, models)
  local family = {
    kernel = "tensor",
    file = paths.bundled_kernel "gemm/tensor_direct.cl",
    space = {
      { WARPS = { 4, 8 } },
      { TILE_N = { 16, 32, 48, 64, 128 } },
      { SLABS = instructions == "wgmma" and { 1, 2, 4 } or { 1 } },
      { AHEAD = { 0, 2, 4 } },
      { SWAP = { 0, 1 } },
    },
    models = models,
    group = items_of_warps,
    path = "ran on tensor cores, as 6 bfloat16 products",
  }

  function family.tile(_, shape)
    if shape.SWAP == 1 then
      return shape.TILE_N, 16 * shape.WARPS
    end
    return 16 * shape.WARPS, shape.TILE_N
  end

  function family.fits(_, shape)
    return shape.SLABS * shape.TILE_N <= 256
  end

  function family.build(problem, shape)
    return build(problem, family.file, tiles.defines(shape, { WGMMA = instructions == "wgmma" }))
  end

  return family
end

local double = {
  kernel = "tensor",
  file = paths.bundled_kernel "gemm/tensor_double.cl",
  space = {
    { TILE_M = { 32, 64, 128 } },
    { TILE_N = { 32, 64, 128 } },
    { TILE_K = { 16, 32 } },
    { WARP_M = { 16, 32, 64 } },
    { WARP_N = { 16, 32, 64 } },
    { STAGES = { 3, 4 } },
  },
  models = {
    { 128, 128, 16, 64, 32, 4, speed = 1.25, alone = 1.25, start = 106 },
    { 128, 64, 16, 32, 32, 4, speed = 1.2, alone = 1.2, start = 100 },
    { 64, 64, 32, 32, 32, 3, speed = 1.15, alone = 1.15, start = 137 },
    { 64, 32, 32, 32, 16, 4, speed = 0.95, alone = 0.94, start = 164 },
    { 32, 32, 32, 16, 16, 3, speed = 0.72, alone = 0.6, start = 147 },
  },
  path = "ran on tensor cores",
}

function double.tile(_, shape)
  return shape.TILE_M, shape.TILE_N
end

function double.group(shape)
  return 32 * (shape.TILE_M // shape.WARP_M) * (shape.TILE_N // shape.WARP_N)
end

function double.fits(_, shape)
  local group, stage = double.group(shape), (shape.TILE_M + shape.TILE_N) * (shape.TILE_K + 4) * 8
  return (group == 128 or group == 256)
    and shape.WARP_M * shape.WARP_N <= 64 * 32
    and shape.STAGES * stage <= LOCAL_BYTES.wgmma
end

function double.build(problem, shape)
  -- It has no wgmma, but needs that target's local memory.
  return build(problem, double.file, tiles.defines(shape, { WGMMA = true }))
end

---@type table<hmem.TensorInstructions, table<"float"|"double", hmem.GemmFamily[]>>
tensor.FAMILIES = {
  wgmma = {
    float = {
      packed_family("wgmma", {
        { 8, 2, 128, 2, 4, 2, speed = 6.39, alone = 6.39, start = 245 },
        { 8, 1, 128, 4, 3, 2, speed = 6.19, alone = 6.19, start = 277 },
        { 8, 1, 64, 4, 4, 2, speed = 4.75, alone = 4.75, start = 291 },
        { 4, 1, 64, 2, 2, 2, speed = 2.92, alone = 2.83, start = 96 },
      }),
      direct_family("wgmma", {
        { 8, 128, 2, 0, 0, speed = 2.15, alone = 2.02, start = 116 },
        { 8, 64, 4, 0, 0, speed = 1.6, alone = 1.42, start = 138 },
        { 4, 128, 2, 0, 0, speed = 1.48, alone = 1.09, start = 84 },
        { 4, 32, 2, 0, 0, speed = 1.21, alone = 0.36, start = 78 },
        { 4, 32, 4, 2, 0, speed = 0.767, alone = 0.622, start = 74 },
        { 4, 32, 2, 0, 1, speed = 1.0, alone = 0.372, start = 84 },
        { 4, 16, 2, 0, 1, speed = 0.607, alone = 0.181, start = 46 },
      }),
    },
    double = { double },
  },
  mma = {
    float = {
      packed_family("mma", {
        { 4, 2, 128, 1, 2, 0, speed = 2.8, alone = 1.6, start = 138 },
        { 4, 1, 64, 1, 4, 0, speed = 2.6, alone = 1.3, start = 177 },
      }),
      direct_family("mma", {
        { 4, 64, 1, 0, 0, speed = 1.0, alone = 0.41, start = 32 },
        { 4, 16, 1, 0, 1, speed = 0.4, alone = 0.11, start = 47 },
      }),
    },
  },
}

---The families that a device runs for a type, if any.
---@param device hmem.Device
---@param type "float"|"double"
---@return hmem.GemmFamily[]?
function tensor.families(device, type)
  local capability = device.compute_capability or 0
  return capability >= 80 and tensor.FAMILIES[capability == 90 and "wgmma" or "mma"][type] or nil
end

return tensor
