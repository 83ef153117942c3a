local csv = require "hmem.output.csv"
local dkjson = require "dkjson"
local hmem = require "hmem"
local script = require "hmem.launch.script_writer"
local support = require "tests.support"

local SCALE = [[
#ifndef BIAS
#define BIAS 0
#endif
kernel void scale(global float *y, global const float *x, float factor, int n) {
    for (int i = get_global_id(0) * ITEMS, k = 0; k < ITEMS && i < n; i++, k++)
        y[i] = factor * x[i] + BIAS;
}
]]

local OTHERS = [[
kernel void add(global float *y, global const float *x) { y[get_global_id(0)] += x[get_global_id(0)]; }
kernel void drift(global const int *calls, global int *y) { y[0] = ++*(global int *)calls; }
#ifndef ERROR
#define ERROR 0
#endif
#ifndef DRIFT
#define DRIFT 4e-5f
#endif
kernel void wobble(global const int *calls, global float *y) {
    y[0] = 1 + ERROR + DRIFT * (++*(global int *)calls % 2);
}
kernel void clamp_below(global float *y, global const float *x) {
    int i = get_global_id(0);
    if (x[i] > 0 || !ERROR)
        y[i] = fmax(x[i], 0);
}
kernel void through_local(global int *y, local int *room) {
    room[get_local_id(0)] = get_global_id(0);
    barrier(CLK_LOCAL_MEM_FENCE);
    y[get_global_id(0)] = room[get_local_id(0)];
}
kernel void halves(global half *y) {
    vstore_half((1 + get_global_id(0)) * (1.0f + ERROR), get_global_id(0), y);
}
kernel __attribute__((reqd_work_group_size(4, 1, 1))) void by_fours(global int *y) {
    y[get_global_id(0)] = get_local_id(0);
}
kernel void ones(global float *y) { y[get_global_id(0)] = 1; }
kernel void drain(global char *todo, global float *y) {
    y[get_global_id(0)] += todo[get_global_id(0)] != 0;
    todo[get_global_id(0)] = 0;
}
kernel void fixed_point(global int *fixed, global float *real) {
    fixed[get_global_id(0)] = 65536 + ERROR;
    if (real)
        real[get_global_id(0)] = 1;
}
kernel void nothing(global float *y) {}
kernel void partial(global float *sums) { sums[get_group_id(0)] = get_local_size(0); }
typedef struct { int count; float2 step; } Settings;
kernel void mixed(global float *a, global const float *b, global int *absent, local float *room,
                  Settings settings, float raw, ulong big) {
    int i = get_global_id(0);
    room[get_local_id(0)] = b[i];
    a[i] = room[get_local_id(0)] + settings.count * settings.step.y + raw + !absent + (big >> 63);
}
kernel void copy_image(read_only image2d_t in, write_only image2d_t out, sampler_t sampler) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(out, at, 2 * read_imagef(in, sampler, at));
}
]]

-- One directory for all, as the driver's cache goes by the path.
local directory = support.directory()
for name, content in pairs {
  ["scale.cl"] = SCALE,
  ["same.cl"] = SCALE:gsub("factor %* x%[i%]", "x[i] * factor"):gsub("void scale", "void renamed"),
  ["copy.cl"] = SCALE,
  ["short.cl"] = SCALE:gsub("i < n", "i < n - 1"),
  ["broken.cl"] = "kernel void scale(global float *y) { y[0] = nonsense; }",
  ["others.cl"] = OTHERS,
} do
  support.write(directory .. "/" .. name, content)
end

