-- What a launch's memory holds before it, and what the original kernel makes of that. Both stay on the
-- device, so that a candidate is restored and compared there.
local REALS = require "hmem.device.reals"
local comparison = require "hmem.launch.comparison"
local core = require "hmem.core"
local same_bits = require "hmem.launch.same_bits"

---@class hmem.InputPart
---@field slot hmem.Slot
---@field start hmem.Array
---@field result hmem.Array `start` itself, if the original leaves it as it is

---@class hmem.Input
---@field instance hmem.Instance
---@field parts hmem.InputPart[]
local Input = {}
Input.__index = Input

---@param instance hmem.Instance
---@param slot hmem.Slot
---@param expected hmem.Array
---@return boolean
local function holds(instance, slot, expected)
  local now <close> = instance:readable(slot)
  return same_bits(now, expected)
end

---@param instance hmem.Instance
---@param slot hmem.Slot
---@return hmem.Array # on the device, for as long as the instance is open
local function copy_of(instance, slot)
  local live = slot.live
  return instance:own((instance.device:array(live.element, live.shape):copy(live)))
end

---Runs the original on what the memory holds now.
---@param instance hmem.Instance
---@param launch hmem.BoundLaunch
---@return hmem.Input
function Input.record(instance, launch)
  local parts = {}
  for i, slot in ipairs(instance.slots) do
    parts[i] = { slot = slot, start = copy_of(instance, slot) }
  end
  launch.kernel:launch(launch.options):close()
  for _, part in ipairs(parts) do
    part.result = part.start
    if not holds(instance, part.slot, part.start) then
      part.result = copy_of(instance, part.slot)
    end
  end
  return setmetatable({ instance = instance, parts = parts }, Input)
end

---A range for the random values. It stays within the range of the captured values, in case the
---kernel computes indices from them.
---@param array hmem.Array
---@return { min: number, max: number }
local function range_within(array)
  local summary = array:summary()
  local low, high = summary.min, summary.max
  local is_finite = low and high and math.abs(high - low) < math.huge
  if not is_finite or low <= 0 and (high >= 1 or high == low and low == 0) then
    return { min = 0, max = 1 }
  elseif low == high then
    return { min = math.min(low, low / 2), max = math.max(low, low / 2) }
  end
  return { min = low, max = high }
end

---@param element hmem.Type
---@return boolean
local function has_only_reals(element)
  for _, run in ipairs(core.type_runs(element)) do
    if not REALS[run.scalar] then
      return false
    end
  end
  return true
end

---The same input with seeded random reals. Real data is often whole numbers or zeros, whose products
---are exact however the compiler rounds.
---@param launch hmem.BoundLaunch
---@return hmem.Input? # nil if there are no reals
function Input:randomised(launch)
  local has_reals = false
  self:load()
  for i, part in ipairs(self.parts) do
    local start = part.start
    if has_only_reals(start.element) then
      local values <close> = start.device:array(start.element, start.shape, "host"):copy(start)
      part.slot.live:copy(values:random(i, range_within(values)))
      has_reals = true
    end
  end
  if has_reals then
    return Input.record(self.instance, launch)
  end
end

---Gives all memory its contents from before the launch.
function Input:load()
  for _, part in ipairs(self.parts) do
    part.slot.live:copy(part.start)
  end
end

---Restores the memory after a launch on this input. It copies only the arrays that the original
---changes.
function Input:rewind()
  for _, part in ipairs(self.parts) do
    if part.result ~= part.start then
      part.slot.live:copy(part.start)
    end
  end
end

---Compares what the memory now holds with the original's result.
---@param tolerance? number
---@return "identical"|"close"|"different"
---@return number difference the largest, relative to the values
function Input:compare(tolerance)
  local outcome, largest = "identical", 0
  for _, part in ipairs(self.parts) do
    if not holds(self.instance, part.slot, part.result) then
      if not tolerance then
        return "different", math.huge
      end
      local actual <close> = self.instance:snapshot(part.slot)
      local right, _, difference =
        comparison.judge(part.start, part.result, actual, { tolerance = tolerance })
      if not right then
        return "different", difference
      end
      outcome, largest = "close", math.max(largest, difference)
    end
  end
  return outcome, largest
end

return Input
