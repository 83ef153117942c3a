-- A process that builds programs for the tuner's worker, only so that the driver's cache has them.
local core = require "hmem.core"
local devices = require "hmem.device"

local builder = {}

---Says "ready" once the device is open, and again after each build.
---@param job hmem.Job
---@param emit fun(record: hmem.Record)
---@param channel hmem.Channel
function builder.work(job, emit, channel)
  -- Opening the device as the runner does would calibrate it, and a builder must launch nothing.
  local device = devices.open(devices.select(job.options.device --[[@as integer]])[1])
  emit { kind = "ready" }
  while true do
    local requests = channel:receive(1000)
    if not requests then
      return
    end
    for _, request in ipairs(requests) do
      local started = core.now()
      local program <close> =
        core.build_program(device, request.code, request.options, request.form)
      emit { kind = "ready", seconds = core.now() - started, built = program ~= nil }
    end
  end
end

return builder
