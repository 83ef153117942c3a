-- Atomics in each memory model. Clearing the bins is timed, and the counts are checked exactly.
local check_once = require "lib.check_once"
local findings = require "hmem.findings"
local histogram_samples = require "lib.histogram_samples"
local hmem = require "hmem"
local plans = require "lib.histogram_plans"

-- The file of each kernel: kernel=tuned is cpu.cl on a CPU, and gpu.cl on any other device. All four
-- include common.h. lib/histogram_plans.lua gives their launch shapes and macros, and
-- lib/histogram_samples.lua makes their input, with skew.cl.
local FILES = { global = "global.cl", ["local"] = "local.cl", cpu = "cpu.cl", gpu = "gpu.cl" }

---The exact counts, made on the host.
local function count_on_host(samples, bins, path)
  local counts, why = samples:tally(bins)
  return counts or hmem.bad_input(("cannot count %s: %s"):format(path or "the samples", why))
end

---A function that clears the bins and counts the samples.
local function prepare(case, p, samples, counts)
  local dev, bins = case.device, histogram_samples.reachable_bins(p)
  local kernel = p.kernel
  if kernel == "tuned" then
    kernel = plans.tuned_kernel(dev)
  end
  local job = { case = case, file = FILES[kernel], n = p.n, bins = bins, type = p.type }
  return plans.first_accepted(kernel, job, function(plan)
    local defines = plan.defines
    defines.SAMPLE, defines.BINS, defines.WIDE_COUNTS =
      p.type, bins, counts.type == "ulong" and 1 or 0
    local program = dev:program { file = job.file, defines = defines }
    local clear, count = program:kernel("histogram_clear"):bind(counts), program:kernel "histogram"
    local every_bin = { global = p.bins }
    local range = {
      global = { math.max(plan.groups, 1) * plan.group, plan.windows },
      group = { plan.group, 1 },
    }
    -- A launch that counts no samples shows whether the driver accepts the shape.
    count:bind(counts, samples, 0):launch(range):wait()
    count:bind(counts, samples, p.n)
    return function()
      clear:launch(every_bin)
      count:launch(range)
    end
  end)
end

local default = histogram_samples.default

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
  time = 0.11,
  run = function(case, p)
    local dev, data, out = case.device, case.set.data, case.set.out
    if out and not data then
      hmem.bad_input "--set out=FILE saves the counts of --set data=FILE, which is missing"
    elseif out then
      hmem.check_output(out, { data })
    end
    local counter = "uint"
    if p.n >= 1 << 32 then
      dev:require "cl_khr_int64_base_atomics"
      counter = "ulong"
    end
    local samples, expected
    if data then
      samples = histogram_samples.load(dev, p, data)
      -- The kernels trust their samples, so a file's are checked before any of them runs.
      expected = count_on_host(samples, p.bins, data)
    else
      samples = histogram_samples.generate(dev, p)
    end
    local counts = dev:array(counter, p.bins, p.memory)
    case:measure {
      bytes = samples.bytes,
      items = p.n,
      inputs = { samples },
      outputs = { counts },
      launch = prepare(case, p, samples, counts),
      verify = function()
        if expected then
          return counts:matches(expected)
        end
        return check_once(counts, { p.n, p.bins, p.type, p.input }, function()
          return counts:matches(count_on_host(samples, p.bins))
        end)
      end,
    }
    if out then
      counts:save(out)
    end
  end,
  findings = function(rows)
    return findings.join(
      findings.costs(rows),
      findings.fastest(rows, "kernel", { best_of = "memory" }),
      findings.effect(rows, "memory", "memory kind")
    )
  end,
}
