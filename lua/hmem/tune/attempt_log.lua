-- What an unfinished search has tried. After a crash, the next worker goes on from it. It is also
-- written to the user's cache, so that the same command can go on after Ctrl-C.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local json = require "hmem.base.json"
local json_lines = require "hmem.base.json_lines"
local paths = require "hmem.base.paths"
local sources = require "hmem.run.sources"
local text = require "hmem.base.text"

---@class hmem.SearchProgress
---@field attempts table<string, hmem.Record> the latest `attempt` record of each label
---@field seconds number the sum of the attempts' seconds
---@field started? number the search's start, by core.now; nil if it is known only from the file
---@field finished? boolean

---@class hmem.AttemptLog
---@field path? string nil once it has proved unwritable
---@field progress table<string, hmem.SearchProgress> by the problem's id
---@field finished hmem.Search[]
---@field edited? string the file whose change made an earlier log useless
local AttemptLog = {}
AttemptLog.__index = AttemptLog

---Each command has a log of its own, so that tuners which run at once do not mix their attempts.
---The log's name does not depend on --time, so a search can go on with a longer one.
---@param job hmem.TuneJob
---@return string
local function locate(job)
  local options = job.options
  local command = json.encode_sorted {
    script = core.real_path(job.script),
    arguments = job.arguments,
    device = options.device,
    axes = options.axes,
    set = options.set,
    cold = options.cold,
    tolerance = options.tolerance,
    tuning = options.tuning,
    shard = job.shard,
    exhaustive = not job.seconds,
  }
  return ("%s/attempts-%s.jsonl"):format(paths.user_cache(), text.hash(command))
end

---@param record hmem.Record
function AttemptLog:remember(record)
  local progress = self.progress[record.problem] or { attempts = {}, seconds = 0 }
  self.progress[record.problem] = progress
  if record.kind == "attempt" then
    local attempt, earlier = record.attempt, progress.attempts[record.attempt.label]
    progress.seconds = progress.seconds + attempt.seconds
    if earlier then
      progress.seconds = progress.seconds - earlier.attempt.seconds
    end
    progress.attempts[attempt.label] = record
  elseif record.kind == "tuned" and not progress.finished then
    progress.attempts, progress.finished = {}, true
    table.insert(self.finished, record.search)
  end
end

---@param job hmem.TuneJob
---@return hmem.AttemptLog
function AttemptLog.open(job)
  local self = setmetatable({ path = locate(job), progress = {}, finished = {} }, AttemptLog)
  local readable, records = errors.try(json_lines.read, self.path)
  if not readable or not records then
    return self
  end
  local first_change = sources.checker(job.script)
  for _, record in ipairs(records) do
    self.edited = record.sources and first_change(record.sources)
    if self.edited then
      self:remove()
      return self
    end
  end
  for _, record in ipairs(records) do
    self:remember(record)
  end
  return self
end

---Logs a worker's record, if it belongs to the search of one of the problems being tuned. If the
---log cannot be written, the search goes on without it.
---@param record hmem.Record
function AttemptLog:add(record)
  if not record.problem then
    return
  end
  self:remember(record)
  if record.kind == "search" then
    self.progress[record.problem].started = record.started
  end
  local function append()
    files.make_directories(paths.directory(self.path))
    json_lines.append(self.path, record)
  end
  if self.path and not errors.try(append) then
    self.path = nil
  end
end

---Records the attempt of a candidate that crashed its worker or timed out.
---@param candidate hmem.Record its `candidate` record
---@param reason string
function AttemptLog:add_crash(candidate, reason)
  local progress = self.progress[candidate.problem]
  local seconds = core.now() - progress.started - progress.seconds
  self:add {
    kind = "attempt",
    problem = candidate.problem,
    attempt = { label = candidate.label, reason = reason, seconds = seconds },
    positions = candidate.positions,
  }
end

function AttemptLog:remove()
  if self.path then
    os.remove(self.path)
  end
end

return AttemptLog
