-- The kernels for NVIDIA's tensor cores: kernels/gemm/tensor.cl with tensor_pack.cl,
-- tensor_direct_wgmma.cl, tensor_direct.cl and tensor_double.cl.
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
local MIN_TERMS = 32 -- a shorter sum in fp32 rounds so little that a split in two would show
-- What packing costs, in the units of tiles.lua: at all, for each element, and for each term of a line.
local PACKING_COST, ELEMENT_COST, TERM_COST = 2.5e5, 83, 210
local CACHED_ELEMENTS = 14e6 -- of A and B; about what Hopper's last cache holds
-- Packing is eager, as tensor_pack.cl describes, up to this many waves of tiles with this many terms.
local EAGER_WAVES, EAGER_TERMS = 2, 1024
local SMALL_RESULT, LONG_SUM = 3 * 128 * 64, 1536 -- elements for each compute unit, and terms
-- The values to search for two tunables, by the kind of tensor instruction. Only a build for Hopper
-- can be told to keep to fewer registers, and only there can writers have a tile of their own.
local RESIDENTS = { wgmma = { 1, 2, 3, 4 }, mma = { 0 } }
local WRITERS = { wgmma = { 0, 4 }, mma = { 0 } }
local SPLITTERS, COPIERS = 128, 128 -- items of tensor_direct_wgmma.cl that do not multiply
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

---The size of tensor_tile.h's tile.
---@param problem hmem.GemmProblem
---@param rows integer
---@param columns integer
---@return integer
local function tile_bytes(problem, rows, columns)
  return rows * (columns + 8) * problem.element_size
end

---The size of tensor_copy.h's ring.
---@param problem hmem.GemmProblem
---@param shape hmem.GemmShape
---@param rows integer
---@param columns integer
---@return integer
local function ring_bytes(problem, shape, rows, columns)
  local size, terms = problem.element_size, shape.TILE_K
  local function side_bytes(lines)
    return lines * terms * size + math.max(4 * lines * size, 32 * terms)
  end
  return shape.STAGES * (side_bytes(rows) + side_bytes(columns))
end

---@param problem hmem.GemmProblem
---@param ... integer sizes of things that take each other's place in local memory
---@return boolean
local function fits_locally(problem, ...)
  return math.max(...) <= tensor.local_limit(problem.device)
end

---Turns the driver's PTX into that for sm_90a, which kernels/gemm/tensor_cores.h explains.
---@param ptx string
---@param residents integer work-groups whose registers must fit in one compute unit
---@return string
function tensor.retarget(ptx, residents)
  local edited, targets = ptx:gsub("%.target sm_90a?", ".target sm_90a")
  local exits
  edited, exits = edited:gsub("exit; //until sm_90a", "")
  if targets ~= 1 or exits == 0 then
    errors.unsupported "the driver's program binary is not PTX for sm_90"
  end
  edited = edited:gsub("(%.entry[^{]*){", "%1.minnctapersm " .. residents .. "\n{")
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
  return 32 * (shape.WARPS + (shape.WRITERS or 0))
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
    return PACKING_COST + ELEMENT_COST * elements + TERM_COST * problem.k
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
    local most = 4096
    if (piece.m + piece.n) * piece.k <= CACHED_ELEMENTS then
      most = 2048 -- so that a compute unit holds two work-groups; the cache has the other terms
    end
    local group = hmem.round_up(math.ceil(terms / math.ceil(terms / most) / batch), 32)
    local program <close> = problems.program(
      piece,
      PACKER,
      { BATCH = batch, ONE_ROUND = terms <= most, ANY_LAYOUT = true, VECTOR = 1 },
      { options = "-cl-nv-maxrregcount=64" } -- so that 1,024 items fit
    )
    local items = (argument[1] + argument[2]) // PACKED_LINES * group
    local launch = { kernel = program:kernel "pack", global = items, group = group }
    local is_eager = count <= EAGER_WAVES * piece.device.compute_units and piece.k >= EAGER_TERMS
    schedule:add(piece, launch, argument, is_eager and 1 or 0)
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
      { WRITERS = WRITERS[instructions] },
    },
    models = models,
    tile = packed_tile,
    group = items_of_warps,
    packing = packing,
    gathers_parts = true,
  }

  function family.only(problem)
    return problem.k >= MIN_TERMS
  end

  function family.persists(shape)
    return shape.WRITERS > 0
  end

  function family.fits(problem, shape)
    local height, width = packed_tile(problem, shape)
    local part_bytes = (height + width) * PART_BYTES
    local ring = shape.STAGES * shape.DEPTH * NARROW_PARTS * part_bytes
    local wide_stage = (shape.DEPTH + 1) // 2 * WIDE_PARTS * part_bytes
    local tile, rest = tile_bytes(problem, height, width), 4 * (height + width) + 256
    if shape.WRITERS > 0 then
      tile = tile + ring
    end
    return problem.count == 1
      and ring >= 2 * wide_stage
      and (shape.WRITERS == 0 or shape.BLOCKS * shape.RESIDENTS == 1)
      and (instructions == "wgmma" or shape.TILE_N >= 16 * shape.WARPS)
      and fits_locally(problem, ring + rest, tile + rest)
  end

  function family.build(problem, shape)
    return build(problem, family.file, shape, instructions, { ANY_LAYOUT = true, VECTOR = 1 })
  end

  return family
