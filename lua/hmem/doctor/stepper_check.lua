-- A scenario of the self-test, for the stepper's kernels that no bundled scenario uses: the test for
-- convergence, and three dimensions in shared memory.
local hmem = require "hmem.api"

-- Each cell counts down to 0, so the step at which nothing changes is known.
local START, EVERY = 10, 4
local countdown = hmem.stepper { radius = 1, step = "return max(at(0,0,0) - 1, 0 * at(1,0,0));" }

return hmem.scenario {
  name = "stepper",
  axes = { { memory = { "buffer", "svm" } } },
  clock = "wall",
  run = function(case, p)
    local grid, steps = case.device:array("int", { 8, 8, 16 }, p.memory), 0
    case:measure {
      reset = function()
        grid:fill(START)
      end,
      launch = function()
        steps = countdown:run(grid, 100, { stop = { change = 0, every = EVERY } }).steps
      end,
      verify = function()
        if steps ~= hmem.round_up(START + 1, EVERY) then
          return false, ("it stopped at step %d"):format(steps)
        end
        return grid:matches(0)
      end,
    }
  end,
}
