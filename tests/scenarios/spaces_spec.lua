-- The memory-space scenarios, at their smallest sizes. Each row is checked by its reference kernel.
local hmem = require "hmem"
local references = require "lib.references"
local support = require "tests.support"

local dev = support.device()

---Runs a scenario, and checks that each of `count` cases is verified or skipped for what it lacks.
local function run(name, count, axes)
  local results = support.quick_run(name, axes)
  assert.equal(count, #results.benchmarks + #results.skipped)
  assert.is_true(#results.benchmarks > #results.skipped)
  for _, row in ipairs(results.benchmarks) do
    assert.is_true(row.verified)
  end
  for _, case in ipairs(results.skipped) do
    assert.matches("the device", case.reason)
  end
  assert.is_not_nil(results.findings[1])
  return results
end

---The variant of each experiment's baseline.
local function baselines(results)
  local variants = {}
  for _, row in ipairs(results.benchmarks) do
    assert.is_true(row.is_baseline or row.vs_baseline ~= nil)
    variants[#variants + 1] = row.is_baseline and row.params.variant or nil
  end
  return variants
end

describe("the scenario", function()
  it("latency ends where its chain does, at any size", function()
    run("latency", 3, { size = { 1024, 4096, 100000 }, loads = 1001 })
  end)

  it("bandwidth moves its traffic, whatever the working set", function()
    local axes =
      { size = { 1024, 1 << 16 }, width = 4, load = "restrict,bypass", traffic = 1 << 18 }
    for _, row in ipairs(run("bandwidth", 10, axes).benchmarks) do
      assert.equal(row.params.op == "copy" and 1 << 19 or 1 << 18, row.bytes)
    end
    run("bandwidth", 1, { op = "read", size = 1 << 22, width = 1, load = "plain", traffic = 1024 })
  end)

  it("coalescing has a baseline for each experiment", function()
    assert.same({ 1, 0, "soa", "padded" }, baselines(run("coalescing", 15, { n = 1 << 13 })))
  end)

  it("coalescing takes other strides, and gives them to no experiment of words", function()
    local results = run("coalescing", 4, { n = 1 << 13, variant = "1,3" })
    assert.same({ experiment = "offset", variant = 3, n = 1 << 13 }, results.benchmarks[4].params)
    assert.matches("^Strides, in words: ", results.findings[1].text)
    assert.equal(2, support.hmem("coalescing", "-a", "variant=-1").status)
    assert.equal(2, support.hmem("coalescing", "-a", "n=10000").status)
  end)

  it("local_memory runs every experiment", function()
    local results = run("local_memory", 20, { n = 1 << 15 })
    assert.same({ "global", "padded", 1, "none", 1 }, baselines(results))
  end)

  it("registers gets one answer from registers and from memory", function()
    run("registers", 3, { n = 128, experiment = "values,indexing", variant = "32,static,dynamic" })
  end)

  it("constant reads its table from every space", function()
    local results = support.quick_run("constant", { n = 256, reads = "divergent" })
    assert.equal(5, #results.benchmarks + #results.skipped)
    assert.equal("program_global", (results.skipped[1] or results.benchmarks[5]).params.space)
  end)

  it("images agrees with its buffers", function()
    run("images", 7, { n = 32 })
  end)

  it("work_groups takes any shape, and skips one that does not fit", function()
    run("work_groups", 2, { n = 16, group = "auto,8x2" })
    local skipped = support.quick_run("work_groups", { n = 16, group = "3x1" }).skipped
    assert.matches("does not divide", skipped[1].reason)
  end)
end)

describe("the check of a memory-space scenario", function()
  it("draws inputs that follow the seed and do not repeat", function()
    local seen, distinct = {}, 0
    for _, word in ipairs(references.random_words(dev, 1024):read()) do
      distinct, seen[word] = distinct + (seen[word] and 0 or 1), true
    end
    assert.equal(1024, distinct)
    local summary = references.random_reals(dev, 4096, 1):summary()
    assert.near(0.5, summary.sum / 4096, 0.03)
    assert.is_false(
      (references.random_reals(dev, 64, 1):matches(references.random_reals(dev, 64, 2)))
    )
  end)

  it("has references that agree with the host", function()
    local input = references.random_words(dev, 2048)
    local words = input:read()
    local function check(expected, ...)
      local name, count = ...
      assert(
        references.run(name, dev:array("uint", count), input, select(3, ...)):matches(expected)
      )
    end
    check(function(i)
      return words[(i - 1) % 2 * 1024 + (i - 1) // 2 + 1]
    end, "transposed", 2048)
    check(function(i)
      return words[(i - 1) % 64 * 32 + (i - 1) // 64 + 1]
    end, "gathered", 2048, 32, 0)
    check(function(i)
      return (words[2 * i - 1] + words[2 * i]) & 0xffffffff
    end, "block_sums", 1024, 2)
  end)

  it("fails a kernel that leaves out part of its work", function()
    local results = hmem.run(hmem.scenario {
      name = "short",
      run = function(case)
        local input, output = references.random_words(dev, 128), dev:array("uint", 128)
        local copied = dev:program({ file = "references.cl" }):kernel("copied"):bind(output, input)
        case:measure {
          outputs = { output },
          launch = function()
            copied:launch { global = 64, group = 64 }
          end,
          verify = references.check(output, { "copied", input }),
        }
      end,
    })
    assert.matches("wrong result: element 65 .* 64 values are wrong", results.failed[1].reason)
  end)
end)
