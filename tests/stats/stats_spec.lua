local stats = require "hmem.stats"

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

  it("sets aside the extremes of ten rounds or more, by Yuen's method", function()
    -- The middle eight have the mean 0.055. Clamped to them, the ten have the squared deviations
    -- 0.00665, so the standard error is the root of that over 8 * 7, and t(7) = 3.499.
    local ratios = {}
    for i, logarithm in ipairs { -3, 0.02, 0.03, 0.04, 0.05, 0.06, 0.07, 0.08, 0.09, 9 } do
      ratios[i] = math.exp(logarithm)
    end
    local result = stats.compare(1.05, ratios, 0.01, 0)
    assert.near(math.exp(0.055 - 1.05 * 0.03813), result.low, 1e-4)
    assert.near(math.exp(0.055 + 1.05 * 0.03813), result.high, 1e-4)
    for freedom, t in pairs { [15] = 2.947, [30] = 2.750, [120] = 2.617 } do
      assert.near(t, stats.t99(freedom), 0.001)
    end
  end)

  it("says what an unclear verdict does show", function()
    local function bound(step)
      local ratios = { 1 / step, 1 / step, 1, step, step }
      return stats.compare(1, ratios, 0.01, 0).bound
    end
    assert.same(
      { "within 1.3%", "within 5%", "within 4.2×" },
      { bound(1.006), bound(1.02), bound(2) }
    )
    assert.is_nil(bound(1.001))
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

describe("a gap in a few samples", function()
  local function compare(own, base, scale)
    scale = scale or 1
    local ratio = stats.median(own) / stats.median(base) * scale
    return stats.compare_gap(ratio, own, base, scale, 0.03)
  end

  it("gets a verdict and a bound either way, once no noise could explain it", function()
    local slower, faster = compare({ 3.05e9 }, { 1e7 }), compare({ 1e7 }, { 3.05e9 })
    assert.same({ "slower", 75, 1220 }, { slower.verdict, slower.low, slower.high })
    assert.equal("faster", faster.verdict)
    assert.near(1 / 75, faster.high, 1e-9)
    assert.near(7.5, compare({ 3.05e9 }, { 1e7 }, 0.1).low, 1e-9)
  end)

  it("gets none if a busy machine, a stall or the other's own noise could", function()
    assert.is_nil(compare({ 3e9 }, { 1e9 }))
    assert.is_nil(compare({ 45e6 }, { 2e4 }))
    assert.is_nil(compare({ 3e9, 1e7 }, { 1e7 }))
    assert.is_nil(compare({ 1e9 }, { 1e7, 1e7, 1e9 }))
  end)
end)

describe("sampling until a comparison is settled", function()
  local MARGIN, COMPARISONS = 0.01, 1000
  local draw

  before_each(function()
    draw = stats.generator(3)
  end)

  local function uniform()
    return draw(1 << 30) / ((1 << 30) + 1)
  end

  local NOISES = {
    normal = function()
      return math.sqrt(-2 * math.log(uniform())) * math.cos(2 * math.pi * uniform())
    end,
    -- One round in ten is disturbed, in one of the two cases.
    spiky = function()
      return 3 * (uniform() - 0.5) + (draw(10) == 1 and 40 * (uniform() - 0.5) or 0)
    end,
  }

  ---As a group does it, with the rounds that a default budget can buy.
  local function sample(difference, noise, size, most, stops)
    local differences, ratios, look = {}, {}, stats.MIN_ROUNDS
    for round = 1, most do
      differences[round] = difference + size * noise()
      ratios[round] = math.exp(differences[round])
      if round == look then
        if (stops or stats.is_settled)(differences, MARGIN) then
          break
        end
        look = stats.next_look(round)
      end
    end
    return stats.compare(math.exp(stats.median(differences)), ratios, MARGIN, 0), ratios
  end

  local function misses(...)
    local count = 0
    for _ = 1, COMPARISONS do
      local result = sample(0, ...)
      count = count + ((result.low > 1 or result.high < 1) and 1 or 0)
    end
    return count
  end

  -- These sizes make it stop at an early look, at a late one, and never.
  for name, noise in pairs(NOISES) do
    it(("keeps the error rate under %s noise"):format(name), function()
      local count = misses(noise, 0.004, 150) + misses(noise, 0.008, 150) + misses(noise, 0.05, 40)
      assert.is_true(count <= 0.013 * 3 * COMPARISONS, count)
    end)
  end

  it("would not if it stopped at the first interval that excludes 1", function()
    local count = misses(NOISES.normal, 0.05, 150, function(differences)
      local ratios = {}
      for i, difference in ipairs(differences) do
        ratios[i] = math.exp(difference)
      end
      return stats.compare(math.exp(stats.median(differences)), ratios, 0, 0).verdict ~= "unclear"
    end)
    assert.is_true(count > 0.03 * COMPARISONS, count)
  end)

  it("finds 1.5% under noise of 4% a round, and stops early for a large difference", function()
    local found = 0
    for _ = 1, 200 do
      found = found + (sample(0.015, NOISES.normal, 0.04, 150).verdict == "slower" and 1 or 0)
    end
    assert.is_true(found >= 180, found)
    assert.is_true(sample(1, NOISES.normal, 0.04, 150).rounds <= 7)
  end)

  it("knows how many rounds would settle an unclear verdict", function()
    local unclear, settled = 0, 0
    for _ = 1, 200 do
      local result, ratios = sample(0, NOISES.normal, 0.02, 15)
      if result.verdict == "unclear" then
        local rounds = math.ceil(stats.rounds_to_settle(ratios, MARGIN))
        unclear = unclear + 1
        settled = settled + (sample(0, NOISES.normal, 0.02, rounds).verdict ~= "unclear" and 1 or 0)
      end
    end
    assert.is_true(unclear > 150 and settled > 0.7 * unclear, settled .. " of " .. unclear)
  end)
end)
