-- How the `bandwidth` scenario spreads a working set over a device, and what its rows say.
local devices = require "hmem.device"
local units = require "hmem.base.units"

local bandwidth = {}

-- A launch moves at least this much, so that its overhead is lost even at a cache's speed.
local TRAFFIC = { cpu = 1 << 26, other = 1 << 32 }
local GPU_GROUP = 256
-- A slice too large for a core's own caches is read as several streams.
local CPU_STREAMS, CPU_STREAMED = 8, 1 << 20

---From the first cache to far past the last, within the device's memory.
---@param device hmem.Device
---@return integer[]
function bandwidth.sizes(device)
  local cpu = device.type == "cpu"
  local largest = cpu and 1 << 28 or 1 << 30
  while largest > math.min(device.max_allocation, device.global_bytes // 8) do
    largest = largest // 2
  end
  return cpu and { 1 << 15, 1 << 20, largest } or { 1 << 15, 1 << 24, largest // 4, largest }
end

---@class hmem.Walk kernels/spaces/bandwidth.cl draws it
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

---The bytes that one of a GPU's groups moves. A reader stores its sums, so it does better with much
---to read; writers do better close together.
---@param device hmem.Device
---@param size integer
---@param op string
---@return integer
local function gpu_share(device, size, op)
  if size <= devices.cache_bytes(device) then
    return 1 << 17
  end
  -- Two groups at work in one slice would find each other's lines in the cache.
  local slices = power_of_two_from(15 * device.compute_units)
  return math.max(math.min(op == "read" and 1 << 19 or 0, size // slices), 1 << 14)
end

---A GPU takes many short-lived groups. On a CPU, a group is one work-item with a slice of its own.
---@param device hmem.Device
---@param p { op: string, size: integer, width: integer, traffic: integer|"auto" }
---@return hmem.Walk
function bandwidth.walk(device, p)
  local cpu, size, vector = device.type == "cpu", p.size, 4 * p.width
  local bytes = math.max(size, math.tointeger(p.traffic) or TRAFFIC[cpu and "cpu" or "other"])
  local group, groups, span
  if cpu then
    local parts = math.max(power_of_two_from(device.compute_units), size // CPU_STREAMED)
    group, groups = 1, math.min(parts, size // vector)
    span = size // groups
  else
    local share = math.min(gpu_share(device, size, p.op), bytes)
    group, groups = math.min(GPU_GROUP, device.max_group, share // vector), bytes // share
    span = math.min(size, share)
  end
  return {
    group = group,
    global = group * groups,
    span = span // vector,
    slices = size // span,
    streams = cpu and span >= CPU_STREAMED and CPU_STREAMS or 1,
    steps = bytes // vector // (group * groups),
    bytes = bytes,
  }
end

---@param rows hmem.Row[]
---@param wanted table<string, hmem.Value>
---@return hmem.Row?
local function fastest(rows, wanted)
  local best
  for _, row in ipairs(rows) do
    local fits = not best or row.bytes_per_second > best.bytes_per_second
    for axis, value in pairs(wanted) do
      fits = fits and row.params[axis] == value
    end
    best = fits and row or best
  end
  return best
end

---@param rows hmem.Row[]
---@param size integer
---@return string such as "read 3.1 TB/s, write 3.0 TB/s"
local function best_rates(rows, size)
  local parts = {}
  for _, op in ipairs { "read", "write", "copy" } do
    local row = fastest(rows, { size = size, op = op })
    parts[#parts + 1] = row and ("%s %s"):format(op, units.rate(row.bytes_per_second, "B"))
  end
  return table.concat(parts, ", ")
end

---@param rows hmem.Row[]
---@param size integer
---@return string? sentence on the form of load that gains most over the baseline
local function best_form(rows, size)
  local best
  for _, row in ipairs(rows) do
    local gains = row.params.size == size and (row.vs_baseline or {}).verdict == "faster"
    best = gains and (not best or row.vs_baseline.ratio < best.vs_baseline.ratio) and row or best
  end
  return best
    and ("There, a %s of width %d with %s loads gains most: it takes %s as long as its baseline."):format(
      best.params.op,
      best.params.width,
      best.params.load,
      units.ratio(best.vs_baseline.ratio)
    )
end

---@param rows hmem.Row[]
---@return string[]
function bandwidth.findings(rows)
  local least, largest = math.maxinteger, 0
  for _, row in ipairs(rows) do
    local size = row.params.size --[[@as integer]]
    least, largest = math.min(least, size), math.max(largest, size)
  end
  local cached = fastest(rows, { size = largest }).fits_in_cache
  local found = {}
  found[1] = least < largest
      and ("Bandwidth over %s: %s."):format(units.bytes(least), best_rates(rows, least))
    or nil
  found[#found + 1] = ("%s, over %s: %s."):format(
    cached and "Bandwidth from a cache" or "Measured peak of device memory",
    units.bytes(largest),
    best_rates(rows, largest)
  )
  found[#found + 1] = best_form(rows, largest)
  return found
end

return bandwidth
