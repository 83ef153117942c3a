-- --resume: which outcomes of an earlier run still hold, and whether this is the same run at all.
local errors = require "hmem.base.errors"
local json = require "hmem.base.json"
local lists = require "hmem.base.lists"
local results = require "hmem.results"
local sources = require "hmem.run.sources"
local text = require "hmem.base.text"

---@param format string
local function notify(format, ...)
  io.stderr:write("hmem: ", text.printable(format:format(...)), "\n")
end

---@param set? table<string, hmem.Value>
---@return string
local function settings_key(set)
  local words = {}
  for i, name in ipairs(lists.sorted_keys(set or {})) do
    words[i] = json.encode { name, (set or {})[name] }
  end
  return table.concat(words)
end

---Leaves out the outcomes whose code or inputs have since changed, so that they are measured again.
---@param records hmem.Record[]
---@param script string
---@param path string
---@return hmem.Record[]
local function without_stale(records, script, path)
  local first_change, kept, stale, undated, edited = sources.checker(script), {}, {}, {}, nil
  for _, record in ipairs(records) do
    local case = results.LISTS[record.kind] and record.case
    local changed = case and type(case.sources) == "table" and first_change(case.sources)
    if changed then
      stale[case.name], edited = true, edited or changed
    else
      kept[#kept + 1] = record
      if case then
        stale[case.name] = nil
        undated[case.name] = record.kind == "row" and not case.sources or nil
      end
    end
  end
  if next(stale) then
    notify(
      "%s has changed since %d of the cases in %s were measured; they are dropped, to be measured again",
      edited,
      #lists.sorted_keys(stale),
      path
    )
  end
  if next(undated) then
    notify(
      "%d of the rows in %s do not say which code they measured, and are kept; if the script or a kernel has changed, run without --resume",
      #lists.sorted_keys(undated),
      path
    )
  end
  return kept
end

---Takes over an earlier run's outcomes. Its failed cases are tried again.
---@param records hmem.Record[]
---@param job hmem.Job
---@param collector hmem.Collector
---@param path string
---@return fun(start: hmem.Record) check that the run which starts is the same one
return function(records, job, collector, path)
  local history, earlier = { rows = {}, settled = {}, excluded = {} }, nil
  local inputs = settings_key(collector.results.context.inputs)
  local function refuse(what)
    errors.input("cannot resume %s: it was measured with another %s", path, what)
  end
  for _, record in ipairs(without_stale(records, job.script, path)) do
    collector:add(record)
    earlier = record.kind == "start" and record or earlier
    if results.LISTS[record.kind] then
      local case, cold = record.case, job.options.cold or earlier and earlier.scenario.cold
      if settings_key(case.set) ~= settings_key(job.options.set) then
        refuse "--set"
      elseif record.kind == "row" and not case.cold ~= not cold then
        refuse "--cold"
      elseif record.kind == "row" and case.tolerance ~= job.options.tolerance then
        refuse "--tolerance"
      end
      history.settled[case.name] = record.kind == "row" or nil
      history.rows[#history.rows + 1] = record.kind == "row" and case or nil
    end
  end
  if earlier and earlier.context.seed ~= (job.options.seed or 1) then
    refuse "--seed"
  elseif earlier and earlier.context.shard ~= job.options.shard then
    refuse "--shard"
  elseif earlier and settings_key(earlier.context.inputs) ~= inputs then
    refuse "content of an input file"
  end
  for _, case in ipairs(collector.results.skipped) do
    -- A case that was skipped as too slow is tried again, because -a may now ask for it.
    history.settled[case.name] = case.code ~= nil and not case.expected_time
  end
  job.history = history
  return function(start)
    if earlier and earlier.scenario.name ~= start.scenario.name then
      refuse("scenario, " .. earlier.scenario.name)
    elseif
      earlier
      and next(earlier.scenario.baseline or {})
      and next(start.scenario.baseline)
      and settings_key(earlier.scenario.baseline) ~= settings_key(start.scenario.baseline)
    then
      refuse "baseline"
    end
    for i, facts in ipairs(earlier and start.devices or {}) do
      local old = earlier.devices[i] or {}
      if old.name ~= facts.name or old.driver ~= facts.driver then
        refuse "device or driver"
      end
    end
  end
end
