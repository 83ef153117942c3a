local gemm = require "hmem.gemm"
local support = require "tests.support"

local dev = support.device()

local function matrices(m, n, k, type)
  type = type or "float"
  local a = dev:array(type, { m, k }):random(1)
  return dev:array(type, { m, n }):fill(0 / 0), a, dev:array(type, { k, n }):random(2)
end

describe("gemm.check", function()
  local function product(...)
    local c, a, b = matrices(...)
    gemm.plan("tuned", c, a, b):launch()
    return c, a, b
  end

  it("names any one element that is slightly wrong, in rows that it only screens", function()
    local c, a, b = product(530, 521, 515)
    local values = c:read()
    for _, wrong in ipairs { 0.02, 0 / 0, math.huge } do
      local row, column = math.random(529), math.random(521)
      local at = (row - 1) * 521 + column
      c:write({ values[at] + wrong }, at)
      local right, why = gemm.check(c, a, b, { rows = 1 })
      assert.is_false(right)
      assert.matches(("row %d, column %d is"):format(row, column), why)
      c:write({ values[at] }, at)
    end
    assert.is_true(gemm.check(c, a, b, { rows = 1 }))
  end)

  it("reports the error relative to |a|·|b|", function()
    local a = dev:array("float", { 1, 2 }):write { 1, -1 }
    local b = dev:array("float", { 2, 1 }):write { 4, 4 }
    local c = dev:array("float", { 1, 1 }):fill(2 ^ -20)
    assert.same({ true, nil, 2 ^ -23 }, { gemm.check(c, a, b) })
    assert.is_false((gemm.check(c, a, b, { tolerance = 2 ^ -24 })))
  end)

  it("accepts the Inf, NaN, overflow and underflow that the inputs cause", function()
    for _, special in ipairs { math.huge, 0 / 0, 3e38, 1e-44 } do
      local c, a, b = matrices(3, 67, 5)
      a:write({ special, special, special }, 1)
      gemm.plan("tuned", c, a, b):launch()
      assert.is_true(gemm.check(c, a, b, { rows = 1 }))
      assert.is_false((gemm.check(c:write({ 100 }, 2), a, b, { rows = 1 })))
    end
  end)

  it("tells a wrong answer from rounding in a long sum", function()
    local c, a, b = product(16, 16, 131072)
    assert.is_true(gemm.check(c, a, b))
    assert.is_false((gemm.check(c:fill(0), a, b)))

    c, a, b = matrices(1, 1, 1 << 22)
    gemm.plan("naive", c, a, b):launch()
    assert.is_true(gemm.check(c, a, b))
    assert.is_false((gemm.check(c:fill(1.5 * c:read()[1]), a, b)))
  end)

  it("allows rounding errors that all lean one way", function()
    for _, kernel in ipairs { "naive", "tuned" } do
      local c, a, b = matrices(3, 5, 16384)
      gemm.plan(kernel, c, a:fill(0.1), b:fill(1)):launch()
      assert.is_true(gemm.check(c, a, b))
      assert.is_false((gemm.check(c:fill(1638.4 * 1.01), a, b)))
    end
  end)

  it("allows any order of adding", function()
    local function float(value)
      return (("f"):unpack(("f"):pack(value)))
    end
    local count = 8192
    for name, term in pairs {
      ["alternating signs"] = function(i)
        return i % 2 == 0 and 0.7 or -0.3
      end,
      ["a large last term"] = function(i)
        return i == count and 1e4 or 4e-4
      end,
      ["up and down"] = function(i)
        return i <= count / 2 and 0.1 or -0.09
      end,
    } do
      local c, a, b = matrices(1, 1, count)
      local terms = {}
      for i = 1, count do
        terms[i] = float(term(i))
      end
      a:write(terms)
      b:fill(1)
      for _, order in ipairs { { 1, count, 1 }, { count, 1, -1 } } do
        for _, lanes in ipairs { 1, 2, 32 } do
          local sums, total = {}, 0
          for i = order[1], order[2], order[3] do
            sums[i % lanes + 1] = float((sums[i % lanes + 1] or 0) + terms[i])
          end
          for _, sum in ipairs(sums) do
            total = float(total + sum)
          end
          assert.is_true(gemm.check(c:fill(total), a, b), name)
        end
      end
    end
  end)

  it("leaves undecided what rounding could have done, unless given a tolerance", function()
    local c, a, b = matrices(1, 1, 3)
    a:write { 1e8, 1, -1e8 }
    local right, why, undecided = gemm.check(c:fill(0), a, b:fill(1))
    assert.same({ nil, "undecided" }, { right, undecided })
    assert.matches("`tolerance` would settle it", why)
    assert.is_true(gemm.check(c, a, b, { tolerance = 1e-6 }))
    assert.is_false((gemm.check(c, a, b, { tolerance = 1e-9 })))

    -- A sum of ones stops growing at 2048 in half precision.
    c, a, b = matrices(1, 1, 4096, "half")
    assert.equal("undecided", select(3, gemm.check(c:fill(2048), a:fill(1), b:fill(1))))
    assert.is_true(gemm.check(c:fill(4096), a, b))
  end)

  it("takes transposes and batches", function()
    local a = dev:array("float", { 2, 3, 2 }):write { 1, 4, 2, 5, 3, 6, 0, 1, 0, 1, 0, 1 }
    local b = dev:array("float", { 2, 3 }):write { 7, 9, 11, 8, 10, 12 }
    local c = dev:array("float", { 2, 2, 2 }):write { 58, 64, 139, 154, 0, 0, 27, 30 }
    local both = { transpose_a = true, transpose_b = true }
    assert.is_true(gemm.check(c, a, b, both))
    local _, why = gemm.check(c:write({ 28 }, 7), a, b, both)
    assert.equal("product 2, row 2, column 1 is 28 where 27 was expected", why)
  end)

  it("refuses arrays that form no product", function()
    local c, a, b = matrices(2, 3, 4)
    support.raises("4x3 times 2x4 does not give 2x3", function()
      gemm.check(c, b, a)
    end)
    support.raises("two-dimensional arrays of reals", function()
      gemm.check(c, dev:array("float2", { 2, 4 }), b)
    end)
  end)
end)
