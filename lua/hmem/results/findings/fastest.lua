-- Which variant is fastest, and by how much: at the largest size, and wherever another one leads.
local evidence = require "hmem.results.findings.evidence"
local lists = require "hmem.base.lists"
local sweep = require "hmem.results.findings.sweep"
local validate = require "hmem.base.validate"
local words = require "hmem.results.findings.words"

-- Besides the baseline and the slowest, a sentence gives the ratios of this many runners-up.
local RUNNERS_UP = 3
-- Each setting of the axes of words, such as a type, gets its own sentences, up to this many.
local MOST_FAMILIES = 6

---@class hmem.FastestOptions
---@field topic? string by default, "Fastest" and the axis
---@field best_of? string an axis over which each variant takes its best
---@field label? hmem.Label names a variant or a setting

local OPTIONS = { topic = "string|nil", best_of = "string|nil", label = "function|nil" }

---The variants in one setting of the other axes, each as one row.
---@class hmem.Contest
---@field setting hmem.Setting
---@field ranked hmem.Row[] those with an interval, the quickest first
---@field unranked hmem.Row[] those without
---@field front hmem.Row[] those that none is clearly ahead of
---@field variants table<hmem.Row, string> each row's values on the axes in question
---@field names table<hmem.Row, string> the same, with its value of `best_of` where that counts
---@field decided boolean two have intervals, and none without one measured quicker

---A variant's first row stands for it unless another is clearly faster, so that noise picks nothing.
---@param rows hmem.Row[]
---@return hmem.Row
local function representative(rows)
  local usable = evidence.split(rows)
  local quickest = evidence.by_time(usable[1] and usable or rows)[1]
  local gain = usable[2] and quickest ~= usable[1] and evidence.compare(quickest, usable[1])
  return gain and gain.verdict ~= "faster" and usable[1] or quickest
end

---@param setting hmem.Setting
---@param axes string[]
---@param options hmem.FastestOptions
---@return hmem.Contest
local function new_contest(setting, axes, options)
  local label, rows, variants, names = options.label or sweep.label, {}, {}, {}
  for i, variant in ipairs(sweep.group_by(setting, axes, label)) do
    local row = representative(variant)
    local picked = row ~= variant[1] and options.best_of and evidence.uncertainty(row)
    local detail = picked and label(row, { options.best_of })
    rows[i], variants[row] = row, variant.key
    names[row] = detail and variant.key .. " " .. detail or variant.key
  end
  local ranked, unranked = evidence.split(evidence.by_time(rows))
  local hidden_lead = ranked[1]
    and unranked[1]
    and evidence.time(unranked[1]) < evidence.time(ranked[1])
  return {
    setting = setting,
    ranked = ranked,
    unranked = unranked,
    front = ranked[1] and evidence.front_runners(ranked) or {},
    variants = variants,
    names = names,
    decided = ranked[2] ~= nil and not hidden_lead,
  }
end

---@param contest hmem.Contest
---@param rows hmem.Row[]
---@return string[]
local function names_of(contest, rows)
  local names = {}
  for i, row in ipairs(rows) do
    names[i] = contest.names[row]
  end
  return names
end

---The row that the others are set beside. A baseline that nothing beats has the best intervals.
---@param contest hmem.Contest
---@return hmem.Row
local function reference_of(contest)
  for _, row in ipairs(contest.front) do
    if row.is_baseline then
      return row
    end
  end
  return contest.ranked[1]
end

---Such as "tuned, at 120 GFLOP/s ±2%", or that there is no one winner.
---@param contest hmem.Contest
---@param reference hmem.Row
---@return string
local function headline(contest, reference)
  local name, level = contest.names[reference], true
  local rate = words.rate(reference) .. words.caveats(reference)
  if contest.decided and not contest.front[2] then
    return ("%s, at %s"):format(name, rate)
  elseif not contest.decided then
    return ("not decided; %s runs at %s"):format(name, rate)
  end
  for _, row in ipairs(contest.front) do
    level = level and (row == reference or evidence.compare(row, reference).verdict == "same")
  end
  return (
    level and "%s measure the same; %s runs at %s" or "no clear winner among %s; %s runs at %s"
  ):format(words.list(names_of(contest, contest.front)), name, rate)
end

