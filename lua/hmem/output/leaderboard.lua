-- A search as people read it: a table of its finalists, and what it found in sentences. The terminal,
-- Markdown, the page and CSV all take it from here.
local Space = require "hmem.run.search_space"
local columns = require "hmem.output.columns"
local lists = require "hmem.base.lists"
local shards = require "hmem.results.shards"
local terminal = require "hmem.output.terminal"
local text = require "hmem.base.text"
local units = require "hmem.base.units"
local view = require "hmem.output.view"

local leaderboard = {}

-- A browser sorts a table of this many rows at once. CSV and JSON have them all.
local MAX_ATTEMPTS = 2000

-- Screening takes few samples, so a smaller factor than this may be noise.
local MATTERS = 1.1

---Such as "gemm_tuned at 1024x1024x1024 float".
---@param key hmem.TuningKey
---@return string
function leaderboard.title(key)
  return key.name .. (key.size == "" and "" or " at " .. key.size)
end

---A column for each tunable, then the time. They fit finalists and attempts alike.
---@param search hmem.Search
---@return hmem.Column[]
local function candidate_columns(search)
  local list = lists.map(search.tunables, function(name)
    return view.number(name, function(candidate)
      return candidate.values[name]
    end, Space.show)
  end)
  table.insert(list, view.number("time", "time", units.time))
  return list
end

---@param search hmem.Search
---@return hmem.Column[]
local function finalist_columns(search)
  local ratio, interval, verdict = columns.of_comparison(function(finalist)
    return finalist.vs_default
  end, function(finalist)
    return finalist.is_default and "default" or nil
  end)
  local notes = view.words("notes", function(finalist)
    local words = { finalist == search.finalists[1] and "winner" or nil }
    if not finalist.verified then
      table.insert(words, "unverified")
    end
    return text.join(words)
  end)
  return lists.append(candidate_columns(search), { ratio, interval, verdict, notes })
end

---@param search hmem.Search
---@return string
function leaderboard.verdict(search)
  local winner = search.finalists[1]
  local missing = search.shards and shards.missing(search.shards)
  if not winner then
    return missing and ("No candidate works so far: %s."):format(missing) or "No candidate works."
  end
  local versus = winner.vs_default
  local gain = winner.is_default and "the default"
    or versus and ("%s the default's time (%s)"):format(units.ratio(versus.ratio), versus.verdict)
    or "where the default fails"
  return ("%s is %s: %s, %s%s."):format(
    missing and ("The best so far (%s)"):format(missing) or "The winner",
    winner.label,
    units.time(winner.time),
    gain,
    winner.verified and "" or "; unverified"
  )
end

