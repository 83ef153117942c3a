local support = require "tests.support"

describe("gemm_sweep", function()
  local dev = support.device()

  local function saved(name, type, shape, values)
    local path = support.directory() .. "/" .. name
    local array = dev:array(type, shape, "host")
    array:write(values):save(path)
    return path
  end

  local A, B, PRODUCT = { 1, 2, 3, 4, 5, 6 }, { 7, 8, 9, 10, 11, 12 }, { 58, 64, 139, 154 }

  it("verifies every kernel in every memory kind", function()
    local results = support.quick_run("gemm_sweep", { n = "67,16X70x5" })
    assert.is_true(#results.benchmarks + #results.skipped >= 2 * 3 * 2)
    assert.equal(
      "gemm_sweep/n:67/kernel:naive/memory:buffer/type:float/input:uniform",
      results.benchmarks[1].name
    )
    for _, row in ipairs(results.benchmarks) do
      assert.is_true(row.verified)
      assert.equal(row.params.n == 67 and 2 * 67 ^ 3 or 2 * 16 * 70 * 5, row.flops)
      assert.is_true(row.figures.error > 0 and row.figures.error < 1e-6)
    end
  end)

  it("draws each distribution", function()
    local axes = { n = 67, kernel = "tuned", memory = "buffer", input = "all" }
    assert.equal(9, #support.quick_run("gemm_sweep", axes).benchmarks)
  end)

  it("draws realistic inputs that are what their names say, in either layout", function()
    local function lines_of(input, transpose)
      local p = { n = "3x2x4", input = input, transpose = transpose }
      local _, a = require("hmem.gemm").operands({ device = dev, set = {} }, p)
      local lines = { {}, {}, {} }
      for i, value in ipairs(a:read()) do
        table.insert(lines[transpose == "nn" and (i - 1) // 4 + 1 or (i - 1) % 3 + 1], value)
      end
      return lines
    end
    for _, transpose in ipairs { "nn", "tn" } do
      local weights = lines_of("softmax", transpose)[2]
      assert.near(1, weights[1] + weights[2] + weights[3] + weights[4], 1e-6)
      local gaussian = lines_of("gaussian", transpose)
      assert.same({ 1, gaussian[3][1] }, { gaussian[2][2], gaussian[1][3] })
      assert.near(1e6, lines_of("heavy_diagonal", transpose)[3][3], 10)
      local second = lines_of("triangular", transpose)[2]
      assert.same({ true, 0, 0 }, { second[2] ~= 0, second[3], second[4] })
    end
  end)

  it("runs auto on transposes and batches", function()
    local axes = { n = "9x70x5", kernel = "auto", memory = "buffer", transpose = "tt", batch = 3 }
    local row = support.quick_run("gemm_sweep", axes).benchmarks[1]
    assert.same({ true, 2 * 3 * 9 * 70 * 5 }, { row.verified, row.flops })
    assert.matches("/transpose:tt/batch:3$", row.name)
  end)

  it("multiplies files, in float only if both hold floats of at most 32 bits", function()
    for _, types in ipairs {
      { "float", "half", "float" },
      { "float", "double", "double" },
      { "uchar", "long", "double" },
    } do
      if types[3] == "float" or dev:supports "double" then
        local set =
          { a = saved("a.npy", types[1], { 2, 3 }, A), b = saved("b.npy", types[2], { 3, 2 }, B) }
        set.out = support.directory() .. "/c.npy"
        local row = support.quick_run("gemm_sweep", { kernel = "naive" }, set).benchmarks[1]
        assert.same({ "2x2x3", "files" }, { row.params.n, row.params.input })
        local c = dev:load(set.out)
        assert.same({ types[3], { 2, 2 }, PRODUCT }, { c.type, c.shape, c:read() })
      end
    end
  end)

  it("multiplies raw binary of a given size and type", function()
    local set = { a = saved("a.bin", "float", 6, A), b = saved("b.bin", "float", 6, B) }
    set.out = support.directory() .. "/c.npy"
    support.quick_run("gemm_sweep", { n = "2x2x3", type = "float", kernel = "naive" }, set)
    assert.same(PRODUCT, dev:load(set.out):read())
  end)

  it("exits 2 on bad input, and names the cause", function()
    local a, b = saved("a.npy", "float", { 2, 3 }, A), saved("b.npy", "float", { 3, 2 }, B)
    local function files(left, right, ...)
      return { "--set", "a=" .. left, "--set", "b=" .. right, ... }
    end
    for cause, arguments in pairs {
      ["shapes do not match"] = files(a, a),
      ["a matrix has two sides"] = files(a, saved("vector.npy", "float", 6, B)),
      ["truncated"] = files(a, support.file("cut.npy", support.read(b):sub(1, -3))),
      ["for raw binary, give -a n="] = files(a, saved("b.bin", "float", 6, B)),
      ["its shape is (2, 3)"] = files(a, b, "-a", "n=64"),
      ["cannot write"] = files(a, b, "--set", "out=" .. b .. "/c.npy"),
      ["would overwrite an input"] = files(a, b, "--set", "out=" .. b),
      ["asks for random matrices"] = files(a, b, "-a", "input=normal"),
      ["give both matrices"] = { "--set", "a=" .. a },
      ["MxNxK"] = { "-a", "n=4x0x4" },
    } do
      local run = support.hmem("gemm_sweep", table.unpack(arguments))
      assert.equal(2, run.status, cause)
      assert.matches(cause, run.stderr, 1, true)
    end
  end)

  it("runs its own kernels, whatever lies beside the script", function()
    local directory = support.directory()
    assert(require("hmem.core").make_directory(directory .. "/gemm"))
    support.write(directory .. "/gemm/naive.cl", "#error the user's file")
    local script = support.write(directory .. "/sweep.lua", support.read "scenarios/gemm_sweep.lua")
    local run = support.results(script, "-a", "kernel=naive", "-a", "n=8", "-a", "memory=buffer")
    assert.is_true(run.results.benchmarks[1].verified)
  end)

  it("fails a wrong product, with no time and no output", function()
    local directory = support.directory()
    local wrong = support.read("scenarios/gemm_sweep.lua"):gsub("plan:launch%(%)", "c:fill(51)")
    local script = support.write(directory .. "/sweep.lua", wrong)
    local a, b = saved("a.npy", "float", { 2, 3 }, A), saved("b.npy", "float", { 3, 2 }, B)
    local out = directory .. "/c.npy"
    local run = support.results(
      script,
      "-a",
      "kernel=naive",
      "--set",
      "a=" .. a,
      "--set",
      "b=" .. b,
      "--set",
      "out=" .. out
    )
    assert.equal(1, run.status)
    assert.same({}, run.results.benchmarks)
    assert.matches("row 1, column 1 is 51 where 58 was expected", run.results.failed[1].reason)
    assert.is_nil(support.read(out))
  end)
end)
