local support = require "tests.support"

local raises = support.raises

---The flat indices, from 1, of a block's elements.
local function places(shape, corner, block)
  local list = { 0 }
  for axis = 1, #shape do
    local deeper = {}
    for _, place in ipairs(list) do
      for i = 0, block[axis] - 1 do
        deeper[#deeper + 1] = place * shape[axis] + corner[axis] - 1 + i
      end
    end
    list = deeper
  end
  for i, place in ipairs(list) do
    list[i] = place + 1
  end
  return list
end

describe("a rectangular copy", function()
  local dev = support.device()

  it("moves any block and nothing else, between buffers and to and from the host", function()
    math.randomseed(5)
    local kinds = { "buffer", "accessor", "pinned", "host" }
    for trial = 1, 200 do
      local to_shape, from_shape, to, from, block = {}, {}, {}, {}, {}
      for axis = 1, 2 + trial % 2 do
        to_shape[axis], from_shape[axis] = math.random(6), math.random(6)
        to[axis], from[axis] = math.random(to_shape[axis]), math.random(from_shape[axis])
        local room = math.min(to_shape[axis] - to[axis], from_shape[axis] - from[axis]) + 1
        block[axis] = math.random(trial % 10 == 0 and 0 or 1, room)
      end
      local to_kind = kinds[math.random(4)]
      local from_kind = kinds[math.random(to_kind == "host" and 3 or 4)]
      local target <close> = dev:array("short", to_shape, to_kind):random(trial)
      local source <close> = dev:array("short", from_shape, from_kind):random(-trial)
      local expected, values, sources =
        target:read(), source:read(), places(from_shape, from, block)
      for i, place in ipairs(places(to_shape, to, block)) do
        expected[place] = values[sources[i]]
      end
      target:copy_rect(source, { to = to, from = from, shape = block })
      assert.same(expected, target:read())
    end
  end)

  it("pads and unpads rows with no options", function()
    local tight = dev:array("int", { 2, 2 }):write { 1, 2, 3, 4 }
    local padded = dev:array("int", { 2, 3 }):fill(0):copy_rect(tight)
    assert.same({ 1, 2, 0, 3, 4, 0 }, padded:read())
    assert.same({ 1, 2, 3, 4 }, dev:array("int", { 2, 2 }):copy_rect(padded):read())
  end)

  it("moves a block within one array, unless the two places overlap", function()
    local a = dev:array("int", { 2, 4 }):write { 1, 2, 3, 4, 5, 6, 7, 8 }
    assert.same({ 1, 2, 1, 2, 5, 6, 5, 6 }, a:copy_rect(a, { to = { 1, 3 } }):read())
    raises("overlap", function()
      a:copy_rect(a, { to = { 1, 2 } })
    end)
    raises("overlap", function()
      a:copy_rect(a:as("int", { 4, 2 }), { to = { 2, 3 } })
    end)
  end)

  it("refuses what does not fit, and leaves the destination alone", function()
    local a, b = dev:array("int", { 2, 3 }):fill(7), dev:array("int", { 4, 2 }):fill(0)
    for cause, arguments in pairs {
      ["shape is out of range: it must be at most 2"] = { b, { shape = { 2, 3 } } },
      ["to is out of range"] = { b, { to = { 3, 1 } } },
      ["from is out of range"] = { b, { from = { 0, 1 } } },
      ["must be a list of 2 numbers"] = { b, { shape = 2 } },
      ["not 2 and 1"] = { dev:array("int", 6) },
      ["cannot copy float to int"] = { dev:array("float", { 2, 3 }) },
    } do
      raises(cause, function()
        a:copy_rect(table.unpack(arguments))
      end)
    end
    assert.is_true(a:matches(7))
    raises("no rectangular copy from host to host", function()
      dev:array("int", { 1, 1 }, "host"):copy_rect(dev:array("int", { 1, 1 }, "host"))
    end)
  end)
end)
