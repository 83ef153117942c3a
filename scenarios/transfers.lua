-- What it costs to hand an array between the host and a kernel that reads, or writes, all of it.
-- `pageable` and `pinned` host memory is copied to or from a buffer; `mapped` is a buffer's own
-- mapping, and shared kinds are used in place.
local findings = require "hmem.findings"
local routes = require "lib.transfer_routes"
local hmem = require "hmem"

local function whole_words(bytes)
  return math.type(bytes) == "integer" and bytes > 0 and bytes % 4 == 0, "multiples of 4"
end

return hmem.scenario {
  name = "transfers",
  summary = "host to device and back, by size: pageable, pinned, mapped and shared memory",
  axes = {
    { direction = { "upload", "download", choices = true } },
    {
      bytes = { default = hmem.pow2(10, 26, 4), cpu = hmem.pow2(12, 24, 4), accept = whole_words },
    },
    {
      touch = {
        default = { "repeat", "first", "prefetch" },
        choices = true,
        help = "memory used before, just allocated, or used before and migrated ahead of use",
      },
    },
    {
      memory = { "pageable", "pinned", "mapped", "svm", "usm_shared", choices = routes.names },
    },
  },
  baseline = { memory = "pageable", touch = "repeat" },
  columns = { { copy = "time" } },
  clock = "wall",
  time = 0.15,
  where = function(p)
    return p.touch ~= "prefetch" or routes.is_in_place(p.memory)
  end,
  run = function(case, p)
    local row = case:measure(routes.new(case, p))
    case:record("copy", row.timed_transfer_time)
  end,
  findings = function(rows)
    return findings.join(
      findings.leaders(findings.where(rows, { touch = "repeat" }), "bytes"),
      findings.ranking(findings.at_largest(rows, "bytes"), "At the largest size", "memory")
    )
  end,
}
