-- Shapes and launches kernels/gemm/tuned_gpu.cl.
--
-- The default shape is the one that a simple model expects to finish first. Its costs are in
-- multiply-adds of one compute unit at full speed, and its figures were measured on Hopper.
local errors = require "hmem.base.errors"
local hmem = require "hmem"
local paths = require "hmem.base.paths"

local gpu = {}

local FILE = paths.bundled_kernel "gemm/tuned_gpu.cl"
local TUNABLES = { "TILE_M", "TILE_N", "TILE_K", "ITEM_M", "ITEM_N", "SLICES" }

---The tunables; then the speed of a full compute unit, and of one that holds a single work-group.
gpu.SHAPES = {
  { 256, 128, 8, 16, 8, 1, speed = 1.04, alone = 1.04, nvidia_aligned_float = true },
  { 128, 128, 8, 8, 8, 1, speed = 1.0, alone = 0.93 },
  { 64, 128, 16, 8, 8, 2, speed = 0.94, alone = 0.9 },
  { 64, 64, 8, 8, 8, 1, speed = 0.96, alone = 0.3 },
  { 64, 32, 32, 8, 8, 8, speed = 0.82, alone = 0.7 },
  { 32, 32, 16, 4, 4, 2, speed = 0.66, alone = 0.25 },
  { 32, 16, 64, 4, 4, 8, speed = 0.46, alone = 0.21 },
  { 16, 32, 64, 4, 4, 8, speed = 0.46, alone = 0.21 },
  { 8, 32, 64, 4, 4, 8, speed = 0.35, alone = 0.1 },
  { 32, 8, 64, 4, 4, 8, speed = 0.33, alone = 0.1 },
  { 16, 16, 32, 4, 4, 4, speed = 0.3, alone = 0.09 },
}

local LAUNCH_COST = 1e6 -- of one more kernel
local PART_COST = 32 -- of writing and reading one partial sum
local TILE_TERMS = 48 -- starting and ending a tile takes as long as this many terms
local MIN_SPAN, MAX_PARTS = 128, 256 -- of a split sum
local MAX_FRINGE = 32
local ADD_GROUP = 64

---@class hmem.GemmRegion a part of C
---@field top integer
---@field left integer
---@field height integer
---@field width integer

---@param problem hmem.GemmProblem
---@return integer # elements in one global access
function gpu.vector(problem)
  return problem.n % 4 == 0 and problem.k % 4 == 0 and 4 or 1
end

---@param shape table<string, integer>
---@return integer
local function group_size(shape)
  return shape.TILE_M // shape.ITEM_M * (shape.TILE_N // shape.ITEM_N) * shape.SLICES
end

---Whether kernels/gemm/blocked.h takes the shape, and the device has room for it.
---@param problem hmem.GemmProblem
---@param shape table<string, integer>
---@return boolean
function gpu.fits(problem, shape)
  local group, device = group_size(shape), problem.device
  local stages = 2 * shape.TILE_K * (shape.TILE_M + 4 + shape.TILE_N)
  local partial_sums = shape.SLICES > 1 and 4 * group * shape.ITEM_N or 0
  return shape.TILE_M >= 2 * shape.ITEM_M
    and shape.TILE_K >= 2 * shape.SLICES
    and shape.TILE_K * math.min(shape.TILE_M, shape.TILE_N) >= group * gpu.vector(problem)
    and group >= 64
    and group <= math.min(device.max_group, 256)
    and shape.ITEM_M * shape.ITEM_N * problem.element_size <= 512
    and math.max(stages, partial_sums) * problem.element_size <= device.local_bytes
end

---How many tiles each compute unit gets.
---@param problem hmem.GemmProblem
---@param region hmem.GemmRegion
---@param tile_m integer
---@param tile_n integer
---@param parts integer
---@return number
function gpu.waves(problem, region, tile_m, tile_n, parts)
  local tiles = 1.0 * math.ceil(region.height / tile_m) * math.ceil(region.width / tile_n)
  return math.ceil(tiles * parts / problem.device.compute_units) * 1.0
end

---@param problem hmem.GemmProblem
---@param region hmem.GemmRegion
---@param shape table<string, integer>
---@param model { speed: number, alone: number }
---@return number
local function estimate(problem, region, shape, model)
  local waves = gpu.waves(problem, region, shape.TILE_M, shape.TILE_N, shape.PARTS)
  local work = shape.TILE_M * shape.TILE_N * (problem.k / shape.PARTS + TILE_TERMS)
  local cost = LAUNCH_COST + work * math.max(1 / model.alone, waves / model.speed)
  local sums = shape.PARTS / problem.device.compute_units * region.height * region.width
  return shape.PARTS == 1 and cost or cost + LAUNCH_COST + PART_COST * sums
end

