-- hmem.workloads.linked, for copies of the released `pointers` scenario.
local bundled = require "lib.bundled"

local linked = {}

function linked.new(case, p)
  local measurement, finish = bundled.measurement("pointers", case, p)
  local recorded
  return {
    measurement = measurement,
    by_pointers = p.memory:match "^svm" ~= nil or p.memory:match "^usm" ~= nil,
    flatten_time = function()
      recorded = recorded or finish()
      return recorded.flatten
    end,
  }
end

return linked
