-- hmem.workloads.triad, for copies of the released scenario.
local bundled = require "lib.bundled"

local triad = { SCALE = 3 }

function triad.new(case, p)
  local work = bundled.measurement("triad", case, p)
  local b, c = table.unpack(work.inputs)
  return { a = work.outputs[1], b = b, c = c, launch = work.launch, verify = work.verify }
end

return triad
