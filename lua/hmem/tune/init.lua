-- hmem.tune: searches a scenario's tunables in a worker, and saves the winners.
local AttemptLog = require "hmem.tune.attempt_log"
local TuningFile = require "hmem.run.tuning_file"
local core = require "hmem.core"
local devices = require "hmem.device"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local paths = require "hmem.base.paths"
local results = require "hmem.results"
local runner = require "hmem.run"
local scripts = require "hmem.run.script"
local shards = require "hmem.results.shards"
local supervisor = require "hmem.process.supervisor"
local validate = require "hmem.base.validate"
local winners = require "hmem.tune.winners"

local SEARCH_SECONDS, CANDIDATE_TIMEOUT, MAX_BUILDERS = 60, 120, 256

---@class hmem.TuneOptions: hmem.RunOptions
---@field time? number the budget of each problem, in seconds
---@field exhaustive? boolean try every candidate, however long that takes
---@field builders? integer
---@field save? boolean false keeps the winners out of the tuning file
---@field arguments? string[] the script's own
---@field command? string the command line that the document records
---@field observe? fun(record: hmem.Record) before an error, it gets a `stopped` record with the `results` so far

-- The options that a run does not have, or that mean something else in a search.
local OWN_OPTIONS = {
  exhaustive = "boolean|nil",
  builders = "integer|nil",
  save = "boolean|nil",
  arguments = "table|nil",
  command = "string|nil",
  observe = "function|nil",
  shard = "string|nil",
}

---@param script string
---@param options hmem.TuneOptions
---@return hmem.TuneJob
local function job_of(script, options)
  local run = { timeout = CANDIDATE_TIMEOUT, device = devices.preferred }
  for name, value in pairs(options) do
    if OWN_OPTIONS[name] then
      validate.type(value, OWN_OPTIONS[name], ("`%s` of hmem.tune"):format(name))
    elseif name ~= "assembly" then -- the candidates' files would replace each other
      run[name] = value
    end
  end
  validate.type(run.device, "string|integer|nil", "`device` of hmem.tune")
  runner.check_options(run)
  for _, name in ipairs { "axes", "set", "arguments" } do
    for key, value in pairs(options[name] or {}) do -- the worker gets them as JSON
      local what = ("%s in `%s` of hmem.tune"):format(key, name)
      if type(value) ~= "table" then
        value = { value }
      end
      for _, each in pairs(value) do
        validate.type(each, "string|number|boolean", what)
      end
    end
  end
  if options.builders and (options.builders < 0 or options.builders > MAX_BUILDERS) then
    errors.input("builders must be from 0 to %d", MAX_BUILDERS)
  end
  local job = {
    task = "hmem.tune.worker",
    script = scripts.locate(script),
    arguments = options.arguments or {},
    options = run,
    shard = options.shard and shards.parse(options.shard),
    builders = options.builders,
    crashes = {},
    writes_files = true,
  }
  if not options.exhaustive then
    job.seconds = options.time or SEARCH_SECONDS
  end
  return job
end

---The supervisor's side of one call of hmem.tune.
---@class hmem.Tuning
---@field job hmem.TuneJob
---@field observe fun(record: hmem.Record)
---@field log hmem.AttemptLog
---@field collector hmem.Collector
---@field file? hmem.TuningFile nil if the winners are not saved
---@field save_failure? string
---@field candidates table<string, hmem.Record> the `candidate` record of each case, by its name
local Tuning = {}
Tuning.__index = Tuning

---@param format string
function Tuning:notify(format, ...)
  self.observe { kind = "notice", text = format:format(...) }
end

---A file that the user named must be writable. If the cache is not, the search is still of use.
---@param named? string
function Tuning:open_file(named)
  local file = TuningFile.open(named, true)
  local writable, problem = errors.try(function()
    if not named then
      files.make_directories(paths.user_cache())
    end
    files.check_writable(file.path)
  end)
  if writable then
    self.file = file
  elseif named then
    errors.rethrow(problem)
  else
    self:notify("the winners will not be saved (%s); --tuning FILE would keep them", problem.cause)
  end
end

---@param search hmem.Search
function Tuning:save(search)
  if search.values and self.file then
    local saved, problem = errors.try(winners.save, self.file, search)
    if not saved then
      self.save_failure = "a winner was not saved: " .. problem.cause
    end
  end
end

---A case has crashed its worker or timed out.
---@param record hmem.Record
function Tuning:note_crash(record)
  local case, candidate = record.case, self.candidates[record.case.name]
  if candidate then
    self.log:add_crash(candidate, case.reason)
    return
  end
  self.job.crashes[case.name] = self.job.crashes[case.name] or {}
  table.insert(self.job.crashes[case.name], case.reason)
  if self.job.crashes[case.name][2] then -- the first crash may have been the default's alone
    self.collector:add(record)
  end
end

---@param record hmem.Record
function Tuning:add(record)
  if record.kind == "candidate" then
    self.candidates[record.name] = record
  elseif record.kind == "failed" then
    self:note_crash(record)
  else
    if record.kind == "start" then
      record.shard = self.job.shard
    elseif record.kind == "tuned" then
      self:save(record.search)
    end
    self.log:add(record)
    self.collector:add(record)
  end
  self.observe(record)
end

---Raises an error if the worker's job failed, or there was nothing to search.
---@param status integer
---@param message? string
---@param script string as the caller named it
function Tuning:check_ending(status, message, script)
  local document = self.collector.results
  if status == 130 and self.log.path then
    core.raise("cancelled", "interrupted; the same command goes on from here")
  elseif status == 130 then
    core.raise("cancelled", "interrupted")
  elseif status == 2 then
    errors.input("%s", message)
  elseif status ~= 0 then
    error(message or ("%s exited with status %d"):format(script, status), 0)
  end
  self.log:remove()
  local failed, skipped = document.failed[1], document.skipped[1]
  if self.save_failure then
    errors.runtime("%s", self.save_failure)
  elseif document.problems then
    return
  elseif failed then
    errors.runtime("nothing was tuned; %s: %s", failed.name, failed.reason)
  elseif skipped then
    errors.input("nothing was tuned; %s: %s", skipped.name, skipped.reason)
  end
  errors.input("nothing to tune: no case of %s calls case:tuned on this device", script)
end

---@param script string a path or a bundled name
---@param options? hmem.TuneOptions
---@return hmem.Results
return function(script, options)
  validate.type(script, "string", "the script of hmem.tune")
  validate.type(options, "table|nil", "the options of hmem.tune")
  options = options or {}
  local job = job_of(script, options)
  local self = setmetatable({
    job = job,
    observe = options.observe or function() end,
    log = AttemptLog.open(job),
    collector = results.collector { command = options.command or "hmem.tune", seed = options.seed },
    candidates = {},
  }, Tuning)
  job.progress = self.log.progress
  if options.save ~= false then
    self:open_file(options.tuning)
  end
  if self.log.edited then
    self:notify("%s has changed since the search was interrupted; it starts again", self.log.edited)
  end
  for _, search in ipairs(self.log.finished) do
    self:add { kind = "tuned", search = search, is_earlier = true }
  end

  local status, message = supervisor.run(job, function(record)
    self:add(record)
  end, true)
  local document = self.collector.results
  local ok, problem = errors.try(self.check_ending, self, status, message, script)
  if not ok then
    self.observe { kind = "stopped", results = document }
    errors.rethrow(problem)
  end
  document.tuning_file = self.file and self.file.path
  return document
end
