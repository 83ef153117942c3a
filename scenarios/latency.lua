-- Each plateau of the curve is a level of the memory hierarchy.
local hmem = require "hmem"
local spaces = require "lib.memory_spaces"

local GROUP = 256

---A chase's first lap may miss: a GPU empties L1 between kernels, and a CPU may change cores. So a
---small set gets many laps. An odd count keeps the chase from ending where it began.
local function enough_loads(device, size)
  local cpu = device.type == "cpu"
  return (size <= 1 << 19 and 1 << 17 or 1 << 14) * (cpu and 4 or 1) + 1
end

return hmem.scenario {
  name = "latency",
  summary = "dependent loads by working set: the size and latency of each cache level",
  time = 0.1,
  axes = {
    { size = { default = spaces.levels.sizes(12, 28), min = 1024, max = 1 << 33, help = "bytes" } },
    { loads = { "auto", choices = true, min = 1, max = 1 << 30, help = "in one chase" } },
  },
  baseline = { size = 1 << 12 },
  run = function(case, p)
    local dev = case.device
    local line_words = math.max(dev.cache_line, 64) // 4
    local lines = p.size // (4 * line_words)
    local loads = math.tointeger(p.loads) or enough_loads(dev, p.size)
    local chain, ends = dev:array("uint", lines * line_words), dev:array("uint", 2)
    local link = spaces.kernel(case, "latency.cl", "link")
    link:bind(chain, ends, lines, line_words, loads)
    link:launch { global = hmem.round_up(lines, GROUP), group = GROUP }
    local lap = spaces.kernel(case, "latency.cl", "lap")
    lap:bind(chain, dev:array("uint", GROUP), lines, line_words)
    local output, start, finish = dev:array("uint", 1), table.unpack(ends:read())
    spaces.measure(case, {
      kernel = spaces.kernel(case, "latency.cl", "chase"):bind(output, chain, start, loads),
      global = 1,
      items = loads,
      per = "load",
      output = output,
      reset = function()
        lap:launch { global = GROUP, group = GROUP }
      end,
      verify = function()
        return output:matches { finish }
      end,
    })
  end,
  findings = spaces.levels.finding,
}
