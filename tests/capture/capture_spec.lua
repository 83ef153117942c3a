local captures = require "tests.capture.support"
local core = require "hmem.core"
local dkjson = require "dkjson"
local hmem = require "hmem"
local paths = require "hmem.base.paths"
local quote = require("hmem.base.text").shell_quote
local support = require "tests.support"

local playing, kernel_of = captures.playing, captures.kernel

local function capture_unchanged(scenes, how)
  return captures.unchanged(playing(scenes), how)
end

describe("hmem capture", function()
  local basic, page, trace
  lazy_setup(function()
    page, trace = support.directory() .. "/page.html", support.directory() .. "/trace.json"
    basic = capture_unchanged("basic hunter2", { options = { "--html", page, "--trace", trace } })
  end)

  it("counts launches, transfers and builds", function()
    local profile = basic.profile
    assert.same(
      { 1, { captures.app, "basic", "hunter2" } },
      { profile.hmem_capture_format, profile.command }
    )
    assert.same({ 6, 6, 1 }, {
      kernel_of(basic, "scale").launches,
      kernel_of(basic, "scale").timed_launches,
      kernel_of(basic, "bump").launches,
    })
    assert.is_true(profile.kernels[1].device_time >= profile.kernels[2].device_time)
    assert.is_true(
      0 < profile.kernels[2].device_time and profile.devices[1].busy_time < profile.wall_time
    )
    assert.same(
      { 3, 3 * 16384 },
      { profile.transfers.upload.count, profile.transfers.upload.bytes }
    )
    assert.same(
      { 2, 2 * 16384 },
      { profile.transfers.download.count, profile.transfers.download.bytes }
    )
    assert.is_true(
      profile.builds == 1 and 0 < profile.build_time and profile.build_time < profile.wall_time
    )
    assert.matches("scale +6 ", basic.stderr)
  end)

  it("writes a page and a trace, without the program's arguments", function()
    assert.matches(">scale.lua</td>", support.read(page), 1, true)
    assert.not_matches("hunter2", support.read(page) .. support.read(trace), 1, true)
    assert.matches("Worth working on.*The kernel %a+ takes.*optimize", support.read(page))
    local document, counts = dkjson.decode(support.read(trace)), {}
    for _, event in ipairs(document.traceEvents) do
      counts[event.name] = (counts[event.name] or 0) + 1
    end
    assert.same(
      { 6, 2, 1, 0 },
      { counts.scale, counts.download, counts.build, document.otherData.dropped }
    )
  end)

  it("keeps the real launch and not the warm-up, as .npy", function()
    assert.equal("4096", kernel_of(basic, "scale").captured.global)
    local x = hmem.device():load(basic.directory .. "/scale/x.npy", "host"):read()
    local y = hmem.device():load(basic.directory .. "/scale/y.after.npy", "host"):read()
    assert.same({ 4096, 0.25, 3 * x[4096] + 1 }, { #x, x[1], y[4096] })
    captures.assert_replays(basic, "scale")
  end)

  it("compares an edit with the original, wherever the capture was moved", function()
    local moved = captures.copy(basic)
    captures.edit(moved .. "/bump.cl", "+= 2", "-= -2")
    local rows = captures.replay(moved, "bump.lua").benchmarks
    assert.same(
      { true, true, "bump.cl" },
      { rows[1].is_baseline, rows[2].verified, rows[2].params.source }
    )
    captures.edit(moved .. "/bump.cl", "-= -2", "+= 3")
    assert.matches("wrong result", captures.replay(moved, "bump.lua").failed[1].reason)
  end)

  it("takes the kernel and the launch that it is told to", function()
    local run = captures.of(
      playing "basic",
      { options = { "--kernel", "scale", "--kernel", "bumb", "--launch", 1 } }
    )
    assert.same(
      { "16", "--kernel does not name it" },
      { kernel_of(run, "scale").captured.global, kernel_of(run, "bump").reason }
    )
    assert.matches("No kernel named bumb was launched; did you mean bump?", run.stderr, 1, true)
  end)

  it("fails an edit that does nothing, even if the launch only repeated its result", function()
    local run = captures.of(playing "basic", { options = { "--launch", 4 } })
    assert.equal("it has no launch 4", kernel_of(run, "bump").reason)
    captures.assert_replays(run, "scale")
    captures.edit(run.directory .. "/scale.cl", "k < ITEMS", "k < 0")
    assert.matches("wrong result", captures.replay(run.directory, "scale.lua").failed[1].reason)
  end)

  it("records aliases, sub-buffers, NULL, structs, local and host memory", function()
    local run = capture_unchanged "arguments"
    captures.assert_replays(run, "mixed")
    local script = support.read(run.directory .. "/mixed.lua")
    assert.matches(
      '"out", "out", "part", false, "hidden", 256, { flag = 1, gain = 0.5, shift = -3 }',
      script,
      1,
      true
    )
    assert.matches('view = "out", offset = 4096, bytes = 4096', script, 1, true)
  end)

  for feature, scene in pairs {
    images = { "images", "halve" },
    svm = { "svm", "shift" },
    usm_device = { "usm", "shift" },
  } do
    it("records " .. feature, function()
      if not support.device():supports(feature) then
        return pending("the device lacks " .. feature)
      end
      local run = capture_unchanged(scene[1])
      captures.assert_replays(run, scene[2])
      if feature == "svm" then
        assert.matches("holds SVM or USM pointers", kernel_of(run, "chase").reason)
      end
    end)
  end

  it("keeps headers, and tells apart two builds of one name", function()
    -- Not every driver takes a path with a space after -I.
    local include = paths.directory(support.directory()) .. "/include"
    assert(os.execute(("mkdir -p %s/inner"):format(include)))
    support.write(
      include .. "/outer.h",
      '\u{feff}#pragma once\r\n#include "inner/a.h"\r\nfloat amount(void) { return STEP * B; }\r\n'
    )
    support.write(
      include .. "/inner/a.h",
      '/*\n#include "b.h"\n*/\n#include "b.h"\n#if 0\n#include "gone.h"\n#endif\n'
    )
    support.write(include .. "/inner/b.h", "#define B 10")
    local run = captures.of(playing "headers", { prefix = "APP_INCLUDE=" .. include })
    os.execute("rm -r " .. include)
    for step, script in ipairs { "bump.lua", "bump-2.lua" } do
      assert.matches(
        ('defines = { STEP = %d, TYPE = "float" }'):format(step),
        support.read(run.directory .. "/" .. script)
      )
      assert.is_true(captures.replay(run.directory, script).benchmarks[1].verified)
    end
  end)

  it("keeps the macros of guarded text that linked parts share", function()
    local shared, folder =
      "#ifndef SHARED\n#define SHARED\n#define SIZE 4\n#endif\n", support.directory()
    support.write(folder .. "/text-1", shared .. "int size(void) { return SIZE; }\n")
    support.write(folder .. "/text-2", shared .. "kernel void k(global int *y) { *y = SIZE; }\n")
    local units = { { folder = folder, text = "1" }, { folder = folder, text = "2" } }
    local parts = { units = units, link_options = {} }
    local joined = require("hmem.capture.standalone").program(support.device(), parts)
    assert.not_matches("pop_macro", joined.code)
    assert.same({ "k" }, support.device():program({ source = joined.code }):kernels())
  end)

  it("joins a linked program", function()
    captures.assert_replays(capture_unchanged "linked", "linked")
  end)

  it("follows threads, contexts, out-of-order queues and child processes", function()
    local run =
      captures.of(("sh -c %s"):format(quote(playing "threads & " .. playing "threads; wait")))
    assert.equal(("chain 1466724.25\n"):rep(4), run.stdout)
    assert.same({ 1, 40, 40 }, {
      #run.profile.kernels,
      kernel_of(run, "bump").launches,
      kernel_of(run, "bump").timed_launches,
    })
    captures.assert_replays(run, "bump")
  end)

  it("poses as no loader, and sees one that is opened with dlopen, dlsym and dlvsym", function()
    local run = captures.of(quote(support.built "capture_opener"))
    assert.same({ 0, "42\n" }, { run.status, run.stdout })
    captures.assert_replays(run, "count")
  end)

  it("gives the same answers and errors as the driver", function()
    assert.equal(1, kernel_of(capture_unchanged "questions", "bump").launches)
  end)

  it("does not stall launches that wait for the host", function()
    local kernel = kernel_of(capture_unchanged "gated", "bump")
    assert.equal(2, kernel.launches)
    assert.matches("waits for the host", kernel.reason)
    assert.matches("from an event callback", kernel_of(capture_unchanged "callback", "bump").reason)
  end)

  it("passes on the streams, the environment and the status", function()
    local script = 'cat; echo "${POCL_AFFINITY-unset}"; echo mine >&2; yes | head -n 1; exit 7'
    local run =
      captures.of("sh -c " .. quote(script), { prefix = "unset POCL_AFFINITY; echo in |" })
    assert.same(
      { 7, "in\nunset\ny\n", "mine\n\n" },
      { run.status, run.stdout, run.stderr:sub(1, 6) }
    )
    assert.matches("made no OpenCL queue", run.stderr)
  end)

  for scene, status in pairs { crash = 137, interrupt = 130 } do
    it("keeps what it has after a " .. scene, function()
      local run = captures.of(playing("basic " .. scene))
      assert.same({ status, 6 }, { run.status, kernel_of(run, "scale").timed_launches })
      assert.equal("scale.lua", kernel_of(run, "scale").scenario)
    end)
  end

  it("stops the snapshots, and not the program, at its limit or a full disk", function()
    local limited = captures.of(playing "basic", { options = { "--limit", "40K" } })
    assert.same(
      { basic.stdout, "bump.lua" },
      { limited.stdout, kernel_of(limited, "bump").scenario }
    )
    assert.matches("at least 48.4 KiB of the limit of 40 KiB", kernel_of(limited, "scale").reason)
    local full = captures.of(playing "full_disk")
    assert.same({ 0, 2 }, { full.status, kernel_of(full, "bump").timed_launches })
    assert.matches("the disk was full", kernel_of(full, "bump").reason)
    assert.same({ "profile.json" }, { paths.base(table.concat(paths.glob(full.directory, "*"))) })
  end)

  it("refuses wrong usage before it runs anything", function()
    local directory = support.directory() .. "/new"
    for cause, words in pairs {
      ["goes after --"] = { "echo" },
      ["counts from 1"] = { "--launch", 0, "--", "echo" },
      ["takes a size"] = { "--limit", "lots", "--", "echo" },
      ["takes no snapshots"] = { "--profile-only", "--kernel", "k", "--", "echo" },
      ["cannot write"] = { "--html", "/no/such/page.html", "--", "echo" },
      ["cannot run nothing%-by%-this%-name"] = { "--", "nothing-by-this-name" },
    } do
      local run = support.hmem("capture", "-o", directory, table.unpack(words))
      assert.same({ 2, "" }, { run.status, run.stdout })
      assert.matches(cause, run.stderr)
      assert.is_nil((core.file_kind(directory)))
    end
  end)
end)

describe("a captured kernel's caches", function()
  local caches = require "hmem.capture.caches"

  it(
    "were cold or dirty only if such a replay agrees clearly better with the application",
    function()
      for _, case in ipairs {
        { warm = 83, cold = 98, state = "cold" },
        { warm = 84, cold = 84, dirty = 101, state = "dirty" },
        { warm = 80, cold = 92, dirty = 99, state = "dirty" },
        { warm = 80, cold = 93, dirty = 108, state = "cold" },
        { warm = 97 },
        { warm = 120 },
        { warm = 50, cold = 60, dirty = 70 },
        { warm = 91.5, cold = 91.7, dirty = 109 },
      } do
        local function replay(state)
          return assert(case[state or "warm"], "a needless replay")
        end
        assert.equal(case.state, caches.explaining(100, replay))
      end
    end
  )

  it("are tested where it repeats at one size, matters, is brief, and shares the device", function()
    local function time_to_explain(time, launches, total_time, most_items)
      local totals =
        { time = time, timed = launches, fewest_items = 8, most_items = most_items or 8 }
      return caches.time_to_explain({ totals = totals }, { totals = totals }, total_time)
    end
    assert.equal(100, time_to_explain(900, 9, 1000))
    assert.is_nil(time_to_explain(90, 1, 1000))
    assert.is_nil(time_to_explain(10, 5, 1000))
    assert.is_nil(time_to_explain(900, 9, 900))
    assert.is_nil(time_to_explain(900, 9, 1000, 16))
    assert.is_nil(time_to_explain(9e8, 9, 1e9))
  end)
end)
