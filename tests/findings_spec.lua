-- Findings, from made-up rows whose answer is known.
local across = require "hmem.output.across_devices"
local findings = require "hmem.results.findings"
local spaces = require "lib.memory_spaces"
local stats = require "hmem.results.stats"
local support = require "tests.support"

local levels, KiB, MiB = spaces.levels, 1 << 10, 1 << 20

---The curve of caches that hit until they are full, and then less and less.
local function curve_of(caches, memory, noise)
  local curve = {}
  for i, size in ipairs(levels.sizes(12, 28)) do
    local latency = memory
    for level = #caches, 1, -1 do
      local hits = math.min((caches[level].size / size) ^ 4, 1)
      latency = hits * caches[level].latency + (1 - hits) * latency
    end
    curve[i] = { size = size, latency = latency * (1 + (noise or 0) * (2 * math.random() - 1)) }
  end
  return curve
end

describe("cache levels", function()
  it("are found in any hierarchy, through noise", function()
    math.randomseed(3)
    for _ = 1, 300 do
      local caches, size, latency = {}, 2 ^ (14 + 2 * math.random()), 1 + 20 * math.random()
      while size < 48 * MiB do
        caches[#caches + 1] = { size = size, latency = latency }
        size, latency = size * 2 ^ (4 + 4 * math.random()), latency * (2.2 + 5 * math.random())
      end
      local found = levels.find(curve_of(caches, latency, 0.05))
      assert.equal(#caches + 1, #found)
      for i, cache in ipairs(caches) do
        assert.near(1.2, found[i].size / cache.size, 0.3)
        assert.near(1, found[i].latency / cache.latency, 0.1)
      end
      assert.is_nil(found[#found].size)
    end
  end)

  it("are not made of a spike or a small rise", function()
    local curve = curve_of({ { size = 32 * KiB, latency = 2 }, { size = MiB, latency = 80 } }, 120)
    curve[3].latency = 50
    assert.equal(2, #levels.find(curve))
  end)

  it("are named only as far as the sweep shows", function()
    local curve = curve_of({ { size = 32 * KiB, latency = 2 }, { size = MiB, latency = 10 } }, 100)
    local function finding(first, last)
      local rows = {}
      for i = last, first, -1 do
        rows[#rows + 1] = { params = { size = curve[i].size }, time_per_item = curve[i].latency }
      end
      return levels.finding(rows, { cache_bytes = MiB })
    end
    assert.matches(
      "^Load latency: L1 holds 41.2 KiB at 2.00 ns; L2 holds 1.2%d MiB at 10.0 ns; DRAM takes 100 ns",
      finding(1, #curve)
    )
    assert.matches("^Load latency: a cache holds 1.2%d MiB", finding(11, #curve))
    assert.matches("; the last level reached takes", finding(1, 15))
    assert.matches("no flat stretch", finding(1, 1))
  end)
end)

---A baseline that takes 100 ns, and a row for each `{ value, ratio, reach }` of its axis.
local function comparison(n, axis, base, others)
  local function row(value, ratio)
    return {
      name = ("s/n:%d/%s:%s"):format(n, axis, value),
      params = { n = n, [axis] = value },
      real_time = 100 * ratio,
      cpu_time = 150 * ratio,
      transfer_time = 1000 * ratio,
      bytes_per_second = 1e9 / ratio,
    }
  end
  local rows = { row(base, 1) }
  rows[1].is_baseline = true
  for i, other in ipairs(others) do
    local ratio, reach = other[2], other[3] or 0.1
    local low, high = ratio - reach, ratio + reach
    rows[i + 1] = row(other[1], ratio)
    rows[i + 1].vs_baseline = {
      baseline = rows[1].name,
      ratio = ratio,
      low = low,
      high = high,
      rounds = 9,
      verdict = stats.verdict(low, high, 0.02),
    }
  end
  return rows
end

describe("a contrast", function()
  local function strides(n, ratios, reach)
    local others = {}
    for i, ratio in ipairs(ratios) do
      others[i] = { 1 << i, ratio, reach }
    end
    return comparison(n, "stride", 1, others)
  end

  local function sentence(ratios, reach)
    return findings.contrasts(strides(8, ratios, reach), "S")[1]
  end

  it("names the rows that stand out, and of many only the extremes", function()
    assert.equal("S: stride=4 takes 3.00× as long as stride=1 (slower).", sentence { 1, 3 })
    assert.equal(
      "S: stride=4 takes 0.50× as long as stride=1 (faster); stride=16 takes 9.00× (slower).",
      sentence { 1, 0.5, 2, 9, 8, 7 }
    )
    assert.matches("stride=4 takes 3.00× .* %(unclear%)", sentence({ 1, 3 }, 2.5))
  end)

  it("says so when none does", function()
    assert.equal(
      "S: nothing differs clearly from stride=1; the ratios run from 0.95× to 1.05×.",
      sentence { 1.05, 0.95 }
    )
  end)

  it("tells sizes apart, and says nothing with no baseline", function()
    local rows = findings.join(strides(8, { 2 }), strides(16, { 3 }))
    assert.matches("^S %(n=16%): stride=2 takes 3.00×", findings.contrasts(rows, "S")[2])
    assert.same({}, findings.contrasts({ rows[2] }, "S"))
  end)
end)

describe("the findings on memory kinds", function()
  ---Rows of buffer and svm, from the ratio at each n.
  local function sweep(ratios)
    local rows = {}
    for _, n in ipairs { 100, 1, 10 } do
      local more = ratios[n] and comparison(n, "memory", "buffer", { { "svm", ratios[n] } })
      rows = findings.join(rows, more or {})
    end
    return rows
  end

  it("say where the best changes, and by how much it leads", function()
    assert.same(
      { "Best kind: svm at n=1 to 10 (down to 0.50× the time of buffer); buffer at n=100." },
      findings.leaders(sweep { [1] = 0.5, [10] = 0.8, [100] = 1.3 }, "n")
    )
  end)

  it("take no lead within the noise for a change", function()
    assert.matches(
      ": svm at n=1 to 10 ",
      findings.leaders(sweep { [1] = 0.5, [10] = 1.05 }, "n")[1]
    )
    assert.same(
      { "Best kind: none is clearly ahead at n=1." },
      findings.leaders(sweep { 0.95 }, "n")
    )
  end)

  it("tell the kernel, the runtime and the transfers apart", function()
    assert.same({
      "svm beside buffer (3 cases): the kernel takes 2.00× as long (2 slower, 1 unclear),"
        .. " the runtime 100 ns against 50.0 ns, and the uploads 7.00 µs against 3.00 µs.",
    }, findings.costs(sweep { [1] = 1, [10] = 2, [100] = 4 }))
  end)

  it("rank them in each setting, or by their best", function()
    local rows = sweep { [1] = 0.5, [10] = 2 }
    assert.same({
      "R (n=1): svm 2.00 GB/s, buffer 1.00 GB/s.",
      "R (n=10): buffer 1.00 GB/s, svm 500 MB/s.",
    }, findings.ranking(rows, "R", "memory"))
    assert.same(
      { "R: svm 2.00 GB/s, buffer 1.00 GB/s." },
      findings.ranking(rows, "R", "memory", "n")
    )
  end)
end)

describe("the bandwidth finding", function()
  it("takes the peak from the largest set, unless a cache holds that", function()
    local function row(size, rate, cached)
      return {
        params = { op = "read", size = size },
        bytes_per_second = rate,
        fits_in_cache = cached,
      }
    end
    local rows = { row(KiB, 9e9, true), row(MiB, 2e9), row(MiB, 3e9), row(MiB, 1e9) }
    assert.same({
      "Bandwidth over 1 KiB: read 9.00 GB/s.",
      "Measured peak of device memory, over 1 MiB: read 3.00 GB/s.",
    }, spaces.bandwidth.findings(rows))
    assert.matches("^Bandwidth from a cache", spaces.bandwidth.findings({ rows[1] })[1])
  end)
end)

describe("a run on several devices", function()
  local function row(device, kind, n, time, bytes)
    return {
      name = "s/device:" .. device,
      params = { kind = kind, n = n },
      clock = "device",
      real_time = time,
      bytes = bytes,
      bytes_per_second = bytes and bytes / time * 1e9,
    }
  end

  it("compares rates where each device has a size of its own", function()
    local compared = across.compare {
      row(0, "a", 10, 10, 10),
      row(0, "b", 10, 20, 10),
      row(1, "a", 1000, 10, 1000),
    }
    assert.same({ n = true }, compared.omitted)
    assert.same({ [0] = "1.00 GB/s    1.00×", "100 GB/s    0.01×" }, compared.lines[1].cells)
    assert.same({ [0] = "500 MB/s    1.00×" }, compared.lines[2].cells)
  end)

  it("keeps sizes apart that are swept, or that have no rate", function()
    local swept =
      across.compare { row(0, "a", 1, 1, 1), row(0, "a", 2, 1, 2), row(1, "a", 3, 1, 3) }
    local timed = across.compare { row(0, "a", 1, 1), row(1, "a", 2, 1) }
    assert.same({ 3, {}, 2, {} }, { #swept.lines, swept.omitted, #timed.lines, timed.omitted })
  end)

  if support.device().platform:find "Portable" then
    it("ends with one table of them all", function()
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
      assert.matches("each device has its own n\nkind +0: cpu +1: cpu", run.stdout)
      assert.matches("\nb +[%d.]+ .?B/s +1.00× +[%d.]+ .?B/s +[%d.]+×", run.stdout)
    end)
  end
end)
