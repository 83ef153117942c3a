-- Runs the finished table once, with its real files and margins around its arrays, and says what
-- is plainly wrong: a launch that leaves its arrays, writes nothing, or overlaps its own output.
local Instance = require "hmem.launch.instance"
local contents = require "hmem.launch.contents"
local values = require "hmem.launch.values"

-- A margin is as long as its array, within these counts. The first keeps sub-buffers aligned.
local MARGIN_UNIT, MAX_MARGIN = 4096, 1 << 20

---@class hmem.Inspection: hmem.Instance
---@field margins table<hmem.Array, { whole: hmem.Array, length: integer, firsts: integer[] }>
local Inspection = setmetatable({ __close = Instance.__close }, { __index = Instance })
Inspection.__index = Inspection

---@param element hmem.Type
---@param shape integer[]
---@return hmem.Array
function Inspection:new_array(element, shape)
  local count = contents.count(shape)
  local margin = math.min(count // MARGIN_UNIT * MARGIN_UNIT + MARGIN_UNIT, MAX_MARGIN)
  local whole = self:own(self.device:array(element, count + 2 * margin))
  local array = self:own(self:own(whole:slice(margin + 1, count)):as(element, shape))
  self.margins[array] = { whole = whole, length = margin, firsts = { 1, margin + count + 1 } }
  return array
end

---Launches with zeros in all margins but one array's, which hold ones.
---@param marked? hmem.Slot
---@return table<hmem.Slot, hmem.Array> results
---@return string? spoilt an array whose margins were written
function Inspection:run(marked)
  local before, results, spoilt = {}, {}, nil
  for _, slot in ipairs(self.slots) do
    local margins = self.margins[slot.live]
    if margins then
      before[slot] = margins.whole:fill(slot == marked and 1 or 0):tobytes(1, margins.length)
    end
    if slot.start then
      slot.live:copy(slot.start)
    end
  end
  self:restart()
  self:launch()
  for _, slot in ipairs(self.slots) do
    local margins = self.margins[slot.live]
    for _, first in ipairs(margins and margins.firsts or {}) do
      spoilt = margins.whole:tobytes(first, margins.length) ~= before[slot] and slot.declared.name
        or spoilt
    end
    results[slot] = slot.writable and self:snapshot(slot, "host") or nil
  end
  return results, spoilt
end

---@param a table<hmem.Slot, hmem.Array>
---@param b table<hmem.Slot, hmem.Array>
---@return boolean
local function agree(a, b)
  for slot, result in pairs(a) do
    if not result:matches(b[slot], { typical = true }) then
      return false
    end
  end
  return true
end

---@param usual table<hmem.Slot, hmem.Array>
---@return string? # what it does outside an array
function Inspection:find_stray_access(usual)
  for _, slot in ipairs(self.slots) do
    local results, spoilt = self:run(slot)
    if spoilt then
      return "writes outside " .. spoilt
    -- A result that varies by itself says nothing of the margins.
    elseif
      not agree(results, usual)
      and agree(self:run(slot), results)
      and agree(self:run(), usual)
    then
      return "reads outside " .. slot.declared.name
    end
  end
end

---@param results table<hmem.Slot, hmem.Array>
---@return table<hmem.Slot, integer> # how many values differ from the first contents
function Inspection:count_changes(results)
  local counts = {}
  self:restart()
  for slot, result in pairs(results) do
    local before <close> = self:snapshot(slot, "host")
    counts[slot] = values.count_wrong(before, result, values.EXACT)
  end
  return counts
end

---Launches each half of a dimension alone. If the two change more values than the whole launch
---does, they have some in common.
---@param whole table<hmem.Slot, integer>
---@param d integer
---@return string? # an array of which both halves write a part
function Inspection:find_overlap(whole, d)
  local launch = self.launches[1]
  local usual, sum = launch.options, {}
  local side = usual.group and usual.group[d] or 1
  local half = usual.global[d] // side // 2 * side
  for _, part in ipairs(half > 0 and { { 0, half }, { half, usual.global[d] - half } } or {}) do
    local global, offset = {
      table.unpack(usual.global --[[@as integer[] ]]),
    }, {}
    for e in ipairs(global) do
      offset[e] = (usual.offset and usual.offset[e] or 0) + (e == d and part[1] or 0)
    end
    global[d], launch.options = part[2], { global = global, group = usual.group, offset = offset }
    for slot, count in pairs(self:count_changes((self:run()))) do
      sum[slot] = (sum[slot] or 0) + count
    end
  end
  launch.options = usual
  for _, slot in ipairs(self.slots) do
    -- One value that many write is a flag.
    if sum[slot] and whole[slot] > 1 and sum[slot] > whole[slot] then
      return slot.declared.name
    end
  end
end

---@class hmem.Inspected
---@field stray? string what it does outside an array
---@field wrote boolean
---@field overlap? string an array in which work-items overwrite each other's results
---@field written table<string, number> the share of each array's values that it changed

---@param variant hmem.Variant
---@param device hmem.Device
---@param divisible boolean the one kernel goes by global ids alone, so a part can be launched alone
---@return hmem.Inspected
return function(variant, device, divisible)
  local self <close> = setmetatable(Instance.build(variant, device), Inspection) --[[@as hmem.Inspection]]
  self.margins = {}
  self:prepare(contents.cache(device), "buffer")
  local usual, spoilt = self:run()
  local found = {
    stray = spoilt and "writes outside " .. spoilt or self:find_stray_access(usual),
    wrote = false,
    written = {},
  }
  local changes = self:count_changes(usual)
  for slot, count in pairs(changes) do
    found.wrote = found.wrote or count > 0
    found.written[slot.declared.name] = count / (#usual[slot] * (slot.live.element.lanes or 1))
  end
  for d in
    ipairs(divisible and not found.stray and self.launches[1].options.global or {} --[[@as table]])
  do
    found.overlap = found.overlap or self:find_overlap(changes, d)
  end
  return found
end
