-- What a GPU's own sensors say about a case: its clock, why that fell, and the energy of a launch.
local core = require "hmem.core"
local lists = require "hmem.base.lists"
local stats = require "hmem.stats"

---@class hmem.ClockReading
---@field mhz integer
---@field reasons integer NVML's bits
---@field sample integer how many the case had by then
---@field at number by core.now

---@class hmem.Throttling
---@field reasons string[]
---@field from_sample integer
---@field share number of the readings
---@field lowest_mhz integer

---@class hmem.Sensors
---@field handle? userdata
---@field max_mhz integer
---@field absence? string why the device has none
local Sensors = {}
Sensors.__index = Sensors

-- The driver moves the clock more slowly than this, and each reading leaves the GPU idle a moment.
local READING_SECONDS = 0.02

-- NVML's other reasons, such as being idle or a clock that was set by hand, are no throttling.
local THROTTLES = {
  { 0x04, "power cap" },
  { 0x60, "temperature" },
  { 0x80, "power brake" },
  { 0x08, "hardware slowdown" },
  { 0x10, "another GPU's clock" },
}

-- The counter moves some ten times a second, and the power takes about as long to settle.
local SETTLE_SECONDS, POLL_SECONDS, STUCK_SECONDS = 0.2, 0.005, 1
local LEAST_WINDOW_SECONDS = 0.5

---@param device hmem.Device
---@return hmem.Sensors
function Sensors.new(device)
  local handle, detail = core.find_sensors(device)
  if not handle then
    return setmetatable({ absence = detail }, Sensors)
  end
  return setmetatable({ handle = handle, max_mhz = detail }, Sensors)
end

---Adds the clock to a case's readings, straight after a sample, unless the last is still fresh.
---@param readings hmem.ClockReading[]
---@param sample integer
function Sensors:read_clock(readings, sample)
  local last = readings[#readings]
  if self.handle and (not last or core.now() - last.at >= READING_SECONDS) then
    local mhz, reasons = core.read_clock(self.handle)
    if mhz then
      table.insert(readings, { mhz = mhz, reasons = reasons, sample = sample, at = core.now() })
    end
  end
end

---@param bits integer
---@return string[]
local function throttle_names(bits)
  local names = {}
  for _, throttle in ipairs(THROTTLES) do
    if bits & throttle[1] ~= 0 then
      table.insert(names, throttle[2])
    end
  end
  return names
end

---@param readings hmem.ClockReading[]
---@return hmem.Throttling?
function Sensors:throttling(readings)
  local bits, count, lowest, first = 0, 0, self.max_mhz, nil
  for _, reading in ipairs(readings) do
    if reading.mhz < self.max_mhz and throttle_names(reading.reasons)[1] then
      bits, count, first = bits | reading.reasons, count + 1, first or reading
      lowest = math.min(lowest, reading.mhz)
    end
  end
  if not first then
    return nil
  end
  return {
    reasons = throttle_names(bits),
    from_sample = first.sample,
    share = count / #readings,
    lowest_mhz = lowest,
  }
end

---Gives a row its clock, and says whether the driver held that down.
---@param row hmem.Row
---@param readings hmem.ClockReading[]
function Sensors:add_clock(row, readings)
  if not readings[1] then
    return
  end

  row.clock_mhz, row.max_clock_mhz = stats.median(lists.map(readings, "mhz")), self.max_mhz
  row.throttled = self:throttling(readings)
end

---Runs a case again and again between two steps of the energy counter. A reading between steps
---would be up to a step old, and one after each run would leave the GPU idle.
---@param run fun()
---@param seconds number the window is about this long
---@return { joules: number, watts: number }? # the joules are those of one run
---@return string? why not
function Sensors:measure_energy(run, seconds)
  if not self.handle or not core.read_energy(self.handle) then
    return nil, self.absence or "the GPU has no energy counter"
  end
  local runs = 0
  local function run_for(duration)
    local ends = core.now() + duration
    repeat
      run()
      runs = runs + 1
    until core.now() >= ends
  end
  local function run_to_step()
    local before, gives_up = core.read_energy(self.handle), core.now() + STUCK_SECONDS
    repeat
      run_for(POLL_SECONDS)
      local joules = core.read_energy(self.handle)
      if joules ~= before then
        return joules and { joules = joules, runs = runs, at = core.now() }
      end
    until core.now() > gives_up
  end
  run_for(SETTLE_SECONDS)
  local first, last = run_to_step(), nil
  if first then
    run_for(math.max(seconds, LEAST_WINDOW_SECONDS))
    last = run_to_step()
  end
  if not first or not last or last.joules <= first.joules then
    return nil, "the GPU's energy counter does not move"
  end
  local joules = last.joules - first.joules
  return { joules = joules / (last.runs - first.runs), watts = joules / (last.at - first.at) }
end

return Sensors
