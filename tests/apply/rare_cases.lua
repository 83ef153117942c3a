-- Specs that take too long for the suite. .ci/checks/apply runs them.
local Application = require "tests.apply.support"
local captures = require "tests.capture.support"
local json = require "hmem.base.json"
local paths = require "hmem.base.paths"
local quote = require("hmem.base.text").shell_quote
local sums = require "tests.apply.sums"
local support = require "tests.support"

local SOURCE, SETUP, launches = sums.SOURCE, sums.SETUP, sums.launches

describe("hmem apply", function()
  local captured
  lazy_setup(function()
    captured = sums.capture()
  end)

  describe("with a checked change", function()
    local app
    before_each(function()
      app = captured:copy():edit("k.cl", "3 * x[i]", "x[i] * 3")
    end)

    it("checks SVM and parts of buffers, but not buffers that share a host pointer", function()
      if not support.device():supports "svm" then
        return pending "the device lacks svm"
      end
      local script = "svm 4096 3 launch 256 16 s2+4 s2+2048 i1 i1 show 2"
        .. " part 0 1024 2048 launch 256 16 m3 m0 i1 i1 show 0"
        .. " host 0 8192 host 4096 4096 launch 256 16 m4 m5 i1 i1 show 4"
      app:expect(script, 0, "passed on 2 launches.*1 launch left, as its arguments share memory")
      app:expect(script, 0, "replaced 2 launches, and left 1")
    end)

    it("approves nothing in a run that is cut short", function()
      local killed = { "sh", "-c", app:command() .. "; kill -9 $$" }
      local run = support.hmem("apply", app.directory, "--", table.unpack(killed))
      assert.equal(137, run.status)
      assert.matches("approves no change", run.stderr)
      app:expect(nil, 0, "this is a checking run")
    end)

    it("needs no worker once it is checked, even after the capture has moved", function()
      app:expect(nil, 0, "passed on 1 launch")
      app = app:copy()
      app:expect(nil, 0, "^hmem: k: 1 launch with")
      -- A replay would miss this file.
      os.remove(app.directory .. "/k/x.npy")
      app:expect(nil, 0, "^hmem: k: 1 launch with")
      app:edit("k.cl", "x[i] * 3", "x[i] * 3 + 0")
      assert.matches("x.npy", app:apply().stderr)
    end)

    it("does not export over other files", function()
      app:expect(nil, 0, "passed on 1 launch")
      local out = support.directory()
      support.write(out .. "/run", "mine")
      local run = support.hmem("apply", app.directory, "--export", out)
      assert.same({ 2, "mine" }, { run.status, support.read(out .. "/run") })
    end)

    it("says when a comparison changes what the program prints", function()
      app
        :edit("k.cl", "+ a + b", "+ a + b + 1")
        :edit("k.lua", 'file = "k/y.npy"', 'tolerance = 1, file = "k/y.npy"')
      local run = app:apply(nil, "--compare", "--rounds", 5)
      assert.matches(
        "output differs with the changes.*Its kernels take.*The whole program takes",
        run.stderr
      )
    end)

    it("fails a comparison that replaces nothing", function()
      local run = app:apply("gate " .. launches { 1, 1 }, "--compare")
      assert.equal(1, run.status)
      assert.matches("no launch was replaced", run.stderr)
    end)
  end)

  for cause, statement in pairs {
    ["writes outside its memory on launch 1 .*a=2, b=0%): y"] = "y[1024 + i] = 0;",
    ["crashed on launch 1"] = "*(volatile global uint *)(size_t)(8 + b) = 0;",
    ["hung on launch 1"] = "while (((volatile global uint *)y)[i] != 0xffffffff) {}",
  } do
    it("drops a change that " .. cause, function()
      if support.device().type ~= "cpu" then
        return pending "it is safe only on a CPU"
      end
      local app = captured:copy():edit("k.cl", "+ b;", "+ b; if (a == 2) " .. statement)
      local script = launches { 2, 0 }
      app:expect(nil, 0, "passed on 1 launch")
      local run = app:apply(script, "--check", "--timeout", cause:find "hung" and 1 or 60)
      assert.equal(1, run.status)
      assert.matches(cause, run.stderr)
      app:expect(script, 0, "is not used, as it " .. cause)
    end)
  end

  it("checks images and local memory, and ignores padding", function()
    local source = [[
      kernel void k(write_only image2d_t to, read_only image2d_t from, local uint4 *row, int a,
                    int3 padded) {
          int2 at = (int2)(get_global_id(0), get_global_id(1));
          row[get_local_id(0)] = read_imageui(from, at);
          write_imageui(to, at, row[get_local_id(0)] + 1);
      }]]
    local first = "launch 16x8 8x1 m0 m1 l128 i0 v0 show 0"
    local app = Application.capture(source, "image 16 8 image 16 8", first)
    app:edit("k.lua", "128", "256"):edit("k.cl", "+ 1)", "+ (a == 2 ? 2 : 1))")
    app:expect(nil, 0, "scratch=3:256 passed on 1 launch")
    app:expect((first:gsub("v0", "v9")), 0, "replaced 1 launch")
    app:expect(
      "launch 16x8 8x1 m0 m1 l128 i2 v0 show 0",
      1,
      "another result on launch 1 .*to: element",
      "--check"
    )
  end)

  it(
    "never picks a work-group that the kernel can observe, and checks one that the script names",
    function()
      local source = [[
      uint first(global const uint *x) { return x[get_group_id(0) * get_local_size(0)]; }
      kernel void k(global uint *y, global const uint *x, int a) { y[get_global_id(0)] = a * first(x); }]]
      local script = "launch 256 16 m0 m1 i0 show 0"
      local app = Application.capture(source, SETUP, script)
      local tuning = Application.tune(app.directory .. "/k.lua", { group = 32 })
      script = script .. " launch 256 16 m0 m1 i1 show 0"
      app:expect(
        script,
        0,
        "group=32 is not used, as the kernel's result may depend",
        "--tuning",
        tuning
      )
      app:edit("k.lua", "group = 16", "group = 32"):expect(script, 1, "another result on launch 2")
    end
  )

  it("leaves a kernel that prints, as a check would print twice", function()
    local source = 'kernel void k(global uint *y) { y[0] += 1; printf("%u\\n", y[0]); }'
    local app = Application.capture(source, SETUP, "launch 1 1 m0 show 0")
    app:edit("k.cl", "+= 1", "+= 2 - 1"):expect(nil, 0, "calls printf.*replaced 0 launches")
  end)

  it("matches a cached binary to its source, or says what to clear", function()
    local binary = quote(support.directory() .. "/k.bin")
    local app = captured:copy():edit("k.cl", "3 * x[i]", "x[i] * 3")
    app.start = ("cached %s %s %s"):format(quote(support.file("k.cl", SOURCE)), binary, SETUP)
    local hmem = ("XDG_CACHE_HOME=%s %s -- "):format(
      quote(support.directory()),
      support.command("apply", app.directory)
    )
    local function report()
      return support.shell(hmem .. app:command()).stderr
    end
    app:plain()
    assert.matches("clear the application's cache of binaries", report())
    assert(os.execute("rm " .. binary))
    assert.matches("passed on 1 launch", report())
    assert.matches("replaced 1 launch", report())
  end)

  it("gives each launch the change of the scenario that is nearest in size", function()
    local app = captured:copy():edit("k.lua", "group = 16", "group = 32")
    -- Which sizes get a scenario depends on their times, so a second one is made here.
    local path = app.directory .. "/profile.json"
    local profile = json.decode(support.read(path))
    local small = json.decode(json.encode(profile.kernels[1].captured))
    small.global = "16"
    table.insert(profile.kernels[1].sizes, { scenario = "small.lua", captured = small })
    support.write(path, json.encode(profile))
    local script = support.read(app.directory .. "/k.lua"):gsub(', expect = "[^"]*"', "")
    support.write(app.directory .. "/small.lua", script)
    app
      :edit("small.lua", "global = 256", "global = 16")
      :edit("small.lua", "group = 32", "group = 8")
    local sizes =
      "launch 32 16 m0 m1 i1 i1 launch 64 16 m0 m1 i1 i1 launch 96 16 m0 m1 i1 i1 show 0"
    app:expect(sizes, 0, "checking run")
    app:expect(sizes, 0, "small: 2 launches with group=8.*k: 1 launch with group=32")
  end)

  for _, scene in ipairs { "arguments", "images", "svm", "threads", "linked" } do
    it("checks and replaces the kernels of the scene " .. scene, function()
      local run = captures.of(captures.playing(scene))
      for _, path in ipairs(paths.glob(run.directory, "*.cl")) do
        support.write(path, support.read(path) .. "// edited\n")
      end
      local command = support.command("apply", run.directory, "--", captures.app, scene)
      for _, report in ipairs { "passed on", "with the edited source %(checked%)" } do
        local applied = support.shell(command)
        assert.same({ 0, run.stdout }, { applied.status, applied.stdout }, applied.stderr)
        assert.matches(report, applied.stderr)
      end
    end)
  end
end)
