-- The runner: it turns a scenario into a stream of records. docs/architecture.md lists them.
local Session = require "hmem.run.session"
local axis = require "hmem.run.axis"
local calibration = require "hmem.run.calibration"
local core = require "hmem.core"
local devices = require "hmem.device"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local findings = require "hmem.results.findings"
local lists = require "hmem.base.lists"
local measure = require "hmem.run.measure"
local plans = require "hmem.run.plan"
local results = require "hmem.results"
local scenarios = require "hmem.run.scenario"
local shards = require "hmem.results.shards"
local sources = require "hmem.run.sources"
local text = require "hmem.base.text"
local validate = require "hmem.base.validate"

local runner = {}

---@class hmem.RunOptions
---@field device? string|integer|hmem.Device
---@field axes? table<string, string|hmem.Value|hmem.Value[]>
---@field set? table<string, string>
---@field baseline? table<string, hmem.Value>
---@field samples? integer
---@field warmup? integer
---@field time? number
---@field timeout? number only a supervisor can enforce it
---@field cold? boolean
---@field dirty? boolean as cold, with the caches evicted by writing
---@field energy? boolean measure the joules of a launch
---@field resources? boolean add what each timed kernel uses to its row
---@field count_work? boolean simulate the bytes and flops that a kernel scenario does not declare
---@field seed? integer
---@field trace? boolean emit every command's times
---@field tuning? string the tuning file
---@field shard? string such as "2/4": only that share of the comparisons
---@field tolerance? number of a kernel scenario's comparisons
---@field assembly? string a directory for the compiled code of each case

local OPTIONS = {
  device = "string|integer|userdata|nil",
  axes = "table|nil",
  set = "table|nil",
  baseline = "table|nil",
  samples = "integer|nil",
  warmup = "integer|nil",
  time = "number|nil",
  timeout = "number|nil",
  cold = "boolean|nil",
  dirty = "boolean|nil",
  energy = "boolean|nil",
  resources = "boolean|nil",
  count_work = "boolean|nil",
  seed = "integer|nil",
  trace = "boolean|nil",
  tuning = "string|nil",
  shard = "string|nil",
  tolerance = "number|nil",
  assembly = "string|nil",
}

local MAX_SAMPLES = 1000000

---@class hmem.History what an earlier worker, or an earlier run, already did
---@field rows hmem.Row[]
---@field settled table<string, boolean> by name: cases that have a result
---@field excluded table<string, boolean> by name: cases that crashed or timed out

---@param options hmem.RunOptions
function runner.check_options(options)
  validate.fields(options, OPTIONS, "a run")
  for name, least in pairs { samples = 1, warmup = 0 } do
    if options[name] and (options[name] < least or options[name] > MAX_SAMPLES) then
      errors.input("%s must be from %d to %d", name, least, MAX_SAMPLES)
    end
  end
  for _, name in ipairs { "time", "timeout" } do
    if options[name] and not (options[name] > 0 and options[name] < math.huge) then
      errors.input("%s must be a number of seconds above 0", name)
    end
  end
  if options.tolerance and not (options.tolerance >= 0 and options.tolerance < math.huge) then
    errors.input "the tolerance must be a number from 0 up"
  elseif options.assembly then
    files.make_directories(options.assembly)
    files.check_writable(options.assembly .. "/case")
  end
end

---@param options hmem.RunOptions
---@return hmem.Device[]
function runner.open_devices(options)
  if type(options.device) == "userdata" then
    calibration.ensure(options.device --[[@as hmem.Device]])
    return { options.device }
  end
  local opened = {}
  for i, facts in
    ipairs(devices.select(options.device --[[@as string?]]))
  do
    opened[i] = devices.open(facts)
    calibration.ensure(opened[i])
  end
  return opened
end

