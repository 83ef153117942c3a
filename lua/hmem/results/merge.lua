-- Many result files as one document, in which every device has a name of its own.
local devices = require "hmem.results.devices"
local json = require "hmem.base.json"
local paths = require "hmem.base.paths"
local results = require "hmem.results"
local searches = require "hmem.results.searches"
local shards = require "hmem.results.shards"

---One device in one machine. Files that share out a sweep feed one source; a file that measures a
---case again gets another, so that nothing is lost. The shards of one run feed one source even from
---several machines, if their devices are of one model and driver.
---@class hmem.Source
---@field facts table
---@field traits table<string, string> what may tell it from a namesake
---@field shard_count? integer
---@field cases table<string, boolean>

local TRAITS = { "board", "host", "index", "driver", "file", "number" }

---@generic T: table
---@param original T
---@return T
local function copy(original)
  local result = setmetatable({}, getmetatable(original))
  for key, value in pairs(original) do
    result[key] = value
  end
  return result
end

---@param sources hmem.Source[] may grow
---@param traits table<string, string>
---@param facts table
---@param names string[] of the cases to place
---@param shard_count? integer
---@return hmem.Source
local function find_source(sources, traits, facts, names, shard_count)
  for _, source in ipairs(sources) do
    local fits = source.facts.name == facts.name
    local is_shared = shard_count and source.shard_count == shard_count
    for _, trait in
      ipairs(is_shared and { "board", "driver" } or { "board", "host", "index", "driver" })
    do
      fits = fits and source.traits[trait] == traits[trait]
    end
    for _, name in ipairs(fits and names or {}) do
      fits = fits and not source.cases[name]
    end
    if fits then
      return source
    end
  end
  traits.number = "run " .. #sources + 1
  sources[#sources + 1] =
    { facts = copy(facts), traits = traits, shard_count = shard_count, cases = {} }
  return sources[#sources]
end

---Adds to each name the first traits that tell it from its namesakes.
---@param sources hmem.Source[]
local function rename(sources)
  local labels = {}
  for _, trait in ipairs(TRAITS) do
    local first, differs, keys = {}, {}, {}
    for i, source in ipairs(sources) do
      local key, value = source.facts.name .. "\0" .. (labels[i] or ""), source.traits[trait]
      keys[i], first[key] = key, first[key] or value
      differs[key] = differs[key] or first[key] ~= value
    end
    for i, source in ipairs(sources) do
      if differs[keys[i]] then
        labels[i] = (labels[i] and labels[i] .. ", " or "") .. source.traits[trait]
      end
    end
  end
  for i, source in ipairs(sources) do
    source.facts.name = source.facts.name .. (labels[i] and " (" .. labels[i] .. ")" or "")
    source.facts.index = sources[2] and i - 1 or source.facts.index
  end
end

---@param known hmem.Description[] may grow
---@param scenario hmem.Description
local function add_scenario(known, scenario)
  local function find(list, item)
    for _, each in ipairs(list) do
      if each.name == item.name then
        return each
      end
    end
    list[#list + 1] = copy(item)
    return list[#list], true
  end
  local merged, is_new = find(known, scenario)
  merged.axes = is_new and {} or merged.axes
  merged.baseline = next(merged.baseline or {}) and merged.baseline or scenario.baseline
  for _, axis in ipairs(scenario.axes) do
    local target, seen, values = find(merged.axes, axis), {}, {}
    for _, list in ipairs { target.values or {}, axis.values or {} } do
      for _, value in ipairs(list) do
        if not seen[value] then
          seen[value], values[#values + 1] = true, value
        end
      end
    end
    target.values = values
  end
end

---Gives each of a document's devices its source.
---@param sources hmem.Source[] may grow
---@param document hmem.Results
---@param path string
---@return table<table, hmem.Source> by the device's facts
local function place_devices(sources, document, path)
  local context, names, placed = document.context, {}, {}
  for _, list in pairs(results.LISTS) do
    for _, case in ipairs(document[list]) do
      local facts = devices.of(document.context.devices, case)
      names[facts] = names[facts] or {}
      table.insert(names[facts], (results.split_name(case.name)))
    end
  end
  local shard_count = shards.count(((context.runs or {})[1] or context).shard)
  for _, facts in ipairs(context.devices) do
    local host = facts.host_name or context.host_name
    local source = find_source(sources, {
      host = tostring(host),
      index = "device " .. tostring(facts.index),
      board = tostring(facts.board or facts.name),
      driver = "driver " .. tostring(facts.driver),
      file = paths.base(path),
    }, facts, names[facts] or {}, shard_count)
    for _, name in ipairs(names[facts] or {}) do
      source.cases[name] = true
    end
    source.facts.host_name, source.facts.peaks = host, source.facts.peaks or facts.peaks
    placed[facts] = source
  end
  return placed
end

---@param placed table<table, hmem.Source> by the facts of a document's device
---@param document hmem.Results
---@param item hmem.Row|{ device: string, scenario: string }
---@return string # the same for all that share a table in the merged document
local function table_of(placed, document, item)
  return ("%p %s"):format(placed[devices.of(document.context.devices, item)], item.scenario)
end

---How many documents have rows in each table.
---@param placed table<table, hmem.Source>[]
---@param documents hmem.Results[]
---@return table<string, integer>
local function count_contributors(placed, documents)
  local counts = {}
  for i, document in ipairs(documents) do
    for _, rows in
      ipairs(results.group(document.benchmarks, function(row)
        return table_of(placed[i], document, row)
      end))
    do
      counts[rows.key] = (counts[rows.key] or 0) + 1
    end
  end
  return counts
end

---@param documents hmem.Results[] they are left as they are
---@param names? string[] the file of each
---@return hmem.Results
return function(documents, names)
  local context, sources, placed = copy(documents[1].context), {}, {}
  context.devices, context.scenarios, context.runs, context.shard = {}, {}, {}, nil
  for i, document in ipairs(documents) do
    local own = document.context
    placed[i] = place_devices(sources, document, names and names[i] or "")
    for _, scenario in ipairs(own.scenarios) do
      add_scenario(context.scenarios, scenario)
    end
    local run = json.object { date = own.date, host_name = own.host_name, command = own.command }
    run.shard = own.shard
    for _, each in ipairs(own.runs or { run }) do
      table.insert(context.runs, each)
    end
  end
  rename(sources)
  for i, source in ipairs(sources) do
    context.devices[i] = source.facts
  end

  local merged, contributors = { context = context }, count_contributors(placed, documents)
  for _, list in ipairs { "benchmarks", "skipped", "failed", "findings", "advice", "problems" } do
    merged[list] = {}
    for i, document in ipairs(documents) do
      for _, original in ipairs(document[list] or {}) do
        local item, source =
          copy(original), placed[i][devices.of(document.context.devices, original)]
        item.device = source and source.facts.name or item.device
        if source and item.name and item.params and sources[2] then
          item.name = ("%s/device:%d"):format(results.split_name(item.name), source.facts.index)
          item.run_name = item.run_name and item.name
        end
        -- A file's winner need not be that of the merged table.
        if
          list == "findings" and (contributors[table_of(placed[i], document, original)] or 0) > 1
        then
          local file = names and paths.base(names[i]) or "file " .. i
          item.text = ("Among the rows of %s: %s"):format(file, item.text)
        end
        table.insert(merged[list], item)
      end
    end
  end
  merged.advice = merged.advice[1] and merged.advice
  merged.problems = merged.problems[1] and searches.join_shards(merged.problems)
  for _, list in pairs(documents[1].context.shard and results.LISTS or {}) do
    shards.restore_order(merged[list], context.scenarios)
  end
  return merged
end
