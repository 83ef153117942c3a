-- From compared rows to advice. Speed decides where the evidence is clear, and ease where it is not.
local stats = require "hmem.results.stats"
local text = require "hmem.base.text"
local units = require "hmem.base.units"

local decide = {}

-- An unclear row that measured this much slower is too much of a risk to choose for ease.
local TOLERABLE = 1.1

---@class hmem.Advice docs/advise.md describes each field
---@field id? string
---@field question? string
---@field scenario? string
---@field device? string
---@field command? string
---@field choice? string
---@field basis "speed"|"ease"|"none"
---@field text string
---@field ratio? number
---@field low? number
---@field high? number
---@field verdict? string
---@field row? string

---One way to do the work: its name, and what makes it easy.
---@alias hmem.Way { name: string, ease: string, rank: integer }

---@param advice hmem.Advice
---@param row hmem.Row the one whose ratio the advice rests on
---@return hmem.Advice
local function resting_on(advice, row)
  for _, field in ipairs { "ratio", "low", "high", "verdict" } do
    advice[field] = row.vs_baseline[field]
  end
  advice.row = row.name
  return advice
end

---Such as "1.02× (0.99–1.04, unclear)".
---@param row hmem.Row
---@return string
local function evidence(row)
  local versus = row.vs_baseline --[[@as hmem.Comparison]]
  local few = versus.rounds < stats.MIN_ROUNDS
  local interval = few and "too few samples" or units.interval(versus)
  return ("%s (%s, %s)"):format(units.ratio(versus.ratio), interval, versus.verdict)
end

---@param rows hmem.Row[]
---@return hmem.Row? baseline
---@return hmem.Row[] compared
local function split(rows)
  local baseline, compared = nil, {}
  for _, row in ipairs(rows) do
    baseline = row.is_baseline and row or baseline
    compared[#compared + 1] = row.verified and row.vs_baseline and row or nil
  end
  return baseline, compared
end

---The rows that the quickest is not clearly ahead of.
---@param baseline hmem.Row
---@param compared hmem.Row[] quickest first
---@return hmem.Row[]
local function contenders(baseline, compared)
  local list, best = {}, nil
  for _, row in ipairs(compared) do
    local versus = row.vs_baseline --[[@as hmem.Comparison]]
    if versus.verdict == "faster" then
      best = best or versus
      local close = versus.low <= best.high and versus.ratio <= TOLERABLE * best.ratio
      list[#list + 1] = close and row or nil
    end
  end
  for _, row in ipairs(best and {} or compared) do
    local versus = row.vs_baseline --[[@as hmem.Comparison]]
    list[#list + 1] = versus.verdict ~= "slower" and versus.ratio <= TOLERABLE and row or nil
  end
  list[#list + 1] = not best and baseline or nil
  return list
end

---Whether a row's verdict is unclear although much is at stake, so that it is worth more samples.
---@param row hmem.Row
---@return boolean
function decide.is_open(row)
  local versus = row.vs_baseline
  return versus ~= nil
    and versus.verdict == "unclear"
    and math.max(versus.ratio, 1 / versus.ratio) > TOLERABLE
end

---Chooses among the rows of one comparison.
---@param rows hmem.Row[]
---@param way_of fun(row: hmem.Row): hmem.Way
---@return hmem.Advice?
function decide.pick(rows, way_of)
  local baseline, compared = split(rows)
  if not baseline or not compared[1] then
    return nil
  end
  table.sort(compared, function(a, b)
    return a.vs_baseline.ratio < b.vs_baseline.ratio
  end)
  local tied, clauses, doubt = contenders(baseline, compared), {}, false
  table.sort(tied, function(a, b)
    return way_of(a).rank < way_of(b).rank
  end)
  for i, row in ipairs(compared) do
    clauses[i] = way_of(row).name .. " " .. evidence(row)
    doubt = doubt or row.vs_baseline.verdict == "unclear"
  end
  local chosen, names = tied[1], {}
  for i, row in ipairs(tied) do
    names[i] = way_of(row).name
  end
  local words = ("Time against %s: %s."):format(way_of(baseline).name, text.join(clauses, "; "))
  local by_ease = tied[2] ~= nil or (chosen == baseline and doubt)
  if by_ease then
    local among = text.join(names):gsub(", ([^,]*)$", " and %1")
    words = ("%s %s, so choose for ease: %s."):format(
      words,
      tied[2] and "That does not separate " .. among or "Nothing is clearly faster",
      way_of(chosen).ease
    )
  end
  if
    compared[1] ~= chosen
    and compared[1].vs_baseline.ratio < 1
    and decide.is_open(compared[1])
  then
    words = ("%s A longer --time on a quiet machine may well favour %s."):format(
      words,
      way_of(compared[1]).name
    )
  end
  local advice =
    { choice = way_of(chosen).name, basis = by_ease and "ease" or "speed", text = words }
  return resting_on(advice, chosen == baseline and compared[1] or chosen)
end

---Finds the size from which the other way beats the baseline's.
---@param rows hmem.Row[] a baseline and one other row for each size
---@param axis string in bytes
---@param way_of fun(row: hmem.Row): hmem.Way
---@return hmem.Advice?
function decide.crossover(rows, axis, way_of)
  local baseline, compared = split(rows)
  if not baseline or not compared[1] then
    return nil
  end
  table.sort(compared, function(a, b)
    return a.params[axis] < b.params[axis]
  end)
  local function size(row)
    return units.bytes(row.params[axis] --[[@as number]])
  end
  local first, last -- of the latest stretch of wins, which only a loss or a tie ends
  local ended, losses = false, 0
  for i, row in ipairs(compared) do
    local versus = row.vs_baseline --[[@as hmem.Comparison]]
    if versus.verdict == "faster" then
      first, last, ended = not ended and first or i, i, false
    elseif versus.verdict ~= "unclear" or versus.ratio >= 1 then
      ended = true
    end
    losses = losses + (versus.verdict == "slower" and 1 or 0)
  end
  local clauses, usual, other = {}, way_of(baseline), way_of(compared[1])
  for i, row in ipairs(compared) do
    local telling = i == #compared or i == (first or 1) or i + 1 == first or i == last
    clauses[#clauses + 1] = telling and ("%s at %s"):format(evidence(row), size(row)) or nil
  end
  local words = ("Time of %s against %s: %s."):format(
    other.name,
    usual.name,
    text.join(clauses, "; ")
  )
  if first then
    local choice = ("%s from %s"):format(other.name, size(compared[first]))
      .. (ended and " to " .. size(compared[last]) or "")
    return resting_on({ choice = choice, basis = "speed", text = words }, compared[last])
  end
  local by_ease = losses < #compared
  local advice = {
    choice = usual.name .. " at every size",
    basis = by_ease and "ease" or "speed",
    text = words
      .. (
        by_ease and " It is clearly faster at no size, so choose for ease: " .. usual.ease .. "."
        or ""
      ),
  }
  return resting_on(advice, compared[#compared])
end

return decide
