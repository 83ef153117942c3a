-- The folder of a capture. It may be replaced only while it holds nothing but what an earlier
-- capture wrote, unchanged, which the profile's list of checksums proves.
local Spool = require "hmem.capture.spool"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local json = require "hmem.base.json"
local paths = require "hmem.base.paths"
local profile = require "hmem.capture.profile"
local result_files = require "hmem.results.files"

local directory = {}

local SPOOL = "^%.spool%-(%d+)$"

---The names in a folder, hidden ones too.
---@param path string
---@return string[]
local function names_in(path)
  local names = {}
  for _, pattern in ipairs { "*", ".[!.]*", "..?*" } do
    for _, entry in ipairs(paths.glob(path, pattern)) do
      names[#names + 1] = paths.base(entry)
    end
  end
  return names
end

---All but the profile and the spools, to the depth that a capture has. A folder follows its files.
---@param path string
---@return string[] # relative paths
local function entries_of(path)
  local entries = {}
  for _, name in ipairs(names_in(path)) do
    if name ~= profile.FILE and not name:match(SPOOL) then
      for _, inner in ipairs(names_in(path .. "/" .. name)) do
        entries[#entries + 1] = name .. "/" .. inner
      end
      entries[#entries + 1] = name
    end
  end
  return entries
end

---@param path string
---@return table<string, string> # the checksum of each file, or "folder", by relative path
function directory.checksums(path)
  local whole_paths = {}
  for _, entry in ipairs(entries_of(path)) do
    whole_paths[entry] = path .. "/" .. entry
  end
  local sums = result_files.checksums(whole_paths) or {}
  for entry, whole in pairs(whole_paths) do
    sums[entry] = sums[entry] or core.file_kind(whole) == "directory" and "folder" or nil
  end
  return json.object(sums)
end

---@param path string
---@return string? # what in it is the user's
local function users_part(path)
  local written = {}
  if core.file_kind(path .. "/" .. profile.FILE) then
    local ok, earlier = errors.try(profile.read, path)
    if not ok or type(earlier.files) ~= "table" then
      return profile.FILE .. ", which this hmem did not write"
    end
    written = earlier.files
  end
  local entries = entries_of(path)
  for _, entry in ipairs(entries) do
    if not written[entry] then
      return entry .. ", which no capture wrote"
    end
  end
  local sums = directory.checksums(path)
  for _, entry in ipairs(entries) do
    if sums[entry] ~= written[entry] then
      return entry .. ", which was edited"
    end
  end
end

---Checks the folder before the application starts, and makes the spool in it. An earlier capture
---stays until there is a new one.
---@param path string
---@return hmem.Spool
function directory.claim(path)
  local kind = core.file_kind(path)
  if path == "" or kind and kind ~= "directory" then
    errors.input('-o takes a directory, and "%s" is none', path)
  end
  local theirs = users_part(path)
  if theirs then
    errors.input("%s holds %s; name another directory with -o, or move this one away", path, theirs)
  end
  for _, name in ipairs(names_in(path)) do
    local pid = name:match(SPOOL)
    if pid and tonumber(pid) ~= core.machine().pid and core.file_kind("/proc/" .. pid) then
      errors.input("process %s is capturing into %s; name another directory with -o", pid, path)
    elseif pid then
      Spool.remove(path .. "/" .. name)
    end
  end
  return Spool.create(("%s/.spool-%d"):format(path, core.machine().pid))
end

---Empties the folder for the new capture. If it was changed while the application ran, it stays as
---it is, and the capture goes to a new one beside it.
---@param path string
---@return string path of the empty folder
function directory.vacate(path)
  if users_part(path) then
    local stem, number = assert(core.real_path(path)), 2
    while core.file_kind(stem .. "-" .. number) do
      number = number + 1
    end
    files.make_directories(stem .. "-" .. number)
    return stem .. "-" .. number
  end
  for _, entry in ipairs(entries_of(path)) do
    os.remove(path .. "/" .. entry)
  end
  os.remove(path .. "/" .. profile.FILE)
  return path
end

return directory
