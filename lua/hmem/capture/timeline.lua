-- The application's commands, builds and snapshots as a trace.
local Spool = require "hmem.capture.spool"
local Trace = require "hmem.output.trace"

---What each tally counts, as a trace names it.
---@param process hmem.ProcessRecord
---@return table<integer, { name: string, activity: string }>
---@return integer count of the commands
local function labels_of(process)
  local labels, count = {}, 0
  for _, record in ipairs(process.records.kernel) do
    labels[record.tally] = { name = record.name, activity = "kernel" }
  end
  for _, record in ipairs(process.records.total) do
    if record.name ~= "repeated_upload" then -- Those are among the uploads too.
      labels[record.tally] = { name = record.name, activity = record.name }
    end
  end
  for id in pairs(labels) do
    count = count + process.tallies[id].timed
  end
  return labels, count
end

---@param run hmem.ApplicationRun
---@param processes hmem.ProcessRecord[]
---@return string
return function(run, processes)
  local trace = Trace.new()
  trace:add { kind = "start", at = run.from / 1e9 }
  trace:host_span("application", "host", run.from / 1e9, run.to / 1e9)
  for index, process in ipairs(processes) do
    for _, span in ipairs(process.records.span) do
      trace:host_span(span.activity, "host", span.from / 1e9, span.to / 1e9)
    end
    local labels, missing = labels_of(process)
    local all = Spool.commands(process)
    for _, device in ipairs(process.records.device) do
      local commands = {}
      for _, command in ipairs(all) do
        local label = command.device == device.tally and labels[command.tally]
        if label then
          command.name, command.activity = label.name, label.activity
          commands[#commands + 1], missing = command, missing - 1
        end
      end
      trace:commands {
        device = device.name,
        index = index .. ":" .. device.tally,
        commands = commands,
        dropped = 0,
      }
    end
    trace.dropped = trace.dropped + math.max(missing, 0)
  end
  return trace:render()
end
