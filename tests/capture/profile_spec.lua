local captures = require "tests.capture.support"
local dkjson = require "dkjson"
local findings = require "hmem.capture.findings"
local lists = require "hmem.base.lists"
local sites = require "hmem.capture.sites"
local support = require "tests.support"

local playing, kernel_of = captures.playing, captures.kernel
local PROFILE_ONLY = { options = { "--profile-only" } }

local function finding_ids(list)
  local ids = {}
  for _, finding in ipairs(list) do
    ids[finding.id] = finding.text
  end
  return ids
end

describe("a profile", function()
  it("counts the launches that are waited for one at a time", function()
    assert.equal(199, kernel_of(captures.of(playing "many", PROFILE_ONLY), "bump").waited_launches)
    local batched =
      captures.of(playing "many", { prefix = "APP_BATCH=50", options = PROFILE_ONLY.options })
    assert.same(
      { 200, 0 },
      { kernel_of(batched, "bump").timed_launches, kernel_of(batched, "bump").waited_launches }
    )
  end)

  it("counts an upload as repeated only if every byte is the same", function()
    local same = captures.of(playing "uploads", PROFILE_ONLY).profile
    assert.same(
      { 11, 11 << 20 },
      { same.transfers.repeated_upload.count, same.transfers.repeated_upload.bytes }
    )
    assert.matches("11 of 12 uploads", finding_ids(same.findings).repeated_upload)
    local fresh =
      captures.of(playing "uploads", { prefix = "APP_FRESH=1", options = PROFILE_ONLY.options })
    assert.equal(0, fresh.profile.transfers.repeated_upload.count)
    local trips = captures.of(playing "round_trips", PROFILE_ONLY).profile.transfers
    assert.same({ 12, 0 }, { trips.upload.count, trips.repeated_upload.count })
  end)

  ---The findings of a second of 1,000 kernels of 0.9 ms, after a change to its figures.
  local function findings_after(change)
    local function none()
      return { count = 0, bytes = 0, time = 0 }
    end
    local kernel = {
      name = "k",
      launches = 1000,
      timed_launches = 1000,
      device_time = 9e8,
      waited_launches = 1000,
      round_trip_time = 9.3e8,
    }
    local transfers = { upload = none(), download = none(), repeated_upload = none() }
    local profile = {
      wall_time = 1e9,
      build_time = 6e7,
      uncached_build_time = 0,
      kernels = { kernel },
      transfers = transfers,
    }
    change(profile, kernel)
    profile.program_time = profile.wall_time - profile.uncached_build_time
    profile.time_spent =
      { kernels = kernel.device_time, builds = profile.build_time - profile.uncached_build_time }
    return finding_ids(findings.of(profile))
  end

  it("finds nothing where the kernels take the time", function()
    assert.same({}, findings_after(function() end))
  end)

  it("gives each finding the run's figures and an experiment", function()
    local found = findings_after(function(profile, kernel)
      kernel.device_time, kernel.round_trip_time, profile.build_time = 5e6, 25e6, 4e8
      profile.transfers.upload = { count = 10, bytes = 1 << 30, time = 3e8 }
    end)
    assert.matches(
      "5.00 µs on the device and 25.0 µs with its wait, so 20.0 ms %(2%%.*`hmem launch_overhead`",
      found.launch_bound
    )
    assert.matches("1 GiB.*300 ms %(30%%.*`hmem transfers`", found.transfer_bound)
    assert.matches("400 ms %(40%%", found.build_bound)
    assert.is_nil(found.repeated_upload)
  end)

  it("says what the drop-in would gain for the GEMMs of CLBlast that it serves", function()
    local function hint(name)
      return findings_after(function(_, kernel)
        kernel.name = name
      end).clblast_gemm
    end
    assert.matches("900 ms %(90%%.*libhmem_clblast.so.* 491 ms to 861 ms", hint "XgemmDirectTN")
    assert.is_string(hint "XgemmStridedBatched")
    assert.is_nil(hint "XgemmBatched")
  end)

  it("does not blame the application for builds that hmem caused", function()
    local found = findings_after(function(profile)
      profile.wall_time, profile.build_time, profile.uncached_build_time = 11e9, 10e9, 10e9
    end)
    assert.same({}, found)
  end)
end)

