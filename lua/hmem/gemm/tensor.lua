-- The kernels for NVIDIA's tensor cores: kernels/gemm/tensor.cl with tensor_pack.cl,
-- tensor_direct.cl and tensor_double.cl.
local Schedule = require "hmem.gemm.schedule"
local errors = require "hmem.base.errors"
local hmem = require "hmem.api"
local paths = require "hmem.base.paths"
local problems = require "hmem.gemm.problem"
local tiles = require "hmem.gemm.tiles"

local tensor = {}

---@alias hmem.TensorInstructions "wgmma"|"mma"

-- As kernels/gemm/split.h lays the packed operands out.
local SLAB_TERMS, PART_BYTES, NARROW_PARTS, WIDE_PARTS = 16, 32, 2, 3
local RECORD_BYTES, PROGRESS_LINES, PACKED_LINES = 16, 64, 8
local MIN_TERMS = 32 -- with fewer, every tile would take the wide form
-- What packing costs, in the units of tiles.lua: for each element, and for each term of one line.
local ELEMENT_COST, ALIGNED_ELEMENT_COST, TERM_COST = 95, 80, 93
-- The values to search for two tunables, by the kind of tensor instruction. Only a build for Hopper
-- can be told to keep to fewer registers.
local RESIDENTS = { wgmma = { 0, 2, 3, 4 }, mma = { 0 } }
local DIRECT_SLABS = { wgmma = { 1, 2, 4 }, mma = { 1 } }
local PACKER = paths.bundled_kernel "gemm/tensor_pack.cl"

---How much local memory a kernel may declare. For Hopper, CUDA 12's assembler allows no more than for
---other chips, and CUDA 13's came with driver 580.
---@param device hmem.Device
---@return integer bytes
function tensor.local_limit(device)
  local driver = tonumber(device.driver:match "^%d+") or 0
  if device.compute_capability == 90 and driver >= 580 then
    return 227 << 10
  end
  return 48 << 10
end

---Whether a ring of stages fits in local memory, and so does the tile of tensor_tile.h that replaces it.
---@param problem hmem.GemmProblem
---@param ring_bytes integer
---@param other_bytes integer
---@param rows integer
---@param columns integer
---@return boolean
local function fits_locally(problem, ring_bytes, other_bytes, rows, columns)
  local tile_bytes = rows * (columns + 8) * problem.element_size
  return math.max(ring_bytes, tile_bytes) + other_bytes <= tensor.local_limit(problem.device)
end

---Turns the driver's PTX into that for sm_90a, which kernels/gemm/tensor_cores.h explains.
---@param ptx string
---@param residents integer work-groups whose registers must fit in one compute unit; 0 for any
---@return string
function tensor.retarget(ptx, residents)
  local edited, targets = ptx:gsub("%.target sm_90a?", ".target sm_90a")
  local exits
  edited, exits = edited:gsub("exit; //until sm_90a", "")
  if targets ~= 1 or exits == 0 then
    errors.unsupported "the driver's program binary is not PTX for sm_90"
  end
  if residents > 0 then
    edited = edited:gsub("(%.entry[^{]*){", "%1.minnctapersm " .. residents .. "\n{")
  end
  return (edited:gsub("//sm_90a ", ""))
end

---@param problem hmem.GemmProblem
---@param file string
---@param shape hmem.GemmShape
---@param instructions hmem.TensorInstructions
---@param defines table<string, any> besides the shape
---@return hmem.Program
local function build(problem, file, shape, instructions, defines)
  defines.WGMMA = instructions == "wgmma"
  tiles.defines(shape, defines)
  if not defines.WGMMA then
    return problems.program(problem, file, defines)
  end
  return problems.program(problem, file, defines, {
    edit = function(ptx)
      return tensor.retarget(ptx, shape.RESIDENTS)
    end,
  })
end

---@param shape hmem.GemmShape
---@return integer
local function items_of_warps(shape)
  return 32 * shape.WARPS
end

---@param _ hmem.GemmProblem
---@param shape hmem.GemmShape
---@return integer rows
---@return integer columns
local function packed_tile(_, shape)
  return 16 * shape.WARPS * shape.BLOCKS, shape.TILE_N
end

---@param problem hmem.GemmProblem
---@param shape hmem.GemmShape
---@return integer[] packing the kernels' argument
---@return integer tile_count
---@return integer flags_at bytes after the counters
local function lay_out(problem, shape)
  local height, width = packed_tile(problem, shape)
  local b_lines, a_lines = hmem.round_up(problem.n, width), hmem.round_up(problem.m, height)
  local lines, count = a_lines + b_lines, a_lines // height * (b_lines // width)
  local slabs = hmem.round_up(math.ceil(problem.k / SLAB_TERMS), shape.DEPTH)
  local line_bytes = slabs * (NARROW_PARTS + WIDE_PARTS) * PART_BYTES + RECORD_BYTES
  local flags_at = lines * line_bytes + lines // PROGRESS_LINES * RECORD_BYTES
  return { b_lines, a_lines, slabs, hmem.round_up(flags_at + count, 128) - flags_at },
    count,
    flags_at
