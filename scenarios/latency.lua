-- The time of one load, by the size of the working set. Each plateau of that curve is a level of
-- the memory hierarchy.
local hmem = require "hmem"
local levels = require "lib.cache_levels"

local FILE, GROUP = "latency.cl", 256

---A chase's first lap may miss: a GPU empties L1 between kernels, and a CPU may change cores. So a
---small set gets many laps. An odd count keeps the chase from ending where it began.
local function enough_loads(device, size)
  local loads = 1 << 14
  if size <= 1 << 19 then
    loads = 8 * loads
  end
  if device.type == "cpu" then
    loads = 4 * loads
  end
  return loads + 1
end

return hmem.scenario {
  name = "latency",
  summary = "dependent loads by working set: the size and latency of each cache level",
  time = 0.1,
  axes = {
    { size = { default = levels.sizes(12, 28), min = 1024, max = 1 << 33, help = "bytes" } },
    { loads = { "auto", choices = true, min = 1, max = 1 << 30, help = "in one chase" } },
  },
  baseline = { size = 1 << 12 },
  run = function(case, p)
    local dev = case.device
    local program = dev:program { file = FILE }
    local line_words = math.max(dev.cache_line, 64) // 4
    local lines = p.size // (4 * line_words)
    local loads = math.tointeger(p.loads) or enough_loads(dev, p.size)

    local chain, ends = dev:array("uint", lines * line_words), dev:array("uint", 2)
    local link = program:kernel("link"):bind(chain, ends, lines, line_words, loads)
    link:launch { global = hmem.round_up(lines, GROUP), group = GROUP }
    local start, finish = table.unpack(ends:read())

    local output = dev:array("uint", 1)
    local lap = program:kernel("lap"):bind(chain, dev:array("uint", GROUP), lines, line_words)
    local chase = program:kernel("chase"):bind(output, chain, start, loads)
    case:measure {
      items = loads,
      per = "load",
      outputs = { output },
      reset = function()
        lap:launch { global = GROUP, group = GROUP }
      end,
      launch = function()
        chase:launch { global = 1 }
      end,
      verify = function()
        return output:matches { finish }
      end,
    }
  end,
  findings = levels.finding,
}
