-- Random integer models, each made twice: in OpenCL C for hmem.stepper, and as a plain host loop.
-- Every neighbour has its own weight, so that a mix-up of any two shows.
local blocks = require "hmem.stepper.shapes.blocks"
local columns = require "hmem.stepper.shapes.columns"
local hmem = require "hmem"
local local_tiles = require "hmem.stepper.shapes.local_tiles"
local shapes = require "hmem.stepper.shapes"

local steps = {}

---A small GPU, to reach its shapes on any device, and a CPU that has to cut all but tiny grids.
steps.GPU = { type = "gpu", compute_units = 6, local_bytes = 16384, max_group = 64 }
steps.CPU = { type = "cpu", compute_units = 2, local_bytes = 16384, max_group = 64 }

steps.BOUNDARIES = { "periodic", "clamp", "zero", "fixed" }
local MASKS = { uchar = 0xff, ushort = 0xffff, uint = 0xffffffff }
local GAIN, BIAS = 17, 29

local function any_of(list)
  return list[math.random(#list)]
end

---The reads of one stage: both ends of each axis, the centre, and some anywhere in the window.
local function random_reads(model)
  local radius, reads = model.radius == "all" and 9 or model.radius, { { 0, 0, 0 } }
  for axis = 1, model.axes do
    for _, offset in ipairs { -radius, radius } do
      reads[#reads + 1] = { 0, 0, 0 }
      reads[#reads][axis] = offset
    end
  end
  for _ = 1, 3 do
    local read = { 0, 0, 0 }
    for axis = 1, model.star and math.min(model.axes, 2) or model.axes do
      read[axis] = math.random(-radius, radius)
    end
    reads[#reads + 1] = read
  end
  for _, read in ipairs(reads) do
    read.weight = 2 * math.random(50) + 1
  end
  return reads
end

---Fills in whatever `wishes` leaves out: axes, radius, boundary (a list), stages (a count), type, and
---star, which keeps reads of other planes to the cell's own column. `target` stands in for the
---device's facts.
function steps.random_model(wishes, target)
  local model = {}
  for name, value in pairs(wishes) do
    model[name] = value
  end
  model.axes = model.axes or math.random(3)
  model.radius = model.radius or any_of { 1, 1, 2 }
  model.type = model.type or any_of { "uint", "uint", "ushort", "uchar" }
  if model.star == nil then
    model.star = math.random(2) == 1
  end
  model.boundary = { table.unpack(model.boundary or {}) }
  for axis = #model.boundary + 1, model.axes do
    model.boundary[axis] = steps.BOUNDARIES[math.random(model.radius == "all" and 3 or 4)]
  end
  local bodies, solid = {}, model.axes == 3
  model.reads = {}
  for stage = 1, model.stages or any_of { 1, 1, 2, 3 } do
    local terms =
      { solid and "bias[(z * height + y) * width + x] + depth" or "bias[y * width + x] + 1" }
    model.reads[stage] = random_reads(model)
    for _, read in ipairs(model.reads[stage]) do
      terms[#terms + 1] = ("%du * at(%s)"):format(
        read.weight,
        table.concat(read, ",", 1, solid and 3 or 2)
      )
    end
    bodies[stage] = ("uint sum = gain * t + %s; return sum ^ sum >> 7;"):format(
      table.concat(terms, " + ")
    )
  end
  model.stepper = hmem.stepper {
    radius = model.radius,
    boundary = model.boundary,
    stages = bodies,
    parameters = { "uint gain", "global const uint *bias" },
  }
  model.stepper.model.target = target
  return model
end

function steps.seeded(seed, wishes, target)
  math.randomseed(seed)
  return steps.random_model(wishes, target)
end

---Where each position along an axis reads from, from -reach on, or false where it reads zero.
local function stand_ins(boundary, size, reach)
  local places = {}
  for position = -reach, size - 1 + reach do
    local nearest = math.min(math.max(position, 0), size - 1)
    places[position] = boundary == "periodic" and position % size
      or (boundary ~= "zero" or position == nearest) and nearest
  end
  return places
end

local function host_pass(model, reads, cells, size, t)
  local places, walls, after = {}, {}, {}
  for axis = 1, 3 do
    places[axis] = stand_ins(model.boundary[axis], size[axis], 9)
    walls[axis] = model.boundary[axis] == "fixed" and model.radius or 0
  end
  local function in_wall(axis, position)
    return position < walls[axis] or position >= size[axis] - walls[axis]
  end
  for index = 0, #cells - 1 do
    local x, y, z = index % size[1], index // size[1] % size[2], index // size[1] // size[2]
    local sum = GAIN * t + BIAS * index + size[3]
    for _, read in ipairs(reads) do
      local column, row, plane =
        places[1][x + read[1]], places[2][y + read[2]], places[3][z + read[3]]
      if column and row and plane then
        sum = sum + read.weight * cells[(plane * size[2] + row) * size[1] + column + 1]
      end
    end
    sum = sum & 0xffffffff
    local kept = in_wall(1, x) or in_wall(2, y) or in_wall(3, z)
    after[index + 1] = kept and cells[index + 1] or (sum ~ sum >> 7) & MASKS[model.type]
  end
  return after
end

---What a plain loop on the host makes of a list of cells.
function steps.expected(model, cells, shape, start, count)
  local size = { shape[#shape], shape[#shape - 1] or 1, shape[#shape - 2] or 1 }
  for t = start, start + count - 1 do
    for _, reads in ipairs(model.reads) do
      cells = host_pass(model, reads, cells, size, t)
    end
  end
  return cells
end

---The values of a model's parameters. The caller closes `bias`.
function steps.arguments(shape)
  local bias, biases = hmem.device():array("uint", shape), {}
  for index = 1, #bias do
    biases[index] = (index - 1) * BIAS
  end
  return { gain = GAIN, bias = bias:write(biases) }
end

---Raises unless `grid` holds the `wanted` cells.
function steps.compare(model, grid, wanted, report)
  local right, why = grid:matches(wanted)
  if not right or report.refusals[1] and not model.refused then
    local words = { model.type, table.concat(grid.shape, "x"), "radius", model.radius }
    table.move(model.boundary, 1, model.axes, #words + 1, words)
    local run = ("%d stages, by %s (%s, fold %d)"):format(
      #model.reads,
      report.strategy,
      report.method,
      report.fold
    )
    error(("%s, %s: %s"):format(table.concat(words, " "), run, why or report.refusals[1]), 0)
  end
end

---Runs a model on a random grid, and raises if any cell differs from the host's.
function steps.check(model, shape, count, options, memory)
  local grid <close> = hmem.device():array(model.type, shape, memory):random(count)
  options.arguments = steps.arguments(shape)
  local _ <close> = options.arguments.bias
  local wanted = steps.expected(model, grid:read(), shape, options.start or 0, count)
  local report = model.stepper:run(grid, count, options)
  steps.compare(model, grid, wanted, report)
  return report
end

---A shape of about `cells` cells at the most, whose sides are mostly odd.
function steps.random_shape(axes, cells)
  local shape, side = {}, math.floor(cells ^ (1 / axes))
  for axis = 1, axes do
    shape[axis] = math.random(math.random(5) == 1 and 1 or side // 2, side * 5 // 4)
  end
  return shape
end

---The strategies that the device has, but for the wrong one.
function steps.strategies()
  local names = { "finish_each", "in_order", "folded" }
  for _, name in ipairs { "command_buffer", "device_enqueue" } do
    names[#names + 1] = hmem.device():supports(name) and name or nil
  end
  return names
end

-- Any layout that fits, not only the one that the cost model likes.
local function any_columns(problem, fold)
  local shape, seen = nil, 0
  columns.each_layout(problem, fold, function(layout)
    seen = seen + 1
    if math.random(seen) == 1 then
      layout.at_once = math.random(layout.at_once)
      shape = columns.shape(problem, layout)
    end
  end)
  return shape
end

local FAMILIES = {
  whole = local_tiles.whole,
  halos = local_tiles.halos,
  planes = local_tiles.planes,
  blocks = blocks.plan,
  columns = any_columns,
}

---Calls `action` while every given fold is planned as one family of shapes, unless that is nil.
function steps.forcing(family, action, ...)
  local folded = shapes.folded
  local _ <close> = setmetatable({}, {
    __close = function()
      shapes.folded = folded
    end,
  })
  function shapes.folded(problem, fold)
    return (assert((FAMILIES[family] or folded)(problem, fold), "no such shape fits"))
  end
  return action(...)
end

return steps
