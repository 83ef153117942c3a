-- Whether an axis matters at all, in one sentence.
local against = require "hmem.results.findings.against"
local evidence = require "hmem.results.findings.evidence"
local sweep = require "hmem.results.findings.sweep"
local validate = require "hmem.base.validate"
local words = require "hmem.results.findings.words"

---@alias hmem.Contrast { row: hmem.Row, baseline: hmem.Row, versus: hmem.Comparison }

---Among many comparisons, one will exclude a ratio of 1 by chance. So a difference counts here
---only if its whole interval lies beyond the margin.
---@param versus hmem.Comparison
---@return boolean
local function matters(versus)
  return math.max(versus.low, 1 / versus.high) > 1 + (versus.margin or 0)
end

---@param contrasts hmem.Contrast[]
---@param measure fun(versus: hmem.Comparison): number
---@return hmem.Contrast
local function greatest(contrasts, measure)
  local best = contrasts[1]
  for _, contrast in ipairs(contrasts) do
    best = measure(contrast.versus) > measure(best.versus) and contrast or best
  end
  return best
end

---@param contrasts hmem.Contrast[]
---@return string # such as "4%"
local function bound_of(contrasts)
  return words.bound(evidence.bound(greatest(contrasts, evidence.bound).versus))
end

---The largest loss and the largest gain, where there are both.
---@param clear hmem.Contrast[]
---@param rows hmem.Row[]
---@return string
local function extremes(clear, rows)
  local clauses = {}
  for _, sign in ipairs { 1, -1 } do
    local extreme = greatest(clear, function(versus)
      return sign * versus.ratio
    end)
    if sign * (extreme.versus.ratio - 1) > 0 then
      local axes = sweep.varying { extreme.baseline, extreme.row }
      local setting = sweep.label(extreme.row, sweep.varying(rows, axes))
      clauses[#clauses + 1] = ("%s takes %s%s"):format(
        sweep.label(extreme.row, axes),
        words.ratio(extreme.versus, "as long as " .. sweep.label(extreme.baseline, axes)),
        setting ~= "" and " at " .. setting or ""
      )
    end
  end
  return (#clear > #clauses and "at the extreme, " or "") .. table.concat(clauses, ", and ")
end

---The rows, each compared with the one that differs from it only on this axis. A user's --baseline
---may have paired rows that differ in something else, for which the axis must not be blamed.
---@param rows hmem.Row[]
---@param axis string
---@return hmem.Row[]
local function along(rows, axis)
  local base = rows[1]
  for _, row in ipairs(rows) do
    base = row.is_baseline and not base.is_baseline and row or base
  end
  return base and against(rows, { [axis] = base.params[axis] }) or {}
end

---Such as "The memory kind does not matter: the times are within 1.0% in all 16 comparisons."
---@param rows hmem.Row[]
---@param axis string
---@param subject? string the axis in words, such as "memory kind"
---@return string[]
return function(rows, axis, subject)
  validate.type(axis, "string", "the axis")
  validate.type(subject, "string|nil", "the subject")
  subject, rows = subject or axis, along(rows, axis)
  local clear, close, noisy, unmeasured, all_same = {}, {}, {}, 0, true
  for _, compared in ipairs(sweep.comparisons(rows)) do
    for _, row in ipairs(compared) do
      local versus = evidence.versus_baseline(row)
      if versus then
        local list = matters(versus) and clear
          or evidence.bound(versus) <= evidence.NOISY and close
          or noisy
        list[#list + 1] = { row = row, baseline = compared.baseline, versus = versus }
        all_same = all_same and versus.verdict == "same"
      else
        unmeasured = unmeasured + 1
      end
    end
  end
  local total = #clear + #close + #noisy
  if total == 0 then
    local topic = ("Whether the %s matters"):format(subject)
    return { unmeasured > 0 and words.sentence(topic, "", words.NO_EVIDENCE) or nil }
  end
  local function share(count)
    return total == 1 and "the one comparison"
      or ("%s %d comparisons"):format(count == total and "all" or count .. " of", total)
  end
  local topic = clear[1] and ("The %s matters in %s"):format(subject, share(#clear))
    or all_same and ("The %s does not matter"):format(subject)
    or #noisy == 0 and ("The %s makes little or no difference"):format(subject)
    or ("The %s makes no clear difference"):format(subject)
  local clauses = { clear[1] and extremes(clear, rows) }
  clauses[#clauses + 1] = close[1]
    and ("the times are within %s in %s"):format(bound_of(close), share(#close))
  clauses[#clauses + 1] = noisy[1]
    and ("noise could hide up to %s in %s"):format(bound_of(noisy), share(#noisy))
  clauses[#clauses + 1] = unmeasured > 0 and ("%d more had too few samples"):format(unmeasured)
    or nil
  return { words.sentence(topic, "", table.concat(clauses, "; ")) }
end
