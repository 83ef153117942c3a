-- Which variant is fastest, by how much, and where that changes.
local evidence = require "hmem.stats.evidence"
local lists = require "hmem.base.lists"
local sweep = require "hmem.results.findings.sweep"
local units = require "hmem.base.units"
local validate = require "hmem.base.validate"
local words = require "hmem.results.findings.words"

-- Up to this many settings get a finding each. Of more, those with one winner share a finding.
local MOST_SETTINGS = 4
-- Up to this many slower variants are all named.
local MOST_RIVALS = 3

---@class hmem.FastestOptions
---@field topic? string by default, "Fastest" and the axis
---@field best_of? string an axis over which each variant takes its best
---@field label? hmem.Label names a variant or a setting
---@field merge? boolean settings with one winner share a finding, even if they are few
---@field skipped? hmem.Unmeasured[] those that were over budget are named, with their expected time

local OPTIONS = {
  topic = "string|nil",
  best_of = "string|nil",
  label = "function|nil",
  merge = "boolean|nil",
  skipped = "table|nil",
}

---A variant in one setting. Its `name` adds its value of `best_of`, where that counts.
---@alias hmem.Entrant { variant: string, name: string, row: hmem.Row }

---The variants in one setting of the other axes.
---@class hmem.Contest
---@field setting hmem.Setting
---@field by_variant table<string, hmem.Entrant>
---@field front hmem.Entrant[] the quickest, then those that it is not clearly ahead of
---@field behind hmem.Entrant[] the others, the quickest first

---A variant's first row stands for it unless another is clearly faster, so that noise picks nothing.
---@param rows hmem.Setting
---@param options hmem.FastestOptions
---@return hmem.Entrant
local function new_entrant(rows, options)
  local quickest = evidence.by_time(rows)[1]
  if quickest == rows[1] or not evidence.is_clear(evidence.compare(quickest, rows[1])) then
    return { variant = rows.key, name = rows.key, row = rows[1] }
  end
  local detail = (options.label or sweep.label)(quickest, { options.best_of })
  return { variant = rows.key, name = rows.key .. " " .. detail, row = quickest }
end

---@param setting hmem.Setting
---@param axes string[]
---@param options hmem.FastestOptions
---@return hmem.Contest
local function new_contest(setting, axes, options)
  local rows, entrants, by_variant = {}, {}, {}
  for i, variant in ipairs(sweep.group_by(setting, axes, options.label)) do
    local entrant = new_entrant(variant, options)
    rows[i], entrants[entrant.row], by_variant[variant.key] = entrant.row, entrant, entrant
  end
  rows = evidence.by_time(rows)
  local contest =
    { setting = setting, by_variant = by_variant, front = { entrants[rows[1]] }, behind = {} }
  for i = 2, #rows do
    local is_behind = evidence.is_clear(evidence.compare(rows[i], rows[1]))
      or words.are_far_apart(rows[i], rows[1])
    table.insert(is_behind and contest.behind or contest.front, entrants[rows[i]])
  end
  return contest
end

---@param entrants hmem.Entrant[]
---@return string[]
local function names_of(entrants)
  return lists.map(entrants, function(entrant)
    return entrant.name
  end)
end

---@param other hmem.Entrant
---@param entrant hmem.Entrant
---@return boolean # true if the other is the entrant's baseline
local function is_baseline_of(other, entrant)
  return (entrant.row.vs_baseline or {}).baseline == other.row.name
end

