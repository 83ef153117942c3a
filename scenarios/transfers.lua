-- What it costs to hand an array between the host and a kernel that reads, or writes, all of it.
-- `pageable` and `pinned` host memory is copied to or from a buffer; `mapped` is a buffer's own
-- mapping, and shared kinds are used in place. The time runs between the bars:
--
--   upload     host writes | copy or unmap, then a kernel reads it all |
--   download               | a kernel writes it all, then copy or map  | host reads
local findings = require "hmem.findings"
local hmem = require "hmem"
local routes = require "lib.transfer_routes"

local FILE = "relay.cl"

-- Where the data starts.
local SOURCES = { upload = "host", download = "buffer" }

-- These kinds may move a page only when it is touched.
local ON_DEMAND = { svm_fine = true, svm_system = true, usm_shared = true }

local function whole_words(bytes)
  return math.type(bytes) == "integer" and bytes > 0 and bytes % 4 == 0, "multiples of 4"
end

local function run(case, p)
  local dev, n, uploading = case.device, p.bytes // 4, p.direction == "upload"
  local route = routes.open(dev, p.memory, n)
  local data = dev:array("uint", n, SOURCES[p.direction]):random(1)
  -- The kernel copies between the route's array and this one, which stays on the device.
  local resident = dev:array("uint", n):copy(data)
  local relay = dev:program({ file = FILE }):kernel "relay"
  local group = math.min(256, dev.max_group)
  local range = { global = hmem.round_up(n, group), group = group }

  local function reset()
    if p.touch == "first" then
      -- The old arrays are freed last, or the allocator would hand their warm pages straight back.
      local old = route
      route = routes.open(dev, p.memory, n)
      old:close()
    end
    route:unmap()
    if uploading then
      route:write_on_host(data)
      relay:bind(resident, route.array, n)
    else
      relay:bind(route.array:access "discard", resident, n)
    end
  end

  local function upload()
    route:to_device()
    if p.touch == "prefetch" then
      route.array:prefetch "device"
    end
    relay:launch(range)
  end

  local function download()
    relay:launch(range)
    if p.touch == "prefetch" then
      route.array:prefetch "host"
    end
    route:to_host()
    if ON_DEMAND[p.memory] then
      route.view:touch()
    end
  end

  local launch, output = download, route.array
  if uploading then
    launch, output = upload, resident
  end
  local row = case:measure {
    bytes = p.bytes,
    outputs = { output },
    reset = reset,
    launch = launch,
    verify = function()
      if uploading then
        return resident:matches(data)
      end
      local arrived <close> = dev:array("uint", n)
      return arrived:copy(route.view):matches(data)
    end,
  }
  case:record("copy", row.timed_transfer_time)
end

return hmem.scenario {
  name = "transfers",
  summary = "host to device and back, by size: pageable, pinned, mapped and shared memory",
  axes = {
    { direction = { "upload", "download", choices = true } },
    { bytes = { default = hmem.pow2(12, 24, 4), accept = whole_words } },
    {
      touch = {
        default = { "repeat", "first", "prefetch" },
        choices = true,
        help = "memory used before, just allocated, or used before and migrated ahead of use",
      },
    },
    {
      memory = { "pageable", "pinned", "mapped", "svm", "usm_shared", choices = routes.names },
    },
  },
  baseline = { memory = "pageable", touch = "repeat" },
  columns = { { copy = "time" } },
  clock = "wall",
  time = 0.06,
  where = function(p)
    return p.touch ~= "prefetch" or routes.is_in_place(p.memory)
  end,
  run = run,
  findings = function(rows)
    local largest = findings.at_largest(rows, "bytes")
    local topic = ("Fastest newly allocated %s"):format(hmem.units.bytes(largest[1].bytes))
    local used = findings.where(rows, { touch = "repeat" })
    local prefetched = findings.where(rows, { touch = "prefetch" })
    return findings.join(
      findings.leaders(used, "bytes"),
      findings.fastest(findings.where(largest, { touch = "first" }), "memory", { topic = topic }),
      findings.effect(findings.join(used, prefetched), "touch", "prefetch hint")
    )
  end,
}
