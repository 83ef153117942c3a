-- What a scenario's rows say, in sentences, for the top of a report.
local columns = require "hmem.output.columns"
local lists = require "hmem.base.lists"
local results = require "hmem.results"
local text = require "hmem.base.text"
local units = require "hmem.base.units"

local findings = {}

local MAX_CONTENDERS = 6

---@param low number
---@param high number
---@return string
local function range(low, high)
  return units.factor(low) == units.factor(high) and units.ratio(low)
    or ("%s to %s"):format(units.ratio(low), units.ratio(high))
end

---How each value of the baseline's axes fared against the baseline.
---@param scenario hmem.Description
---@param rows hmem.Row[] of one device
---@return string[]
function findings.against_baseline(scenario, rows)
  local compared, sentences = {}, {}
  for _, row in ipairs(rows) do
    compared[#compared + 1] = row.vs_baseline and row or nil
  end
  local contenders = results.group(compared, function(row)
    local values = {}
    for name in pairs(scenario.baseline or {}) do
      values[name] = row.params[name]
    end
    return columns.assignments(scenario, values)
  end)
  local baseline = columns.assignments(scenario, scenario.baseline or {})
  -- With many, the plots and tables say it better.
  for i, group in ipairs(#contenders <= MAX_CONTENDERS and contenders or {}) do
    local low, high, counts, tally = math.huge, 0, {}, {}
    for _, row in ipairs(group) do
      local ratio, verdict = row.vs_baseline.ratio, row.vs_baseline.verdict
      low, high = math.min(low, ratio), math.max(high, ratio)
      counts[verdict] = (counts[verdict] or 0) + 1
    end
    for _, verdict in ipairs { "faster", "slower", "same", "unclear" } do
      tally[#tally + 1] = counts[verdict] and (group[2] and counts[verdict] .. " " or "") .. verdict
    end
    sentences[i] = ("%s takes %s the time of %s (%s)."):format(
      group.key,
      range(low, high),
      baseline:find "=%*" and "its baseline" or baseline,
      text.join(tally)
    )
  end
  return sentences
end

---@param scenario hmem.Description
---@param rows hmem.Row[] of one device
---@return string?
function findings.best(scenario, rows)
  local best, highest = nil, 0
  for _, row in ipairs(rows) do
    local rate = row.flops_per_second or row.bytes_per_second or row.items_per_second or 0
    if rate > highest and row.verified and units.row_rate(row) ~= "" then
      best, highest = row, rate
    end
  end
  local where = best and columns.assignments(scenario, best.params)
  return best
    and ("The best rate is %s%s%s."):format(
      units.row_rate(best),
      where ~= "" and ", at " .. where or "",
      best.fits_in_cache and ", which fits in the cache" or ""
    )
end

---The rows of each case, by device. A row's time is for one item where it has that.
---@param rows hmem.Row[]
---@return { row: hmem.Row, times: table<string, number> }[]
function findings.by_case(rows)
  local cases = {}
  for i, group in
    ipairs(results.group(rows, function(row)
      return (results.split_name(row.name))
    end))
  do
    cases[i] = { row = group[1], times = {} }
    for _, row in ipairs(group) do
      cases[i].times[row.device] = math.max(row.time_per_item or results.time(row), 1e-6)
    end
  end
  return cases
end

---Ranks devices by the geometric mean of their times, over the cases that all of them have.
---@param rows hmem.Row[]
---@param devices string[]
---@return string?
function findings.across_devices(rows, devices)
  local sums, shared = {}, 0
  for _, case in ipairs(findings.by_case(rows)) do
    if #lists.sorted_keys(case.times) == #devices then
      shared = shared + 1
      for device, time in pairs(case.times) do
        sums[device] = (sums[device] or 0) + math.log(time)
      end
    end
  end
  if shared == 0 or not devices[2] then
    return nil
  end
  local ranked, others = table.move(devices, 1, #devices, 1, {}), {}
  table.sort(ranked, function(a, b)
    return sums[a] < sums[b] or sums[a] == sums[b] and a < b
  end)
  for i = 2, #ranked do
    local ratio = units.ratio(math.exp((sums[ranked[i]] - sums[ranked[1]]) / shared))
    others[#others + 1] = (i <= 4 or i == #ranked) and ("%s %s"):format(ranked[i], ratio) or nil
  end
  return ("%s takes the least time, as a geometric mean over %s. Against it: %s."):format(
    ranked[1],
    shared == 1 and "the one shared case" or shared .. " shared cases",
    text.join(others, "; ")
  )
end

return findings
