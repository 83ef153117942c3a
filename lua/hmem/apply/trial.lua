-- One run of the application, with the changes or without them.
local Spool = require "hmem.capture.spool"
local application = require "hmem.capture.application"
local files = require "hmem.base.files"
local profile = require "hmem.capture.profile"

local trial = {}

---Writes the file that src/capture/plan.c reads. A launch gets the first change that holds for it.
---@param path string
---@param changes hmem.Change[]
function trial.write_plan(path, changes)
  files.replace(path, function(write)
    for _, change in ipairs(changes) do
      local fields = {
        change.kernel.program,
        change.kernel.name,
        change.device.name,
        change.conditions ~= "" and " " .. change.conditions .. " " or "",
        change.global,
        change.group,
        change.scratch,
        change.file or "",
        change.options,
      }
      write(table.concat(fields, "\0") .. "\0")
    end
  end)
end

---@class hmem.ApplyTrial: hmem.ApplicationRun
---@field time integer the wall time, less the builds that only hmem caused
---@field extra_build_time integer those
---@field launches table<string, integer> by program and kernel name
---@field launches_by_name table<string, integer>
---@field replaced table<integer, integer> by change
---@field refusals table<integer, integer> the driver's error, by change
---@field notes string[]

---@param counts table<any, integer>
---@param key any
---@param count integer
local function add(counts, key, count)
  counts[key] = (counts[key] or 0) + count
end

---@param command string[]
---@param plan? string the file; without it, the application runs as it is
---@return hmem.ApplyTrial
function trial.run(command, plan)
  local spool <close> = Spool.create()
  local run = application.run(command, { spool = spool.path, plan = plan }, true) --[[@as hmem.ApplyTrial]]
  local processes = spool:processes()
  run.launches, run.launches_by_name, run.replaced, run.refusals = {}, {}, {}, {}
  for _, process in ipairs(processes) do
    for _, kernel in ipairs(process.records.kernel) do
      add(run.launches, kernel.program .. kernel.name, process.tallies[kernel.tally].count)
      add(run.launches_by_name, kernel.name, process.tallies[kernel.tally].count)
    end
    for _, change in ipairs(process.records.change) do
      add(run.replaced, change.index, process.tallies[change.tally].count)
      for _, failure in ipairs(process.records.failure) do
        run.refusals[change.index] = failure.tally == change.tally and -failure.error
          or run.refusals[change.index]
      end
    end
  end
  run.extra_build_time = Spool.time_in(processes, function(span)
    return span.library == "hmem" or run.uncached[span.library]
  end)
  run.time = math.max(run.to - run.from - run.extra_build_time, 1)
  run.notes = profile.cache_notes(run, processes)
  return run
end

return trial
