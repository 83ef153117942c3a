-- Failing drivers and allocators. tests/faults/ has the layer, the allocator and the workloads.
local dkjson = require "dkjson"
local support = require "tests.support"
local text = require "hmem.base.text"

local WITH_LAYER = ("OPENCL_LAYERS=%s "):format(text.shell_quote(support.built "layer.so"))

local function fail_each(arguments)
  local starved = text.shell_quote(support.built "starved")
  local run = support.shell(WITH_LAYER .. starved .. " tests/faults/each_failure.lua " .. arguments)
  assert.same({ 0, "" }, { run.status, run.stderr })
  if run.stdout:match "has no layers" then
    pending "the OpenCL loader has no layers"
  end
  return run.stdout
end

---Measures n = 1, 2 and 3 with the command. `sabotage` runs in each case before it is measured,
---and may set `before_launch`.
local function sweep(sabotage, ...)
  local script = support.file(
    "sabotage.lua",
    ([[
    local hmem = require "hmem"
    local layer = package.loadlib(os.getenv "OPENCL_LAYERS", "luaopen_layer")()
    return hmem.scenario { name = "s", axes = { { n = { 1, 2, 3 } } }, run = function(case, p)
      local x = case.device:array("float", 1024):fill(0)
      local kernel = case.device:program { file = "saxpy.cl" }:kernel("saxpy"):bind(x, x, 1, #x)
      if not layer.references() then case:skip "no layers" end
      local launches, before_launch = 0, function() end
      %s
      case:measure { launch = function()
        launches = launches + 1
        before_launch(launches)
        kernel:launch { global = #x }
      end }
    end }]]):format(sabotage)
  )
  local run = support.shell(WITH_LAYER .. support.command(script, "-q", "--json", "-", ...))
  local results = assert(dkjson.decode(run.stdout), run.stderr)
  if results.skipped[1] then
    pending "the OpenCL loader has no layers"
  end
  return run.status, results
end

describe("a failure gives a named error, with no crash or leak,", function()
  it("in each OpenCL call", function()
    local report = fail_each "opencl 1000 2"
    for _, call in ipairs { "CreateBuffer", "BuildProgram", "EnqueueNDRangeKernel", "Finish" } do
      assert.matches("cl" .. call, report)
    end
    -- Opening a GPU is slow, so only a few of those calls are failed.
    if support.device().type == "cpu" then
      assert.matches("clCreateContext", report)
    end
  end)

  it("in each allocation of the C code", function()
    assert.matches("aligned_alloc calloc", fail_each "c 1000 2")
  end)

  it("in Lua's allocations", function()
    assert.matches("Lua", fail_each "lua 60 3")
  end)
end)

describe("a faulty driver", function()
  local IMPOSSIBLE = [[function before_launch(count)
    layer.falsify(count %% %d == 0 and ({ "backwards", "zero", "endless" })[p.n] or "none")
  end]]

  it("has its impossible timestamps dropped and counted", function()
    local status, results = sweep(IMPOSSIBLE:format(3), "--samples", 30)
    assert.same({ 0, 3 }, { status, #results.benchmarks })
    for _, row in ipairs(results.benchmarks) do
      assert.same({ 10, 20 }, { row.dropped, row.iterations })
      assert.is_true(math.min(table.unpack(row.samples)) >= 0)
      assert.is_true(math.max(table.unpack(row.samples)) < 60e9)
    end
  end)

  it("fails a case that has no possible timestamps", function()
    local status, results = sweep(IMPOSSIBLE:format(1), "--samples", 5)
    assert.same({ 1, 0, 3 }, { status, #results.benchmarks, #results.failed })
    assert.matches("impossible timestamps", results.failed[1].reason)
  end)

  for behaviour, fault in pairs {
    ["costs one case when it crashes"] = { "layer.crash()", "crashed %(Aborted%)" },
    ["costs one case when it loses the device"] = { "layer.fail(1, true)", "CL_OUT_OF_RESOURCES" },
  } do
    it(behaviour, function()
      local status, results = sweep(("if p.n == 2 then %s end"):format(fault[1]), "--samples", 3)
      assert.same({ 1, 2, 1 }, { status, #results.benchmarks, #results.failed })
      assert.equal("s/n:2", results.failed[1].name)
      assert.matches(fault[2], results.failed[1].reason)
    end)
  end
end)
