-- Every test ends by checking that it left no object alive.
local busted = require "busted"
local core = require "hmem.core"
local support = require "tests.support"

local function collect()
  support.device():finish()
  repeat -- a finalizer can free what another was holding
    local before = core.live_objects()
    collectgarbage()
    collectgarbage()
  until core.live_objects() == before
  local cached = 0
  for _ in pairs(core.device_owned(support.device())) do
    cached = cached + 1
  end
  return core.live_objects() - cached
end

-- A program that an earlier file still holds would look like a leak when the cache evicts it.
busted.subscribe({ "file", "start" }, function()
  local cache = core.device_owned(support.device())
  for key, program in pairs(cache) do
    program:close()
    cache[key] = nil
  end
  return nil, true
end)

local alive
busted.before_each(function()
  alive = collect()
end)
busted.after_each(function()
  local left = collect() - alive
  assert(left <= 0, left .. " objects were left alive")
end)

busted.subscribe({ "exit" }, function()
  support.remove_temporary_files()
  return nil, true
end)

return true
