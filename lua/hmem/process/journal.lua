-- Keeps a sweep's results safe while it runs. Each outcome is appended to FILE.journal at once, and
-- FILE itself is replaced now and then. --resume reads both.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local json = require "hmem.base.json"
local paths = require "hmem.base.paths"
local results = require "hmem.results"

-- The file is rewritten this seldom, and at most a twentieth of the time, however large it grows.
local SAVE_SECONDS, PATIENCE = 5, 20

---@class hmem.Journal
---@field path string of the result file
---@field file? file*
---@field broken? boolean
---@field due number when to rewrite the result file
local Journal = {}
Journal.__index = Journal

---@param path? string
---@return hmem.Journal? # nil unless the results go to a regular file
function Journal.new(path)
  local regular = path
    and path ~= "-"
    and not path:match "^/dev/"
    and (core.file_kind(path) or "file") == "file"
  return regular and setmetatable({ path = path, due = core.now() + SAVE_SECONDS }, Journal) or nil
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
  local records, journal = {}, self.path .. ".journal"
  for line in paths.is_file(journal) and io.lines(journal) or function() end do
    local record = json.decode(line) -- the last line may be half written
    if record ~= nil and not is_sound(record) then
      errors.input("%s is damaged; delete it to resume from %s", journal, self.path)
    end
    records[#records + 1] = record
  end
  -- A journal is whole by itself, and newer than a file that may be from another run.
  if not records[1] and core.file_kind(self.path) then
    append_records(results.read(self.path), records)
  end
  return records
end

---@param record hmem.Record
---@return string
local function line_of(record)
  return json.encode_raw(record) .. "\n"
end

---@param record hmem.Record
---@param document hmem.Results with that record in it
function Journal:add(record, document)
  if not results.LISTS[record.kind] or self.broken then
    return
  end
  local ok, problem = errors.try(function()
    if self.file then
      assert(self.file:write(line_of(record)))
      assert(self.file:flush())
    else
      local records = {}
      append_records(document, records)
      files.replace(self.path .. ".journal", function(write)
        for _, each in ipairs(records) do
          write(line_of(each))
        end
      end)
      self.file = assert(io.open(self.path .. ".journal", "ab"))
    end
    local started = core.now()
    if started >= self.due then
      files.replace(self.path, results.encode(document))
      self.due = core.now() + math.max(SAVE_SECONDS, PATIENCE * (core.now() - started))
    end
  end)
  if not ok then -- the rows are still in memory, and the disk may have room at the end
    self.broken = true
    io.stderr:write("hmem: results are not being saved as they come: ", problem.cause, "\n")
  end
end

---@param saved boolean the result file now holds everything
function Journal:close(saved)
  if self.file then
    self.file:close()
  end
  if saved then
    os.remove(self.path .. ".journal")
  end
end

return Journal
