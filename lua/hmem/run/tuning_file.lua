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

---@class hmem.TuningStore
---@field path string
---@field winners table<string, hmem.Winner> by id
local Store = {}
Store.__index = Store

---@return string
function Store.cache_directory()
  local cache = os.getenv "XDG_CACHE_HOME" or ""
  -- The XDG specification has a relative path ignored.
  return (cache:sub(1, 1) == "/" and cache or (os.getenv "HOME" or "") .. "/.cache") .. "/hmem"
end

---@param key hmem.TuningKey
---@return string
function Store.id(key)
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
  local document, reason = json.decode(files.read_text(path, MAX_BYTES))
  local format = type(document) == "table" and document.hmem_tuning_format
  if math.type(format) == "integer" and format > FORMAT then
    errors.input(
      "%s has tuning format %d, and this hmem reads up to %d; upgrade hmem",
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
    winners[Store.id(winner)] = winner
  end
  return winners
end

---@param named? string the cache by default, which need not exist
---@param creating? boolean nor need a named file
---@return hmem.TuningStore
function Store.open(named, creating)
  local path = named or Store.cache_directory() .. "/tuning.json"
  local absent = not core.file_kind(path) and (creating or not named)
  return setmetatable({ path = path, winners = absent and {} or read(path) }, Store)
end

---@param id string
---@return hmem.Winner?
function Store:find(id)
  return self.winners[id]
end

---Writes a winner a line, in a fixed order, so that the file merges well.
---@param winner hmem.Winner
function Store:save(winner)
  -- Another tuner may have saved since this one read.
  self.winners = paths.is_file(self.path) and read(self.path) or {}
  self.winners[Store.id(winner)] = winner
  local lines = {}
  for i, id in ipairs(lists.sorted_keys(self.winners)) do
    local each = self.winners[id]
    for _, object in ipairs { each, each.values } do
      setmetatable(object, { __jsontype = "object", __jsonorder = lists.sorted_keys(object) })
    end
    lines[i] = json.encode(each)
  end
  files.replace(
    self.path,
    ('{ "hmem_tuning_format": %d, "winners": [\n%s\n] }\n'):format(
      FORMAT,
      table.concat(lines, ",\n")
    )
  )
end

return Store
