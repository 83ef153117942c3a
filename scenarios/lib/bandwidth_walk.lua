-- How bandwidth.lua spreads a working set over a device. bandwidth.cl draws the walk.

-- A launch moves at least this much, so that its overhead is negligible even at a cache's speed.
local TRAFFIC = { cpu = 1 << 26, gpu = 1 << 32 }
local GPU_GROUP = 256
-- A slice too large for a core's own caches is read as several streams.
local CPU_STREAMS, CPU_STREAMED = 8, 1 << 20

---@class lib.Walk
---@field group integer
---@field global integer
---@field span integer vectors in a slice
---@field slices integer
---@field streams integer
---@field steps integer vectors a work-item
---@field bytes integer all that a launch reads or writes of one array

---@param count integer
---@return integer
local function power_of_two_from(count)
  return 1 << math.ceil(math.log(count, 2))
end

---The bytes that one of a GPU's groups moves. A group that reads also stores its sums, which cost
---less the more it reads. Groups that write are faster when they work close together.
---@param device hmem.Device
---@param size integer
---@param op string
---@return integer
local function bytes_per_group(device, size, op)
  if size <= device:last_cache_bytes() then
    return 1 << 17
  elseif op ~= "read" then
    return 1 << 14
  end
  -- There are more slices than resident groups, as two groups in one slice would find each other's
  -- lines in the cache.
  local slices = power_of_two_from(15 * device.compute_units)
  return math.max(math.min(1 << 19, size // slices), 1 << 14)
end

---A GPU takes many short-lived groups. On a CPU, a group is one work-item with a slice of its own.
---@param device hmem.Device
---@param p { op: string, size: integer, width: integer, traffic: integer|"auto" }
---@return lib.Walk
return function(device, p)
  local cpu, size, vector = device.type == "cpu", p.size, 4 * p.width
  local bytes = math.max(size, math.tointeger(p.traffic) or TRAFFIC[device.type] or TRAFFIC.gpu)
  local group, groups, span, streams
  if cpu then
    local parts = math.max(power_of_two_from(device.compute_units), size // CPU_STREAMED)
    group, groups = 1, math.min(parts, size // vector)
    span = size // groups
    if span >= CPU_STREAMED then
      streams = CPU_STREAMS
    end
  else
    local share = math.min(bytes_per_group(device, size, p.op), bytes)
    group, groups = math.min(GPU_GROUP, device.max_group, share // vector), bytes // share
    span = math.min(size, share)
  end
  return {
    group = group,
    global = group * groups,
    span = span // vector,
    slices = size // span,
    streams = streams or 1,
    steps = bytes // vector // (group * groups),
    bytes = bytes,
  }
end
