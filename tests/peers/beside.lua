-- A scenario's default run by this hmem and by another, in turn: the wall time of each, how many
-- verdicts it leaves unclear, how wide its intervals are, and whether the figures agree.
-- Arguments: this command, the other, a directory for the results, how many runs of each, and then
-- the scenario with its options.
local core = require "hmem.core"
local files = require "hmem.base.files"
local result_files = require "hmem.results.files"
local results = require "hmem.results"
local stats = require "hmem.stats"
local text = require "hmem.base.text"

local directory, runs, scenario = arg[3], math.tointeger(arg[4]), arg[5]
local sides = { { name = "this", command = arg[1] }, { name = "other", command = arg[2] } }

local function append(lists, key, value)
  lists[key] = lists[key] or {}
  table.insert(lists[key], value)
end

local function measure(side, run)
  local path = ("%s/%s-%s-%d.json"):format(directory, scenario:match "[^/]*$", side.name, run)
  local words = { side.command, "-q", "--json", path, table.unpack(arg, 5) }
  for i, word in ipairs(words) do
    words[i] = text.shell_quote(word)
  end
  local started = core.now()
  -- Each command must find its own library, not the one that `make` points to.
  assert(os.execute("env -u LUA_PATH_5_4 -u LUA_CPATH_5_4 " .. table.concat(words, " ")))
  table.insert(side.seconds, core.now() - started)
  for _, row in ipairs(result_files.read(path).benchmarks) do
    append(side.times, row.name, results.time(row))
    local versus = row.vs_baseline
    if versus then
      side.verdicts = side.verdicts + 1
      side.unclear = side.unclear + (versus.verdict == "unclear" and 1 or 0)
      if versus.rounds >= stats.MIN_ROUNDS then
        append(side.reaches, row.name, math.log(versus.high / versus.low) / 2)
      end
    end
  end
end

---The median of a figure for each side, over the rows that have it on both.
local function on_common_rows(field)
  local own, other, ratios = {}, {}, {}
  for name, values in pairs(sides[1][field]) do
    if sides[2][field][name] then
      own[#own + 1], other[#other + 1] = stats.median(values), stats.median(sides[2][field][name])
      ratios[#ratios + 1] = own[#own] / math.max(other[#other], 1e-12)
    end
  end
  return own[1] and stats.median(own) or 0 / 0, own[1] and stats.median(other) or 0 / 0, ratios
end

files.make_directories(directory)
for _, side in ipairs(sides) do
  side.seconds, side.times, side.reaches, side.verdicts, side.unclear = {}, {}, {}, 0, 0
end
for run = 1, runs do
  measure(sides[run % 2 + 1], run)
  measure(sides[(run + 1) % 2 + 1], run)
end

local function show(label, format, own, other)
  local line = ("  %%-16s %s  beside %s  %%5.2f×"):format(format, format)
  print(line:format(label, own, other, own / other))
end

local this, other = sides[1], sides[2]
print(("%s, %d run%s of each"):format(scenario, runs, runs > 1 and "s" or ""))
show("wall time", "%6.1f s", stats.median(this.seconds), stats.median(other.seconds))
local own_reach, other_reach = on_common_rows "reaches"
show("median interval", "±%5.2f %%", 100 * own_reach, 100 * other_reach)
print(
  ("  %-16s %d of %d  beside %d of %d"):format(
    "unclear",
    this.unclear,
    this.verdicts,
    other.unclear,
    other.verdicts
  )
)
local ratios = select(3, on_common_rows "times")
print(
  ("  %-16s %.3f× the other's in the median, from %.3f× to %.3f×"):format(
    "the rows' times",
    stats.median(ratios),
    stats.quantile(ratios, 0),
    stats.quantile(ratios, 1)
  )
)
