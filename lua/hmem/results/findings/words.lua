-- The phrases that findings are made of, so that each figure is worded one way.
local evidence = require "hmem.results.findings.evidence"
local units = require "hmem.base.units"

local words = {}

-- A longer list ends with the count of the rest.
local MOST_LISTED = 4
-- From this factor on, a percentage would mislead: it is not the same upward and downward.
local LARGE = 1.5

---Such as "a, b and c".
---@param items string[]
---@param conjunction? string
---@return string
function words.list(items, conjunction)
  local shown = table.move(items, 1, math.min(#items, MOST_LISTED), 1, {})
  if #items > MOST_LISTED then
    shown[MOST_LISTED] = #items - MOST_LISTED + 1 .. " more"
  end
  local last = table.remove(shown)
  return shown[1] and ("%s %s %s"):format(table.concat(shown, ", "), conjunction or "and", last)
    or last
end

---Such as "1 setting" or "3 settings".
---@param count integer
---@param noun string
---@return string
function words.count(count, noun)
  return ("%d %s%s"):format(count, noun, count == 1 and "" or "s")
end

---A bound such as "0.4%", "12%" or "2.50×". A percentage is rounded up, so that it stays a bound.
---@param factor number at least 1
---@return string
function words.bound(factor)
  local percent = 100 * (factor - 1) - 1e-9
  return factor >= LARGE and units.ratio(factor)
    or percent > 2 and ("%d%%"):format(math.ceil(percent))
    or ("%.1f%%"):format(math.max(math.ceil(10 * percent), 1) / 10)
end

---Such as "3.06 TB/s ±0.2%", or a time for a row that states no work.
---@param row hmem.Row
---@return string? # nil for a row with no interval
function words.rate(row)
  local factor, rate = evidence.uncertainty(row), units.row_rate(row)
  return factor
    and (factor < LARGE and "%s ±%s" or "%s (within %s)"):format(
      rate ~= "" and rate or units.time(evidence.time(row)),
      words.bound(factor)
    )
end

---Such as " (unverified)": what a reader must know before trusting a row's rate.
---@param row hmem.Row
---@return string
function words.caveats(row)
  local caveats = {}
  caveats[#caveats + 1] = row.verified == false and "unverified" or nil
  caveats[#caveats + 1] = row.near_launch_floor and "near the launch floor" or nil
  -- The wall clock also times transfers and the host, which no cache of the device speeds up.
  local cached = row.fits_in_cache
    and row.clock ~= "wall"
    and select(2, units.shown_rate(row)) == "B"
  caveats[#caveats + 1] = cached and "fits in the cache" or nil
  return caveats[1] and (" (%s)"):format(table.concat(caveats, ", ")) or ""
end

---Such as "1.30× as long as buffer (1.25–1.36)". A verdict that the interval hides is added.
---@param versus hmem.Comparison
---@param middle? string what follows the ratio
---@return string
function words.ratio(versus, middle)
  return ("%s%s (%s%s)"):format(
    units.ratio(versus.ratio),
    middle and " " .. middle or "",
    units.interval(versus),
    evidence.is_clear(versus) and "" or ", " .. versus.verdict
  )
end

---Such as "naive has too few samples for an interval".
---@param names string[]
---@return string
function words.too_few(names)
  return ("%s %s too few samples for an interval"):format(
    words.list(names),
    names[2] and "have" or "has"
  )
end

---The whole body of a finding that has nothing to rest on.
words.NO_EVIDENCE = "too few samples to tell; raise --time or --samples"

---Such as "Topic (setting): body."
---@param topic string
---@param setting string may be empty
---@param body string
---@return string
function words.sentence(topic, setting, body)
  return ("%s%s: %s."):format(topic, setting ~= "" and (" (%s)"):format(setting) or "", body)
end

return words
