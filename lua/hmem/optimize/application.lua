-- hmem.optimize for a program: captures it, searches each costly kernel, and confirms the winners.
local StandardInput = require "hmem.apply.standard_input"
local binaries = require "hmem.capture.binaries"
local capture = require "hmem.capture"
local changes_of = require "hmem.optimize.changes"
local confirm = require "hmem.optimize.confirm"
local core = require "hmem.core"
local document = require "hmem.optimize.document"
local files = require "hmem.base.files"
local json = require "hmem.base.json"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local search_targets = require "hmem.optimize.targets"

local application = {}

-- Launches with less of the kernels' time than this are not worth a search.
local LEAST_SHARE = 0.01
-- Starting the threads of a staged transfer pays from this size.
application.STAGED_BYTES = 16 << 20
-- Pinning their memory pays once the program moves this much.
local STAGED_TOTAL_BYTES = 128 << 20

---@param kernel hmem.ProfiledKernel
---@param directory string
---@param total integer the time of all kernels
---@return hmem.SizeTarget[] # the costliest first
local function targets_of(kernel, directory, total)
  local targets = {}
  for _, size in ipairs(kernel.sizes) do
    if size.scenario and size.device_time >= LEAST_SHARE * total then
      table.insert(targets, {
        script = paths.join(directory, size.scenario),
        device = size.captured.device,
        -- A kernel with little time still needs some, as a build takes as long for any kernel.
        weight = math.sqrt(size.device_time + 1),
        family = kernel.program .. kernel.name,
        varying = { arguments = size.varying, sizes = size.varying_sizes },
        size = size,
        outcomes = {},
      })
    end
  end
  return lists.sort_by(targets, lists.descending "weight")
end

---@param kernel hmem.ProfiledKernel
---@param targets hmem.SizeTarget[]
---@param share number
---@return hmem.OptimizedKernel
local function entry_of(kernel, targets, share)
  local outcomes = {}
  for _, target in ipairs(targets) do
    outcomes[#outcomes + 1] = target.outcomes[1]
  end
  local entry = document.kernel(kernel.name, share, outcomes)
  entry.scenario = kernel.scenario
  if not targets[1] and (kernel.scenario or share < LEAST_SHARE) then
    document.leave_alone(entry, "minor")
  elseif not targets[1] then
    document.leave_alone(entry, "not_captured", kernel.reason)
  end
  return entry
end

---@param profile hmem.Profile
---@return table? settings
local function staging_for(profile)
  local moved = profile.transfers.upload.bytes + profile.transfers.download.bytes
  if moved >= STAGED_TOTAL_BYTES and profile.devices[1] then
    return { staging = application.STAGED_BYTES, staging_device = profile.devices[1].name }
  end
end

---@param report hmem.Optimization
---@param targets hmem.SizeTarget[][] of each kernel
local function write_files(report, targets)
  for i, entry in ipairs(report.kernels) do
    -- Patches for two sizes of one kernel would conflict, so only the costliest size's is written.
    for _, target in ipairs(entry.changes[1] and targets[i] or {}) do
      local outcome = target.outcomes[1]
      if outcome and outcome.edited then
        report.diff = report.diff .. document.patch(outcome, paths.base(outcome.file))
        break
      end
    end
  end
  files.replace(report.directory .. "/changes.diff", report.diff)
  files.replace(report.directory .. "/optimize.json", json.encode(report, true) .. "\n")
end

---@param command string[]
---@param options hmem.OptimizeChoices
---@return hmem.Optimization
function application.optimize(command, options)
  local input <close> = StandardInput.open()
  binaries.limit_builds() -- now, so that no timed run has to build one again
  options.observe { kind = "stage", stage = "capturing" }
  local profile, path =
    capture(command, { output = options.output, streams = input:next(), observe = options.observe })
  if profile.interrupted or profile.status == 130 then
    core.raise("cancelled", "interrupted")
  end
  local report = document.new()
  report.status, report.time_spent = profile.status, profile.time_spent
  if not path or profile.status ~= 0 then
    return report
  end
  local directory, targets, all = paths.directory(path), {}, {}
  local total = lists.sum(profile.kernels, "device_time")
  for i, kernel in ipairs(profile.kernels) do
    targets[i] = targets_of(kernel, assert(core.real_path(directory)), total)
    lists.append(all, targets[i])
  end
  options.observe { kind = "stage", stage = "searching", count = #all }
  search_targets(all, options)

  local contenders = {}
  for i, kernel in ipairs(profile.kernels) do
    local entry = entry_of(kernel, targets[i], kernel.device_time / math.max(total, 1))
    report.kernels[i] = entry
    if entry.changes[1] then
      local changes = changes_of(directory, kernel, targets[i], options.tolerance)
      table.insert(contenders, { program = kernel.program, entry = entry, changes = changes })
    end
  end
  report.directory, report.interrupted = directory, core.cancelled() or nil
  confirm {
    directory = directory,
    command = command,
    options = options,
    report = report,
    contenders = contenders,
    settings = staging_for(profile),
    input = input,
  }
  write_files(report, targets)
  return report
end

return application
