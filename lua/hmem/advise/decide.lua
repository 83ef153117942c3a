-- Turns compared rows into advice. Speed decides where a way is clearly ahead by enough to matter.
-- Otherwise the easiest way wins, and the advice says why speed did not decide.
local evidence = require "hmem.stats.evidence"
local lists = require "hmem.base.lists"
local units = require "hmem.base.units"
local words = require "hmem.results.findings.words"

local decide = {}

-- A way that is faster by no more than this is not worth being harder to use.
local SLIGHT = 1.05
-- A way that measured this much slower is too much of a risk to choose, even if that is unclear.
local TOLERABLE = 1.1

---@alias hmem.Tie "equal"|"noisy"|"slight"

---@class hmem.Advice docs/advise.md describes each field
---@field id? string
---@field question? string
---@field scenario? string
---@field device? string
---@field command? string
---@field choice? string
---@field basis "speed"|"ease"|"none"
---@field tie? hmem.Tie
---@field text string
---@field ratio? number
---@field low? number
---@field high? number
---@field verdict? string
---@field row? string

---One way to do the work. It has a name, a phrase on what makes it easy to use, and a rank in which
---the easiest way is lowest.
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
local function ratio_of(row)
  local versus = row.vs_baseline --[[@as hmem.Comparison]]
  return ("%s (%s, %s)"):format(units.ratio(versus.ratio), units.interval(versus), versus.verdict)
end

---@param rows hmem.Row[]
---@return hmem.Row? baseline
---@return hmem.Row[] compared those that are verified and have an interval
---@return hmem.Row[] unmeasured those that have too few samples for one
local function split(rows)
  local baseline, compared, unmeasured = nil, {}, {}
  for _, row in ipairs(rows) do
    if row.is_baseline then
      baseline = row
    end
    if row.verified and row.vs_baseline then
      if evidence.versus_baseline(row) then
        table.insert(compared, row)
      else
        table.insert(unmeasured, row)
      end
    end
  end
  return baseline, compared, unmeasured
end

---@param unmeasured hmem.Row[]
---@return hmem.Advice?
local function no_advice(unmeasured)
  if unmeasured[1] then
    return {
      basis = "none",
      text = "Too few samples to tell; run the command with a longer --time.",
    }
  end
end

---@param row hmem.Row
---@param other hmem.Row of the same comparison
---@return hmem.Comparison
local function compare(row, other)
  return (assert(evidence.compare(row, other)))
end

---@param versus hmem.Comparison one way's time over another's
---@return boolean
local function is_beaten(versus)
  return versus.verdict == "slower" and versus.ratio > SLIGHT
end

---Returns the ways that no other way clearly beats by more than 5%, the easiest first.
---@param all hmem.Row[] the quickest first
---@param way_of fun(row: hmem.Row): hmem.Way
---@return hmem.Row[]
local function contenders(all, way_of)
  local list = lists.filter(all, function(row)
    for _, other in ipairs(all) do
      if other ~= row and is_beaten(compare(row, other)) then
        return false
      end
    end
    -- Users already have the baseline, so advice to leave it needs clear evidence.
    return row.is_baseline or evidence.time(row) <= TOLERABLE * evidence.time(all[1])
  end)
  list[1] = list[1] or all[1]
  return lists.sort_by(list, function(row)
    return way_of(row).rank
  end)
end

---Why speed did not decide, from the verdicts of the other ways beside the chosen one.
---@param comparisons hmem.Comparison[]
---@return hmem.Tie? tie nil if all of them are clearly slower
---@return integer[] places of the comparisons that make the tie
local function find_tie(comparisons)
  for _, case in ipairs { { "faster", "slight" }, { "unclear", "noisy" }, { "same", "equal" } } do
    local places = {}
    for i, versus in ipairs(comparisons) do
      if versus.verdict == case[1] then
        table.insert(places, i)
      end
    end
    if places[1] then
      return case[2], places
    end
  end
  return nil, {}
end

local EXPLANATIONS = {
  equal = "Measured equal: %{chosen} is within %{bound} of %{rivals}",
  noisy = "Too noisy to tell: %{chosen} may differ from %{rivals} by up to %{bound}",
  slight = "Slightly faster but harder to use: %{rivals}, by at most %{bound}",
}

---Advice to take a way: for its speed, or for its ease if another ties with it.
---@param way hmem.Way
---@param ratios string the sentence on what was measured
---@param comparisons hmem.Comparison[] of each rival with the way
---@param names string[] of the rivals
---@param for_ease boolean false if an easier way was passed over, as it measured much slower
---@return hmem.Advice
local function choose(way, ratios, comparisons, names, for_ease)
  local tie, places = find_tie(comparisons)
  if not tie then
    return { choice = way.name, basis = "speed", text = ratios }
  end
  local tied, bound = {}, 1
  for i, place in ipairs(places) do
    tied[i], bound = names[place], math.max(bound, evidence.bound(comparisons[place]))
  end
  local parts = { chosen = way.name, rivals = words.list(tied), bound = words.bound(bound) }
  local reason = EXPLANATIONS[tie]:gsub("%%{(%a+)}", parts)
  local basis, grounds = "speed", "what measured quicker"
  if for_ease then
    basis, grounds = "ease", "for ease: " .. way.ease
  end
  local text = ("%s %s. So choose %s."):format(ratios, reason, grounds)
  return { choice = way.name, basis = basis, tie = tie, text = text }
