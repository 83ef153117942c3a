local runs = require "hmem.apply.runs"
local support = require "tests.support"

describe("a staged transfer", function()
  it("keeps its bytes, its order, its event and its errors", function()
    local directory = support.directory()
    local command, printed =
      { support.built "transfers", tostring((45 << 20) + 123) }, directory .. "/printed"
    local function staged_count(settings)
      local run = runs.replace(
        directory,
        command,
        {},
        { output = printed, settings = settings, timing = true }
      )
      assert.same({ 0, "right\n" }, { run.status, support.read(printed) })
      return run.staged_transfers
    end
    assert.equal(0, staged_count {})
    assert.equal(3, staged_count { staging = 8 << 20, staging_device = support.device().name })
    assert.equal(0, staged_count { staging = 8 << 20, staging_device = "another" })
    assert.equal(0, staged_count { staging = 64 << 20 })
  end)
end)
