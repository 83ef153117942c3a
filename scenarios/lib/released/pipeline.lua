-- hmem.workloads.pipeline, for copies of the released scenario.
local bundled = require "lib.bundled"

local pipeline = {}

function pipeline.new(case, p)
  return (bundled.measurement("pipeline", case, p))
end

return pipeline
