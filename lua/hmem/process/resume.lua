-- --resume: which outcomes of an earlier run still hold, and whether this is the same run at all.
local errors = require "hmem.base.errors"
local json = require "hmem.base.json"
local lists = require "hmem.base.lists"
local results = require "hmem.results"
local sources = require "hmem.run.sources"

---@class hmem.Resumption
---@field path string of the result file
---@field records hmem.Record[] those that still hold
---@field start? hmem.Record the earlier run's first
---@field notices string[] what the user should know about the records
local Resumption = {}
Resumption.__index = Resumption

---@param a? table<string, hmem.Value>
---@param b? table<string, hmem.Value>
---@return boolean
local function are_same(a, b)
  return json.encode_sorted(json.object(a or {})) == json.encode_sorted(json.object(b or {}))
end

local STALE =
  "%s has changed since %d of the cases in %s were measured; they are dropped, to be measured again"
local UNDATED = "%d of the rows in %s do not say which code they measured, and are kept; "
  .. "if the script or a kernel has changed, run without --resume"

---Keeps the records whose code and inputs have not changed since.
---@param records hmem.Record[]
---@param script string
---@param path string
---@return hmem.Resumption
function Resumption.new(records, script, path)
  local self = setmetatable({ path = path, records = {}, notices = {} }, Resumption)
  local first_change, stale, undated, edited = sources.checker(script), {}, {}, nil
  for _, record in ipairs(records) do
    local case = results.LISTS[record.kind] and record.case
    local changed = case and type(case.sources) == "table" and first_change(case.sources)
    if changed then
      stale[case.name], edited = true, edited or changed
    else
      table.insert(self.records, record)
      if case then
        stale[case.name], undated[case.name] = nil, nil
      end
      if record.kind == "row" and not case.sources then
        undated[case.name] = true
      elseif record.kind == "start" then
        self.start = record
      end
    end
  end
  if edited and next(stale) then
    table.insert(self.notices, STALE:format(edited, lists.count_keys(stale), path))
  end
  if next(undated) then
    table.insert(self.notices, UNDATED:format(lists.count_keys(undated), path))
  end
  return self
end

---@param what string
function Resumption:refuse(what)
  errors.input("cannot resume %s: it was measured with another %s", self.path, what)
end

---Refuses options that would mix unlike rows in one file.
---@param options hmem.RunOptions
---@param inputs? table<string, string> the checksums of the files in --set
function Resumption:check_options(options, inputs)
  local start = self.start
  local cold = options.cold or start and start.scenario.cold
  for _, record in ipairs(self.records) do
    local case = results.LISTS[record.kind] and record.case
    if case and not are_same(case.set, options.set) then
      self:refuse "--set"
    elseif record.kind == "row" and not case.cold ~= not cold then
      self:refuse "--cold"
    elseif record.kind == "row" and case.tolerance ~= options.tolerance then
      self:refuse "--tolerance"
    end
  end
  if not start then
    return
  elseif start.context.seed ~= (options.seed or 1) then
    self:refuse "--seed"
  elseif start.context.shard ~= options.shard then
    self:refuse "--shard"
  elseif not are_same(start.context.inputs, inputs) then
    self:refuse "content of an input file"
  end
end

---Refuses another scenario, baseline or device, which only the new run's first record tells.
---@param start hmem.Record
function Resumption:check_start(start)
  local earlier = self.start
  if not earlier then
    return
  end
  local old, new = earlier.scenario.baseline or {}, start.scenario.baseline
  if earlier.scenario.name ~= start.scenario.name then
    self:refuse("scenario, " .. earlier.scenario.name)
  elseif next(old) and next(new) and not are_same(old, new) then
    self:refuse "baseline"
  end
  for i, facts in ipairs(start.devices) do
    local device = earlier.devices[i] or {}
    if device.name ~= facts.name or device.driver ~= facts.driver then
      self:refuse "device or driver"
    end
  end
end

---@param case hmem.Unmeasured
---@return boolean
local function was_over_budget(case)
  if case.code then
    return case.expected_time ~= nil
  end
  return case.reason:find "^over budget" ~= nil -- a file from before cases had codes
end

---What a worker need not do again. Failed cases are tried again, and so are those that were over
---budget, because -a may now ask for them.
---@param document hmem.Results with the records in it
---@return hmem.History
function Resumption.history(document)
  local history = { rows = lists.append({}, document.benchmarks), excluded = {} }
  history.settled = lists.to_set(lists.map(history.rows, "name"))
  for _, case in ipairs(document.skipped) do
    history.settled[case.name] = not was_over_budget(case)
  end
  return history
end

return Resumption
