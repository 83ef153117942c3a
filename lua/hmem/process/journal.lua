-- Keeps a sweep's results safe while it runs. Each outcome is appended to FILE.journal at once, and
-- FILE itself is replaced now and then. --resume reads both.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local json_lines = require "hmem.base.json_lines"
local paths = require "hmem.base.paths"
local result_files = require "hmem.results.files"
local results = require "hmem.results"
local text = require "hmem.base.text"

-- The result file is rewritten at most this often. A large one is rewritten less often, so that
-- writing takes at most a twentieth of the run.
local SAVE_SECONDS, PATIENCE = 5, 20

---@class hmem.Journal
---@field path string of the result file
---@field log string the path of the journal itself
---@field begun? boolean the log is this run's
---@field resumed? boolean this run has taken over what the log held
---@field broken? boolean
---@field due number when to rewrite the result file
local Journal = {}
Journal.__index = Journal

---@param path? string
---@return hmem.Journal? # nil unless the results go to a regular file
function Journal.new(path)
  if not path or path == "-" or path:match "^/dev/" then
    return nil
  end
  local kind = core.file_kind(path)
  if kind == nil or kind == "file" then
    local self = { path = path, log = path .. ".journal", due = core.now() + SAVE_SECONDS }
    return setmetatable(self, Journal)
  end
end

---@param document hmem.Results
---@param records hmem.Record[]
local function append_records(document, records)
  for _, scenario in ipairs(document.context.scenarios) do
    records[#records + 1] = {
      kind = "start",
      scenario = scenario,
      devices = document.context.devices,
      context = document.context,
    }
  end
  for _, kind in ipairs { "row", "skipped", "failed" } do
    for _, case in ipairs(document[results.LISTS[kind]]) do
      records[#records + 1] = { kind = kind, case = case }
    end
  end
end

---@param record any
---@return boolean
local function is_sound(record)
  if type(record) ~= "table" then
    return false
  elseif record.kind == "start" then
    return type(record.scenario) == "table"
      and type(record.devices) == "table"
      and type(record.context) == "table"
  end
  return results.LISTS[record.kind] ~= nil
    and type(record.case) == "table"
    and type(record.case.name) == "string"
end

---The records of the run that was cut short.
---@return hmem.Record[]
function Journal:recover()
  local records = json_lines.read(self.log)
  for _, record in ipairs(records) do
    if not is_sound(record) then
      errors.input("%s is damaged; delete it to resume from %s", self.log, self.path)
    end
  end
  self.resumed = true
  -- The journal has every row of its run, and the result file may be older, so it is the fallback.
  if not records[1] and core.file_kind(self.path) then
    append_records(result_files.read(self.path), records)
  end
  return records
end

---A run that was killed may have hours of rows in its journal, and nowhere else.
function Journal:set_aside_earlier_log()
  if self.resumed or not paths.is_file(self.log) then
    return
  end
  local number = 0
  local aside
  repeat
    number = number + 1
    aside = ("%s.interrupted-%d"):format(self.path, number)
  until not core.file_kind(aside .. ".journal") and not core.file_kind(aside)
  assert(os.rename(self.log, aside .. ".journal"))
  local word = text.printable(text.shell_quote(aside))
  errors.warn(
    "set aside the journal of an interrupted run; --json %s --resume goes on with it",
    word
  )
end

---@param record hmem.Record
---@param document hmem.Results with that record in it
function Journal:add(record, document)
  if not results.LISTS[record.kind] or self.broken then
    return
  end
  local ok, problem = errors.try(function()
    if self.begun then
      json_lines.append(self.log, record)
    else
      local records = {}
      append_records(document, records)
      self:set_aside_earlier_log()
      json_lines.replace(self.log, records)
      self.begun = true
    end
    local started = core.now()
    if started >= self.due then
      files.replace(self.path, results.encode(document))
      self.due = core.now() + math.max(SAVE_SECONDS, PATIENCE * (core.now() - started))
    end
  end)
  if not ok then -- the rows are still in memory, and the disk may have room at the end
    self.broken = true
    errors.warn("results are not being saved as they come: %s", problem.cause)
  end
end

---@param saved boolean the result file now holds everything
function Journal:close(saved)
  if saved and (self.begun or self.resumed) then
    os.remove(self.log)
  end
end

return Journal
