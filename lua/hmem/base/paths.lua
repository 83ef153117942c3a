-- Where hmem's own files are, and where the running script is.
local core = require "hmem.core"

local paths = {}

---@param path string
---@return string
function paths.directory(path)
  return path:match "^(.+)/[^/]*$" or path:match "^/" or "."
end

---@param path string
---@return string
function paths.base(path)
  return path:match "[^/]*$"
end

---@param directory string
---@param path string
---@return string
function paths.join(directory, path)
  if path:sub(1, 1) == "/" or directory == "." then
    return path
  end
  return directory .. "/" .. path
end

---@param path string
---@return boolean
function paths.is_file(path)
  return core.file_kind(path) == "file"
end

---Whether anything has that name, even a link that leads nowhere, which only a rename finds.
---@param path string
---@return boolean
function paths.exists(path)
  return core.file_kind(path) ~= nil or os.rename(path, path) == true
end

---The relative path from a directory to an existing file. An absolute path stays as it is.
---@param path string
---@param directory string
---@return string
function paths.relative(path, directory)
  if path:sub(1, 1) == "/" and paths.directory(path) ~= directory then
    return path
  end
  local target = (assert(core.real_path(paths.directory(path))) .. "/"):gsub("^//", "/")
  local start, way = (assert(core.real_path(directory)) .. "/"):gsub("^//", "/"), ""
  while target:sub(1, #start) ~= start do
    start, way = start:match "^(.*/).+$", way .. "../"
  end
  return way .. target:sub(#start + 1) .. paths.base(path)
end

---The sorted paths that match a wildcard pattern inside a directory, whose own name is literal.
---@param directory string
---@param pattern string
---@return string[]
function paths.glob(directory, pattern)
  return core.glob(directory:gsub("[%[%]*?\\]", "\\%0") .. "/" .. pattern)
end

local library = paths.directory(paths.directory(debug.getinfo(1, "S").source:sub(2)))
local library_prefix = "@" .. library .. "/"
core.set_library_prefix(library_prefix)

-- Installed, the bundled files lie beside the Lua; in a checkout, two levels up.
local installed = core.file_kind(library .. "/kernels") ~= nil
local root = library
if not installed then
  root = library .. "/../.."
end
root = core.real_path(root) or root
-- An installed library is PREFIX/share/lua/5.4/hmem.
local prefix = root .. "/../../../.."

paths.library = library
paths.kernels = root .. "/kernels"
paths.scenarios = root .. "/scenarios"

---The library names its own kernels by their whole path, so that no file of the user's replaces one.
---@param name string such as "gemm/naive.cl"
---@return string
function paths.bundled_kernel(name)
  return paths.kernels .. "/" .. name
end

---The running program, if that is the `hmem` command.
---@type string?
paths.running_command = nil

---Where `make` put its products, for Lua that is run from a checkout.
---@return string
local function build_folder()
  if paths.running_command then
    return paths.directory(assert(core.real_path(paths.running_command)))
  end
  local module = package.searchpath("hmem.core", package.cpath)
  if module then
    return paths.directory(module) .. "/../.."
  end
  return root .. "/build"
end

---A library that hmem loads into another program.
---@param name string such as "capture.so"
---@return string
function paths.native_library(name)
  if installed then
    return prefix .. "/lib/lua/5.4/hmem/" .. name
  end
  return build_folder() .. "/lib/hmem/" .. name
end

---The `hmem` command, which is also the worker of a script that stock Lua or an application runs.
---@return string
function paths.command()
  if paths.running_command then
    return paths.running_command
  elseif installed then
    return prefix .. "/bin/hmem"
  end
  return build_folder() .. "/hmem"
end

---Where hmem keeps what it has learnt of this machine. It need not exist.
---@return string
function paths.user_cache()
  local cache = os.getenv "XDG_CACHE_HOME" or ""
  if cache:sub(1, 1) ~= "/" then -- the XDG specification says to ignore a relative path
    cache = (os.getenv "HOME" or "") .. "/.cache"
  end
  return cache .. "/hmem"
end

---The script that hmem was asked to run, while it runs.
---@type string?
paths.running_script = nil

---Where a script's relative names start: the folder of the file that made the call, then those of
---its callers, then that of the running script. With none of them, it is the working directory.
---@return string[]
function paths.script_directories()
  local directories = {}
  for level = 2, math.huge do
    local frame = debug.getinfo(level, "S")
    if not frame then
      break
    end
    local source = frame.source
    if source:sub(1, 1) == "@" and source:sub(1, #library_prefix) ~= library_prefix then
      directories[#directories + 1] = paths.directory(source:sub(2))
    end
  end
  directories[#directories + 1] = paths.running_script and paths.directory(paths.running_script)
  directories[1] = directories[1] or "."
  return directories
end

return paths
