-- A constant cache serves one address at a time: all lanes at once if they agree, else in turn.
-- Lanes that disagree slow global memory too, so each space is judged beside global memory under
-- the same reads.
local findings = require "hmem.findings"
local hmem = require "hmem"
local optional_kernel = require "lib.optional_kernel"
local references = require "lib.references"

local FILE = "constant.cl"
local TABLE_WORDS, TERMS, GROUP = 128, 256, 256
local SPACES = { "constant", "global", "by_value", "program_constant", "program_global" }
-- Words between the reads of neighbouring lanes.
local SPREADS = { broadcast = 0, adjacent = 1, divergent = 4 }

return hmem.scenario {
  name = "constant",
  summary = "broadcast and divergent reads of a table in constant and in global memory",
  time = 0.25,
  axes = {
    { space = { default = SPACES, choices = true } },
    { reads = { "broadcast", "adjacent", "divergent", choices = true } },
    { n = { 1 << 21, cpu = { 1 << 14 }, accept = hmem.powers_of_two(8, 30), help = "work-items" } },
  },
  baseline = { space = "constant", reads = "broadcast" },
  run = function(case, p)
    local dev, spread = case.device, SPREADS[p.reads]
    if p.space == "by_value" and not dev:supports "indexed_arguments" then
      case:skip "the device's driver crashes on an array passed by value"
    end
    local coefficients, output = dev:array("uint", TABLE_WORDS):random(1), dev:array("uint", p.n)
    local words = coefficients:read()
    local defines = { SPREAD = spread, COEFFICIENTS = table.concat(words, "U,") .. "U" }
    local spec, name = { file = FILE, defines = defines }, "from_" .. p.space
    local kernel
    if p.space == "program_global" then
      kernel = optional_kernel(case, spec, name, "program-scope variables in global memory")
    else
      kernel = dev:program(spec):kernel(name)
    end
    if p.space == "by_value" then
      kernel:bind(output, { words = words }, TERMS)
    else
      kernel:bind(output, coefficients, TERMS)
    end
    local range = { global = p.n, group = GROUP }
    case:measure {
      items = p.n * TERMS,
      outputs = { output },
      launch = function()
        kernel:launch(range)
      end,
      verify = references.check(output, { "polynomials", coefficients, spread }),
    }
  end,
  findings = function(rows)
    local global = findings.where(rows, { space = "global" })
    local pointers = findings.join(global, findings.where(rows, { space = "constant" }))
    local by_reads = findings.against(global, { reads = "broadcast" })
    local by_space = findings.against(rows, { space = "global" })
    return findings.join(
      findings.contrasts(by_reads, "In global memory"),
      findings.contrasts(by_space, function(p)
        return ("With %s reads"):format(p.reads)
      end),
      findings.effect(
        findings.against(pointers, { space = "global" }),
        "space",
        "choice of a constant or a global pointer"
      )
    )
  end,
}
