-- A search of 200 candidates, each a program of its own. It uses nothing that hmem 0.1.0 lacks.
local hmem = require "hmem"

local FILE, TAPS = "tuner_filter.cl", 5

return hmem.scenario {
  name = "filter",
  axes = { { n = { 1024 } } },
  run = function(case, p)
    local dev = case.device
    local t = case:tuned {
      file = FILE,
      space = {
        { GROUP_X = { 8, 16, 32, 64, 128 } },
        { GROUP_Y = { 1, 2, 4, 8, 16 } },
        { ROWS = { 1, 2, 4, 8 } },
        { STAGED = { 0, 1 } },
      },
    }
    t.SIDE = p.n
    local tuned = dev:program({ file = FILE, defines = t }):kernel "filter"
    local plain = dev:program({ file = FILE, defines = { SIDE = p.n } }):kernel "filter"
    local image =
      dev:array("float", { p.n + TAPS - 1, p.n + TAPS - 1 }):random(1, { min = 0, max = 1 })
    local weights = dev:array("float", TAPS * TAPS):random(2, { min = 0, max = 1 })
    local out, expected = dev:array("float", { p.n, p.n }), dev:array("float", { p.n, p.n })
    plain:bind(expected, image, weights):launch { global = { p.n, p.n } }
    tuned:bind(out, image, weights)
    local range = { global = { p.n, p.n // t.ROWS }, group = { t.GROUP_X, t.GROUP_Y } }
    case:measure {
      flops = 2 * TAPS * TAPS * p.n * p.n,
      outputs = { out },
      launch = function()
        tuned:launch(range)
      end,
      verify = function()
        return out:matches(expected, { tolerance = 1e-5 })
      end,
    }
  end,
}
