-- The smallest whole scenario, and the one to copy: `hmem new --from saxpy`.
local hmem = require "hmem"

return hmem.scenario {
  name = "saxpy",
  summary = "y = a * x + y in buffers and in SVM: a small example to copy",
  axes = { { n = { default = hmem.pow2(16, 24, 2), min = 1 } }, { memory = { "buffer", "svm" } } },
  baseline = { memory = "buffer" },
  run = function(case, p)
    local dev = case.device
    local x = dev:array("float", p.n, p.memory):random(1)
    local y = dev:array("float", p.n, p.memory)
    local kernel = dev:program({ file = "saxpy.cl" }):kernel("saxpy"):bind(y, x, 2.5, p.n)
    case:measure {
      bytes = 3 * x.bytes,
      flops = 2 * p.n,
      reset = function()
        y:fill(0)
      end,
      launch = function()
        kernel:launch { global = p.n }
      end,
      verify = function()
        return y:matches(x, { scale = 2.5 })
      end,
    }
  end,
}
