-- The runner's own kernels: the launch floor, a CPU's control, and cache eviction for --cold.
local core = require "hmem.core"
local devices = require "hmem.device"
local paths = require "hmem.base.paths"
local stats = require "hmem.stats"

-- A GPU may report only a small part of its last cache.
local LEAST_EVICTED = { cpu = 32 << 20, gpu = 256 << 20 }

---@class hmem.Probes
---@field device hmem.Device
---@field dirty? boolean evicting writes too, which leaves lines for the sample to write back
---@field floors? { device: number, wall: number }
---@field sweep? { kernel: hmem.Kernel, ballast: hmem.Array, range: table }
---@field control_kernel? hmem.Kernel
local Probes = {}
Probes.__index = Probes

---@param device hmem.Device
---@param dirty? boolean
---@return hmem.Probes
function Probes.new(device, dirty)
  return setmetatable({ device = device, dirty = dirty }, Probes)
end

---@return hmem.Program
function Probes:program()
  return self.device:program { file = paths.bundled_kernel "runner/probes.cl" }
end

---@param name string
---@return hmem.Kernel
function Probes:kernel(name)
  local kernel = self:program():kernel(name)
  core.leave_scope(kernel)
  return kernel
end

---What an empty kernel takes, in nanoseconds.
---@param clock "device"|"wall"
---@return number
function Probes:floor(clock)
  if not self.floors then
    local kernel <close>, on_device, on_wall = self:kernel "nothing", {}, {}
    kernel:bind(0)
    for i = 1, 21 do
      core.begin_sample(self.device)
      kernel:launch({ global = 1 }):close()
      local wall, device = core.end_sample(self.device)
      on_wall[i], on_device[i] = wall, device or 0
    end
    self.floors = { device = stats.median(on_device), wall = stats.median(on_wall) }
  end
  return self.floors[clock]
end

---What fixed arithmetic on every core takes just now, in nanoseconds by the wall clock.
---@return number
function Probes:control()
  local device = self.device
  self.control_kernel = self.control_kernel or self:kernel("control"):bind(1)
  core.begin_sample(device)
  self.control_kernel:launch({ global = 8 * device.compute_units, group = 1 }):close()
  return (core.end_sample(device))
end

---After an illegal access, a GPU's driver fails every call until the process ends.
---@return boolean
function Probes:device_answers()
  return (
    pcall(function()
      local word <close> = self.device:array("uint", 1)
      word:fill(0):read()
    end)
  )
end

---Reads more than any cache holds.
function Probes:evict()
  local device = self.device
  if not self.sweep then
    local least = LEAST_EVICTED[device.type] or LEAST_EVICTED.gpu
    local bytes = math.min(math.max(3 * devices.cache_bytes(device), least), device.max_allocation)
    local lines = math.floor(bytes / (16 * 4096)) * 4096
    local ballast = device:array("uint4", lines):random(0, { max = 1000 })
    core.leave_scope(ballast)
    local kernel = self:kernel("evict"):bind(ballast, self.dirty and 1 or 0)
    self.sweep = { kernel = kernel, ballast = ballast, range = { global = lines } }
  end
  self.sweep.kernel:launch(self.sweep.range):wait():close()
end

function Probes:__close()
  if self.sweep then
    self.sweep.kernel:close()
    self.sweep.ballast:close()
  end
  if self.control_kernel then
    self.control_kernel:close()
  end
end

return Probes