end

---@param flags string a byte for each tile
---@return string
local function describe_tiles(flags)
  local _, wide = flags:gsub("[^\0]", "")
  if wide == 0 then
    return "ran on tensor cores, as 3 fp16 products"
  end
  local which = ("%d of %d tiles"):format(wide, #flags)
  if wide == #flags then
    which = "every tile"
  end
  return ("ran on tensor cores; for the input's range, %s as 6 bfloat16 products"):format(which)
end

---@type hmem.GemmPacking
local packing = {
  cost = function(problem)
    local elements = 1.0 * (problem.m + problem.n) * problem.k / problem.device.compute_units
    if problem.k < MIN_TERMS then
      return math.huge
    end
    local element_cost = ELEMENT_COST
    if problem.aligned then
      element_cost = ALIGNED_ELEMENT_COST
    end
    return tiles.LAUNCH_COST + element_cost * elements + TERM_COST * problem.k
  end,

  bytes = function(problem, shape)
    local argument, _, flags_at = lay_out(problem, shape)
    return flags_at + argument[4]
  end,

  -- Up to 4096 terms, a work-group keeps its lines in registers between its two passes. It has no
  -- more items than they need, as idle ones cost nearly as much as busy ones.
  launch = function(schedule, piece, shape)
    local argument, count, flags_at = lay_out(piece, shape)
    local terms = argument[3] * SLAB_TERMS -- also the runs of 8 terms in a work-group's 8 lines
    local batch = 4
    if terms <= 256 then
      batch = 1
    end
    local group = hmem.round_up(math.ceil(terms / math.ceil(terms / 4096) / batch), 32)
    local program <close> = problems.program(
      piece,
      PACKER,
      { BATCH = batch, ANY_LAYOUT = true, ANY_ALIGNMENT = true },
      { options = "-cl-nv-maxrregcount=64" } -- so that 1,024 items fit
    )
    local items = (argument[1] + argument[2]) // PACKED_LINES * group
    schedule:add(piece, { kernel = program:kernel "pack", global = items, group = group }, argument)
    function schedule.describe(workspace)
      return describe_tiles(workspace:tobytes(Schedule.COUNTER_BYTES + flags_at + 1, count))
    end
    return argument
  end,
}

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
      { DEPTH = { 1, 2, 4 } },
      { STAGES = { 2, 3, 4, 6 } },
      { RESIDENTS = RESIDENTS[instructions] },
    },
    models = models,
    tile = packed_tile,
    group = items_of_warps,
    packing = packing,
    gathers_parts = true,
  }

  function family.fits(problem, shape)
    local height, width = packed_tile(problem, shape)
    local part_bytes = (height + width) * PART_BYTES
    local ring = shape.STAGES * shape.DEPTH * NARROW_PARTS * part_bytes
    local wide_stage = (shape.DEPTH + 1) // 2 * WIDE_PARTS * part_bytes
    return problem.count == 1
      and ring >= 2 * wide_stage
      and (instructions == "wgmma" or shape.TILE_N >= 16 * shape.WARPS)
      and fits_locally(problem, ring, 2048, height, width)
  end

  function family.build(problem, shape)
    return build(
      problem,
      family.file,
      shape,
      instructions,
      { ANY_LAYOUT = true, ANY_ALIGNMENT = true }
    )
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
      { TILE_N = { 16, 32, 64, 128 } },
      { SLABS = DIRECT_SLABS[instructions] },
      { AHEAD = { 0, 2, 4 } },
      { SWAP = { 0, 1 } },
      { RESIDENTS = RESIDENTS[instructions] },
    },
    models = models,
    group = items_of_warps,
    gathers_parts = true,
    unaligned = 1.22,
    path = "ran on tensor cores, as 6 bfloat16 products",
  }

  function family.tile(_, shape)
    if shape.SWAP == 1 then
      return shape.TILE_N, 16 * shape.WARPS
    end
    return 16 * shape.WARPS, shape.TILE_N
  end

  function family.fits(problem, shape)
    local ring = 2 * shape.SLABS * WIDE_PARTS * shape.TILE_N * PART_BYTES
    if instructions == "wgmma" and shape.WARPS == 8 then
      ring = 2 * ring -- two warpgroups take turns, and split their columns further ahead
    end
    return shape.SLABS * shape.TILE_N <= 256
      and fits_locally(problem, ring, 0, family.tile(problem, shape))
  end

  -- Only reads of whole vectors gain from a build that knows the layout.
  function family.build(problem, shape)
    return build(problem, family.file, shape, instructions, { ANY_LAYOUT = not problem.aligned })
  end

  return family
end

