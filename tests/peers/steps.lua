-- hmem.stepper and kernel:launch beside a CUDA graph and plain C. Every row starts from the same
-- grid, already on the device, and is checked against what the other side makes of it.
local code = require "hmem.stepper.code"
local core = require "hmem.core"
local describe = require "hmem.stepper.problem"
local hmem = require "hmem"
local shapes = require "hmem.stepper.shapes"

local FOUR = "at(-1,0) + at(1,0) + at(0,-1) + at(0,1)"
local SIX = "at(-1,0,0) + at(1,0,0) + at(0,-1,0) + at(0,1,0) + at(0,0,-1) + at(0,0,1)"
local TYPES = { stencil = "uint", heat = "float" }
local function stencil(formula, sum)
  return hmem.stepper { radius = 1, step = "return " .. formula:format(sum) .. ";" }
end
local steppers = {
  [2] = {
    stencil = stencil("3 * at(0,0) + %s", FOUR),
    heat = stencil("at(0,0) + 0.2f * (%s - 4 * at(0,0))", FOUR),
  },
  [3] = {
    stencil = stencil("3 * at(0,0,0) + %s", SIX),
    heat = stencil("at(0,0,0) + 0.1f * (%s - 6 * at(0,0,0))", SIX),
  },
}

local function new_grid(dev, p)
  return dev:array(TYPES[p.model], { p.grid, p.grid, p.axes == 3 and p.grid or nil })
end

-- Each makes a contender, which has `write`, `run` and `read` as a peer does.
local PEERS, OURS = {}, {}

function PEERS.cuda_graph(_, p)
  return require "steps_cuda" { side = p.grid, axes = p.axes, kernel = p.model }
end

local function plain_c(grid, source, kernel, global, group, events)
  return require "steps_opencl" {
    side = grid.shape[1],
    axes = #grid.shape,
    device = grid.device.name,
    source = source,
    kernel = kernel,
    global_x = global[1],
    global_y = global[2],
    group_x = group[1],
    group_y = group[2],
    events = events,
  }
end

-- The very kernel that `in_order` launches, so that only the loops differ.
function PEERS.c_loop(grid, p)
  local model = steppers[p.axes][p.model].model
  local problem = describe(model, grid)
  local shape = shapes.single(problem)
  local source = code.program(model, grid.type, problem, shape)
  return plain_c(grid, source, "hmem_advance", shape.global, shape.group, 0)
end

local function by_hand(grid)
  return grid.device:program { file = "stepper/models.cl" }
end

-- The hand-written kernel: with no events, with one for each launch, and keeping them as `launch` does.
for name, events in pairs { c_no_event = 0, c_launch = 1, c_kept_event = 2 } do
  PEERS[name] = function(grid, p)
    return plain_c(grid, core.program_details(by_hand(grid)).code, p.model, grid.shape, {}, events)
  end
end

local function on_grid(grid, run)
  local result = grid
  return setmetatable({
    write = function(_, bytes)
      grid:write(bytes)
    end,
    run = function(_, steps)
      result = run(steps)
    end,
    read = function()
      return result:tobytes()
    end,
  }, { __close = function() end })
end

for _, strategy in ipairs { "in_order", "folded" } do
  OURS[strategy] = function(grid, p, case)
    local stepper = steppers[p.axes][p.model]
    stepper:run(grid, math.min(p.steps, 101), { strategy = strategy }) -- builds the kernels
    return on_grid(grid, function(steps)
      local report = stepper:run(grid, steps, { strategy = strategy })
      local _ = case and case:record("fold", report.fold)
      return grid
    end)
  end
end

function OURS.lua_launch(grid, p)
  local spare, program = grid.device:array(grid.type, grid.shape), by_hand(grid)
  local kernels =
    { [0] = program:kernel(p.model):bind(grid, spare), program:kernel(p.model):bind(spare, grid) }
  local range = { global = grid.shape }
  return on_grid(grid, function(steps)
    for step = 0, steps - 1 do
      kernels[step % 2]:launch(range)
    end
    return steps % 2 == 0 and grid or spare
  end)
end

local expected = {}

local function other_side(dev, p, start)
  local has_graph = dev.compute_capability and package.searchpath("steps_cuda", package.cpath)
  local name = PEERS[p.by] and "folded" or has_graph and "cuda_graph" or "c_loop"
  local key = table.concat({ name, p.model, p.axes, p.grid, p.steps }, " ")
  local grid = new_grid(dev, p):fill(0)
  if not expected[key] then
    local other <close> = (PEERS[name] or OURS[name])(grid, p)
    other:write(start)
    other:run(p.steps)
    expected[key] = other:read()
  end
  return grid:write(expected[key])
end

local CONTENDERS = {
  "cuda_graph",
  "c_loop",
  "c_launch",
  "c_no_event",
  "c_kept_event",
  "in_order",
  "folded",
  "lua_launch",
}

return hmem.scenario {
  name = "steps_peers",
  summary = "hmem's launch strategies beside a CUDA graph and plain C",
  axes = {
    { model = { "stencil", choices = { "stencil", "heat" } } },
    { axes = { 2, choices = { 2, 3 } } },
    { grid = { 256, cpu = { 32 }, min = 1 } },
    { steps = { 4000, min = 1 } },
    { by = { "c_loop", "in_order", "folded", choices = CONTENDERS } },
  },
  baseline = { by = "c_loop" },
  columns = { { fold = "%d" } },
  clock = "wall",
  run = function(case, p)
    if p.by == "cuda_graph" and not case.device.compute_capability then
      case:skip "it needs an NVIDIA GPU"
    end
    local grid = new_grid(case.device, p):random(1)
    local start = grid:tobytes()
    local contender <close> = (PEERS[p.by] or OURS[p.by])(grid, p, case)
    case:measure {
      items = p.steps,
      per = "step",
      reset = function()
        contender:write(start)
      end,
      launch = function()
        contender:run(p.steps)
      end,
      verify = function()
        -- Compilers fuse the real model's arithmetic differently. Its values start within ±1.
        local limits = p.model == "heat" and { absolute = 1e-6 } or nil
        return grid:write(contender:read()):matches(other_side(case.device, p, start), limits)
      end,
    }
  end,
}
