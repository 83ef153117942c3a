-- A small grid and many steps, each of which needs the one before: the time goes on launches.
-- The models are integers that wrap and never settle, so one lost or repeated step shows.
local by_hand = require "lib.steps_by_hand"
local findings = require "hmem.findings"
local hmem = require "hmem"

-- Every result is compared with what these hand-written kernels give.
local REFERENCE = "models.cl"
local CUBIC = "return v * (3 + v * (6 + 4 * v));"
local FIVE_POINT = "return 3 * at(0,0) + at(-1,0) + at(1,0) + at(0,-1) + at(0,1);"
local SEVEN_POINT = [[return 3 * at(0,0,0) + at(-1,0,0) + at(1,0,0) + at(0,-1,0) + at(0,1,0)
  + at(0,0,-1) + at(0,0,1);]]
local models = {
  [2] = {
    pointwise = hmem.stepper { radius = 0, step = "uint v = at(0,0); " .. CUBIC },
    stencil = hmem.stepper { radius = 1, step = FIVE_POINT },
  },
  [3] = {
    pointwise = hmem.stepper { radius = 0, step = "uint v = at(0,0,0); " .. CUBIC },
    stencil = hmem.stepper { radius = 1, step = SEVEN_POINT },
  },
}
local CORRECT = { "in_order", "finish_each", "folded", "command_buffer", "device_enqueue" }
local FOLDS = { "auto", 8, 32, 128, 256, 512 }
-- In a long run the slow strategies take fewer steps, which leaves time for enough samples.
local LONG_RUN, CUT_SHORT =
  100000, { finish_each = 5000, command_buffer = 5000, device_enqueue = 5000 }

---256 is a square. Other grids list their sides, the last of which is contiguous.
local function shape_of(grid)
  local shape = {}
  for side in (tostring(grid):lower() .. "x"):gmatch "([^x]*)x" do
    shape[#shape + 1] = side:match "^[1-9]%d*$" and math.tointeger(side) or 0
  end
  shape[2] = shape[2] or shape[1]
  local valid = #shape <= 3 and math.min(table.unpack(shape)) > 0
  return valid and shape, "a square's side, such as 256, or sides such as 64x64x64"
end

return hmem.scenario {
  name = "million_steps",
  summary = "a million dependent steps of a small grid, by each launch strategy",
  axes = {
    { model = { "pointwise", "stencil", choices = true } },
    { grid = { 256, cpu = { 32 }, accept = shape_of, help = "a square's side, or 2 or 3 sides" } },
    { steps = { 1e6, min = 1, max = 2e9 } },
    { strategy = { default = CORRECT, choices = { "barrier_only", table.unpack(CORRECT) } } },
    { fold = { default = FOLDS, min = 1, choices = { "auto" }, when = { strategy = "folded" } } },
  },
  options = { { all_steps = "with any value, every strategy runs past 100,000 steps" } },
  baseline = { strategy = "in_order", fold = "auto" },
  columns = { { folded = "%d" } },
  clock = "wall",
  run = function(case, p)
    local dev, shape = case.device, shape_of(p.grid)
    local model = models[#shape][p.model]
    local steps = p.steps > LONG_RUN and not case.set.all_steps and CUT_SHORT[p.strategy] or p.steps
    if steps < p.steps then
      case:note(("ran %d of the %d steps; the ratio is of the time a step"):format(steps, p.steps))
    end
    local grid = dev:array("uint", shape):random(1)
    local options = { strategy = p.strategy, fold = math.tointeger(p.fold) }
    model:run(grid, math.min(steps, 100), options) -- builds the kernels
    function options.progress(done)
      case:progress(done, steps)
    end
    case:measure {
      items = steps,
      per = "step",
      reset = function()
        grid:random(1)
      end,
      launch = function()
        case:record("folded", model:run(grid, steps, options).fold)
      end,
      verify = function()
        return grid:matches(by_hand(p.model, dev:array("uint", shape):random(1), steps, REFERENCE))
      end,
    }
  end,
  findings = function(rows)
    return findings.fastest(rows, "strategy", { best_of = "fold" })
  end,
}
