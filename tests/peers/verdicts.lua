-- How often verdicts are right. Each case compares variants with one baseline many times:
--   at the default budget, an identical variant and one with more work;
--   at budgets that afford one or two samples, an identical variant, alone and beside a busy process.
-- It fails if a rate is outside its limit below.
-- Usage: hmem tests/peers/verdicts.lua [-- COMPARISONS [MOST_SECONDS]]
local core = require "hmem.core"
local hmem = require "hmem"
local stats = require "hmem.stats"

-- The shares of identical variants that may be told apart, and of the others that must be `slower`.
local MOST_FALSE, MOST_FALSE_OF_FEW, LEAST_FOUND = 0.03, 0.01, 0.9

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
  axes = { { launches = { 1 } }, { variant = { "baseline", "identical", "more_work" } } },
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
        for _ = 1, p.launches do
          stream:launch(range)
        end
      end,
      verify = function()
        local wrong = dev:array("uint", 1):fill(0)
        program:kernel("count_wrong"):bind(wrong, y, x):launch(range)
        return wrong:matches(0)
      end,
    }
  end,
}

---Runs the scenario many times, and returns each variant's rows.
local function compare(options_of)
  local rows, started = { identical = {}, more_work = {}, baseline = {} }, core.now()
  while #rows.baseline < wanted and core.now() - started < most_seconds do
    local options = options_of(#rows.baseline + 1)
    options.seed = #rows.baseline + 1
    local results = hmem.run(scenario, options)
    assert(not results.failed[1], (results.failed[1] or {}).reason)
    for _, row in ipairs(results.benchmarks) do
      table.insert(rows[row.params.variant], row)
    end
  end
  return rows
end

---Prints a line of counts, and returns the shares that were called faster and slower.
local function report(label, rows)
  local counts, reaches, few = { same = 0, faster = 0, slower = 0, unclear = 0 }, {}, 0
  for _, row in ipairs(rows) do
    local versus = row.vs_baseline
    counts[versus.verdict] = counts[versus.verdict] + 1
    if versus.rounds <= 2 then
      few = few + 1
    else
      table.insert(reaches, math.log(versus.high / versus.low) / 2)
    end
  end
  local line = "%-32s of %3d: same %3d  unclear %3d  faster %3d  slower %3d  "
  io.write(line:format(label, #rows, counts.same, counts.unclear, counts.faster, counts.slower))
  if few > #rows / 2 then
    print(("%d ended with one or two rounds"):format(few))
  else
    print(("median interval ±%.2f%%"):format(100 * stats.median(reaches)))
  end
  return counts.faster / #rows, counts.slower / #rows
end

---Runs of about 30 ms, which a busy process slows, alternate with short ones, which it stalls. A budget
---of 1.5 runs affords one sample, and one of 2.2 runs two.
local function with_few_samples()
  local alone = hmem.run(scenario, { axes = { variant = "baseline" }, samples = 9 })
  local seconds = alone.benchmarks[1].cpu_time * 1e-9
  return compare(function(index)
    local launches = index % 2 == 0 and 1 or math.ceil(0.03 / seconds)
    local runs = index % 4 < 2 and 1.5 or 2.2
    local axes = { launches = launches, variant = "baseline,identical" }
    return { axes = axes, time = runs * launches * seconds }
  end).identical
end

io.stdout:setvbuf "line"
print(dev.name)
local rows = compare(function()
  return {}
end)
local faster, slower = report("identical", rows.identical)
local passed = faster + slower <= MOST_FALSE
slower = select(2, report(("%g%% more work"):format(100 * extra), rows.more_work))
passed = passed and slower >= LEAST_FOUND

faster, slower = report("identical, few samples", with_few_samples())
passed = passed and faster + slower <= MOST_FALSE_OF_FEW
do
  local _ <close> = core.spawn(true, "/bin/sh", "-c", "while kill -0 $PPID; do :; done")
  faster, slower = report("the same, beside a busy process", with_few_samples())
end
os.exit(passed and faster + slower <= MOST_FALSE_OF_FEW)
