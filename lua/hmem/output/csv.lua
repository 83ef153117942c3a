-- CSV as in RFC 4180: a line for each case and each candidate of a search, with times in nanoseconds.
local leaderboard = require "hmem.output.leaderboard"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"

local ROW_FIELDS = {
  "verified",
  "iterations",
  "real_time",
  "cpu_time",
  "time_unit",
  "clock",
  "spread",
  "bytes_per_second",
  "flops_per_second",
  "items_per_second",
  "time_per_item",
  "transfer_time",
  "compile_time",
}

---@param value any
---@return string
local function cell(value)
  if type(value) ~= "string" then
    return value == nil and "" or (tostring(value):gsub(",", "."))
  end
  -- A spreadsheet would run these as formulas; the apostrophe keeps them text.
  local safe = text.valid_utf8(value):gsub("^[=+%-@\t\r]", "'%0")
  return safe:find '[",\r\n]' and '"' .. safe:gsub('"', '""') .. '"' or safe
end

---@param cases { case: table, status: string }[]
---@param field string
---@param first string[] names that come first, in this order
---@return string[]
local function keys_of(cases, field, first)
  local found, keys = {}, {}
  for _, entry in ipairs(cases) do
    for key in pairs(entry.case[field] or {}) do
      found[key] = true
    end
  end
  for _, key in ipairs(first) do
    keys[#keys + 1], found[key] = found[key] and key or nil, nil
  end
  return table.move(lists.sorted_keys(found), 1, #lists.sorted_keys(found), #keys + 1, keys)
end

---@param document hmem.Results
---@return string
return function(document)
  local cases, axes = {}, {}
  for _, list in ipairs { "benchmarks", "skipped", "failed" } do
    for _, case in ipairs(document[list]) do
      cases[#cases + 1] = { case = case, status = list == "benchmarks" and "measured" or list }
    end
  end
  for _, search in ipairs(document.problems or {}) do
    local candidates = leaderboard.cases(search)
    table.move(candidates, 1, #candidates, #cases + 1, cases)
  end
  for _, scenario in ipairs(document.context.scenarios) do
    for _, axis in ipairs(scenario.axes) do
      axes[#axes + 1] = axis.name
    end
  end
  -- A column is a title and the field of a case that it shows, perhaps inside another.
  local columns, taken = {}, { status = true, notes = true }
  local function add(keys, inside, position)
    for i, key in ipairs(keys) do
      local title = taken[key] and inside .. "." .. key or key
      taken[title] = true
      table.insert(
        columns,
        position and position + i or #columns + 1,
        { title = title, key = key, inside = inside }
      )
    end
  end
  add { "name", "scenario", "device" }
  add(ROW_FIELDS)
  add({ "ratio", "low", "high", "verdict" }, "vs_baseline")
  add { "reason" }
  for _, key in ipairs { "reference", "tolerance", "clock_mhz", "energy", "power" } do
    for _, row in ipairs(document.benchmarks) do
      add { row[key] and not taken[key] and key or nil }
    end
  end
  add(keys_of(cases, "params", axes), "params", 3)
  for _, field in ipairs { "set", "figures", "tuning" } do
    add(keys_of(cases, field, {}), field)
  end

  local titles = {}
  for i, column in ipairs(columns) do
    titles[i] = cell(column.title)
  end
  local lines = { table.concat(titles, ",") .. ",status,notes" }
  for _, entry in ipairs(cases) do
    local cells, case = {}, entry.case
    for i, column in ipairs(columns) do
      cells[i] = cell((column.inside and (case[column.inside] or {}) or case)[column.key])
    end
    lines[#lines + 1] = ("%s,%s,%s"):format(
      table.concat(cells, ","),
      entry.status,
      cell(table.concat(case.notes or {}, "; "))
    )
  end
  return table.concat(lines, "\r\n") .. "\r\n"
end
