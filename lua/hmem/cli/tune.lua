-- hmem tune SCENARIO
local AttemptLog = require "hmem.tune.attempts"
local Progress = require "hmem.output.progress"
local TuningFile = require "hmem.run.tuning_file"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local leaderboard = require "hmem.output.leaderboard"
local options = require "hmem.cli.options"
local output = require "hmem.output"
local paths = require "hmem.base.paths"
local results = require "hmem.results"
local scripts = require "hmem.run.script"
local supervisor = require "hmem.process.supervisor"
local text = require "hmem.base.text"
local winners = require "hmem.tune.winners"

local tune = { summary = "search a scenario's tunables, and keep the winners for later runs" }

local SEARCH_SECONDS, CANDIDATE_TIMEOUT, MAX_BUILDERS = 60, 120, 256

---@param parser table
function tune.configure(parser)
  parser:argument("scenario", "a scenario's script, or a bundled name")
  options.measuring(parser, "the search budget of each problem size, in seconds (60)")
  parser:flag("--exhaustive", "try every candidate, however long that takes")
  parser
    :option(
      "--builders",
      "build candidates ahead in N processes (on a GPU, one for each spare core)"
    )
    :argname("N")
    :convert(options.number("--builders", true))
  options.outputs(parser, { "json", "csv", "md", "html" })
end

---@param format string
local function notify(format, ...)
  io.stderr:write("hmem: ", text.printable(format:format(...)), "\n")
end

---The supervisor's side of one `hmem tune`.
---@class hmem.TuneCommand
---@field job hmem.Job
---@field log hmem.AttemptLog
---@field file hmem.TuningFile
---@field can_save boolean
---@field save_failed? boolean
---@field collector hmem.Collector
---@field progress hmem.Progress
---@field screen? file* nil under --quiet
---@field problem? string the id of the one that is being searched
local Command = {}
Command.__index = Command

---@param line string
function Command:say(line)
  if self.screen then
    self.screen:write(line, "\n")
    self.screen:flush()
  end
end

---@param search hmem.Search
function Command:finish_search(search)
  self.collector:add { kind = "tuned", search = search }
  self:say(leaderboard.for_terminal(search))
  if search.values and self.can_save then
    local saved, problem = errors.try(winners.save, self.file, search)
    if not saved then
      self.save_failed = true
      notify("the winner was not saved: %s", problem.cause)
    end
  end
end

---@param record hmem.Record
function Command:add(record)
  self.log:add(record)
  if record.kind == "search" then
    self.progress:add { kind = "start", total = record.total }
    self.progress:clear()
    if self.problem ~= record.problem then -- a worker that replaces another says it again
      local shard = self.job.options.shard and " in shard " .. self.job.options.shard or ""
      local resumed = record.resumed > 0 and (", going on after %d"):format(record.resumed) or ""
      local title = text.printable(leaderboard.title(record.key))
      self:say(("%s: %d candidates%s%s"):format(title, record.total, shard, resumed))
    end
    self.problem = record.problem
    return
  elseif record.kind ~= "attempt" and record.kind ~= "idle" and record.kind ~= "start" then
    self.progress:add(record)
  end
  if record.kind == "tuned" then
    self.problem = nil
    self:finish_search(record.search)
  elseif record.kind == "failed" then
    self.job.crashes[record.case.name] = record.case.reason
    self:say(text.printable(("  %s: %s"):format(record.case.name, record.case.reason)))
    if not self.problem then -- a candidate's crash is among its search's attempts
      self.collector:add(record)
    end
  elseif record.kind == "notice" then
    notify("%s", record.text)
  else
    self.collector:add(record)
  end
end

---A file that the user named must be writable. The cache need not be: the search is still shown.
---@param file hmem.TuningFile
---@param named? string
---@return boolean
local function check_can_save(file, named)
  if named then
    files.check_writable(named)
    return true
  end
  local writable, problem = errors.try(function()
    files.make_directories(paths.user_cache())
    files.check_writable(file.path)
  end)
  if not writable then
    notify("the winners will not be saved (%s); --tuning FILE would keep them", problem.cause)
  end
  return writable
end

---@param arguments table
---@param invocation hmem.Invocation
---@return hmem.Job
local function job_of(arguments, invocation)
  if arguments.builders and (arguments.builders < 0 or arguments.builders > MAX_BUILDERS) then
    errors.input("--builders must be from 0 to %d", MAX_BUILDERS)
  end
  local job = {
    task = "hmem.tune.worker",
    script = scripts.locate(arguments.scenario),
    arguments = invocation.script_arguments,
    options = options.for_runner(arguments),
    seconds = arguments.time or SEARCH_SECONDS,
    exhaustive = arguments.exhaustive,
    builders = arguments.builders,
    crashes = {},
  }
  job.options.timeout = job.options.timeout or CANDIDATE_TIMEOUT
  return job
end

---Says how the searches ended, once all have.
---@param scenario string
---@return integer status
function Command:conclude(scenario)
  local document, shard = self.collector.results, self.job.options.shard
  local cause, won = document.failed[1] or document.skipped[1], 0
  if not document.problems and cause then
    notify("nothing was tuned; %s: %s", cause.name, cause.reason)
    return document.failed[1] and 1 or 2
  elseif not document.problems then
    errors.input("nothing to tune: no case of %s calls case:tuned on this device", scenario)
  end
  for _, search in ipairs(document.problems) do
    won = won + (search.values and 1 or 0)
  end
  if won < #document.problems then
    self:say(("Some problems have no winner%s."):format(shard and " in this shard" or ""))
  end
  if won > 0 and self.can_save and not self.save_failed then
    local what = shard and "The best of the shards that have ended is in " or "The winners are in "
    self:say(what .. self.file.path)
  end
  -- A shard without a winner has done its part: another may have one.
  local lost = won < #document.problems and not shard
  return (lost or self.save_failed or document.failed[1]) and 1 or 0
end

---@param arguments table
---@param invocation hmem.Invocation
---@return integer status
function tune.main(arguments, invocation)
  local job, file = job_of(arguments, invocation), TuningFile.open(arguments.tuning, true)
  local outputs = output.open(arguments, { job.script, file.path })
  local progress <close> = Progress.new(arguments.quiet)
  local self = setmetatable({
    job = job,
    log = AttemptLog.open(job),
    file = file,
    can_save = check_can_save(file, arguments.tuning),
    collector = results.collector { command = invocation.command_line, seed = arguments.seed },
    progress = progress,
    screen = not arguments.quiet and (outputs.takes_stdout and io.stderr or io.stdout) or nil,
  }, Command)
  job.progress, job.writes_files = self.log.progress, true
  if self.log.edited then
    notify("%s has changed since the search was interrupted; it starts again", self.log.edited)
  end
  for _, search in ipairs(self.log.finished) do
    self:say(text.printable(leaderboard.title(search.key)) .. ": searched before the interruption")
    self:finish_search(search)
  end

  local status, message = supervisor.run(job, function(record)
    self:add(record)
  end, outputs.takes_stdout)
  progress:clear()

  local document = self.collector.results
  local unwritten = document.problems and next(outputs:write(document))
  if status ~= 0 then
    local can_resume = status == 130 and self.log.path
    local hint = can_resume and "; the same command goes on from here" or ""
    io.stderr:write("hmem: ", message or "failed", hint, "\n")
    return status
  end
  self.log:remove()
  status = self:conclude(arguments.scenario)
  return status == 0 and unwritten and 1 or status
end

return tune