end

---Other products of floats on Hopper: each tile splits what it reads.
---@param models hmem.GemmModel[]
---@return hmem.GemmFamily
local function direct_wgmma_family(models)
  local family = {
    kernel = "tensor",
    file = paths.bundled_kernel "gemm/tensor_direct_wgmma.cl",
    space = {
      { WARPS = { 4, 8 } },
      { TILE_N = { 32, 64, 128 } },
      { TILE_K = { 16, 32, 64 } },
      { STAGES = { 2, 3, 4, 5 } },
      { RESIDENTS = { 1, 2 } },
      { PERSISTS = { 0, 1 } },
    },
    models = models,
    gathers_parts = true,
    unaligned = 1.06,
    path = "ran on tensor cores, as 6 bfloat16 products",
  }

  -- A small product is as fast in double precision, and other libraries round less there too.
  function family.only(problem)
    return 1.0 * problem.m * problem.n * problem.k * problem.count >= 1 << 24
  end

  function family.tile(_, shape)
    return 16 * shape.WARPS, shape.TILE_N
  end

  function family.group(shape)
    return 32 * shape.WARPS + SPLITTERS + COPIERS
  end

  function family.persists(shape)
    return shape.PERSISTS == 1
  end

  function family.fits(problem, shape)
    local height, width = family.tile(problem, shape)
    local own_runs = width * shape.TILE_K // (8 * SPLITTERS) -- that a splitter keeps in registers
    local steps = 1 + shape.WARPS // 4 -- whose columns' parts are in use at once
    local splits = steps * WIDE_PARTS * width * shape.TILE_K // SLAB_TERMS * PART_BYTES
    local ring = ring_bytes(problem, shape, height, width) + splits
    local tile, signals = tile_bytes(problem, height, width), 128
    if family.persists(shape) then
      tile = tile + ring
    end
    local has_registers = shape.RESIDENTS == 1 or shape.WARPS == 4 and width <= 64 and own_runs <= 2
    return own_runs >= 1
      and own_runs <= 4
      and has_registers
      and fits_locally(problem, ring + signals, tile + signals)
  end

  function family.build(problem, shape)
    return build(problem, family.file, shape, "wgmma", { ANY_LAYOUT = true, VECTOR = 1 })
  end

  return family
end

