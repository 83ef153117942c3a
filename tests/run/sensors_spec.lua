local Sensors = require "hmem.run.sensors"
local core = require "hmem.core"
local dkjson = require "dkjson"
local support = require "tests.support"
local text = require "hmem.base.text"

-- Each run outlasts the time for which a reading of the clock stays fresh.
local SCRIPT = [[
return require("hmem").scenario { name = "s", run = function(case)
  case:measure { launch = function() require("hmem.core").sleep(25) end }
end }]]

describe("with NVML, a row", function()
  local function measure(settings, ...)
    local run = support.shell(
      ("HMEM_NVML=%s MOCK_NAME=%s %s %s"):format(
        text.shell_quote(support.built "nvml.so"),
        text.shell_quote(support.device().name),
        settings,
        support.command(support.file("s.lua", SCRIPT), "--samples", 5, "--warmup", 0, ...)
      )
    )
    assert.equal(0, run.status, run.stderr)
    return run.stdout
  end

  local function row_of(settings, ...)
    local row = dkjson.decode(measure(settings, "-q", "--json", "-", ...)).benchmarks[1]
    return row, table.concat(row.notes, "\n")
  end

  it("has the clock, and says when and why it fell", function()
    local row, notes = row_of "MOCK_REASONS=0x25"
    assert.same({ 1485, 1980 }, { row.clock_mhz, row.max_clock_mhz })
    assert.same(
      { reasons = { "power cap", "temperature" }, from_sample = 3, share = 0.6, lowest_mhz = 1485 },
      row.throttled
    )
    assert.matches("throttled by power cap and temperature from sample 3.*1485 of 1980 MHz", notes)
    assert.is_nil(row.energy)
  end)

  it("does not call an idle GPU's low clock throttling", function()
    local row = row_of "MOCK_REASONS=1"
    assert.same({ 1485 }, { row.clock_mhz, row.throttled })
  end)

  it("has the energy of a launch with --energy", function()
    local row = row_of("", "--energy")
    assert.is_true(row.energy > 0 and row.power > 0)
    assert.matches("energy.*%d J", measure("", "--energy"))
  end)

  it("is measured all the same if the sensors fail, and --energy says why", function()
    for settings, why in pairs {
      ["HMEM_NVML=/no/such.so"] = "NVML does not load",
      ["MOCK_STATUS=9"] = "NVML does not start (error 9)",
      ["MOCK_NAME=other"] = "NVML cannot tell which GPU is",
      ["MOCK_STUCK=1"] = "the GPU's energy counter does not move",
    } do
      local row, notes = row_of(settings, "--energy")
      assert.is_nil(row.energy)
      assert.matches("no energy: " .. why, notes, 1, true)
    end
  end)
end)

describe("the energy of a run", function()
  it("is taken between two steps of the counter, so its coarseness cancels", function()
    local now = 0.037
    stub(core, "now", function()
      return now
    end)
    stub(core, "read_energy", function()
      return now // 0.1 * 30
    end)
    finally(function()
      core.now:revert()
      core.read_energy:revert()
    end)
    local energy = setmetatable({ handle = true }, Sensors):measure_energy(function()
      now = now + 0.0013
    end, 0.55)
    assert.near(0.39, energy.joules, 0.004)
    assert.near(300, energy.watts, 3)
  end)
end)