local function save(name, type, values, shape)
  local array <close> = support.device():array(type, shape or #values, "host")
  array:write(values):save(directory .. "/" .. name)
  return name
end

local function scale(changes)
  local spec = {
    directory = directory,
    source = "scale.cl",
    defines = { ITEMS = 1 },
    macros = { "BIAS" },
    n = { 1000 },
    arrays = { { y = { shape = "n" } }, { x = { shape = "n", random = true } } },
    launches = { { kernel = "scale", "y", "x", 2, "n", global = "n / ITEMS", group = 8 } },
  }
  for name, value in pairs(changes or {}) do
    spec[name] = value
  end
  return spec
end

local function other(arrays, launch)
  return { directory = directory, source = "others.cl", arrays = arrays, launches = { launch } }
end

local function run(spec, axes, options)
  options = options or {}
  options.axes, options.samples, options.warmup =
    axes or { memory = "buffer" }, options.samples or 1, 0
  options.tuning = options.tuning
    or support.file("none.json", '{"hmem_tuning_format":1,"winners":[]}')
  return hmem.run(hmem.kernel_scenario(spec), options)
end

local function column(cases, name)
  local values = {}
  for i, case in ipairs(cases) do
    values[i] = case.params[name]
  end
  return values
end

local function notes(row)
  return table.concat(row.notes, "\n")
end

describe("a kernel scenario", function()
  it("says in CSV what each row was compared with", function()
    local titles, line = csv(run(scale(), nil, { tolerance = 0.5 })):match "([^\r]*)\r\n([^\r]*)"
    assert.matches(",reason,reference,tolerance,", titles, 1, true)
    assert.matches(",,baseline,0.5,", line, 1, true)
  end)

  it("sweeps memory when nothing else is swept, against an unverified original", function()
    local rows = run(scale(), {}).benchmarks
    assert.same(support.device().memory_kinds, column(rows, "memory"))
    assert.equal("scale/n:1000/memory:buffer", rows[1].name)
    assert.same(
      { true, false, "baseline" },
      { rows[1].is_baseline, rows[1].verified, rows[1].reference }
    )
    assert.same({ true, "baseline", 8000 }, { rows[2].verified, rows[2].reference, rows[2].bytes })
    assert.equal("scale", rows[2].resources[1].kernel)
  end)

  it("measures the original beside the cross product of what is asked", function()
    local rows = run(scale(), { group = "16,AUTO", ITEMS = "3" }).benchmarks
    assert.same({ 8, 16, "auto" }, column(rows, "group"))
    assert.same({ 1, 3, 3 }, column(rows, "ITEMS"))
    assert.same({ "buffer", "buffer", "buffer" }, column(rows, "memory"))
    assert.equal(rows[1].name, rows[3].vs_baseline.baseline)
    assert.is_true(rows[2].verified and rows[3].verified)
  end)

  it("fails a wrong source and one that does not build, and knows the original's file", function()
    local typed = ("@/scale.cl,@/same.cl,@/short.cl,@/broken.cl"):gsub("@", directory)
    local results = run(scale(), { source = typed })
    assert.same({ "scale.cl", directory .. "/same.cl" }, column(results.benchmarks, "source"))
    assert.matches("wrong result: y: element 1000 is", results.failed[1].reason)
    assert.matches("broken.cl:1:.*nonsense", results.failed[2].reason)
  end)

  it("skips a variant that cannot build or launch", function()
    local results = run(scale(), { group = "4x4,1048576" })
    assert.matches("does not fit the 1%-D launch", results.skipped[1].reason)
    assert.matches("too large", results.skipped[2].reason)
    results = run(scale(), { BIAS = "nonsense" })
    assert.matches("failed to build", results.skipped[1].reason)
    assert.same({ 1, 0 }, { #results.benchmarks, #results.failed })
    results = run(scale { where = "group < 16" }, { group = "16" })
    assert.matches("`where` excludes", results.skipped[1].reason)
  end)

  it("passes a macro as it was typed, and compares within the tolerance", function()
    local results = run(scale(), { BIAS = "fmin(0.0f\\,1.0f),1e-3" })
    assert.same({ "default", "fmin(0.0f,1.0f)" }, column(results.benchmarks, "BIAS"))
    assert.same({ "1e-3" }, column(results.failed, "BIAS"))
    local row = run(scale(), { BIAS = "1e-3" }, { tolerance = 0.01 }).benchmarks[2]
    assert.same({ true, 0.01 }, { row.verified, row.tolerance })
  end)

  it("keeps each variant's compiled code", function()
    local kept = support.directory() .. "/code"
    local rows = run(scale(), { ITEMS = 3 }, { assembly = kept }).benchmarks
    assert.matches("/code/scale,n=1000,memory=buffer,ITEMS=3%.%a+$", rows[2].assembly[1])
    assert.is_true(support.read(rows[1].assembly[1]) ~= support.read(rows[2].assembly[1]))
  end)

  it("measures an edit beside the original, and an unedited copy once", function()
    local function sources(source)
      local spec = scale { original = "scale.cl", source = source }
      return column(run(spec).benchmarks, "source")
    end
    assert.same({ "copy.cl" }, sources "copy.cl")
    assert.same({ "scale.cl", "same.cl" }, sources "same.cl")
  end)

  it("restores an in-place array before each sample, and checks it against a file", function()
    local arrays = {
      {
        y = {
          file = save("y.npy", "double", { 1, 2 }),
          expect = save("after.npy", "double", { 3, 4 }),
        },
      },
      { x = { shape = 2, fill = 2 } },
    }
    local spec = other(arrays, { kernel = "add", "y", "x", global = 2 })
    spec.reference = "application"
    local row = run(spec, nil, { samples = 3 }).benchmarks[1]
    assert.same({ true, "application" }, { row.verified, row.reference })
    arrays[2].x.fill = 3
    assert.matches("y: element 1 is 4 where 3", run(spec).failed[1].reason)
  end)

  it("verifies nothing by a launch that changes nothing", function()
    local spec = other({ { y = { shape = 4, fill = 1 } } }, { kernel = "nothing", "y", global = 4 })
    local row = run(spec, { group = 2 }).benchmarks[2]
    assert.is_false(row.verified)
    assert.matches("changes no array", notes(row))
  end)

  it("sees through an output that already holds its result", function()
    local twice = save("twice.npy", "float", { 2, 4, 6, 7 })
    local spec = scale {
      n = 3,
      arrays = {
        { y = { file = twice, expect = twice } },
        { x = { shape = 3, values = { 1, 2, 3 } } },
      },
    }
    local results = run(spec, { source = directory .. "/short.cl" })
    assert.is_true(results.benchmarks[1].verified)
    assert.matches("y: element 3 is 0 where 6", results.failed[1].reason)
  end)

  it("verifies nothing by an array on which two runs of the original disagree", function()
    -- The kernel counts its launches in an input, which is the one portable way to make it drift.
    local spec = other(
      { { calls = { shape = 1, fill = 0, check = false } }, { y = { shape = 1 } } },
      { kernel = "drift", "calls", "y", global = 1 }
    )
    local row = run(spec, { group = 1 }).benchmarks[2]
    assert.is_false(row.verified)
    assert.matches("two runs of the original disagree, so y verifies nothing", notes(row))
  end)

  describe("whose original's sums drift", function()
    -- As above, an input counts the launches. Odd ones move the result by 4e-5, as atomics might.
    local function run_drifting(error, expect, drift)
      local spec = other({
        { calls = { shape = 1, fill = 0, check = false } },
        { y = { shape = 1, expect = expect } },
      }, { kernel = "wobble", "calls", "y", global = 1 })
      spec.macros, spec.defines = { "ERROR" }, { DRIFT = drift }
      return run(spec, { ERROR = error })
    end

    it("within the tolerance neither fails nor verifies one that is a little beyond it", function()
      local rows = run_drifting("2e-6f,4e-5f", nil, "5e-7f").benchmarks
      assert.same({ true, false }, { rows[2].verified, rows[3].verified })
      assert.matches("that may be rounding; %-%-tolerance 0.0001 allows it", notes(rows[3]))
    end)

    it("fails a variant that is far further off, with a file or without", function()
      for _, expect in ipairs { false, save("one.npy", "float", { 1 }) } do
        local results = run_drifting("0.5f,0.001f", expect or nil)
        assert.same({ "0.5f" }, column(results.failed, "ERROR"))
        assert.same({ "default", "0.001f" }, column(results.benchmarks, "ERROR"))
        assert.is_false(results.benchmarks[1].verified or results.benchmarks[2].verified)
      end
    end)
  end)

  it("sees a store of zero that is left out of a fresh buffer, but keeps a sum's zeros", function()
    local arrays = {
      { y = { shape = 5, fill = 0, expect = save("clamped.npy", "float", { 0, 2, 0, 4, 0 }) } },
      { x = { shape = 4, values = { -1, 2, -3, 4 } } },
    }
    local spec = other(arrays, { kernel = "clamp_below", "y", "x", global = 4 })
    spec.macros = { "ERROR" }
    assert.is_true(run(spec, { ERROR = "1" }).benchmarks[2].verified) -- the script promises zeros
    spec.reference = "application"
    local results = run(spec, { ERROR = "0,1" })
    assert.is_true(results.benchmarks[1].verified and results.benchmarks[2].verified)
    assert.matches("y: element 1 is %-0.6875 where 0 .* set to %-0.6875", results.failed[1].reason)
    spec.launches[1].kernel, arrays[2].x.values = "add", { 0, 2, 0, 4 }
    assert.is_true(run(spec, { ERROR = "0" }).benchmarks[2].verified)
  end)

  it("searches no larger work-group than its local memory has served, unless told to", function()
    local function groups_timed(bytes, tune)
      local spec = other(
        { { y = { shape = 64 } } },
        { kernel = "through_local", "y", bytes, global = 64, group = 32, exact = true }
      )
      spec.tune = tune
      local path, found = directory .. "/search", {}
      support.write(path .. ".lua", script.render(spec))
      support.hmem(
        "tune",
        path .. ".lua",
        "--samples",
        1,
        "--json",
        path .. ".json",
        "--tuning",
        path
      )
      for _, attempt in ipairs(dkjson.decode(support.read(path .. ".json")).problems[1].attempts) do
        found[attempt.values.group] = attempt.time and true
      end
      return found
    end
    assert.same({ [16] = true, [32] = true }, groups_timed(256))
    assert.same({ [16] = true, [32] = true, [64] = true }, groups_timed "4 * group")
    assert.same({ [32] = true, [64] = true }, groups_timed(256, { { group = { 64 } } }))
  end)

  it("finds the few candidates that `where` leaves of a hundred million", function()
    local spec =
      scale { tune = {}, where = "A + B < 3 and C + D < 3 and E + F < 3 and G + H < group" }
    for name in ("ABCDEFGH"):gmatch "." do
      table.insert(spec.tune, { [name] = { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 } })
    end
    local found
    local stored = stub(require "hmem.run.tuned_values", "stored", function(tunable)
      local space = require("hmem.run.search_space").new(tunable)
      found = found or require("hmem.tune.candidates").new(space, math.random).total
    end)
    finally(function()
      stored:revert()
    end)
    run(spec)
    assert.equal(21, found) -- the pairs of G and H whose sum is under 8
  end)

  it("times every run from the first contents, of outputs too", function()
    local arrays = { { todo = { shape = 4 } }, { y = { shape = 4, fill = 1 } } }
    local spec = other(arrays, { kernel = "drain", "todo", "y", global = 4 })
    assert.is_true(run(spec, { group = 2 }, { samples = 3 }).benchmarks[2].verified)
  end)

  it("fails a variant that changes an input", function()
    local spec = other(
      { { calls = { shape = 1, fill = 0 } }, { y = { shape = 1 } } },
      { kernel = "drift", "calls", "y", global = 1 }
    )
    assert.matches("changed calls, which is bound only as const", run(spec).failed[1].reason)
    assert.equal(1, run(scale()).benchmarks[1].checks.inputs)
  end)

  describe("with further inputs", function()
    local function with_inputs(...)
      local spec = scale { also_check = { ... } }
      spec.arrays[2].x.random, spec.n = { min = 0, max = 1 }, { 1024 }
      return spec
    end

    it("fails a variant that is wrong only on one, and names it and its flag", function()
      local negative = { name = "negative values", flag = "--range x=0,1", n = 37 }
      negative.arrays = { x = { random = true } }
      local results = run(with_inputs(negative), { BIAS = "0 * x[i],(x[i] < 0)" })
      local row = results.benchmarks[2]
      assert.same({ true, 2 }, { row.verified, row.checks.further_inputs })
      local reason = "on negative values: y: element .*`hmem new %-%-range x=0,1` rules it out"
      assert.matches(reason, results.failed[1].reason)
    end)

    it("fails a variant that is right only from poisoned outputs", function()
      local lucky = SCALE:gsub("= (factor.-);", "= fmax(y[i], %1);")
      local path = support.write(directory .. "/lucky.cl", lucky)
      local results = run(with_inputs { name = "an odd size", n = 37 }, { source = path })
      assert.matches("on outputs that start as .* is 60000 where", results.failed[1].reason)
    end)

    it("guards the arrays there too", function()
      local path = support.write(directory .. "/loose.cl", (SCALE:gsub(" && i < n", "")))
      local results = run(with_inputs { name = "an odd size", n = 37 }, { source = path })
      assert.matches("on an odd size: a kernel wrote 3 elements past", results.failed[1].reason)
    end)

    it("leaves out those that the original cannot take", function()
      local spec = with_inputs(
        { name = "a short x", n = 37, arrays = { x = { shape = 30 } } },
        { name = "a short y", n = 37, arrays = { y = { shape = 30 } } },
        { name = "NaN", n = 37, arrays = { x = { fill = 0 / 0 } } },
        { name = "an odd size", n = 37 }
      )
      local original = hmem.kernel_scenario(spec).original(1024)
      assert.same(
        { "reads outside x", "writes outside y (in scale)", "writes no finite value" },
        require("hmem.launch.further_inputs").unfit(original, support.device())
      )
      local row = run(spec, { ITEMS = 2 }).benchmarks[2]
      assert.same({ true, 2 }, { row.verified, row.checks.further_inputs })
      assert.matches("not checked on a short x: the original reads outside x", notes(row))
    end)
  end)

  it("verifies nothing by a result with no finite value, and warns of a uniform one", function()
    local function second_row(value)
      local arrays = { { y = { shape = "n" } }, { x = { shape = "n", fill = value } } }
      return run(scale { arrays = arrays }, { group = 4 }).benchmarks[2]
    end
    for _, value in ipairs { math.huge, 0 / 0 } do
      assert.is_false(second_row(value).verified)
      assert.matches("mostly NaN, or no finite value, in y", notes(second_row(value)))
    end
    assert.is_true(second_row(1).verified)
    assert.matches("one value in all of y", notes(second_row(1)))
    assert.not_matches("one value", notes(run(scale(), { group = 4 }).benchmarks[2]))
  end)

  it("applies a tolerance to integers only where it can be meant for them", function()
    local arrays = { { fixed = { shape = 4 } }, { real = { type = "float", shape = 4 } } }
    local spec = other(arrays, { kernel = "fixed_point", "fixed", "real", global = 4 })
    spec.macros = { "ERROR" }
    local function failure(tolerance)
      return run(spec, { ERROR = "1" }, { tolerance = tolerance }).failed[1]
    end
    assert.matches("integers must be equal, unless", failure(1e-3).reason)
    arrays[1].fixed.tolerance = 1e-3
    assert.is_nil(failure())
    arrays[1].fixed.tolerance, spec.launches[1][2] = nil, false
    assert.is_nil(failure(1e-3))
    assert.is_not_nil(failure())
  end)

  it("leaves undecided a half that is some percent off", function()
    local spec = other({ { y = { shape = 4 } } }, { kernel = "halves", "y", global = 4 })
    spec.macros = { "ERROR" }
    local results = run(spec, { ERROR = "0.004f,0.06f,0.1f" })
    assert.same({ true, false }, { results.benchmarks[2].verified, results.benchmarks[3].verified })
    assert.matches("rounding could explain that; %-%-tolerance 0.1", notes(results.benchmarks[3]))
    assert.same({ "0.1f" }, column(results.failed, "ERROR"))
  end)

  it("says that a kernel ran with the work-group that it requires", function()
    local launch = { kernel = "by_fours", "y", global = 16, group = 8 }
    local row = run(other({ { y = { shape = 16 } } }, launch)).benchmarks[1]
    assert.matches("requires a work%-group of 4, and ran with that", notes(row))
    launch.group = 4
    row = run(other({ { y = { shape = 16 } } }, launch)).benchmarks[1]
    assert.not_matches("requires", notes(row))
  end)

  it("keeps the winners of two constant sizes apart", function()
    local function size(spec)
      local found
      local stored = stub(require "hmem.run.tuned_values", "stored", function(tunable)
        found = tunable.size
      end)
      local ran, problem = pcall(run, spec)
      stored:revert()
      assert(ran, problem)
      return found
    end
    assert.equal("n=1000", size(scale()))
    local halo = { kernel = "ones", "y", global = "16 / (group - 2) * group", group = 4 }
    assert.equal("global=32", size(other({ { y = { shape = 32 } } }, halo)))
    assert.equal("n=512", size(scale { n = 512 }))
    assert.equal(
      "global=4",
      size(other({ { y = { shape = 4 } } }, { kernel = "ones", "y", global = 4 }))
    )
  end)

  it("names an original's overrun, and still measures a variant that has none", function()
    if support.device().type ~= "cpu" then
      return pending "a stray write is kept off GPUs"
    end
    local spec = other(
      { { y = { shape = 100 } } },
      { kernel = "ones", "y", global = "100 + SPARE" }
    )
    spec.defines = { SPARE = 200 }
    local results = run(spec, { SPARE = 0 })
    assert.matches("past the end of y", results.failed[1].reason)
    assert.is_true(results.benchmarks[1].verified)
  end)

  it("skips a variant whose result has another length, unless only the total counts", function()
    local arrays = { { sums = { shape = "64 / group" } } }
    local spec = other(arrays, { kernel = "partial", "sums", global = 64, group = 8 })
    local reason = run(spec, { group = 16 }).skipped[1].reason
    assert.matches("sums has 4 elements and the original's 8", reason)
    arrays[1].sums.compare = "sum"
    assert.is_true(run(spec, { group = 16 }).benchmarks[2].verified)
    spec.launches[1].global = "32 + 4 * group"
    arrays[1].sums.shape = 8
    assert.matches("sums: the total is 96.0 where 64.0", run(spec, { group = 16 }).failed[1].reason)
  end)

  it("binds views, NULL, local memory, structs and raw bytes, at an offset", function()
    local count, before, after = support.device().alignment // 4, {}, {}
    for i = 1, 2 * count do
      before[i], after[i] = i, (i == count + 3 or i == count + 4) and i - count + 9 or i
    end
    local arrays = {
      {
        heap = {
          file = save("heap.npy", "float", before),
          expect = save("heap2.npy", "float", after),
        },
      },
      { upper = { view = "heap", offset = 4 * count } },
      { lower = { view = "heap", bytes = 16 } },
    }
    local settings = { count = "group + 1", step = { 0, 2 } }
    local launch = {
      "upper",
      "lower",
      false,
      "4 * group",
      settings,
      { raw_bytes = "0000803f" },
      "9223372036854775809",
    }
    launch.kernel, launch.global, launch.group, launch.offset = "mixed", 2, 2, 2
    local results = run(other(arrays, launch))
    assert.same({}, results.failed)
    assert.is_true(results.benchmarks[1].verified)
  end)

  it("fills and compares images", function()
    local pixels = save("in.npy", "float", { 1, 2, 3, 4, 5, 6, 7, 8 }, { 1, 2, 4 })
    local doubled = save("out.npy", "float", { 2, 4, 6, 8, 10, 12, 14, 16 }, { 1, 2, 4 })
    local arrays = {
      { from = { image = true, type = "float4", shape = { 1, 2 }, file = pixels } },
      { to = { image = true, type = "float4", shape = { 1, 2 }, expect = doubled } },
    }
    local spec = other(arrays, { kernel = "copy_image", "from", "to", {}, global = { 2, 1 } })
    local rows = run(spec, {}).benchmarks
    assert.same({ 1, true }, { #rows, rows[1].verified })
    arrays[2].to.expect = pixels
    assert.matches("to: element %(1, 1%)", run(spec).failed[1].reason)
  end)

  it("takes the script's own check in place of the comparison", function()
    local spec = scale {
      verify = function(arrays, p)
        return arrays.y:matches(arrays.x, { scale = 2 * p.ITEMS })
      end,
    }
    local results = run(spec, { ITEMS = 3 })
    assert.same({ true, 3 }, { results.benchmarks[1].verified, results.failed[1].params.ITEMS })
  end)

  it("lets expressions name the script's variables, which may name each other", function()
    local spec = scale {
      variables = { count = "half * 2", half = "n // 2" },
      launches = { { kernel = "scale", "y", "x", 2, "count", global = "count" } },
    }
    assert.equal(1000, hmem.kernel_scenario(spec).original(1000):resolve().launches[1][4])
    spec.variables.half = "count"
    support.raises("depends on itself", function()
      run(spec)
    end)
  end)

  it("launches a source with sizes of its own", function()
    local fours = SCALE:gsub("ITEMS", "4"):gsub("BIAS;", "BIAS + get_local_size(0) - 5;")
    support.write(directory .. "/fours.cl", (fours:gsub("BIAS %+ (.-);", "(%1);")))
    local spec = scale { variants = { "fours.cl" } }
    assert.equal(1, #run(spec).failed)
    spec.launches[1].variants = { ["fours.cl"] = { global = "n / 4", group = 5 } }
    local rows = run(spec).benchmarks
    assert.same({ "original", true }, { rows[2].params.group, rows[2].verified })
  end)

  it("names the cause of a slip in the table", function()
    for cause, changes in pairs {
      ['no field "lanches"; did you mean launches?'] = { lanches = {} },
      ["needs `launches`"] = { launches = {} },
      ["both `fill` and `random`"] = { arrays = { { y = { shape = 1, fill = 0, random = true } } } },
      ["no earlier plain array"] = { arrays = { { y = { view = "x" } } } },
      ["no nil in it"] = { launches = { { kernel = "scale", "y", nil, 1, global = 1 } } },
      ['write 2 for an integer, or "2.0f"'] = { defines = { ITEMS = 2.0 } },
      ["write 4 for an integer"] = { tune = { { ITEMS = { 1, 2 ^ 2 } } } },
      ["has a meaning already"] = { variables = { ITEMS = 1 } },
      ["did you mean sum?"] = { arrays = { { y = { shape = 1, compare = "sums" } } } },
      ['"z" is changed for "odd", but is no array'] = {
        also_check = { { name = "odd", arrays = { z = {} } } },
      },
      ["no work-group size"] = { tune = { { group = { "big" } } } },
    } do
      support.raises(cause, function()
        hmem.kernel_scenario(scale(changes))
      end)
    end
    for cause, launch in pairs {
      ["names ITEM, which has no value; did you mean ITEMS?"] = { "y", "x", "ITEM", 8, global = 8 },
      ["takes an array's name, not yy"] = { "yy", "x", 2, "n", global = 8 },
      ["takes 4 arguments, and the launch gives 2"] = { "y", "x", global = 8 },
    } do
      launch.kernel = "scale"
      assert.matches(cause, run(scale { launches = { launch } }).failed[1].reason, 1, true)
    end
  end)

  it("is tuned by its work-group size, and then shows the winner as a row", function()
    local path = support.write(directory .. "/scale.lua", script.render(scale { directory = "." }))
    local file = support.directory() .. "/tuning.json"
    local tuned = support.hmem("tune", path, "--tuning", file, "--samples", 1, "--warmup", 0)
    assert.equal(0, tuned.status, tuned.stdout .. tuned.stderr)
    -- Which size is fastest is up to the device, so the stored one is replaced.
    support.write(file, (support.read(file):gsub('"group":[^}]*', '"group":16')))
    local rows = run(scale(), {}, { tuning = file }).benchmarks
    assert.same({ "no", "yes" }, column(rows, "tuned"))
    assert.same({ group = rows[2].params.group }, rows[2].tuning)
    assert.is_true(rows[2].verified)
  end)
end)

describe("a written kernel scenario", function()
  local function read_back(code)
    local environment = { math = math }
    function environment.require()
      return {
        kernel_scenario = function(spec)
          return spec
        end,
      }
    end
    return assert(load(code, "=script", "t", environment))()
  end

  it("gives the same table back, whatever its text and numbers", function()
    local launch =
      { kernel = "k", global = { 1, 2 }, false, 0.1, 2.0, 1e300, -math.huge, math.mininteger }
    for i = #launch + 1, 60 do
      launch[i] = { ["end"] = i, comment = "a field" }
    end
    local spec =
      { source = 'a "b" ]] \\ \n\0\255.cl', defines = { ["F(x)"] = "x" }, launches = { launch } }
    local code = script.render(spec, "two\nlines")
    assert.same(spec, read_back(code))
    assert.equal("float", math.type(read_back(code).launches[1][3]))
    assert.is_nil(code:find(("[^\n]"):rep(101)))
  end)

  it("has a line for each array and launch, under its comment", function()
    local spec =
      { source = "k.cl", arrays = { { y = { shape = "n", type = "int", comment = "why" } } } }
    spec.launches = { { "y", kernel = "k", global = "n" } }
    local expected = [[
return require("hmem").kernel_scenario {
  source = "k.cl",
  arrays = {
    -- why
    { y = { type = "int", shape = "n" } },
  },
  launches = {
    { kernel = "k", "y", global = "n" },
  },
}
]]
    assert.equal(expected, script.render(spec))
  end)
end)
