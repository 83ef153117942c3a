-- The columns that the terminal table, Markdown and the page share.
local results = require "hmem.results"
local stats = require "hmem.stats"
local text = require "hmem.base.text"
local units = require "hmem.base.units"

local columns = {}

---@class hmem.Column
---@field title string
---@field cell fun(row: hmem.Row): string
---@field value? fun(row: hmem.Row): any what to sort by
---@field width integer enough for any cell that is likely
---@field unit_width? integer enough for any unit that is likely
---@field unit? fun(row: hmem.Row): string? cells sort by this first, where their units may differ in kind
---@field narrower? hmem.Column takes its place where room is short
---@field right? boolean
---@field identifies? boolean it says which case this is, so skips and failures have it too
---@field expendable? integer where room is short, the highest goes first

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
  ---@param title string
  ---@param width integer in the terminal
  ---@param expendable? integer where room is short the highest is dropped first, and nil never
  ---@param value fun(row: hmem.Row): any nil for an empty cell
  ---@param show fun(value: any, row: hmem.Row): string|false
  ---@return hmem.Column
  local function add(title, width, expendable, value, show)
    local function cell(row)
      local own = value(row)
      return own ~= nil and show(own, row) or ""
    end
    list[#list + 1] = {
      title = title,
      width = width,
      right = true,
      unit_width = show == units.time and 2 or nil,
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
  add("device", 7, by_wall and 4 or nil, function(row)
    -- Where there are no timestamps, `real_time` only repeats the wall time.
    return (row.clock ~= "wall" or row.real_time ~= row.cpu_time) and row.real_time or nil
  end, units.time)
  add("wall", 7, not by_wall and 4 or nil, field "cpu_time", units.time)
  add("±", 4, 7, field "spread", function(spread, row)
    return row.iterations > 1 and ("%.0f%%"):format(math.min(100 * spread, 999))
  end)
  add("runs", 4, 1, field "iterations", tostring)
  local rate = add("rate", 9, nil, units.shown_rate, function(_, row)
    return units.row_rate(row)
  end)
  function rate.unit(row)
    return (select(2, units.shown_rate(row)))
  end
  add("energy", 7, nil, field "energy", units.energy)
  for _, figure in ipairs(scenario.columns or {}) do
    add(figure.name, 8, nil, field(figure.name, "figures"), function(value)
      return units.figure(value, figure.format)
    end)
  end
  add("transfer", 8, sweeps_memory and 3 or 6, function(row)
    return (row.transfer_time or 0) > 0 and row.transfer_time or nil
  end, units.time)
  if next(scenario.baseline or {}) then
    add("ratio", 6, nil, field("ratio", "vs_baseline"), units.ratio)
    local interval = add("99%", 9, 5, trusted_low, function(_, row)
      return units.interval(row.vs_baseline)
    end)
    add("99%", 5, 2, trusted_low, function(low, row)
      local ratio, high = row.vs_baseline.ratio, row.vs_baseline.high
      local reach = 100 * (math.max(high / ratio, ratio / low) - 1)
      -- Spread both ways, a lopsided interval would take in 1 and so contradict its verdict.
      local is_lopsided = (low > 1 or high < 1) and math.max(ratio, 1 / ratio) < 1 + reach / 100
      return is_lopsided and reach > 2 and "wide"
        or reach <= 0.9 and ("±%.1f%%"):format(math.ceil(10 * reach) / 10)
        or reach <= 99 and ("±%d%%"):format(math.ceil(reach))
        or "wide"
    end)
    interval.narrower = table.remove(list)
    add("verdict", 8, nil, function(row)
      return row.is_baseline and "baseline" or row.vs_baseline and row.vs_baseline.verdict
    end, function(verdict, row)
      local bound = row.vs_baseline and row.vs_baseline.bound
      return bound and ("%s, %s"):format(verdict, bound) or verdict
    end)
    list[#list].right = false
  end
  return list
end

---The columns that say which case a line of a comparison of devices is.
---@param scenario hmem.Description
---@param comparison hmem.DeviceComparison
---@return hmem.Column[]
function columns.of_shared_cases(scenario, comparison)
  local list = {}
  for _, column in ipairs(columns.of(scenario)) do
    list[#list + 1] = column.identifies and not comparison.own_axes[column.title] and column or nil
  end
  return list
end

---A device's rate, or else its time, in a comparison of devices.
---@param row? hmem.Row
---@return string
function columns.speed(row)
  local rate = row and units.row_rate(row) or ""
  return row and rate == "" and units.time(results.time(row)) or rate
end

---What would settle the rows' unclear verdicts: the least --time that is enough for half of them.
---@param rows hmem.Row[]
---@return string?
function columns.settling(rows)
  local times, others = {}, 0
  for _, row in ipairs(rows) do
    local versus = row.vs_baseline or {}
    times[#times + 1] = versus.settle_time
    others = others + (versus.verdict == "unclear" and not versus.settle_time and 1 or 0)
  end
  table.sort(times)
  local half, all = times[(#times + 1) // 2], times[#times]
  if not half then
    return nil
  elseif others > 0 then
    local share = "--time %g would probably settle %d of %d unclear verdicts"
    return share:format(half, half == all and #times or (#times + 1) // 2, #times + others)
  elseif half == all then
    local what = times[2] and ("%d unclear verdicts"):format(#times) or "the unclear verdict"
    return ("--time %g would probably settle %s"):format(all, what)
  end
  local sentence = "--time %g would probably settle half of %d unclear verdicts, and --time %g all"
  return sentence:format(half, #times, all)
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
---@param rows? hmem.Row[] those of merged files may have another clock or baseline than the first
---@return string? sentence what the ratios are
function columns.ratio_legend(scenario, rows)
  local baseline =
    columns.assignments(scenario, scenario.baseline or {}):gsub("([^ ]+)=%*", "the baseline %1")
  local clock = rows and rows[1] and rows[1].clock or scenario.clock or "device" ---@type string
  for _, row in ipairs(rows or {}) do
    clock = (row.clock or clock) == clock and clock or "device or wall"
    for axis, value in pairs(row.is_baseline and scenario.baseline or {}) do
      baseline = value ~= "*" and row.params[axis] ~= value and "each row's baseline" or baseline
    end
  end
  return baseline ~= "" and ("ratio is %s time over that of %s"):format(clock, baseline) or nil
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
