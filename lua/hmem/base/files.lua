-- Reading users' files, and replacing files whole or not at all.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local paths = require "hmem.base.paths"
local text = require "hmem.base.text"

local files = {}

---Opens a regular file for reading.
---@param path string
---@return file* file
---@return integer size
function files.open(path)
  local kind, reason = core.file_kind(path)
  if not kind then
    errors.input("cannot read %s", reason)
  elseif kind ~= "file" then
    errors.input("cannot read %s: it is not a regular file", path)
  end
  local file, refusal = io.open(path, "rb")
  if not file then
    errors.input("cannot read %s", refusal)
  end
  ---@cast file file*
  local size = file:seek "end"
  file:seek "set"
  return file, size
end

---Text with no byte-order mark and plain newlines.
---@param content string
---@param name string
---@return string
function files.clean_text(content, name)
  if content:find("\0", 1, true) then
    errors.input("%s holds zero bytes, as UTF-16 and binary files do; save it as UTF-8", name)
  end
  if content:sub(1, 3) == "\u{feff}" then
    content = content:sub(4)
  end
  if content:find("\r", 1, true) then -- gsub is slow over a large file
    content = content:gsub("\r\n?", "\n")
  end
  return content
end

---@param path string
---@param limit integer bytes
---@return string
function files.read_text(path, limit)
  local file <close>, size = files.open(path)
  if size > limit then
    errors.input("%s is too large: %d bytes, where the limit is %d", path, size, limit)
  end
  return files.clean_text(file:read "a", path)
end

---The text of each script, module and kernel that the running script has read, by path. Rows
---record them, so that --resume can tell when one has been edited. It is false for a file that would
---have been read if it were there.
---@type table<string, string|false>?
files.code_read = nil

---@param path string
---@param limit integer bytes
---@return string
function files.read_code(path, limit)
  local code = files.read_text(path, limit)
  if files.code_read then
    files.code_read[path] = code
  end
  return code
end

---@param path string
function files.note_missing(path)
  if files.code_read then
    files.code_read[path] = false
  end
end

---@param path string
---@return string? # what `cksum` gives; nil for what is no readable, regular file
function files.checksum(path)
  if not paths.is_file(path) then
    return nil
  end
  local pipe <close> = io.popen("cksum 2>&1 <" .. text.shell_quote(path))
  return pipe and pipe:read("a"):match "^(%d+) %d+"
end

---Like code_read, for arrays and SPIR-V: each file's checksum when it was first read. It is false
---for a file that the script wrote before reading it, which is no input.
---@type table<string, string|false>?
files.data_read = nil

---@param path string a binary file that is about to be read
function files.note_input(path)
  if files.data_read and files.data_read[path] == nil then
    files.data_read[path] = files.checksum(path) or false
  end
end

---The file to replace, and the temporary one that is written first. A device
---or a pipe is written directly; a link is followed.
---@param path string
---@return string target
---@return string draft
local function plan_replacement(path)
  local kind = core.file_kind(path)
  if kind == "directory" then
    errors.input("cannot write %s: it is a directory", path)
  elseif kind == "other" or path:match "^/dev/std" or path:match "^/dev/fd/" then
    return path, path
  end
  local target = core.real_path(path) or path
  -- The name has a table's address in it, so that two Lua states in one process do not collide.
  return target, ("%s/.hmem-%d-%p"):format(paths.directory(target), core.machine().pid, files)
end

---@param path string
---@param draft string
---@param mode? string
---@return file*
local function create(path, draft, mode)
  local file, reason = io.open(draft, mode or "wb")
  if not file then
    errors.input("cannot write %s%s", path, tostring(reason):sub(#draft + 1))
  end
  return file --[[@as file*]]
end

---Raises now the error that writing would raise later.
---@param path string
function files.check_writable(path)
  if path == "" or #paths.base(path) > 240 then
    errors.input('cannot write "%s": a name has 1 to 240 bytes', path)
  end
  local target, draft = plan_replacement(path)
  if draft ~= target then
    create(path, draft):close()
    os.remove(draft)
  end
  if paths.is_file(target) then
    local file <close>, reason = io.open(target, "ab")
    if not file then
      errors.input("cannot write %s", reason)
    end
  end
end

---The open lock files of this Lua state, by path. They are removed when it closes.
---@type table<string, file*>
local claims = setmetatable({}, {
  __gc = function(held)
    for lock in pairs(held) do
      os.remove(lock)
    end
  end,
})

---Reserves a file for this process, or refuses it if another that still runs has done so. Two that
---replaced one file in turn would each lose the other's work. The lock is on a hidden file beside it,
---as replacing a file would leave its lock behind.
---@param path string
function files.claim(path)
  local target, draft = plan_replacement(path)
  local directory = core.real_path(paths.directory(target))
  local lock = ("%s/.%s.hmem-lock"):format(directory, paths.base(target))
  while draft ~= target and not claims[lock] do
    local file = create(path, lock, "ab")
    -- This is false if the previous holder removed the lock file after it was opened here.
    local is_current = core.lock(file, lock, true)
    if is_current then
      claims[lock] = file
    else
      file:close()
      if is_current == nil then
        errors.input("another hmem is still writing %s; give each run a file of its own", path)
      end
    end
  end
end

---Like check_writable, and also refuses a path that is one of the inputs.
---@param path string
---@param inputs string[]
function files.check_output(path, inputs)
  local existing = core.real_path(path)
  for _, input in ipairs(inputs) do
    if existing and core.real_path(input) == existing then
      errors.input("out=%s would overwrite an input", path)
    end
  end
  files.check_writable(path)
end

---Replaces a file atomically: on any failure, the old content stays.
---@param path string
---@param content string|fun(write: fun(part: string))
function files.replace(path, content)
  local target, draft = plan_replacement(path)
  local direct = draft == target
  if files.data_read then
    files.data_read[path] = files.data_read[path] or false
  end
  local file = create(path, draft)
  local _ <close> = errors.finally(function()
    if io.type(file) == "file" then
      file:close()
    end
    if not direct then
      os.remove(draft)
    end
  end)
  local function require_ok(ok, reason)
    if not ok then
      errors.runtime("cannot write %s: %s", path, reason)
    end
  end
  local function write(part)
    require_ok(file:write(part))
  end
  if type(content) == "string" then
    write(content)
  else
    content(write)
  end
  if direct then
    return require_ok(file:close())
  end
  require_ok(core.sync(file))
  require_ok(file:close())
  local existing, permissions = core.file_kind(target)
  if existing then
    require_ok(core.set_permissions(draft, permissions --[[@as integer]]))
  end
  require_ok(os.rename(draft, target))
end

---A new, empty file, which is removed when the result is closed.
---@return { path: string }
function files.temporary()
  local function remove(self)
    os.remove(self.path)
  end
  return setmetatable({ path = os.tmpname() }, { __close = remove })
end

---@param path string
function files.make_directories(path)
  if not core.file_kind(path) then
    files.make_directories(paths.directory(path))
    local ok, reason = core.make_directory(path)
    if not ok then
      errors.input("cannot create %s", reason)
    end
  end
end

return files