---@param contest hmem.Contest
---@return string
local function result(contest)
  if not contest.ranked[1] then
    return words.NO_EVIDENCE
  end
  local reference, rivals = reference_of(contest), {}
  for place, row in ipairs(contest.ranked) do
    local telling = #rivals < RUNNERS_UP or row.is_baseline or place == #contest.ranked
    if telling and row ~= reference then
      local versus = assert(evidence.compare(row, reference))
      rivals[#rivals + 1] = contest.names[row]
        .. (rivals[1] and " " .. words.ratio(versus) or " takes " .. words.ratio(versus, "as long"))
    end
  end
  local clauses = { headline(contest, reference), rivals[1] and table.concat(rivals, ", ") }
  clauses[#clauses + 1] = contest.unranked[1] and words.too_few(names_of(contest, contest.unranked))
  return table.concat(clauses, "; ")
end

---Whether the main contest's winner holds at the other sizes, and where it loses most.
---@param main hmem.Contest
---@param contests hmem.Contest[]
---@return string? body
local function elsewhere(main, contests)
  local winner = main.variants[reference_of(main)]
  local holds, losses, worst = 0, 0, nil
  for _, contest in ipairs(contests) do
    for _, row in ipairs(contest ~= main and contest.decided and contest.ranked or {}) do
      if contest.variants[row] == winner and lists.find(contest.front, row) then
        holds = holds + 1
      elseif contest.variants[row] == winner then
        local versus = assert(evidence.compare(row, contest.ranked[1]))
        losses = losses + 1
        worst = worst and worst.versus.ratio >= versus.ratio and worst
          or { versus = versus, contest = contest }
      end
    end
  end
  if not worst then
    local body = "nothing is clearly faster than %s in %s"
    return holds > 0 and body:format(winner, words.count(holds, "other setting")) or nil
  end
  return ("%s is beaten in %d of %s%s at %s, where it takes %s"):format(
    winner,
    losses,
    words.count(holds + losses, "other setting"),
    losses > 1 and ", most" or ":",
    worst.contest.setting.key,
    words.ratio(worst.versus, "as long as " .. worst.contest.names[worst.contest.ranked[1]])
  )
end

---The contest that answers the question: a decided one if there is any, and of those the largest.
---@param contests hmem.Contest[]
---@return hmem.Contest
local function main_contest(contests)
  local function size(contest)
    local row = contest.setting[1]
    return row.flops or row.bytes or row.items or evidence.time(row)
  end
  local function standing(contest)
    return contest.decided and 2 or contest.ranked[1] and 1 or 0
  end
  local main = contests[1]
  for _, contest in ipairs(contests) do
    local lead = standing(contest) - standing(main)
    main = (lead > 0 or lead == 0 and size(contest) > size(main)) and contest or main
  end
  return main
end

---Splits the rows by the axes whose values are words. Sizes stay together, to be summed up.
---@param rows hmem.Row[]
---@param other_axes string[]
---@param label? hmem.Label
---@return hmem.Setting[]
local function families(rows, other_axes, label)
  local word_axes = {}
  for _, axis in ipairs(other_axes) do
    word_axes[#word_axes + 1] = type(rows[1].params[axis]) ~= "number" and axis or nil
  end
  local groups = sweep.group_by(rows, word_axes, label)
  return #groups <= MOST_FAMILIES and groups or sweep.group_by(rows, {})
end

---Such as "Fastest kernel (n=512): tuned, at 120 GFLOP/s ±2%; tiled takes 3.41× as long (3.33–3.49)."
---@param rows hmem.Row[]
---@param axis string|string[] what the variants differ in
---@param options? hmem.FastestOptions
---@return string[]
return function(rows, axis, options)
  options = options or {}
  validate.type(axis, "string|table", "the axis")
  validate.fields(options, OPTIONS, "findings.fastest")
  local axes = type(axis) == "table" and axis or { axis }
  local free = table.move(axes, 1, #axes, 1, {})
  free[#free + 1] = options.best_of
  local topic = options.topic or ("Fastest " .. table.concat(axes, " and "))
  local other_axes, sentences = sweep.varying(rows, free), {}
  for _, family in ipairs(families(rows, other_axes, options.label)) do
    local contests = {}
    for i, setting in ipairs(sweep.group_by(family, other_axes, options.label)) do
      contests[i] = new_contest(setting, axes, options)
    end
    local main = main_contest(contests)
    if #main.ranked == 1 and not main.unranked[1] then
      local row = main.ranked[1]
      local body = words.rate(row) .. words.caveats(row)
      sentences[#sentences + 1] = words.sentence(main.names[row], main.setting.key, body)
    else
      sentences[#sentences + 1] = words.sentence(topic, main.setting.key, result(main))
    end
    local rest = main.decided and elsewhere(main, contests)
    sentences[#sentences + 1] = rest and words.sentence("Elsewhere", family.key, rest) or nil
  end
  return sentences
end
