-- Findings, from made-up rows whose answer is known.
local bundled = require "lib.bundled"
local findings = require "hmem.results.findings"
local levels = require "lib.cache_levels"
local made_up = require "tests.support.made_up_rows"
local scripts = require "hmem.run.script"
local stats = require "hmem.stats"
local support = require "tests.support"

local KiB, MiB = 1 << 10, 1 << 20

local DEVICE = {
  last_cache_bytes = function()
    return MiB
  end,
}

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
        rows[#rows + 1] = made_up.row({ { "size", curve[i].size } }, 1000 * curve[i].latency)
        rows[#rows].time_per_item = curve[i].latency
      end
      return levels.finding(rows, DEVICE)
    end
    assert.matches(
      "^Load latency: L1 takes 2.00 ns %(±1%%%), up to about 41.2 KiB; L2 takes 10.0 ns .* 1.2%d MiB; DRAM takes 100 ns",
      finding(1, #curve)
    )
    assert.matches("^Load latency: a cache takes .* about 1.2%d MiB", finding(11, #curve))
    assert.matches("; the last level reached takes", finding(1, 15))
    assert.matches("no flat stretch", finding(1, 1))
    curve = { curve[1], curve[4], curve[#curve] }
    assert.matches(
      "^Load latency: L1 takes 2.0%d ns .*, up to at least 12 KiB; at 256 MiB a load takes 100 ns.$",
      finding(1, 3)
    )
  end)
end)

local comparison = made_up.comparison

describe("a contrast", function()
  local function strides(n, ratios, reach)
    local others = {}
    for i, ratio in ipairs(ratios) do
      others[i] = { 1 << i, ratio, reach }
    end
    return comparison({ { "n", n } }, "stride", 1, others)
  end

  local function sentence(ratios, reach)
    return findings.contrasts(strides(8, ratios, reach), "S")[1]
  end

  it("names the rows that stand out, of many only the extremes, and bounds the rest", function()
    assert.equal(
      "S: stride=4 takes 3.00× as long as stride=1 (±4%); stride=2 is too noisy to tell from stride=1 (within 12%).",
      sentence { 1, 3 }
    )
    assert.equal(
      "S: stride=2 is 2.00× as fast as stride=1 (±25%); stride=8 takes 9.00× as long as stride=1 (±1.2%).",
      sentence { 0.5, 2, 9, 8, 7 }
    )
    assert.matches(
      "takes about 3.00× as long as stride=1 %(unconfirmed%)",
      sentence({ 4, 3 }, 2.5)
    )
    assert.equal(
      "S: stride=4 and stride=2 are within 5% of stride=1.",
      sentence({ 1.01, 0.99 }, 0.03)
    )
  end)

  it("tells sizes apart, and says nothing with no baseline", function()
    local rows = findings.join(strides(8, { 2 }), strides(16, { 3 }))
    assert.matches("^S at n=16: stride=2 takes 3.00×", findings.contrasts(rows, "S")[2])
    assert.same({}, findings.contrasts({ rows[2] }, "S"))
  end)
end)

describe("the ratio of any two rows", function()
  it("is the paired one in a group, and allows for drift between groups", function()
    local rows = comparison({ { "n", 1 } }, "x", "a", { { "b", 2, 0.02 }, { "c", 4, 0.04 } })
    local apart = comparison({ { "n", 2 } }, "x", "a", {}, 101)[1]
    assert.equal(rows[2].vs_baseline, findings.compare(rows[2], rows[1]))
    assert.near(1 / 1.98, findings.compare(rows[1], rows[2]).high, 1e-9)
    assert.near(2 * (1 + 0.01 * 2 ^ 0.5), findings.compare(rows[3], rows[2]).high, 1e-3)
    assert.equal("unclear", findings.compare(apart, rows[1]).verdict)
    assert.equal("slower", findings.compare(rows[2], apart).verdict)
    rows[2].control_time, apart.control_time = 20, 10
    assert.equal("unclear", findings.compare(rows[2], apart).verdict)
  end)

  it("cancels a drift that two rows of a group went through together", function()
    local rows = comparison({}, "x", "a", { { "b", 2, 0.5 }, { "c", 2.1, 0.5 } })
    for i = 2, 3 do
      rows[i].vs_baseline.clock, rows[i].round_times = "device", {}
      for round = 1, 9 do
        rows[i].round_times[round] = rows[i].real_time * (0.5 + round / 10)
      end
    end
    local versus = findings.compare(rows[3], rows[2])
    assert.equal("slower", versus.verdict)
    assert.near(1.05, versus.low, 1e-6)
  end)

  it("covers the truth 99 times in 100, though neighbouring samples are alike", function()
    math.randomseed(5)
    local function noisy(time)
      local samples, level = {}, nil
      for i = 1, 60 do
        level = i % 6 == 1 and math.exp(0.4 * (math.random() - 0.5)) or level
        samples[i] = time * level * (1 + 0.02 * math.random())
      end
      return { name = tostring(time), samples = samples, real_time = stats.median(samples) }
    end
    local missed = 0
    for _ = 1, 1000 do
      local versus = findings.compare(noisy(1500), noisy(1000))
      missed = missed + ((versus.low > 1.5 or versus.high < 1.5) and 1 or 0)
    end
    assert.is_true(missed <= 10, missed .. " intervals missed")
  end)
end)

describe("the fastest variant", function()
  ---For each size, each kernel's time in buffers; svm takes as long, unless `svm` says otherwise.
  local function products(times, svm)
    local rows = {}
    for n, by_kernel in ipairs(times) do
      for i, kernel in ipairs { "naive", "tiled", "tuned" } do
        local others = { { "svm", (svm or {})[kernel .. n] or 0.999, 0.005 } }
        local more =
          comparison({ { "n", n }, { "kernel", kernel } }, "memory", "buffer", others, by_kernel[i])
        for _, row in ipairs(more) do
          row.flops = n
        end
        rows = findings.join(rows, more)
      end
    end
    return rows
  end

  local function fastest(rows)
    return findings.fastest(rows, "kernel", { best_of = "memory" })
  end

  it(
    "is named for each of a few sizes, with its margins, but not where intervals overlap",
    function()
      assert.same({
        "Fastest kernel at n=1: tiled. It runs at 10.0 GB/s, 2.00× as fast as tuned (±4%) and 9.00× as fast as naive (±4%).",
        "Fastest kernel at n=2: tuned or tiled, too close to call (within 6%). tuned runs at 2.00 GB/s, 18.0× as fast as naive (±4%).",
      }, fastest(products { { 90, 10, 20 }, { 900, 51, 50 } }))
    end
  )

  it("is named once for the many sizes that it wins", function()
    local small, tie = { 90, 10, 20 }, { 900, 51, 50 }
    assert.same({
      "Fastest kernel at n=2 to 5: tuned. It gains most at n=4, where it runs at 1.00 GB/s,"
        .. " 4.00× as fast as tiled (±4%) and 9.00× as fast as naive (±4%). It has no clear gain at n=2.",
      "Fastest kernel at n=1: tiled. It runs at 10.0 GB/s, 2.00× as fast as tuned (±4%) and 9.00× as fast as naive (±4%).",
    }, fastest(products { small, tie, { 900, 300, 100 }, { 900, 400, 100 }, { 900, 200, 100 } }))
  end)

  it("takes another value of `best_of` only if that is clearly faster", function()
    assert.matches(": tuned%. It", fastest(products { { 900, 300, 100 } })[1])
    assert.matches(
      ": tuned svm%. It",
      fastest(products({ { 900, 300, 100 } }, { tuned1 = 0.5 }))[1]
    )
  end)

  it("is named from one sample of each only if the gap is beyond any noise", function()
    local function from_one_sample(times)
      return fastest(made_up.starve(products { times }))[1]
    end
    assert.matches(
      ": tuned%. .* 253× as fast as tiled %(at least 62.0×, from one sample%)",
      from_one_sample { 9e9, 2.53e9, 1e7 }
    )
    assert.matches(
      ": probably tuned%. .* about 3.00× as fast as tiled %(unconfirmed%)",
      from_one_sample { 9e9, 3e9, 1e9 }
    )
    assert.matches(": tuned or tiled, .* too few samples", from_one_sample { 9e9, 1.1e9, 1e9 })
  end)

  it("is set beside the expected time of a variant that was over budget", function()
    local rows = findings.where(products { { 900, 300, 100 } }, { kernel = "tuned" })
    local skipped =
      { { params = { n = 1, kernel = "naive", memory = "svm" }, expected_time = 12e3 } }
    assert.matches(
      "tuned%. It runs at 1.00 GB/s%. Not run: going by smaller sizes, naive would take about 120× as long",
      findings.fastest(rows, "kernel", { best_of = "memory", skipped = skipped })[1]
    )
  end)

  it("is followed by whether the memory kind matters", function()
    local function effect(svm, change)
      local rows = products({ { 900, 300, 100 } }, svm)
      for field, value in pairs(change or {}) do
        rows[2].vs_baseline[field] = value
      end
      return findings.effect(rows, "memory", "memory kind")[1]
    end
    assert.equal(
      "The memory kind does not matter: in all 3 comparisons the times are within 0.7%.",
      effect()
    )
    assert.equal(
      "The memory kind matters in 1 of 3 comparisons: svm takes 1.30× as long as buffer"
        .. " (±0.4%) at kernel=tiled. Elsewhere the times are within 0.7%.",
      effect { tiled1 = 1.303 }
    )
    assert.matches("makes little or no difference: .* within 2.0%%", effect { tiled1 = 1.015 })
    assert.matches(
      "no clear difference: .* noise could hide up to 30%%",
      effect(nil, { high = 1.3, verdict = "unclear" })
    )
  end)
end)

describe("the findings on memory kinds", function()
  ---Rows of buffer and svm, from the ratio at each n.
  local function sweep(ratios)
    local rows = {}
    for _, n in ipairs { 100, 1, 10 } do
      local others = { { "svm", ratios[n] } }
      local more = ratios[n] and comparison({ { "n", n } }, "memory", "buffer", others)
      rows = findings.join(rows, more or {})
    end
    return rows
  end

  it("say where the best changes, and by how much it leads", function()
    assert.same({
      "Fastest memory at n=1 or 10: svm. It gains most at n=1, where it runs at 2.00 GB/s, 2.00× as fast as buffer (±25%).",
      "Fastest memory at n=100: buffer. It runs at 1.00 GB/s, 1.30× as fast as svm (±9%).",
    }, findings.leaders(sweep { [1] = 0.5, [10] = 0.8, [100] = 1.3 }, "n"))
  end)

  it("take no lead within the noise for a change", function()
    assert.matches(
      "in both settings: svm%. .* no clear gain at n=10%.$",
      findings.leaders(sweep { 0.5, [10] = 1.05 }, "n")[1]
    )
    assert.matches("svm or buffer, too close to call", findings.leaders(sweep { 0.95 }, "n")[1])
  end)

  it("tell the kernel and the launch apart, and give no interval to a few uploads", function()
    assert.same({
      "svm beside buffer, typically: the kernel takes 2.00× as long (±12%); the launch's overhead takes 2.00× as long (±6%).",
    }, findings.costs(sweep { [1] = 1.9, [10] = 2, [100] = 2.1 }))
    assert.matches("no clear difference in the kernel or the", findings.costs(sweep { 1 })[1])
  end)

  it("rank them in each setting, or by their best", function()
    local rows = sweep { [1] = 0.5, [10] = 2 }
    assert.same({
      "R at n=1: svm at 2.00 GB/s ±0.2%, buffer at 1.00 GB/s ±0.2%.",
      "R at n=10: buffer at 1.00 GB/s ±0.2%, svm at 500 MB/s ±0.2%.",
    }, findings.ranking(rows, "R", "memory"))
    assert.same(
      { "R: svm at 2.00 GB/s ±0.2%, buffer at 1.00 GB/s ±0.2%." },
      findings.ranking(rows, "R", "memory", "n")
    )
  end)

  it("claim no difference that one sample of each cannot show", function()
    local rows = made_up.starve(sweep { [1] = 0.9, [10] = 1.1 })
    local sentences = findings.join(
      findings.contrasts(rows, "C"),
      findings.leaders(rows, "n"),
      findings.costs(rows),
      findings.fastest(rows, "memory"),
      findings.effect(rows, "memory", "memory kind"),
      findings.summary(rows)
    )
    assert.equal(8, #sentences)
    for _, sentence in ipairs(sentences) do
      assert.matches("too few samples to tell; raise %-%-time or %-%-samples%.", sentence)
    end
    assert.same({ "Speed: about 1.00 GB/s." }, findings.summary { rows[1] })
  end)
end)

describe("a scenario with no findings of its own", function()
  it("names the variants that share the lead", function()
    local rows = comparison({}, "group", "auto", { { 64, 0.999, 0.005 }, { "16x16", 2 } })
    assert.same({
      "Fastest: group=64 or group=auto, which measure the same. group=64 runs at 1.00 GB/s,"
        .. " 2.00× as fast as group=16x16 (±6%).",
    }, findings.summary(rows))
  end)

  it("says that a winner is unverified", function()
    local rows = comparison({}, "source", "v1.cl", { { "a/b:c.cl", 0.5 } })
    rows[2].verified = false
    assert.matches(
      "^Fastest: source=a/b:c.cl%. .* %(unverified%), 2.00× as fast as source=v1.cl",
      findings.summary(rows)[1]
    )
  end)

  it("names no winner with no baseline, only the range", function()
    local rows = {
      made_up.row({ { "type", "float" } }, 100),
      made_up.row({ { "type", "double" } }, 400),
    }
    assert.same(
      { "Speed: from 250 MB/s ±0.2% at type=double to 1.00 GB/s ±0.2% at type=float." },
      findings.summary(rows)
    )
  end)

  it("closes with them in the table, the page and the JSON", function()
    local directory = support.directory()
    local json, page = directory .. "/r.json", directory .. "/r.html"
    local run =
      support.hmem("saxpy", "-a", "n=4096", "--samples", 10, "--json", json, "--html", page)
    assert.equal(0, run.status, run.stderr)
    for _, shown in ipairs { run.stdout, support.read(json), support.read(page) } do
      assert.matches("Fastest: .-memory=.- runs", shown)
    end
  end)
end)

describe("the findings of", function()
  local function text_of(name, rows)
    local found = bundled.scenario(name).findings(rows, DEVICE)
    return type(found) == "table" and table.concat(found, "\n") or found
  end

  it("every bundled scenario say something sound of any part of its sweep", function()
    math.randomseed(11)
    for _, name in ipairs(scripts.bundled()) do
      local function sweep()
        return made_up.part_of_sweep(bundled.scenario(name), support.device())
      end
      for _ = 1, 12 do
        local text = text_of(name, sweep())
        assert.matches("%.$", text)
        assert.not_matches("%f[%a]nil%f[%A]", text)
        assert.not_matches("%f[%a][in][na][fn]%f[%A]", text)
        text = text_of(name, made_up.starve(sweep()))
        assert.not_matches("±", text)
      end
    end
  end)

  it("bandwidth take the peak from the largest set, unless a cache may help there", function()
    local function row(size, width, time)
      local axes = { { "op", "read" }, { "size", size }, { "width", width }, { "load", "plain" } }
      return made_up.row(axes, time)
    end
    local rows = { row(KiB, 1, 10), row(4 * MiB, 1, 50), row(4 * MiB, 4, 25), row(4 * MiB, 16, 1) }
    made_up.starve { rows[4] }
    assert.matches(
      "Measured peak of device memory, over 4 MiB: read at least 4.00 GB/s ±0.2%.\n"
        .. "Bandwidth over 1 KiB: read 10.0 GB/s ±0.2%.",
      text_of("bandwidth", rows),
      1,
      true
    )
    assert.matches("which a cache may help", text_of("bandwidth", { row(2 * MiB, 1, 10) }))
  end)

  it("constant blame no space for what global memory shows too", function()
    -- As on NVIDIA, where only a table passed by value is in the constant bank.
    local times = { constant = { 100, 260 }, global = { 100, 260 }, by_value = { 100, 2600 } }
    local rows = {}
    for _, space in ipairs { "constant", "global", "by_value" } do
      for i, reads in ipairs { "broadcast", "divergent" } do
        local row = made_up.row({ { "space", space }, { "reads", reads } }, times[space][i])
        rows[#rows + 1] = rows[1] and made_up.compare(row, rows[1], 0.002) or row
      end
    end
    local text = text_of("constant", rows)
    assert.matches("In global memory: divergent takes 2.60× as long as broadcast", text)
    assert.matches(
      "With divergent reads: by_value takes 10.0× as long as global .*; constant is within",
      text
    )
    assert.matches("a constant or a global pointer does not matter", text)
    assert.not_matches("constant takes", text)
  end)

  it("triad blame no memory kind for what another baseline shows", function()
    local rows = {}
    for _, memory in ipairs { "buffer", "svm" } do
      local setting = { { "n", 1 }, { "memory", memory } }
      rows = findings.join(rows, comparison(setting, "kernel", "scalar", { { "tuned", 0.5 } }))
    end
    assert.matches("The memory kind makes little or no difference", text_of("triad", rows))
  end)
end)
