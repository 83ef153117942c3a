-- The checks, checked: right results and right kernels are spoilt in seeded ways, and each must fail.
local core = require "hmem.core"
local files = require "hmem.base.files"
local hmem = require "hmem"
local scenarios = require "hmem.run.scenario"
local stats = require "hmem.stats"
local support = require "tests.support"

local REALS = { half = true, float = true, double = true }

local function each_place(first, last, change)
  local changes = {}
  for place = first, last do
    changes[place] = change(place)
  end
  return changes
end

---Each gives the new value of some places in a result, which has `width` values to a row.
local SPOILERS = {
  ["one element"] = function(result, draw)
    local place = draw(#result.values)
    return { [place] = result.nudged(place) }
  end,
  ["one element zeroed"] = function(result, draw)
    return { [draw(#result.values)] = 0 }
  end,
  ["the last element"] = function(result)
    return { [#result.values] = result.nudged(#result.values) }
  end,
  ["a sign"] = function(result, draw)
    local place = draw(#result.values)
    return { [place] = result.real and -result.values[place] or result.values[place] ~ 0x40 }
  end,
  ["a tile"] = function(result, draw)
    local corner, changes = draw(#result.values), {}
    for step = 0, 15 do
      changes[math.min(corner + step // 4 * result.width + step % 4, #result.values)] = 0
    end
    return changes
  end,
  ["a row that repeats the one before"] = function(result, draw)
    local values, width = result.values, result.width
    local row = draw(math.max(#values // width - 1, 1))
    return each_place(row * width + 1, math.min((row + 1) * width, #values), function(place)
      return values[place - width]
    end)
  end,
  ["a skipped step"] = function(result)
    return result.step_before or {}
  end,
}
local SPOILER_NAMES = require("hmem.base.lists").sorted_keys(SPOILERS)

local function scalars_of(array)
  return array:as(array.element.scalar)
end

---An array's values, and what counts as moving one beyond `rounding`.
local function describe_result(array, rounding)
  local flat <close> = scalars_of(array)
  local values, sizes, real = flat:read(), {}, REALS[flat.type]
  for place, value in ipairs(values) do
    sizes[place] = real and math.abs(value) or 0
  end
  local typical = stats.median(sizes)
  local function allowed(place)
    return rounding * math.max(sizes[place], typical)
  end
  return {
    values = values,
    real = real,
    width = array.shape[2] and array.shape[#array.shape] or math.min(16, #values),
    nudged = function(place)
      return real and values[place] + 2 * allowed(place) or values[place] ~ 1
    end,
    is_moved = function(place, value)
      return value ~= values[place]
        and (not real or math.abs(value - values[place]) > allowed(place))
    end,
  }
end

---Spoils a right result in each way, and adds those that `verify` lets pass to `tally.missed`.
local function spoil(array, verify, result, tally)
  local flat <close> = scalars_of(array)
  for _, name in ipairs(SPOILER_NAMES) do
    local spoilt, moved = table.move(result.values, 1, #result.values, 1, {}), false
    for place, value in pairs(SPOILERS[name](result, tally.draw)) do
      spoilt[place], moved = value, moved or result.is_moved(place, value)
    end
    if moved then
      flat:write(spoilt)
      tally.tried[name] = true
      tally.missed[#tally.missed + 1] = verify() ~= false and tally.case .. ": " .. name or nil
    end
  end
  flat:write(result.values)
end

---The array that a check judges: its last output, or else the first that it compares.
local function judged_array(measurement)
  local compared, originals = nil, { compare = core.compare, same_bits = core.same_bits }
  for name, original in pairs(originals) do
    core[name] = function(array, ...)
      -- A kernel scenario looks at its inputs first, and compares an alias that it then closes.
      if name == "same_bits" or not compared then
        compared = array:as(array.element, array.shape)
      end
      return original(array, ...)
    end
  end
  local ok, right, why = pcall(measurement.verify)
  core.compare, core.same_bits = originals.compare, originals.same_bits
  assert(ok and right, why or right)
  local outputs = measurement.outputs or {}
  return outputs[#outputs] or compared
end

---Runs a scenario, and calls `action` with the result of each case once its check has passed.
local function with_each_result(path, axes, action)
  local scenario = scenarios.load(path)
  local run, seen = scenario.run, {}
  function scenario.run(case, params)
    local measure = getmetatable(case).measure
    function case.measure(_, measurement)
      local watched = {}
      for key, value in pairs(measurement) do
        watched[key] = value
      end
      function watched.verify()
        if not seen[case.name] then
          seen[case.name] = true
          action(judged_array(measurement), measurement.verify, case.name)
        end
        return measurement.verify()
      end
      return measure(case, watched)
    end
    return run(case, params)
  end
  local results = support.quick_run(scenario, axes)
  for _, row in ipairs(results.benchmarks) do
    assert(row.verified, row.name .. " is unverified")
  end
  return results
end

---`subject.steps` names an axis that counts steps, and `rounding` is the error that is fair.
local function assert_spoilt_results_fail(path, subject)
  local tally, step_before = { draw = stats.generator(1), tried = {}, missed = {} }, nil
  if subject.steps then
    local fewer = {}
    for name, value in pairs(subject.axes) do
      fewer[name] = name == subject.steps and value - 1 or value
    end
    with_each_result(path, fewer, function(array)
      step_before = describe_result(array, 0).values
    end)
  end
  local results = with_each_result(path, subject.axes, function(array, verify, name)
    local result = describe_result(array, subject.rounding or 1e-4)
    result.step_before, tally.case = step_before, name
    spoil(array, verify, result, tally)
  end)
  if not results.benchmarks[1] then
    return pending(results.skipped[1].reason)
  end
  assert.same({}, tally.missed)
  assert.is_true(tally.tried["one element"] and tally.tried["the last element"])
  assert.equal(subject.steps and true, tally.tried["a skipped step"])
end

local BUNDLED = {
  bandwidth = { axes = { size = 4096, width = 4, load = "plain", traffic = 1 << 16 } },
  coalescing = { axes = { n = 1 << 13, experiment = "stride", variant = 2 } },
  constant = { axes = { n = 256, reads = "divergent" } },
  end_to_end = {
    axes = { n = 1000, touched = 1, launches = 10, memory = "buffer" },
    steps = "launches",
  },
  gemm_sweep = {
    axes = { n = "67,8x8x4096", kernel = "naive", memory = "buffer" },
    rounding = 1e-3,
  },
  histogram = { axes = { n = 5000, type = "uint", kernel = "global", memory = "buffer" } },
  images = { axes = { n = 32 }, rounding = 2 ^ -5 },
  latency = { axes = { size = 4096, loads = 1001 }, steps = "loads" },
  launch_overhead = false, -- its kernel is empty, and has no result
  local_memory = { axes = { n = 1 << 15, experiment = "transpose" } },
  million_steps = {
    axes = { model = "stencil", grid = 16, steps = 20, strategy = "in_order" },
    steps = "steps",
  },
  peaks = { axes = { limit = "compute" }, rounding = 1e-3 },
  pipeline = {
    axes = { graph = "chain", n = 1000, rounds = 8, queues = 1, memory = "buffer" },
    steps = "rounds",
  },
  pointers = { axes = { n = 256, walks = 256, memory = "buffer" } },
  registers = { axes = { n = 128, experiment = "values", variant = 32 } },
  saxpy = { axes = { n = 1000, memory = "buffer" } },
  transfers = { axes = { direction = "upload", bytes = 4096, touch = "repeat", memory = "buffer" } },
  triad = { axes = { n = 1000, type = "float,uchar", kernel = "scalar", memory = "buffer" } },
  work_groups = { axes = { n = 16, group = "auto" } },
}

describe("a spoilt result", function()
  for _, path in ipairs(core.glob "scenarios/*.lua") do
    local name = path:match "([^/]*)%.lua$"
    if BUNDLED[name] ~= false then
      it("of " .. name .. " fails", function()
        assert_spoilt_results_fail(name, assert(BUNDLED[name], "add this scenario to BUNDLED"))
      end)
    end
  end
end)

describe("a spoilt kernel", function()
  local GEMM = { n = 67, kernel = "naive", memory = "buffer" }
  local TRIAD = { n = 1001, type = "float", kernel = "scalar", memory = "buffer" }
  for _, mutant in ipairs {
    { "triad", TRIAD, "triad.cl", "if (i < n)", "if (i <= n)", "1 element past the end of a" },
    { "triad", TRIAD, "triad.cl", "if (i < n)", "if (i < n - 1)", "element 1001 is" },
    { "triad", TRIAD, "triad.cl", "a[i] = b[i] + ", "a[i] = ", "element 1 is" },
    { "gemm_sweep", GEMM, "naive.cl", "term < k;", "term < k - 1;", "" },
    { "gemm_sweep", GEMM, "naive.cl", "row >= m ", "row > m ", "67 elements past the end of c" },
    { "work_groups", { n = 16, group = "auto" }, "work_groups.cl", "k = 0", "k = 1", "element" },
    {
      "histogram",
      BUNDLED.histogram.axes,
      "global.cl",
      "if (i < n)",
      "if (i + 1 < n)",
      "element",
    },
  } do
    local scenario, axes, file, right, wrong, reason = table.unpack(mutant)
    it(("of %s, with %s for %s, fails"):format(scenario, wrong, right), function()
      local read_code = files.read_code
      finally(function()
        files.read_code = read_code
      end)
      function files.read_code(path, ...)
        local code = read_code(path, ...)
        if path:match "[^/]*$" ~= file then
          return code
        end
        local first, last = assert(code:find(right, 1, true))
        return code:sub(1, first - 1) .. wrong .. code:sub(last + 1)
      end
      -- A device remembers the products that it has planned, with their builds.
      local device <close> = hmem.device(nil, { private = true })
      local results = hmem.run(scenario, { axes = axes, samples = 1, warmup = 0, device = device })
      assert.same({}, results.benchmarks)
      assert.matches("^wrong result: .*" .. reason, results.failed[1].reason)
    end)
  end
end)

describe("a scenario from `hmem new --expect`", function()
  local COUNT = 1001
  local SOURCE = [[
kernel void excess(global float *y, global const float *x, global const float *w, int n) {
    int i = get_global_id(0);
    if (i < n) y[i] = x[i] * x[i] - w[i];
}]]
  local directory, script

  -- One value dwarfs the rest, and in every eighth the terms cancel to a rounding error.
  setup(function()
    directory = support.directory()
    script = directory .. "/excess.lua"
    local dev, draw, lists = support.device(), stats.generator(4), { x = {}, w = {}, y = {} }
    local function rounded(value)
      return (string.unpack("f", string.pack("f", value)))
    end
    for i = 1, COUNT do
      local x = i == 1 and 1e6 or rounded(1 + draw(1e6) / 1e6)
      local w = rounded(i % 8 == 0 and x * x or draw(1e6) / 2e6)
      lists.x[i], lists.w[i], lists.y[i] = x, w, x * x - w
    end
    local words = { "new", support.write(directory .. "/excess.cl", SOURCE), "-o", script }
    for name, values in pairs(lists) do
      local path = ("%s/%s.npy"):format(directory, name)
      local array <close> = dev:array("float", COUNT, "host")
      array:write(values):save(path)
      table.insert(words, name == "y" and "--expect" or "--input")
      table.insert(words, name .. "=" .. path)
    end
    local made = support.hmem(table.unpack(words))
    assert.equal(0, made.status, made.stderr)
  end)

  it("passes the right result, and fails each spoilt one", function()
    assert_spoilt_results_fail(script, { axes = { memory = "buffer" }, rounding = 2e-5 })
  end)

  it("fails each spoilt kernel", function()
    for reason, mutant in pairs {
      ["1 element past the end of y"] = { "i < n", "i <= n" },
      ["y: element 1001 is"] = { "i < n", "i < n - 1" },
      ["y: element 2 is"] = { " %- w%[i%]", "" },
      ["y: element 2 is 0 "] = { "= x%[i%]", "= i ? 0 : x[i]" },
    } do
      local path = support.write(directory .. "/mutant.cl", (SOURCE:gsub(table.unpack(mutant))))
      local run = support.results(script, "-a", "source=" .. path, "--samples", 1)
      assert.equal(1, #run.results.failed, reason)
      assert.matches(reason, run.results.failed[1].reason, 1, true)
    end
  end)
end)
