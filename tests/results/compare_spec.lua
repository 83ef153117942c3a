local dkjson = require "dkjson"
local fixtures = require "tests.support.fixtures"
local json = require "hmem.base.json"
local noise = require "hmem.stats.noise"
local stats = require "hmem.stats"
local support = require "tests.support"

local file, row = fixtures.file, fixtures.row

local function compare(...)
  local run = support.hmem("compare", "--json", "-", ...)
  run.judgement = dkjson.decode(run.stdout)
  run.verdicts = {}
  for i, change in ipairs(run.judgement and run.judgement.rows or {}) do
    run.verdicts[i] = change.verdict
  end
  return run
end

local function expect(status, verdicts, ...)
  local run = compare(...)
  assert.same({ status, verdicts }, { run.status, run.verdicts }, run.stderr)
  return run
end

local function refuses(cause, ...)
  local run = compare(...)
  assert.equal(2, run.status)
  assert.matches(cause, run.stderr, 1, true)
end

describe("hmem compare", function()
  local old = file { row(1, 1e6), row(2, 2e6) }

  it("gives each row a ratio, an interval and a verdict", function()
    expect(0, { "same", "faster" }, old, file { row(1, 1.01e6), row(2, 1e6) })
    local run = expect(1, { "slower", "same" }, old, file { row(1, 1.1e6), row(2, 2e6) })
    local change = run.judgement.rows[1]
    assert.near(1.1, change.ratio, 1e-9)
    assert.near(1.1 / 1.031, change.low, 1e-4)
    assert.near(1.1 * 1.031, change.high, 1e-4)
    assert.matches("1.10×  1.07–1.13  slower: REGRESSION", run.stderr, 1, true)
  end)

  it("fails only past the threshold", function()
    local new = file { row(1, 1.2e6), row(2, 2.08e6) }
    expect(1, { "slower", "same" }, old, new, "--threshold", "19%")
    expect(0, { "slower", "same" }, old, new, "--threshold", "21")
    refuses("write 5% or 0.05%", old, new, "--threshold", "0.05")
    refuses("takes a percentage", old, new, "--threshold", "much")
  end)

  it("allows more noise on a CPU, near the launch floor, and for scattered samples", function()
    local cpu = { device = { type = "cpu" } }
    local before = file({ row(1, 1e7), row(2, 1e7) }, cpu)
    expect(1, { "unclear", "slower" }, before, file({ row(1, 1.3e7), row(2, 2e7) }, cpu))
    expect(0, { "unclear" }, file { row(1, 5000) }, file { row(1, 5800) })
    local scattered = row(1, 1.1e6, { spread = 0.1, iterations = 4 })
    expect(0, { "unclear" }, file { row(1, 1e6) }, file { scattered })
  end)

  describe("on a contended CPU", function()
    local function run(time, control, driver)
      local rows = { row(1, time * 1e7, { control_time = control and control * 3e5 }) }
      return file(rows, { device = { type = "cpu", driver = driver } })
    end

    it("allows for as much as the control kernel slowed, and says so", function()
      local change = expect(0, { "unclear" }, run(1, 1), run(2, 2)).judgement.rows[1]
      assert.near(2, change.ratio, 1e-9)
      assert.near(2, change.control_ratio, 1e-9)
      assert.matches("contended in NEW: the control kernel took 2.00×", change.notes[1], 1, true)
      expect(1, { "slower" }, run(1, 1), run(4, 2))
      change = expect(0, { "unclear" }, run(2, 2), run(1, 1)).judgement.rows[1]
      assert.matches("contended in OLD: the control kernel took 2.00×", change.notes[1], 1, true)
    end)

    it("excuses nothing by a slight change, a new driver or a file with no control", function()
      for _, before in ipairs { run(1, 1.7), run(1, 1, "older"), run(1) } do
        assert.is_nil(expect(1, { "slower" }, before, run(2, 2)).judgement.rows[1].control_ratio)
      end
    end)
  end)

  it("measures the noise from several files a side", function()
    local function runs(...)
      local directory = support.directory()
      for i, time in ipairs { ... } do
        local content = support.read(file({ row(1, time * 1e7) }, { device = { type = "cpu" } }))
        support.write(("%s/%d.json"):format(directory, i), content)
      end
      return directory
    end
    local before = runs(1, 1.01, 0.99, 1)
    expect(1, { "slower" }, before, runs(1.2, 1.21, 1.19, 1.2))
    expect(0, { "unclear" }, before, runs(0.8, 1.8, 0.9, 1.6))
    local run = compare("--old", before .. "/1.json", before .. "/2.json", "--new", before, before)
    assert.same({ old = 2, new = 4 }, run.judgement.files)
  end)

  it("seldom finds a change in noise, however many files there are", function()
    local draw = stats.generator(7)
    local function noisy(count)
      local rows = {}
      for i = 1, count do
        rows[i] = row(1, 1e6 * (1 + (draw(1000) + draw(1000) + draw(1000) - 1500) * 1e-5))
      end
      return rows
    end
    local alarms = 0
    for _ = 1, 1000 do
      local estimate = noise.estimate(noisy(draw(8)), noisy(draw(8)), "gpu")
      alarms = alarms + ((estimate.low > 1 or estimate.high < 1) and 1 or 0)
    end
    assert.is_true(alarms <= 15, alarms)
  end)

  it("uses the row's clock, and its time for each item", function()
    local function steps(items, wall)
      return file {
        row(1, 1, {
          clock = "wall",
          cpu_time = wall,
          items = items,
          per = "step",
          time_per_item = wall / items,
        }),
      }
    end
    assert.near(2, compare(steps(1000, 1e9), steps(100, 2e8)).judgement.rows[1].ratio, 1e-9)
  end)

  it("fails on a row that is now failed, skipped, unverified or missing", function()
    local gone = { { name = "demo/n:2", params = { n = 2 }, reason = "why" } }
    expect(1, { "same", "failed" }, old, file({ row(1, 1e6) }, { failed = gone }), "--subset")
    expect(1, { "same", "skipped" }, old, file({ row(1, 1e6) }, { skipped = gone }), "--subset")
    expect(
      1,
      { "same", "unverified" },
      old,
      file { row(1, 1e6), row(2, 2e6, { verified = false }) }
    )
    local other = file { row(1, 1e6), row(3, 1e6) }
    expect(1, { "same", "missing", "added" }, old, other)
    expect(0, { "same", "missing", "added" }, old, other, "--subset")
  end)

  it("gives an axis that an older file lacks its default", function()
    local axes = { { name = "n" }, { name = "type", default = { "float" } } }
    local new = file({
      row(1, 9e6, { params = { n = 1, type = "double" } }),
      row(1, 1e6, { params = { n = 1.0, type = "float" } }),
    }, { context = { scenarios = { { name = "demo", axes = axes } } } })
    expect(0, { "same", "added" }, file { row(1, 1e6) }, new)
  end)

  it("points out a different driver, tuning or input", function()
    local before = file({ row(1, 1e6, { bytes = 8 }) }, { context = { inputs = { data = "1" } } })
    local run = compare(
      before,
      file(
        { row(1, 1e6, { bytes = 16, tuning = { TILE = 8 } }) },
        { device = { driver = "2" }, context = { seed = 5, inputs = { data = "2" } } }
      )
    )
    assert.same({
      "different driver: 1 in OLD, 2 in NEW",
      "different input file for --set data: checksum 1 in OLD, checksum 2 in NEW",
      "different input seed: 1 in OLD, 5 in NEW",
    }, run.judgement.notes)
    assert.same({
      "different tuning: none in OLD, TILE=8 in NEW",
      "different input, in bytes: 8 in OLD, 16 in NEW",
    }, run.judgement.rows[1].notes)
  end)

  it("refuses what it cannot compare", function()
    refuses("no row of OLD is in NEW", old, file { row(3, 1e6) })
    refuses("none in OLD, data=a in NEW", old, file { row(1, 1e6, { set = { data = "a" } }) })
    local elsewhere = file({ row(1, 1e6), row(2, 2e6) }, { device = { name = "Other" } })
    refuses("the device differs", old, elsewhere)
    expect(0, { "same", "same" }, old, elsewhere, "--any-device")
    refuses("benchmarks[0].spread is not", old, file { row(1, 1e6, { spread = "wide" }) })
    refuses("holds no .json file", old, support.directory())
    refuses("compare takes OLD NEW", old)
    refuses("already an input", old, old, "--md", old)
  end)

  it("is a function of files or documents, which it leaves as they were", function()
    local hmem = require "hmem"
    local slower = fixtures.document { row(1, 1.2e6), row(2, 2e6) }
    local untouched = json.encode_sorted(slower)
    local judgement = hmem.compare(old, slower)
    assert.same(
      compare(old, file(slower.benchmarks)).judgement,
      json.decode(json.encode(judgement))
    )
    assert.same({ false, untouched }, { judgement.passed, json.encode_sorted(slower) })
    for _, threshold in ipairs { "30%", 0.3, 30 } do
      judgement = hmem.compare({ old }, { slower, slower }, { threshold = threshold })
      assert.same({ true, 0.3, 2 }, { judgement.passed, judgement.threshold, judgement.files.new })
    end
    for cause, arguments in pairs {
      ['has no field "treshold"; did you mean threshold?'] = { old, old, { treshold = 5 } },
      ["results are given as a path"] = { old, slower.benchmarks },
      ["or as a list of these"] = { old },
      ["takes a percentage"] = { old, old, { threshold = -1 } },
      ["is not an hmem result file"] = { old, { context = {} } },
    } do
      support.raises(cause, function()
        hmem.compare(table.unpack(arguments, 1, 3))
      end)
    end
  end)

  it("keeps names as text in Markdown", function()
    local awkward = file { row(fixtures.AWKWARD, 1e6) }
    local markdown = support.hmem("compare", awkward, awkward, "--md", "-").stdout
    assert.matches("=&lt;b&gt;'a\"\\|\\`echo ran\\`<br>@x", markdown, 1, true)
  end)

  describe("on real results", function()
    local results, data = support.directory() .. "/real.json", support.file("data", "1")
    local script = support.file(
      "idle.lua",
      [[return require("hmem").scenario {
        name = "idle", axes = { { k = { 1, 2 } } }, options = { { data = "a file" } },
        run = function(case) case:measure { launch = function() end } end,
      }]]
    )
    local function measure(path)
      local run = support.hmem(script, "--samples", 3, "--set", "data=" .. data, "--json", path)
      assert.equal(0, run.status, run.stderr)
      return path
    end
    lazy_setup(function()
      measure(results)
    end)

    it("sees that an input file changed", function()
      support.write(data, "2")
      local notes = compare(results, measure(results .. "2")).judgement.notes
      assert.matches("^different input file for %-%-set data", notes[1])
    end)

    local tool = "/usr/share/benchmark/compare.py"
    fixtures.needs(tool, it, pending)("agrees with Google Benchmark's compare.py", function()
      local command = "/usr/bin/python3 %s --no-color benchmarks '%s' '%s'"
      local run = support.shell(command:format(tool, results, results))
      assert.equal(0, run.status, run.stderr)
      assert.matches("idle/k:2 +%+0%.0000 +%+0%.0000", run.stdout)
    end)
  end)
end)
