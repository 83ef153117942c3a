-- Gives each kernel its scenario, or the reason why it has none.
local caches = require "hmem.capture.caches"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local sources = require "hmem.capture.sources"
local supervisor = require "hmem.process.supervisor"
local units = require "hmem.base.units"

local replays = {}

-- By the words of src/capture.
local OBSTACLES = {
  limit = "its snapshot needs at least {needed} of the limit of {limit}; raise --limit, or choose kernels with --kernel",
  disk = "the disk was full, or `ulimit -f` too low, for its snapshot of at least {needed}",
  device = "its memory could not be read back from the device",
  waiting = "at its launches a command waits for the host, as for a user event, so a snapshot would have stalled the application",
  callback = "it is launched from an event callback, where a snapshot may not wait",
  pointers = "its data holds SVM or USM pointers, which would point nowhere in a replay",
  system_pointer = "an argument points into memory of unknown extent, as with system SVM",
  released = "the application released one of its arguments before the launch",
  unset = "an argument was set by a call that hmem does not follow",
}

local MAX_STEM = 100

---@class hmem.Replay
---@field scenario? string
---@field captured? table
---@field reason? string

---@param site hmem.Site
---@param choices hmem.CaptureChoices
---@return string
local function why_no_snapshot(site, choices)
  if choices.profile_only then
    return "--profile-only takes no snapshots"
  elseif choices.kernel[1] and not lists.find(choices.kernel, site.name) then
    return "--kernel does not name it"
  end
  local figures = {
    limit = units.bytes(choices.limit),
    needed = units.bytes(site.obstacle and site.obstacle.needed or 0),
  }
  return sources.obstacle(site.process, site.program)
    or site.obstacle and OBSTACLES[site.obstacle.obstacle]:gsub("{(%a+)}", figures)
    or choices.launch and choices.launch > site.totals.count and ("it has no launch %d"):format(
      choices.launch
    )
    or "its launches had no work-items, or the application ended before one was saved"
end

---@param name string
---@param taken table<string, boolean> in lower case, as some file systems ignore it
---@return string
local function new_stem(name, taken)
  local base = name:gsub("[^%w_]", "_"):sub(1, MAX_STEM)
  local stem, number = base, 1
  while taken[stem:lower()] do
    number = number + 1
    stem = base .. "-" .. number
  end
  taken[stem:lower()] = true
  return stem
end

---Writes the kernel's source twice: one to edit, and one to compare with.
---@param directory string
---@param site hmem.Site
---@param stem string
---@return hmem.ReplayOrder
local function prepare(directory, site, stem)
  local program, device = sources.program(site.process, site.program), ""
  files.make_directories(directory .. "/" .. stem)
  for _, name in ipairs { stem, stem .. "/original" } do
    files.replace(("%s/%s%s"):format(directory, name, program.extension), program.code)
  end
  for _, record in ipairs(site.process.records.device) do
    device = record.tally == site.snapshot.device and record.name or device
  end
  return {
    stem = stem,
    name = site.name,
    program = site.program,
    extension = program.extension,
    defines = program.defines,
    options = program.options,
    device = device,
    folder = site.process.folder,
    snapshot = site.snapshot,
  }
end

---@param directory string
---@param stem string
local function remove_files(directory, stem)
  for _, pattern in ipairs { "/*", "", ".cl", ".spv", ".lua" } do
    for _, path in ipairs(paths.glob(directory, stem .. pattern)) do
      os.remove(path)
    end
  end
end

---@param directory string
---@param orders hmem.ReplayOrder[]
---@return hmem.Replay[] # one for each order
local function carry_out(directory, orders)
  local outcomes = {}
  while #outcomes < #orders do
    local job = {
      task = "hmem.capture.worker",
      options = {},
      writes_files = true,
      directory = directory,
      orders = table.move(orders, #outcomes + 1, #orders, 1, {}),
    }
    local status, message = supervisor.run(job, function(record)
      outcomes[#outcomes + 1] = record.kind == "replay" and record or nil
    end, true)
    -- A crash is charged to the kernel in hand, and an interrupt to all that are left.
    for i = #outcomes + 1, math.min(status == 130 and #orders or #outcomes + 1, #orders) do
      outcomes[i] = { reason = "its scenario was not written: " .. (message or "the worker ended") }
    end
  end
  return outcomes
end

---@param folder hmem.CaptureDirectory
---@param sites hmem.Site[]
---@param choices hmem.CaptureChoices
---@return table<hmem.Site, hmem.Replay>
function replays.write(folder, sites, choices)
  local directory = folder.draft
  local outcomes, orders, ordered, taken = {}, {}, {}, {}
  local usual_times = caches.worth_testing(sites)
  for _, site in ipairs(sites) do
    local stem = site.snapshot and new_stem(site.name, taken)
    if stem then
      local ok, result = errors.try(prepare, directory, site, stem)
      if ok then
        result.usual_time = usual_times[site]
        orders[#orders + 1], ordered[#orders + 1] = result, site
      else
        outcomes[site] = { reason = result.cause }
        remove_files(directory, stem)
      end
    else
      outcomes[site] = { reason = why_no_snapshot(site, choices) }
    end
  end
  for i, outcome in ipairs(carry_out(directory, orders)) do
    outcomes[ordered[i]], outcome.scenario = outcome, outcome.captured and orders[i].stem .. ".lua"
    if outcome.reason then
      remove_files(directory, orders[i].stem)
    end
  end
  return outcomes
end

return replays
