-- A pool of processes that build programs side by side. They pass nothing back: the driver keeps
-- each build in its cache on disk, so the worker's own build of that program is then quick.
local Channel = require "hmem.process.channel"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"

-- Each builder has a context on the device, which takes up to a quarter of this.
local DEVICE_BYTES_EACH, MAX_BUILDERS = 2 << 30, 32

---@class hmem.Build
---@field request? hmem.BuildRequest nil once the build has ended
---@field seconds? number what it took, if a builder finished it

---@class hmem.Builder
---@field channel hmem.Channel
---@field ready? boolean its device is open
---@field build? hmem.Build
---@field since number when it was started, or given that build

---@class hmem.Builders
---@field device hmem.Device
---@field size integer the most builders at once
---@field timeout number seconds for one build
---@field running hmem.Builder[]
---@field queue hmem.Build[] that no builder has yet
---@field built integer programs that builders have built
local Builders = {}
Builders.__index = Builders

---A CPU device has no cores to spare.
---@param device hmem.Device
---@return integer
local function default_size(device)
  if device.type == "cpu" then
    return 0
  end
  return math.min(core.usable_cpus() - 1, device.global_bytes // DEVICE_BYTES_EACH, MAX_BUILDERS)
end

---No process starts until there is a build for it.
---@param device hmem.Device
---@param size? integer
---@param timeout number
---@return hmem.Builders
function Builders.new(device, size, timeout)
  local self = { device = device, timeout = timeout, running = {}, queue = {}, built = 0 }
  self.size = size or default_size(device)
  return setmetatable(self, Builders)
end

function Builders:__close()
  for _, builder in ipairs(self.running) do
    builder.channel.process:close()
  end
end

---@param request hmem.BuildRequest
---@return hmem.Build
function Builders:add(request)
  local build = { request = request }
  table.insert(self.queue, build)
  return build
end

---Gives up a build that no builder has yet, if all the builders are still opening the device.
---@param build hmem.Build
---@return boolean withdrawn
function Builders:withdraw_while_starting(build)
  for _, builder in ipairs(self.running) do
    if builder.ready then
      return false
    end
  end
  build.request = nil
  table.remove(self.queue, lists.find(self.queue, build))
  return true
end

---@param builder hmem.Builder
---@return boolean alive false if it has failed, crashed or hung
function Builders:hear(builder)
  local records = builder.channel:receive(0)
  for _, record in ipairs(records or {}) do
    if record.kind ~= "ready" then
      return false
    elseif builder.build then
      builder.build.request, builder.build.seconds = nil, record.seconds
      if record.built then
        self.built = self.built + 1
      end
    end
    builder.ready, builder.build = true, nil
  end
  local is_busy = builder.build or not builder.ready
  return records ~= nil and not (is_busy and core.now() - builder.since > self.timeout)
end

---A builder that is lost is not replaced, as the next might fail alike. Its build is left to the
---worker, so that a fault in the compiler is charged to the right candidate.
---@param position integer
function Builders:lose(position)
  local builder = table.remove(self.running, position)
  builder.channel.process:close()
  self.size = self.size - 1
  if builder.build then
    builder.build.request = nil
  end
end

function Builders:start_builder()
  local started, process = errors.try(core.spawn, true, paths.command(), "--worker")
  if not started then -- the system allows no more processes
    self.size = #self.running
    return
  end
  local channel = Channel.new(process)
  channel:send { task = "hmem.tune.builder_process", options = { device = self.device.index } }
  table.insert(self.running, { channel = channel, since = core.now() })
end

---Collects the finished builds, and hands out those that wait.
function Builders:poll()
  local starting = 0
  for position = #self.running, 1, -1 do
    local builder = self.running[position]
    if not self:hear(builder) then
      self:lose(position)
    elseif not builder.ready then
      starting = starting + 1
    elseif not builder.build and self.queue[1] then
      builder.build, builder.since = table.remove(self.queue, 1), core.now()
      builder.channel:send(builder.build.request)
    end
  end
  for _ = 1, math.min(#self.queue - starting, self.size - #self.running) do
    self:start_builder()
  end
  while self.size == 0 and self.queue[1] do
    table.remove(self.queue).request = nil
  end
end

return Builders
