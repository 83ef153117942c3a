local build_ahead = require "hmem.process.build_ahead"
local core = require "hmem.core"
local support = require "tests.support"

-- Each opening is logged beside the script. Case 2 ends its helper, and case 5 fails.
local SCRIPT = [[
return require("hmem").scenario { name = "s", axes = { { n = { 1, 2, 3, 4, 5, 6 } } },
  run = function(case, p)
    io.open(arg[0] .. ".log", "a"):write(p.n):close()
    if p.n == 2 then os.exit(3) end
    assert(p.n ~= 5)
    case:measure { launch = function() io.open(arg[0] .. ".log", "a"):write("x"):close() end }
  end }]]

describe("building ahead", function()
  local function opened_cases(cpus)
    local script = support.directory() .. "/s.lua"
    assert(assert(io.open(script, "w")):write(SCRIPT)):close()
    assert(io.open(script .. ".log", "w")):close()
    local usable = stub(core, "usable_cpus", cpus)
    local device = { index = support.device().index, global_bytes = 1 << 40 }
    build_ahead.run({ script = script, options = {} }, device, 6)
    usable:revert()
    local opened = {}
    for mark in support.read(script .. ".log"):gmatch "." do
      table.insert(opened, mark)
    end
    table.sort(opened)
    return table.concat(opened)
  end

  it("opens each case once and launches none, whatever befalls a helper", function()
    assert.equal("123456", opened_cases(3))
  end)

  it("starts no helper on a host with too few cores", function()
    assert.equal("", opened_cases(2))
  end)
end)