---The same for other chips.
---@param models hmem.GemmModel[]
---@return hmem.GemmFamily
local function direct_mma_family(models)
  local family = {
    kernel = "tensor",
    file = paths.bundled_kernel "gemm/tensor_direct.cl",
    space = { { WARPS = { 4, 8 } }, { TILE_N = { 16, 32, 64, 128 } }, { SWAP = { 0, 1 } } },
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
    local ring = 2 * WIDE_PARTS * shape.TILE_N * PART_BYTES
    return fits_locally(problem, ring, tile_bytes(problem, family.tile(problem, shape)))
  end

  -- Only reads of whole vectors gain from a build that knows the layout.
  function family.build(problem, shape)
    return build(problem, family.file, shape, "mma", { ANY_LAYOUT = not problem.aligned })
  end

  return family
end

---Products in double precision, of either type. It has no wgmma, but needs that target's local memory.
---@param unaligned number how many times as long an unaligned product takes
---@param models hmem.GemmModel[]
---@return hmem.GemmFamily
local function double_family(unaligned, models)
  local family = {
    kernel = "tensor",
    file = paths.bundled_kernel "gemm/tensor_double.cl",
    space = {
      { TILE_M = { 16, 32, 64, 128 } },
      { TILE_N = { 16, 32, 48, 64, 128 } },
      { TILE_K = { 16, 32, 64 } },
      { WARP_M = { 16, 32, 64 } },
      { WARP_N = { 16, 24, 32, 64 } },
      { STAGES = { 2, 3, 4 } },
      { RESIDENTS = RESIDENTS.wgmma },
      { SLICES = { 1, 2, 4 } },
    },
    models = models,
    gathers_parts = true,
    unaligned = unaligned,
    path = "ran on tensor cores, in double precision",
  }

  function family.tile(_, shape)
    return shape.TILE_M, shape.TILE_N
  end

  function family.group(shape)
    return 32 * (shape.TILE_M // shape.WARP_M) * (shape.TILE_N // shape.WARP_N) * shape.SLICES
  end

  -- Other libraries split the long sums of a small C, which then rounds less, so these must too.
  function family.longest_sum(problem, shape)
    local elements = 1.0 * problem.m * problem.n * problem.count / problem.device.compute_units
    if problem.type == "double" and elements <= SMALL_RESULT and problem.k > LONG_SUM then
      return LONG_SUM * shape.SLICES
    end
  end

  function family.fits(problem, shape)
    local group, height, width = family.group(shape), family.tile(problem, shape)
    local ring = ring_bytes(problem, shape, height, width)
    local strip = math.min(height, width & -width) -- the narrowest, as in tensor_copy.h
    return (group == 128 or group == 256)
      and width % shape.WARP_N == 0
      and shape.WARP_M * shape.WARP_N <= 64 * 32
      and shape.TILE_K >= 16 * shape.SLICES
      and strip * shape.TILE_K * problem.element_size >= 16 * group
      and fits_locally(problem, ring, shape.SLICES * tile_bytes(problem, height, width))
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
local function huge(problem)
  return problem.aligned and 1.0 * problem.m * problem.n * problem.k >= 1 << 36
end

---Each default shape takes a second or two to build on a new machine, so a shape is listed only if
---its gain is worth that. Those that are `within_48k` stand in for larger ones that older drivers
---cannot build.
---@type table<hmem.TensorInstructions, table<"float"|"double", hmem.GemmFamily[]>>
-- stylua: ignore
tensor.FAMILIES = {
  wgmma = {
    float = {
      packed_family("wgmma", {
        { 8, 2, 128, 2, 4, 1, 0, alone = 6.98, start = 327, only = huge },
        { 8, 1, 128, 2, 4, 1, 4, alone = 6.81, start = 345 },
        { 8, 1, 64, 4, 4, 1, 0, alone = 5.75, start = 464 },
        { 4, 1, 128, 2, 3, 3, 0, alone = 4.12, speed = 6.77, start = 241 },
        { 4, 1, 128, 1, 3, 3, 0, alone = 3.08, speed = 7.48, start = 205, only = within_48k },
      }),
      direct_wgmma_family {
        { 8, 128, 32, 4, 1, 0, alone = 2.58, start = 119 },
        { 8, 128, 16, 5, 1, 1, alone = 2.03, start = 73 },
        { 4, 64, 32, 4, 2, 0, alone = 1.34, speed = 2.18, start = 86 },
        { 4, 32, 64, 3, 2, 0, alone = 1.04, speed = 1.48, start = 118 },
        { 4, 64, 16, 3, 2, 0, alone = 1.03, speed = 2.05, start = 63, only = within_48k },
      },
      double_family(1.16, {
        { 32, 32, 64, 32, 32, 3, 3, 4, alone = 0.95, speed = 1.30, start = 173 },
        { 32, 16, 64, 32, 16, 3, 4, 4, alone = 0.67, speed = 0.77, start = 115 },
      }),
    },
    double = {
      double_family(1.06, {
        { 128, 128, 16, 64, 32, 4, 1, 1, alone = 1.34, start = 93, only = huge },
        { 128, 64, 16, 64, 32, 3, 2, 1, alone = 1.17, speed = 1.47, start = 76, only = aligned },
        { 128, 64, 16, 32, 32, 4, 1, 1, alone = 1.27, start = 87, only = aligned },
        { 64, 64, 16, 32, 32, 3, 3, 1, alone = 0.97, speed = 1.40, start = 60 },
        { 64, 64, 32, 32, 32, 3, 1, 2, alone = 1.13, start = 124 },
        { 64, 48, 16, 32, 24, 3, 3, 1, alone = 0.86, speed = 1.24, start = 63 },
        { 64, 32, 32, 32, 32, 3, 2, 2, alone = 0.89, speed = 1.05, start = 108 },
        { 32, 64, 32, 32, 32, 3, 2, 2, alone = 0.78, speed = 1.14, start = 90 },
        { 32, 32, 64, 32, 32, 3, 2, 4, alone = 0.69, speed = 0.66, start = 100 },
        { 16, 16, 64, 16, 16, 3, 3, 4, alone = 0.39, speed = 0.37, start = 129 },
        { 64, 64, 16, 32, 32, 2, 3, 1, alone = 0.70, speed = 1.61, start = 42, only = within_48k },
        { 32, 32, 16, 16, 16, 4, 4, 1, alone = 0.48, speed = 0.75, start = 40, only = within_48k },
      }),
    },
  },
  mma = {
    float = {
      packed_family("mma", {
        { 4, 2, 64, 1, 3, 0, 0, speed = 2.7, alone = 1.5, start = 150 },
        { 4, 1, 64, 1, 4, 0, 0, speed = 2.6, alone = 1.3, start = 177 },
      }),
      direct_mma_family {
        { 4, 64, 0, speed = 1.0, alone = 0.41, start = 32 },
        { 4, 16, 1, speed = 0.4, alone = 0.11, start = 47 },
      },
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
