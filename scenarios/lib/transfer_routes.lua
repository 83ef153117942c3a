-- The routes by which data passes between the host and a kernel. On some the host has memory of its
-- own, which is copied; on the others it maps the kernel's array and works in place.
local hmem = require "hmem"

local routes = {}

---The routes with a copy, and the memory kinds at their two ends.
---@type table<string, { host: string, device: string }>
local COPIED = {
  pageable = { host = "host", device = "buffer" },
  pinned = { host = "pinned", device = "buffer" },
  buffer = { host = "host", device = "buffer" },
  usm_device = { host = "host", device = "usm_device" },
}

---@type string[]
routes.names = { "pageable", "mapped", table.unpack(hmem.memory_kinds) }

---@param name string
---@return boolean
function routes.is_in_place(name)
  return COPIED[name] == nil
end

---@class lib.Route
---@field array hmem.Array what the kernel uses
---@field staging? hmem.Array the host's own memory, on a route with a copy
---@field view? hmem.View the host's window on the data, while it has one
local Route = {}
Route.__index = Route

---@param dev hmem.Device
---@param name string one of `routes.names`
---@param n integer words
---@return lib.Route
function routes.open(dev, name, n)
  local ends = COPIED[name] or { device = name }
  if name == "mapped" then
    ends.device = "buffer"
  end
  local staging = ends.host and dev:array("uint", n, ends.host)
  local array = dev:array("uint", n, ends.device)
  local view = staging and staging:map "rw"
  return setmetatable({ array = array, staging = staging, view = view }, Route)
end

---Gives up the host's mapping of the kernel's array. A staging array stays mapped.
function Route:unmap()
  if self.view and not self.staging then
    self.view:close()
    self.view = nil
  end
end

---@param data hmem.Array what the host writes, at its end of the route
function Route:write_on_host(data)
  self.view = self.view or self.array:map "discard"
  self.view:copy(data)
end

function Route:to_device()
  if self.staging then
    self.array:copy(self.view)
  end
  self:unmap()
end

function Route:to_host()
  if self.staging then
    self.view:copy(self.array)
  else
    self.view = self.array:map "r"
  end
end

function Route:close()
  for _, part in ipairs { "view", "array", "staging" } do
    if self[part] then
      self[part]:close()
    end
  end
end

return routes
