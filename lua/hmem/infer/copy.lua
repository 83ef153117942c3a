-- hmem new --from NAME: copies a bundled scenario, with the helpers and kernels that it names.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local includes = require "hmem.program.includes"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local scripts = require "hmem.run.script"
local source = require "hmem.program.source"
local text = require "hmem.base.text"

local MAX_BYTES = 1 << 20

---@alias hmem.CopiedFile { name: string, content: string } its name is relative to the script

---What a bundled file needs: for a script, its `lib` modules and the kernel files that it names; for a
---kernel, its includes. The kernels of hmem.gemm and hmem.stepper belong to the library, and are not copied.
---@param file hmem.CopiedFile
---@param origin string where it is bundled
---@return { name: string, origin: string }[]
local function needs(file, origin)
  local needed = {}
  local function add(name, path)
    if path and paths.is_file(path) then
      needed[#needed + 1] = { name = name, origin = path }
    end
  end
  if file.name:find "%.lua$" then
    for module in file.content:gmatch 'require[ (]"(lib%.[%w_.]+)"' do
      local name = module:gsub("%.", "/") .. ".lua"
      add(name, paths.join(paths.scenarios, name))
    end
    for name in file.content:gmatch '"([%w_/]+%.cl)"' do
      local bundled = source.bundled_name(name)
      add(name, bundled and paths.bundled_kernel(bundled))
    end
  else
    local function read()
      return file.content
    end
    includes.flatten {
      file = { name = file.name, identity = origin, read = read },
      find = function(name)
        add(paths.join(paths.directory(file.name), name), paths.join(paths.directory(origin), name))
      end,
    }
  end
  return needed
end

---@param scenario string a bundled name
---@return hmem.CopiedFile[] # the script, then all that it needs
local function gather(scenario)
  local gathered, seen = {}, {}
  local function visit(name, origin)
    if not seen[name] then
      local file = { name = name, content = files.read_text(origin, MAX_BYTES) }
      seen[name], gathered[#gathered + 1] = true, file
      for _, needed in ipairs(needs(file, origin)) do
        visit(needed.name, needed.origin)
      end
    end
  end
  visit(scenario .. ".lua", paths.join(paths.scenarios, scenario .. ".lua"))
  return gathered
end

---@param word string as typed, such as "Million-Steps" or "triad.lua"
---@return string
local function bundled_name(word)
  local names, name = scripts.bundled(), word:lower():gsub("-", "_"):gsub("%.lua$", "")
  if not lists.find(names, name) then
    errors.input('--from: there is no bundled scenario "%s"%s', word, text.suggest(name, names))
  end
  return name
end

---@param path string
---@param content string
---@return boolean
local function holds(path, content)
  if not paths.is_file(path) then
    return false
  end
  local file <close> = files.open(path)
  return file:read(#content + 1) == content
end

---Refuses a place where the files cannot all go, before any is written. Several copies may share a
---folder, so a helper or a kernel that is already there, unchanged, is no obstacle.
---@param gathered hmem.CopiedFile[]
---@param directory string
local function check_room(gathered, directory)
  for i, file in ipairs(gathered) do
    local path = paths.join(directory, file.name)
    local folder = paths.directory(path)
    if paths.exists(folder) and core.file_kind(folder) ~= "directory" then
      errors.input("%s is not a directory; with --from, -o names the folder to copy into", folder)
    elseif paths.exists(path) and (i == 1 or not holds(path, file.content)) then
      errors.input("%s exists, so nothing is copied; name another folder with -o", path)
    end
  end
end

---@param name string a bundled scenario's, as typed
---@param output? string the folder to copy into
---@return string[] paths the script, then all that it needs
return function(name, output)
  local directory = (output or "."):gsub("(.)/+$", "%1")
  if directory == "-" or directory == "" then
    errors.input "with --from, -o names the folder to copy into"
  end
  local gathered = gather(bundled_name(name))
  check_room(gathered, directory)
  -- The script goes last, so that a copy which fails half-way can be tried again.
  for i = #gathered, 1, -1 do
    local path = paths.join(directory, gathered[i].name)
    if not paths.exists(path) then
      files.make_directories(paths.directory(path))
      files.replace(path, gathered[i].content)
    end
  end
  return lists.map(gathered, function(file)
    return paths.join(directory, file.name)
  end)
end
