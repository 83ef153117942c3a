-- The main scenarios on PoCL, planned for and held to the limits of other vendors' GPUs.
local dkjson = require "dkjson"
local quote = require("hmem.base.text").shell_quote
local support = require "tests.support"

local RUNS = {
  { "gemm_sweep", "n=130x70x50,8x8x5000", "memory=buffer" },
  { "triad", "n=100003", "memory=buffer" },
  { "histogram", "n=100003", "memory=buffer", "input=skewed" },
  -- PoCL takes minutes to build the longer folds that a GPU would choose.
  { "million_steps", "grid=40,20x20x20", "steps=50", "strategy=in_order,folded", "fold=3" },
}

for _, profile in ipairs { "amd", "intel", "mobile" } do
  describe("under the profile " .. profile, function()
    for _, run in ipairs(RUNS) do
      it(run[1] .. " verifies every case", function()
        local words = { run[1], "--samples", 1, "--warmup", 0, "-q", "--json", "-" }
        for i = 2, #run do
          table.move({ "-a", run[i] }, 1, 2, #words + 1, words)
        end
        local layer = ("PROFILE=%s OPENCL_LAYERS=%s "):format(
          profile,
          quote(support.built "profile.so")
        )
        local ran = support.shell(layer .. support.command(table.unpack(words)))
        local results = assert(dkjson.decode(ran.stdout), ran.stderr)
        assert.same(
          { "gpu", {}, {} },
          { results.context.devices[1].type, results.failed, results.skipped }
        )
        for _, row in ipairs(results.benchmarks) do
          assert.is_true(row.verified, row.name)
        end
      end)
    end
  end)
end
