-- The two limits of a roofline: bandwidth and arithmetic. --roofline runs this after the scenario that it draws.
local findings = require "hmem.findings"
local hmem = require "hmem"

local CHAINS, STEPS = 12, 1024

return hmem.scenario {
  name = "peaks",
  summary = "the device's peak memory bandwidth and single-precision arithmetic, for a roofline",
  axes = { { limit = { "memory", "compute", choices = true } } },
  time = 1.5,
  run = function(case, p)
    local dev = case.device
    local lanes = dev.type == "cpu" and math.max(dev.float_width, 4) or 4
    local defines = { VECTOR = "float" .. lanes, CHAINS = CHAINS }
    local program = dev:program { file = "peaks.cl", defines = defines }
    local streaming = p.limit == "memory"
    local bytes = math.min(dev.type == "cpu" and 1 << 28 or 1 << 30, dev.max_allocation // 4)
    local count = streaming and bytes // (4 * lanes * 1024) * 1024 or dev.compute_units * 8192
    local x = dev:array("float", count * lanes):random(1)
    local y = dev:array("float", count * lanes)
    local kernel = streaming and program:kernel("stream"):bind(y, x)
      or program:kernel("compute"):bind(y, x, 1, STEPS)
    case:measure {
      bytes = streaming and 3 * x.bytes or nil,
      flops = not streaming and 2 * CHAINS * STEPS * #x or nil,
      reset = function()
        y:fill(0)
      end,
      launch = function()
        kernel:launch { global = count }
      end,
      verify = function()
        local scale = streaming and 1 or CHAINS * (STEPS + (CHAINS - 1) / 2)
        return y:matches(x, { scale = scale, tolerance = streaming and 0 or STEPS * 2 ^ -24 })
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
