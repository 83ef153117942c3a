-- `tuned` beside a float4 CUDA triad. Each row launches a batch on the same inputs, already on the
-- device, and then waits; the wall clock times it.
local cuda = require "cuda_streams"
local hmem = require "hmem"
local triad = require "lib.triad"

local BATCH = 20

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
    local work = triad.new(case, { n = p.n, type = "float", kernel = "tuned", memory = "buffer" })
    local job <close> = p.by == "cuda"
      and cuda.triad(work.b:tobytes(), work.c:tobytes(), triad.SCALE, p.block)
    case:measure {
      bytes = BATCH * 3 * work.a.bytes,
      outputs = { work.a },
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
          work.a:write(job:result())
        end
        return work.verify()
      end,
    }
  end,
}
