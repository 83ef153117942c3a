-- The findings of a scenario that has none of its own. Only a baseline says which rows do the same
-- work, so with no baseline nothing is called a winner.
local evidence = require "hmem.results.findings.evidence"
local fastest = require "hmem.results.findings.fastest"
local sweep = require "hmem.results.findings.sweep"
local units = require "hmem.base.units"
local words = require "hmem.results.findings.words"

---@param rows hmem.Row[]
---@return string[] # the axes on which any row differs from its baseline
local function compared_axes(rows)
  local wanted, axes = {}, {}
  for _, compared in ipairs(sweep.comparisons(rows)) do
    for _, axis in ipairs(sweep.compared_axes(compared)) do
      wanted[axis] = true
    end
  end
  for _, axis in ipairs(sweep.varying(rows)) do
    axes[#axes + 1] = wanted[axis] and axis or nil
  end
  return axes
end

---@param row hmem.Row
---@return string unit of the rate that the table shows, with no prefix; empty if it shows none
---@return number speed in that unit, or else the reciprocal of the time
local function shown_speed(row)
  local value, unit = units.shown_rate(row)
  return unit or "", value and not row.per and value or 1 / evidence.time(row)
end

---The range of the rates, among the rows that show the same unit as the first.
---@param rows hmem.Row[]
---@return string
local function range(rows)
  local usable, left_out = evidence.split(rows)
  if not usable[1] then
    return words.sentence("Speed", "", words.NO_EVIDENCE)
  end
  local unit, slowest, quickest = shown_speed(usable[1]), usable[1], usable[1]
  for _, row in ipairs(usable) do
    local own_unit, speed = shown_speed(row)
    if own_unit == unit then
      slowest = speed < select(2, shown_speed(slowest)) and row or slowest
      quickest = speed > select(2, shown_speed(quickest)) and row or quickest
    end
  end
  local axes = sweep.varying(rows)
  local function describe(row)
    local where = axes[1] and " at " .. sweep.assignments(row, axes) or ""
    return words.rate(row) .. where .. words.caveats(row)
  end
  local ends = { describe(slowest), describe(quickest) }
  local is_time = unit == "" or quickest.per ~= nil
  local body = slowest == quickest and ends[1]
    or ("from %s to %s"):format(ends[is_time and 2 or 1], ends[is_time and 1 or 2])
  local rest = left_out[1]
    and "; " .. words.too_few(sweep.labels(left_out, axes, sweep.assignments))
  return words.sentence(is_time and "Time" or "Speed", "", body .. (rest or ""))
end

---@param rows hmem.Row[]
---@return string[]
return function(rows)
  local axes = compared_axes(rows)
  if not axes[1] then
    return { rows[1] and range(rows) }
  end
  return fastest(rows, axes, { topic = "Fastest", label = sweep.assignments })
end
