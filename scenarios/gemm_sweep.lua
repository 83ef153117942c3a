-- C = A·B, from a naive kernel to one on tensor cores, in buffers and in SVM.
local check_once = require "lib.check_once"
local findings = require "hmem.findings"
local gemm = require "hmem.gemm"
local hmem = require "hmem"

return hmem.scenario {
  name = "gemm_sweep",
  summary = "matrix products, naive to tuned, in buffers and in SVM",
  axes = {
    { n = gemm.axes.n },
    { kernel = gemm.axes.kernel },
    { memory = { "buffer", "svm" } },
    { type = gemm.axes.type },
    { input = gemm.axes.input },
    { transpose = gemm.axes.transpose },
    { batch = gemm.axes.batch },
  },
  options = gemm.options,
  columns = { { error = "%.1e" } },
  baseline = { memory = "buffer" },
  build_ahead = true,
  time = 0.18,
  run = function(case, p)
    local c, a, b, transposes = gemm.operands(case, p)
    local plan = gemm.plan(p.kernel, c, a, b, case, transposes)
    case:measure {
      flops = plan.flops,
      outputs = { c },
      launch = function()
        plan:launch()
      end,
      verify = function()
        local problem = { p.n, p.type, p.input, p.transpose, p.batch, case.set.a, case.set.b }
        local right, why, error = check_once(c, problem, function()
          return gemm.check(c, a, b, transposes)
        end)
        if right then
          case:record("error", error)
        end
        local path = plan:path()
        if path then
          case:note(path)
        end
        return right, why, error
      end,
    }
    if case.set.out then
      c:save(case.set.out)
    end
  end,
  findings = function(rows, _, skipped)
    return findings.join(
      findings.fastest(rows, "kernel", { best_of = "memory", skipped = skipped }),
      findings.effect(rows, "memory", "memory kind")
    )
  end,
}
