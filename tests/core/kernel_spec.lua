local hmem = require "hmem"
local support = require "tests.support"

local raises = support.raises

local SCALARS =
  { "char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float", "double" }

local SOURCE = [[
kernel void add(global int *out, global const int *in, int a, uint b) {
    out[get_global_id(0)] = in[get_global_id(0)] + a + b;
}
kernel void scale(global float *y, float a) { y[get_global_id(0)] *= a; }
kernel void scale4(global float4 *y, float a) { y[get_global_id(0)] *= a; }
kernel void where(global int *out) {
    out[(get_global_id(1) - 10) * 2 + get_global_id(0)] = get_global_id(1) * 100 + get_local_size(0);
}
kernel void reverse(global int *data, local int *tile) {
    tile[get_local_id(0)] = data[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[get_global_id(0)] = tile[get_local_size(0) - 1 - get_local_id(0)];
}
kernel void slowly(global uint *out, global const uint *in, uint steps) {
    uint x = 0;
    for (uint i = 0; i < steps; i++) x = x * 3 + ((volatile global const uint *)in)[0];
    out[0] = x; out[1] = in[0];
}
]]

describe("a kernel", function()
  local dev = support.device()
  local function kernel(name)
    return dev:program({ source = SOURCE }):kernel(name)
  end

  it("runs on every memory kind, and on mixed kinds", function()
    local add = kernel "add"
    support.each_kind(function(from)
      support.each_kind(function(to)
        local out = dev:array("int", 2, to)
        add:bind(out, dev:array("int", 2, from):write { 1, 2 }, -10, 100):launch { global = 2 }
        assert.same({ 91, 92 }, out:read(), from .. " to " .. to)
      end)
    end)
  end)

  it("keeps its other arguments when one changes its kind", function()
    local out = dev:array("int", 2)
    local add = kernel("add"):bind(out, dev:array("int", 2), -10, 100)
    support.each_kind(function(kind)
      add:set(2, dev:array("int", 2, kind):write { #kind, 2 }):launch { global = 2 }
      assert.same({ 90 + #kind, 92 }, out:read(), kind)
    end)
  end)

  it("takes every scalar and vector type as an argument", function()
    local parameters, copies, types = {}, {}, {}
    for _, scalar in ipairs(SCALARS) do
      for _, lanes in
        ipairs((scalar ~= "double" or dev:supports "double") and { "", 2, 3, 4, 8, 16 } or {})
      do
        types[#types + 1] =
          { name = scalar .. lanes, lanes = tonumber(lanes), group = #types // 12 + 1 }
      end
    end
    for i, type in ipairs(types) do
      parameters[type.group] = (parameters[type.group] or "")
        .. (", global %s *out%d, %s in%d"):format(type.name, i, type.name, i)
      copies[type.group] = (copies[type.group] or "") .. ("*out%d = in%d;"):format(i, i)
    end
    local source = {}
    for group in ipairs(parameters) do
      source[group] = ("kernel void echo%d(%s) { %s }"):format(
        group,
        parameters[group]:sub(3),
        copies[group]
      )
    end
    local program = dev:program { source = table.concat(source, "\n") }
    for group in ipairs(parameters) do
      local arguments = {}
      for i, type in ipairs(types) do
        if type.group == group then
          local value = type.lanes and {} or i
          for lane = 1, type.lanes or 0 do
            value[lane] = i + lane
          end
          table.move({ dev:array(type.name, 1), value }, 1, 2, #arguments + 1, arguments)
        end
      end
      program:kernel("echo" .. group):bind(table.unpack(arguments)):launch { global = 1 }
      for i = 1, #arguments, 2 do
        assert.same({ arguments[i + 1] }, arguments[i]:read())
      end
    end
  end)

  it("honours global, group and offset", function()
    local out = dev:array("int", 4)
    kernel("where"):bind(out):launch { global = { 2, 2 }, group = { 2, 1 }, offset = { 0, 10 } }
    assert.same({ 1002, 1002, 1102, 1102 }, out:read())
  end)

  it("takes local memory, one argument by name, and floats as vectors", function()
    local data = dev:array("int", 4):write { 1, 2, 3, 4 }
    kernel("reverse"):bind(data, hmem.scratch(16)):launch { global = 4, group = 4 }
    assert.same({ 4, 3, 2, 1 }, data:read())
    local y = dev:array("float", 4):fill(1)
    kernel("scale4"):bind(y, 2):set("a", 3):launch { global = 1 }
    assert.same({ 3, 3, 3, 3 }, y:read())
  end)

  it("gives an event with its times", function()
    local event = kernel("slowly")
      :bind(dev:array("uint", 2), dev:array("uint", 1):fill(1), 10000)
      :launch { global = 1 }
    local times = event:times()
    assert.is_true(
      times.queued <= times.submit and times.submit <= times.start and times.start < times.finish
    )
    assert.near((times.finish - times.start) * 1e-9, event:seconds(), 1e-12)
    assert.is_true(event:done())
  end)

  it("waits for `after`, and a read waits for every queue", function()
    local first, second = dev:queue(), dev:queue()
    local middle, out = dev:array("uint", 2):fill(0), dev:array("uint", 2)
    local slow = kernel("slowly")
      :bind(middle, dev:array("uint", 1):fill(5), 1e6)
      :launch { global = 1, queue = first }
    kernel("slowly")
      :bind(out, middle, 0)
      :launch { global = 1, queue = second, after = { slow, slow } }
    local value = out:read()[2]
    assert.is_true(value ~= 0)
    assert.equal(middle:read()[1], value)
  end)

  it("keeps a bound array that the script dropped", function()
    local out = dev:array("int", 2)
    local add = kernel("add"):bind(out, dev:array("int", 2):write { 1, 2 }, 0, 0)
    collectgarbage()
    collectgarbage()
    dev:array("int", 2):fill(-1)
    add:launch { global = 2 }
    assert.same({ 1, 2 }, out:read())
  end)

  it("keeps an array that is closed while it runs", function()
    support.each_kind(function(kind)
      local out, input = dev:array("uint", 2), dev:array("uint", 1 << 18, kind):fill(7)
      local slowly = kernel("slowly"):bind(out, input, 1e6)
      slowly:launch { global = 1 }
      input:close()
      dev:array("uint", 1 << 18, kind):fill(8)
      assert.equal(7, out:read()[2], kind)
      raises("argument 2 (in) of slowly is a closed array", function()
        slowly:launch { global = 1 }
      end)
    end)
  end)

  it("runs in a sequence, for any count", function()
    local a, b = dev:array("int", 2):fill(0), dev:array("int", 2):fill(0)
    local sequence = hmem.sequence {
      { kernel = kernel("add"):bind(b, a, 1, 0), global = 2 },
      { kernel = kernel("add"):bind(a, b, 1, 0), global = 2 },
    }
    local reported
    sequence:run(101, {
      progress = function(done)
        reported = done
      end,
    })
    assert.same({ 100, 101, 101 }, { a:read()[1], b:read()[1], reported })
  end)

  it("bounds what is in flight, however many launches nobody waits for", function()
    local a = dev:array("int", 2):fill(0)
    local add, core = kernel("add"):bind(a, a, 1, 0), require "hmem.core"
    local before = core.live_objects()
    for _ = 1, 2500 do
      add:launch({ global = 2 }):close()
    end
    assert.is_true(core.live_objects() - before <= 1024)
    assert.equal(2500, a:read()[1])
  end)

  describe("refuses", function()
    it("too few, too many or wrongly typed arguments", function()
      local add, a = kernel "add", dev:array("int", 2)
      raises("too few arguments: add takes 4 (out, in, a, b), not 3", function()
        add:bind(a, a, 1)
      end)
      raises("too many arguments", function()
        add:bind(a, a, 1, 1, 1)
      end)
      raises("argument 3 (int a) of add must be a whole number in the range of int", function()
        add:bind(a, a, 2 ^ 40, 1)
      end)
      raises("range of uint (0 to 4294967295), not -1", function()
        add:bind(a, a, 1, -1)
      end)
      raises("not 0.5", function()
        add:bind(a, a, 0.5, 1)
      end)
      raises('not the string "1"', function()
        add:bind(a, a, "1", 1)
      end)
      raises("must be an array, not 3", function()
        add:bind(3, a, 1, 1)
      end)
      raises("not an object of type hmem.array", function()
        add:bind(a, a, a, 1)
      end)
      raises("must be an array of float, not one of 2 double", function()
        kernel("scale"):bind(dev:array("double", 2), 1)
      end)
      raises("an array of float4", function()
        kernel("scale4"):bind(dev:array("float", 5), 1)
      end)
      raises("hmem.scratch(bytes)", function()
        kernel("reverse"):bind(a, a)
      end)
      raises("only read, as it is const", function()
        add:bind(a, a:access "write", 1, 1)
      end)
      raises('cannot reach "host" memory', function()
        add:bind(a, dev:array("int", 2, "host"), 1, 1)
      end)
      raises("has no value; call bind first", function()
        add:launch { global = 2 }
      end)
    end)

    it("what belongs to another device", function()
      local other <close> = hmem.device(nil, { private = true })
      local scale = kernel("scale"):bind(dev:array("float", 1), 1)
      raises("the queue belongs to another device", function()
        scale:launch { global = 1, queue = other:queue() }
      end)
      raises("one of another device", function()
        scale:bind(other:array("float", 1), 1)
      end)
    end)

    it("bad ranges", function()
      local reverse = kernel("reverse"):bind(dev:array("int", 4), hmem.scratch(16))
      local large = 2 * dev.max_group
      raises("the work-group is too large", function()
        reverse:launch { global = large, group = large }
      end)
      raises("the work-group is too large", function()
        reverse:launch { global = { large // 2, 2 }, group = { large // 2, 2 } }
      end)
      raises("no multiple", function()
        reverse:launch { global = 4, group = 3 }
      end)
      raises("at least 1", function()
        reverse:launch { global = 0 }
      end)
      raises("whole number", function()
        reverse:launch { global = 1.5 }
      end)
      raises("too large", function()
        reverse:launch { global = { 1 << 32, 1 << 32 } }
      end)
      raises("as many dimensions", function()
        reverse:launch { global = 4, group = { 2, 2 } }
      end)
      raises("needs `global`", function()
        reverse:launch()
      end)
      raises("local memory", function()
        reverse:set(2, hmem.scratch(dev.local_bytes + 1))
      end)
    end)

    it("closed objects", function()
      local program, queue = dev:program { source = SOURCE }, dev:queue()
      local scale = program:kernel("scale"):bind(dev:array("float", 1):fill(1), 1)
      program:close()
      raises("the program is closed", function()
        program:kernel "scale"
      end)
      local event = scale:launch { global = 1, queue = queue }
      queue:close()
      event:close()
      raises("the queue is closed", function()
        scale:launch { global = 1, queue = queue }
      end)
      raises("the event is closed", function()
        event:wait()
      end)
      scale:close()
      raises("the kernel is closed", function()
        scale:launch { global = 1 }
      end)
    end)

    it("an unknown name, with the nearest", function()
      raises('no kernel "scael"; did you mean scale?', function()
        return kernel "scael"
      end)
    end)
  end)
end)

describe("what would crash a driver is refused:", function()
  local dev = support.device()
  local source = "kernel void wide(global float16 *x) {}"

  it("a vector that is out of alignment", function()
    local kernel = dev:program({ source = source }):kernel "wide"
    local part = dev:array("float", 64, dev:supports "svm" and "svm" or "host"):slice(2, 32)
    for _, array in ipairs { part, part:as "float16" } do
      support.raises("aligned to 64 bytes", function()
        kernel:bind(array)
      end)
    end
  end)

  it("more work-groups than it can count, with no group given", function()
    local kernel = dev:program({ source = source }):kernel("wide"):bind(dev:array("float16", 1))
    support.raises("needs a `group`", function()
      kernel:launch { global = (1 << 32) + 15 }
    end)
  end)

  it("an option with no value, and a define that swallows a line", function()
    support.raises("-D needs a value", function()
      dev:program { source = source, options = "-w -D " }
    end)
    support.raises("one whole line", function()
      dev:program { source = source, defines = { A = "1 ??/" } }
    end)
  end)
end)
