-- Where the time of one launch goes, by the timestamps of an empty kernel.
local findings = require "hmem.findings"
local hmem = require "hmem"

local STAMPS, LAUNCHES = { "queued", "submit", "start", "finish" }, 91

---Records the median gap between each timestamp and the one before. Asking for the times waits for
---the launch, so each launch finds the queue empty.
local function record_gaps(case, kernel)
  local gaps = { submit = {}, start = {}, finish = {} }
  for launch = 1, LAUNCHES do
    local times = kernel:launch({ global = 1 }):times()
    for i = 2, #STAMPS do
      gaps[STAMPS[i]][launch] = times[STAMPS[i]] - times[STAMPS[i - 1]]
    end
  end
  for stamp, times in pairs(gaps) do
    case:record("to_" .. stamp, hmem.median(times))
  end
end

return hmem.scenario {
  name = "launch_overhead",
  summary = "an empty kernel's queued, submit, start and finish gaps",
  axes = { { arguments = { 1, 4, 16, min = 0, max = 100 } }, { memory = hmem.memory_kinds } },
  baseline = { memory = "buffer" },
  columns = { { to_submit = "time" }, { to_start = "time" }, { to_finish = "time" } },
  clock = "wall",
  time = 0.4,
  run = function(case, p)
    local dev, arrays, parameters = case.device, {}, { "void" }
    for i = 1, p.arguments do
      arrays[i], parameters[i] = dev:array("int", 64, p.memory):fill(i), "global int *a" .. i
    end
    local defines = { PARAMETERS = table.concat(parameters, ", ") }
    local kernel = dev:program({ file = "empty.cl", defines = defines }):kernel "empty"
    kernel:bind(table.unpack(arrays))
    case:measure {
      items = 1,
      per = "call",
      launch = function()
        kernel:launch { global = 1 }
      end,
      verify = function()
        local times = kernel:launch({ global = 1 }):times()
        local ordered = times.queued <= times.start and times.start <= times.finish
        return ordered, "the launch's timestamps are out of order"
      end,
    }
    record_gaps(case, kernel)
  end,
  findings = function(rows)
    local memory, times = rows[1].params.memory, {}
    for i, row in ipairs(findings.where(rows, { memory = memory })) do
      times[i] = ("%s with %d"):format(hmem.units.time(row.cpu_time), row.params.arguments)
    end
    local sentence = "A launch and the wait for it, by the number of %s arguments: %s."
    return findings.join(
      { sentence:format(memory, table.concat(times, ", ")) },
      findings.effect(rows, "memory", "arguments' memory kind")
    )
  end,
}