end

---Whether more samples could change the advice: the row has no interval yet, or its verdict is
---unclear although its ratio is far from 1.
---@param row hmem.Row
---@return boolean
function decide.is_open(row)
  local versus = row.vs_baseline
  return versus ~= nil
    and versus.verdict == "unclear"
    and (not evidence.versus_baseline(row) or math.max(versus.ratio, 1 / versus.ratio) > TOLERABLE)
end

---Chooses among the rows of one comparison.
---@param rows hmem.Row[]
---@param way_of fun(row: hmem.Row): hmem.Way
---@return hmem.Advice?
function decide.pick(rows, way_of)
  local baseline, compared, unmeasured = split(rows)
  if not baseline or not compared[1] then
    return no_advice(unmeasured)
  end
  compared = evidence.by_time(compared)
  local all, ratios = evidence.by_time { baseline, table.unpack(compared) }, {}
  for i, row in ipairs(compared) do
    ratios[i] = way_of(row).name .. " " .. ratio_of(row)
  end
  for _, row in ipairs(unmeasured) do
    ratios[#ratios + 1] = way_of(row).name .. " has too few samples"
  end
  local chosen, comparisons, names = contenders(all, way_of)[1], {}, {}
  local for_ease = chosen == baseline
  for _, row in ipairs(all) do
    if row ~= chosen then
      local versus, way = compare(row, chosen), way_of(row)
      comparisons[#comparisons + 1], names[#names + 1] = versus, way.name
      if versus.verdict ~= "slower" and way.rank > way_of(chosen).rank then
        for_ease = true
      end
    end
  end
  local text = ("Time against %s: %s."):format(way_of(baseline).name, table.concat(ratios, "; "))
  local advice = choose(way_of(chosen), text, comparisons, names, for_ease)
  if all[1] ~= chosen and decide.is_open(all[1]) then
    local hint = "%s A longer --time on a quiet machine may well favour %s."
    advice.text = hint:format(advice.text, way_of(all[1]).name)
  end
  if chosen == baseline then
    return resting_on(advice, compared[1])
  end
  return resting_on(advice, chosen)
end

---Finds the last range of consecutive sizes at which the other way beats the baseline. A size whose
---gain is unclear does not end the range.
---@param compared hmem.Row[] by rising size
---@return integer? first
---@return integer? last
---@return boolean ended before the largest size
local function winning_stretch(compared)
  local first, last, ended = nil, nil, false
  for i, row in ipairs(compared) do
    local versus = row.vs_baseline --[[@as hmem.Comparison]]
    if versus.verdict == "faster" and 1 / versus.ratio > SLIGHT then
      if ended or not first then
        first = i
      end
      last, ended = i, false
    elseif versus.verdict == "same" or versus.ratio >= 1 then
      ended = true
    end
  end
  return first, last, ended
end

---Finds the size from which the other way beats the baseline's.
---@param rows hmem.Row[] a baseline and one other row for each size
---@param axis string in bytes
---@param way_of fun(row: hmem.Row): hmem.Way
---@return hmem.Advice?
function decide.crossover(rows, axis, way_of)
  local baseline, compared, unmeasured = split(rows)
  if not baseline or not compared[1] then
    return no_advice(unmeasured)
  end
  table.sort(compared, function(a, b)
    return a.params[axis] < b.params[axis]
  end)
  local function size(row)
    return units.bytes(row.params[axis] --[[@as number]])
  end
  local first, last, ended = winning_stretch(compared)
  local usual, other, ratios = way_of(baseline), way_of(compared[1]), {}
  local comparisons, names = {}, {}
  for i, row in ipairs(compared) do
    -- The text quotes the largest size, the ends of the stretch and the size before it.
    if i == #compared or i == (first or 1) or i + 1 == first or i == last then
      table.insert(ratios, ("%s at %s"):format(ratio_of(row), size(row)))
    end
    comparisons[i], names[i] = row.vs_baseline, ("%s at %s"):format(other.name, size(row))
  end
  local text = ("Time of %s against %s: %s."):format(
    other.name,
    usual.name,
    table.concat(ratios, "; ")
  )
  if first then
    local choice = ("%s from %s"):format(other.name, size(compared[first]))
    if ended then
      choice = choice .. " to " .. size(compared[last])
    end
    return resting_on({ choice = choice, basis = "speed", text = text }, compared[last])
  end
  local advice = choose(usual, text, comparisons, names, true)
  advice.choice = usual.name .. " at every size"
  return resting_on(advice, compared[#compared])
end

return decide
