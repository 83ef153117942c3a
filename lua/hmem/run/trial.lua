-- One case under measurement: opening it, checking it and taking its samples.
local cases = require "hmem.run.case"
local checks = require "hmem.run.check"
local compiler = require "hmem.program.compiler"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local make_row = require "hmem.run.row"
local stats = require "hmem.stats"
local units = require "hmem.base.units"

---@class hmem.Run one timed call of `launch`, in nanoseconds; a part is scaled up to the whole
---@field wall number
---@field device number|false|nil false if its timestamps are impossible, nil if there are none
---@field transfer number

---@class hmem.Seconds
---@field open number the last opening, without compiling
---@field run number one run
---@field verify number the last check
---@field compile number in all
---@field wait number for a calm CPU, in all
---@field spent number in all its turns, towards the time-out

---@class hmem.Trial
---@field session hmem.Session
---@field planned hmem.PlannedCase
---@field case hmem.Case
---@field measurement? hmem.Measurement while it is open
---@field runs hmem.Run[] the samples
---@field rounds number[][] each round's samples, by the scenario's clock
---@field controls number[] the control kernel's time before each sample
---@field clocks hmem.ClockReading[]
---@field energy? { joules: number, watts: number }
---@field chains table[][]
---@field dropped integer
---@field warmup integer
---@field allocations integer how many openings have been sampled
---@field has_not_run? boolean this opening has not run yet
---@field has_no_sample? boolean this opening has given no sample yet
---@field runs_since_poison? integer nil if this opening's outputs were never poisoned
---@field first_run_counts? boolean an opening's first run is as good a sample as any
---@field runs_once? boolean it is far over budget, so its checked run is its only sample
---@field expected_time? number nanoseconds that a run would take, if it is skipped for that
---@field whole? boolean its runs do all of the work, though the measurement offers a `part`
---@field checked_whole? boolean one such run has been checked
---@field seconds hmem.Seconds
---@field deadline? number of the turn in hand, by core.now
---@field working_set integer
---@field work { per?: string, items?: number, part?: integer } as it was last declared
---@field transfers { upload: table, download: table }
---@field checks { guarded: integer, inputs: integer, unguarded?: string, repeated: boolean }
---@field verified? boolean
---@field doubt? hmem.Doubt why it is not verified
---@field spread? number of a pilot's runs
---@field had_open_gap? boolean it has taken more rounds to settle a large gap
---@field share? hmem.Share its part of the group's schedule
---@field row? hmem.Row
---@field problem? hmem.Problem why it has no row
local Trial = {}
Trial.__index = Trial

-- A first run also touches pages and loads code. In a run this long, that no longer matters.
local LONG_RUN_SECONDS = 5
local MAX_CHAINS = 15

-- A pilot takes this many runs, or none if they would be over this part of the budget.
local PILOT_RUNS, PILOT_SHARE = 20, 0.1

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
    clocks = {},
    chains = {},
    transfers = {},
    dropped = 0,
    allocations = 0,
    warmup = 0,
    seconds = { open = 0, run = 0, verify = 0, compile = 0, wait = 0, spent = 0 },
  }, Trial)
end

---@param is_repeat? boolean its uploads have been timed, and the device has memory to spare
function Trial:open(is_repeat)
  local device, memos = self.session.device, self.session.random_memos
  local started, compiled = core.now(), compiler.seconds
  local allocated = core.allocated_bytes(device) - memos.device_bytes
  local _ <close> = memos:activate(is_repeat)
  local measurement = cases.open(self.case)
  self.measurement = measurement
  device:finish()
  local compiling = compiler.seconds - compiled
  self.seconds.compile = self.seconds.compile + compiling
  self.seconds.open = core.now() - started - compiling
  self.work = { per = measurement.per, items = measurement.items, part = measurement.part }
  self.working_set = core.allocated_bytes(device) - memos.device_bytes - allocated
  self.has_not_run, self.has_no_sample, self.runs_since_poison = true, true, nil
  self.session:span(compiling > 0 and "compile and set up" or "set up", started)
end

function Trial:close()
  self.measurement = nil
  cases.close(self.case)
end

function Trial:poison_outputs()
  for _, output in ipairs(self.measurement.outputs or {}) do
    checks.poison(output)
  end
  self.runs_since_poison = 0
end

---How many items a run takes, where the measurement offers a `part`.
---@return integer?
function Trial:items_in_run()
  local work = self.work
  if not work.part then
    return nil
  elseif self.whole or work.items < work.part then
    return math.tointeger(work.items)
  end
  return work.part
end

---@param between? fun() called after `reset`, just before the clock starts
---@return hmem.Run
function Trial:launch(between)
  local device, measurement = self.session.device, self.measurement --[[@as hmem.Measurement]]
  local launch, items = measurement.launch, self:items_in_run()
  errors.stop_if_cancelled()
  local _ <close> = cases.enter(self.case)
  if measurement.reset then
    measurement.reset()
  end
  if between then
    between()
  end
  self.has_not_run = false
  self.runs_since_poison = self.runs_since_poison and self.runs_since_poison + 1
  core.begin_sample(device)
  launch(items)
  local wall, on_device, transfer = core.end_sample(device)
  if self.deadline and core.now() > self.deadline then
    error(("timed out after %g s"):format(self.session.options.timeout), 0)
  end
  local parts = 1
  if items then
    parts = measurement.items / items
  end
  return {
    wall = wall * parts,
    device = on_device and on_device * parts,
    transfer = transfer * parts,
  }
