local stats = require "hmem.results.stats"

describe("a comparison", function()
  it("is a paired t interval on logarithms", function()
    -- Logarithms 0.1 to 0.5: mean 0.3, standard error 0.0707, t(4) = 4.604.
    local ratios = { math.exp(0.1), math.exp(0.2), math.exp(0.3), math.exp(0.4), math.exp(0.5) }
    local result = stats.compare(1.35, ratios, 0.01, 0)
    assert.near(math.exp(-0.02555), result.low, 1e-4)
    assert.near(math.exp(0.62555), result.high, 1e-4)
    assert.equal("unclear", result.verdict)
  end)

  it("prefers `same`, and needs five rounds", function()
    local function verdict(ratio, rounds, allowance)
      return stats.compare(
        ratio,
        table.move({ ratio, ratio, ratio, ratio, ratio }, 1, rounds, 1, {}),
        0.01,
        allowance or 0
      ).verdict
    end
    assert.same(
      { "same", "slower", "faster" },
      { verdict(1.005, 5), verdict(1.02, 5), verdict(0.98, 5) }
    )
    assert.same(
      { "unclear", "unclear", "unclear" },
      { verdict(2, 4), verdict(2, 1), verdict(1.005, 5, 0.01) }
    )
  end)

  it("covers the true ratio 99 times in 100, under skewed noise and drift", function()
    local draw, missed = stats.generator(1), 0
    local function noise()
      return 1 - 0.1 * math.log(draw(1e6) / 1e6)
    end
    for _ = 1, 2000 do
      local ratios = {}
      for round = 1, 10 do
        ratios[round] = (1.3 * round * noise()) / (round * noise())
      end
      local result = stats.compare(stats.median(ratios), ratios, 0.01, 0)
      missed = missed + ((result.low > 1.3 or result.high < 1.3) and 1 or 0)
    end
    assert.is_true(missed <= 30, missed .. " of 2000 missed")
  end)

  it("shuffles evenly", function()
    local draw, counts = stats.generator(2), {}
    for _ = 1, 6000 do
      local order = table.concat(stats.shuffled({ "a", "b", "c" }, draw))
      counts[order] = (counts[order] or 0) + 1
    end
    for _, order in ipairs { "abc", "acb", "bac", "bca", "cab", "cba" } do
      assert.near(1000, counts[order], 120)
    end
  end)
end)
