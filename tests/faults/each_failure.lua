-- Runs each workload again and again, failing its first call, then its second, and so on. Every
-- failure must give an error that names it, and leave nothing behind.
--
--     starved each_failure.lua opencl|c|lua [MOST [MOST_OF_A_SLOW_WORKLOAD]]
--
-- A workload with more calls than MOST has that many of them failed, evenly spread.
local core = require "hmem.core"
local layer = assert(package.loadlib(os.getenv "OPENCL_LAYERS" or "", "luaopen_layer"))()
local workloads = require "tests.faults.workloads"

local target, most, most_if_slow = ...
local allocator = _G.allocator
local injector = target == "opencl" and layer or allocator

local CL_OUT_OF_RESOURCES, CL_OUT_OF_HOST_MEMORY = -5, -6
-- Each failure comes once, and then lasts. Its last part is the layer's status, or asks the
-- allocator to count Lua's allocations too.
local MANNERS = {
  opencl = { { false, CL_OUT_OF_RESOURCES }, { true, CL_OUT_OF_HOST_MEMORY } },
  c = { { false, false }, { true, false } },
  lua = { { false, true }, { true, true } },
}

-- hmem goes on without these: an optional hint, and one platform among several.
local DISPENSABLE = { clGetExtensionFunctionAddressForPlatform = true, clGetDeviceIDs = true }

local function holdings()
  workloads.settle()
  repeat
    local before = core.live_objects()
    collectgarbage()
  until core.live_objects() == before
  return ("%d objects, %d blocks and %d OpenCL references"):format(
    core.live_objects(),
    allocator.blocks(),
    layer.references() or 0
  )
end

local function attempt(workload, place, manner)
  collectgarbage "stop" -- a finalizer has nobody to report to
  injector.fail(place, manner[1], manner[2])
  local ok, message = pcall(workload.run)
  local count, failed = injector.stop()
  collectgarbage "restart"
  return count, failed, not ok and tostring(message) or nil
end

local function is_explained(failed, lasting, message)
  if target ~= "opencl" then -- an allocation is tried again after a collection
    return not message or message:find "not enough %a* ?memory"
  elseif not message then
    return DISPENSABLE[failed] or failed == "clSVMAlloc"
  end
  return message:find(lasting and "cl%u%w+ failed" or failed .. " failed")
    or message:find "the driver has no cl"
    or (DISPENSABLE[failed] and message:find "cannot migrate")
end

if target == "opencl" and not layer.references() then
  return print "the OpenCL loader has no layers"
end
local total, tried, names = 0, 0, {}
for _, workload in ipairs(workloads.list) do
  workload.run()
  local before = holdings()
  for _, manner in ipairs(MANNERS[target]) do
    local count = attempt(workload, 0, manner)
    local tries = math.min(count, tonumber(workload.slow and most_if_slow or most) or count)
    for try = 1, tries do
      local place = try * count // tries
      local _, failed, message = attempt(workload, place, manner)
      local where = ("%s, call %d (%s)"):format(workload.name, place, failed)
      if failed and not is_explained(failed, manner[1], message) or (message and not failed) then
        error(("%s: %s"):format(where, message or "there was no error"), 0)
      end
      local after = holdings()
      assert(after == before, ("%s: %s became %s"):format(where, before, after))
      names[failed or ""] = true
    end
    total, tried = total + count, tried + tries
  end
  workload.run()
end
workloads.remove_files()
names[""] = nil
print(table.concat(require("hmem.base.lists").sorted_keys(names), " "))
print(("%d of %d failures tried"):format(tried, total))
