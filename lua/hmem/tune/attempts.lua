-- What an unfinished `hmem tune` has done. A new worker goes on from it after a crash, and a log in
-- the user's cache lets the same command go on after Ctrl-C.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local json = require "hmem.base.json"
local json_lines = require "hmem.base.json_lines"
local paths = require "hmem.base.paths"
local sources = require "hmem.run.sources"
local text = require "hmem.base.text"

---@class hmem.SearchProgress
---@field attempts table<string, hmem.Attempt> by label
---@field finished? boolean

---@class hmem.AttemptLog
---@field path? string nil once it has proved unwritable
---@field progress table<string, hmem.SearchProgress> by the problem's id
---@field finished hmem.Search[]
---@field edited? string the file whose change made an earlier log useless
local AttemptLog = {}
AttemptLog.__index = AttemptLog

---Each command has a log of its own, so that tuners which run at once do not mix their attempts.
---What only limits a search is left out: it may be resumed with a longer --time.
---@param job hmem.Job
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
    shard = options.shard,
    exhaustive = job.exhaustive,
  }
  return ("%s/search-%s.jsonl"):format(paths.user_cache(), text.hash(command))
end

---@param record hmem.Record
function AttemptLog:remember(record)
  local progress = self.progress[record.problem] or { attempts = {} }
  self.progress[record.problem] = progress
  if record.kind == "attempt" then
    progress.attempts[record.attempt.label] = record.attempt
  elseif record.kind == "tuned" and not progress.finished then
    progress.attempts, progress.finished = {}, true
    table.insert(self.finished, record.search)
  end
end

---@param job hmem.Job
---@return hmem.AttemptLog
function AttemptLog.open(job)
  local self = setmetatable({ path = locate(job), progress = {}, finished = {} }, AttemptLog)
  local readable, records = errors.try(json_lines.read, self.path)
  local first_change = sources.checker(job.script)
  for _, record in ipairs(readable and records or {}) do
    self.edited = self.edited or record.sources and first_change(record.sources)
  end
  if self.edited then
    self:remove()
  end
  for _, record in ipairs(readable and not self.edited and records or {}) do
    self:remember(record)
  end
  return self
end

---Takes note of a worker's record, if it is about a problem. A search goes on without its log.
---@param record hmem.Record
function AttemptLog:add(record)
  if not record.problem then
    return
  end
  self:remember(record)
  local written = self.path
    and errors.try(function()
      files.make_directories(paths.directory(self.path))
      json_lines.append(self.path, record)
    end)
  self.path = written and self.path or nil
end

function AttemptLog:remove()
  if self.path then
    os.remove(self.path)
  end
end

return AttemptLog