---The first record: what will be measured, and where.
---@param scenario hmem.Scenario
---@param opened hmem.Device[]
---@param planned hmem.Plan[]
---@return hmem.Record
local function start_record(scenario, opened, planned)
  local record =
    { kind = "start", scenario = scenarios.describe(scenario), devices = {}, total = 0 }
  local any_clock = false
  for i, device in ipairs(opened) do
    any_clock = any_clock or device.clock_works == true
    record.devices[i], record.total = core.device_facts(device), record.total + planned[i].count
  end
  record.scenario.baseline = planned[1].baseline
  if not any_clock then
    record.scenario.clock = "wall"
  end
  for _, each in ipairs(record.scenario.axes) do
    local values = {}
    for _, plan in ipairs(planned) do
      lists.append(values, plan.values[each.name])
    end
    each.values = lists.unique(values)
  end
  return record
end

---An axis with no list of choices takes any word, so a likely typo only gets a remark.
---@param scenario hmem.Scenario
---@param asked table<string, hmem.Value[]>
---@param emit fun(record: hmem.Record)
local function remark_on_typos(scenario, asked, emit)
  for _, each in ipairs(scenario.axes) do
    local known = axis.listed_defaults(each)
    local takes_any = not (each.choices or each.accept or each.verbatim)
    for _, value in ipairs(asked[each.name] or {}) do
      local is_new_word = takes_any and type(value) == "string" and not lists.find(known, value)
      local nearest = is_new_word and text.nearest(tostring(value), known)
      if nearest then
        local remark = "%s=%s is not one of the scenario's values; did you mean %s?"
        emit { kind = "notice", text = remark:format(each.name, value, nearest) }
      end
    end
  end
end

---@param session hmem.Session
---@param trial hmem.Trial one that has ended
---@return hmem.Record
local function outcome_of(session, trial)
  local problem = trial.problem
  if not problem then
    trial.row.sources = sources.in_use()
    return { kind = "row", case = trial.row }
  end
  local case = session:identify(trial.planned)
  case.code, case.notes = problem.kind, trial.case.notes[1] and trial.case.notes
  if problem.kind ~= "unsupported" and problem.kind ~= "memory" then
    case.reason = problem.message
    return { kind = "failed", case = case }
  end
  case.reason, case.expected_time, case.sources =
    problem.cause, trial.expected_time, sources.in_use()
  return { kind = "skipped", case = case }
end

---Measures a group and emits its outcomes, unless an earlier worker or run has done so.
---@param session hmem.Session
---@param group hmem.PlannedCase[]
---@param history hmem.History
---@param earlier table<string, hmem.Row> by name
---@return hmem.Record[] outcomes
local function run_group(session, group, history, earlier)
  local wanted, is_complete, outcomes = {}, true, {}
  for _, case in ipairs(group) do
    if not history.excluded[case.name] then
      table.insert(wanted, case)
      is_complete = is_complete and history.settled[case.name]
    end
    if earlier[case.name] then
      table.insert(outcomes, { kind = "row", case = earlier[case.name] })
    end
  end
  if is_complete then
    return outcomes
  end
  -- Half a comparison is of no use, so a group with anything missing is measured whole.
  return lists.map(measure.group(session, wanted), function(trial)
    local outcome = outcome_of(session, trial)
    session.emit(outcome)
    return outcome
  end)
end

---@param session hmem.Session
---@param plan hmem.Plan
---@param history hmem.History
---@return hmem.Row[]
---@return hmem.Unmeasured[] skipped
local function run_plan(session, plan, history)
  local earlier, rows, skipped = {}, {}, {}
  for _, row in ipairs(history.rows) do
    earlier[row.name] = row
  end
  for _, group in ipairs(plan.groups) do
    for _, outcome in ipairs(run_group(session, group, history, earlier)) do
      if outcome.kind == "row" then
        session.forecast:learn(outcome.case)
        table.insert(rows, outcome.case)
      elseif outcome.kind == "skipped" then
        table.insert(skipped, outcome.case)
      end
    end
    session:emit_trace()
    session.settled = session.settled + #group
    session:advance(0)
  end
  return rows, skipped
end

