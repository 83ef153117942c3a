local axis = require "hmem.run.axis"
local core = require "hmem.core"
local hmem = require "hmem"
local stats = require "hmem.stats"
local support = require "tests.support"

local raises = support.raises

---A scenario around the bundled saxpy. `adjust` may change the measurement.
local function saxpy(fields, adjust)
  local spec = {
    name = "test",
    axes = { { n = { 64 } }, { variant = { "a", "b" } } },
    baseline = { variant = "a" },
    run = function(case, p)
      local dev = case.device
      local x, y = dev:array("float", p.n):random(1), dev:array("float", p.n)
      local kernel = dev:program({ file = "saxpy.cl" }):kernel("saxpy"):bind(y, x, 2.5, p.n)
      local measurement = {
        bytes = 3 * x.bytes,
        reset = function()
          y:fill(0)
        end,
        launch = function()
          kernel:launch { global = p.n }
        end,
        verify = function()
          return y:matches(x, { scale = 2.5 })
        end,
      }
      if adjust then
        adjust(measurement, p, case, y)
      end
      case:record("iterations seen", case:measure(measurement).iterations)
    end,
  }
  for key, value in pairs(fields or {}) do
    spec[key] = value
  end
  return hmem.scenario(spec)
end

describe("axis values", function()
  it("are numbers, ranges and words", function()
    assert.same(
      { 256, 1000000, 0.5, "16x500x64", "0x10" },
      axis.parse "256, 1e6,0.5,16x500x64,0x10"
    )
    assert.same({ 4, 8, 16, 1, 2, 3 }, axis.parse "2^2..2^4,1..3")
    assert.equal("integer", math.type(axis.parse("1e6")[1]))
    for _, bad in ipairs { "", "1,,2", "3..1", "1..x", "1..1e12", "0.5..2", "2^0..2^64" } do
      assert.is_nil(axis.parse(bad), bad)
    end
  end)

  it("are checked against the axis, whatever their letter case", function()
    local memory, n = axis.new { memory = { "buffer" } }, axis.new { n = { 8, min = 1 } }
    assert.same({ "svm" }, axis.choose(memory, "SVM,svm"))
    assert.same(hmem.memory_kinds, axis.choose(memory, "all"))
    assert.same({ "mixed" }, axis.choose(axis.new { memory = { "buffer", "mixed" } }, "mixed"))
    raises("did you mean buffer?", function()
      axis.choose(memory, "bufer")
    end)
    raises("whole numbers from 1", function()
      axis.choose(n, "0")
    end)
    raises("it takes numbers", function()
      axis.choose(axis.new { n = { 8 } }, "big")
    end)
  end)
end)

