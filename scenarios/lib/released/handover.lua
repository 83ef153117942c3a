-- hmem.workloads.handover, for copies of the released `transfers` scenario.
local bundled = require "lib.bundled"
local routes = require "lib.transfer_routes"

local handover = { routes = routes.names, is_in_place = routes.is_in_place }

function handover.new(case, p)
  return (bundled.measurement("transfers", case, p))
end

return handover