describe("a profile's view", function()
  local function total(count, time)
    return { count = count, bytes = count << 20, time = time }
  end

  -- Ten seconds, of which six are builds that only hmem caused.
  local function opencv_profile()
    local process = {
      started = 5e8 // 1,
      tallies = {
        { count = 4, timed = 4, time = 2e9 },
        { time = 2.2e9 },
        total(2, 3e8),
      },
      records = {
        device = { { name = "GPU", tally = 2 } },
        total = { { name = "upload", tally = 3 } },
        span = { { activity = "build", library = "OpenCV", from = 1e9, to = 7e9 } },
      },
    }
    local totals = { count = 4, timed = 4, time = 2e9, varying = 0, waited = 0, round_trip = 0 }
    local site = { name = "blur", program = "p", arguments = 0, totals = totals, sizes = {} }
    local run = { status = 0, from = 0, to = 1e10, uncached = { OpenCV = "CACHE=0" } }
    local document = require("hmem.capture.profile").build(
      { "./app", "--key=secret" },
      run,
      { process },
      { site },
      { [site] = { scenario = "blur.lua" } }
    )
    document.advice = require("hmem.capture.advice").of(document, "my capture")
    return document
  end

  it("gives every part of the program's time a line, and shows hmem's own apart", function()
    local document = opencv_profile()
    assert.same({
      kernels = 2e9,
      uploads = 3e8,
      downloads = 0,
      copies = 0,
      builds = 0,
      startup = 5e8,
      host = 1.3e9,
      overlap = 1e8,
    }, document.time_spent)
    local shown = require("hmem.output.profile").terminal(document, "")
    local printed, sum = require("hmem.output.terminal").render(shown), 0
    for percent in printed:match("of the run\n(.-)\n\n"):gmatch "(%-?[%d.]+)%%" do
      sum = sum + tonumber(percent)
    end
    assert.near(100, sum, 0.2)
    assert.matches("ran for 4.00 s.*own cost: 6.00 s for builds", (printed:gsub("%s+", " ")))
    assert.not_matches("\nbuilds +%d", printed)
  end)

  it("ends with the most that each large part could gain, and a command", function()
    local document = opencv_profile()
    local page = require("hmem.output.html").render(require("hmem.output.profile").page(document))
    assert.matches("blur takes 2.00 s %(50%%%): the run could be at most 2.00× as fast", page)
    assert.same("hmem optimize -o 'my capture' --", document.advice[1].command)
    assert.matches("perf record -g -- ./app ARG...", (page:gsub("%b<>", "")), 1, true)
    assert.not_matches("secret", page)
  end)
end)

describe("a kernel's sizes", function()
  it("each have their time, what varied, and a scenario if they matter", function()
    local launches = { "16:1", "1024:40000", "4096:10000", "1024:40000", "4096:10001", "3008:1" }
    local run = captures.of(captures.unusual("sizes", "4096", table.unpack(launches)))
    local kernel, by_items = kernel_of(run, "work"), {}
    for _, size in ipairs(kernel.sizes) do
      by_items[size.most_items] = size
    end
    local small, large = by_items[1024], by_items[4096]
    assert.same({ 1, 2, 3 }, { by_items[16].launches, small.launches, large.launches })
    assert.equal(
      kernel.device_time,
      by_items[16].device_time + small.device_time + large.device_time
    )
    assert.same({ {}, false }, { small.varying, small.varying_sizes })
    assert.same({ { 2 }, true, 3008 }, { large.varying, large.varying_sizes, large.fewest_items })
    assert.same({ "1024", "4096" }, { small.captured.global, large.captured.global })
    assert.is_nil(by_items[16].scenario)
    assert.matches("3008 to 4096 +3 ", run.stderr)
    assert.equal("work.lua", kernel.sizes[1].scenario)
    -- The other size's scenario has the same source.
    captures.edit(run.directory .. "/work.cl", "+ step", "- step")
    local results = captures.replay(run.directory, kernel.sizes[2].scenario)
    assert.is_true(results.benchmarks[1].verified)
    assert.matches("wrong result", results.failed[1].reason)
  end)

  it("take few snapshots while they sweep over much memory", function()
    local launches, trace = {}, support.directory() .. "/trace.json"
    for step = 1, 256 do
      launches[step] = ("%d:1"):format(16 * step * step)
    end
    local command = captures.unusual("sizes", tostring(8 << 20), table.unpack(launches))
    local run = captures.of(command, { options = { "--trace", trace } })
    local halves = lists.filter(dkjson.decode(support.read(trace)).traceEvents, function(event)
      return event.name == "snapshot"
    end)
    assert.is_true(#halves <= 2 * 10, #halves // 2 .. " snapshots")
    assert.is_true(tonumber(kernel_of(run, "work").captured.global) > 4096)
  end)

  it("keep the last of a few growing launches, each made once on the same memory", function()
    local launches = { "65536:1", "131072:1", "262144:1", "2097152:200" }
    local run = captures.of(captures.unusual("sizes", tostring(4 << 20), table.unpack(launches)))
    local largest = lists.filter(kernel_of(run, "work").sizes, function(size)
      return size.most_items == 2097152
    end)
    assert.equal("2097152", largest[1].captured.global)
  end)

  it("never let a warm-up or a minor size stand for one that could not be saved", function()
    local function size(items, count, time, launch, obstacle)
      local totals = { most_items = items, count = count, time = time }
      return { totals = totals, snapshot = launch and { launch = launch }, obstacle = obstacle }
    end
    local function kept(...)
      local site = { totals = { time = 1000, most_items = 4096 }, sizes = { ... } }
      return lists.map(sites.sizes_to_keep(site, 1000, false), function(each)
        return each.totals.most_items
      end)
    end
    assert.same({ 4096 }, kept(size(16, 1, 900, 1), size(4096, 5, 100, 2)))
    assert.same({}, kept(size(4096, 5, 950, nil, {}), size(1024, 5, 50, 1)))
    assert.same({ 1024 }, kept(size(4096, 5, 800, nil, {}), size(1024, 5, 200, 1)))
    assert.same({ 1024 }, kept(size(4096, 5, 950), size(1024, 5, 50, 1)))
  end)
end)
