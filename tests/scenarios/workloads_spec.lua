-- The scenarios that compare memory models. Each checks its own result, so a verified row is the
-- proof; the checks themselves are held against plain Lua here.
local core = require "hmem.core"
local histogram_plans = require "lib.histogram_plans"
local histogram_samples = require "lib.histogram_samples"
local hmem = require "hmem"
local support = require "tests.support"

local dev = support.device()
local KINDS = dev.memory_kinds

---Runs a scenario, and requires exactly `count` rows, all verified.
local function rows_of(scenario, count, axes, set)
  local results = support.quick_run(scenario, axes, set)
  assert.same({}, results.skipped)
  assert.equal(count, #results.benchmarks)
  for _, row in ipairs(results.benchmarks) do
    assert.is_true(row.verified, row.name)
  end
  return results.benchmarks, results
end

describe("triad", function()
  it("is right in every memory kind, and reports the upload apart", function()
    local rows = rows_of("triad", 2 * #KINDS, { n = 4099, memory = KINDS })
    for _, row in ipairs(rows) do
      assert.equal(12 * 4099, row.bytes)
      assert.is_number(row.transfer_time)
    end
  end)

  it("is right on both sides of a whole vector and of a whole group", function()
    local sizes = { 1, 3, 4, 15, 16, 17, 1024, 1025, 4095, 4096, 4097 }
    local axes = { n = sizes, type = { "float", "uchar" }, kernel = "tuned", memory = "buffer" }
    rows_of("triad", 2 * #sizes, axes)
  end)
end)

describe("histogram", function()
  local function axes(changes)
    local given =
      { n = 40009, type = "uint", input = "uniform", kernel = "tuned", memory = "buffer" }
    for name, values in pairs(changes) do
      given[name] = values
    end
    return given
  end

  local function npy(type, values, shape)
    local path = support.directory() .. "/data.npy"
    dev:array(type, shape or #values, "host"):write(values):save(path)
    return path
  end

  it("counts exactly with each kernel, on each input", function()
    rows_of("histogram", 18, axes { kernel = "all", input = "all", n = { 1, 40009 } })
  end)

  it("works in every memory kind", function()
    rows_of("histogram", #KINDS, axes { memory = KINDS })
  end)

  it("takes more bins than local memory holds", function()
    rows_of("histogram", 2, axes { bins = 65521, kernel = { "local", "tuned" } })
  end)

  ---Replaces a function until `restore` is closed.
  local function replace(owner, name, replacement)
    local real = owner[name]
    owner[name] = function(...)
      return replacement(real, ...)
    end
    return setmetatable({}, {
      __close = function()
        owner[name] = real
      end,
    })
  end

  local function as_on_a_gpu()
    return replace(histogram_plans, "tuned_kernel", function()
      return "gpu"
    end)
  end

  it("has a GPU shape that is right on any device", function()
    local _ <close> = as_on_a_gpu()
    rows_of("histogram", 2, axes { n = { 5, 100003 }, type = "uchar", bins = 300 })
    rows_of("histogram", 1, axes { n = 100003, bins = 65521 })
  end)

  it("takes a smaller shape where the driver refuses a work-group or local memory", function()
    local most_items, most_counters = 256, math.huge
    local _ <close> = as_on_a_gpu()
    local _ <close> = replace(core.methods.kernel, "launch", function(launch, kernel, range)
      if kernel.name == "histogram" and range.group[1] > most_items then
        core.raise("unsupported", "the work-group is refused")
      end
      return launch(kernel, range)
    end)
    local _ <close> = replace(core.methods.device, "program", function(build, device, spec)
      local defines = spec.defines or {}
      assert(
        (defines.WINDOW or 0) * (defines.COPIES or 1) <= most_counters,
        "local memory is refused"
      )
      return build(device, spec)
    end)
    local function notes(changes)
      local row = rows_of("histogram", 1, axes(changes))[1]
      return table.concat(row.notes), row
    end
    local note, row = notes {}
    assert.matches("refused the usual shape; this one keeps to groups of 256 ", note)
    assert.equal(256, row.tuning.GROUP)
    most_counters = 4096
    assert.matches("and 16 KiB of local memory", (notes { kernel = "local", bins = 5000 }))
    most_items = 32
    local skipped = support.quick_run("histogram", axes { kernel = "global" }).skipped
    assert.equal("the work-group is refused", skipped[1].reason)
  end)

  it("builds a kernel with a mistake in it only once", function()
    local builds = 0
    local _ <close> = replace(core.methods.device, "program", function(build, device, spec)
      builds = builds + (spec.file == "global.cl" and 1 or 0)
      return build(device, spec.file == "global.cl" and { source = "kernel void typo(" } or spec)
    end)
    local results = hmem.run("histogram", { axes = axes { kernel = "global" }, samples = 1 })
    assert.matches("failed to build", results.failed[1].reason)
    assert.equal(1, builds)
  end)

  it("makes inputs that are what their names say", function()
    local function share_of_fullest_bin(input)
      local p = { n = 10000, bins = 256, type = "uint", input = input, memory = "buffer" }
      return histogram_samples.generate(dev, p):tally(256):summary().max / p.n
    end
    assert.is_true(share_of_fullest_bin "uniform" < 0.01)
    assert.near(0.22, share_of_fullest_bin "skewed", 0.05)
    assert.equal(1, share_of_fullest_bin "equal")
  end)

  it("counts a user's file, of any shape and integer type", function()
    math.randomseed(3)
    local values, expected = {}, {}
    for bin = 1, 256 do
      expected[bin] = 0
    end
    for i = 1, 600 do
      values[i] = math.random(0, 255)
      expected[values[i] + 1] = expected[values[i] + 1] + 1
    end
    local set = { data = npy("long", values, { 20, 30 }), out = support.directory() .. "/h.npy" }
    local rows = rows_of("histogram", 3, { memory = "buffer" }, set)
    assert.same({ 600, "file" }, { rows[1].params.n, rows[1].params.input })
    assert.same(expected, dev:load(set.out):read())
  end)

  it("counts nothing in an empty file", function()
    local set = { data = npy("int", {}), out = support.directory() .. "/h.npy" }
    rows_of("histogram", 3, { memory = "buffer" }, set)
    assert.is_true(dev:load(set.out):matches(0))
  end)

  it("refuses a value outside the bins, and leaves the output as it was", function()
    local out = support.file("h.npy", "earlier")
    for cause, data in pairs {
      ["sample 2 is 256, outside the bins 0 to 255"] = npy("int", { 1, 256 }),
      ["holds -1"] = npy("int", { 1, -1 }),
      ["holds 4294967297"] = npy("long", { (1 << 32) + 1 }),
      ["holds 0.5"] = npy("float", { 0.5 }),
    } do
      local run = support.hmem("histogram", "--set", "data=" .. data, "--set", "out=" .. out)
      assert.equal(2, run.status)
      assert.matches(cause, run.stderr, 1, true)
    end
    assert.equal("earlier", support.read(out))
  end)

  it("refuses an output that is its data or cannot be written, before it measures", function()
    local data = npy("int", { 1, 2 })
    for cause, out in pairs { ["would overwrite an input"] = data, ["cannot write"] = data .. "/h" } do
      local run = support.hmem("histogram", "--set", "data=" .. data, "--set", "out=" .. out)
      assert.equal(2, run.status)
      assert.matches(cause, run.stderr, 1, true)
      assert.not_matches("baseline", run.stdout)
    end
  end)
end)

describe("transfers", function()
  it("delivers the data each way, by every route, to old and new memory", function()
    local routes = { "pageable", "mapped", table.unpack(KINDS) }
    local axes = { bytes = 4100, memory = routes, touch = { "repeat", "first" } }
    for _, row in ipairs(rows_of("transfers", 4 * #routes, axes)) do
      assert.is_number(row.figures.copy)
    end
  end)

  it("prefetches only what is used in place", function()
    rows_of("transfers", 2, { bytes = 4100, memory = { "pinned", "mapped" }, touch = "prefetch" })
  end)
end)

describe("end_to_end", function()
  it("reads back the effect of every launch, in every memory kind", function()
    local axes = { n = 1001, touched = { 0.001, 1 }, launches = { 1, 3 }, memory = KINDS }
    local _, results = rows_of("end_to_end", 4 * #KINDS, axes)
    assert.matches("^Fastest memory", results.findings[1].text)
  end)
end)

describe("pointers", function()
  it("gets the host's sums, by pointers in shared memory and by indices elsewhere", function()
    local axes = { n = { 1, 1000 }, walks = 100, memory = KINDS }
    for _, row in ipairs(rows_of("pointers", 8 * #KINDS, axes)) do
      local shared = row.params.memory:find "svm" or row.params.memory:find "usm"
      assert.equal(shared and "pointers" or "indices", row.figures.links)
      assert.equal(shared and "nil" or "number", type(row.figures.flatten))
    end
  end)

  ---Each node as { left, right, key, value }, by its index.
  local function flattened(structure, n)
    local pool <close> = dev:array("uchar", 24 * n, "host"):map "rw"
    local flat <close> = dev:array("uint4", n, "host"):map "rw"
    hmem.linked_nodes.link(pool, structure)
    hmem.linked_nodes.flatten(pool, flat)
    local nodes = {}
    for i = 1, n do
      nodes[i - 1] = flat:get(i)
    end
    return nodes
  end

  it("links one cycle through all nodes, and a search tree of all keys", function()
    for _, n in ipairs { 1, 2, 3, 10, 257 } do
      local list, at = flattened("list", n), 0
      for _ = 1, n do
        assert.equal((list[at][3] + 1) % n, list[list[at][1]][3])
        at = list[at][1]
      end
      assert.equal(0, at)

      local tree, visited = flattened("tree", n), 0
      local function visit(node)
        if node then
          visit(tree[node[1]])
          assert.equal(visited, node[3])
          visited = visited + 1
          visit(tree[node[2]])
        end
      end
      visit(tree[0])
      assert.equal(n, visited)
    end
  end)

  it("keeps the host within its arrays, whatever they hold", function()
    local pool <close> = dev:array("uchar", 240, "host"):random(1):map "r"
    local queries <close> = dev:array("uint", 1, "host"):fill(10):map "rw"
    hmem.linked_nodes.walk(pool, "list", queries, 32)
    assert.equal(0, queries[1])
    support.raises("10 records of 16 bytes", function()
      hmem.linked_nodes.flatten(pool, queries)
    end)
  end)
end)

describe("pipeline", function()
  it("gets the serial result from each graph, on any queues, in any memory", function()
    local queues = { 1, 3, dev:supports "out_of_order" and "out_of_order" or nil }
    local memory = { "mixed", table.unpack(KINDS) }
    rows_of(
      "pipeline",
      3 * #queues * #memory,
      { n = 1001, rounds = 3, queues = queues, memory = memory }
    )
  end)
end)

describe("what the scenarios take from the API", function()
  it("gives the right values", function()
    assert.same({ 1, 0, 2 }, dev:array("int", 3):write({ 2, 0, 2 }):tally(3):read())
    assert.same(
      { 4, 3, 2.5 },
      { hmem.divide_up(10, 3), hmem.divide_up(9, 3), hmem.median { 4, 1 } }
    )
    assert.same({ false, "powers of two from 2^1 to 2^3" }, { hmem.powers_of_two(1, 3)(6) })
    assert.is_true((hmem.powers_of_two(1, 3)(8)))
  end)

  it("names the script's line and the cause of a misuse", function()
    local ints, reals = dev:array("int", 1):fill(0), dev:array("float", 1):fill(0)
    for cause, action in pairs {
      ["value 1 of the list"] = function()
        hmem.median {}
      end,
      ["at least 1"] = function()
        hmem.divide_up(1, 0)
      end,
      ["counts integers"] = function()
        reals:tally(4)
      end,
      ["one or more"] = function()
        ints:tally(0)
      end,
    } do
      support.raises(cause, action)
    end
  end)
end)