---@param search hmem.Search
---@return string[]
local function influence_sentences(search)
  local mattered, hardly, unknown, sentences = {}, {}, {}, {}
  for _, tunable in ipairs(search.influence) do
    local factor = tunable.factor
    table.insert(not factor and unknown or factor < MATTERS and hardly or mattered, tunable)
  end
  table.sort(mattered, function(a, b)
    return a.factor > b.factor or a.factor == b.factor and a.name < b.name
  end)
  local function add(lead, list)
    local words = {}
    for i, tunable in ipairs(list) do
      words[i] = tunable.name .. (list == mattered and " " .. units.ratio(tunable.factor) or "")
    end
    sentences[#sentences + 1] = words[1] and ("%s: %s."):format(lead, text.join(words))
  end
  add("What mattered, as its worst value's time over its best's", mattered)
  add(("What hardly mattered, at under %s"):format(units.ratio(MATTERS)), hardly)
  add("Never varied alone", #unknown < #search.influence and unknown or {})
  return sentences
end

---The counts, the first of each kind of fault, and which tunables mattered.
---@param search hmem.Search
---@return string[]
function leaderboard.remarks(search)
  local sentences = {
    ("Tried %d of %d in %s%s: %d wrong, %d failed to build or run."):format(
      #search.attempts,
      search.total,
      units.time(search.seconds * 1e9),
      search.shards and search.shards[2] and (" over %d shards"):format(#search.shards) or "",
      search.wrong,
      search.failed
    ),
  }
  local shown = {}
  for _, attempt in ipairs(search.attempts) do
    local kind = not attempt.time and (attempt.wrong and "wrong one" or "to fail")
    if kind and not shown[kind] then
      local reason = (attempt.reason or ""):gsub("^wrong result: ", ""):gsub("%s*\n%s*", " ")
      shown[kind] = true
      sentences[#sentences + 1] = ("The first %s is %s: %s"):format(kind, attempt.label, reason)
    end
  end
  local influence = influence_sentences(search)
  return table.move(influence, 1, #influence, #sentences + 1, sentences)
end

---The finalists, and the remarks under them.
---@param search hmem.Search
---@return hmem.Block[]
function leaderboard.blocks(search)
  local caption = ("ratio is %s time over the default's"):format(search.clock or "device")
  return {
    view.table(finalist_columns(search), search.finalists, { caption = caption }),
    view.list(leaderboard.remarks(search)),
  }
end

---The candidates that were tried, in a folded table for each outcome.
---@param search hmem.Search
---@return hmem.Block[]
function leaderboard.attempt_blocks(search)
  local timed, wrong, failed, blocks = {}, {}, {}, {}
  for _, attempt in ipairs(search.attempts) do
    table.insert(attempt.time and timed or attempt.wrong and wrong or failed, attempt)
  end
  table.sort(timed, function(a, b)
    return a.time < b.time
  end)
  local list =
    lists.append(candidate_columns(search), { view.words("reason", "reason", { prose = true }) })
  local function add(what, attempts)
    local title = ("%d %s"):format(#attempts, what)
    if #attempts > MAX_ATTEMPTS then
      title = ("%s, the first %d shown"):format(title, MAX_ATTEMPTS)
    end
    if attempts[1] then
      local shown = table.move(attempts, 1, MAX_ATTEMPTS, 1, {})
      table.insert(blocks, view.folded(title, { view.table(list, shown) }))
    end
  end
  add("screened with a few samples each", timed)
  add("wrong", wrong)
  add("failed", failed)
  return blocks
end

---The lines that follow a search's title in a terminal.
---@param search hmem.Search
---@return string
function leaderboard.for_terminal(search)
  local blocks =
    lists.append(leaderboard.blocks(search), { view.paragraph(leaderboard.verdict(search)) })
  return (terminal.render(blocks):gsub("\n$", ""))
end

---Every candidate that was tried, with the fields that a row has, for CSV.
---@param search hmem.Search
---@return { case: table, status: "winner"|"finalist"|"screened"|"wrong"|"failed" }[]
function leaderboard.cases(search)
  local cases, listed = {}, {}
  local function add(candidate, status)
    local values, params = {}, {}
    for name, value in pairs(candidate.values) do
      values[name] = type(value) == "table" and Space.show(value) or value
    end
    -- A kernel scenario's tunables are axes too, and the search's params have the default's values.
    for name, value in pairs(search.params or {}) do
      params[name] = values[name] == nil and value or values[name]
    end
    local case = {
      name = ("%s [%s]"):format(search.case, candidate.label),
      scenario = search.scenario,
      device = search.device,
      params = params,
      set = search.set,
      tuning = values,
      verified = candidate.verified,
      [search.clock == "wall" and "cpu_time" or "real_time"] = candidate.time,
      time_unit = candidate.time and "ns",
      clock = search.clock,
      vs_baseline = candidate.vs_default,
      reason = candidate.reason,
      notes = { candidate.is_default and "the default" or nil },
    }
    cases[#cases + 1], listed[candidate.label] = { case = case, status = status }, true
  end
  for i, finalist in ipairs(search.finalists) do
    add(finalist, i == 1 and "winner" or "finalist")
  end
  for _, attempt in ipairs(search.attempts) do
    if not listed[attempt.label] then
      add(attempt, attempt.time and "screened" or attempt.wrong and "wrong" or "failed")
    end
  end
  return cases
end

return leaderboard
