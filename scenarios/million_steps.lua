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
-- All steps are alike, so a long run is sampled in parts of this many steps.
local LONG_RUN, PART, OTHER_PARTS = 100000, 5000, { finish_each = 1000, folded = 1 << 16 }

---A single number, such as 256, is the side of a square. Other grids list their sides, the last of
---which is contiguous.
local function shape_of(grid)
  local shape = {}
  for side in (tostring(grid):lower() .. "x"):gmatch "([^x]*)x" do
    table.insert(shape, math.tointeger(side:match "^[1-9]%d*$" or 0) or 0)
  end
  shape[2] = shape[2] or shape[1]
  local valid = #shape <= 3 and math.min(table.unpack(shape)) > 0
  return valid and shape, "a square's side, such as 256, or sides such as 64x64x64"
end

---Returns the row of the first fold, unless another is clearly faster.
local function best_fold(folded)
  local best = folded[1]
  for i = 2, #folded do
    local versus = findings.compare(folded[i], best)
    if versus and versus.verdict == "faster" then
      best = folded[i]
    end
  end
  return best
end

local function folding_gain(best, plain, setting)
  local p, time = best.params, hmem.units.time
  local gain = ("Folding for %s: folded %s."):format(
    setting,
    findings.versus(best, plain, "in_order")
  )
  local fold = ("With fold=%s, %d steps a launch,"):format(p.fold, best.figures.folded)
  local times = ("take %s instead of %s."):format(time(best.cpu_time), time(plain.cpu_time))
  return ("%s %s the %d steps %s"):format(gain, fold, p.steps, times)
end

---Folding's gain for each model, then the cost of waiting, then the other ways to launch each step.
local function conclude(rows)
  local baselines = findings.where(rows, { strategy = "in_order" })
  local sentences, waits, others = {}, {}, {}
  for _, plain in ipairs(baselines) do
    local p, setting = plain.params, plain.params.model
    if #findings.where(baselines, { model = p.model }) > 1 then
      setting = findings.label(plain, { "model", "grid", "steps" })
    end
    local alike = findings.where(rows, { model = p.model, grid = p.grid, steps = p.steps })
    local best = best_fold(findings.where(alike, { strategy = "folded" }))
    if best then
      table.insert(sentences, folding_gain(best, plain, setting))
    end
    for _, row in ipairs(alike) do
      local strategy = row.params.strategy
      local clause = ("for %s, %s %s"):format(
        setting,
        strategy,
        findings.versus(row, plain, "in_order")
      )
      if strategy == "finish_each" then
        table.insert(waits, clause)
      elseif strategy ~= "in_order" and strategy ~= "folded" then
        table.insert(others, clause)
      end
    end
  end
  if waits[1] then
    table.insert(sentences, ("Waiting after each step: %s."):format(table.concat(waits, "; ")))
  end
  if others[1] then
    table.insert(
      sentences,
      ("Other ways to launch each step: %s."):format(table.concat(others, "; "))
    )
  end
  if not sentences[1] then
    return findings.fastest(rows, "strategy", { best_of = "fold" })
  end
  return sentences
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
  options = { { all_steps = "with any value, every sample takes all the steps, however slow" } },
  baseline = { strategy = "in_order", fold = "auto" },
  columns = { { folded = "%d" } },
  clock = "wall",
  time = 0.4,
  run = function(case, p)
    local dev, shape = case.device, shape_of(p.grid)
    local model, steps, part = models[#shape][p.model], p.steps, nil
    if steps > LONG_RUN and not case.set.all_steps then
      part = OTHER_PARTS[p.strategy] or PART
    end
    local grid = dev:array("uint", shape):random(1)
    local options = { strategy = p.strategy, fold = math.tointeger(p.fold) }
    model:run(grid, math.min(steps, 100), options) -- builds the kernels
    function options.progress(done)
      case:progress(done, steps)
    end
    case:measure {
      items = p.steps,
      part = part,
      per = "step",
      reset = function()
        grid:random(1)
      end,
      launch = function(count)
        steps = count or p.steps
        case:record("folded", model:run(grid, steps, options).fold)
      end,
      verify = function()
        return grid:matches(by_hand(p.model, dev:array("uint", shape):random(1), steps, REFERENCE))
      end,
    }
  end,
  findings = conclude,
}
