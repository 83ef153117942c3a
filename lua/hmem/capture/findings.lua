-- The patterns in a profile that have a known cure, each with the experiment that tells what the cure
-- is worth. docs/capture.md has each rule.
local text = require "hmem.base.text"
local units = require "hmem.base.units"

local findings = {}

-- Nanoseconds.
local SHORT_LAUNCH, LEAST_TRANSFERS, LEAST_BUILDS = 200e3, 1e6, 50e6

---@class hmem.ProfileFinding
---@field id string
---@field text string
---@field time integer the most that curing it could save

---@param profile hmem.Profile
---@param time number
---@return number
local function share_of_run(profile, time)
  return math.min(time / profile.program_time, 1)
end

---@param profile hmem.Profile
---@param time number
---@return string
local function with_share(profile, time)
  local percent = 100 * share_of_run(profile, time)
  return ("%s (%s of the run)"):format(
    units.time(time),
    percent < 1 and "under 1%" or ("%.0f%%"):format(percent)
  )
end

---By a finding's id. Each gives its sentence and the time that a cure could save, if it applies.
---@type table<string, fun(profile: hmem.Profile): string?, number?>
local rules = {}

function rules.launch_bound(profile)
  local names, count, busy, round_trip = {}, 0, 0, 0
  for _, kernel in ipairs(profile.kernels) do
    local each = kernel.device_time / math.max(kernel.timed_launches, 1)
    if each <= SHORT_LAUNCH and kernel.waited_launches >= kernel.launches / 2 then
      names[#names + 1], count = kernel.name, count + kernel.waited_launches
      busy, round_trip = busy + each * kernel.waited_launches, round_trip + kernel.round_trip_time
    end
  end
  if count < 50 or round_trip < 1.25 * busy or round_trip < profile.time_spent.kernels / 10 then
    return nil
  end
  return (
    "%d launches of %s were each waited for. One takes %s on the device and %s with its wait, so %s"
    .. " went on launching and waiting. `hmem launch_overhead` tells what a launch costs without the"
    .. " wait, and `hmem million_steps` what folding steps into one launch is worth."
  ):format(
    count,
    names[4] and #names .. " kernels" or text.join(names),
    units.time(busy / count),
    units.time(round_trip / count),
    with_share(profile, round_trip - busy)
  ),
    round_trip - busy
end

function rules.transfer_bound(profile)
  local up, down, kernels =
    profile.transfers.upload, profile.transfers.download, profile.time_spent.kernels
  if up.time + down.time <= math.max(kernels, LEAST_TRANSFERS) then
    return nil
  end
  return (
    "Uploading %s and downloading %s took %s, and the kernels %s. `hmem transfers` tells what another"
    .. " kind of memory is worth, and `hmem pipeline` what overlapping transfers with kernels is."
  ):format(
    units.bytes(up.bytes),
    units.bytes(down.bytes),
    with_share(profile, up.time + down.time),
    units.time(kernels)
  ),
    up.time + down.time
end

function rules.repeated_upload(profile)
  local transfers = profile.transfers
  local repeated, up = transfers.repeated_upload, transfers.upload
  local work = profile.time_spent.kernels + up.time + transfers.download.time
  if
    repeated.count < 3
    or repeated.bytes < math.max(up.bytes / 10, 1 << 20)
    or repeated.time < work / 50
  then
    return nil
  end
  return (
    "%d of %d uploads sent bytes that had been uploaded before: %s, in %s. Keep that data on the"
    .. " device. `hmem transfers` tells what an upload costs, and `hmem end_to_end` what is left of a"
    .. " round trip with each kind of memory."
  ):format(
    repeated.count,
    up.count,
    units.bytes(repeated.bytes),
    with_share(profile, repeated.time)
  ),
    repeated.time
end

function rules.build_bound(profile)
  local time, kernels = profile.time_spent.builds, profile.time_spent.kernels
  if time < math.max(kernels, LEAST_BUILDS) or share_of_run(profile, time) < 0.3 then
    return nil
  end
  return (
    "Building programs took %s, and the kernels %s. Run `hmem capture --profile-only` again, now that"
    .. " the driver's cache is warm: the time that remains is the most that building each program"
    .. " once, or keeping its binary, can save."
  ):format(with_share(profile, time), units.time(kernels)),
    time
end

-- How many times as fast the drop-in has been, from the least to the most: docs/clblast.md.
local LEAST_DROP_IN_SPEED, MOST_DROP_IN_SPEED = 2.2, 23

function rules.clblast_gemm(profile)
  local time = 0
  for _, kernel in ipairs(profile.kernels) do
    local form = kernel.name:gsub("Direct", ""):gsub("[NT][NT]$", "")
    if form == "Xgemm" or form == "XgemmStridedBatched" then
      time = time + kernel.device_time
    end
  end
  if time == 0 or time < profile.time_spent.kernels / 20 then
    return nil
  end
  local most = time * (1 - 1 / MOST_DROP_IN_SPEED)
  return (
    "CLBlast's GEMM took %s. With LD_PRELOAD=libhmem_clblast.so, hmem serves its float and double"
    .. " calls on an NVIDIA GPU or a CPU. For square floats that has been %g to %g times as fast, which"
    .. " here would save %s to %s."
  ):format(
    with_share(profile, time),
    LEAST_DROP_IN_SPEED,
    MOST_DROP_IN_SPEED,
    units.time(time * (1 - 1 / LEAST_DROP_IN_SPEED)),
    units.time(most)
  ),
    most
end

local ORDER = { "launch_bound", "transfer_bound", "repeated_upload", "build_bound", "clblast_gemm" }

---@param profile hmem.Profile
---@return hmem.ProfileFinding[]
function findings.of(profile)
  local found = {}
  for _, id in ipairs(ORDER) do
    local sentence, time = rules[id](profile)
    if sentence and time then
      table.insert(found, { id = id, text = sentence, time = math.floor(time) })
    end
  end
  return found
end

return findings
