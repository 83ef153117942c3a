-- hmem.workloads.histogram, for copies of the released scenario.
local bundled = require "lib.bundled"

local histogram = { default = require("lib.histogram_samples").default }

function histogram.new(case, p)
  local work = bundled.measurement("histogram", case, p)
  local samples, counts = work.inputs[1], work.outputs[1]
  return { samples = samples, counts = counts, launch = work.launch, verify = work.verify }
end

return histogram
