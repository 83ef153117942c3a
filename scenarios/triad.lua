-- Streaming bandwidth in each memory model. A difference in `device` time lies in the kernel's
-- accesses, one only in `wall` time lies in the runtime, and `transfer` is what came before both.
local findings = require "hmem.findings"
local hmem = require "hmem"
local triad = require "lib.triad"

return hmem.scenario {
  name = "triad",
  summary = "a = b + 3 * c: streaming bandwidth in each memory model",
  axes = {
    { n = { default = hmem.pow2(16, 24), min = 1 } },
    { type = { "float", choices = { "float", "double", "int", "uint", "uchar" } } },
    { kernel = { "scalar", "tuned", choices = true } },
    { memory = { "buffer", "accessor", "svm", "usm_device", "usm_shared" } },
  },
  baseline = { memory = "buffer" },
  time = 0.2,
  run = function(case, p)
    local work = triad.new(case, p)
    case:measure {
      bytes = 3 * work.a.bytes,
      flops = 2 * p.n,
      outputs = { work.a },
      launch = work.launch,
      verify = work.verify,
    }
  end,
  findings = function(rows)
    local largest = findings.at_largest(rows, "n")
    local rates = findings.ranking(largest, "Best at the largest n", "kernel", "memory")
    return findings.join(rates, findings.costs(rows))
  end,
}
