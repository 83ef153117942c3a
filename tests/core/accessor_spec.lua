local stats = require "hmem.stats"
local support = require "tests.support"

local SOURCE = [[
uint stir(uint x, uint rounds) {
    while (rounds--) x = x * 1664525u + 1013904223u;
    return x;
}
kernel void mix2(global uint *out, global const uint *a, global const uint *b, uint keep, uint rounds) {
    size_t i = get_global_id(0);
    uint x = stir(a[i], rounds);
    out[i] = (keep ? 3 * out[i] : 0) + x + 5 * b[i];
}
]]

describe("accessors", function()
  local dev = support.device()
  local function mix()
    return dev:program({ source = SOURCE }):kernel "mix2"
  end
  local function counts_during(action)
    local before = dev:transfers()
    action()
    local after = dev:transfers()
    return {
      up = after.upload.count - before.upload.count,
      down = after.download.count - before.download.count,
    }
  end

  it("give random graphs of launches, out of order, the serial result", function()
    local kernel = mix()
    local queues = {
      dev:queue(),
      dev:queue { out_of_order = dev.out_of_order },
      dev:queue { out_of_order = dev.out_of_order },
    }
    local function play(seed, kind)
      local draw, arrays, seen = stats.generator(seed), {}, {}
      for i = 1, 5 do
        arrays[i] = dev:array("uint", 4, kind):random(seed * 10 + i)
      end
      for _ = 1, 60 do
        local action, queue = draw(12), queues[draw(#queues)]
        local out, a, b = table.unpack(stats.shuffled(arrays, draw))
        local order = { queue = kind == "accessor" and queue or nil }
        if action == 1 then
          local view <close> = out:map "rw"
          seen[#seen + 1], view[2] = view[1], 17
        elseif action == 2 then
          out:copy(a, order)
        elseif action == 3 then
          out:fill(draw(100), order)
        elseif action == 4 then
          local view <close> = out:map "r"
          seen[#seen + 1] = view[3]
        else
          local keep = draw(2) - 1
          order.global = 4
          kernel
            :bind(
              keep == 1 and out or out:access "discard",
              a,
              b,
              keep,
              draw(2) == 1 and 20000 or 0
            )
            :launch(order)
        end
      end
      for _, array in ipairs(arrays) do
        seen[#seen + 1] = array:read()
      end
      return seen
    end
    for seed = 1, 20 do
      assert.same(play(seed, "buffer"), play(seed, "accessor"), "seed " .. seed)
    end
  end)

  it("let a reader pass another reader", function()
    if dev.compute_units < 2 then
      return pending "one compute unit runs one kernel at a time"
    end
    local shared, kernel = dev:array("uint", 1, "accessor"):fill(1), mix()
    local function read(rounds)
      return kernel
        :bind(dev:array("uint", 1, "accessor"), shared, shared, 0, rounds)
        :launch { global = 1, queue = dev:queue() }
    end
    -- Whether they overlap is up to the driver, so one overlap in several tries is the proof.
    for _ = 1, 20 do
      local slow, quick = read(3e7), read(0)
      if quick:times().start < slow:times().finish then
        return
      end
    end
    error "the second reader always waited for the first"
  end)

  it("move data only when the other side needs it, and write back on closing", function()
    local host = dev:array("uint", 4, "host"):write { 1, 2, 3, 4 }
    local zeros, out, kernel = dev:array("uint", 4):fill(0), dev:array("uint", 4), mix()
    local wrapped = dev:accessor(host)
    local function look()
      local _ <close> = wrapped:map "r"
    end
    assert.same({ up = 0, down = 0 }, counts_during(look))
    assert.same(
      { up = 1, down = 0 },
      counts_during(function()
        kernel:bind(out, wrapped, wrapped, 0, 0):launch { global = 4 }
        kernel:launch { global = 4 }
        look()
      end)
    )
    assert.same(
      { up = 0, down = 1 },
      counts_during(function()
        kernel:bind(wrapped, zeros, zeros, 1, 0):launch { global = 4 }
        look()
        look()
      end)
    )
    support.raises("wrapped by an accessor", function()
      host:read()
    end)
    kernel:launch { global = 4 }
    wrapped:close()
    assert.same({ 9, 18, 27, 36 }, host:read())
    assert.same(
      { up = 0, down = 1 },
      counts_during(function()
        local discarded <close> = dev:accessor(host)
        kernel:bind(discarded:access "discard", zeros, zeros, 0, 0):launch { global = 4 }
      end)
    )
    assert.same({ 0, 0, 0, 0 }, host:read())
  end)
end)
