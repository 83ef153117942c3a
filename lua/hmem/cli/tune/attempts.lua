-- What an unfinished `hmem tune` has tried, a line of JSON each, so that it can go on from there.
local Store = require "hmem.run.tuning_file"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local json = require "hmem.base.json"
local paths = require "hmem.base.paths"
local text = require "hmem.base.text"

---@class hmem.Attempt
---@field label string such as "TILE=8 group=64"
---@field time? number nanoseconds
---@field reason? string why it has no time
---@field seconds number what trying it cost

---@class hmem.Logbook
---@field path string
---@field attempts table<string, hmem.Attempt[]> by problem
---@field finished table<string, boolean> by problem
local Logbook = {}
Logbook.__index = Logbook

---@param job hmem.Job
---@return string
function Logbook.locate(job)
  local options = job.options
  local identity = text.join(
    { paths.base(job.script), options.tuning or "", options.cold or false, job.exhaustive or false },
    "\n"
  )
  return ("%s/search-%s.jsonl"):format(Store.cache_directory(), text.hash(identity))
end

---@param path string
---@return hmem.Logbook
function Logbook.open(path)
  local self = setmetatable({ path = path, attempts = {}, finished = {} }, Logbook)
  files.make_directories(paths.directory(path))
  for line in paths.is_file(path) and io.lines(path) or function() end do
    local entry = json.decode(line) -- the last line may be half written
    if type(entry) == "table" and entry.problem then
      local attempts = self:tried(entry.problem)
      attempts[#attempts + 1] = entry.attempt
      self.finished[entry.problem] = entry.finished
    end
  end
  return self
end

---@param problem string
---@return hmem.Attempt[]
function Logbook:tried(problem)
  self.attempts[problem] = self.attempts[problem] or {}
  return self.attempts[problem]
end

---@param entry { problem: string, attempt?: hmem.Attempt, finished?: boolean }
function Logbook:append(entry)
  local file <close>, reason = io.open(self.path, "ab")
  if not file or not file:write("\n", json.encode(entry)) or not file:flush() then
    errors.runtime("cannot write %s", reason or self.path)
  end
  self.finished[entry.problem] = entry.finished
end

return Logbook