---Products in double precision, of either type. It has no wgmma, but needs that target's local memory.
---@param models hmem.GemmModel[]
---@return hmem.GemmFamily
local function double_family(models)
  local family = {
    kernel = "tensor",
    file = paths.bundled_kernel "gemm/tensor_double.cl",
    space = {
      { TILE_M = { 32, 64, 128 } },
      { TILE_N = { 32, 64, 128 } },
      { TILE_K = { 16, 32, 64 } },
      { WARP_M = { 16, 32, 64 } },
      { WARP_N = { 16, 32, 64 } },
      { STAGES = { 2, 3, 4 } },
      { RESIDENTS = RESIDENTS.wgmma },
    },
    models = models,
    gathers_parts = true,
    unaligned = 1.13,
    path = "ran on tensor cores, in double precision",
  }

  function family.tile(_, shape)
    return shape.TILE_M, shape.TILE_N
  end

  function family.group(shape)
    return 32 * (shape.TILE_M // shape.WARP_M) * (shape.TILE_N // shape.WARP_N)
  end

  function family.fits(problem, shape)
    local group, size, terms = family.group(shape), problem.element_size, shape.TILE_K
    local function side_bytes(lines)
      return lines * terms * size + math.max(4 * lines * size, 32 * terms)
    end
    local ring = shape.STAGES * (side_bytes(shape.TILE_M) + side_bytes(shape.TILE_N))
    return (group == 128 or group == 256)
      and shape.WARP_M * shape.WARP_N <= 64 * 32
      and math.min(shape.TILE_M, shape.TILE_N) * terms * size >= 16 * group
      and fits_locally(problem, ring, 0, shape.TILE_M, shape.TILE_N)
  end

  function family.build(problem, shape)
    return build(problem, family.file, shape, "wgmma", { ANY_LAYOUT = true })
  end

  return family
end

---@param problem hmem.GemmProblem
---@return boolean
local function within_48k(problem)
  return tensor.local_limit(problem.device) <= 48 << 10
end

---@param problem hmem.GemmProblem
---@return boolean
local function aligned(problem)
  return problem.aligned
end

---@param problem hmem.GemmProblem
---@return boolean
local function unaligned(problem)
  return not problem.aligned
end

---Each default shape takes a second or two to build on a new machine, so a shape is listed only if
---its gain is worth that. Those that are `within_48k` stand in for larger ones that older drivers
---cannot build.
---@type table<hmem.TensorInstructions, table<"float"|"double", hmem.GemmFamily[]>>
tensor.FAMILIES = {
  wgmma = {
    float = {
      packed_family("wgmma", {
        { 8, 2, 128, 2, 4, 0, alone = 6.61, residents = 1, start = 407 },
        { 8, 1, 64, 4, 4, 0, alone = 5.31, residents = 1, start = 551 },
        { 4, 1, 128, 2, 3, 3, alone = 3.13, speed = 9.43, residents = 3, start = 349 },
        {
          4,
          1,
          128,
          1,
          3,
          3,
          alone = 2.37,
          speed = 9.12,
          residents = 3,
          start = 263,
          only = within_48k,
        },
      }),
      direct_family("wgmma", {
        { 8, 128, 2, 0, 0, 0, alone = 2.2, residents = 1, start = 124 },
        {
          4,
          128,
          2,
          0,
          0,
          2,
          alone = 1.21,
          speed = 2.14,
          residents = 2,
          start = 78,
          only = within_48k,
        },
        { 4, 64, 2, 0, 0, 3, alone = 0.91, speed = 1.98, residents = 3, start = 72 },
      }),
      double_family {
        { 32, 32, 32, 16, 16, 4, 0, alone = 0.62, speed = 1.02, residents = 4, start = 90 },
      },
    },
    double = {
      double_family {
        { 128, 128, 16, 64, 32, 4, 0, alone = 1.25, residents = 1, start = 73, only = aligned },
        { 128, 64, 16, 32, 32, 4, 0, alone = 1.21, residents = 1, start = 80, only = unaligned },
        { 64, 64, 16, 32, 32, 3, 3, alone = 0.92, speed = 1.38, residents = 3, start = 68 },
        {
          64,
          64,
          16,
          32,
          32,
          2,
          3,
          alone = 0.68,
          speed = 1.37,
          residents = 3,
          start = 43,
          only = within_48k,
        },
        { 64, 32, 16, 32, 16, 3, 4, alone = 0.63, speed = 1.0, residents = 4, start = 45 },
        { 32, 32, 16, 16, 16, 4, 0, alone = 0.48, speed = 0.76, residents = 4, start = 45 },
      },
    },
  },
  mma = {
    float = {
      packed_family("mma", {
        { 4, 2, 64, 1, 3, 0, speed = 2.7, alone = 1.5, start = 150 },
        { 4, 1, 64, 1, 4, 0, speed = 2.6, alone = 1.3, start = 177 },
      }),
      direct_family("mma", {
        { 4, 64, 1, 0, 0, 0, speed = 1.0, alone = 0.41, start = 32 },
        { 4, 16, 1, 0, 1, 0, speed = 0.4, alone = 0.11, start = 47 },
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
  if capability == 90 then
    return tensor.FAMILIES.wgmma[type]
  elseif capability >= 80 then
    return tensor.FAMILIES.mma[type]
  end
end

return tensor
