-- Covers C with the tiles of some family of GPU kernels.
--
-- The default shape is the one that a simple model expects to finish first. Its costs are in fp32
-- multiply-adds of one compute unit at full speed, and its figures were measured on Hopper.
local Schedule = require "hmem.gemm.schedule"
local errors = require "hmem.base.errors"
local hmem = require "hmem.api"
local lists = require "hmem.base.lists"
local problems = require "hmem.gemm.problem"

local tiles = {}

---@alias hmem.GemmShape table<string, integer> a family's tunables, and PARTS

---@class hmem.GemmModel the values of a family's tunables, in their order
---@field alone number the speed of a work-group that has a compute unit to itself
---@field speed? number where the shape sets RESIDENTS, that of each after the first; else that of a full unit
---@field start number starting and ending a tile takes as long as this many terms
---@field only? fun(problem: hmem.GemmProblem): boolean the problems for which this shape is a default

---@class hmem.GemmFamily one kernel, and the shapes that it takes
---@field kernel "tuned"|"tensor" which of gemm_sweep's kernels it belongs to
---@field file string
---@field space table[] its tunables and their values
---@field models hmem.GemmModel[] the default shapes
---@field fits fun(problem: hmem.GemmProblem, shape: hmem.GemmShape): boolean
---@field tile fun(problem: hmem.GemmProblem, shape: hmem.GemmShape): integer, integer rows, columns
---@field group fun(shape: hmem.GemmShape): integer
---@field build fun(problem: hmem.GemmProblem, shape: hmem.GemmShape): hmem.Program
---@field path? string a sentence for plan:path
---@field unaligned? number how many times as long an unaligned product takes
---@field gathers_parts? boolean its kernel adds up the parts of a split sum itself
---@field persists? fun(shape: hmem.GemmShape): boolean whether a work-group goes on from job to job
---@field packing? hmem.GemmPacking
---@field longest_sum? fun(problem: hmem.GemmProblem, shape: hmem.GemmShape): integer? the terms past which a part would round too much
---@field only? fun(problem: hmem.GemmProblem): boolean the problems for which its shapes are defaults

---@class hmem.GemmPacking a launch that prepares a family's operands in the workspace
---@field cost fun(piece: hmem.GemmProblem): number
---@field bytes fun(piece: hmem.GemmProblem, shape: hmem.GemmShape): integer
---@field launch fun(schedule: hmem.GemmSchedule, piece: hmem.GemmProblem, shape: hmem.GemmShape): any gives the tiles' kernel its last argument

---@class hmem.GemmChoice
---@field family hmem.GemmFamily
---@field model hmem.GemmModel
---@field shape hmem.GemmShape
---@field cost number
---@field body hmem.GemmProblem whole tiles from the top left corner, or all of C
---@field fringes hmem.GemmProblem[]

tiles.LAUNCH_COST = 7e5 -- of one more kernel
-- What a slow host takes to enqueue one launch. A packed product needs two, however small it is.
local ENQUEUE_COST = 1.2e6
local PART_COST = 20 -- of writing and reading one partial sum
-- These are for a kernel that adds up the parts of a split sum itself, as tensor_tile.h does.
-- Work-groups meet in sets of up to MEETING. The costs are those of one such meeting, of each byte
-- that its last work-group reads, and of each byte that any of them writes.
local MEETING, MEETING_COST, GATHERED_COST, LEFT_COST = 16, 1.7e5, 2.02, 6.75
local STREAM_COST = 32 -- of reading one float from memory
local MIN_SPAN, SPAN_MULTIPLE = 64, 64 -- terms in a part of a split sum
-- stylua: ignore
local PARTS = {
  1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 20, 24, 32, 48, 64, 96, 128, 192, 256,
}
local MAX_UNIT_SUMS = 1 << 18 -- partial sums for each compute unit
local LONG_SUM_PENALTY = 1.2 -- the time that keeping to a family's `longest_sum` is worth
local MAX_FRINGE = 32

---@param family hmem.GemmFamily
---@param model hmem.GemmModel
---@param parts integer
---@return hmem.GemmShape
function tiles.shape(family, model, parts)
  local shape = { PARTS = parts }
  for i, tunable in ipairs(family.space) do
    shape[next(tunable)] = model[i]
  end
  return shape
end

---Adds a shape's values to some defines. PARTS is left out, as it needs no build of its own.
---@param shape hmem.GemmShape
---@param more table<string, any>
---@return table<string, any>
function tiles.defines(shape, more)
  lists.assign(more, shape)
  more.PARTS = nil
  return more
end

---@class hmem.GemmGrid how a shape covers a piece
---@field height integer of a tile
---@field width integer
---@field across integer tiles
---@field down integer
---@field parts integer of a split sum
---@field span integer terms in a part
---@field whole number tiles whose sums are not split; they go first
---@field split number the other tiles
---@field jobs number whole tiles, and parts of the others