---@param session hmem.Session
---@param rows hmem.Row[] at least one
---@param skipped hmem.Unmeasured[]
local function report_findings(session, rows, skipped)
  local scenario, device = session.scenario, session.device
  local found = scenario.findings(rows, device, skipped)
  if not found then
    return
  elseif type(found) ~= "table" then
    found = { found }
  end
  for _, sentence in ipairs(findings.join(found, findings.unverified(rows))) do
    session.emit {
      kind = "finding",
      finding = { scenario = scenario.name, device = device.name, text = tostring(sentence) },
    }
  end
end

---Leaves a plan with one shard's groups. A comparison is never split, as its cases are sampled in turn.
---@param plan hmem.Plan
---@param shard string
local function keep_share(plan, shard)
  plan.groups, plan.count = shards.share(plan.groups, shard), 0
  for _, group in ipairs(plan.groups) do
    plan.count = plan.count + #group
  end
end

---Opens the devices, plans the cases of each, and emits the first record.
---@param scenario hmem.Scenario
---@param options hmem.RunOptions
---@param emit fun(record: hmem.Record)
---@return hmem.Device[] opened
---@return hmem.Plan[] planned
function runner.start(scenario, options, emit)
  local asked = plans.asked(scenario, options)
  local opened, planned, any_case = runner.open_devices(options), {}, false
  for i, device in ipairs(opened) do
    local suffix = ""
    if #opened > 1 then
      suffix = "/device:" .. device.index
    end
    planned[i] = plans.new(scenario, options, asked, device, suffix)
    any_case = any_case or planned[i].count > 0
    if options.shard then
      keep_share(planned[i], options.shard)
    end
  end
  if not any_case then
    errors.input("%s has no case with these axis values", scenario.name)
  end
  local start = start_record(scenario, opened, planned)
  start.shard = options.shard and shards.parse(options.shard)
  if start.total == 0 then
    emit { kind = "notice", text = "there are fewer comparisons than shards, and this one has none" }
  end
  remark_on_typos(scenario, asked, emit)
  for _, device in ipairs(opened) do
    if not device.clock_works then
      local remark = "%s's timestamps do not measure time, so its times are by the wall clock"
      emit { kind = "notice", text = remark:format(device.name) }
    end
  end
  emit(start)
  core.set_seed(options.seed or 1)
  return opened, planned
end

---@param scenario hmem.Scenario
---@param options hmem.RunOptions
---@param emit fun(record: hmem.Record)
---@param history? hmem.History
---@param build_ahead? fun(device: hmem.Device, cases: integer) for a scenario that allows it
function runner.run(scenario, options, emit, history, build_ahead)
  history = history or { rows = {}, settled = {}, excluded = {} }
  runner.check_options(options)
  local opened, planned = runner.start(scenario, options, emit)
  local settled = 0
  for i, device in ipairs(opened) do
    local session <close> = Session.new(scenario, options, device, emit)
    session.settled, session.done = settled, settled
    if build_ahead and scenario.build_ahead then
      function session.build_ahead()
        build_ahead(device, planned[i].count)
      end
    end
    if options.trace then
      core.start_trace(device)
    end
    local rows, skipped = run_plan(session, planned[i], history)
    -- A finding speaks of the whole sweep, which no shard has seen.
    if rows[1] and shards.count(options.shard or "1/1") == 1 then
      report_findings(session, rows, skipped)
    end
    settled = session.settled
  end
end

---Runs in this process, and returns what --json would write.
---@param scenario hmem.Scenario|string
---@param options? hmem.RunOptions
---@return hmem.Results
function runner.collect(scenario, options)
  if type(scenario) == "string" then
    local script <close> = scenarios.open(scenario)
    return (runner.collect(script.value, options))
  elseif not scenarios.is(scenario) then
    errors.misuse "hmem.run takes what hmem.scenario returns, a script's path or a bundled name"
  end
  runner.check_options(options or {})
  -- The calling script's seed is the default, and holds again afterwards.
  local own_seed = core.set_seed(1)
  local _ <close> = errors.finally(function()
    core.set_seed(own_seed)
  end)
  options = lists.merged({ seed = own_seed }, options)
  local collector = results.collector { command = "hmem.run", seed = options.seed }
  runner.run(scenario, options, function(record)
    collector:add(record)
  end)
  return collector.results
end

return runner
