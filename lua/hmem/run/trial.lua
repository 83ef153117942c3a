-- One case under measurement: opening, checking and sampling it, and the row that results.
local cases = require "hmem.run.case"
local core = require "hmem.core"
local devices = require "hmem.device"
local errors = require "hmem.base.errors"
local json = require "hmem.base.json"
local programs = require "hmem.program"
local resources = require "hmem.program.resources"
local stats = require "hmem.results.stats"

---@class hmem.Run one timed call of `launch`, in nanoseconds
---@field wall integer
---@field device integer|false|nil false if its timestamps are impossible, nil if there are none
---@field transfer integer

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
---@field notes string[]
---@field figures table<string, hmem.Value>
---@field vs_baseline? hmem.Comparison
---@field [string] any

---@class hmem.Trial
---@field session hmem.Session
---@field planned hmem.PlannedCase
---@field case hmem.Case
---@field measurement? hmem.Measurement while it is open
---@field runs hmem.Run[] the samples
---@field rounds number[] each round's median, by the scenario's clock
---@field controls number[] the control kernel's time before each sample
---@field chains table[][]
---@field dropped integer
---@field allocations integer how many openings have been sampled
---@field untouched? boolean this opening has not run yet
---@field unsampled? boolean this opening has given no sample yet
---@field seconds { open: number, run: number, verify: number, compile: number, wait: number }
---@field working_set integer
---@field transfers table
---@field verified? boolean
---@field doubt? string why it is not verified
---@field warmup integer
---@field row? hmem.Row
---@field problem? hmem.Problem why it has no row
---@field planned_warmup integer
---@field planned_samples integer
---@field planned_rounds integer
local Trial = {}
Trial.__index = Trial

-- The first run may include a driver's compilation. Past this long, that no longer matters.
local LONG_RUN_SECONDS = 5
local MAX_CHAINS = 15

---@param session hmem.Session
---@param planned hmem.PlannedCase
---@return hmem.Trial
function Trial.new(session, planned)
  return setmetatable({
    session = session,
    planned = planned,
    case = cases.new(session, planned),
    runs = {},
    rounds = {},
    controls = {},
    chains = {},
    dropped = 0,
    allocations = 0,
    warmup = 0,
    seconds = { open = 0, run = 0, verify = 0, compile = 0, wait = 0 },
  }, Trial)
end

function Trial:open()
  local device = self.session.device
  local started, compiled, allocated =
    core.now(), programs.compile_seconds, core.allocated_bytes(device)
  self.measurement = cases.open(self.case)
  device:finish()
  local compiling = programs.compile_seconds - compiled
  self.seconds.compile = self.seconds.compile + compiling
  self.seconds.open = core.now() - started - compiling
  self.working_set = core.allocated_bytes(device) - allocated
  self.untouched, self.unsampled = true, true
  self.session:span(compiling > 0 and "compile and set up" or "set up", started)
end

function Trial:close()
  self.measurement = nil
  cases.close(self.case)
end

---@param cold? boolean evict the caches first
---@return hmem.Run
function Trial:run(cold)
  local device, measurement = self.session.device, self.measurement --[[@as hmem.Measurement]]
  local launch = measurement.launch
  errors.stop_if_cancelled()
  local _ <close> = cases.enter(self.case)
  if measurement.reset then
    measurement.reset()
  end
  if cold then
    device:finish()
    self.session.probes:evict()
  end
  self.untouched = false
  core.begin_sample(device)
  launch()
  local wall, on_device, transfer = core.end_sample(device)
  return { wall = wall, device = on_device, transfer = transfer }
end

