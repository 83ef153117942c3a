-- Using a bundled scenario from another script, such as one that times its work beside a peer's.
local hmem = require "hmem"

local bundled = {}

---@type table<string, hmem.Scenario>
local loaded = {}

---@param name string
---@return hmem.Scenario
function bundled.scenario(name)
  loaded[name] = loaded[name] or dofile(hmem.beside(("../%s.lua"):format(name)))
  return loaded[name]
end

---Runs a scenario's `run` as far as its case:measure, and returns what that was given.
---@param name string
---@param case hmem.Case
---@param p table a value for each of its axes
---@return hmem.Measurement
---@return fun(): table<string, hmem.Value> finish runs the rest, and returns what it records
function bundled.measurement(name, case, p)
  local recorded, stand_in = {}, {}
  stand_in.device, stand_in.set = case.device, case.set
  for _, method in ipairs { "skip", "note", "tuned" } do
    stand_in[method] = function(_, ...)
      return case[method](case, ...)
    end
  end
  function stand_in.record(_, figure, value)
    recorded[figure] = value
  end
  function stand_in.measure(_, measurement)
    return coroutine.yield(measurement)
  end
  local thread = coroutine.create(bundled.scenario(name).run)
  local function resume(...)
    local ok, result = coroutine.resume(thread, ...)
    if not ok then
      error(result, 0)
    end
    return result
  end
  return resume(stand_in, p), function()
    resume {}
    return recorded
  end
end

return bundled
