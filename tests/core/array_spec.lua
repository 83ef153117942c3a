local hmem = require "hmem"
local support = require "tests.support"

local raises = support.raises

local LIMITS = {
  char = { -128, 127 },
  uchar = { 0, 255 },
  short = { -32768, 32767 },
  ushort = { 0, 65535 },
  int = { -2147483648, 2147483647 },
  uint = { 0, 4294967295 },
  long = { math.mininteger, math.maxinteger },
  ulong = { 0, "18446744073709551615" },
  half = { -65504, 2 ^ -24 },
  float = { -2 ^ 127, 2 ^ -149 },
  double = { -1e308, 0.1 },
}

describe("an array", function()
  local dev = support.device()

  it("describes itself", function()
    local a = dev:array("float4", { 3, 5 })
    assert.same(
      { 15, 240, { 3, 5 }, "buffer", "float4" },
      { #a, a.bytes, a.shape, a.memory, a.type }
    )
    assert.equal(dev, a.device)
  end)

  it("keeps the extremes of every scalar and vector type", function()
    for scalar, limits in pairs(LIMITS) do
      assert.same(limits, dev:array(scalar, 2):write(limits):read())
      for _, lanes in ipairs { 2, 3, 4, 8, 16 } do
        local first, second = {}, {}
        for lane = 1, lanes do
          first[lane], second[lane] = limits[lane % 2 + 1], lane
        end
        local a = dev:array(scalar .. lanes, 2):write { first, second }
        assert.same({ first, second }, a:read())
        assert.same({ first, first }, a:fill(first):read())
      end
    end
  end)

  it("rounds to the nearest half, ties to even", function()
    local a = dev:array("half", 5):write { 2049, 2051, 0.1, 2 ^ -25, -1 / 0 }
    assert.same({ 2048, 2052, 0.0999755859375, 0, -1 / 0 }, a:read())
  end)

  it("writes, reads, fills, maps and prefetches in every memory kind", function()
    support.each_kind(function(kind)
      local a = dev:array("int", 6, kind):fill(7):write({ 1, 2 }, 3)
      assert.same({ 7, 7, 1, 2, 7, 7 }, a:read(), kind)
      do
        local view <close> = a:map("rw", 2, 3)
        assert.same({ 3, 7, 1 }, { #view, view[1], view[2] })
        view[3] = 42
      end
      for _, side in ipairs { "host", "device" } do
        local moved, why = pcall(a.prefetch, a, side)
        local optional = kind == "svm_system" or kind:match "^usm"
        assert(moved or (optional and why:find "cannot migrate"), why)
      end
      assert.same({ 1, 42 }, a:read(3, 2), kind)
      assert.same({}, dev:array("int", 0, kind):fill(1):random(1):read())
    end)
  end)

  it("slices and prefetches one buffer, unless the driver would crash", function()
    local sliced, moved = dev:array("int", 2):write { 1, 2 }, dev:array("int", 2):write { 3, 4 }
    local part = sliced:slice(1, 1)
    moved:prefetch "host"
    for expected, action in pairs {
      [1] = function()
        return (part:prefetch "host")
      end,
      [3] = function()
        return (moved:slice(1, 1))
      end,
    } do
      if dev.compute_capability then
        support.raises("cannot both slice and prefetch", action)
      else
        assert.same({ expected }, action():read())
      end
    end
  end)

  it("copies between any two kinds", function()
    local kinds = { "host", table.unpack(dev.memory_kinds) }
    for _, from in ipairs(kinds) do
      local source = dev:array("short", 4, from):write { 1, 2, 3, 4 }
      for _, to in ipairs(kinds) do
        local copy = dev:array("short", 4, to):copy(source)
        copy:copy(source, { to = 1, from = 3, count = 2 })
        assert.same({ 3, 4, 3, 4 }, copy:read(), from .. " to " .. to)
      end
    end
  end)

  it("copies to and from a view on another queue", function()
    local staging, queue = dev:array("int", 3, "pinned"):write { 1, 2, 3 }, dev:queue()
    local a, view <close> = dev:array("int", 3), staging:map()
    local _, uploaded = a:copy(view, { queue = queue })
    select(2, view:copy(a, { after = uploaded, from = 3, count = 1 })):wait()
    assert.same({ 3, 2, 3 }, { view[1], view[2], view[3] })
  end)

  it("shares its memory with slices and aliases", function()
    local step = dev.alignment // 4
    support.each_kind(function(kind)
      local whole = dev:array("uint", 2 * step, kind):fill(1)
      local tail = whole:slice(step + 1):fill(0x3f800000)
      assert.same({ 1, 0x3f800000 }, whole:read(step, 2), kind)
      whole:close()
      assert.same({ 1.0 }, tail:as("float"):read(1, 1))
    end)
  end)

  it("takes nested rows, and bytes", function()
    local a = dev:array("uchar", { 2, 2 }):write { { 1, 2 }, { 3, 4 } }
    assert.equal("\1\2\3\4", a:tobytes())
    assert.same({ 1, 2, 65, 66 }, a:write("AB", 3):read())
  end)

  it("draws each normal float as the rounded double, in whichever block and thread", function()
    local count, normal = 1200000, { distribution = "normal" }
    local doubles = dev:array("double", count, "host"):random(7, normal):read()
    assert.near(0.56537155497637614, doubles[1], 1e-15)
    assert.near(-0.4599918265874603, doubles[300000], 1e-15)
    assert.near(1.4739043488540253, doubles[count], 1e-15)
    local floats = dev:array("float", count, "host"):random(7, normal)
    assert.is_true(floats:tobytes() == dev:array("float", count, "host"):write(doubles):tobytes())
  end)

  it("draws the same random values from a seed in any kind, and others from another", function()
    local expected = dev:array("float", 3000):random(1)
    support.each_kind(function(kind)
      assert.is_true(dev:array("float", 3000, kind):random(1):matches(expected, { tolerance = 0 }))
    end)
    assert.is_false(dev:array("float", 3000):random(2):matches(expected))
    local spread = expected:summary()
    assert.is_true(
      spread.min >= -1 and spread.min < -0.99 and spread.max <= 1 and spread.max > 0.99
    )
    local dice = dev:array("char", 3000):random(1, { min = -2, max = 3 }):summary()
    assert.same({ -2, 3 }, { dice.min, dice.max })
    assert.near(0.5, dice.sum / 3000, 0.15)
  end)

  describe("matches", function()
    it("a linear combination within the type's precision, and says where it does not", function()
      local x, z = dev:array("float", 3):write { 1, 2, 3 }, dev:array("double", 3):fill(0.1)
      local y = dev:array("float", 3):write { 2.1, 4.1, 6.1 }
      assert.is_true(y:matches(x, { scale = 2, plus = z }))
      local ok, why, wrong = y:write({ 4.1001 }, 2):matches(x, { scale = 2, plus = z })
      assert.same({ false, 1 }, { ok, wrong })
      assert.matches("element 2 is 4.100", why)
      assert.is_true(y:matches(x, { scale = 2, plus = z, terms = 1e6 }))
    end)

    it("integers exactly, and never NaN", function()
      local big = dev:array("long", 1):write { (1 << 60) + 1 }
      assert.is_false(big:matches { 1 << 60 })
      assert.is_true(big:matches(function()
        return (1 << 60) + 1
      end))
      assert.is_false(dev:array("uchar", 1):fill(1):matches(dev:array("int", 1):fill(257)))
      local nan = dev:array("float", 1):fill(0 / 0)
      assert.is_false(nan:matches(dev:array("float", 1):fill(0 / 0)))
      assert.is_false(nan:matches(0, { absolute = 1e300 }))
    end)
  end)

  describe("refuses", function()
    it("bad sizes, types and kinds", function()
      raises("at least 0", function()
        dev:array("float", -1)
      end)
      raises("whole number, not 2.5", function()
        dev:array("float", 2.5)
      end)
      raises("whole number", function()
        dev:array("float", 0 / 0)
      end)
      raises("whole number", function()
        dev:array("float", "4")
      end)
      raises("at most", function()
        dev:array("float", math.maxinteger)
      end)
      raises("too large", function()
        dev:array("float", { 1 << 32, 1 << 32 })
      end)
      raises("largest allocation", function()
        dev:array("float", 1 << 44)
      end)
      raises('unknown element type "flaot"', function()
        dev:array("flaot", 1)
      end)
      raises('cannot be "usm"', function()
        dev:array("float", 1, "usm")
      end)
      raises("with a colon", function()
        dev.array("float", 1)
      end)
    end)

    it("a kind that the device lacks, with the reason", function()
      for _, kind in ipairs(hmem.memory_kinds) do
        assert.equal(dev:supports(kind), (pcall(dev.array, dev, "int", 1, kind)))
        if not dev:supports(kind) then
          raises("which the device lacks", function()
            dev:array("int", 1, kind)
          end)
        end
      end
    end)

    it("values that do not fit, and then changes nothing", function()
      local a = dev:array("uchar", 3):fill(9)
      raises("element 3 must be a whole number in the range of uchar", function()
        a:write { 1, 2, 256 }
      end)
      raises("not 1.5", function()
        a:fill(1.5)
      end)
      raises("2 values for 3 elements", function()
        a:write { 1, 2 }
      end)
      raises("2 values for 1 elements", function()
        a:write({ 1, 2 }, 3)
      end)
      raises("range of float", function()
        dev:array("float", 1):fill(1e39)
      end)
      raises("range of ulong", function()
        dev:array("ulong", 1):fill(-1)
      end)
      raises("a list of 4 values", function()
        dev:array("int4", 1):write { { 1, 2, 3 } }
      end)
      assert.same({ 9, 9, 9 }, a:read())
    end)

    it("indices out of range", function()
      local a = dev:array("int", 3):fill(0)
      raises("out of range", function()
        a:read(4)
      end)
      raises("out of range", function()
        a:read(2, 3)
      end)
      local view <close> = a:map "r"
      for _, index in ipairs { 0, 4, -1, 1 << 62 } do
        raises("the index is out of range", function()
          return view[index]
        end)
      end
      raises("whole number", function()
        return view[1.5]
      end)
      raises("read-only", function()
        view[1] = 1
      end)
    end)

    it("mismatched or overlapping copies, and another device's array", function()
      local a, other <close> = dev:array("int", 4), hmem.device(nil, { private = true })
      raises("cannot copy float to int", function()
        a:copy(dev:array("float", 4))
      end)
      raises("cannot copy 3 elements to 4", function()
        a:copy(dev:array("int", 3))
      end)
      raises("overlap", function()
        a:copy(a, { from = 2, count = 2 })
      end)
      raises("another device", function()
        a:copy(other:array("int", 4))
      end)
      raises('unknown option "queu"', function()
        a:fill(0, { queu = 1 })
      end)
    end)

    it("use after closing, which may be done twice", function()
      support.each_kind(function(kind)
        local a = dev:array("int", 3, kind):fill(0)
        local view, orphan = a:map "r", a:map "r"
        view:close()
        view:close()
        raises("the view is closed", function()
          return view[1]
        end)
        a:close()
        a:close()
        raises("the view's array is closed", function()
          return orphan[1]
        end)
        raises("the array is closed", function()
          a:read()
        end)
      end)
      local other = hmem.device(nil, { private = true })
      local a = other:array("int", 3)
      local view = a:map()
      other:close()
      raises("device is closed", function()
        a:read()
      end)
      raises("device is closed", function()
        view[1] = 1
      end)
    end)

    it("the device's use of memory that is mapped", function()
      local a = dev:array("int", 3)
      local _ <close> = a:map "w"
      raises("close its view first", function()
        a:fill(0)
      end)
    end)
  end)
end)

describe("a view", function()
  it("waits for the copies from and to it", function()
    local dev, count = support.device(), 1 << 22
    for _, kind in ipairs { "host", "pinned", "accessor" } do
      local source = dev:array("int", count):fill(7)
      local view <close> = dev:array("int", count, kind):fill(0):map "rw"
      view:copy(source)
      assert.equal(7, view[count], kind)
      source:copy(view)
      view[count] = 8
      assert.same({ 7 }, source:read(count, 1), kind)
    end
  end)
end)

describe("matches", function()
  it("is exact for 64-bit numbers, scales and offsets", function()
    local dev, odd = support.device(), (1 << 53) + 1
    local one, a = dev:array("long", 1):fill(1), dev:array("long", 1):fill(odd)
    assert.is_true(a:matches(odd))
    assert.is_false((a:matches(odd - 1)))
    assert.is_true(a:matches(one, { scale = odd }))
    assert.is_false((a:matches(one, { offset = odd })))
  end)

  it("names a reference that is too short", function()
    local a = support.device():array("int", 3):fill(1)
    support.raises("has 2 values, and the array 3", function()
      a:matches { 1, 1 }
    end)
  end)
end)
