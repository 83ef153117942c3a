-- Waits while other work slows a CPU, which the time of a control kernel shows.
-- The case's own times play no part, so no sample is chosen for its result. See docs/verdicts.md.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local noise = require "hmem.stats.noise"

---@class hmem.Contention
---@field control fun(): number runs the control kernel, and gives its nanoseconds
---@field readings number[] the latest, as a ring
---@field count integer readings ever taken
---@field latest number
---@field read_at number
local Contention = {}
Contention.__index = Contention

-- The cores count as contended if FASTER_SHARE of the last MEMORY readings were clearly faster than
-- the latest. Contention that lasts longer than those readings becomes the norm, so hmem never
-- waits long in vain.
local FASTER_SHARE, MEMORY = 0.1, 1000

local FIRST_READINGS = 20
local VALID_SECONDS = 0.01

-- A pause lets the cores halt, and a hypervisor may then move them away from the other work. But the
-- times of short kernels vary more afterwards, so hmem pauses only after this many slow readings.
local PAUSE_AFTER_READINGS, PAUSE_MILLISECONDS = 50, 1

---@param control fun(): number
---@return hmem.Contention
function Contention.new(control)
  return setmetatable(
    { control = control, readings = {}, count = 0, latest = 0, read_at = -math.huge },
    Contention
  )
end

---@return boolean calm
function Contention:read()
  self.latest = self.control()
  self.readings[self.count % MEMORY + 1], self.count = self.latest, self.count + 1
  self.read_at = core.now()
  local faster, bound = 0, self.latest / noise.CONTROL_SLOWDOWN
  for _, reading in ipairs(self.readings) do
    if reading < bound then
      faster = faster + 1
    end
  end
  return self.count >= FIRST_READINGS and faster < FASTER_SHARE * #self.readings
end

---Returns once the cores run at their usual speed, or at the deadline.
---@param deadline number by core.now
---@return number nanoseconds the control's time now
function Contention:await_calm(deadline)
  if core.now() - self.read_at > VALID_SECONDS then
    local pause_from = self.count + PAUSE_AFTER_READINGS
    while not self:read() and self.read_at < deadline do
      errors.stop_if_cancelled()
      if self.count >= pause_from then
        core.sleep(PAUSE_MILLISECONDS)
      end
    end
  end
  return self.latest
end

return Contention