end

---@param cold? boolean evict the caches first
---@return hmem.Run
function Trial:run(cold)
  if not cold then
    return self:launch()
  end
  return self:launch(function()
    self.session.device:finish()
    self.session.probes:evict()
  end)
end

---What `action` transfers in one direction.
---@param device hmem.Device
---@param direction "upload"|"download"
---@param action fun()
---@return { count: integer, bytes: integer, time: integer }
local function transferred(device, direction, action)
  local before = device:transfers()[direction]
  action()
  local total = device:transfers()[direction]
  for key, earlier in pairs(before) do
    total[key] = total[key] - earlier
  end
  return total
end

---@param circumstance? string what to add if the result is wrong
function Trial:verify(circumstance)
  local started = core.now()
  local _ <close> = cases.enter(self.case)
  self.transfers.download = transferred(self.session.device, "download", function()
    local doubt = checks.verify(self.measurement, circumstance)
    self.doubt = self.doubt or doubt
  end)
  self.verified = not self.doubt
  self.seconds.verify = core.now() - started
  self.session:span("verify", started)
end

---Does what the scenario needs before a case's first opening, such as running a reference.
function Trial:prepare()
  if self.session.scenario.prepare then
    self.session.scenario.prepare(self.case)
  end
end

---Skips a default case that smaller ones show to be far over budget, or limits it to one run.
---@param may_run_once? boolean
function Trial:heed_forecast(may_run_once)
  local session, params = self.session, self.planned.params
  local seconds, axis = session.forecast:over_budget(params, self.measurement)
  if not seconds then
    return
  elseif may_run_once and seconds <= session.longest_run and not session.cold then
    self.runs_once = true
    return
  end
  self.expected_time = seconds * 1e9
  local reason = "over budget at about %s a run; -a %s=%s runs it"
  errors.unsupported(reason, units.time(self.expected_time), axis, params[axis])
end

---The checked run. It has an opening of its own, as its arrays lie between guard zones.
---@param may_run_once? boolean a case that is over budget may have this run as its only sample
function Trial:inspect(may_run_once)
  local session = self.session
  self:prepare()
  local report = checks.watch(session.device, function()
    self:close() -- this may be a second try
    self:open()
    self:heed_forecast(may_run_once)
    self:poison_outputs()
    local run = self:launch(function()
      core.protect_inputs(session.device, self.measurement.inputs or {}, session.probes:program())
    end)
    -- If the forecast was wrong, the case is measured as usual.
    self.runs_once = self.runs_once and session.forecast:is_far_over(run.wall * 1e-9)
    if self.runs_once then
      self:keep_as_round(run)
    end
  end)
  self.checks = {
    guarded = report.guarded,
    inputs = report.inputs,
    unguarded = report.unguarded,
    repeated = false,
  }
  self:verify()
  if self.runs_once then
    self:complete()
  else
    self:close()
  end
end

---Opens the case as its script asks, and runs it once.
---@return hmem.Run
function Trial:start()
  local run
  self.transfers.upload = transferred(self.session.device, "upload", function()
    self:open()
    self:poison_outputs()
    local started = core.now()
    run = self:run()
    self.seconds.run = core.now() - started
  end)
  return run
end

---Checks the case, and leaves it open and ready to be timed.
---@return hmem.Run
function Trial:check()
  self:inspect()
  return self:start()
end

---After the timed runs, checks that a run still does the work. Only a case that says what its
---outputs are, or how to reset it, is known to give the same result twice.
function Trial:recheck()
  local measurement = self.measurement --[[@as hmem.Measurement]]
  if not measurement.verify or not (measurement.outputs or measurement.reset) then
    return
  end
  local has_outputs = measurement.outputs and measurement.outputs[1]
  if self.has_not_run or (has_outputs and self.runs_since_poison ~= 1) then
    -- A run may leave an output mapped for `verify`, and then it cannot be filled.
    if errors.catch("misuse", self.poison_outputs, self) then
      self:run()
    end
  end
  self:verify "the first launch was right and a later one is not, so some state needs a `reset`, or there is a race"
  self.checks.repeated = true
end

