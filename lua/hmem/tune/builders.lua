-- Builds candidates ahead, on the host's other cores.
--
-- Only running a case tells which programs it builds, and only one process may use the device, or
-- the times would be wrong. So the worker opens each candidate itself. When the case asks for a
-- program that is new, the build goes to a builder process and the opening is abandoned. The worker
-- measures other candidates meanwhile. When it opens this one again, the driver's own cache on disk
-- has the program.
local Channel = require "hmem.process.channel"
local compiler = require "hmem.program.compiler"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local paths = require "hmem.base.paths"
local stats = require "hmem.stats"
local text = require "hmem.base.text"

-- Each builder has a context on the device, which takes up to a quarter of this.
local DEVICE_BYTES_EACH, MAX_BUILDERS = 2 << 30, 32
-- A build that would save less than this is not worth handing over.
local LEAST_SAVING_SECONDS = 0.03
-- A case whose source differs at each opening would otherwise wait for ever.
local MAX_DEFERRALS = 8
local RECENT_BUILDS = 7

---@class hmem.Build
---@field request? { input: string, options: string, form: string } until it is done
---@field is_cached? boolean a builder has built it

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
---@field builds table<string, hmem.Build> by a hash of the request
---@field queue hmem.Build[] that no builder has yet
---@field fresh_seconds number[] what the latest new programs took to build, here or in a builder
---@field cached_seconds number[] what the latest took here, after a builder had built them
---@field built integer programs that builders have built
---@field opening? { candidate: hmem.Candidate, started: number }
---@field driver_build function
local Builders = {}
Builders.__index = Builders

---A CPU device has no cores to spare.
---@param device hmem.Device
---@return integer
function Builders.default_size(device)
  local affordable = math.min(device.global_bytes // DEVICE_BYTES_EACH, MAX_BUILDERS)
  return device.type == "cpu" and 0 or math.min(core.usable_cpus() - 1, affordable)
end

---Until the result is closed, every build passes through it. Builders start when they are needed.
---@param device hmem.Device
---@param size integer
---@param timeout number
---@return hmem.Builders
function Builders.open(device, size, timeout)
  local self = setmetatable({
    device = device,
    size = size,
    timeout = timeout,
    running = {},
    builds = {},
    queue = {},
    fresh_seconds = {},
    cached_seconds = {},
    built = 0,
    driver_build = compiler.driver_build,
  }, Builders)
  if size > 0 then
    compiler.driver_build = function(...)
      return self:build(...)
    end
  end
  return self
end

function Builders:__close()
  compiler.driver_build = self.driver_build
  for _, builder in ipairs(self.running) do
    builder.channel.process:close()
  end
end

---@param recent number[]
---@param seconds number
local function remember(recent, seconds)
  table.insert(recent, 1, seconds)
  recent[RECENT_BUILDS + 1] = nil
end

---Abandoning an opening wastes what it has done so far. That does not pay where the case is slow to
---set up, where the driver's cache already has the programs, or where the driver has no cache.
---@return boolean
function Builders:is_worth_deferring()
  local opening, fresh, cached = assert(self.opening), self.fresh_seconds, self.cached_seconds
  local saving = (fresh[1] and stats.median(fresh) or 0) - (cached[1] and stats.median(cached) or 0)
  return self.size > 0
    and not opening.candidate.is_default -- it must be tried, however short the time
    and (opening.candidate.deferrals or 0) < MAX_DEFERRALS
    and saving > LEAST_SAVING_SECONDS + core.now() - opening.started
end

---Stands in for the driver's build.
---@param device hmem.Device
---@param input string
---@param options string
---@param form string
---@return hmem.Program? program
---@return string? log
function Builders:build(device, input, options, form)
  if not self.opening or device.index ~= self.device.index then
    return self.driver_build(device, input, options, form)
  end
  local key = text.hash(table.concat({ form, options, input }, "\0"))
  if not self.builds[key] and self:is_worth_deferring() then
    self.builds[key] = { request = { input = input, options = options, form = form } }
    table.insert(self.queue, self.builds[key])
  end
  local build, candidate = self.builds[key], self.opening.candidate
  if build and build.request then
    candidate.awaited = candidate.awaited or {}
    table.insert(candidate.awaited, build)
    -- Code that catches errors passes this kind on.
    core.raise("cancelled", "the program is being built in another process")
  end
  local started = core.now()
  local program, log = self.driver_build(device, input, options, form)
  if program and (not build or build.is_cached) then
    remember(build and self.cached_seconds or self.fresh_seconds, core.now() - started)
  end
  self.builds[key] = build or {}
  return program, log
end

---Calls `try`, which opens the candidate's case.
---@param candidate hmem.Candidate
---@param try fun()
---@return boolean deferred the candidate must be tried again, once `has_built` says so
function Builders:defer_builds(candidate, try)
  self.opening, candidate.awaited = { candidate = candidate, started = core.now() }, nil
  try()
  self.opening = nil
  candidate.deferrals = (candidate.deferrals or 0) + (candidate.awaited and 1 or 0)
  return candidate.awaited ~= nil
end

---@param candidate hmem.Candidate
---@return boolean
function Builders.has_built(candidate)
  for _, build in ipairs(candidate.awaited or {}) do
    if build.request then
      return false
    end
  end
  return true
end

---@param builder hmem.Builder
---@return boolean alive false if it has failed, crashed or hung
function Builders:hear(builder)
  local records = builder.channel:receive(0)
  for _, record in ipairs(records or {}) do
    if record.kind ~= "ready" then
      return false
    elseif record.seconds then
      remember(self.fresh_seconds, record.seconds)
      builder.build.is_cached, self.built = true, self.built + 1
    end
    if builder.build then
      builder.build.request = nil
    end
    builder.ready, builder.build = true, nil
  end
  local is_busy = builder.build or not builder.ready
  return records ~= nil and not (is_busy and core.now() - builder.since > self.timeout)
end

---A builder that is lost is not replaced, as the next might fail alike. The worker does its build,
---so that a fault in the compiler is charged to the right candidate.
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
  channel:send { task = "hmem.tune.builder", options = { device = self.device.index } }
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
