-- How often verdicts are right: an identical variant and one with more work, each compared with
-- the same baseline many times, at the default budget. It fails if over 3 in 100 of the identical
-- pairs are called different, or under 90 in 100 of the others `slower`.
-- Usage: hmem tests/peers/verdicts.lua [-- COMPARISONS [MOST_SECONDS]]
local core = require "hmem.core"
local hmem = require "hmem"
local stats = require "hmem.stats"

local wanted, most_seconds = tonumber(arg[1]) or 100, tonumber(arg[2]) or math.huge
local dev = hmem.device()
local n, extra = 1 << 25, 0.015
if dev.type == "cpu" then
  n, extra = 1 << 20, 0.05
end
local larger = hmem.round_up(math.floor(n * (1 + extra)), 256)
local input = dev:array("uint", larger):random(1)

local scenario = hmem.scenario {
  name = "verdicts",
  axes = { { variant = { "baseline", "identical", "more_work" } } },
  baseline = { variant = "baseline" },
  run = function(case, p)
    local count = p.variant == "more_work" and larger or n
    local x, y = dev:array("uint", count):copy(input, { count = count }), dev:array("uint", count)
    local program = dev:program { file = "verdicts.cl" }
    local stream, range =
      program:kernel("stream"):bind(y, x, count), { global = count, group = 256 }
    case:measure {
      outputs = { y },
      launch = function()
        stream:launch(range)
      end,
      verify = function()
        local wrong = dev:array("uint", 1):fill(0)
        program:kernel("count_wrong"):bind(wrong, y, x):launch(range)
        return wrong:matches(0)
      end,
    }
  end,
}

local tally = {}
for _, variant in ipairs { "identical", "more_work" } do
  tally[variant] = { same = 0, faster = 0, slower = 0, unclear = 0, reaches = {} }
end
local started, comparisons = core.now(), 0
while comparisons < wanted and core.now() - started < most_seconds do
  comparisons = comparisons + 1
  local results = hmem.run(scenario, { seed = comparisons })
  assert(not results.failed[1], (results.failed[1] or {}).reason)
  for _, row in ipairs(results.benchmarks) do
    local counts, versus = tally[row.params.variant], row.vs_baseline
    if versus then
      counts[versus.verdict] = counts[versus.verdict] + 1
      table.insert(counts.reaches, math.log(versus.high / versus.low) / 2)
    end
  end
end

print(("%d comparisons on %s, in %.0f s"):format(comparisons, dev.name, core.now() - started))
for _, variant in ipairs { "identical", "more_work" } do
  local counts = tally[variant]
  local label = variant == "identical" and variant or ("%g%% more work"):format(100 * extra)
  print(
    ("%-15s same %3d  unclear %3d  faster %3d  slower %3d  median interval ±%.2f%%"):format(
      label,
      counts.same,
      counts.unclear,
      counts.faster,
      counts.slower,
      100 * stats.median(counts.reaches)
    )
  )
end
local false_calls = tally.identical.faster + tally.identical.slower
os.exit(false_calls <= 0.03 * comparisons and tally.more_work.slower >= 0.9 * comparisons)
