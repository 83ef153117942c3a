-- --shard K/N: the share of a sweep's comparisons, or of a search's candidates, that one of N
-- processes takes. Files name a shard as it is typed, such as "2/4".
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"

local shards = {}

local MAX_COUNT, MOST_NAMED = 100000, 10

---@param name any
---@return integer? index from 1; nil if it is no shard's name
---@return integer count
local function split(name)
  local index, count = tostring(name):match "^%s*(%d+)%s*/%s*(%d+)%s*$"
  index, count = tonumber(index) or 0, tonumber(count) or 0
  if index < 1 or index > count or count > MAX_COUNT then
    return nil, count
  end
  return index, count
end

---@param word string what the user typed
---@return string name
function shards.parse(word)
  local index, count = split(word)
  if not index then
    errors.input("--shard takes K/N, with K from 1 to N and N up to %d, not '%s'", MAX_COUNT, word)
  end
  return ("%d/%d"):format(index, count)
end

---@param name any
---@return integer? count of all the shards; nil if it is no shard's name
function shards.count(name)
  local index, count = split(name)
  return index and count
end

---Deals out a list as cards are dealt, so that each shard gets early and late items alike.
---@generic T
---@param list T[]
---@param name string
---@return T[]
function shards.share(list, name)
  local index, count = split(shards.parse(name))
  local share = {}
  for position = index, #list, count do
    share[#share + 1] = list[position]
  end
  return share
end

---@param names string[] the shards that are at hand
---@return string? sentence such as "shards 2/4, 3/4 are missing"; nil if none is
function shards.missing(names)
  local present, counts, missing = {}, {}, {}
  for _, name in ipairs(names) do
    local index, count = split(name)
    if index then
      lists.add_once(counts, count)
      present[count] = present[count] or {}
      present[count][index] = true
    end
  end
  for _, count in ipairs(counts) do
    for index = 1, count do
      if not present[count][index] then
        table.insert(missing, index .. "/" .. count)
      end
    end
  end
  if not missing[2] then
    return missing[1] and ("shard %s is missing"):format(missing[1])
  end
  local named = text.join(table.move(missing, 1, math.min(#missing, MOST_NAMED), 1, {}))
  if #missing > MOST_NAMED then
    named = ("%s and %d more"):format(named, #missing - MOST_NAMED)
  end
  return ("shards %s are missing"):format(named)
end

---Puts the cases of merged shards in the order of their scenario's axes.
---@param cases (hmem.Row|hmem.Unmeasured)[]
---@param scenarios hmem.Description[]
function shards.restore_order(cases, scenarios)
  local orders, keys = {}, {}
  for i, scenario in ipairs(scenarios) do
    local order = { place = i, axes = {} }
    for j, axis in ipairs(scenario.axes) do
      order.axes[j] = { name = axis.name, places = {} }
      for place, value in ipairs(axis.values or {}) do
        order.axes[j].places[value] = place
      end
    end
    orders[scenario.name] = order
  end
  for arrival, case in ipairs(cases) do
    local order = orders[case.scenario] or { place = 0, axes = {} }
    local key = { order.place }
    for j, axis in ipairs(order.axes) do
      key[j + 1] = axis.places[case.params[axis.name]] or 0
    end
    table.insert(key, arrival)
    keys[case] = key
  end
  table.sort(cases, function(a, b)
    for i, place in ipairs(keys[a]) do
      if place ~= keys[b][i] then
        return place < keys[b][i]
      end
    end
    return false
  end)
end

return shards
