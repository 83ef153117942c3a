-- Puts a search's winner in a tuning file.
local TuningFile = require "hmem.run.tuning_file"
local errors = require "hmem.base.errors"
local searches = require "hmem.results.searches"
local shards = require "hmem.results.shards"

local winners = {}

---@param stored? hmem.Winner
---@param count? integer
---@return table<string, hmem.Finalist> # the stored winners of a search with that many shards, by name
local function shard_winners(stored, count)
  local found = {}
  if not stored or type(stored.shards) ~= "table" then
    return found
  end
  for name, each in pairs(stored.shards) do
    local is_whole = type(each) == "table" and each.values and each.time and each.label
    if is_whole and shards.count(name) == count then
      found[name] = each
    end
  end
  return found
end

---A shard's winner is kept beside those of the other shards, and the best of them is the file's
---winner. So shards may end in any order, and one that is run again replaces only its own.
---@param file hmem.TuningFile
---@param search hmem.Search one that has a winner
function winners.save(file, search)
  local own = search.finalists[1]
  file:update(search.key, function(stored)
    if not search.shards or search.shards[2] then
      return { values = own.values, time = own.time }
    end
    local shard = search.shards[1]
    local by_shard, ranked = shard_winners(stored, shards.count(shard)), {}
    by_shard[shard] = {
      label = own.label,
      values = own.values,
      time = own.time,
      verified = own.verified,
      is_default = own.is_default,
      vs_default = own.vs_default and { ratio = own.vs_default.ratio },
    }
    for _, each in pairs(by_shard) do
      ranked[#ranked + 1] = each
    end
    searches.rank(ranked)
    return { values = ranked[1].values, time = ranked[1].time, shards = by_shard }
  end)
end

---@param path string of a tuning file
---@param found? hmem.Search[] of merged result files
---@return boolean # whether each search had a winner
function winners.save_all(path, found)
  if not found then
    return errors.input "--tuning saves the winners of searches, and these files hold none"
  end
  local file, all_won = TuningFile.open(path, true), true
  for _, search in ipairs(found) do
    if search.finalists[1] then
      winners.save(file, search)
    else
      all_won = false
    end
  end
  return all_won
end

return winners
