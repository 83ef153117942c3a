local checks = require "hmem.run.check"
local core = require "hmem.core"
local hmem = require "hmem"
local support = require "tests.support"

---The one outcome of a scenario with a single case.
local function outcome(run, options)
  local scenario = hmem.scenario { name = "test", axes = { { n = { 1021 } } }, run = run }
  local results = hmem.run(scenario, options or { samples = 2, warmup = 0 })
  return results.benchmarks[1] or results.failed[1] or results.skipped[1]
end

describe("a check that cannot decide", function()
  it("leaves the row unverified, with its reason and its reference", function()
    local row = outcome(function(case)
      local y = case.device:array("half", 4)
      case:measure {
        reference = "expected",
        launch = function()
          y:fill(90)
        end,
        verify = function()
          return y:matches(100, { terms = 4096 })
        end,
      }
    end)
    assert.same({ false, "expected" }, { row.verified, row.reference })
    assert.matches("^unverified: element 1 is 90 .* `tolerance`", row.notes[1])
  end)
end)

describe("a case's outputs", function()
  it("are refused in a table that is no list, where they would not be poisoned", function()
    for _, key in ipairs { "y", 2 } do
      local failed = outcome(function(case)
        case:measure { outputs = { [key] = case.device:array("int", 1) }, launch = function() end }
      end)
      assert.matches("`outputs` is a list of arrays", failed.reason)
    end
  end)

  it("are poisoned field by field, so that no integer is -1", function()
    local source = "typedef struct { char tag; float distance; int parent; } Node;"
    local node = support.device():program({ source = source }):type "Node"
    for _, memory in ipairs(support.device().memory_kinds) do
      local nodes <close> = support.device():array(node, 7, memory)
      checks.poison(nodes)
      local last = nodes:read()[7]
      assert.same({ 0xa5 - 256, 0xa5a5a5a5 - (1 << 32) }, { last.tag, last.parent }, memory)
      assert.is_true(last.distance ~= last.distance)
    end
  end)
end)

