-- Comparing devices: which of their rows are the same case, and which device is faster where. The
-- terminal, Markdown and the page all show this one comparison.
local lists = require "hmem.base.lists"
local noise = require "hmem.stats.noise"
local results = require "hmem.results"
local text = require "hmem.base.text"
local units = require "hmem.base.units"

local devices = {}

-- With more devices than this, the sentences set only the nearest and the last beside the leader.
local MOST_RIVALS = 4

---@class hmem.SharedCase
---@field params table<string, hmem.Value>
---@field rows table<hmem.DeviceFacts, hmem.Row>
---@field first hmem.Row of the first device that has the case

---@class hmem.DeviceComparison
---@field devices hmem.DeviceFacts[] those that have rows
---@field cases hmem.SharedCase[]
---@field own_axes table<string, boolean> each device has one value of these, a size to suit it

---@param all hmem.DeviceFacts[]
---@param row { name?: string, device: string }
---@return hmem.DeviceFacts
function devices.of(all, row)
  local _, index = results.split_name(row.name or "")
  local found
  for _, facts in ipairs(all) do
    found = facts.name == row.device and (not found or facts.index == index) and facts or found
  end
  return found
end

---@param row hmem.Row
---@return number? # the declared work behind the rate that the row shows
local function work_of(row)
  local _, _, field = units.shown_rate(row)
  return field and (row[field] or 0) > 0 and row[field] or nil
end

---Time for each unit of declared work, so that rows of different sizes compare.
---@param row hmem.Row
---@return number
function devices.cost(row)
  return math.max(results.time(row), 1e-9) / (work_of(row) or 1)
end

---@param rows hmem.Row[]
---@param device_of table<hmem.Row, hmem.DeviceFacts>
---@return table<string, boolean>
local function own_axes(rows, device_of)
  local values, swept, own = {}, {}, {}
  for _, row in ipairs(rows) do
    if not work_of(row) then
      return {} -- with no rate, only rows of the same size compare
    end
    for axis, value in pairs(row.params) do
      local key = ("%p/%s"):format(device_of[row], axis)
      values[key] = values[key] or value
      swept[axis] = swept[axis] or values[key] ~= value or type(value) ~= "number"
      own[axis] = own[axis] or value ~= rows[1].params[axis]
    end
  end
  for axis in pairs(own) do
    own[axis] = own[axis] and not swept[axis] or nil
  end
  return own
end

---@param row hmem.Row
---@return hmem.Row # a copy whose rates are by the wall clock
local function by_wall_clock(row)
  local copy, longer = {}, row.cpu_time / math.max(results.time(row), 1e-9)
  for field, value in pairs(row) do
    copy[field] = field:find "_per_second$" and value / longer or value
  end
  copy.clock, copy.time_per_item = "wall", row.time_per_item and row.time_per_item * longer
  return copy
end

---A device with no clock of its own is set beside the others' wall times, not their kernels'.
---@param rows hmem.Row[]
---@return hmem.Row[]
local function by_one_clock(rows)
  local clocks = results.group(rows, function(row)
    return row.clock == "wall"
  end)
  local list = {}
  for i, row in ipairs(rows) do
    list[i] = clocks[2] and by_wall_clock(row) or row
  end
  return list
end

