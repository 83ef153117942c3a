local Contention = require "hmem.run.contention"
local core = require "hmem.core"
local hmem = require "hmem"
local support = require "tests.support"

describe("waiting for a calm CPU", function()
  local now, taken

  before_each(function()
    now, taken = 0, 0
    stub(core, "now", function()
      return now
    end)
    stub(core, "sleep", function(milliseconds)
      now = now + milliseconds / 1000
    end)
  end)

  after_each(function()
    core.now:revert()
    core.sleep:revert()
  end)

  ---Has learnt the control's usual time, 100. Its later readings are `script(1)`, `script(2)`...
  local function after_calm(script)
    local learnt = false
    local contention = Contention.new(function()
      taken = taken + 1
      return learnt and script(taken) or 100
    end)
    for _ = 1, 1000 do
      assert.equal(100, contention:await_calm(math.huge))
      now = now + 1
    end
    learnt, taken = true, 0
    return contention
  end

  it("outlasts a spell, and trusts a reading for a moment", function()
    local contention = after_calm(function(reading)
      return reading <= 300 and 200 or 120
    end)
    assert.same({ 120, 301 }, { contention:await_calm(math.huge), taken })
    assert.same({ 120, 301 }, { contention:await_calm(math.huge), taken })
  end)

  it("does not take a spell at the start for the usual speed", function()
    local contention = Contention.new(function()
      taken = taken + 1
      return taken >= 10 and taken < 15 and 100 or taken < 30 and 200 or 101
    end)
    assert.equal(101, contention:await_calm(math.huge))
  end)

  it("gives up at the deadline, and reports the slow reading", function()
    local contention = after_calm(function()
      return 200
    end)
    assert.same({ 200, 100 }, { contention:await_calm(now + 0.0495), taken })
  end)

  it("keeps the cores awake through a short spell", function()
    local contention = after_calm(function(reading)
      return reading < 50 and 200 or 100
    end)
    assert.same({ 100, 50 }, { contention:await_calm(math.huge), taken })
    assert.stub(core.sleep).was_not_called()
  end)

  it("accepts a machine that stays slow, and is not held up by one lucky reading", function()
    local contention = after_calm(function(reading)
      return reading == 902 and 50 or 200
    end)
    assert.same({ 200, 901 }, { contention:await_calm(math.huge), taken })
    for _ = 1, 100 do
      now = now + 1
      contention:await_calm(math.huge)
    end
    assert.is_true(taken <= 1002, taken)
  end)
end)

describe("a row", function()
  it("has the control's time on a CPU alone, and exactly its samples", function()
    local axes = { n = 64, memory = "buffer" }
    local row = hmem.run("saxpy", { axes = axes, samples = 7 }).benchmarks[1]
    assert.same({ 7, true }, { row.iterations, row.verified })
    assert.equal(support.device().type == "cpu", (row.control_time or 0) > 0)
  end)
end)
