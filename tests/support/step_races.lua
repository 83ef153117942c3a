-- Takes every stepping kernel through a small, awkward grid, for Oclgrind to watch:
--     oclgrind --data-races --log FILE hmem tests/support/step_races.lua [-- barrier_only]
local hmem = require "hmem"
local steps = dofile((arg[0]:gsub("step_races", "steps")))

if arg[1] then
  local model = steps.seeded(1, { axes = 2, radius = 2, stages = 1 })
  pcall(steps.check, model, { 18, 18 }, 2, { strategy = arg[1], fold = 2 })
  return
end

local seed = 0

---`case` holds the model's wishes, and may have `options` and a `memory` kind for the run.
local function run(family, shape, count, fold, case)
  seed, case.axes, case.stages = seed + 1, #shape, case.stages or 1
  local model, options = steps.seeded(seed, case, steps.GPU), case.options or {}
  options.fold = fold
  print(steps.forcing(family, steps.check, model, shape, count, options, case.memory).method)
end

run(nil, { 5, 7 }, 2, 1, { radius = 0 })
run(nil, { 3, 5, 7 }, 2, 1, { radius = 1, options = { stop = { change = 0 } } })
run("whole", { 5, 7 }, 5, 3, { radius = "all" })
run(
  "whole",
  { 3, 4, 5 },
  3,
  2,
  { radius = 1, stages = 2, boundary = { "periodic", "clamp", "zero" } }
)
run("halos", { 9, 17 }, 3, 2, { radius = 3, boundary = { "periodic", "fixed" } })
run("planes", { 5, 4, 7 }, 3, 2, { radius = 1, boundary = { "zero", "periodic", "clamp" } })
run("blocks", { 9, 17 }, 2, 2, { radius = 2, boundary = { "clamp", "fixed" } })
run("blocks", { 301 }, 3, 2, { radius = 1, stages = 2, boundary = { "zero" } })
run("blocks", { 7, 19 }, 10, 9, { radius = 1, boundary = { "periodic", "periodic" } }) -- two phases
run("columns", { 5, 5, 8 }, 2, 2, { radius = 1, star = true, memory = "pinned" })
run("columns", { 3, 5, 7 }, 1, 1, { radius = 1, stages = 2, star = false })

-- Its offset is in range for every true neighbourhood, but not for a spoilt cell of a halo.
local wary = hmem.stepper {
  radius = 1,
  step = "return t == 0 ? x : at((at(1,0) + width - at(0,0)) % width == 1 ? 0 : 5, 0);",
}
wary.model.target = steps.GPU
local row = hmem.device():array("uint", 301):fill(0)
steps.forcing("blocks", wary.run, wary, row, 3, { fold = 3 })
assert(row:matches(function(index)
  return index - 1
end))
