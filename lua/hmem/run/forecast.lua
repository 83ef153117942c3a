-- Skips a default case that its declared work and a smaller case's rate put far over budget.
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local units = require "hmem.base.units"

-- A case is skipped if one run of it is expected to take this many budgets.
local FAR = 3

---@class hmem.Forecast
---@field budget number
---@field asked table<string, any> the axes that the user set
---@field largest table<string, { work: number, seconds: number }> by series
local Forecast = {}
Forecast.__index = Forecast

---@param budget number
---@param asked table<string, any>
---@return hmem.Forecast
function Forecast.new(budget, asked)
  return setmetatable({ budget = budget, asked = asked, largest = {} }, Forecast)
end

---The series that a case belongs to: for each default numeric axis, the cases that differ only there.
---@param params table<string, hmem.Value>
---@return table<string, string> series by axis
function Forecast:series(params)
  local names, series = lists.sorted_keys(params), {}
  for _, size in ipairs(names) do
    if type(params[size]) == "number" and not self.asked[size] then
      local key = {}
      for i, name in ipairs(names) do
        key[i] = name == size and "\1" or tostring(params[name])
      end
      series[size] = table.concat(key, "\0")
    end
  end
  return series
end

---@param declared { flops?: number, bytes?: number, items?: number }
---@return number
local function work_of(declared)
  return declared.flops or declared.bytes or declared.items or 0
end

---@param row hmem.Row
function Forecast:learn(row)
  local work = work_of(row)
  for _, key in pairs(work > 0 and self:series(row.params) or {}) do
    if work > (self.largest[key] or { work = 0 }).work then
      local busy = row.clock == "device" and row.real_time or row.cpu_time
      self.largest[key] = { work = work, seconds = busy * 1e-9 }
    end
  end
end

---@param params table<string, hmem.Value>
---@param measurement hmem.Measurement
function Forecast:veto(params, measurement)
  local work = work_of(measurement)
  for size, key in pairs(self:series(params)) do
    local smaller = self.largest[key]
    -- A short run is mostly overhead, and says little about a long one.
    if smaller and work > smaller.work and smaller.seconds > self.budget / 1000 then
      local seconds = smaller.seconds * work / smaller.work
      if seconds > FAR * self.budget then
        errors.unsupported(
          "over budget at about %s a run; -a %s=%s runs it",
          units.time(seconds * 1e9),
          size,
          params[size]
        )
      end
    end
  end
end

return Forecast