function Trial:verify()
  local verify, started = self.measurement.verify, core.now()
  self.doubt = self.doubt or not verify and "the scenario has no `verify`" or nil
  if verify then
    local _ <close> = cases.enter(self.case)
    local right, why, outcome = verify()
    if right == nil and outcome == "undecided" then
      self.doubt = self.doubt or tostring(why)
    elseif right ~= true then
      local unexplained = right and "verify must return true, or false and why"
        or "verify gave no reason"
      error("wrong result: " .. tostring(not right and why or unexplained), 0)
    end
  end
  self.verified = not self.doubt
  self.seconds.verify = core.now() - started
  self.session:span("verify", started)
end

---Reals become NaN; integers get a pattern that is neither 0 nor -1.
---@param array hmem.Array
local function poison(array)
  local scalar = array.element.scalar
  local integer = scalar and scalar ~= "half" and scalar ~= "float" and scalar ~= "double"
  local wide = array.bytes % 4 == 0
  local alias <close> = array:as(wide and "uint" or "uchar")
  alias:fill((integer and 0xa5a5a5a5 or 0xffffffff) & (wide and 0xffffffff or 0xff))
end

---@param later table
---@param earlier table
---@return table
local function transferred(later, earlier)
  return {
    count = later.count - earlier.count,
    bytes = later.bytes - earlier.bytes,
    time = later.time - earlier.time,
  }
end

---Opens the case, and checks one run of it.
---@return hmem.Run
function Trial:check()
  local device = self.session.device
  local before = device:transfers()
  self:open()
  self.session.forecast:veto(self.planned.params, self.measurement)
  for _, output in ipairs(self.measurement.outputs or {}) do
    poison(output)
  end
  local started = core.now()
  local run = self:run()
  self.seconds.run = core.now() - started
  local between = device:transfers()
  self:verify()
  self.transfers = {
    upload = transferred(between.upload, before.upload),
    download = transferred(device:transfers().download, between.download),
  }
  return run
end

---Checks the case and finds what a sample costs. A run that uses up the budget is the only sample.
function Trial:calibrate()
  local options, budget = self.session.options, self.session.budget
  local run = self:check()
  local reusable = not options.samples and not options.warmup and not options.cold
  if self.seconds.run < math.max(budget, LONG_RUN_SECONDS) and options.warmup ~= 0 then
    local started = core.now()
    run = self:run(options.cold)
    self.seconds.run, self.warmup = core.now() - started, 1
  end
  if reusable and self.seconds.run > budget / 2 and self:keep(run) then
    self.rounds[1], self.warmup = self:time_of(run), 0
  end
end

---A run's time by the scenario's clock.
---@param run hmem.Run
---@return number
function Trial:time_of(run)
  return math.max(self.session.scenario.clock == "device" and run.device or run.wall, 1)
end

