local support = require "tests.support"

describe("the API", function()
  it("survives random calls, with objects closed and collected in any order", function()
    for seed = 1, 2 do
      local run = support.hmem("tests/faults/random_calls.lua", "--", seed, 15000)
      assert.same({ 0, "" }, { run.status, run.stderr })
      for _, method in ipairs { "accessor", "bind", "copy", "launch", "map", "slice", "wait" } do
        assert.matches("%f[%w]" .. method .. "%f[%W]", run.stdout)
      end
    end
  end)
end)
