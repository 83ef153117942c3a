-- Folders and files that hold a user's data, such as a capture's, and so are private.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"

local tree = {}

local OWNER_ONLY = { directory = tonumber("700", 8), file = tonumber("600", 8) }

---The names in a folder, hidden ones too.
---@param path string
---@return string[]
function tree.names_in(path)
  local names = {}
  for _, pattern in ipairs { "*", ".[!.]*", "..?*" } do
    lists.append(names, lists.map(paths.glob(path, pattern), paths.base))
  end
  return names
end

---Lets only the user read a file or a folder.
---@param path string
function tree.restrict(path)
  core.set_permissions(path, OWNER_ONLY[core.file_kind(path)] or OWNER_ONLY.file)
end

---@param path string a folder, which may exist
function tree.make_private(path)
  files.make_directories(path)
  tree.restrict(path)
end

---Writes a file of a draft. Unlike files.replace, it does not wait for the disk, which may have
---gigabytes of snapshots to write first.
---@param path string
---@param content string
function tree.write(path, content)
  local file <close>, reason = io.open(path, "wb")
  if file then
    file:setvbuf "no"
    reason = select(2, file:write(content))
  end
  if reason then
    os.remove(path)
    errors.runtime("cannot write %s: %s", path, reason)
  end
end

---@param from string
---@param to string
function tree.move(from, to)
  local moved, reason = os.rename(from, to)
  if not moved then
    errors.runtime("cannot write %s: %s", to, reason)
  end
end

local ENOTEMPTY = 39

---Removes a file, or a folder with all that is in it. A link is removed, and never followed.
---@param path string
function tree.remove(path)
  local _, _, code = os.remove(path)
  if code == ENOTEMPTY then
    for _, name in ipairs(tree.names_in(path)) do
      tree.remove(path .. "/" .. name)
    end
    os.remove(path)
  end
end

---A private folder that goes when it is closed.
---@return { path: string }
function tree.temporary()
  local path = os.tmpname()
  os.remove(path)
  tree.make_private(path)
  return setmetatable({ path = path }, {
    __close = function()
      tree.remove(path)
    end,
  })
end

return tree
