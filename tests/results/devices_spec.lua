-- Comparing devices: which rows are the same case, and what is said of them.
local devices = require "hmem.results.devices"
local fixtures = require "tests.support.fixtures"
local sentences = require("hmem.output.device_comparison").sentences
local support = require "tests.support"

local CARDS = {
  { name = "A", type = "gpu", platform = "One", driver = "1" },
  { name = "B", type = "gpu", platform = "Two", driver = "2" },
}
local SCENARIO = { axes = { { name = "kind" }, { name = "n" } } }

local function row(device, kind, n, time, bytes)
  local fields = { device = device, params = { kind = kind, n = n }, bytes = bytes }
  fields.bytes_per_second = bytes and bytes / time * 1e9
  return fixtures.row(n, time, fields)
end

---What is said where B takes these multiples of A's time, at n = 1, 2, ...
local function said(ratios, kinds)
  local rows = {}
  for n, ratio in ipairs(ratios) do
    local kind = kinds and kinds[n] or "a"
    rows[2 * n - 1], rows[2 * n] = row("A", kind, n, 1e6), row("B", kind, n, 1e6 * ratio)
  end
  return table.unpack(sentences(devices.compare(CARDS, rows), SCENARIO))
end

describe("a comparison of devices", function()
  it("compares rates where each device has a size of its own", function()
    local compared = devices.compare(CARDS, {
      row("A", "a", 10, 1e6, 10),
      row("A", "b", 10, 2e6, 10),
      row("B", "a", 1000, 1e6, 1000),
    })
    assert.same({ { n = true }, 2 }, { compared.own_axes, #compared.cases })
    assert.equal(
      "B is faster than A in the one shared case, by 100×.",
      sentences(compared, SCENARIO)[1]
    )
  end)

  it("keeps sizes apart that are swept, or that have no rate", function()
    local swept = devices.compare(
      CARDS,
      { row("A", "a", 1, 1, 1), row("A", "a", 2, 1, 2), row("B", "a", 3, 1, 3) }
    )
    local timed = devices.compare(CARDS, { row("A", "a", 1, 1), row("B", "a", 2, 1) })
    assert.same({ 3, {}, 2, {} }, { #swept.cases, swept.own_axes, #timed.cases, timed.own_axes })
    assert.matches("no verified case in common", sentences(timed, SCENARIO)[1])
  end)

  it("gives the crossover, the clock and the runtimes", function()
    assert.same({
      "A is faster up to n=2, by 1.50× to 2.00×; B is faster from n=4, by 1.25× to 1.45×. "
        .. "Of the other cases, 1 is within noise.",
      "Times are by each device's clock, A on One, driver 1; B on Two, driver 2.",
    }, { said { 2, 1.5, 1.01, 0.8, 1 / 1.45 } })
  end)

  it("names the values of a word axis that decide, or else counts the cases", function()
    assert.equal(
      "A is faster at kind=x, by 2.00×; B is faster at kind=y, by 2.00×.",
      (said({ 2, 0.5, 2 }, { "x", "y", "x" }))
    )
    assert.matches(
      "A is faster than B in 4 of 6 shared cases, by 2.00×; B is faster than A in 2 of 6",
      (said { 2, 0.5, 2, 0.5, 2, 2 })
    )
  end)

  it("gives each case a verdict, and says why one with a wide gap has no winner", function()
    local function on(type, times, scattered)
      local rows = {}
      for n, time in ipairs(times) do
        rows[n] = fixtures.row(n, time)
      end
      rows[4].samples = scattered
      return fixtures.file(rows, { device = { name = "My " .. type, type = type } })
    end
    local gpu = on("gpu", { 5e3, 1e7, 1e7, 1e7, 1e7 })
    local cpu = on("cpu", { 20e3, 5e7, 1.1e7, 3e7 }, { 1e7, 3e7, 4e7 })
    local shown = support.hmem("report", gpu, cpu, "--md", "-").stdout
    local verdicts = {}
    for verdict in shown:match("across devices(.-)\n## "):gmatch "\n| %d [^\n]*| ([^|\n]+) |" do
      table.insert(verdicts, verdict)
    end
    assert.same({
      "too short to compare",
      "GPU is faster",
      "within noise",
      "too noisy to compare",
      "only on GPU",
    }, verdicts)
    assert.matches(
      "by 5.00×; My cpu is never faster. Of the other cases, 1 is within noise, and 1 is too noisy",
      shown
    )
  end)

  it("matches a file from before an axis existed with its default", function()
    local axes = { { name = "n" }, { name = "type", default = { "float" } } }
    local new = fixtures.file(
      { fixtures.row(1, 3e6, { params = { n = 1, type = "float" } }) },
      { device = { name = "New" }, context = { scenarios = { { name = "demo", axes = axes } } } }
    )
    local shown = support.hmem("report", fixtures.file { fixtures.row(1, 1e6) }, new, "--md", "-")
    assert.matches("Card is faster than New in the one shared case, by 3.00×", shown.stdout)
  end)

  it("sets only the fastest and the slowest of many side by side, and ranks them all", function()
    local files = {}
    for i = 1, 12 do
      files[i] = fixtures.file(
        { fixtures.row(1, 1e6 * (13 - i)) },
        { device = { name = "Card " .. i } }
      )
    end
    local shown = support.hmem("report", "--md", "-", table.unpack(files)).stdout
    assert.matches("| n | device 11 |.- device 6 | device 0 | verdict |", shown)
    assert.matches("| Card 12 | 1.00× |\n| Card 11 | 2.00× |.-| Card 1 | 12.0× |", shown)
  end)

  it("names no winner for two copies of one file", function()
    local file = fixtures.file { fixtures.row(1, 1e6), fixtures.row(2, 2e6) }
    local copy = support.file("copy.json", support.read(file))
    for _, format in ipairs { "--html", "--md" } do
      local shown = support.hmem("report", file, copy, format, "-").stdout
      assert.matches("differ by no more than two runs of one device may", shown)
      assert.not_matches("is faster than", shown)
    end
  end)

  if support.device().platform:find "Portable" then
    it("ends a run on several devices", function()
      local script = support.file(
        "idle.lua",
        [[return require("hmem").scenario {
          name = "idle",
          axes = { { kind = { "a", "b" } }, { n = { default = function(d) return { d.index } end } } },
          run = function(case) case:measure { bytes = 1, launch = function() end } end,
        }]]
      )
      local command = support.command(script, "-d", "all", "--samples", 1)
      local run = support.shell("POCL_DEVICES='pthread basic' " .. command)
      assert.equal(0, run.status)
      assert.matches("each has its own n\nkind +device 0 +device 1 +verdict", run.stdout)
      assert.matches(
        "\nb +[%d.]+ .?B/s · [%d.]+× +[%d.]+ .?B/s · [%d.]+× +unverified",
        run.stdout
      )
    end)
  end
end)
