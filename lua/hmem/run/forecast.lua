-- Predicts a default case's time from its declared work and the rate of a smaller case.
local lists = require "hmem.base.lists"
local results = require "hmem.results"

-- A run is far over budget if it takes this many budgets, and long enough for a user to notice.
local FAR_BUDGETS, FAR_SECONDS = 3, 0.5

-- A shorter run may be mostly overhead, and says little about a long one.
local LEAST_BASIS_SECONDS = 2e-3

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
      local key = { size }
      for _, name in ipairs(names) do
        if name ~= size then
          table.insert(key, tostring(params[name]))
        end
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
  for _, key in pairs(self:series(row.params)) do
    if work > (self.largest[key] or { work = 0 }).work then
      self.largest[key] = { work = work, seconds = results.time(row) * 1e-9 }
    end
  end
end

---@param seconds number of one run
---@return boolean
function Forecast:is_far_over(seconds)
  return seconds > math.max(FAR_BUDGETS * self.budget, FAR_SECONDS)
end

---@param params table<string, hmem.Value>
---@param measurement hmem.Measurement
---@return number? seconds that one run should take; nil unless that is far over budget
---@return string? axis along which a smaller case shows it
function Forecast:over_budget(params, measurement)
  local work, series = work_of(measurement), self:series(params)
  for _, axis in ipairs(lists.sorted_keys(series)) do
    local smaller = self.largest[series[axis]]
    if smaller and work > smaller.work and smaller.seconds > LEAST_BASIS_SECONDS then
      local seconds = smaller.seconds * work / smaller.work
      if self:is_far_over(seconds) then
        return seconds, axis
      end
    end
  end
end

return Forecast
