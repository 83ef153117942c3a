-- A chart's axes: what is shown, over what range, and with which ticks.
local lists = require "hmem.base.lists"
local units = require "hmem.base.units"

local scales = {}

-- Values that span more than this factor get a logarithmic axis.
local LOG_SPAN = 25
local MAX_TICKS = 6

---@class hmem.Scale
---@field title string
---@field low number
---@field high number
---@field log boolean
---@field ticks { at: number, label: string }[]
---@field show? fun(value: number): string

---@class hmem.Metric
---@field title string
---@field of fun(row: hmem.Row, nanoseconds: number): number
---@field show fun(value: number): string

---@param work "flops"|"bytes"|"items"
---@return hmem.Metric
function scales.rate(work)
  local unit = ({ flops = "FLOP", bytes = "B", items = "item" })[work]
  return {
    title = (work == "bytes" and "bandwidth" or "throughput") .. " (higher is better)",
    of = function(row, nanoseconds)
      return row[work] / nanoseconds * 1e9
    end,
    show = function(value)
      return units.rate(value, unit)
    end,
  }
end

---The rows in groups that can share a vertical axis. Rows whose work has nothing in common, such as
---a device's peak bandwidth and its peak arithmetic, go apart, so that each shows its own rate.
---@param rows hmem.Row[]
---@return hmem.Row[][]
function scales.by_quantity(rows)
  local groups = lists.group(rows, function(row)
    return (select(2, units.shown_rate(row)))
  end)
  local share_a_rate = groups[2] and scales.metric(rows).show ~= units.time
  if share_a_rate then
    return { rows }
  end
  return groups
end

---The rate that every row has, as the table would show it; else their time.
---@param rows hmem.Row[]
---@return hmem.Metric
function scales.metric(rows)
  local per, common, computing = rows[1].per, { flops = true, bytes = true, items = true }, false
  for _, row in ipairs(rows) do
    computing = computing or (row.flops or 0) >= 2 * (row.bytes or 0)
    for work in pairs(common) do
      if (row[work] or 0) <= 0 then
        common[work] = nil
      end
    end
    if row.per ~= per or not common.items then
      per = nil
    end
  end
  common.flops = computing and common.flops
  for _, work in ipairs { "flops", "bytes", "items" } do
    if common[work] and not per then
      return scales.rate(work)
    end
  end
  local title = ("%s time"):format(rows[1].clock == "wall" and "wall" or "device")
  if per then
    title = title .. " per " .. per
  end
  return {
    title = title .. " (lower is better)",
    of = function(row, nanoseconds)
      if per then
        return nanoseconds / row.items
      end
      return nanoseconds
    end,
    show = units.time,
  }
end

---An axis's value, briefly: 65536 is "64Ki", or "64 KiB" if the axis counts bytes.
---@param name string the axis's
---@param value any
---@return string
function scales.value(name, value)
  if type(value) ~= "number" then
    return tostring(value)
  elseif name:find "bytes" or name == "size" and value >= 1024 and value % 512 == 0 then
    return units.bytes(value)
  elseif value > 8192 and value % 1024 == 0 then
    return (units.bytes(value):gsub(" (%a+)B$", "%1"))
  end
  return ("%.7g"):format(value)
end

---"1.00 ms" is "1 ms" on a tick.
---@param words string
---@return string
local function trim_zeros(words)
  return (words:gsub("^(%d+%.%d-)0*( ?%D*)$", "%1%2"):gsub("^(%d+)%.( ?%D*)$", "%1%2"))
end

---Round values that cover a range, on a logarithmic axis.
---@param low number
---@param high number
---@param show fun(value: number): string
---@return hmem.Scale
function scales.logarithmic(low, high, show)
  local first, last = math.floor(math.log(low, 10)), math.ceil(math.log(high, 10))
  local decades, ticks = math.log(high / low, 10), {}
  local digits = { 1 }
  if decades < 1.5 then
    digits = { 1, 2, 5 }
  elseif decades < 2.5 then
    digits = { 1, 3 }
  end
  for exponent = first, last, math.max(math.ceil(decades / MAX_TICKS), 1) do
    for _, digit in ipairs(digits) do
      local at = digit * 10 ^ exponent
      if at >= low and at <= high then
        table.insert(ticks, { at = at, label = trim_zeros(show(at)) })
      end
    end
  end
  return { title = "", low = low, high = high, log = true, ticks = ticks, show = show }
end

---@param least number
---@return number # the next number that is 1, 2 or 5 times a power of ten
local function round_step(least)
  local power = 10 ^ math.floor(math.log(least, 10))
  for _, digit in ipairs { 1, 2, 5 } do
    if digit * power >= least then
      return digit * power
    end
  end
  return 10 * power
end

---@param metric hmem.Metric
---@param points hmem.Point[]
---@return hmem.Scale
function scales.of_metric(metric, points)
  local low, high, least, most = math.huge, 0, math.huge, 0
  for _, point in ipairs(points) do
    low, high = math.min(low, point.low), math.max(high, point.high)
    least, most = math.min(least, point.y), math.max(most, point.y)
  end
  local scale
  if most > LOG_SPAN * least then
    scale = scales.logarithmic(low / 1.5, high * 1.5, metric.show)
  else
    local step = round_step(high / (MAX_TICKS - 1))
    scale = { low = 0, high = high * 1.05, log = false, show = metric.show }
    scale.ticks = { { at = 0, label = "0" } }
    for i = 1, math.floor(scale.high / step) do
      table.insert(scale.ticks, { at = i * step, label = trim_zeros(metric.show(i * step)) })
    end
  end
  scale.title = metric.title
  return scale
end

---An axis with its ticks at the values that were measured.
---@param name string
---@param points hmem.Point[]
---@return hmem.Scale
function scales.of_axis(name, points)
  local values = lists.unique(lists.map(points, "x"))
  table.sort(values)
  local first, last, middle = values[1], values[#values], values[(#values + 1) // 2]
  -- Use a logarithmic axis if the values grow by factors. Their middle one then lies well below the
  -- mean of the first and the last.
  local log = first > 0 and last >= 4 * first and middle < (first + last) / 2 * 0.85
  local function place(value)
    if log then
      return math.log(value)
    end
    return value + 0.0
  end
  local span = math.max(place(last) - place(first), 1e-9)
  local powers_of_two = lists.filter(values, function(value)
    return log and math.log(value, 2) % 1 == 0
  end)
  if #powers_of_two >= MAX_TICKS then -- they read better than the values between them
    values = powers_of_two
  end
  local ticks, previous = {}, -math.huge
  for _, value in ipairs(values) do
    if place(value) - previous >= span / (MAX_TICKS + 0.5) then
      ticks[#ticks + 1], previous = { at = value, label = scales.value(name, value) }, place(value)
    end
  end
  local low, high = place(first) - span / 25, place(last) + span / 25
  if log then
    low, high = math.exp(low), math.exp(high)
  end
  return { title = name, low = low, high = high, log = log, ticks = ticks }
end

return scales
