local charts = require "hmem.output.plot.charts"
local dkjson = require "dkjson"
local fixtures = require "tests.support.fixtures"
local scales = require "hmem.output.plot.scales"
local support = require "tests.support"
local text = require "hmem.base.text"

local file, row = fixtures.file, fixtures.row
local with_gnuplot = fixtures.needs("gnuplot", it, pending)

local function report(...)
  local run = support.hmem("report", ...)
  assert.equal(0, run.status, run.stderr)
  return run.stdout
end

local function labels(list)
  local words = {}
  for i, item in ipairs(list) do
    words[i] = item.label
  end
  return words
end

describe("a chart", function()
  local function sweep(axes, baseline, time_of)
    local scenario, values, rows = { name = "demo", axes = {}, baseline = baseline }, {}, {}
    for i, axis in ipairs(axes) do
      scenario.axes[i], values[axis[1]] = { name = axis[1] }, axis[2]
    end
    require("hmem.run.plan").each_combination(scenario.axes, values, function(p)
      local params = dkjson.decode(require("hmem.base.json").encode(p))
      rows[#rows + 1] = time_of(p) and row(0, time_of(p), { params = params, bytes = p.bytes })
    end)
    return charts.of(scenario, rows, 24)
  end
  local memory = { "memory", { "buffer", "svm" } }

  it("has the sizes across, a line for each kind, and the rate with its interval", function()
    local list = sweep({ { "bytes", { 1 << 20, 1 << 10, 1 << 15 } }, memory }, {}, function()
      return 1000
    end)
    local chart = list[1]
    assert.same({ 1, true, true }, { #list, chart.x.log, chart.y.log })
    assert.same({ "1 KiB", "32 KiB", "1 MiB" }, labels(chart.x.ticks))
    assert.same({ "1 GB/s", "10 GB/s", "100 GB/s", "1 TB/s" }, labels(chart.y.ticks))
    assert.same({ "buffer", "svm" }, labels(chart.legend))
    local point = chart.series[2].points[1]
    assert.same({ 1024, 1.024e9 }, { point.x, point.y })
    assert.near(1.024e9 / 1.005, point.low, 1)
  end)

  it("keeps evenly spaced values, and times that are alike, on linear axes", function()
    local chart = sweep({ { "k", { 1, 2, 3, 4, 5, 6, 7, 8 } } }, {}, function(p)
      return 1000 * p.k
    end)[1]
    assert.same({ false, false, 0 }, { chart.x.log, chart.y.log, chart.y.low })
    assert.same({ "0", "2 µs", "4 µs", "6 µs", "8 µs" }, labels(chart.y.ticks))
  end)

  it("is one for each experiment, with bars where nothing is a number", function()
    local axes = { { "experiment", { "a", "b" } }, { "variant", { "x", "y", 1, 2, 3, "z" } } }
    local list = sweep(axes, { variant = "*" }, function(p)
      return (p.experiment == "a") == (type(p.variant) == "string") and 1000 or nil
    end)
    assert.same({ "demo, experiment=a", "demo, experiment=b" }, { list[1].title, list[2].title })
    assert.same({ nil, "b" }, { list[1].x, list[2].x.title })
  end)

  it("has bars where a line would join only two points, and names what is fixed", function()
    local chart = sweep({ { "n", { 1, 2 } }, { "bins", { 256 } } }, {}, function()
      return 1000
    end)[1]
    assert.same(
      { nil, "n=2", { "Card", "bins=256" } },
      { chart.x, chart.series[2].points[1].label, chart.subtitles }
    )
  end)

  it("shows each of a device's peaks in its own unit", function()
    local scenario = { name = "peaks", axes = { { name = "n" } } }
    local list = charts.of(scenario, {
      row("memory", 1000, { bytes = 2000, bytes_per_second = 2e9 }),
      row("compute", 1000, { flops = 5e4, flops_per_second = 5e10 }),
    }, 24)
    local shown = {}
    for i, chart in ipairs(list) do
      shown[i] = chart.y.show(chart.series[1].points[1].y)
    end
    assert.same({ "2.00 GB/s", "50.0 GFLOP/s" }, shown)
  end)

  it("gives a device the colour of its place in the document", function()
    local rows = {}
    for _, device in ipairs { "C", "B" } do
      for n = 1, 3 do
        rows[#rows + 1] = row(n, 1000, { device = device })
      end
    end
    local devices = { { name = "A" }, { name = "B" }, { name = "C" } }
    local legend =
      charts.of({ name = "demo", axes = { { name = "n" } } }, rows, 24, devices)[1].legend
    assert.same(
      { "C", 3, "B", 2 },
      { legend[1].label, legend[1].colour, legend[2].label, legend[2].colour }
    )
  end)

  it("shortens only round sizes", function()
    assert.same({ "4096", "64Ki", "100000", "0.5" }, {
      scales.value("n", 4096),
      scales.value("n", 65536),
      scales.value("n", 1e5),
      scales.value("n", 0.5),
    })
  end)
end)

describe("--plot", function()
  local results =
    file { row(1, 1e6, { bytes = 8, flops = 2 }), row(2, 2e6, { bytes = 8, flops = 64 }) }

  with_gnuplot("writes SVG, PNG and PDF", function()
    for name, magic in pairs { ["a.svg"] = "<?xml", ["it's.PNG"] = "\137PNG", ["a.pdf"] = "%PDF" } do
      local path = support.directory() .. "/" .. name
      report(results, "--plot", path)
      assert.equal(magic, support.read(path):sub(1, #magic))
    end
  end)

  with_gnuplot("keeps names as text", function()
    local name = fixtures.AWKWARD:sub(1, 17) .. "\n9%s"
    local shown = ">=&lt;b>'a\"|`echo ran\\n9%s<"
    local bars = file { row(name, 1e6), row("b", 2e6) }
    assert.matches(shown, report(bars, "--plot", "-"), 1, true)
    local lines = file({ row(1, 1e6), row(2, 2e6) }, { device = { name = fixtures.AWKWARD } })
    assert.matches("`echo ran`\\n@x $y 9%s \\{z}_1<", report(lines, "--plot", "-"), 1, true)
  end)

  with_gnuplot("draws a roofline once the device's peaks are known", function()
    local run = support.hmem("report", results, "--roofline", "-")
    assert.same({ 1, true }, { run.status, run.stderr:find "hmem peaks" ~= nil })
    local peaks = file {
      row(1, 1, { scenario = "peaks", bytes_per_second = 2e12 }),
      row(2, 1, { scenario = "peaks", flops_per_second = 5e13 }),
    }
    assert.matches("2.00 TB/s, 50.0 TFLOP/s", report(results, peaks, "--roofline", "-"), 1, true)
  end)

  it("fails before measuring without gnuplot, or with an unknown format", function()
    local script = support.file("never.lua", "print 'started'")
    local run =
      support.shell("PATH=/nowhere " .. support.command(script, "--plot", script .. ".svg"))
    assert.same({ 2, "" }, { run.status, run.stdout })
    assert.matches("apt install gnuplot-nox", run.stderr, 1, true)
    run = support.hmem(script, "--plot", script .. ".gif")
    assert.same({ 2, "" }, { run.status, run.stdout })
    assert.matches(".svg, .png or .pdf", run.stderr, 1, true)
  end)
end)

describe("the peaks scenario", function()
  it("checks its arithmetic", function()
    local peak = support.quick_run("peaks", { limit = "compute" }).benchmarks[1]
    assert.is_true(peak.verified and peak.flops_per_second > 0)
  end)
end)

describe("hmem report", function()
  local function devices_and_rows(...)
    local counts = {}
    for _, each in ipairs(dkjson.decode(report("--json", "-", ...)).benchmarks) do
      counts[each.device] = (counts[each.device] or 0) + 1
    end
    return counts
  end
  local here = file { row(1, 1e6), row(2, 2e6) }
  local there = file({ row(1, 2e6), row(2, 16e6) }, { context = { host_name = "two" } })

  it("joins the shares of a sweep, and tells machines, drivers and repeats apart", function()
    assert.same({ Card = 3 }, devices_and_rows(here, file { row(3, 1e6) }))
    assert.same({ ["Card (one)"] = 2, ["Card (two)"] = 2 }, devices_and_rows(here, there))
    assert.same(
      { ["Card (driver 1)"] = 2, ["Card (driver 2)"] = 1 },
      devices_and_rows(here, file({ row(1, 1e6) }, { device = { driver = "2" } }))
    )
    local again = support.file("again.json", "\u{feff}" .. support.read(here))
    assert.same(
      { ["Card (results.json)"] = 2, ["Card (again.json)"] = 2 },
      devices_and_rows(here, again)
    )
  end)

  it("reads its own merged file", function()
    local merged = support.file("merged.json", report(here, there, "--json", "-"))
    assert.same(devices_and_rows(here, there), devices_and_rows(merged))
  end)

  it("names the empty file that a failed machine leaves", function()
    local empty = support.file("node7.json", "")
    local run = support.hmem("report", here, empty, "--html", "-")
    assert.same({ 2, "" }, { run.status, run.stdout })
    assert.matches(empty .. " is not JSON: it is empty", run.stderr, 1, true)
  end)

  it("puts the findings first, and ranks the devices", function()
    local page = report(here, there, "--html", "-")
    assert.matches('id="findings".*id="plots".*id="tables".*id="machines"', page)
    assert.matches(
      "Card %(one%) is faster than Card %(two%) in all 2 shared cases, by 2.00× to 8.00×",
      page
    )
  end)

  it("sets the advice for several devices side by side", function()
    local function advised(name, choice, basis)
      local advice =
        { question = "Which?", text = "So.", device = name, choice = choice, basis = basis }
      return file({ row(1, 1e6) }, { device = { name = name }, advice = { advice } })
    end
    local page = report(advised("A", "svm", "speed"), advised("B", "buffer", "ease"), "--html", "-")
    assert.matches("Which%?</td><td[^>]*>svm</td><td[^>]*>buffer, for ease</td>", page)
  end)

  it("keeps a scenario's findings beside advice that rests on the same scenario", function()
    local advice = { question = "Which?", text = "So.", device = "Card", scenario = "demo" }
    local finding = { scenario = "demo", device = "Card", text = "Two is slow." }
    local advised = file({ row(1, 1e6) }, { advice = { advice } })
    local plain = file({ row(2, 1e6) }, { findings = { finding } })
    assert.matches("Which%?.*Two is slow%.", report(advised, plain, "--html", "-"))
  end)

  it("writes report.html by default, even without gnuplot", function()
    local directory = support.directory()
    local command = "cd %s && PATH=/nowhere %s"
    local run =
      support.shell(command:format(text.shell_quote(directory), support.command("report", here)))
    assert.same({ 0, "wrote report.html\n" }, { run.status, run.stdout })
    assert.matches("plots need gnuplot", support.read(directory .. "/report.html"), 1, true)
  end)

  it("replaces its own report.html, and no other", function()
    local directory = support.directory()
    local page = support.write(directory .. "/report.html", "<h1>My thesis</h1>")
    local function run(...)
      local command = "cd %s && PATH=/nowhere %s"
      return support.shell(
        command:format(text.shell_quote(directory), support.command("report", ...))
      )
    end
    local refused = run(here)
    assert.same({ 2, "<h1>My thesis</h1>" }, { refused.status, support.read(page) })
    assert.matches("name the page with -o", refused.stderr, 1, true)
    assert.equal(0, run(here, "-o", "report.html").status)
    assert.equal(0, run(here, there).status)
    assert.matches("demo on 2 devices", support.read(page))
  end)

  fixtures.needs("parallel", it, pending)("merges what the GNU parallel recipe measures", function()
    local recipe = support.read("docs/guides/fleet.md"):match "## GNU parallel.-```sh\n(.-)```"
    local directory = support.directory()
    support.write(directory .. "/hosts", ":\nnode\n")
    -- Stands in for ssh, and runs the command here. Like sshd it sets SHELL, which parallel needs.
    support.write(
      directory .. "/ssh",
      '#!/bin/sh\nuntil [ "$1" = -- ]; do shift || exit; done; shift; SHELL=/bin/sh sh -c "$*"\n'
    )
    local script = [[return require("hmem").scenario {
      name = "mine", axes = { { k = { 1, 2 } } },
      run = function(case) case:measure { launch = function() end } end,
    }]]
    support.write(directory .. "/mine.lua", script)
    -- GNU parallel cannot take a TMPDIR with a space in it.
    local run = support.shell(
      ("set -e; cd %s; chmod +x ssh; unset SHELL; export TMPDIR=. HOME=$PWD PATH=$PWD:%s:$PATH\n%s"):format(
        text.shell_quote(directory),
        text.shell_quote(support.executable:match "(.*)/"),
        (recipe:gsub("triad histogram", "mine.lua"))
      )
    )
    assert.equal(0, run.status, run.stderr)
    assert.matches("<h1>mine on 2 devices.*4 measured", support.read(directory .. "/fleet.html"))
  end)
end)

describe("a report on files that were measured differently", function()
  local function described(rows, fields, scenario)
    fields, scenario = fields or {}, scenario or {}
    scenario.name, scenario.axes = "demo", { { name = "n" } }
    fields.context = { scenarios = { scenario } }
    return file(rows, fields)
  end

  it("says which file's rows a finding speaks of, where they share a table", function()
    local findings = { { scenario = "demo", device = "Card", text = "Fastest: n=1." } }
    local first = described({ row(1, 2e6) }, { findings = findings })
    assert.matches("Finding:** Fastest", report(first, "--md", "-"), 1, true)
    local merged = report(first, described { row(2, 1e6) }, "--md", "-")
    assert.matches("Among the rows of results.json: Fastest", merged, 1, true)
  end)

  it("compares wall times if one device has no clock, and warns of cold caches", function()
    local clockless = described(
      { row(1, 5e4, { clock = "wall", cpu_time = 6e4 }) },
      { device = { name = "Slow" } }
    )
    local timed = described { row(1, 1e3, { cold = true }) }
    for _, files in ipairs { { clockless, timed }, { timed, clockless } } do
      local said = report(files[1], files[2], "--md", "-")
      assert.matches("Card is faster .* by 10.0×. Times are by the wall clock.* cold caches", said)
    end
  end)

  it("keeps each row's ratio, and does not name one baseline for all", function()
    local versus = { baseline = "demo/n:3", ratio = 2, low = 1.9, high = 2.1, verdict = "slower" }
    local compared = described(
      { row(3, 1e6, { is_baseline = true }), row(4, 2e6, { vs_baseline = versus }) },
      nil,
      { baseline = { n = 3 } }
    )
    assert.matches("2.00×", report(described { row(1, 1e6) }, compared, "--md", "-"))
    local other = described({ row(1, 1e6, { is_baseline = true }) }, nil, { baseline = { n = 1 } })
    assert.matches("over that of each row", report(other, compared, "--md", "-"))
  end)

  it("counts the unclear verdicts that no budget would settle", function()
    local rows = {
      { vs_baseline = { verdict = "unclear", settle_time = 5 } },
      { vs_baseline = { verdict = "unclear" } },
    }
    local advice = require("hmem.output.columns").settling(rows)
    assert.equal("--time 5 would probably settle 1 of 2 unclear verdicts", advice)
  end)
end)