---@param all hmem.DeviceFacts[]
---@param rows hmem.Row[] of one scenario
---@return hmem.DeviceComparison
function devices.compare(all, rows)
  rows = by_one_clock(rows)
  local device_of, used, comparison = {}, {}, { devices = {}, cases = {} }
  for _, row in ipairs(rows) do
    device_of[row] = devices.of(all, row)
    used[device_of[row]] = true
  end
  for _, facts in ipairs(all) do
    comparison.devices[#comparison.devices + 1] = used[facts] and facts or nil
  end
  comparison.own_axes = own_axes(rows, device_of)
  local groups = results.group(rows, function(row)
    local key = {}
    for _, axis in ipairs(lists.sorted_keys(row.params)) do
      key[#key + 1] = not comparison.own_axes[axis] and axis .. "=" .. tostring(row.params[axis])
        or nil
    end
    return table.concat(key, "\0")
  end)
  for i, group in ipairs(groups) do
    comparison.cases[i] = { params = group[1].params, first = group[1], rows = {} }
    for _, row in ipairs(group) do
      comparison.cases[i].rows[device_of[row]] = row
    end
  end
  return comparison
end

---The cases in which one device is ahead of another by more than two runs may differ.
---@class hmem.Lead
---@field name string
---@field least number factor
---@field most number
---@field [integer] hmem.SharedCase

---@param cases hmem.SharedCase[]
---@param one hmem.DeviceFacts
---@param other hmem.DeviceFacts
---@param names table<hmem.DeviceFacts, string>
---@return hmem.Lead[] leads of `one`, then of `other`
---@return integer shared cases that both have verified
local function find_leads(cases, one, other, names)
  local leads, shared = {}, 0
  for i, facts in ipairs { one, other } do
    leads[i] = { name = names[facts], least = math.huge, most = 0 }
  end
  for _, case in ipairs(cases) do
    local own, rival = case.rows[one], case.rows[other]
    if own and rival and own.verified and rival.verified then
      shared = shared + 1
      local estimate = noise.estimate({ own }, { rival }, one.type == "cpu" and "cpu" or other.type)
      local ratio = devices.cost(rival) / devices.cost(own)
      local scale = ratio / estimate.ratio
      local lead = estimate.low * scale > 1 and leads[1] or estimate.high * scale < 1 and leads[2]
      if lead then
        local factor = math.max(ratio, 1 / ratio)
        lead[#lead + 1], lead.least, lead.most =
          case, math.min(lead.least, factor), math.max(lead.most, factor)
      end
    end
  end
  return leads, shared
end

---@param lead hmem.Lead
---@return string
local function margin(lead)
  local least, most = units.ratio(lead.least), units.ratio(lead.most)
  return least == most and "by " .. most or ("by %s to %s"):format(least, most)
end

---@param lead hmem.Lead
---@param axis string
---@return any[] values rising, if they are numbers
local function values_of(lead, axis)
  local values, numeric = {}, true
  for i, group in
    ipairs(results.group(lead, function(case)
      return case.params[axis]
    end))
  do
    values[i] = group.key == nil and "none" or group.key
    numeric = numeric and type(group.key) == "number"
  end
  if numeric then
    table.sort(values)
  end
  return values
end

---Where along one axis the lead changes hands, if one axis tells the two sides' cases apart.
---@param leads hmem.Lead[]
---@param axis string
---@return string?
local function crossover(leads, axis)
  local values = { values_of(leads[1], axis), values_of(leads[2], axis) }
  for low = 1, 2 do
    local high = 3 - low
    local last, first = values[low][#values[low]], values[high][1]
    if math.type(last) and math.type(first) and last < first then
      local below = ("%s is faster up to %s=%s"):format(leads[low].name, axis, last)
      local above = ("%s is faster from %s=%s"):format(leads[high].name, axis, first)
      return ("%s, %s; %s, %s"):format(below, margin(leads[low]), above, margin(leads[high]))
    end
  end
  local parts = {}
  for side, lead in ipairs(leads) do
    for _, value in ipairs(values[side]) do
      if values[side][4] or lists.find(values[3 - side], value) then
        return nil
      end
    end
    local where = ("%s=%s"):format(axis, text.join(values[side], " and "))
    parts[side] = ("%s is faster at %s, %s"):format(lead.name, where, margin(lead))
  end
  return table.concat(parts, "; ")
end

---@param leads hmem.Lead[]
---@param shared integer
---@param axes { name: string }[]
---@return string
local function verdict(leads, shared, axes)
  local pair, parts = leads[1].name .. " and " .. leads[2].name, {}
  local all = shared == 1 and "the one shared case" or ("all %d shared cases"):format(shared)
  local tied = shared - #leads[1] - #leads[2]
  if shared == 0 then
    return pair .. " have no verified case in common."
  elseif tied == shared then
    return ("%s differ by no more than two runs of one device may, in %s."):format(pair, all)
  end
  for _, axis in ipairs(leads[1][1] and leads[2][1] and axes or {}) do
    parts[1] = parts[1] or crossover(leads, axis.name)
  end
  for side, lead in ipairs(parts[1] and {} or leads) do
    local count = #lead == shared and all or ("%d of %d shared cases"):format(#lead, shared)
    parts[#parts + 1] = lead[1]
      and ("%s is faster than %s in %s, %s"):format(
        lead.name,
        leads[3 - side].name,
        count,
        margin(lead)
      )
  end
  local rest = tied > 0 and (" In %d of the %d they are within noise."):format(tied, shared) or ""
  return table.concat(parts, "; ") .. "." .. rest
end

---The devices by the geometric mean of their costs, over the cases that all of them have.
---@param comparison hmem.DeviceComparison
---@return hmem.DeviceFacts[]
local function ranked(comparison)
  local order, sums = table.move(comparison.devices, 1, #comparison.devices, 1, {}), {}
  for _, case in ipairs(comparison.cases) do
    local costs = {}
    for _, facts in ipairs(order) do
      costs[#costs + 1] = case.rows[facts] and devices.cost(case.rows[facts])
    end
    for i, facts in ipairs(#costs == #order and order or {}) do
      sums[facts] = (sums[facts] or 0) + math.log(costs[i])
    end
  end
  table.sort(order, function(a, b)
    if sums[a] ~= sums[b] then
      return sums[a] < sums[b]
    end
    return lists.find(comparison.devices, a) < lists.find(comparison.devices, b)
  end)
  return order
end

---@param comparison hmem.DeviceComparison
---@return boolean
local function mixes_caches(comparison)
  for _, case in ipairs(comparison.cases) do
    for _, row in pairs(case.rows) do
      if results.caches(row) ~= results.caches(case.first) then
        return true
      end
    end
  end
  return false
end

---Which device is faster where, then the clock and the runtimes that this rests on.
---@param comparison hmem.DeviceComparison
---@param scenario hmem.Description
---@return string[] # none for one device
function devices.sentences(comparison, scenario)
  local order, names, sentences, runtimes = ranked(comparison), {}, {}, {}
  for _, namesakes in
    ipairs(results.group(order, function(facts)
      return facts.name
    end))
  do
    for _, facts in ipairs(namesakes) do
      names[facts] = namesakes[2] and ("%s (device %s)"):format(facts.name, facts.index)
        or facts.name
    end
  end
  for place, facts in ipairs(order[2] and order or {}) do
    if place <= MOST_RIVALS or place == #order then
      local runtime = ("%s, driver %s"):format(
        facts.platform or "OpenCL",
        facts.driver or "unknown"
      )
      runtimes[#runtimes + 1] = { name = names[facts], runtime = runtime }
      if place > 1 then
        local leads, shared = find_leads(comparison.cases, order[1], facts, names)
        sentences[#sentences + 1] = verdict(leads, shared, scenario.axes)
      end
    end
  end
  local groups, parts = results.group(runtimes, function(entry)
    return entry.runtime
  end), {}
  for i, group in ipairs(groups) do
    local who = {}
    for j, entry in ipairs(group) do
      who[j] = entry.name
    end
    parts[i] = ("%s on %s"):format(groups[2] and text.join(who, " and ") or "each", group.key)
  end
  local clock = sentences[1] and comparison.cases[1].first.clock == "wall" and "the wall clock"
  sentences[#sentences + 1] = sentences[1]
    and ("Times are by %s, %s."):format(clock or "each device's clock", table.concat(parts, "; "))
  sentences[#sentences + 1] = mixes_caches(comparison)
      and "Some rows were measured with cold caches and their rivals with warm or dirty ones."
    or nil
  return sentences
end

return devices
