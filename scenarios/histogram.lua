-- Atomics in each memory model. Clearing the bins is timed, and the counts are checked exactly.
local findings = require "hmem.findings"
local histogram = require "lib.histogram"
local hmem = require "hmem"

local default = histogram.default

return hmem.scenario {
  name = "histogram",
  summary = "counting samples in bins: global atomics, local tables and a tuned kernel",
  axes = {
    { n = { default = default("n", { 1 << 24 }, { 1 << 20 }), min = 1 } },
    { bins = { 256, min = 1, max = 65536 } },
    { type = { default = default("type", { "uint", "uchar" }), choices = { "uint", "uchar" } } },
    {
      input = {
        default = default("input", { "uniform", "skewed", "equal" }),
        choices = { "uniform", "skewed", "equal" },
      },
    },
    { kernel = { "global", "local", "tuned", choices = true } },
    { memory = { "buffer", "accessor", "svm", "usm_device" } },
  },
  options = {
    { data = "a .npy file of whole numbers to count, value v in bin v" },
    { out = "a .npy file for the counts of `data`" },
  },
  baseline = { memory = "buffer" },
  time = 0.2,
  run = function(case, p)
    local work = histogram.new(case, p)
    case:measure {
      bytes = work.samples.bytes,
      items = p.n,
      outputs = { work.counts },
      launch = work.launch,
      verify = work.verify,
    }
    if case.set.out then
      work.counts:save(case.set.out)
    end
  end,
  findings = function(rows)
    local rates = findings.ranking(rows, "Best rates", "kernel", "memory")
    return findings.join(rates, findings.costs(rows))
  end,
}
