-- The columns that the terminal table and Markdown share.
local stats = require "hmem.results.stats"
local text = require "hmem.base.text"
local units = require "hmem.base.units"

local columns = {}

---@class hmem.Column
---@field title string
---@field cell fun(row: hmem.Row): string
---@field value? fun(row: hmem.Row): any what to sort by
---@field width integer enough for any cell that is likely
---@field width_like? fun(row: hmem.Row): integer a better width, for rows like this one
---@field narrower? hmem.Column takes its place where room is short
---@field right? boolean
---@field identifies? boolean it says which case this is, so skips and failures have it too
---@field expendable? integer where room is short, the highest goes first
---@field index? integer of the device, in a comparison of devices

---@param axis { name: string, values?: hmem.Value[] }
---@return hmem.Column
local function axis_column(axis)
  local width = 0
  for _, value in ipairs(axis.values or {}) do
    width = math.max(width, text.width(text.printable(tostring(value))))
  end
  return {
    title = axis.name,
    width = width,
    identifies = true,
    right = type((axis.values or {})[1]) == "number",
    cell = function(row)
      local value = row.params[axis.name]
      return value == nil and "" or tostring(value)
    end,
    value = function(row)
      return row.params[axis.name]
    end,
  }
end

---@param name string
---@param inside? string the row's field that holds it
---@return fun(row: hmem.Row): any
local function field(name, inside)
  return function(row)
    return (inside and (row[inside] or {}) or row)[name]
  end
end

---An interval from too few rounds for a verdict is too wide to be worth showing.
---@param row hmem.Row
---@return number?
local function trusted_low(row)
  local comparison = row.vs_baseline
  return comparison
      and (comparison.rounds or math.huge) >= stats.MIN_ROUNDS
      and comparison.high
      and comparison.low
    or nil
end

---@param scenario hmem.Description
---@param all_axes? boolean also those with one value
---@return hmem.Column[]
function columns.of(scenario, all_axes)
  local list = {}
  local function add(title, width, expendable, value, show)
    local function cell(row)
      return value(row) ~= nil and show(value(row), row) or ""
    end
    list[#list + 1] = {
      title = title,
      width = width,
      right = true,
      expendable = expendable,
      value = value,
      cell = cell,
    }
    return list[#list]
  end
  local sweeps_memory = false
  for _, axis in ipairs(scenario.axes) do
    sweeps_memory = sweeps_memory or axis.name == "memory" and #(axis.values or {}) > 1
    list[#list + 1] = (all_axes or #(axis.values or {}) ~= 1) and axis_column(axis) or nil
  end
  local by_wall = scenario.clock == "wall"
  add("device", 7, by_wall and 4 or nil, field "real_time", units.time)
  add("wall", 7, not by_wall and 4 or nil, field "cpu_time", units.time)
  add("±", 4, 7, field "spread", function(spread, row)
    return row.iterations > 1 and ("%.0f%%"):format(math.min(100 * spread, 999))
  end)
  add("runs", 4, 1, field "iterations", tostring)
  local rate = add("rate", 12, nil, function(row)
    return row.time_per_item or row.flops_per_second or row.bytes_per_second or row.items_per_second
  end, function(_, row)
    return units.row_rate(row)
  end)
  function rate.width_like(row)
    local unit = units.row_rate(row):match " (.*)" or ""
    return math.max(text.width("0.00 " .. unit), text.width "0.00 GB/s")
  end
  for _, figure in ipairs(scenario.columns or {}) do
    add(figure.name, 8, nil, field(figure.name, "figures"), function(value)
      return units.figure(value, figure.format)
    end)
  end
  add("transfer", 8, sweeps_memory and 3 or 6, field "transfer_time", function(time)
    return time > 0 and units.time(time)
  end)
  if next(scenario.baseline or {}) then
    add("ratio", 6, nil, field("ratio", "vs_baseline"), units.ratio)
    local interval = add("99%", 9, 5, trusted_low, function(_, row)
      return units.interval(row.vs_baseline)
    end)
    add("99%", 4, 2, trusted_low, function(low, row)
      local ratio, high = row.vs_baseline.ratio, row.vs_baseline.high
      local reach = math.ceil(100 * (math.max(high / ratio, ratio / low) - 1))
      return reach < 100 and ("±%d%%"):format(reach) or "wide"
    end)
    interval.narrower = table.remove(list)
    add("verdict", 8, nil, function(row)
      return row.is_baseline and "baseline" or row.vs_baseline and row.vs_baseline.verdict
    end, tostring)
    list[#list].right = false
  end
  return list
end

---Such as "memory=buffer, kernel=naive", in the order of the axes.
---@param scenario hmem.Description
---@param values table<string, hmem.Value>
---@return string
function columns.assignments(scenario, values)
  local words = {}
  for _, axis in ipairs(scenario.axes) do
    words[#words + 1] = values[axis.name] ~= nil and ("%s=%s"):format(axis.name, values[axis.name])
      or nil
  end
  return table.concat(words, ", ")
end

---@param scenario hmem.Description
---@return string? sentence what the ratios are
function columns.ratio_legend(scenario)
  local baseline =
    columns.assignments(scenario, scenario.baseline or {}):gsub("([^ ]+)=%*", "the baseline %1")
  return baseline ~= ""
      and ("ratio is %s time over that of %s"):format(scenario.clock or "device", baseline)
    or nil
end

---Such as "pack 12 µs, gap 1.5 µs, multiply 310 µs".
---@param row hmem.Row
---@return string?
function columns.chain(row)
  local words = {}
  for i, command in ipairs(row.chain or {}) do
    if i > 1 then
      words[#words + 1] = (command.gap < 0 and "overlap " or "gap ")
        .. units.time(math.abs(command.gap))
    end
    words[#words + 1] = text.printable(command.name) .. " " .. units.time(command.time)
  end
  return words[1] and table.concat(words, ", ")
end

---Such as "multiply: 32 registers, 0 B spilled, ...".
---@param used hmem.Resources
---@return string
function columns.resources(used)
  local words = { used.registers and used.registers .. " registers" }
  for _, space in ipairs { "spill", "private", "local", "constant" } do
    local bytes = used[space .. "_bytes"]
    words[#words + 1] = bytes and ("%s %s"):format(space, units.bytes(bytes))
  end
  words[#words + 1] = ("groups up to %d"):format(used.max_group)
  words[#words + 1] = used.occupancy
    and ("occupancy %.0f%% (limited by %s)"):format(100 * used.occupancy, used.limited_by)
  return ("%s: %s"):format(used.kernel, table.concat(words, ", "))
end

return columns
