-- Real SYCL's buffers over its USM, beside hmem's accessors over its USM, on one OpenCL runtime.
-- Each sample submits the work once, on data that is already there, and waits.
local bundled = require "lib.bundled"
local gemm = require "hmem.gemm"
local hmem = require "hmem"
local sycl = require "sycl_models"

local SIZES = {
  triad = { small = 1 << 16, large = 1 << 24 },
  gemm = { small = 64, large = 512 },
  histogram = { small = 1 << 12, large = 1 << 20 },
}
local BINS, TRIAD_SCALE = 256, 3

-- Each gives hmem's output array, launch and check, and a function that makes SYCL's job.
local workloads = {}

function workloads.triad(case, n, memory)
  local p = { n = n, type = "float", kernel = "scalar", memory = memory }
  local work = bundled.measurement("triad", case, p)
  local function peer(model)
    return sycl.triad(model, work.inputs[1]:tobytes(), work.inputs[2]:tobytes(), TRIAD_SCALE)
  end
  return work.outputs[1], work.launch, work.verify, peer
end

function workloads.gemm(case, n, memory)
  local c, a, b = gemm.operands(case, { n = n, memory = memory })
  local plan = gemm.plan("naive", c, a, b)
  local function launch()
    plan:launch()
  end
  local function verify()
    return gemm.check(c, a, b)
  end
  local function peer(model)
    return sycl.gemm(model, a:tobytes(), b:tobytes(), n)
  end
  return c, launch, verify, peer
end

function workloads.histogram(case, n, memory)
  local p = { n = n, bins = BINS, type = "uint", input = "uniform", kernel = "global" }
  p.memory = memory
  local work = bundled.measurement("histogram", case, p)
  local function peer(model)
    return sycl.histogram(model, work.inputs[1]:tobytes(), BINS)
  end
  return work.outputs[1], work.launch, work.verify, peer
end

return hmem.scenario {
  name = "sycl_peers",
  summary = "buffer time over USM time, in real SYCL and in hmem",
  axes = {
    { work = { "triad", "gemm", "histogram", choices = true } },
    { size = { "small", "large", choices = true } },
    { by = { "sycl", "hmem", choices = true } },
    { model = { "usm", "buffer", choices = true, help = "in hmem, usm_device and accessor" } },
  },
  baseline = { model = "usm" },
  columns = { { n = "%d" } },
  clock = "wall",
  time = 2,
  run = function(case, p)
    local n, memory = SIZES[p.work][p.size], p.model == "usm" and "usm_device" or "accessor"
    local output, launch, verify, peer = workloads[p.work](case, n, memory)
    local job <close> = p.by == "sycl" and peer(p.model)
    case:record("n", n)
    case:measure {
      outputs = { output },
      launch = not job and launch or function()
        job:run(1)
      end,
      verify = function()
        if job then
          output:write(job:result())
        end
        return verify()
      end,
    }
  end,
}
