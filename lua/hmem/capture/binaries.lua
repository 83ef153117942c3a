-- Keeps the source of each program whose binary an application has fetched, in the user's cache. A
-- later run that loads that binary then has the source too. src/capture/binaries.h matches the two.
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local json_lines = require "hmem.base.json_lines"
local paths = require "hmem.base.paths"
local tree = require "hmem.base.tree"

local binaries = {}

local MAX_BUILD_BYTES = 512 << 20

---@return string? # nil if it cannot be made
function binaries.folder()
  local folder = paths.user_cache() .. "/binaries"
  if errors.try(tree.make_private, folder) then
    return folder
  end
end

---Deletes the binaries of changes once they take too much room, as each is built again when a run
---needs it. The sources stay: only the application's own next build could bring one back.
function binaries.limit_builds()
  local folder = binaries.folder()
  local builds, bytes = folder and paths.glob(folder, "build-*") or {}, 0
  for _, path in ipairs(builds) do
    local file <close> = io.open(path, "rb") -- another hmem may just have deleted it
    bytes = bytes + (file and file:seek "end" or 0)
  end
  if bytes > MAX_BUILD_BYTES then
    for _, path in ipairs(builds) do
      os.remove(path)
    end
  end
end

---@param from string a folder
---@param to string
---@param hash string
local function copy_text(from, to, hash)
  if not paths.is_file(to .. "/text-" .. hash) then
    local file <close> = files.open(from .. "/text-" .. hash)
    files.replace(to .. "/text-" .. hash, file:read "a")
  end
end

---Keeps a program with its headers, and the parts that it was linked from.
---@param folder string
---@param process hmem.ProcessRecord
---@param identity string
local function keep(folder, process, identity)
  local program = process.programs[identity]
  if not program then
    return
  end
  for _, part in ipairs(program.parts or {}) do
    keep(folder, process, part)
  end
  for _, include in ipairs(program.includes or {}) do
    copy_text(process.folder, folder, include.text)
  end
  if program.text then
    copy_text(process.folder, folder, program.text)
  end
  json_lines.replace(("%s/program-%s"):format(folder, identity), { program })
end

---@param folder string
---@param process hmem.ProcessRecord
---@param identity string
local function fetch(folder, process, identity)
  local program = json_lines.read(("%s/program-%s"):format(folder, identity))[1]
  if process.programs[identity] then
    return
  elseif type(program) ~= "table" then
    process.programs[identity] = { form = "binary" }
    return
  end
  program.folder, process.programs[identity] = folder, program
  for _, part in ipairs(program.parts or {}) do
    fetch(folder, process, part)
  end
end

---Keeps the sources of the binaries that these processes fetched, and gives each process the
---sources of those that it loaded.
---@param processes hmem.ProcessRecord[]
---@return boolean # whether the source of each binary is now known
function binaries.exchange(processes)
  local folder, is_whole = binaries.folder(), true
  if not folder then
    return false
  end
  for _, process in ipairs(processes) do
    for _, record in ipairs(process.records.remembered) do
      is_whole = errors.try(keep, folder, process, record.identity) and is_whole
    end
  end
  for _, process in ipairs(processes) do
    for _, record in ipairs(process.records.recalled) do
      fetch(folder, process, record.identity)
    end
    for _, program in pairs(process.programs) do
      is_whole = is_whole and program.form ~= "binary"
    end
  end
  return is_whole
end

return binaries
