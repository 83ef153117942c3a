local comparison = require "hmem.launch.comparison"
local same_bits = require "hmem.launch.same_bits"
local stats = require "hmem.stats"
local support = require "tests.support"

local COUNT = 1000

local function array(type, values)
  local made = support.device():array(type:match "%a+", #values, "host"):write(values)
  return made:as(type)
end

---COUNT floats from a function of the index and a seeded number from -1 to 1.
local function floats(value_at, seed)
  local values, draw = {}, stats.generator(seed or 1)
  for i = 1, COUNT do
    values[i] = value_at(i, draw(2e6) / 1e6 - 1)
  end
  return array("float", values)
end

local function shifted(base, change_at)
  local values = base:read()
  return floats(function(i, noise)
    return values[i] + change_at(values[i], noise, i)
  end, 2)
end

describe("the comparison", function()
  local positions = floats(function(_, noise)
    return 200 + noise
  end)
  local function moved(step)
    return shifted(positions, function()
      return step
    end)
  end

  it("judges an array that is updated in place by the size of the update", function()
    for _, step in ipairs { 0, 5e-4, 2e-3 } do
      local right, why = comparison.judge(positions, moved(1e-3), moved(step), {})
      assert.is_false(right)
      assert.matches("not for the size of its update", why)
    end
    assert.is_true((comparison.judge(positions, moved(1e-3), moved(1.03e-3), {})))
    assert.is_true((comparison.judge(nil, moved(1e-3), moved(0), {})))
  end)

  it("lets rounding pass that is small beside the update, but no error that leans", function()
    local result = moved(2)
    local rounded = shifted(result, function(_, noise)
      return 5e-4 * noise
    end)
    assert.is_true((comparison.judge(positions, result, rounded, {})))
    assert.is_false((comparison.judge(positions, result, moved(2.0005), {})))
  end)

  it("doubts errors of both signs that spoil some of a small update", function()
    local result = moved(0.005)
    local rounded = shifted(result, function(_, noise)
      return 3e-4 * noise
    end)
    assert.equal("rounding", select(2, comparison.judge(positions, result, rounded, {})).cause)
  end)

  it("verifies only the very bits of an update that rounding could hide", function()
    local right, doubt = comparison.judge(positions, moved(3e-5), positions, {})
    assert.same({ nil, { cause = "blind", part = "" } }, { right, doubt })
    assert.is_true((comparison.judge(positions, moved(3e-5), moved(3e-5), {})))
  end)

  it("names a lane that a tolerance would let be zeroed", function()
    local result, actual = array("float2", { 1, 2 }), array("float2", { 1, 0 })
    local _, doubt = comparison.judge(nil, result, actual, { tolerance = 1 })
    assert.same({ cause = "blind", part = "[2]" }, doubt)
  end)

  it("takes neither NaN nor an unchanged array for evidence", function()
    local result = array("float", { 0, 0 / 0, 0 / 0 })
    assert.equal("mostly_nan", select(2, comparison.judge(nil, result, result, {})).cause)
    assert.equal("unchanged", select(2, comparison.judge(moved(0), moved(0), moved(0), {})).cause)
  end)

  it("offers a tolerance only for errors that look like rounding", function()
    local result = floats(function(_, noise)
      return noise
    end)
    local function complaint(change_at)
      return (select(2, comparison.judge(nil, result, shifted(result, change_at), {})))
    end
    local rounding = complaint(function(value, noise)
      return 8e-5 * value * noise
    end)
    assert.matches("--tolerance 0.0001 allows it", rounding, 1, true)
    for _, change_at in ipairs {
      function(value) -- a dropped term
        return 8e-5 * value
      end,
      function() -- a wrong constant
        return 8e-5
      end,
      function(_, noise, i) -- a wrong edge
        return i > COUNT - 100 and 4e-5 * noise or 0
      end,
      function(value, noise, i) -- the same among rounding errors
        return (i > COUNT - 4 and 4e-5 or 3e-7 * value) * noise
      end,
    } do
      assert.not_matches("tolerance", complaint(change_at))
    end
  end)

  it("allows integers a tolerance only when told to", function()
    local result, actual = array("long", { 1 << 40 }), array("long", { (1 << 40) + 1000 })
    local right, why = comparison.judge(nil, result, actual, { tolerance = 1e-6 })
    assert.is_false(right)
    assert.matches("integers must be equal, unless", why)
    assert.is_true((comparison.judge(nil, result, actual, { tolerance = 1e-6, integers = true })))
    assert.is_false((comparison.judge(nil, result, actual, { tolerance = 1e-12, integers = true })))
  end)

  it("compares each lane's total, of any length, without what is still poison", function()
    local result, rule = array("float2", { 1, 10, 2, 20, 3, 30 }), { compare = "sum" }
    local actual = array("uint", { 0, 0, 0xffffffff, 0xffffffff }):as "float2"
    assert.is_true((comparison.judge(nil, result, actual:write({ { 6.00001, 60 } }, 1), rule)))
    local _, why = comparison.judge(nil, result, actual:write({ { 6, 61 } }, 1), rule)
    assert.equal("the total[2] is 61.0 where 60.0 was expected", why)
    local counts = array("uint", { 0xffffffff, 3 })
    assert.is_true((comparison.judge(nil, counts, array("uint", { 2 }), rule)))
    assert.is_false((comparison.judge(nil, counts, array("uint", { 3 }), rule)))
  end)

  it("compares whole elements in any order", function()
    local result, rule = array("int2", { 1, 2, 3, 4, 3, 4 }), { compare = "unordered" }
    assert.is_true((comparison.judge(nil, result, array("int2", { 3, 4, 1, 2, 3, 4 }), rule)))
    for _, wrong in ipairs { { 3, 2, 1, 4, 3, 4 }, { 1, 2, 1, 2, 3, 4 } } do
      assert.is_false((comparison.judge(nil, result, array("int2", wrong), rule)))
    end
    local reals = array("float", { 2, -1, -3, 0.5 })
    assert.is_true((comparison.judge(nil, reals, array("float", { -3.00001, 0.5, 2, -1 }), rule)))
    local unsorted = array("int2", { 3, 4, 1, 2, 3, 4 })
    assert.equal("blind", select(2, comparison.judge(unsorted, result, unsorted, rule)).cause)
  end)

  it("groups plain numbers into the vectors that the kernel takes", function()
    local result, actual = array("int", { 1, 2, 3, 4 }), array("int", { 3, 2, 1, 4 })
    local rule = { compare = "unordered" }
    assert.is_true((comparison.judge(nil, result, actual, rule)))
    rule.element = array("int2", { 0, 0 }).element
    assert.is_false((comparison.judge(nil, result, actual, rule)))
  end)

  it("can demand the very bits", function()
    local result, actual = array("float", { 1, 0.0 }), array("float", { 1, -0.0 })
    assert.is_true((comparison.judge(nil, result, actual, { tolerance = 0 })))
    assert.is_false((comparison.judge(nil, result, actual, { compare = "bits" })))
  end)

  it("fails only what lies far outside the original's own variation", function()
    local result, again = array("float", { 1 }), array("float", { 1.0000005 })
    local _, doubt = comparison.judge(nil, result, array("float", { 1.00004 }), {}, again)
    assert.same({ "within_variation", 1e-4 }, { doubt.cause, doubt.tolerance })
    assert.is_false((comparison.judge(nil, result, array("float", { 1.001 }), {}, again)))
  end)
end)

describe("same_bits", function()
  it("finds one changed bit at either end of large arrays on the device", function()
    local count = (1 << 18) + 1
    local a <close> = support.device():array("uint", count):fill(6)
    local b <close> = support.device():array("uint", count):fill(6)
    assert.is_true(same_bits(a, b))
    assert.is_false(same_bits(a, b:write({ 7 }, count)))
    assert.is_false(same_bits(a, b:fill(6):write({ 7 }, 1)))
  end)
end)
