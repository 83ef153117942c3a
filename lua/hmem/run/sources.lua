-- What a row measured: a hash of each script, module, kernel and array file that had been read. The
-- names start from the script's folder, so a project can be moved or resumed from elsewhere.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local text = require "hmem.base.text"

local sources = {}

local MAX_BYTES = 64 << 20

-- Stands for the folder that holds hmem's own kernels and scenarios.
local BUNDLED = "hmem:"
local bundle = paths.directory(paths.kernels) .. "/"
-- These only check and calibrate, so an upgrade that changes them makes no row stale.
local NOT_MEASURED = {
  [BUNDLED .. "kernels/runner/cache_size.cl"] = true,
  [BUNDLED .. "kernels/runner/probes.cl"] = true,
}

-- Marks the checksum of a file's bytes. Any other hash is of its text, whatever its line endings.
local BINARY = "cksum:"
-- Stands for the hash of a file that was looked for beside the script and was absent. If it appears
-- later, it takes a bundled kernel's place, which is a change too.
local MISSING = "missing"

---@param absolute string
---@param script string
---@return string # from the script's folder if it lies there, and else as it is
local function from_script_folder(absolute, script)
  local folder = (core.real_path(paths.directory(script)) or "") .. "/"
  if absolute:sub(1, #folder) == folder then
    return absolute:sub(#folder + 1)
  end
  return absolute
end

---@param path string
---@param script string
---@return string
local function name_of(path, script)
  local real = core.real_path(path) or path
  for _, bundled in ipairs { paths.kernels, paths.scenarios } do
    if real:sub(1, #bundled + 1) == bundled .. "/" then
      return BUNDLED .. real:sub(#bundle + 1)
    end
  end
  return from_script_folder(real, script)
end

---An input keeps the name by which it was reached, so that a link to another file is a change too.
---@param path string
---@param script string
---@return string
local function input_name_of(path, script)
  return from_script_folder(paths.join(core.real_path "." or "", path), script)
end

---What in_use last found of each path. A sweep has many rows, and few files.
---@type table<string, { code: string|false, script: string, name: string, hash: string }>
local known = {}

---@return table<string, string>? hashes by name; nil where no script's file is running
function sources.in_use()
  local script, hashes = paths.running_script, {}
  if not script then
    return nil
  end
  for path, code in pairs(files.code_read or {}) do
    local entry = known[path]
    if not entry or entry.code ~= code or entry.script ~= script then
      entry = { code = code, script = script }
      if code then
        entry.name, entry.hash = name_of(path, script), text.hash(code)
      else
        entry.name, entry.hash = input_name_of(path, script), MISSING
      end
    end
    known[path], hashes[entry.name] = entry, entry.hash
  end
  for path, checksum in pairs(files.data_read or {}) do
    if checksum then
      hashes[input_name_of(path, script)] = BINARY .. checksum
    end
  end
  return hashes
end

---Compares rows' sources with the files as they are now. Each file is read once.
---@param script string
---@return fun(hashes: table<string, string>): string? # the name of a file that differs
function sources.checker(script)
  local current = {}
  local function hash_now(name, is_binary)
    if current[name] == nil then
      local path = paths.join(paths.directory(script), name)
      if name:sub(1, #BUNDLED) == BUNDLED then
        path = bundle .. name:sub(#BUNDLED + 1)
      end
      if is_binary then
        current[name] = BINARY .. (files.checksum(path) or "")
      else
        local readable, code = errors.try(files.read_text, path, MAX_BYTES)
        current[name] = MISSING
        if readable then
          current[name] = text.hash(code)
        end
      end
    end
    return current[name]
  end
  local script_name = name_of(script, script)
  return function(hashes)
    if not hashes[script_name] then
      return "the script"
    end
    for _, name in ipairs(lists.sorted_keys(hashes)) do
      local is_binary = tostring(hashes[name]):sub(1, #BINARY) == BINARY
      if not NOT_MEASURED[name] and hash_now(tostring(name), is_binary) ~= hashes[name] then
        return name
      end
    end
  end
end

return sources
