-- What follows any findings that set unverified rows beside verified ones.
local sweep = require "hmem.results.findings.sweep"
local words = require "hmem.results.findings.words"

---@param rows hmem.Row[]
---@return string?
return function(rows)
  local doubtful, any_verified = {}, false
  for _, row in ipairs(rows) do
    any_verified = any_verified or row.verified
    -- A kernel scenario's original is what the others agree with.
    local is_original = row.is_baseline and row.reference == "baseline"
    doubtful[#doubtful + 1] = not row.verified and not is_original and row or nil
  end
  if doubtful[1] and any_verified then
    local names = words.list(sweep.labels(doubtful, sweep.varying(rows), sweep.assignments))
    return words.sentence("Unverified, and perhaps quick because wrong", "", names)
  end
end
