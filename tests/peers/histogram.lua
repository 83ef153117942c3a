-- `tuned` beside CUB's HistogramEven. Each row clears the bins and counts the same samples, already
-- on the device, several times in a row and then waits; the wall clock times it.
local bundled = require "lib.bundled"
local cuda = require "cuda_streams"
local hmem = require "hmem"

local BATCH = 20

return hmem.scenario {
  name = "histogram_peers",
  summary = "hmem's tuned histogram beside CUB's",
  axes = {
    { n = { 1 << 28, min = 1, max = (1 << 32) - 1 } },
    { bins = { 256, min = 1, max = 65536 } },
    { type = { "uint", "uchar", choices = true } },
    { input = { "uniform", "skewed", "equal", choices = true } },
    { by = { "cub", "tuned", choices = true } },
  },
  baseline = { by = "cub" },
  clock = "wall",
  time = 0.3,
  run = function(case, p)
    p.kernel, p.memory = "tuned", "buffer"
    local work = bundled.measurement("histogram", case, p)
    local samples, counts = work.inputs[1], work.outputs[1]
    local job <close> = p.by == "cub" and cuda.histogram(samples:tobytes(), p.type, p.bins)
    case:measure {
      bytes = BATCH * samples.bytes,
      outputs = { counts },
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
          counts:write(job:result())
        end
        return work.verify()
      end,
    }
  end,
}