---Such as "runs at 120 GFLOP/s, 3.41× as fast as tiled (±2%) and 20.0× as fast as naive (±3%)". Of
---many slower variants it names the baseline and the slowest, and for a sole winner the runner-up.
---@param winner hmem.Entrant
---@param contest hmem.Contest
---@return string
local function performance(winner, contest)
  local row, behind, gains = winner.row, contest.behind, {}
  for place, rival in ipairs(behind) do
    local is_next = not contest.front[2] and (place == 1 or #behind <= MOST_RIVALS)
    if is_next or is_baseline_of(rival, winner) or place == #behind then
      table.insert(gains, words.gain(row, rival.row, rival.name))
    end
  end
  local verb = units.shown_rate(row) and not row.per and "runs at" or "takes"
  local speed = ("%s %s%s"):format(verb, words.speed(row), words.caveats(row))
  return gains[1] and ("%s, %s"):format(speed, words.list(gains)) or speed
end

---How close the quickest variants are, such as "which measure the same".
---@param contests hmem.Contest[] each with a tie
---@return string
local function closeness(contests)
  local bound, all_same = 1, true
  for _, contest in ipairs(contests) do
    for place = 2, #contest.front do
      local versus = evidence.compare(contest.front[place].row, contest.front[1].row)
      if not versus then
        return "as there are " .. words.NO_EVIDENCE
      end
      bound = math.max(bound, evidence.bound(versus))
      all_same = all_same and versus.verdict == "same"
    end
  end
  return all_same and "which measure the same"
    or ("too close to call (within %s)"):format(words.bound(bound))
end

---Such as ". Going by smaller sizes, naive would take 120× as long or more, and was not run".
---@param contest hmem.Contest
---@param skipped hmem.Setting[] the variants that were over budget in its setting
---@return string
local function forecast(contest, skipped)
  local names, least = {}, math.huge
  for _, variant in ipairs(skipped) do
    if not contest.by_variant[variant.key] then
      table.insert(names, variant.key)
      least = math.min(least, variant[1].expected_time / evidence.time(contest.front[1].row))
    end
  end
  if not names[1] then
    return ""
  end
  local format = ". Going by smaller sizes, %s would take %s as long or more, and %s not run"
  return format:format(words.list(names), units.ratio(least), names[2] and "were" or "was")
end

---@param contest hmem.Contest
---@return string
local function result(contest)
  local front, winner = contest.front, contest.front[1]
  if not front[2] then
    local rival = contest.behind[1]
    local is_sure = not rival or evidence.is_clear(evidence.compare(rival.row, winner.row))
    local format = is_sure and "%s. It %s" or "probably %s. It %s"
    return format:format(winner.name, performance(winner, contest))
  end
  local names = words.list(names_of(front), "or")
  return ("%s, %s. %s %s"):format(
    names,
    closeness { contest },
    winner.name,
    performance(winner, contest)
  )
end

---Takes out the contests of the variant that is among the quickest in most of them. Between equals,
---the one that the scenario lists first is taken.
---@param contests hmem.Contest[]
---@param variants hmem.Setting[] in the scenario's order
---@return string variant
---@return hmem.Contest[] won
---@return hmem.Contest[] rest
local function take_most_won(contests, variants)
  local best, most, rest = "", {}, {}
  for _, variant in ipairs(variants) do
    local won, lost = {}, {}
    for _, contest in ipairs(contests) do
      local is_in_front = lists.find(contest.front, contest.by_variant[variant.key])
      table.insert(is_in_front and won or lost, contest)
    end
    if #won > #most then
      best, most, rest = variant.key, won, lost
    end
  end
  return best, most, rest
end

---@param contests hmem.Contest[]
---@return hmem.Row[] # one of each, to name their settings by
local function settings_of(contests)
  return lists.map(contests, function(contest)
    return contest.setting[1]
  end)
end

---What a variant gains in one contest: over its baseline if that took part, else over the next best.
---@param entrant hmem.Entrant
---@param contest hmem.Contest
---@return number? ratio nil if it gains nothing for certain
local function gain_of(entrant, contest)
  local rival
  for _, other in ipairs(lists.append(lists.append({}, contest.front), contest.behind)) do
    if other ~= entrant and (not rival or is_baseline_of(other, entrant)) then
      rival = other
    end
  end
  if not rival then
    return 1
  elseif lists.find(contest.behind, rival) then
    return evidence.time(rival.row) / evidence.time(entrant.row)
  end
end

---What a variant gains in several settings, in none of which it is clearly beaten.
---@param variant string
---@param contests hmem.Contest[]
---@param place_of fun(contests: hmem.Contest[]): string
---@return string
local function shared_result(variant, contests, place_of)
  local level, best, most = {}, nil, 0
  for _, contest in ipairs(contests) do
    local gain = gain_of(contest.by_variant[variant], contest)
    if not gain then
      table.insert(level, contest)
    elseif gain >= most then
      best, most = contest, gain
    end
  end
  local example = best or contests[#contests]
  local place, speed = place_of { example }, performance(example.by_variant[variant], example)
  if not best then
    local names = { variant }
    for _, contest in ipairs(contests) do
      for _, entrant in ipairs(contest.front) do
        lists.add_once(names, entrant.variant)
      end
    end
    local tie = ("%s, %s"):format(words.list(names, "or"), closeness(contests))
    return ("%s. %s, %s %s"):format(tie, place:gsub("^a", "A"), variant, speed)
  end
  local rest = level[1] and ". It has no clear gain " .. place_of(level) or ""
  return ("%s. It gains most %s, where it %s%s"):format(variant, place, speed, rest)
end

---Such as "Fastest kernel at n=512: tuned. It runs at 120 GFLOP/s, 3.41× as fast as tiled (±2%)."
---@param rows hmem.Row[]
---@param axis string|string[] what the variants differ in
---@param options? hmem.FastestOptions
---@return string[]
return function(rows, axis, options)
  options = options or {}
  validate.type(axis, "string|table", "the axis")
  validate.fields(options, OPTIONS, "findings.fastest")
  local axes = type(axis) == "table" and axis or { axis }
  local topic = options.topic or ("Fastest " .. table.concat(axes, " and "))
  local other_axes = sweep.varying(rows, lists.append({ options.best_of }, axes))
  local all = lists.map(sweep.group_by(rows, other_axes, options.label), function(setting)
    return new_contest(setting, axes, options)
  end)
  local function own_finding(contest)
    local over_budget = lists.filter(options.skipped or {}, function(case)
      return case.expected_time and sweep.agree(case, contest.setting[1], other_axes)
    end)
    local skipped = forecast(contest, sweep.group_by(over_budget, axes, options.label))
    if skipped == "" and not contest.front[2] and not contest.behind[1] then
      local only = contest.front[1]
      return words.sentence(only.name, contest.setting.key, "it " .. performance(only, contest))
    end
    return words.sentence(topic, contest.setting.key, result(contest) .. skipped)
  end
  if #all <= MOST_SETTINGS and not options.merge then
    return lists.map(all, own_finding)
  end
  local function place_of(contests)
    return sweep.place(settings_of(contests), settings_of(all), other_axes)
  end
  local sentences, rest, variants = {}, all, sweep.group_by(rows, axes, options.label)
  while rest[1] do
    local variant, won
    variant, won, rest = take_most_won(rest, variants)
    if won[2] then
      local body = shared_result(variant, won, place_of)
      table.insert(sentences, words.sentence(topic .. " " .. place_of(won), "", body))
    else
      table.insert(sentences, own_finding(won[1]))
    end
  end
  return sentences
end