describe("the runner", function()
  it("gives verified rows with both clocks, rates and a ratio", function()
    local results = hmem.run(saxpy(), { time = 100, samples = 90 })
    local base, row = table.unpack(results.benchmarks)
    assert.same(
      { "test/n:64/variant:b", { n = 64, variant = "b" }, true },
      { row.name, row.params, row.verified }
    )
    assert.same(
      { 10, 90, 90, 30, 30 },
      { row.warmup, row.iterations, #row.samples, row.vs_baseline.rounds, row.allocations }
    )
    assert.is_true(0 < row.real_time and row.real_time < row.cpu_time)
    assert.near(768e9 / row.real_time, row.bytes_per_second, 1)
    local ratio = row.vs_baseline
    assert.near(row.real_time / base.real_time, ratio.ratio, 1e-9)
    assert.is_true(ratio.low <= ratio.ratio and ratio.ratio <= ratio.high)
    assert.is_nil(base.vs_baseline)
    assert.same(
      { 256, 90, true },
      { row.transfers.upload.bytes, row.figures["iterations seen"], row.fits_in_cache }
    )
  end)

  ---Two variants that take what `time_of(variant, items)` says, in seconds by a clock of their own.
  local function simulated(time_of, options, bytes, fields)
    local now, began, order = 0, 0, {}
    local fakes = {
      now = function()
        return now
      end,
      begin_sample = function()
        began = now
      end,
      end_sample = function()
        return math.floor((now - began) * 1e9 + 0.5), nil, 0
      end,
    }
    local function swap()
      for name, fake in pairs(fakes) do
        core[name], fakes[name] = fake, core[name]
      end
    end
    local Contention = require "hmem.run.contention"
    local await_calm = Contention.await_calm
    function Contention.await_calm() end
    swap()
    local ok, results = pcall(
      hmem.run,
      saxpy {
        margin = 0.01,
        run = function(case, p)
          now = now + 1e-3
          local _ <close> = bytes and case.device:array("uchar", bytes)
          local measurement = fields or {}
          local function launch(count)
            order[#order + 1] = p.variant
            now = now + time_of(p.variant, count)
          end
          case:measure {
            items = measurement.items,
            part = measurement.part,
            verify = measurement.verify,
            launch = launch,
          }
        end,
      },
      options
    )
    swap()
    Contention.await_calm = await_calm
    assert(ok, results)
    return results.benchmarks[2], now, table.concat(order)
  end

  local function noisy(size, extra)
    local draw = stats.generator(5)
    return function(variant)
      return 20e-6 * (1 + size * draw(1000) / 1000) * (variant == "b" and 1 + (extra or 0) or 1)
    end
  end

  it("takes more samples of noisy cases, within the budget, and few of quiet ones", function()
    local quiet = simulated(noisy(0.001))
    assert.same({ 91, "same" }, { quiet.iterations, quiet.vs_baseline.verdict })
    local row, seconds = simulated(noisy(0.2, 0.015))
    assert.equal("slower", row.vs_baseline.verdict)
    assert.is_true(row.iterations > 1000 and row.iterations <= 8000 and seconds < 2)
    assert.equal(row.vs_baseline.rounds, #row.round_times)
  end)

  it("gives a huge gap its verdict from one sample, and a smaller one more rounds", function()
    local function versus(seconds_a, seconds_b)
      local row = simulated(function(variant)
        return variant == "a" and seconds_a or seconds_b
      end)
      return { row.vs_baseline.verdict, row.vs_baseline.rounds, row.vs_baseline.basis }
    end
    assert.same({ "slower", 1, "gap" }, versus(0.01, 3))
    assert.same({ "faster", 1, "gap" }, versus(3, 0.01))
    assert.same({ "slower", 5 }, versus(0.7, 1.5))
    assert.same({ "faster", 5 }, versus(0.7, 0.3))
    assert.same({ "unclear", 1 }, versus(0.7, 0.8))
    assert.same({ "unclear", 1 }, versus(30, 90))
  end)

  it("settles a large gap to the quickest case too, though that is not the baseline", function()
    local seconds = { a = 1, b = 0.9 }
    local function rounds(seconds_c)
      seconds.c = seconds_c
      return simulated(function(variant)
        return seconds[variant]
      end, { axes = { variant = "a,b,c" } }).iterations
    end
    assert.same({ 1, 5, 1 }, { rounds(0.8), rounds(0.3), rounds(0.01) })
  end)

  it("samples a long run in parts, and checks it whole if that is affordable", function()
    local function run(seconds_an_item, wrong_count)
      local counts, last = {}, nil
      local row = simulated(
        function(_, count)
          counts[count], last = true, count
          return count * seconds_an_item
        end,
        nil,
        nil,
        {
          items = 1000,
          part = 10,
          verify = function()
            return last ~= wrong_count
          end,
        }
      )
      return row, counts
    end
    local row, counts = run(2e-3)
    assert.near(2e9, row.cpu_time, 1e3)
    assert.same({ "same", { [10] = true, [1000] = true } }, { row.vs_baseline.verdict, counts })
    assert.matches("10 of the 1000 items.*one whole run was checked", table.concat(row.notes))
    assert.is_nil((run(2e-3, 1000)))
    assert.same({ [10] = true }, (select(2, run(1e-2))))
    assert.not_matches("scaled up", table.concat(run(1e-5).notes))
  end)

  it("gives an unclear verdict a bound, and a --time that settles it", function()
    local versus = simulated(noisy(0.3), { time = 0.02 }).vs_baseline
    assert.equal("unclear", versus.verdict)
    assert.matches("^within [%d.]+%%$", versus.bound)
    assert.equal("same", simulated(noisy(0.3), { time = versus.settle_time }).vs_baseline.verdict)
  end)

  it("never times the first run after a switch, unless runs are too long to notice", function()
    local last
    local row = simulated(function(variant)
      local cooled = variant ~= last
      last = variant
      return cooled and 50e-6 or 20e-6
    end)
    assert.equal(20000, stats.quantile(row.samples, 1))
    local long, _, order = simulated(function()
      return 0.1
    end, { samples = 60, warmup = 0 })
    assert.same({ 60, 2 * 62 }, { long.iterations, #order })
  end)

  it("waits for a CPU's cache that takes several runs to fill after a switch", function()
    if support.device().type ~= "cpu" then
      return pending "it needs a CPU"
    end
    local bytes = math.min(12 << 20, require("hmem.device").cache_bytes(support.device()))
    local warm, last, excess = bytes / 60e9, nil, nil
    local row = simulated(function(variant)
      excess, last = variant == last and excess / 2 or 2 * warm, variant
      return warm + excess
    end, nil, bytes)
    assert.near(1, row.cpu_time / 1e9 / warm, 0.03)
  end)

  it("remembers random inputs for later rounds, and they stay the same", function()
    local seen = {}
    local function contents(dev)
      local parts = {}
      for i, recipe in ipairs {
        { "float", 1 },
        { "float", 2 },
        { "int", 1 },
        { "int", 1, { max = 9 } },
      } do
        local array <close> = dev:array(recipe[1], 5000)
        parts[i] = array:random(recipe[2], recipe[3]):tobytes()
      end
      return table.concat(parts)
    end
    hmem.run(
      saxpy(nil, function(_, _, case)
        seen[contents(case.device)] = true
      end),
      { samples = 3 }
    )
    assert.is_true(seen[contents(support.device())])
    assert.is_nil(next(seen, next(seen)))
  end)

  it("samples compared cases in shuffled turns", function()
    local order = {}
    hmem.run(
      saxpy(nil, function(measurement, p)
        local launch = measurement.launch
        function measurement.launch()
          order[#order + 1] = p.variant
          launch()
        end
      end),
      { samples = 15, warmup = 0 }
    )
    local firsts = {}
    for i = 5, #order, 2 do -- after each case's checked run and first run
      assert.not_equal(order[i], order[i + 1])
      firsts[order[i]] = true
    end
    assert.same({ 34, { a = true, b = true } }, { #order, firsts })
  end)

  it("gives a wrong result no time, and then no ratio against it", function()
    local results = hmem.run(
      saxpy(nil, function(measurement, p, _, y)
        if p.variant == "a" then
          measurement.launch = function()
            y:fill(0 / 0)
          end
        end
      end),
      { samples = 2 }
    )
    assert.matches("wrong result: element 1 is %-?nan", results.failed[1].reason)
    assert.is_nil(results.failed[1].real_time)
    assert.same({ 1, "b" }, { #results.benchmarks, results.benchmarks[1].params.variant })
    assert.is_nil(results.benchmarks[1].vs_baseline)
  end)

  it("poisons outputs, checks the last sample too, and marks a case with no check", function()
    local results = hmem.run(
      saxpy(
        { axes = { { n = { 64 } }, { variant = { "a", "stale", "decays" } } } },
        function(measurement, p, _, y)
          local launch, runs = measurement.launch, 0
          if p.variant == "a" then
            measurement.verify = nil
          elseif p.variant == "stale" then
            measurement.reset()
            launch()
            measurement.outputs, measurement.reset, measurement.launch = { y }, nil, function() end
          else
            function measurement.launch()
              runs = runs + 1
              return runs == 1 and launch()
            end
          end
        end
      ),
      { samples = 2, time = 100 }
    )
    assert.same(
      { "stale", "decays" },
      { results.failed[1].params.variant, results.failed[2].params.variant }
    )
    assert.is_false(results.benchmarks[1].verified)
  end)

  it("skips what the device lacks, and what the scenario declines", function()
    local results = hmem.run(saxpy(nil, function(_, p, case)
      return p.variant == "a" and case.device:require "cl_no_such_thing" or case:skip "not today"
    end))
    assert.same(
      { "the device lacks cl_no_such_thing", "not today" },
      { results.skipped[1].reason, results.skipped[2].reason }
    )
  end)

  ---Case n=65 declares `flops` times the work of n=64, which takes 3 ms, and takes `milliseconds`.
  local function growing(flops, milliseconds, options)
    local launches = 0
    local scenario = saxpy(
      { axes = { { n = { 64, 65 } }, { variant = { "a", "b" } } }, time = 0.01, clock = "wall" },
      function(measurement, p)
        local launch = measurement.launch
        measurement.flops = p.n == 64 and 1 or flops
        function measurement.launch()
          launches = launches + p.n - 64
          core.sleep(p.n == 64 and 3 or milliseconds)
          launch()
        end
      end
    )
    return hmem.run(scenario, options), launches
  end

  it("skips a default case that is far over budget, unless it is asked for", function()
    local skipped = growing(1e12, 1).skipped
    assert.matches("over budget.*-a n=65 runs it", skipped[1].reason)
    assert.is_true(skipped[2].expected_time >= 3e18)
    assert.equal(4, #growing(1e12, 1, { axes = { n = "64,65" } }).benchmarks)
  end)

  it("runs one such case of a group once, if that takes only seconds", function()
    local forecast = stub(require "hmem.run.forecast", "over_budget", function(_, params)
      return params.n == 65 and 1 or nil, "n"
    end)
    finally(function()
      forecast:revert()
    end)
    local results, launches = growing(1, 510)
    local row = results.benchmarks[3]
    assert.same(
      { 1, "a", true, 1 },
      { launches, row.params.variant, row.verified, #results.skipped }
    )
    assert.matches("its checked run is its only sample", table.concat(row.notes))
    assert.same({}, growing(1, 1).skipped) -- the forecast was wrong
  end)

  it("shows each command of a short chain", function()
    local row = support.quick_run(saxpy(nil, function(measurement)
      local launch = measurement.launch
      function measurement.launch()
        measurement.reset()
        launch()
      end
    end)).benchmarks[1]
    assert.same({ "fill", "saxpy" }, { row.chain[1].name, row.chain[2].name })
    assert.equal(row.real_time, row.chain[1].time + row.chain[2].gap + row.chain[2].time)
  end)

  it("closes what a case allocated, also when it fails", function()
    local kept = {}
    hmem.run(
      saxpy(nil, function(_, p, _, y)
        kept[#kept + 1] = y
        assert(p.variant == "a", "boom")
      end),
      { samples = 1 }
    )
    assert.same({ true, true }, { kept[1].closed, kept[2].closed })
  end)

  it("opens the cases in turn when they do not fit in memory together", function()
    local before = core.allocated_bytes(support.device())
    local results = hmem.run(
      saxpy(nil, function(_, _, case)
        if core.allocated_bytes(case.device) > before + 512 then
          core.raise("memory", "full")
        end
      end),
      { samples = 6 }
    )
    assert.same({ 2, 6 }, { #results.benchmarks, results.benchmarks[2].vs_baseline.rounds })
  end)

  it("takes another baseline, the wall clock, a filter, findings and --cold", function()
    local results = hmem.run(
      saxpy {
        clock = "wall",
        where = function(p)
          return p.n ~= 3
        end,
        findings = function(rows)
          return #rows .. " rows"
        end,
      },
      { axes = { n = "2..4", variant = "a" }, baseline = { n = "4" }, samples = 1, cold = true }
    )
    local row, base = table.unpack(results.benchmarks)
    assert.same(
      { row.cpu_time / base.cpu_time, "wall", false },
      { row.vs_baseline.ratio, row.vs_baseline.clock, row.fits_in_cache }
    )
    assert.equal("2 rows", results.findings[1].text)
  end)

  it("evicts the caches by writing only when asked to leave them dirty", function()
    local Probes = require "hmem.run.probes"
    local firsts = {}
    for i, dirty in ipairs { false, true } do
      local probes <close> = Probes.new(support.device(), dirty)
      probes:evict()
      firsts[i] = probes.sweep.ballast:read(1, 1)[1][1]
    end
    assert.equal(firsts[1] ~ 1, firsts[2])

    local options = { axes = { n = "2", variant = "a" }, samples = 1 }
    local row = hmem.run(saxpy { dirty = true }, options).benchmarks[1]
    assert.same({ true, true, false }, { row.cold, row.dirty, row.fits_in_cache })
  end)

  it("names a scenario's mistakes", function()
    raises("did you mean baseline?", function()
      return saxpy { basline = {} }
    end)
    raises("the baseline's memory is no axis", function()
      saxpy { baseline = { memory = "svm" } }
    end)
    raises("is a list, so that it has an order", function()
      saxpy { axes = { n = { 1 } } }
    end)
    local results = hmem.run(saxpy { run = function() end })
    assert.matches("without calling case:measure", results.failed[1].reason)
  end)
end)

describe("a run", function()
  local function scenario(fields)
    fields.name, fields.run = "s", fields.run or print
    return hmem.scenario(fields)
  end

  it("refuses a budget or a baseline that makes no sense", function()
    support.raises("`time` must be a number above 0", function()
      scenario { time = -1 }
    end)
    support.raises("did you mean buffer", function()
      scenario { axes = { { memory = { "buffer", "svm" } } }, baseline = { memory = "bufer" } }
    end)
  end)

  it("names no baseline that is not in the sweep", function()
    local results = support.quick_run("saxpy", { n = 64, memory = "pinned" })
    assert.same({}, results.context.scenarios[1].baseline)
  end)

  it("gives no device time that leaves out a queue without profiling", function()
    local function run(case)
      local x, queue = case.device:array("int", 1), case.device:queue { profiling = false }
      case:measure {
        launch = function()
          x:fill(1):fill(2, { queue = queue })
        end,
      }
    end
    local row = support.quick_run(scenario { run = run }).benchmarks[1]
    assert.equal(row.cpu_time, row.real_time)
  end)

  it("leaves the script's seed as it was", function()
    local x = support.device():array("int", 1)
    local before = x:random(1):read()
    hmem.run("saxpy", { axes = { n = 64 }, samples = 1, seed = 7 })
    assert.same(before, x:random(1):read())
  end)
end)