---The numbers of parts that a region's sums may be split into.
---@param problem hmem.GemmProblem
---@param region hmem.GemmRegion
---@return integer[]
local function splits(problem, region)
  local list, most = { 1 }, math.min(problem.k // MIN_SPAN, MAX_PARTS)
  -- Past this many partial sums, the device is full anyway.
  local plenty = problem.device.compute_units << 14
  while 2 * list[#list] <= most and region.height * region.width <= plenty // (2 * list[#list]) do
    list[#list + 1] = 2 * list[#list]
  end
  return list
end

---The bundled shape with the least cost.
---@param problem hmem.GemmProblem
---@param parts integer[]
---@param cost_of fun(shape: table<string, integer>, model: table): number
---@return table<string, integer> shape
---@return number cost
local function cheapest(problem, parts, cost_of)
  local has_registers = problem.device.compute_capability and gpu.vector(problem) == 4
  local best, least = nil, math.huge
  for _, model in ipairs(gpu.SHAPES) do
    for _, count in ipairs(parts) do
      local shape = { PARTS = count }
      for i, name in ipairs(TUNABLES) do
        shape[name] = model[i]
      end
      local usable = gpu.fits(problem, shape) and (has_registers or not model.nvidia_aligned_float)
      local cost = usable and cost_of(shape, model) or math.huge
      if cost < least then
        best, least = shape, cost
      end
    end
  end
  if not best then
    errors.unsupported "the device's work-groups or local memory are too small for any tile"
  end
  ---@cast best table<string, integer>
  return best, least
end

---@class hmem.GemmCover
---@field body hmem.GemmRegion whole tiles from the top left corner, or all of C
---@field fringes { region: hmem.GemmRegion, shape: table<string, integer> }[]
---@field cost number

---Covers C with tiles. A few rows or columns past the last whole tile get a launch of their own,
---where that is cheaper than a wave of nearly empty tiles.
---@param problem hmem.GemmProblem
---@param tile_m integer
---@param tile_n integer
---@param cost_of fun(body: hmem.GemmRegion): number
---@return hmem.GemmCover
function gpu.cover(problem, tile_m, tile_n, cost_of)
  local m, n = problem.m, problem.n
  local function trim(side, tile)
    return side > tile and side % tile <= MAX_FRINGE and side - side % tile or side
  end
  local height, width = trim(m, tile_m), trim(n, tile_n)
  local whole = { body = { top = 0, left = 0, height = m, width = n }, fringes = {} }
  local trimmed = { body = { top = 0, left = 0, height = height, width = width }, fringes = {} }
  whole.cost, trimmed.cost = cost_of(whole.body), cost_of(trimmed.body)
  for _, region in ipairs {
    { top = height, left = 0, height = m - height, width = n },
    { top = 0, left = width, height = m, width = n - width },
  } do
    if region.height > 0 and region.width > 0 then
      local shape, cost = cheapest(problem, splits(problem, region), function(shape, model)
        return estimate(problem, region, shape, model)
      end)
      table.insert(trimmed.fringes, { region = region, shape = shape })
      trimmed.cost = trimmed.cost + cost
    end
  end
  return trimmed.cost < whole.cost and trimmed or whole
end

---@param launches hmem.SequenceLaunch[] receives them
---@param problem hmem.GemmProblem
---@param region hmem.GemmRegion if the sums are split, it must reach C's bottom right corner
---@param shape table<string, integer>
local function add_launches(launches, problem, region, shape)
  local device, m, n, k = problem.device, problem.m, problem.n, problem.k
  local defines = { REAL = problem.type, VECTOR = gpu.vector(problem) }
  for _, name in ipairs(TUNABLES) do
    defines[name] = shape[name]
  end
  local program = device:program { file = FILE, defines = defines }
  local span = hmem.round_up(math.ceil(k / shape.PARTS), shape.TILE_K)
  local parts, elements = math.ceil(k / span), region.height * region.width
  local out = parts > 1 and device:array(problem.type, parts * elements) or problem.c
  local top, left, group = region.top, region.left, group_size(shape)
  local across, down =
    math.ceil(region.width / shape.TILE_N), math.ceil(region.height / shape.TILE_M)
  table.insert(launches, {
    kernel = program:kernel("multiply"):bind(out, problem.a, problem.b, m, n, k, top, left, span),
    global = { across * group, down, parts },
    group = { group, 1, 1 },
  })
  if parts > 1 then
    table.insert(launches, {
      kernel = program:kernel("add_parts"):bind(problem.c, out, m, n, top, left, parts),
      global = hmem.round_up(elements, ADD_GROUP),
      group = ADD_GROUP,
    })
  end
end

---@param launches hmem.SequenceLaunch[] receives them
---@param problem hmem.GemmProblem
---@param cover hmem.GemmCover
function gpu.add_fringes(launches, problem, cover)
  for _, fringe in ipairs(cover.fringes) do
    add_launches(launches, problem, fringe.region, fringe.shape)
  end
end

---@type hmem.GemmPlanner
function gpu.plan(problem)
  local all = { top = 0, left = 0, height = problem.m, width = problem.n }
  local function cover_with(shape, model)
    if shape.PARTS > 1 then
      return { body = all, fringes = {}, cost = estimate(problem, all, shape, model) }
    end
    return gpu.cover(problem, shape.TILE_M, shape.TILE_N, function(body)
      return estimate(problem, body, shape, model)
    end)
  end
  local parts = splits(problem, all)
  local shape = problem.tuned {
    file = FILE,
    space = {
      { TILE_M = { 8, 16, 32, 64, 128, 256 } },
      { TILE_N = { 8, 16, 32, 64, 128, 256 } },
      { TILE_K = { 8, 16, 32, 64 } },
      { ITEM_M = { 4, 8, 16 } },
      { ITEM_N = { 4, 8, 16 } },
      { SLICES = { 1, 2, 4, 8 } },
      { PARTS = parts },
    },
    where = function(candidate)
      return gpu.fits(problem, candidate --[[@as table]])
    end,
    default = cheapest(problem, parts, function(candidate, model)
      return cover_with(candidate, model).cost
    end),
  }
  local launches, cover = {}, cover_with(shape, { speed = 1, alone = 1 })
  add_launches(launches, problem, cover.body, shape)
  gpu.add_fringes(launches, problem, cover)
  return launches
end

return gpu