---@param piece hmem.GemmProblem
---@param family hmem.GemmFamily
---@param shape hmem.GemmShape
---@return integer?
local function longest_sum(piece, family, shape)
  return family.longest_sum and family.longest_sum(piece, shape)
end

---Where a shape says how many tiles a compute unit holds, only those of the last wave are split,
---unless the sums are to be kept short.
---@param piece hmem.GemmProblem
---@param family hmem.GemmFamily
---@param shape hmem.GemmShape
---@return hmem.GemmGrid
local function grid_of(piece, family, shape)
  local height, width = family.tile(piece, shape)
  local across, down = math.ceil(piece.n / width), math.ceil(piece.m / height)
  local span = hmem.round_up(math.ceil(piece.k / shape.PARTS), SPAN_MULTIPLE)
  local parts, count = math.ceil(piece.k / span), 1.0 * across * down * piece.count
  local split, wave = count, (shape.RESIDENTS or 0) * piece.device.compute_units
  if parts == 1 then
    split = 0
  elseif wave > 0 and not longest_sum(piece, family, shape) then
    split = count % wave
  end
  return {
    height = height,
    width = width,
    across = across,
    down = down,
    parts = parts,
    span = span,
    whole = count - split,
    split = split,
    jobs = count + split * (parts - 1),
  }
end

---How many partial sums a shape keeps in the workspace.
---@param piece hmem.GemmProblem
---@param family hmem.GemmFamily
---@param shape hmem.GemmShape
---@return number
local function partial_sums(piece, family, shape)
  local grid = grid_of(piece, family, shape)
  if grid.split > 0 and not family.gathers_parts then
    return 1.0 * grid.parts * piece.count * piece.m * piece.n
  end
  return grid.split * grid.parts * grid.height * grid.width
end

---@param piece hmem.GemmProblem
---@param family hmem.GemmFamily
---@param shape hmem.GemmShape
---@return number
local function workspace_bytes(piece, family, shape)
  local bytes = partial_sums(piece, family, shape) * piece.element_size
  if family.packing then
    return bytes + family.packing.bytes(piece, shape)
  end
  return bytes
end

