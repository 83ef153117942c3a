-- Mesa's rusticl, as a GPU. .ci/checks/rusticl sets up the driver and runs this.
local dkjson = require "dkjson"
local support = require "tests.support"

describe("on rusticl", function()
  it("every bundled scenario is verified or skipped, and no figure is impossible", function()
    local run = support.hmem("doctor", "--full", "--json", "-")
    assert.equal(0, run.status, run.stderr)
    local document, verified, ran = dkjson.decode(run.stdout).results[1], {}, {}
    local facts = document.context.devices[1]
    assert.same({ "rusticl", "gpu" }, { facts.platform, facts.type })
    assert.is_number(facts.measured_cache_bytes)
    for _, row in ipairs(document.benchmarks) do
      assert.is_true(row.verified, row.name)
      assert.is_true(facts.clock_works or row.clock == "wall", row.name)
      assert.is_true(row.real_time > 1000 and not row.implausible, row.name)
      verified[row.scenario] = true
    end
    for _, scenario in ipairs(document.context.scenarios) do
      ran[scenario.name] = true
    end
    for _, name in ipairs(require("hmem.run.script").bundled()) do
      assert.is_true(ran[name], name .. " is no part of the self-test")
    end
    for _, name in ipairs { "gemm_sweep", "triad", "histogram", "million_steps" } do
      assert.is_true(verified[name], name)
    end
  end)

  it("a product is right or refused, although the driver ends long loops", function()
    local dev, gemm = support.device(), require "hmem.gemm"
    local function multiply(m, k)
      local ones = dev:array("float", { m, k }):fill(1)
      local c = gemm.multiply(dev:array("float", { m, m }), ones, ones, { transpose_b = true })
      assert.is_true(c:matches(k))
    end
    multiply(384, 384)
    multiply(3, 65534)
    assert.error_matches(function()
      multiply(3, 65535)
    end, "k may be at most 65534")
    gemm.release(dev)
  end)

  it("so are a stepper's steps", function()
    local hmem = require "hmem"
    local function count(turns, steps, options)
      local step = "int v = at(1,0), n = v + %d; for (int i = v; i < n; i += 1 + (i < 0)) v++;"
      local stepper = hmem.stepper { radius = 1, step = step:format(turns) .. " return v;" }
      local grid = support.device():array("int", { 32, 32 }):fill(0)
      stepper:run(grid, steps, options)
      assert.is_true(grid:matches(turns * steps))
    end
    count(1, 10000)
    count(20000, 20)
    assert.error_matches(function()
      count(20000, 20, { fold = 20 })
    end, "ends long loops early")
    assert.error_matches(function()
      count(70000, 2)
    end, "ends loops early")
  end)

  it("a clock that does not measure time is named, and is not shown", function()
    local run = support.hmem("saxpy", "-a", "n=4096", "--samples", 2)
    if
      not support.results("saxpy", "-a", "n=64", "--samples", 1).results.context.devices[1].clock_works
    then
      assert.matches("timestamps do not measure time", run.stderr)
      assert.matches("\nmemory +wall ", run.stdout)
    end
    assert.equal(0, run.status)
  end)

  it("copies on a flushed queue are done when the device has finished", function()
    local axes = { "-a", "graph=stream", "-a", "memory=buffer", "-a", "n=1000..1019" }
    local run = support.results("pipeline", "--samples", 1, table.unpack(axes))
    assert.same({}, run.results.failed)
  end)
end)
