local hmem = require "hmem"

---The one outcome of a scenario with a single case.
local function outcome(run, options)
  local scenario = hmem.scenario { name = "test", axes = { { n = { 1021 } } }, run = run }
  local results = hmem.run(scenario, options or { samples = 2, warmup = 0 })
  return results.benchmarks[1] or results.failed[1] or results.skipped[1]
end

describe("a check that cannot decide", function()
  it("leaves the row unverified, with its reason and its reference", function()
    local row = outcome(function(case)
      local y = case.device:array("half", 4)
      case:measure {
        reference = "expected",
        launch = function()
          y:fill(90)
        end,
        verify = function()
          return y:matches(100, { terms = 4096 })
        end,
      }
    end)
    assert.same({ false, "expected" }, { row.verified, row.reference })
    assert.matches("^unverified: element 1 is 90 .* `tolerance`", row.notes[1])
  end)
end)