---Finds what a sample costs. A run that uses up the budget is the only sample.
function Trial:calibrate()
  local options, budget = self.session.options, self.session.budget
  local run = self:start()
  -- The first run was an ordinary one if poisoning had touched the outputs' pages, and it uploaded nothing.
  local prepared = self.measurement.outputs ~= nil and run.transfer == 0
  self.first_run_counts = self.seconds.run > math.max(budget, LONG_RUN_SECONDS)
    or (prepared and self.seconds.run > math.max(budget / 10, 0.02))
  if not self.first_run_counts and options.warmup ~= 0 then
    local started = core.now()
    run = self:run(self.session.cold)
    -- Either run may have been held up.
    self.seconds.run, self.warmup = math.min(self.seconds.run, core.now() - started), 1
  end
  local reusable = not options.samples and not options.warmup and not self.session.cold
  if self.work.part and stats.MIN_ROUNDS * self:seconds_for_whole() <= budget then
    self.seconds.run, self.whole = self:seconds_for_whole(), true
  elseif reusable and self.seconds.run > budget / 2 then
    self:keep_as_round(run)
  end
end

---@return boolean
function Trial:is_in_parts()
  return self.work.part ~= nil and self:items_in_run() < self.work.items
end

---@return number seconds
function Trial:seconds_for_whole()
  return self.seconds.run * self.work.items / self:items_in_run()
end

---Takes a run that was made for another purpose as the first round.
---@param run hmem.Run
function Trial:keep_as_round(run)
  if self:keep(run) then
    self.rounds[1], self.warmup = { self:time_of(run) }, 0
  end
end

---Finds how much single runs vary, so that the schedule can give a noisy case more samples. These
---runs are no samples, so how they fell cannot bias a result.
function Trial:pilot()
  if self.measurement and PILOT_RUNS * self.seconds.run <= PILOT_SHARE * self.session.budget then
    local times, costs = {}, {}
    for i = 1, PILOT_RUNS do
      local started = core.now()
      times[i] = self:time_of(self:run())
      costs[i] = core.now() - started
    end
    self.spread, self.seconds.run = stats.spread(times), stats.median(costs)
  end
end

---A run's time by the scenario's clock.
---@param run hmem.Run
---@return number
function Trial:time_of(run)
  local on_device = run.device
  if self.session.scenario.clock == "device" and type(on_device) == "number" then
    return math.max(on_device, 1)
  end
  return math.max(run.wall, 1)
end

---@return number[] # every sample, by the scenario's clock
function Trial:times()
  return lists.map(self.runs, function(run)
    return self:time_of(run)
  end)
end

---@param run hmem.Run
---@return boolean
function Trial:keep(run)
  if run.device == false then
    self.dropped = self.dropped + 1
    return false
  end
  table.insert(self.runs, run)
  if self.has_no_sample then
    self.allocations, self.has_no_sample = self.allocations + 1, false
  end
  self.session.sensors:read_clock(self.clocks, #self.runs)
  if #self.chains < MAX_CHAINS then
    self.chains[#self.chains + 1] = core.sample_chain(self.session.device)
  end
  return true
end

---Waits until other work leaves a CPU alone. A case with only a few samples does not wait: its samples
---are long, so a calm start would not keep them calm.
---@return number? nanoseconds of the control kernel
function Trial:await_calm()
  local session, started = self.session, core.now()
  if not session.contention or (self.share and self.share.samples < stats.MIN_ROUNDS) then
    return nil
  end
  local control = session.contention:await_calm(started + session.patience - self.seconds.wait)
  self.seconds.wait = self.seconds.wait + core.now() - started
  return control
end

---Takes samples towards a round.
---@param round integer
---@param count integer
---@param untimed integer runs before them
function Trial:take_turn(round, count, untimed)
  local started = core.now()
  self.rounds[round] = self.rounds[round] or {}
  for _ = 1, count do
    -- Waiting lets the cores and their caches go cold, so it comes before the untimed runs.
    self.controls[#self.controls + 1] = self:await_calm()
    for _ = 1, untimed do
      self:run()
    end
    untimed = 0
    local run = self:run(self.session.cold)
    if self:keep(run) then
      table.insert(self.rounds[round], self:time_of(run))
    end
  end
  self.session:span("sample", started)
end

function Trial:measure_energy()
  local session, started = self.session, core.now()
  local energy, why = session.sensors:measure_energy(function()
    self:run()
  end, session.budget)
  if not energy then
    return self.case:doubt { code = "no_energy", reason = why }
  elseif self.measurement.reset then
    self.case:doubt { code = "energy_includes_reset" }
  end
  self.energy = energy
  session:span("energy", started)
end

---Makes the row, and lets `run` end.
function Trial:complete()
  local row = make_row(self)
  cases.complete(self.case, row)
  self:close()
  self.row = row
end

---A case that was sampled in parts must also be right as a whole, if there is time to see that.
function Trial:check_whole()
  local session = self.session
  if self:seconds_for_whole() <= math.max(session.longest_run, 2 * session.budget) then
    self.whole = true
    self:poison_outputs()
    self:run()
    self:verify "a part of the work was right, and the whole is not"
    self.whole, self.checked_whole = false, true
  end
end

---Ends the case after its last sample.
function Trial:finish()
  if not self.measurement then
    self:open()
    self:run()
  end
  if self.session.options.energy then
    self:measure_energy()
  end
  self:recheck()
  if self:is_in_parts() then
    self:check_whole()
  end
  self:complete()
end

return Trial
