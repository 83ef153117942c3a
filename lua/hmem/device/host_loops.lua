-- Work on every element of an array that would be too slow in Lua. The C is in src/scenarios/.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local validate = require "hmem.base.validate"

local host_loops = { touch = core.touch_pages }

host_loops.linked_nodes = {
  bytes = core.node_bytes,
  link = core.link_nodes,
  flatten = core.flatten_nodes,
  walk = core.walk_nodes,
}

---Counts value v in element v + 1 of a new host array of ulong.
---@param samples hmem.Array of integers
---@param bins integer
---@return hmem.Array? counts
---@return string? why a sample lies outside the bins
function host_loops.tally(samples, bins)
  core.check_array(samples)
  validate.type(bins, "integer", "the number of bins")
  local counts = samples.device:array("ulong", bins, "host")
  local ok, problem = errors.try(core.tally, samples, counts)
  if ok then
    return counts
  end
  counts:close()
  if problem.kind ~= "input" then
    errors.rethrow(problem)
  end
  return nil, problem.cause
end

return host_loops
