-- Numbers as people read them: three significant digits and a unit.
local units = {}

---@param value number
---@return string
local function digits(value)
  local size = math.abs(value)
  if size >= 99.95 then
    return ("%.0f"):format(value)
  elseif size >= 9.995 then
    return ("%.1f"):format(value)
  end
  return ("%.2f"):format(value)
end

---@param value number
---@param step number
---@param names string[]
---@return string
local function scaled(value, step, names)
  local index = 1
  while math.abs(value) >= step - 0.5 and names[index + 1] do
    value, index = value / step, index + 1
  end
  if step == 1024 and value % 1 == 0 then
    return ("%.0f %s"):format(value, names[index])
  end
  return digits(value) .. " " .. names[index]
end

---@param nanoseconds number
---@return string
function units.time(nanoseconds)
  return scaled(nanoseconds, 1000, { "ns", "µs", "ms", "s" })
end

---@param joules number
---@return string
function units.energy(joules)
  return scaled(joules * 1e6, 1000, { "µJ", "mJ", "J", "kJ" })
end

---@param bytes number
---@return string
function units.bytes(bytes)
  return scaled(bytes, 1024, { "B", "KiB", "MiB", "GiB", "TiB" })
end

---@param per_second number
---@param unit string such as "B" or "FLOP"
---@return string
function units.rate(per_second, unit)
  local names = {}
  for i, prefix in ipairs { "", "k", "M", "G", "T", "P" } do
    names[i] = prefix .. unit .. "/s"
  end
  return scaled(per_second, 1000, names)
end

---@param ratio number
---@return string
function units.factor(ratio)
  if ratio < 0.0995 then
    return ("%.2g"):format(ratio)
  end
  return digits(ratio)
end

---@param ratio number
---@return string
function units.ratio(ratio)
  return units.factor(ratio) .. "×"
end

---A ratio with as many digits as it takes to show that it is not 1.
---@param ratio number
---@return string
local function distinct_from_one(ratio)
  local shown = units.factor(ratio)
  for decimals = 3, 6 do
    if tonumber(shown) == 1 then
      shown = ("%." .. decimals .. "f"):format(ratio)
    end
  end
  return shown
end

---@param comparison? { low?: number, high?: number }
---@return string # such as "1.004–1.06": an interval that leaves out 1 never seems to hold it
function units.interval(comparison)
  if not (comparison and comparison.low and comparison.high) then
    return ""
  end
  local show = units.factor
  if comparison.low > 1 or comparison.high < 1 then
    show = distinct_from_one
  end
  return ("%s–%s"):format(show(comparison.low), show(comparison.high))
end

---The rate that best describes a row. Two rows' rates compare only if their units are the same.
---@param row hmem.Row
---@return number? value a second, or nanoseconds for a row with `per`
---@return string? unit "FLOP", "B", "item", or "/" and the row's `per`
---@return "flops"|"bytes"|"items"|nil work the field that it counts
function units.shown_rate(row)
  if row.per then
    return row.time_per_item, "/" .. row.per, "items"
  end
  -- Under two flops a byte, memory is the limit on any device.
  if row.flops_per_second and row.flops_per_second >= 2 * (row.bytes_per_second or 0) then
    return row.flops_per_second, "FLOP", "flops"
  elseif row.bytes_per_second then
    return row.bytes_per_second, "B", "bytes"
  elseif row.items_per_second then
    return row.items_per_second, "item", "items"
  end
end

---@param row hmem.Row
---@return string
function units.row_rate(row)
  local value, unit = units.shown_rate(row)
  if not value or not unit then
    return ""
  elseif row.per then
    return units.time(value) .. unit
  end
  return units.rate(value, unit)
end

---A recorded figure, by a column's format: "time" (ns), "bytes", "ratio" or one of string.format's.
---@param value? hmem.Value
---@param format string
---@return string
function units.figure(value, format)
  if value == nil then
    return ""
  elseif type(value) ~= "number" then
    return tostring(value)
  elseif format == "time" or format == "bytes" or format == "ratio" then
    return units[format](value)
  end
  local ok, shown = pcall(string.format, format, value)
  if ok then
    return shown
  end
  return tostring(value)
end

return units
