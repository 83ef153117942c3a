-- The candidates of one search, and the order in which they are tried.
local Predictor = require "hmem.tune.predictor"
local shards = require "hmem.results.shards"
local stats = require "hmem.stats"

local candidates = {}

---@class hmem.Candidate
---@field label string
---@field values hmem.Tunables
---@field is_default? boolean
---@field attempt? hmem.Attempt once it has been tried
---@field deferrals? integer how often it has had to wait for a program
---@field awaited? hmem.Build[] what it waits for now

---Dealt in order, a shard could get just one value of the last tunable. All shards must shuffle
---alike, whatever their --seed, and in whatever order `where` happened to read the tunables.
---@param list hmem.Candidate[] is sorted
---@param shard string
---@return hmem.Candidate[]
local function share_of(list, shard)
  table.sort(list, function(a, b)
    return a.label < b.label
  end)
  return shards.share(stats.shuffled(list, stats.generator(1)), shard)
end

---@param space hmem.SearchSpace
---@param shard? string
---@return hmem.Candidate[] share the default is the first, in every shard
---@return integer total of all shards
function candidates.list(space, shard)
  local default = assert(space:default())
  local first = { label = space:label(default), values = default, is_default = true }
  local others, seen = {}, { [first.label] = true }
  for _, values in ipairs(space:combinations()) do
    local label = space:label(values)
    others[#others + 1] = not seen[label] and { label = label, values = values } or nil
    seen[label] = true
  end
  local share = shard and share_of(others, shard) or others
  return table.move(share, 1, #share, 2, { first }), #others + 1
end

---The order of all but the default, which is tried first.
---@class hmem.CandidateOrder
---@field next fun(self: hmem.CandidateOrder): integer? one that it has not given or been told of
---@field observe fun(self: hmem.CandidateOrder, index: integer, time?: number)

---For a search that tries them all. Neighbours are alike, so shuffling meets a fast one sooner, and
---the slow ones are then abandoned after fewer samples.
---@param list hmem.Candidate[]
---@param draw fun(n: integer): integer
---@return hmem.CandidateOrder
function candidates.shuffled(list, draw)
  local indices = {}
  for index = 2, #list do
    indices[index - 1] = index
  end
  indices = stats.shuffled(indices, draw)
  return {
    next = function()
      local index
      repeat
        index = table.remove(indices)
      until not index or not list[index].attempt
      return index
    end,
    observe = function() end,
  }
end

---For a search that has no time to try them all.
---@param list hmem.Candidate[]
---@param space hmem.SearchSpace
---@param draw fun(n: integer): integer
---@return hmem.CandidateOrder
function candidates.most_promising_first(list, space, draw)
  local scales, places = {}, {}
  for i, name in ipairs(space.names) do
    local choices = space.choices[name]
    scales[i] = {}
    for position, value in ipairs(choices) do
      scales[i][value] = (position - 1) / math.max(#choices - 1, 1)
    end
  end
  for index, candidate in ipairs(list) do
    places[index] = {}
    for i, name in ipairs(space.names) do
      places[index][i] = scales[i][candidate.values[name]] or 0.5 -- a default may be off the list
    end
  end
  local predictor = Predictor.new(places, draw)
  predictor:take(1)
  return predictor --[[@as hmem.CandidateOrder]]
end

return candidates
