-- The row that a measured case becomes: its figures, and the doubts that go with them.
local checks = require "hmem.run.check"
local devices = require "hmem.device"
local errors = require "hmem.base.errors"
local json = require "hmem.base.json"
local resources = require "hmem.program.resources"
local results = require "hmem.results"
local stats = require "hmem.stats"

---A reason to read a row with care. output/doubts.lua puts it in words.
---@alias hmem.Doubt { code: string, [string]: any }

---@class hmem.Row docs/results.md describes each field
---@field name string
---@field scenario string
---@field device string
---@field params table<string, hmem.Value>
---@field verified boolean
---@field iterations integer
---@field real_time number
---@field cpu_time number
---@field clock "device"|"wall"
---@field bytes_per_second? number
---@field flops_per_second? number
---@field notes string[]
---@field doubts? hmem.Doubt[]
---@field figures table<string, hmem.Value>
---@field vs_baseline? hmem.Comparison
---@field [string] any

---The median time of each command of a short chain, and of the gap before it.
---@param chains table[][]
---@return table[]?
local function summarise_chain(chains)
  local summary = {}
  for i, command in ipairs(chains[1] or {}) do
    local times, gaps = {}, {}
    for j, chain in ipairs(chains) do
      if #chain ~= #chains[1] or chain[i].name ~= command.name then
        return nil
      end
      times[j] = chain[i].finish - chain[i].start
      gaps[j] = 0
      if i > 1 then
        gaps[j] = chain[i].start - chain[i - 1].finish
      end
    end
    summary[i] = { name = command.name, time = stats.median(times), gap = stats.median(gaps) }
  end
  return summary[1] and summary
end

---@param rounds number[][]
---@return number[]? medians nil if there is one round, or a round with no sample
local function round_times(rounds)
  local medians = {}
  for i, times in ipairs(rounds) do
    if not times[1] then
      return nil
    end
    medians[i] = stats.median(times)
  end
  return medians[2] and medians
end

-- An empty kernel always takes under half this long. A slower row cannot be near the launch floor,
-- so the floor need not be measured for it.
local FLOOR_BOUND_NS = 300e3

---@param trial hmem.Trial
---@param row hmem.Row
---@param time number
local function add_doubts(trial, row, time)
  local session, case = trial.session, trial.case
  local cached = trial.working_set > 0 and trial.working_set <= devices.cache_bytes(session.device)
  local has_timestamps = trial.runs[1].device ~= nil
  row.fits_in_cache = cached and not session.cold
  row.near_launch_floor = has_timestamps
    and time < FLOOR_BOUND_NS
    and time < 2 * session.probes:floor(row.clock)
  row.implausible = checks.is_too_fast(row, time * 1e-9, session.device) or nil
  if not row.verified then
    case:doubt(trial.doubt)
  end
  if trial.checks.unguarded then
    case:doubt { code = "unguarded", reason = trial.checks.unguarded }
  end
  if trial.dropped > 0 then
    case:doubt { code = "dropped_samples" }
  end
  if trial.runs_once then
    case:doubt { code = "one_run" }
  elseif trial:is_in_parts() then
    local code = trial.checked_whole and "sampled_in_parts" or "only_in_parts"
    case:doubt {
      code = code,
      part = trial.work.part,
      items = math.tointeger(row.items),
      unit = row.per or "item",
    }
  end
  if row.clock == "device" and not has_timestamps then
    case:doubt { code = "no_timestamps" }
  end
  for _, field in ipairs { "implausible", "throttled", "fits_in_cache", "near_launch_floor", "tuned" } do
    if row[field] then
      case:doubt { code = field }
    end
  end
  row.doubts = case.doubts
end

---@param trial hmem.Trial one that is open, and has been sampled
---@return hmem.Row
return function(trial)
  if not trial.runs[1] then
    errors.runtime("all %d samples had impossible timestamps", trial.dropped)
  end
  local session, measurement = trial.session, trial.measurement --[[@as hmem.Measurement]]
  local on_device, on_wall, transfers = {}, {}, {}
  for i, run in ipairs(trial.runs) do
    on_device[i], on_wall[i], transfers[i] = run.device or run.wall, run.wall, run.transfer
  end
  local row = session:identify(trial.planned)
  row.run_name, row.run_type, row.repetitions, row.threads = row.name, "iteration", 1, 1
  row.verified, row.clock = trial.verified, session.scenario.clock
  row.cold, row.dirty = session.cold, session.dirty
  row.reference, row.checks = measurement.reference, trial.checks
  row.iterations, row.warmup, row.dropped, row.allocations =
    #trial.runs, trial.warmup, trial.dropped, trial.allocations
  row.real_time, row.cpu_time, row.time_unit = stats.median(on_device), stats.median(on_wall), "ns"
  row.samples, row.wall_samples = on_device, on_wall
  row.round_times = round_times(trial.rounds)
  row.spread = stats.spread(trial:times())
  row.control_time = trial.controls[1] and stats.median(trial.controls)
  row.working_set, row.chain = trial.working_set, summarise_chain(trial.chains)
  row.compile_time = math.floor(trial.seconds.compile * 1e9)
  row.transfers, row.timed_transfer_time = trial.transfers, stats.median(transfers)
  row.transfer_time = trial.transfers.upload and trial.transfers.upload.time
  local time = math.max(results.time(row), 1)
  for _, work in ipairs { "bytes", "flops", "items" } do
    row[work] = measurement[work]
    row[work .. "_per_second"] = measurement[work] and measurement[work] / time * 1e9
  end
  if trial.energy then
    row.energy, row.power = trial.energy.joules, trial.energy.watts
  end
  row.per, row.time_per_item = measurement.per, measurement.per and time / measurement.items
  row.notes, row.figures, row.tuning =
    trial.case.notes, json.object(trial.case.figures), trial.case.tuning
  if session.options.resources then
    row.resources = resources.of_timed(trial.case.scope)
  end
  row.tuned = trial.case.tuned_values
  session.sensors:add_clock(row, trial.clocks)
  add_doubts(trial, row, time)
  return row
end
