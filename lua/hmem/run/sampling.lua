-- The steps that one case takes from its first timed run to its row. measure.lua decides their order.
local core = require "hmem.core"
local stats = require "hmem.stats"
local verification = require "hmem.run.verification"

local sampling = {}

-- A first run also touches pages and loads code. In a run this long, that no longer matters.
local LONG_RUN_SECONDS = 5

-- A pilot takes this many runs, or none if they would be over this part of the budget.
local PILOT_RUNS, PILOT_SHARE = 20, 0.1

---Finds what a sample costs. A run that uses up the budget is the only sample.
---@param trial hmem.Trial
function sampling.calibrate(trial)
  local options, budget = trial.session.options, trial.session.budget
  local run = trial:start()
  -- The first run is as fast as later ones if it uploaded nothing, and poisoning had already
  -- touched the outputs' pages.
  local prepared = trial.measurement.outputs ~= nil and run.transfer == 0
  trial.first_run_counts = trial.seconds.run > math.max(budget, LONG_RUN_SECONDS)
    or (prepared and trial.seconds.run > math.max(budget / 10, 0.02))
  if not trial.first_run_counts and options.warmup ~= 0 then
    local started = core.now()
    run = trial:run(trial.session.cold)
    -- Other work may have delayed either run, so take the shorter.
    trial.seconds.run, trial.warmup = math.min(trial.seconds.run, core.now() - started), 1
  end
  local reusable = not options.samples and not options.warmup and not trial.session.cold
  if trial.work.part and stats.MIN_ROUNDS * trial:seconds_for_whole() <= budget then
    trial.seconds.run, trial.whole = trial:seconds_for_whole(), true
  elseif reusable and trial.seconds.run > budget / 2 then
    trial:keep_as_round(run)
  end
end

---Finds how much single runs vary, so that the schedule can give a noisy case more samples. These
---runs do not count as samples, so planning by them cannot bias the result.
---@param trial hmem.Trial
function sampling.pilot(trial)
  if trial.measurement and PILOT_RUNS * trial.seconds.run <= PILOT_SHARE * trial.session.budget then
    local times, costs = {}, {}
    for i = 1, PILOT_RUNS do
      local started = core.now()
      times[i] = trial:time_of(trial:run())
      costs[i] = core.now() - started
    end
    trial.spread, trial.seconds.run = stats.spread(times), stats.median(costs)
  end
end

---Takes samples towards a round.
---@param trial hmem.Trial
---@param round integer
---@param count integer
---@param untimed integer runs before them
function sampling.take_turn(trial, round, count, untimed)
  local started = core.now()
  trial.rounds[round] = trial.rounds[round] or {}
  for _ = 1, count do
    -- Waiting lets the cores and their caches go cold, so it comes before the untimed runs.
    trial.controls[#trial.controls + 1] = trial:await_calm()
    for _ = 1, untimed do
      trial:run()
    end
    untimed = 0
    local run = trial:run(trial.session.cold)
    if trial:keep(run) then
      table.insert(trial.rounds[round], trial:time_of(run))
    end
  end
  trial.session:span("sample", started)
end

---@param trial hmem.Trial
local function measure_energy(trial)
  local session, started = trial.session, core.now()
  local energy, why = session.sensors:measure_energy(function()
    trial:run()
  end, session.budget)
  if not energy then
    return trial.case:doubt { code = "no_energy", reason = why }
  elseif trial.measurement.reset then
    trial.case:doubt { code = "energy_includes_reset" }
  end
  trial.energy = energy
  session:span("energy", started)
end

---Ends the case after its last sample.
---@param trial hmem.Trial
function sampling.finish(trial)
  if not trial.measurement then
    trial:open()
    trial:run()
  end
  if trial.session.options.energy then
    measure_energy(trial)
  end
  verification.recheck(trial)
  if trial:is_in_parts() then
    verification.check_whole(trial)
  end
  trial:complete()
end

return sampling
