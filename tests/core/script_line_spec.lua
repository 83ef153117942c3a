local hmem = require "hmem"
local support = require "tests.support"

local PRELUDE = [[
local hmem = require "hmem"; local dev = hmem.device(); ]] .. [[local k = dev:program({ source = "kernel void k(local int *a, constant int *b) {}" }):kernel "k"
]]

describe("an error names the script's line", function()
  it("when the script asks for more than the device allows", function()
    for cause, line in pairs {
      ["the work-group is too large"] = "k:bind(hmem.scratch(4), false):launch { global = 1 << 20, group = 1 << 20 }",
      ["of local memory is more"] = "k:set(1, hmem.scratch(1 << 40))",
      ["the device lacks cl_none"] = "dev:require 'cl_none'",
    } do
      local run = support.hmem(support.file("big.lua", PRELUDE .. line))
      assert.equal(1, run.status)
      assert.matches("big.lua:2: ", run.stderr, 1, true)
      assert.matches(cause, run.stderr, 1, true)
    end
  end)

  it("but such a case is skipped, and one with a misuse in a callback fails at its line", function()
    local script = [[
      return hmem.scenario { name = "s", axes = { { group = { 1 << 20, 0 } } }, run = function(case, p)
        case:measure { launch = function()
          k:bind(hmem.scratch(4), false):launch { global = 1 << 20, group = p.group }
        end }
      end }]]
    local results = support.results(support.file("s.lua", PRELUDE .. script)).results
    assert.matches("^the work%-group is too large", results.skipped[1].reason)
    assert.matches("s.lua:4: group is out of range", results.failed[1].reason, 1, true)
  end)

  it("when an argument that no check foresaw trips the library", function()
    for _, misuse in ipairs { hmem.units.time, hmem.units.ratio, hmem.units.bytes } do
      support.raises("", function()
        return misuse {}
      end)
    end
  end)

  it("once, when the script's own function raises it", function()
    local _, message = pcall(
      support.device():array("int", 1).matches,
      support.device():array("int", 1),
      function()
        error "mine"
      end
    )
    assert.matches("^[^:]*:%d+: mine$", message)
  end)
end)
