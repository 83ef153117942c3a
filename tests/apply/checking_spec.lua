local quote = require("hmem.base.text").shell_quote
local sums = require "tests.apply.sums"
local support = require "tests.support"

local launches = sums.launches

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

    it("keeps a scalar as a range only if it varied alone", function()
      app:expect(launches({ -4, 0 }, { 9, 0 }, { 20, 20 }, { 30, 30 }), 0, "passed on 4 launches")
      app:expect(launches({ -1, 0 }, { 5, 0 }, { 30, 30 }), 0, "replaced 3 launches, and left 0")
      local others = launches({ -5, 0 }, { 10, 0 }, { 25, 25 }, { 20, 30 }, { 5, 1 })
      app:expect(others, 0, "5 launches left, as no checking run had.*replaced 0 launches")
      app:expect(others, 0, "passed on 5 launches", "--check")
      app:expect(others .. " " .. launches { 5, 0 }, 0, "replaced 6 launches, and left 0")
    end)

    it("leaves another size, offset, work-group, length or overlap", function()
      app:expect(nil, 0, "passed on 1 launch")
      local script = "buffer 2048 3 launch 512 16 m0 m1 i1 i1 launch 256+16 16 m0 m1 i1 i1"
        .. " launch 256 auto m0 m1 i1 i1 launch 256 16 m0 m2 i1 i1 launch 256 16 m0 m0 i1 i1"
        .. " launch 256 16 m1 m0 i1 i1 show 0 show 1"
      app:expect(script, 0, "replaced 1 launch, and left 5")
    end)

    it("leaves every launch like one that waited for the host", function()
      local script = ("%s gate %s"):format(launches({ 1, 1 }, { 2, 2 }), launches { 2, 2 })
      app:expect(script, 0, "passed on 2 launches.*1 launch left, as it waits for the host")
      app:expect(script, 0, "2 launches left, as a launch like it could not be checked")
    end)

    it("exports a folder that runs anywhere, and holds no data", function()
      local out = support.directory() .. "/with space"
      assert.matches(
        "no checking run",
        support.hmem("apply", app.directory, "--export", out).stderr
      )
      -- The tolerance lets a visible difference through, which shows that the change ran.
      app
        :edit("k.cl", "+ a + b", "+ a + b + 1")
        :edit("k.lua", 'file = "k/y.npy"', 'tolerance = 1, file = "k/y.npy"')
      app:expect(nil, 0, "passed on 1 launch")
      local changed = app:apply().stdout
      assert.not_equal(app:plain(), changed)
      for _ = 1, 2 do
        assert.equal(0, support.hmem("apply", app.directory, "--export", out).status)
      end
      assert(os.execute("rm -r " .. quote(app.directory)))
      local listing =
        support.shell(("ls %s | sed 's/^[0-9a-f]*[.]/./' | LC_ALL=C sort"):format(quote(out)))
      assert.equal(".code\n.passed\nlibhmem-changes.so\nplan.json\nrun\n", listing.stdout)
      local command = quote(out .. "/run") .. " " .. app:command(launches({ 1, 1 }, { 1, 1 }))
      local run = support.shell(command)
      assert.same({ 0, changed:rep(2), "" }, { run.status, run.stdout, run.stderr })

      support.write(
        out .. "/plan.json",
        (support.read(out .. "/plan.json"):gsub('"driver":"', "%0older "))
      )
      run = support.shell(command)
      assert.equal(app:plain():rep(2), run.stdout)
      assert.matches(
        "^hmem: these changes were checked on [^\n]* left as it is[^\n]*\n$",
        run.stderr
      )
    end)
  end)

  it("uses a proven work-group at any size that it divides, unless arguments overlap", function()
    local app = captured:copy():edit("k.lua", "group = 16", "group = 32")
    app:expect(nil, 0, "group=32 passed on 1 launch")
    app:expect(
      "launch 1024 auto m0 m1 i7 i8 launch 64+5 1 m1 m0 i0 i0 show 0 show 1",
      0,
      "2 launches with group=32 %(proven%)"
    )
    local script = "part 0 2048 2048 host 0 8192 host 4096 4096 launch 48 16 m0 m1 i1 i1"
      .. " launch 256 16 m0 m0 i1 i1 launch 256 16 m0 m2 i1 i1 launch 256 16 m3 m4 i1 i1"
      .. " launch 1048576 1048576 m0 m1 i1 i1 show 0"
    app:expect(script, 0, "replaced 0 launches, and left 4")
  end)
end)
