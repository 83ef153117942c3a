-- What `hmem SCRIPT` does: it runs the script in a worker, collects the result document, and keeps a
-- journal from which an interrupted run can go on.
local Journal = require "hmem.process.journal"
local Resumption = require "hmem.process.resume"
local errors = require "hmem.base.errors"
local result_files = require "hmem.results.files"
local results = require "hmem.results"
local roofline = require "hmem.output.plot.roofline"
local scripts = require "hmem.run.script"
local supervisor = require "hmem.process.supervisor"

local supervised_run = {}

---@class hmem.SupervisedOptions
---@field command string the command line that the document records
---@field json? string the result file, beside which the journal is kept
---@field resume? boolean
---@field roofline? boolean also measure each device's peaks
---@field keep_stdout_clear? boolean what the script prints goes to standard error
---@field observe fun(record: hmem.Record) gets each record, and a "resumed" one that counts earlier rows
---@field observe_peaks fun(record: hmem.Record)
---@field save fun(document: hmem.Results): boolean writes the outputs; true if the result file was saved

---Adds each device's peaks to its description.
---@param document hmem.Results
---@param device any as in a run's options
---@param observe fun(record: hmem.Record)
---@return integer status
---@return string? message
local function measure_peaks(document, device, observe)
  local peaks = results.collector { command = "" }
  local job = { script = scripts.locate "peaks", options = { device = device } }
  local status, message = supervisor.run(job, function(record)
    observe(record)
    peaks:add(record)
  end)
  for _, facts in ipairs(document.context.devices) do
    facts.peaks = roofline.peaks(peaks.results.benchmarks, facts.name)
  end
  local failure = peaks.results.failed[1] or peaks.results.skipped[1]
  if failure and not message then
    message = ("%s: %s"):format(failure.name, failure.reason)
  end
  return status, message
end

---Puts an earlier run's outcomes in the collector, and tells the job not to repeat them.
---@param job hmem.Job
---@param journal hmem.Journal
---@param collector hmem.Collector
---@param observe fun(record: hmem.Record)
---@return hmem.Resumption
local function resume(job, journal, collector, observe)
  local resumption = Resumption.new(journal:recover(), job.script, journal.path)
  for _, notice in ipairs(resumption.notices) do
    observe { kind = "notice", text = notice }
  end
  resumption:check_options(job.options, collector.results.context.inputs)
  for _, record in ipairs(resumption.records) do
    collector:add(record)
  end
  job.history = Resumption.history(collector.results)
  observe { kind = "resumed", rows = #job.history.rows }
  return resumption
end

---@param job hmem.Job
---@param options hmem.SupervisedOptions
---@return hmem.Results
---@return integer status 0 unless the run as a whole failed; failed cases are in the document
---@return string? message
function supervised_run.measure(job, options)
  local collector = results.collector { command = options.command, seed = job.options.seed }
  local document, journal = collector.results, Journal.new(options.json)
  document.context.inputs = result_files.checksums(job.options.set)
  job.options.count_work = options.roofline
  local resumption, started
  if options.resume and not journal then
    errors.input "--resume needs --json FILE"
  elseif options.resume and journal then
    resumption = resume(job, journal, collector, options.observe)
  end
  local status, message = supervisor.run(job, function(record)
    if record.kind == "start" and resumption then
      resumption:check_start(record)
    end
    started = started or record.kind == "start"
    collector:add(record)
    if journal then
      journal:add(record, document)
    end
    options.observe(record)
  end, options.keep_stdout_clear)

  -- A run that produced nothing does not overwrite earlier files. The exception is a shard that was
  -- given no cases: without its file, `hmem report` would say that the shard is missing.
  local is_idle_shard = job.options.shard and status == 0
  if started and (is_idle_shard or not results.is_empty(document)) then
    if options.roofline and status == 0 then
      status, message = measure_peaks(document, job.options.device, options.observe_peaks)
    end
    local saved = options.save(document)
    if journal then
      journal:close(saved)
    end
  end
  return document, status, message
end

---Describes the scenario that a script returns, such as its axes and options. No device is opened.
---@param script string
---@param arguments string[]
---@return hmem.Description? # nil if the script fails, or returns no scenario
---@return integer status
---@return string? message
function supervised_run.describe(script, arguments)
  local description
  local job = { script = script, arguments = arguments, options = {}, describe = true }
  local status, message = supervisor.run(job, function(record)
    description = record.scenario or description
  end)
  return description, status, message
end

return supervised_run
