-- `tuned` beside a float4 CUDA triad. Each row launches a batch on the same inputs, already on the
-- device, and then waits; the wall clock times it.
local bundled = require "lib.bundled"
local cuda = require "cuda_streams"
local hmem = require "hmem"

local BATCH, SCALE = 20, 3

return hmem.scenario {
  name = "triad_peers",
  summary = "hmem's tuned triad beside CUDA's",
  axes = {
    { n = { 1 << 28, min = 4 } },
    { block = { 1024, min = 32, max = 1024, help = "CUDA's threads a block" } },
    { by = { "cuda", "tuned", choices = true } },
  },
  baseline = { by = "cuda" },
  clock = "wall",
  time = 1.5,
  run = function(case, p)
    p.type, p.kernel, p.memory = "float", "tuned", "buffer"
    local work = bundled.measurement("triad", case, p)
    local a, b, c = work.outputs[1], table.unpack(work.inputs)
    local job <close> = p.by == "cuda" and cuda.triad(b:tobytes(), c:tobytes(), SCALE, p.block)
    case:measure {
      bytes = BATCH * work.bytes,
      outputs = { a },
      launch = function()
        if job then
          return job:run(BATCH)
        end
        for _ = 1, BATCH do
          work.launch()
        end
      end,
      verify = function()
        if job then
          a:write(job:result())
        end
        return work.verify()
      end,
    }
  end,
}
