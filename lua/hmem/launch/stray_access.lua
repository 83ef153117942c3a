-- Finds a launch's reads and writes outside its arrays, by their guard zones. A write changes a zone.
-- A read shows when the result depends on what the zones hold.
local checks = require "hmem.run.check"
local core = require "hmem.core"

---Eight bytes of ones, in the type of an array's first field. As an index or a count, 1 is harmless.
---@param array hmem.Array
---@return integer
local function word_of_ones(array)
  local first = core.type_runs(array.element)[1] or { scalar = "uchar" }
  local ones <close> = array.device:array(first.scalar, 8, "host")
  return (string.unpack("i8", ones:fill(1):tobytes()))
end

---Launches with ones in some arrays' zones, and zeros in the others'.
---@param instance hmem.Instance
---@param is_marked fun(slot: hmem.Slot): boolean
---@return string? overrun the array outside which it wrote
local function launch(instance, is_marked)
  local report = checks.observe(instance.device, function()
    for _, slot in ipairs(instance.slots) do
      if not slot.declared.image then
        local live = slot.live --[[@as hmem.Array]]
        if is_marked(slot) then
          core.fill_zones(live, word_of_ones(live))
        else
          core.fill_zones(live, 0)
        end
      end
    end
    instance:upload()
    instance:launch()
  end)
  return report.overrun
end

local function none()
  return false
end

---@param instance hmem.Instance prepared during a watch, so that its arrays have guard zones
---@return string? # such as "reads outside x"
return function(instance)
  local overrun, usual = launch(instance, none), {}
  for _, slot in ipairs(instance:writable_slots()) do
    usual[slot] = instance:own(instance:snapshot(slot))
  end
  local function changes_result(is_marked)
    overrun = overrun or launch(instance, is_marked)
    for slot, result in pairs(usual) do
      local now <close> = instance:readable(slot)
      if now:matches(result, { typical = true }) == false then
        return true
      end
    end
    return false
  end
  for _, slot in ipairs(instance.slots) do
    local function only_this(other)
      return other == slot
    end
    local depends = changes_result(only_this)
    if overrun then
      return "writes outside " .. overrun
    end
    -- A result that varies by itself says nothing of the zones.
    if
      depends
      and not changes_result(none)
      and changes_result(only_this)
      and not changes_result(none)
    then
      return "reads outside " .. slot.declared.name
    end
  end
end
