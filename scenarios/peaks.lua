-- The two limits of a roofline: bandwidth and arithmetic. --roofline runs this after the scenario that it draws.
local findings = require "hmem.findings"
local hmem = require "hmem"

local CHAINS, STEPS = 12, 1024
-- Bytes in each array, far more than a cache holds.
local STREAMED = { cpu = 1 << 28, gpu = 1 << 30 }

return hmem.scenario {
  name = "peaks",
  summary = "the device's peak memory bandwidth and single-precision arithmetic, for a roofline",
  axes = { { limit = { "memory", "compute", choices = true } } },
  time = 1.5,
  run = function(case, p)
    local dev = case.device
    local lanes = 4
    if dev.type == "cpu" then
      lanes = math.max(dev.float_width, lanes)
    end
    local defines = { VECTOR = "float" .. lanes, CHAINS = CHAINS }
    local program = dev:program { file = "peaks.cl", defines = defines }
    local count = dev.compute_units * 8192
    if p.limit == "memory" then
      local bytes = math.min(STREAMED[dev.type] or STREAMED.gpu, dev.max_allocation // 4)
      count = bytes // (4 * lanes * 1024) * 1024
    end
    local x = dev:array("float", count * lanes):random(1)
    local y = dev:array("float", count * lanes)
    local kernel, bytes, flops, expected
    if p.limit == "memory" then
      kernel, bytes = program:kernel("stream"):bind(y, x), 3 * x.bytes
      expected = { scale = 1, tolerance = 0 }
    else
      kernel, flops = program:kernel("compute"):bind(y, x, 1, STEPS), 2 * CHAINS * STEPS * #x
      expected = { scale = CHAINS * (STEPS + (CHAINS - 1) / 2), tolerance = STEPS * 2 ^ -24 }
    end
    case:measure {
      bytes = bytes,
      flops = flops,
      reset = function()
        y:fill(0)
      end,
      launch = function()
        kernel:launch { global = count }
      end,
      verify = function()
        return y:matches(x, expected)
      end,
    }
  end,
  findings = function(rows)
    local memory = findings.where(rows, { limit = "memory" })[1]
    local compute = findings.where(rows, { limit = "compute" })[1]
    local sentences = findings.ranking(rows, "Measured peaks", "limit")
    if memory and compute then
      local ridge = compute.flops_per_second / memory.bytes_per_second
      table.insert(
        sentences,
        ("Memory limits a kernel that does under %.1f FLOP a byte."):format(ridge)
      )
    end
    return sentences
  end,
}
