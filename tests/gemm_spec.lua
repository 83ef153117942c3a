local gemm = require "hmem.gemm"
local gpu = require "hmem.gemm.gpu"
local operands = require "hmem.gemm.operands"
local support = require "tests.support"
local tensor = require "hmem.gemm.tensor"

local dev = support.device()

local function matrices(m, n, k, type, recipe)
  type = type or "float"
  local a = dev:array(type, { m, k }):random(1, recipe)
  return dev:array(type, { m, n }):fill(0 / 0), a, dev:array(type, { k, n }):random(2, recipe)
end

-- Plans with a given planner and, if there is one, shape. Returns the launches and the path.
local function multiply(planner, shape, c, a, b, ...)
  local problem = operands.problem(c, a, b)
  function problem.tuned(spec)
    assert.is_true(spec.where(shape or spec.default))
    return shape or spec.default
  end
  local launches, describe_path = planner(problem, ...)
  require("hmem").sequence(launches):run(#launches)
  return launches, describe_path and describe_path()
end

local function assert_product(c, a, b)
  local right, why, error = gemm.check(c, a, b, { random = true })
  assert(right, ("%dx%dx%d: %s"):format(c.shape[1], c.shape[2], a.shape[2], why))
  return error
end

local function shape_of(names, values)
  local shape = {}
  for i, name in ipairs(names) do
    shape[name] = values[i]
  end
  return shape
end

local function gpu_shape(values, parts)
  local shape = shape_of({ "TILE_M", "TILE_N", "TILE_K", "ITEM_M", "ITEM_N", "SLICES" }, values)
  shape.PARTS = parts or 1
  return shape
end

-- Edges of tiles and seeded sizes. n or k is odd, so that one program serves them all.
local ODD_SIZES = { { 1, 1, 1 }, { 1, 131, 67 }, { 131, 1, 3 }, { 16, 500, 65 }, { 7, 67, 1031 } }
math.randomseed(2)
for _ = 1, 8 do
  table.insert(ODD_SIZES, { math.random(140), math.random(140), 2 * math.random(70) + 1 })
end

describe("a GEMM kernel", function()
  it("gives a product that is known by hand", function()
    local a = dev:array("float", { 2, 3 }):write { 1, 2, 3, 4, 5, 6 }
    local b = dev:array("float", { 3, 2 }):write { 7, 8, 9, 10, 11, 12 }
    for _, kernel in ipairs { "naive", "tiled", "tuned" } do
      local c = dev:array("float", { 2, 2 }):fill(-1)
      gemm.plan(kernel, c, a, b):launch(2)
      assert.same({ 58, 64, 139, 154 }, c:read())
    end
  end)

  for _, kernel in ipairs { "naive", "tiled", "tuned" } do
    it(kernel .. " is right at every size", function()
      for _, size in ipairs(ODD_SIZES) do
        local c, a, b = matrices(table.unpack(size))
        gemm.plan(kernel, c, a, b):launch()
        assert_product(c, a, b)
      end
    end)
  end

  it("multiplies doubles", function()
    if not dev:supports "double" then
      return pending "the device lacks double precision"
    end
    local c, a, b = matrices(67, 301, 531, "double")
    gemm.plan("tuned", c, a, b):launch()
    assert.is_true(assert_product(c, a, b) < 1e-15)
  end)

  it("refuses arrays that form no product", function()
    local c, a, b = matrices(2, 3, 4)
    local ints = dev:array("int", { 4, 3 })
    for cause, arguments in pairs {
      ["4x3 times 2x4 does not give 2x3"] = { "tuned", c, b, a },
      ["all float or all double"] = { "tuned", c, a, ints },
      ["two sides"] = { "tuned", c, dev:array("float", 8), b },
      ["did you mean tuned"] = { "tunde", c, a, b },
    } do
      support.raises(cause, function()
        gemm.plan(table.unpack(arguments))
      end)
    end
  end)
end)

describe("the GPU shape of tuned", function()
  -- A CPU takes seconds to build each, so there the smallest stands for them all.
  local shapes = dev.type == "gpu" and gpu.SHAPES or { gpu.SHAPES[#gpu.SHAPES] }

  it("is right at every size, with whole and split sums", function()
    for _, values in ipairs(shapes) do
      for i, size in ipairs(ODD_SIZES) do
        local c, a, b = matrices(table.unpack(size))
        local shape = gpu_shape(values, i % 2 == 0 and 1 or 4)
        if gpu.fits(operands.problem(c, a, b), shape) then
          multiply(gpu.plan, shape, c, a, b)
          assert_product(c, a, b)
        end
      end
    end
  end)

  it("is right with vector accesses", function()
    for _, values in ipairs(dev.type == "gpu" and gpu.SHAPES or { { 32, 32, 8, 4, 4, 1 } }) do
      for _, size in ipairs { { 1, 4, 4 }, { 261, 132, 76 } } do
        local c, a, b = matrices(table.unpack(size))
        if gpu.fits(operands.problem(c, a, b), gpu_shape(values)) then
          multiply(gpu.plan, gpu_shape(values), c, a, b)
          assert_product(c, a, b)
        end
      end
    end
  end)

  it("gives a thin fringe its own launches", function()
    local hopper = { compute_units = 132, local_bytes = 48 << 10, max_group = 1024 }
    local function cover(side)
      local problem = { device = hopper, m = side, n = side, k = side, element_size = 4 }
      return gpu.cover(problem, 128, 128, function(body)
        return gpu.waves(problem, body, 128, 128, 1) * 128 * 128 * side
      end)
    end
    assert.same({}, cover(4095).fringes)
    local over = cover(4097)
    assert.same({ top = 0, left = 0, height = 4096, width = 4096 }, over.body)
    assert.same({ top = 4096, left = 0, height = 1, width = 4097 }, over.fringes[1].region)
    assert.same({ top = 0, left = 4096, height = 4097, width = 1 }, over.fringes[2].region)
  end)

  it("writes a fringe, and nothing else", function()
    for _, parts in ipairs { 1, 3 } do
      local c, a, b = matrices(19, 21, 99)
      local region = { top = 16, left = 4, height = 3, width = 17 }
      local fringe = { region = region, shape = gpu_shape(gpu.SHAPES[#gpu.SHAPES], parts) }
      multiply(function(problem)
        local launches = {}
        gpu.add_fringes(launches, problem, { fringes = { fringe } })
        return launches
      end, nil, c:fill(7), a:fill(1), b:fill(2))
      for i, value in ipairs(c:read()) do
        assert.equal((i - 1) // 21 >= 16 and (i - 1) % 21 >= 4 and 198 or 7, value)
      end
    end
  end)
end)

describe("tensor", function()
  if not tensor.runs_on(dev) then
    it("is skipped, with the reason", function()
      local results = support.quick_run("gemm_sweep", { n = 8, kernel = "tensor" })
      assert.same({}, results.benchmarks)
      assert.matches("needs an NVIDIA GPU", results.skipped[1].reason)
    end)
    return
  end

  local function path_of(c, a, b)
    local _, path = multiply(tensor.plan, nil, c, a, b)
    assert_product(c, a, b)
    return path
  end

  for _, family in ipairs(dev.compute_capability == 90 and { "wgmma", "mma" } or { "mma" }) do
    it("is right at every size with " .. family, function()
      for _, values in ipairs(tensor.SHAPES[family]) do
        local shape = shape_of({ "WARPS", "BLOCKS", "TILE_N", "DEPTH", "STAGES" }, values)
        for _, size in ipairs { { 2100, 300, 777 }, table.unpack(ODD_SIZES) } do
          local c, a, b = matrices(table.unpack(size))
          local _, path = multiply(tensor.plan, shape, c, a, b, family)
          assert.is_true(assert_product(c, a, b) < 4e-7)
          assert.matches(size[3] < 32 and "fell back" or "ran on tensor cores", path)
        end
      end
    end)
  end

  it("scales lines of any magnitude", function()
    local c, a, b = matrices(70, 71, 65)
    local rows, columns = a:read(), b:read()
    for i = 1, #rows do
      rows[i] = rows[i] * 2.0 ^ (100 - (i - 1) // 65 * 3)
    end
    for i = 1, #columns do
      columns[i] = (i - 1) % 71 == 5 and 0 or columns[i] * 2.0 ^ (20 - (i - 1) % 71)
    end
    assert.equal("ran on tensor cores", path_of(c, a:write(rows), b:write(columns)))
  end)

  it("falls back where a line's range would cost accuracy", function()
    local wide = { distribution = "log_uniform", min = 2 ^ -40, max = 2 ^ 40, signed = true }
    assert.matches("every tile fell back", path_of(matrices(70, 71, 65, "float", wide)))

    -- One tiny element is harmless in a dense product, but not when it is picked out alone.
    local c, a, b = matrices(65, 65, 65)
    a:write({ 1.2345678e-12 }, 1)
    assert.equal("ran on tensor cores", path_of(c, a, b))
    b:fill(0):write({ 1 }, 1)
    assert.matches("1 of %d+ tiles fell back", path_of(c, a, b))
    assert.equal(a:read()[1], c:read()[1])
  end)

  it("keeps Inf and NaN where fp32 puts them", function()
    local c, a, b = matrices(200, 201, 65, "float", { min = 0.5, max = 1 })
    a:write({ math.huge }, 1)
    b:write({ 0 / 0 }, 201)
    assert.matches("fell back", path_of(c, a, b))
    local values = c:read()
    assert.equal(math.huge, values[1])
    assert.is_true(values[#values] ~= values[#values])
  end)
end)
