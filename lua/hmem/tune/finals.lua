-- The end of a search: the fastest candidates and the default are measured again, as the cases of a
-- run are, so that a lucky sample cannot win.
local lists = require "hmem.base.lists"
local measure = require "hmem.run.measure"
local results = require "hmem.results"
local searches = require "hmem.results.searches"
local stats = require "hmem.stats"

local finals = {}

local MOST_FINALISTS, MAX_RACES = 5, 3
-- A candidate outside the finals gets another race if it was screened at this many times the
-- winner's speed.
local CHALLENGE = 1.25
-- A finalist is sampled for this part of the search's budget, within these limits.
local SAMPLING = { part = 1 / 100, least_seconds = 0.05, most_seconds = 0.25 }

---How long each finalist is sampled. Only a clearly faster candidate wins, so a slow kernel gets
---as long as a verdict needs.
---@param search hmem.Searcher
---@return number seconds
local function sampling_seconds(search)
  local seconds = math.max(SAMPLING.part * search.budget, SAMPLING.least_seconds)
  seconds = math.min(seconds, SAMPLING.most_seconds)
  if search.best < math.huge then
    seconds = math.max(seconds, 2 * stats.MIN_ROUNDS * search.best * 1e-9)
  end
  return math.min(seconds, search.session.options.timeout / 5)
end

---A finalist is checked again, and may take as long to allocate as to sample.
---@param search hmem.Searcher
---@return number seconds
local function seconds_each(search)
  return search.check_seconds + 2 * sampling_seconds(search)
end

---The part of a search's budget that is kept for the finals.
---@param search hmem.Searcher
---@return number seconds
function finals.reserve(search)
  return math.min((MOST_FINALISTS + 1) * seconds_each(search), search.budget / 4)
end

---How many candidates can race against the default in the time that is left, or in half the budget
---if that is more.
---@param search hmem.Searcher
---@return integer
local function affordable(search)
  local seconds = math.max(search:seconds_left(), search.budget / 2)
  return math.floor(math.max(math.min(seconds / seconds_each(search) - 1, MOST_FINALISTS), 1))
end

---Measures candidates in turn. One that fails now loses the time that screening gave it.
---@param search hmem.Searcher
---@param entrants hmem.Candidate[] the default first, if it works
---@return hmem.Finalist[] finalists the winner first
---@return hmem.Candidate? winner
local function race(search, entrants)
  local default, cases, finalists, by_label = search.candidates.default, {}, {}, {}
  for i, candidate in ipairs(entrants) do
    cases[i] = search:case_of(candidate, true)
    cases[i].is_baseline, by_label[candidate.label] = i == 1, candidate
  end
  for i, trial in ipairs(measure.group(search.session, cases)) do
    local candidate, row = entrants[i], trial.row
    if row then
      table.insert(finalists, {
        label = candidate.label,
        values = candidate.values,
        time = results.time(row),
        verified = row.verified,
        is_default = candidate == default,
        vs_default = row.vs_baseline,
      })
    else
      search:settle(candidate, nil, trial.problem)
    end
  end
  if entrants[1] ~= default then -- the baseline was another candidate
    for _, finalist in ipairs(finalists) do
      finalist.vs_default = nil
    end
  end
  search.session.emit { kind = "idle" }
  searches.rank(finalists)
  return finalists, finalists[1] and by_label[finalists[1].label]
end

---Runs the finals. If luck in screening kept better candidates out, or a finalist failed, the next
---few candidates race against the winner.
---@param search hmem.Searcher
---@return hmem.Finalist[] # the winner first
function finals.hold(search)
  search.session.budget = sampling_seconds(search)
  local default, contenders = search.candidates.default, search:fastest_first()
  if not contenders[1] and default.attempt.time and default.is_verified ~= nil then
    -- The default has no rival, so its screening says all that is needed.
    local alone = { label = default.label, values = default.values, is_default = true }
    alone.time, alone.verified = default.attempt.time, default.is_verified
    return { alone }
  end
  local finalists, winner
  local whole_races = 0
  repeat
    local entrants = {}
    if default.attempt.time then
      table.insert(entrants, default)
    end
    if winner then
      lists.add_once(entrants, winner)
    end
    for _ = 1, math.min(affordable(search), #contenders) do
      table.insert(entrants, table.remove(contenders, 1))
    end
    finalists, winner = race(search, entrants)
    local time_to_beat = math.huge
    if winner then
      time_to_beat = finalists[1].time
    end
    local overtime = search.budget / 2 -- after a failure, the winner may have had no real rival
    if #finalists == #entrants then
      whole_races, time_to_beat, overtime = whole_races + 1, time_to_beat / CHALLENGE, 0
    end
    local is_challenged = contenders[1] and contenders[1].attempt.time < time_to_beat
    local may_go_on = whole_races < MAX_RACES and search:seconds_left() > -overtime
  until not is_challenged or winner and not may_go_on
  return finalists
end

return finals