---@param run hmem.Run
---@return boolean
function Trial:keep(run)
  if run.device == false then
    self.dropped = self.dropped + 1
    return false
  end
  table.insert(self.runs, run)
  self.allocations, self.unsampled = self.allocations + (self.unsampled and 1 or 0), false
  if #self.chains < MAX_CHAINS then
    self.chains[#self.chains + 1] = core.sample_chain(self.session.device)
  end
  return true
end

---A case that affords only a few samples has long ones, of which a moment's calm says nothing.
---@return number? nanoseconds of the control kernel
function Trial:await_calm()
  local session, started = self.session, core.now()
  if not session.contention or (self.planned_samples or math.huge) < stats.MIN_ROUNDS then
    return nil
  end
  local control = session.contention:await_calm(started + session.patience - self.seconds.wait)
  self.seconds.wait = self.seconds.wait + core.now() - started
  return control
end

---@param round integer
---@param count integer
function Trial:sample_round(round, count)
  local times, started = {}, core.now()
  for _ = 1, count do
    self.controls[#self.controls + 1] = self:await_calm()
    local run = self:run(self.session.options.cold)
    times[#times + 1] = self:keep(run) and self:time_of(run) or nil
  end
  self.rounds[round] = times[1] and stats.median(times)
  self.session:span("sample", started)
end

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
      gaps[j] = i > 1 and chain[i].start - chain[i - 1].finish or 0
    end
    summary[i] = { name = command.name, time = stats.median(times), gap = stats.median(gaps) }
  end
  return summary[1] and summary
end

-- No launch floor is anywhere near this, so slower rows need no probe.
local FLOOR_BOUND_NS = 300e3

---@param row hmem.Row
---@param time number
function Trial:add_caveats(row, time)
  local session, case = self.session, self.case
  local cached = self.working_set > 0 and self.working_set <= devices.cache_bytes(session.device)
  row.fits_in_cache = cached and not session.options.cold
  row.near_launch_floor = self.runs[1].device ~= nil
    and time < FLOOR_BOUND_NS
    and time < 2 * session.probes:floor(row.clock)
  if not row.verified then
    case:note("unverified: " .. self.doubt)
  end
  if row.fits_in_cache then
    case:note "the working set fits in the device's cache; --cold evicts it before each sample"
  end
  if row.near_launch_floor then
    case:note "near the launch floor: under twice the time of an empty kernel"
  end
  if self.runs[1].device == nil and row.clock == "device" then
    case:note "timestamps do not cover the work, so the device time is the wall time"
  end
  if row.tuned then
    case:note "with the values that `hmem tune` found; the row's `tuning` lists them"
  end
  if self.dropped > 0 then
    case:note "samples with impossible timestamps were dropped; the row's `dropped` counts them"
  end
end

---@return hmem.Row
function Trial:summarise()
  if not self.runs[1] then
    errors.runtime("all %d samples had impossible timestamps", self.dropped)
  end
  local session, measurement = self.session, self.measurement --[[@as hmem.Measurement]]
  local on_device, on_wall, transfers = {}, {}, {}
  for i, run in ipairs(self.runs) do
    on_device[i], on_wall[i], transfers[i] = run.device or run.wall, run.wall, run.transfer
  end
  local row = session:identify(self.planned)
  row.run_name, row.run_type, row.repetitions, row.threads = row.name, "iteration", 1, 1
  row.verified, row.clock, row.cold = self.verified, session.scenario.clock, session.options.cold
  row.reference = measurement.reference
  row.iterations, row.warmup, row.dropped, row.allocations =
    #self.runs, self.warmup, self.dropped, self.allocations
  row.real_time, row.cpu_time, row.time_unit = stats.median(on_device), stats.median(on_wall), "ns"
  row.samples, row.wall_samples = on_device, on_wall
  row.spread = stats.spread(row.clock == "device" and on_device or on_wall)
  row.control_time = self.controls[1] and stats.median(self.controls)
  row.working_set, row.chain = self.working_set, summarise_chain(self.chains)
  row.compile_time = math.floor(self.seconds.compile * 1e9)
  row.transfers, row.timed_transfer_time = self.transfers, stats.median(transfers)
  row.transfer_time = self.transfers.upload.time
  local time = math.max(row.clock == "device" and row.real_time or row.cpu_time, 1)
  for _, work in ipairs { "bytes", "flops", "items" } do
    row[work] = measurement[work]
    row[work .. "_per_second"] = measurement[work] and measurement[work] / time * 1e9
  end
  row.per, row.time_per_item = measurement.per, measurement.per and time / measurement.items
  row.notes, row.figures, row.tuning =
    self.case.notes, json.object(self.case.figures), self.case.tuning
  row.resources = session.options.resources and resources.of_timed(self.case.scope) or nil
  row.tuned = self.case.tuned_values
  self:add_caveats(row, time)
  return row
end

---Checks the last sample too, where that is cheap and the case is repeatable, and ends `run`.
function Trial:finish()
  local measurement = self.measurement --[[@as hmem.Measurement]]
  if
    (measurement.reset or measurement.outputs) and self.seconds.verify < self.session.budget / 4
  then
    self:verify()
  end
  local row = self:summarise()
  cases.complete(self.case, row)
  self:close()
  self.row = row
end

return Trial