---Whether a piece can be computed with a shape, and split its sums as that says.
---@param piece hmem.GemmProblem
---@param family hmem.GemmFamily
---@param shape hmem.GemmShape
---@return boolean
function tiles.fits(piece, family, shape)
  local grid = grid_of(piece, family, shape)
  return family.fits(piece, shape)
    and workspace_bytes(piece, family, shape) <= piece.workspace_limit
    and partial_sums(piece, family, shape) <= MAX_UNIT_SUMS * piece.device.compute_units
    and (not family.gathers_parts or grid.split * grid.parts <= Schedule.COUNTER_BYTES // 4)
end

---The numbers of parts that a piece's sums are long enough for.
---@param piece hmem.GemmProblem
---@return integer[]
local function splits(piece)
  return lists.filter(PARTS, function(parts)
    return parts == 1 or parts * MIN_SPAN <= piece.k
  end)
end

---The cost of some jobs of equal length, in the busiest compute unit.
---@param piece hmem.GemmProblem
---@param model hmem.GemmModel
---@param residents integer how many jobs a compute unit holds at once; 0 if that is not known
---@param jobs number
---@param terms integer
---@return number # for each element of a tile
local function cost_of_jobs(piece, model, residents, jobs, terms)
  local own = math.ceil(jobs / piece.device.compute_units)
  local pace = math.max(math.min(own, 1) / model.alone, own / (model.speed or model.alone))
  if residents > 0 then
    local waves = math.ceil(own / residents)
    pace = waves / model.alone + (own - waves) / (model.speed or model.alone)
  end
  return pace * (terms + model.start)
end

---@param piece hmem.GemmProblem
---@param family hmem.GemmFamily
---@param model hmem.GemmModel
---@param shape hmem.GemmShape
---@return number
local function estimate(piece, family, model, shape)
  local grid, residents = grid_of(piece, family, shape), shape.RESIDENTS or 0
  local parts, units = grid.parts, piece.device.compute_units
  local area = grid.height * grid.width
  local work = cost_of_jobs(piece, model, residents, grid.whole, piece.k)
    + cost_of_jobs(piece, model, residents, grid.split * parts, grid.span)
  if family.kernel == "tuned" then
    work = work * piece.element_size / 4 -- the portable shapes' speeds are those of floats
  elseif not piece.aligned then
    work = work * (family.unaligned or 1)
  end
  local cost = tiles.LAUNCH_COST + area * work
  if grid.split > 0 and family.gathers_parts then
    local meetings = math.ceil(math.log(parts, 2) / math.log(MEETING, 2))
    local gathered = math.min(parts, MEETING) + parts // MEETING
    local byte_cost = GATHERED_COST * gathered + LEFT_COST * grid.split * parts / units
    cost = cost + meetings * MEETING_COST + area * piece.element_size * byte_cost
  elseif grid.split > 0 then
    cost = cost + tiles.LAUNCH_COST + PART_COST * parts / units * piece.count * piece.m * piece.n
  end
  if family.packing then
    cost = math.max(cost + family.packing.cost(piece), 2 * ENQUEUE_COST)
  end
  if grid.span > (longest_sum(piece, family, shape) or math.huge) then
    cost = cost * LONG_SUM_PENALTY
  end
  return cost
end

---@param offer hmem.GemmFamily|hmem.GemmModel
---@param piece hmem.GemmProblem
---@return boolean
local function is_for(offer, piece)
  return not offer.only or offer.only(piece)
end

---Each default shape that fits, with each number of parts, the cheapest first.
---@param piece hmem.GemmProblem
---@param families hmem.GemmFamily[]
---@param may_trim? boolean whether a choice may leave fringes
---@return hmem.GemmChoice[]
function tiles.rank(piece, families, may_trim)
  local choices, place = {}, {}
  local function add(family, model)
    for _, parts in ipairs(splits(piece)) do
      local shape = tiles.shape(family, model, parts)
      if not tiles.fits(piece, family, shape) then
        return -- more parts would need still more room
      end
      local choice = tiles.cover(piece, family, model, shape, may_trim)
      table.insert(choices, choice)
      place[choice] = #choices
    end
  end
  for _, family in ipairs(families) do
    for _, model in ipairs(family.models) do
      if is_for(family, piece) and is_for(model, piece) then
        add(family, model)
      end
    end
  end
  table.sort(choices, function(a, b)
    return a.cost < b.cost or a.cost == b.cost and place[a] < place[b]
  end)
  return choices
end

---A fringe's rough cost: it reads the whole of its large operand, and its split sums take two launches.
---@param fringe hmem.GemmProblem
---@return number
local function fringe_cost(fringe)
  local short, long = math.min(fringe.m, fringe.n), math.max(fringe.m, fringe.n)
  local elements = 1.0 * long * fringe.k * fringe.count / fringe.device.compute_units
  local element_cost = math.max(STREAM_COST, 2 * short) * fringe.element_size / 4
  return 2 * tiles.LAUNCH_COST + elements * element_cost
end

---Covers a piece with one shape. A few rows or columns past the last whole tile become a fringe,
---where a launch of its own is cheaper than a wave of nearly empty tiles.
---@param piece hmem.GemmProblem
---@param family hmem.GemmFamily
---@param model hmem.GemmModel
---@param shape hmem.GemmShape
---@param may_trim? boolean
---@return hmem.GemmChoice
function tiles.cover(piece, family, model, shape, may_trim)
  local choice = { family = family, model = model, shape = shape, body = piece, fringes = {} }
  choice.cost = estimate(piece, family, model, shape)
  if not may_trim or shape.PARTS > 1 then
    return choice
  end
  local function spare(side, tile)
    if side > tile and side % tile <= MAX_FRINGE then
      return side % tile
    end
    return 0
  end
  local height, width = family.tile(piece, shape)
  local rows, columns = spare(piece.m, height), spare(piece.n, width)
  if rows + columns == 0 then
    return choice
  end
  local body = problems.piece(piece, { m = piece.m - rows, n = piece.n - columns })
  local cost, fringes = estimate(body, family, model, shape), {}
  for _, fringe in ipairs {
    problems.piece(piece, { top = piece.top + body.m, m = rows }),
    problems.piece(body, { left = piece.left + body.n, n = columns }),
  } do
    if fringe.m > 0 and fringe.n > 0 then
      cost, fringes[#fringes + 1] = cost + fringe_cost(fringe), fringe
    end
  end
  if cost < choice.cost then
    choice.cost, choice.body, choice.fringes = cost, body, fringes
  end
  return choice
end

---@param schedule hmem.GemmSchedule
---@param piece hmem.GemmProblem
---@param family hmem.GemmFamily
---@param shape hmem.GemmShape
function tiles.launch(schedule, piece, family, shape)
  local grid, group = grid_of(piece, family, shape), family.group(shape)
  if grid.jobs * group > Schedule.MAX_ITEMS then
    for _, half in ipairs(problems.halves(piece)) do
      tiles.launch(schedule, half, family, shape)
    end
    return
  end
  local program <close> = family.build(piece, shape)
  local groups = math.tointeger(grid.jobs) --[[@as integer]]
  if family.persists and family.persists(shape) then
    groups = math.min(groups, shape.RESIDENTS * piece.device.compute_units)
  end
  local launch = { kernel = program:kernel "multiply", global = groups * group, group = group }
  local packing = family.packing and family.packing.launch(schedule, piece, shape)
  local argument = { grid.across, grid.down, grid.parts, grid.span }
  if family.gathers_parts then
    lists.append(argument, { math.tointeger(grid.whole), math.tointeger(grid.split), 0, 0 })
  end
  schedule:add(piece, launch, argument, packing)
  schedule:reserve(math.tointeger(workspace_bytes(piece, family, shape)) --[[@as integer]])
  if grid.parts > 1 and not family.gathers_parts then
    schedule:add_parts(piece, grid.parts)
  end
end

---For each device and each shape that has been tried on it: why the driver refused the shape, or
---false if it did not.
---@type table<hmem.Device, table<string, string|false>>
local refusals = setmetatable({}, { __mode = "k" })

---Multiplies zeros with one work-group, and does not wait.
---@param tiny hmem.GemmProblem no side is over 8
---@param choice hmem.GemmChoice
local function try_out(tiny, choice)
  local schedule, device = Schedule.new(), tiny.device
  tiles.launch(schedule, tiny, choice.family, choice.shape)
  local c <close> = device:array(tiny.type, { 8, 8 })
  local zeros <close> = device:array(tiny.type, { 8, 8 }):fill(0)
  local workspace <close> = schedule:new_workspace(device)
  schedule:bind(c, zeros, zeros, workspace)
  for _, launch in ipairs(schedule.launches) do
    local kernel <close> = launch.kernel
    kernel:launch({ global = launch.global, group = launch.group }):close()
  end
end

---Only a launch tells whether a driver takes a work-group: NVIDIA's runs larger ones than it says,
---and others refuse a kernel for its registers or its local memory. It must come before the real
---launches, as a product that is half enqueued cannot be taken back.
---@param piece hmem.GemmProblem
---@param choice hmem.GemmChoice
---@return string|false
local function refusal_of(piece, choice)
  local known = refusals[piece.device] or {}
  refusals[piece.device] = known
  -- The thin kernel is built for the shorter side, so the tiny product must have the same one.
  local m, n = math.min(piece.m, 4), math.min(piece.n, 4)
  if piece.n < piece.m then
    m = math.min(piece.m, 8)
  end
  local traits =
    { choice.model, piece.type, piece.vector, piece.transpose_a, piece.transpose_b, m, n }
  local key = ("%s "):rep(#traits):format(table.unpack(traits))
  if known[key] == nil then
    local tiny = { m = m, n = n, k = 4, count = 1, top = 0, left = 0, first = 0 }
    local ok, problem = errors.try(try_out, problems.piece(piece, tiny), choice)
    if not ok and (problem.kind == "cancelled" or problem.kind == "memory") then
      errors.rethrow(problem)
    end
    known[key] = not ok and problem.cause
  end
  return known[key]
end

---The cheapest choice that the driver takes.
---@param piece hmem.GemmProblem
---@param families hmem.GemmFamily[]
---@param may_trim? boolean
---@return hmem.GemmChoice
local function choose(piece, families, may_trim)
  local first_refusal
  for _, choice in ipairs(tiles.rank(piece, families, may_trim)) do
    local refusal = refusal_of(piece, choice)
    if not refusal then
      return choice
    end
    first_refusal = first_refusal or refusal
  end
  local why = first_refusal or "its work-groups or local memory are too small"
  return errors.unsupported("the device runs no tile of this kernel: %s", why)
end

---@param problem hmem.GemmProblem
---@param families hmem.GemmFamily[]
---@param fringe_families hmem.GemmFamily[]
---@return hmem.GemmSchedule
function tiles.plan(problem, families, fringe_families)
  local default = choose(problem, families, true)
  local family = default.family
  local space = lists.append({}, family.space)
  space[#space + 1] = { PARTS = splits(problem) }
  local shape = problems.tuned(problem, family.kernel, {
    file = family.file,
    space = space,
    where = function(candidate)
      return tiles.fits(problem, family, candidate)
    end,
    default = default.shape,
  })
  local choice = tiles.cover(problem, family, default.model, shape, true)
  local schedule = Schedule.new()
  -- The body comes last, because `describe` reads what it leaves in the workspace.
  for _, fringe in ipairs(choice.fringes) do
    local own = choose(fringe, fringe_families)
    tiles.launch(schedule, fringe, own.family, own.shape)
  end
  if family.path then
    function schedule.describe()
      return family.path
    end
  end
  tiles.launch(schedule, choice.body, family, shape)
  local describe = schedule.describe
  if describe and choice.fringes[1] then
    function schedule.describe(workspace)
      return describe(workspace) .. "; a thin fringe ran without them"
    end
  end
  return schedule
end

return tiles
