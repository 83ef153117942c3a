-- The comparison that ends a run on several devices: a line for each case, a column for each device.
local lists = require "hmem.base.lists"
local results = require "hmem.results"
local text = require "hmem.base.text"
local units = require "hmem.base.units"

local across = {}

---@param row hmem.Row
---@return integer? index of its device, in a run on several
local function device_of(row)
  return math.tointeger(row.name:match "/device:(%d+)$")
end

---The axes on which each device has just one value, and not the same: a size to suit it.
---@param rows hmem.Row[]
---@return table<string, boolean>
local function own_sizes(rows)
  local values, swept, own = {}, {}, {}
  for _, row in ipairs(rows) do
    for axis, value in pairs(row.params) do
      local key = ("%s/%s"):format(device_of(row), axis)
      values[key] = values[key] or value
      swept[axis] = swept[axis] or values[key] ~= value or type(value) ~= "number"
      own[axis] = own[axis] or value ~= rows[1].params[axis]
    end
  end
  for axis in pairs(own) do
    own[axis] = own[axis] and not swept[axis] or nil
  end
  return own
end

---Time for each unit of declared work, so that rows of different sizes compare.
---@param row hmem.Row
---@return number
local function cost(row)
  local work = row.per and row.items or row.flops or row.bytes or row.items
  return math.max(results.time(row), 1e-9) / (work and work > 0 and work or 1)
end

---@class hmem.Across
---@field omitted table<string, boolean> axes that do not tell the lines apart
---@field lines { row: hmem.Row, cells: table<integer, string> }[] with cells by device index

---A cell has the rate, or else the time, and the ratio to the first device that has the case.
---@param rows hmem.Row[]
---@return hmem.Across
function across.compare(rows)
  local omitted, lines, by_case = own_sizes(rows), {}, {}
  for _, row in ipairs(rows) do
    local shown, key = units.row_rate(row), {}
    for i, axis in ipairs(lists.sorted_keys(row.params)) do
      -- With no rate, only rows of the same size compare.
      key[i] = omitted[axis] and shown ~= "" and "" or tostring(row.params[axis])
    end
    local case = table.concat(key, "\0")
    if not by_case[case] then
      by_case[case] = { row = row, cells = {} }
      lines[#lines + 1] = by_case[case]
    end
    by_case[case].cells[device_of(row) or 0] = ("%s %s"):format(
      shown ~= "" and shown or units.time(results.time(row)),
      text.pad(units.ratio(cost(row) / cost(by_case[case].row)), 8, true)
    )
  end
  for _, row in ipairs(rows) do
    omitted = units.row_rate(row) == "" and {} or omitted
  end
  return { omitted = omitted, lines = lines }
end

return across
