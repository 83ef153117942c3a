local evidence = require "hmem.results.findings.evidence"
local sweep = require "hmem.results.findings.sweep"

---Copies of the rows, compared as if the scenario had another baseline. Use it to hold every other
---axis still, so that a difference is not blamed on the wrong one.
---@param rows hmem.Row[]
---@param baseline table<string, hmem.Value> axis values
---@return hmem.Row[] # without the settings that lack that baseline
return function(rows, baseline)
  local axes, copies = {}, {}
  for axis in pairs(baseline) do
    axes[#axes + 1] = axis
  end
  for _, setting in ipairs(sweep.settings(rows, axes)) do
    local base = sweep.where(setting, baseline)[1]
    for _, row in ipairs(base and setting or {}) do
      local copy = {}
      for field, value in pairs(row) do
        copy[field] = value
      end
      copy.is_baseline, copy.vs_baseline = row == base or nil, nil
      if row ~= base then
        local versus = evidence.compare(row, base)
        copy.vs_baseline = versus or { ratio = evidence.time(row) / evidence.time(base) }
        copy.vs_baseline.baseline = base.name
      end
      copies[#copies + 1] = copy
    end
  end
  return copies
end
