local gemm = require "hmem.gemm"
local shapes = require "tests.gemm.shapes"
local support = require "tests.support"
local tensor = require "hmem.gemm.tensor"
local tiles = require "hmem.gemm.tiles"

local dev = support.device()
local CAPABILITIES = { wgmma = { 90, 90 }, mma = { 80, math.huge } }

local function matrices(n, input)
  return shapes.matrices(dev, { n = n, input = input })
end

local function scale(array, factor_of)
  local values, columns = array:read(), array.shape[2]
  for i, value in ipairs(values) do
    values[i] = value * factor_of((i - 1) // columns, (i - 1) % columns)
  end
  return array:write(values)
end

local function by(factor)
  return function()
    return factor
  end
end

for _, instructions in ipairs { "wgmma", "mma" } do
  local least, most = table.unpack(CAPABILITIES[instructions])
  local function it_on_tensor_cores(behaviour, test)
    it(behaviour, function()
      local capability = dev.compute_capability or 0
      if capability < least or capability > most then
        return pending("the device has no NVIDIA tensor cores with " .. instructions)
      end
      test()
    end)
  end

  -- The path that the family's first shape takes. The result must be as close as fp32's would be.
  local function path_of(family, c, a, b)
    local path = shapes.multiply(family, tiles.shape(family, family.models[1], 1), c, a, b)
    assert(gemm.check(c, a, b, { tolerance = 8e-7 }))
    return path
  end

  local packed, direct = table.unpack(tensor.FAMILIES[instructions].float)

  describe("tensor with " .. instructions, function()
    for type, families in pairs(tensor.FAMILIES[instructions]) do
      it_on_tensor_cores("is right in every shape for " .. type, function()
        local turn = 0
        for _, family in ipairs(families) do
          for _, model in ipairs(family.models) do
            turn = turn + 1
            local layout = shapes.LAYOUTS[(turn - 1) * 3 % #shapes.LAYOUTS + 1]
            local error = shapes.check(dev, type, family, model, layout)
            assert.is_true(error < (type == "float" and 4e-7 or 1e-15))
          end
        end
      end)
    end

    it_on_tensor_cores("takes three products for lines of any magnitude", function()
      local c, a, b = matrices "72x76x68"
      scale(a, function(row)
        return 2.0 ^ (100 - row * 3)
      end)
      scale(b, function(_, column)
        return column == 5 and 0 or 2.0 ^ (20 - column)
      end)
      assert.matches("3 fp16 products", path_of(packed, c, a, b))
    end)

    it_on_tensor_cores("takes six where a line's range would cost accuracy", function()
      assert.matches("every tile as 6", path_of(packed, matrices("300x76x68", "log_uniform")))

      -- A few tiny elements are harmless in a dense product, but not when they alone are picked out.
      local c, a, b = matrices "300x68x68"
      local few, tiny = 16, 1.2345678e-12
      a:slice(1, few):fill(tiny)
      assert.matches("3 fp16 products", path_of(packed, c, a, b))
      scale(b:fill(1), function(row, column)
        return (column > 0 or row < few) and 1 or 0
      end)
      assert.matches("1 of %d+ tiles", path_of(packed, c, a, b))
      assert.near(few * tiny, c:read()[1], 2e-7 * few * tiny)
    end)

    it_on_tensor_cores("widens long lines of either operand, foreseen or not", function()
      for _, n in ipairs { "260x132x1100", "70x66x4200" } do
        local _, plain_a, plain_b = matrices(n, "normal")
        local c, wide_a, wide_b = matrices(n, "log_uniform")
        assert.matches("every tile as 6", path_of(packed, c, wide_a, plain_b))
        assert.matches("every tile as 6", path_of(packed, c:fill(0 / 0), plain_a, wide_b))
        assert.matches("3 fp16 products", path_of(packed, c:fill(0 / 0), plain_a, plain_b))
      end
    end)

    for name, family in pairs { packed = packed, direct = direct } do
      it_on_tensor_cores("is accurate on every input when " .. name, function()
        for _, input in ipairs(gemm.axes.input.choices) do
          path_of(family, matrices("260x132x200", input))
        end
      end)

      it_on_tensor_cores("multiplies by an identity exactly when " .. name, function()
        local c, a, b = matrices "260x132x132"
        scale(b:fill(1), function(row, column)
          return row == column and 1 or 0
        end)
        path_of(family, c, a, b)
        assert.is_true(a:tobytes() == c:tobytes())
      end)

      it_on_tensor_cores("is right over several waves of tiles when " .. name, function()
        for _, model in ipairs(family.models) do
          local shape = tiles.shape(family, model, 3) -- for the tiles of the last wave
          local height, width = family.tile({}, shape)
          local down = math.max(shape.RESIDENTS or 0, 1) * dev.compute_units // 4 + 1
          for _, input in ipairs { "uniform", "triangular" } do
            local c, a, b = matrices(("%dx%dx199"):format(down * height - 1, 8 * width - 1), input)
            a:write({ math.huge }, #a)
            local _, launch = shapes.multiply(family, shape, c, a, b)
            launch(0.25, 0.75)
            assert(gemm.check(c, a, b, { tolerance = 8e-7 }))
          end
        end
      end)

      it_on_tensor_cores("adds up split sums of any range when " .. name, function()
        for _, size in ipairs { "260x132x600", "261x131x599" } do
          local c, a, b = matrices(size, "log_uniform")
          a:write({ math.huge }, 500)
          shapes.multiply(family, tiles.shape(family, family.models[1], 3), c, a, b)
          assert(gemm.check(c, a, b, { tolerance = 8e-7 }))
        end
      end)

      it_on_tensor_cores("is accurate at the ends of the range when " .. name, function()
        for _, input in ipairs { "uniform", "log_normal" } do
          -- Exponents of the largest magnitudes of A and B.
          for _, tops in ipairs {
            { -130, 100 },
            { 100, -135 },
            { 128, -10 },
            { 60, 60 },
            { -70, -70 },
          } do
            local c, a, b = matrices("132x72x68", input)
            for i, array in ipairs { a, b } do
              local summary = array:summary()
              local largest = math.max(summary.max, -summary.min)
              scale(array, by(2.0 ^ tops[i] * (1 - 2 ^ -24) / largest))
            end
            path_of(family, c, a, b)
          end
        end

        -- The largest value and a subnormal one in the same line, each picked out alone.
        local c, a, b = matrices "132x72x68"
        a:write({ 0x1.fffffep127, 0x1.234p-135 }, 1)
        b:fill(0):write({ 1 }, 1):write({ 2 ^ 100 }, 72 + 2)
        path_of(family, c, a, b)
        assert.same({ 0x1.fffffep127, 0x1.234p-35 }, c:read(1, 2))
      end)

      it_on_tensor_cores("keeps Inf and NaN where fp32 puts them when " .. name, function()
        local c, a, b = matrices("200x204x68", "positive")
        a:write({ math.huge }, 1)
        b:write({ 0 / 0 }, 204)
        path_of(family, c, a, b)
        local values = c:read()
        assert.equal(math.huge, values[1])
        assert.is_true(values[#values] ~= values[#values])
      end)
    end
  end)
end
