-- Tells whether the files that changes were made from are still the same, so that a start needs no
-- worker and no device.
local files = require "hmem.base.files"
local paths = require "hmem.base.paths"
local text = require "hmem.base.text"

local inputs = {}

local MISSING, CHANGING = "missing", "changing"

---@param path string
---@return string?
local function content_of(path)
  if not paths.is_file(path) then
    return nil
  end
  local file <close> = io.open(path, "rb")
  return file and file:read "a"
end

---@param path string
---@return string
function inputs.hash(path)
  local content = content_of(path)
  if not content then
    return MISSING
  end
  return text.hash(content)
end

---Hashes a file that was read earlier. If the file has been saved again since then, this returns a
---value that matches no hash.
---@param path string
---@param code string|false as files.code_read has it
---@return string
function inputs.hash_if_still(path, code)
  local content = content_of(path)
  if not content and not code then
    return MISSING
  elseif content and files.clean_text(content, path) == code then
    return text.hash(content)
  end
  return CHANGING
end

---@param hashes table<string, string> by path
---@return boolean
function inputs.are_unchanged(hashes)
  for path, hash in pairs(hashes) do
    if inputs.hash(path) ~= hash then
      return false
    end
  end
  return true
end

return inputs
