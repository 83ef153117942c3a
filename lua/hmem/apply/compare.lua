-- hmem apply --compare: is the whole program faster with the changes?
local stats = require "hmem.stats"
local trial = require "hmem.apply.trial"
local units = require "hmem.base.units"

local compare = {}

-- As for a case on the wall clock, a difference within this is none.
local MARGIN = 0.03
local BUDGET_NANOSECONDS = 20e9

---@class hmem.ApplicationComparison
---@field last hmem.ApplyTrial the last run with the changes, or the one that stopped the comparison
---@field sentence string

---@param times table<"with"|"without", integer[]>
---@param extra_build_time integer
---@return string
local function verdict(times, extra_build_time)
  local with, without, ratios = stats.median(times.with), stats.median(times.without), {}
  for round in ipairs(times.with) do
    ratios[round] = times.with[round] / times.without[round]
  end
  local comparison = stats.compare(with / without, ratios, MARGIN, 0)
  return ("The whole program takes %s with the changes and %s without: %s the time (%s, 99%%, %d rounds), %s.%s"):format(
    units.time(with),
    units.time(without),
    units.ratio(comparison.ratio),
    units.interval(comparison),
    #ratios,
    comparison.verdict,
    extra_build_time > 0
        and (" That leaves out %s of builds that only hmem causes."):format(
          units.time(extra_build_time)
        )
      or ""
  )
end

---A first round fills the caches, and says how many rounds fit the budget. The number is fixed
---before any counts, as stopping at a clear verdict would make chance look like one.
---@param command string[]
---@param plan string
---@param rounds? integer
---@return hmem.ApplicationComparison
function compare.run(command, plan, rounds)
  local times, last, round, spent = { with = {}, without = {} }, nil, 0, 0
  -- Every run reads the same input, if that is a file.
  local input_start = io.stdin:seek()
  while round <= (rounds or 0) do
    for _, side in ipairs(round % 2 == 0 and { "with", "without" } or { "without", "with" }) do
      if input_start then
        io.stdin:seek "end"
        io.stdin:seek("set", input_start)
      end
      local run = trial.run(command, side == "with" and plan or nil)
      last = side == "with" and run or last --[[@as hmem.ApplyTrial]]
      if run.status ~= 0 or run.interrupted then
        last.status = run.status ~= 0 and run.status or 130
        return {
          last = last,
          sentence = ("There is no verdict, as a run %s the changes ended with status %d."):format(
            side,
            last.status
          ),
        }
      elseif not next(last.replaced) or math.max(table.unpack(last.replaced)) == 0 then
        return { last = last, sentence = "There is no verdict, as no launch was replaced." }
      end
      times[side][round], spent = run.time, spent + run.to - run.from
    end
    rounds = rounds
      or math.max(
        math.min(math.floor(BUDGET_NANOSECONDS / spent), stats.MAX_ROUNDS),
        stats.MIN_ROUNDS
      )
    round = round + 1
  end
  ---@cast last hmem.ApplyTrial
  times.with[0], times.without[0] = nil, nil
  return { last = last, sentence = verdict(times, last.extra_build_time) }
end

return compare
