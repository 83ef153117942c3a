-- How much of a device a launch keeps busy.
local divide_up = require("hmem.base.integers").divide_up

---@class hmem.Occupancy
---@field share number the work-items that run at once, over the most that could
---@field warps number how many warps run at once on the whole device
---@field limited_by "work-items"|"work-groups"|"registers"|"local memory"|"launch"
---@field leaves_lanes_empty? boolean a work-group fills at most half a warp

-- When hmem models a device other than the one that it runs on, the number of compute units is
-- unknown, but any GPU has at least FEWEST_UNITS. A launch with fewer work-groups may just be a
-- small test, unless each work-item runs at least LONG_ITEM_INSTRUCTIONS.
local FEWEST_UNITS, LONG_ITEM_INSTRUCTIONS = 4, 4096

---How many work-groups one compute unit holds.
---@param model hmem.HardwareModel
---@param items integer
---@param local_bytes integer
---@return integer
---@return string limited_by
local function resident_groups(model, items, local_bytes)
  local groups, limited_by = model.unit_warps // divide_up(items, model.warp), "work-items"
  if model.unit_groups < groups then
    groups, limited_by = model.unit_groups, "work-groups"
  end
  if local_bytes * groups > model.unit_local_kib * 1024 then
    groups, limited_by = model.unit_local_kib * 1024 // local_bytes, "local memory"
  end
  return math.max(groups --[[@as integer]], 1), limited_by
end

---@param subject hmem.Subject without its occupancy
---@param compute_units? integer only under the device's own model
---@return hmem.Occupancy
return function(subject, compute_units)
  local model, traffic, items = subject.model, subject.traffic, subject.items
  local warps, resources = divide_up(items, model.warp), subject.resources or {}
  local groups, limited_by, share = 1, "work-items", 1
  if resources.occupancy then
    groups, limited_by, share = resources.resident_groups, resources.limited_by, resources.occupancy
  elseif not model.is_serial then
    groups, limited_by = resident_groups(model, items, traffic.local_bytes)
    share = math.min(groups * warps / model.unit_warps, 1)
  end
  local is_long = traffic.instructions >= LONG_ITEM_INSTRUCTIONS * traffic.groups * warps
  if not compute_units and is_long and traffic.groups < FEWEST_UNITS then
    compute_units = FEWEST_UNITS
  end
  local running = traffic.groups
  if compute_units and running < compute_units * groups then
    share, limited_by = share * running / (compute_units * groups), "launch"
  elseif compute_units then
    running = compute_units * groups
  end
  if model.is_serial then
    return { share = share, warps = running, limited_by = limited_by }
  end
  return {
    share = share * items / (warps * model.warp),
    warps = running * warps,
    limited_by = limited_by,
    leaves_lanes_empty = 2 * items <= model.warp or nil,
  }
end
