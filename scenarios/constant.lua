-- Constant memory serves one address at a time: all lanes at once if they agree, else in turn.
local findings = require "hmem.findings"
local hmem = require "hmem"
local spaces = require "lib.memory_spaces"

local TABLE_WORDS, TERMS = 128, 256
local SPACES = { "constant", "global", "by_value", "program_constant", "program_global" }
local SPREADS = { broadcast = 0, adjacent = 1, divergent = 4 }

return hmem.scenario {
  name = "constant",
  summary = "broadcast and divergent reads of a table in constant and in global memory",
  time = 0.25,
  axes = {
    { space = { default = SPACES, choices = true } },
    { reads = { "broadcast", "adjacent", "divergent", choices = true } },
    { n = spaces.size_axis({ 1 << 21 }, { 1 << 14 }, 8, 30, "work-items") },
  },
  baseline = { space = "constant", reads = "broadcast" },
  run = function(case, p)
    local dev, spread = case.device, SPREADS[p.reads]
    local coefficients, output = dev:array("uint", TABLE_WORDS):random(1), dev:array("uint", p.n)
    local words = coefficients:read()
    local defines = { SPREAD = spread, COEFFICIENTS = table.concat(words, "U,") .. "U" }
    local kernel = spaces.kernel(case, "constant.cl", "from_" .. p.space, defines)
    spaces.measure(case, {
      kernel = kernel:bind(
        output,
        p.space == "by_value" and { words = words } or coefficients,
        TERMS
      ),
      global = p.n,
      group = 256,
      items = p.n * TERMS,
      output = output,
      expected = { "polynomials", coefficients, spread },
    })
  end,
  findings = function(rows)
    return findings.join(
      findings.contrasts(findings.where(rows, { space = "constant" }), "Constant memory"),
      findings.ranking(rows, "By space", "space")
    )
  end,
}
