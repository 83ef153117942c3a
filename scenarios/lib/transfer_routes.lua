-- Handing an array between the host and a kernel. Each side works on the data where the memory kind
-- lets it; the time runs from the end of the host's writing, or to the start of its reading:
--
--   upload     host writes | copy or unmap, then a kernel reads it all |
--   download               | a kernel writes it all, then copy or map  | host reads
local core = require "hmem.core"
local hmem = require "hmem"

local routes = {}

---Routes with an explicit copy, as the kinds at its two ends. Any other is a kind used in place.
---@type table<string, { host: string, device: string }>
local COPIED = {
  pageable = { host = "host", device = "buffer" },
  pinned = { host = "pinned", device = "buffer" },
  buffer = { host = "host", device = "buffer" },
  usm_device = { host = "host", device = "usm_device" },
}

-- These may move a page only when it is touched.
local ON_DEMAND = { svm_fine = true, svm_system = true, usm_shared = true }

---@type string[]
routes.names = { "pageable", "mapped", table.unpack(hmem.memory_kinds) }
routes.routes = routes.names -- as the released scenario calls it

---@param route string
---@return boolean
function routes.is_in_place(route)
  return COPIED[route] == nil
end

---The arrays of one route. `view` is the host's window on the data, while the host has it.
---@class hmem.Route
---@field array hmem.Array what the kernel uses
---@field staging? hmem.Array
---@field view? hmem.View
local Route = {}
Route.__index = Route

---@param dev hmem.Device
---@param name string one of `routes.names`
---@param n integer words
---@return hmem.Route
local function open_route(dev, name, n)
  local ends = COPIED[name] or { device = name == "mapped" and "buffer" or name }
  local staging = ends.host and dev:array("uint", n, ends.host)
  local array = dev:array("uint", n, ends.device)
  return setmetatable(
    { array = array, staging = staging, view = staging and staging:map "rw" },
    Route
  )
end

---Ends the host's turn, unless it has memory of its own.
function Route:unmap()
  if self.view and not self.staging then
    self.view:close()
    self.view = nil
  end
end

function Route:close()
  for _, part in ipairs { "view", "array", "staging" } do
    if self[part] then
      self[part]:close()
    end
  end
end

---@class hmem.TransferParams
---@field bytes integer
---@field direction "upload"|"download"
---@field memory string one of `routes.names`
---@field touch "repeat"|"first"|"prefetch"

---@param case hmem.Case
---@param p hmem.TransferParams
---@return hmem.Measurement
function routes.new(case, p)
  local dev, n, uploading = case.device, p.bytes // 4, p.direction == "upload"
  local route = open_route(dev, p.memory, n)
  local data = dev:array("uint", n, "host"):random(1)
  -- The kernel's other array stays on the device.
  local resident = dev:array("uint", n):copy(data)
  local relay = dev:program({ file = "transfers/relay.cl" }):kernel "relay"
  local group = math.min(256, dev.max_group)
  local range = { global = hmem.round_up(n, group), group = group }

  local function reset()
    if p.touch == "first" then
      -- The old arrays go last, or the allocator would hand their warm pages straight back.
      local old = route
      route = open_route(dev, p.memory, n)
      old:close()
    end
    route:unmap()
    if uploading then
      route.view = route.view or route.array:map "discard"
      route.view:copy(data)
      relay:bind(resident, route.array, n)
    else
      relay:bind(route.array:access "discard", resident, n)
    end
  end

  local function upload()
    if route.staging then
      route.array:copy(route.view)
    end
    route:unmap()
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
    if route.staging then
      route.view:copy(route.array)
    else
      route.view = route.array:map "r"
    end
    if ON_DEMAND[p.memory] then
      core.touch_pages(route.view)
    end
  end

  return {
    bytes = p.bytes,
    outputs = uploading and { resident } or { route.array },
    reset = reset,
    launch = uploading and upload or download,
    verify = function()
      local arrived <close> = dev:array("uint", n, "host")
      return arrived:copy(uploading and resident or assert(route.view)):matches(data)
    end,
  }
end

return routes
