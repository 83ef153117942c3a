-- Runs a finished table once, with its real files, and says what is plainly wrong with it: a launch
-- that leaves its arrays, writes nothing, or overlaps its own output.
local Instance = require "hmem.launch.instance"
local checks = require "hmem.run.check"
local contents = require "hmem.launch.contents"
local core = require "hmem.core"
local find_stray_access = require "hmem.launch.stray_access"
local lists = require "hmem.base.lists"

---Launches from the first contents.
---@param instance hmem.Instance
---@return table<hmem.Slot, hmem.Survey> # what that changed in each array that it may write
local function survey_launch(instance)
  instance:upload()
  instance:launch()
  local surveys = {}
  for _, slot in ipairs(instance:writable_slots()) do
    local now <close> = instance:readable(slot)
    surveys[slot] = core.survey(now, slot.start)
  end
  return surveys
end

---Launches only a part of one dimension.
---@param instance hmem.Instance
---@param dimension integer
---@param first integer
---@param count integer
---@return table<hmem.Slot, hmem.Survey>
local function survey_part(instance, dimension, first, count)
  local launch = instance.launches[1]
  local whole, offset = launch.options, {}
  local global = lists.append({}, whole.global --[[@as integer[] ]])
  for d in ipairs(global) do
    offset[d] = (whole.offset or {})[d] or 0
  end
  global[dimension], offset[dimension] = count, offset[dimension] + first
  launch.options = lists.merged(whole, { global = global, offset = offset })
  local surveys = survey_launch(instance)
  launch.options = whole
  return surveys
end

---Launches each half of a dimension alone. If the two change more values than the whole launch
---does, they have some in common.
---@param instance hmem.Instance
---@param whole table<hmem.Slot, hmem.Survey>
---@return string? # an array in which both halves write the same elements
local function find_overlap(instance, whole)
  local options = instance.launches[1].options
  for d, size in
    ipairs(options.global --[[@as integer[] ]])
  do
    local side = (options.group or {})[d] or 1
    local half = size // side // 2 * side
    if half > 0 then
      local lower, upper =
        survey_part(instance, d, 0, half), survey_part(instance, d, half, size - half)
      for _, slot in ipairs(instance:writable_slots()) do
        local changed = whole[slot].changed
        -- If only one value changed, it is a flag that many work-items set, and no overlap.
        if changed > 1 and lower[slot].changed + upper[slot].changed > changed then
          return slot.declared.name
        end
      end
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
  local cache <close> = contents.cache(device)
  local instance <close> = Instance.build(variant, device)
  checks.observe(device, function()
    instance:prepare(cache, "buffer")
  end)
  local found = { stray = find_stray_access(instance), wrote = false, written = {} }
  local surveys = survey_launch(instance)
  for slot, survey in pairs(surveys) do
    found.wrote = found.wrote or survey.changed > 0
    found.written[slot.declared.name] = survey.changed / math.max(survey.values, 1)
  end
  if divisible and not found.stray then
    found.overlap = find_overlap(instance, surveys)
  end
  return found
end