describe("the findings", function()
  it("end by naming the rows that are unverified, if others are verified", function()
    local scenario = hmem.scenario {
      name = "test",
      axes = { { variant = { "right", "short" } } },
      baseline = { variant = "right" },
      run = function(case, p)
        case:measure {
          launch = function() end,
          verify = p.variant == "right" and function()
            return true
          end or nil,
        }
      end,
    }
    local found = hmem.run(scenario, { samples = 1, warmup = 0 }).findings
    assert.matches("^Unverified.*: variant=short.$", found[#found].text)
  end)
end)

local SOURCE = [[
kernel void put(global float *y, int at) { y[at] += 1; }
kernel void copy(global float *y, global const float *x) {
    y[get_global_id(0)] = x[get_global_id(0)];
}
kernel void spoil(global float *y, global const float *x) { ((global float *)x)[7] = *y; }
kernel void once(global float *y, global int *done) {
    if (!*done) *y = *done = 1;
}]]

local function kernel(case, name, ...)
  return case.device:program({ source = SOURCE }):kernel(name):bind(...)
end

local function launcher(bound, global)
  return function()
    bound:launch { global = global or 1 }
  end
end

describe("a write outside an array", function()
  local function put(memory, at)
    return outcome(function(case, p)
      local y = case.device:array("float", p.n, memory):fill(0)
      case:measure { launch = launcher(kernel(case, "put", y, at)) }
    end)
  end

  it("fails in every memory kind, with the array's name and the distance", function()
    support.each_kind(function(memory)
      if memory ~= "host" then
        assert.equal(
          "wrong result: a kernel wrote 3 elements past the end of y (in put), which has 1021",
          put(memory, 1023).reason
        )
        assert.matches("wrote 1 element before the start of y", put(memory, -1).reason)
        assert.same({ guarded = 1, inputs = 0, repeated = false }, put(memory, 1020).checks)
      end
    end)
  end)

  it("is seen when it copies another array's guard zone", function()
    local failure = outcome(function(case, p)
      local y, x = case.device:array("float", p.n), case.device:array("float", p.n):fill(1)
      case:measure { launch = launcher(kernel(case, "copy", y, x), 1024) }
    end)
    assert.matches("3 elements past the end of y", failure.reason)
  end)

  it("is seen in an array that the run allocates and closes, and through a slice", function()
    local failure = outcome(function(case)
      case:measure {
        launch = function()
          local y <close> = case.device:array("float", 2048)
          local half <close> = y:slice(1025, 1024)
          kernel(case, "put", half, 1025):launch({ global = 1 }):wait()
        end,
      }
    end)
    assert.matches("2 elements past the end of y %(in put%), which has 2048", failure.reason)
  end)

  it("cannot be seen in an array from outside the case, and the row says so", function()
    local y <close> = support.device():array("float", 4):fill(0)
    local row = outcome(function(case)
      case:measure { launch = launcher(kernel(case, "put", y, 0)) }
    end)
    assert.equal("y (in put)", row.checks.unguarded)
    assert.matches("no guard zones.*: y", table.concat(row.notes))
  end)

  it("goes unguarded if the driver refuses a guarded array", function()
    local openings = 0
    local row = outcome(function(case)
      openings = openings + 1
      if openings == 1 then
        core.raise("runtime", "clCreateImage failed: CL_INVALID_MEM_OBJECT (-38)", nil, -38)
      end
      local y = case.device:array("float", 4):fill(0)
      case:measure { launch = launcher(kernel(case, "put", y, 0)) }
    end)
    assert.same({ 0, "y (in put)" }, { row.checks.guarded, row.checks.unguarded })
  end)

  it("does not keep a case from making an image over its buffer", function()
    if os.getenv "LSAN_OPTIONS" then
      return pending "PoCL 3.1 leaks the context of such an image, even in a plain C program"
    end
    local row = outcome(function(case)
      local pixels = case.device:array("float4", 64)
      case.device:image("float4", 64, { buffer = pixels })
      case:measure { launch = function() end }
    end)
    assert.is_true(row.iterations == 2 or not support.device().images, row.reason)
  end)

  it("is not looked for in timed runs, whose arrays are as the script asked", function()
    local objects = {}
    local row = outcome(function(case)
      collectgarbage()
      local before = core.live_objects()
      local y = case.device:array("float", 4)
      objects[#objects + 1] = core.live_objects() - before
      case:measure {
        launch = function()
          y:fill(1):prefetch "device"
        end,
      }
    end)
    assert.same({ { 2, 1 }, 16 }, { objects, row.working_set })
  end)
end)

describe("an input", function()
  local function with_arrays(memory, measurement_of)
    return outcome(function(case)
      local dev = case.device
      local y, x = dev:array("float", 2048, memory):fill(5), dev:array("float", 2048, memory)
      case:measure(measurement_of(case, y, x:random(1)))
    end)
  end

  it("that is bound as const may not change, even if a transfer then hides it", function()
    support.each_kind(function(memory)
      for _, restores in ipairs(memory ~= "host" and { false, true } or {}) do
        local failure = with_arrays(memory, function(case, y, x)
          local spoil = launcher(kernel(case, "spoil", y, x))
          return {
            launch = function()
              spoil()
              return restores and x:random(1)
            end,
          }
        end)
        assert.equal(
          "wrong result: a kernel changed x (in spoil), which is bound only as const",
          failure.reason
        )
      end
    end)
  end)

  it("may take transfers of every sort between kernels", function()
    support.each_kind(function(memory)
      local row = memory ~= "host"
        and with_arrays(memory, function(case, y, x)
          local copy = launcher(kernel(case, "copy", y, x), #x)
          return {
            launch = function()
              copy()
              x:write({ 1 }, 3)
              copy()
              do
                local view <close> = x:map()
                view[4] = 2
              end
              copy()
              x:fill(3)
            end,
          }
        end)
      assert.equal(row and 1, row and row.checks.inputs, memory)
    end)
  end)

  it("is none if a kernel of the run may write it, unless it is listed", function()
    local function ping_pong(listed)
      return with_arrays("buffer", function(case, y, x)
        local there, back = kernel(case, "copy", y, x), kernel(case, "put", x, 0)
        return {
          inputs = { listed and x or nil },
          launch = function()
            there:launch { global = #x }
            back:launch { global = 1 }
          end,
        }
      end)
    end
    assert.equal(0, ping_pong(false).checks.inputs)
    assert.matches("changed x %(in copy%), which is listed in `inputs`", ping_pong(true).reason)
  end)

  it("may share an allocation with an output", function()
    local function halves(name)
      return with_arrays("buffer", function(case, _, x)
        return { launch = launcher(kernel(case, name, x:slice(1, 1024), x:slice(1025, 1024))) }
      end)
    end
    assert.equal(1, halves("copy").checks.inputs)
    assert.matches("changed x", halves("spoil").reason)
  end)
end)

describe("a kernel that works only once", function()
  local function once(declared)
    return function(case)
      local y, done = case.device:array("float", 1), case.device:array("int", 1):fill(0)
      case:measure {
        bytes = 1 << 40,
        outputs = declared and { y } or nil,
        launch = launcher(kernel(case, "once", y, done)),
        verify = function()
          return y:matches(1)
        end,
      }
    end
  end

  it("fails after the timed runs, however few they are", function()
    for _, options in ipairs { { samples = 1, warmup = 0 }, { samples = 3 }, { time = 0.01 } } do
      assert.matches(
        "wrong result: element 1 is %-?nan.*first launch was right",
        outcome(once(true), options).reason
      )
    end
  end)

  it("gets a warning for its rate, where the case has no outputs to check again", function()
    local row = outcome(once(false))
    assert.same({ true, false }, { row.implausible, row.checks.repeated })
    assert.matches("^warning: no such device", row.notes[1])
  end)
end)

describe("a rate", function()
  it("is too fast only beyond any device's memory, caches or arithmetic", function()
    local h100 = { type = "gpu", compute_units = 132, cache_bytes = 50e6 }
    local function too_fast(row)
      return checks.is_too_fast(row, 1e-3, h100)
    end
    assert.is_false(too_fast { bytes = 8e9, working_set = 8e9, flops = 4e12 })
    assert.is_false(too_fast { bytes = 60e9, working_set = 1e6 })
    assert.is_true(too_fast { bytes = 40e9, working_set = 40e9 })
    assert.is_true(too_fast { bytes = 400e9, working_set = 1e6 })
    assert.is_true(too_fast { flops = 1e14, working_set = 0 })
  end)
end)

describe("a time-out", function()
  it("fails a case between runs where no supervisor can stop it", function()
    local failure = outcome(function(case)
      case:measure {
        launch = function()
          core.sleep(10)
        end,
      }
    end, { samples = 1000, timeout = 0.05 })
    assert.equal("timed out after 0.05 s", failure.reason)
  end)
end)
