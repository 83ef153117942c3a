-- The file of winners: the user's cache, or one named with --tuning. docs/tuning.md has its format.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local json = require "hmem.base.json"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"

local FORMAT, MAX_BYTES = 1, 64 << 20
local KEY = { "device", "driver", "name", "source", "size" }

---@class hmem.TuningKey
---@field device string
---@field driver string
---@field name string
---@field source string a hash
---@field size string

---@class hmem.Winner: hmem.TuningKey
---@field values hmem.Tunables
---@field time number nanoseconds
---@field shards? table<string, hmem.Finalist> each shard's own winner, by "K/N"

---@class hmem.TuningFile
---@field path string
---@field winners table<string, hmem.Winner> by id
local TuningFile = {}
TuningFile.__index = TuningFile

---A key as one string.
---@param key hmem.TuningKey
---@return string
function TuningFile.id(key)
  local parts = {}
  for i, field in ipairs(KEY) do
    parts[i] = key[field]
  end
  return table.concat(parts, "\n")
end

---@param winner any
---@return boolean
local function is_winner(winner)
  local whole = type(winner) == "table" and type(winner.values) == "table"
  for _, field in ipairs(KEY) do
    whole = whole and type(winner[field]) == "string"
  end
  return whole
end

---@param path string
---@return table<string, hmem.Winner>
local function read(path)
  local content = files.read_text(path, MAX_BYTES)
  if content == "" then -- as it is while its first winner is being saved
    return {}
  end
  local document, reason = json.decode(content)
  local format = type(document) == "table" and document.hmem_tuning_format
  if type(format) == "number" and format > FORMAT then
    errors.input(
      "%s has tuning format %s, and this hmem reads up to %d; upgrade hmem",
      path,
      format,
      FORMAT
    )
  elseif format ~= FORMAT or type(document.winners) ~= "table" then
    errors.input(
      "%s is not a tuning file (%s); mend it or move it away",
      path,
      reason or "no hmem_tuning_format and winners"
    )
  end
  local winners = {}
  for i, winner in pairs(document.winners) do
    if not is_winner(winner) then
      errors.input("winner %s of %s is damaged; mend it or remove it", i, path)
    end
    winners[TuningFile.id(winner)] = winner
  end
  return winners
end

---A winner a line, in a fixed order, so that the file merges well.
---@param path string
---@param winners table<string, hmem.Winner>
local function write(path, winners)
  local lines = {}
  for i, id in ipairs(lists.sorted_keys(winners)) do
    lines[i] = json.encode_sorted(winners[id])
  end
  local layout = '{ "hmem_tuning_format": %d, "winners": [\n%s\n] }\n'
  files.replace(path, layout:format(FORMAT, table.concat(lines, ",\n")))
end

---Keeps other writers out until the result is closed.
---@param path string
---@return file*
local function lock(path)
  while true do
    local file, refusal = io.open(path, "ab")
    if not file then
      errors.runtime("cannot write %s", refusal)
    end
    ---@cast file file*
    if core.lock(file, path) then
      return file
    end
    file:close() -- the writer that held it has put a new file in its place
  end
end

---@param named? string
---@return string
function TuningFile.path_of(named)
  return named or paths.user_cache() .. "/tuning.json"
end

---@param named? string by default the file in the user's cache, which need not exist
---@param creating? boolean a named file need not exist either
---@return hmem.TuningFile
function TuningFile.open(named, creating)
  local path = TuningFile.path_of(named)
  local self = setmetatable({ path = path, winners = {} }, TuningFile)
  if core.file_kind(path) or named and not creating then
    self.winners = read(path)
  end
  return self
end

---@param key hmem.TuningKey
---@return hmem.Winner?
function TuningFile:find(key)
  return self.winners[TuningFile.id(key)]
end

---Changes one winner. Whatever other processes have saved meanwhile is kept.
---@param key hmem.TuningKey
---@param change fun(stored?: hmem.Winner): table gives `values`, `time` and any other fields
function TuningFile:update(key, change)
  files.make_directories(paths.directory(self.path))
  local _ <close> = lock(self.path)
  self.winners = read(self.path)
  local winner = change(self:find(key))
  for _, field in ipairs(KEY) do
    winner[field] = key[field]
  end
  self.winners[TuningFile.id(key)] = winner
  write(self.path, self.winners)
end

---@param winner hmem.Winner
function TuningFile:save(winner)
  self:update(winner, function()
    return winner
  end)
end

return TuningFile
