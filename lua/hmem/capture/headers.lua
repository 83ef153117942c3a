-- Finds the headers of a captured source for program/includes.lua. The library has saved each file
-- that a plain #include could mean (src/capture/includes.h). A header that a macro names is known
-- only once the compiler has expanded the macro, and is read from where the application had it.
local compiler = require "hmem.program.compiler"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local includes = require "hmem.program.includes"
local paths = require "hmem.base.paths"
local text = require "hmem.base.text"
local tree = require "hmem.base.tree"

---A source or a header. Its identity is the hash of its text.
---@class hmem.CapturedFile: hmem.SourceFile
---@field saved_as? string the library's hash of it, if the library saved it
---@field beside? string the folder that it lay in; the source itself has none
---@field path? string if it is read from the disk, and not from the spool

---@class hmem.Headers
---@field device hmem.Device
---@field unit hmem.ProgramRecord
---@field saved table<string, table<string, table>> by includer and name, then by place
local Headers = {}
Headers.__index = Headers

local PROBE = [[
#include %s
kernel void HMEM_PLACE(global int *unused) {}
]]

---@type table<string, boolean> by device and form of #include
local prefers_working = {}

---Whether a compiler takes a header from the working folder before one from a folder of -I. It is
---given one in each, and they name its kernel differently.
---@param device hmem.Device
---@param operand string such as <probe.h>
---@return boolean
local function takes_working_folder(device, operand)
  local key = device.index .. operand
  if prefers_working[key] == nil then
    local scratch <close>, home = tree.temporary(), assert(core.real_path ".")
    files.make_directories(scratch.path .. "/option")
    tree.write(scratch.path .. "/probe.h", "#define HMEM_PLACE working\n")
    tree.write(scratch.path .. "/option/probe.h", "#define HMEM_PLACE option\n")
    assert(core.change_directory(scratch.path))
    local ok, program = pcall(compiler.build, device, PROBE:format(operand), "-I option")
    core.change_directory(home)
    prefers_working[key] = ok
      and program ~= nil
      and core.program_details(program).kernel_names == "working"
  end
  return prefers_working[key]
end

---The bytes that the library saved under a hash.
---@param unit hmem.ProgramRecord
---@param hash string
---@return string
function Headers.read_saved(unit, hash)
  local file <close> = io.open(("%s/text-%s"):format(unit.folder, hash), "rb")
  if file then
    return file:read "a"
  end
  return errors.unsupported "there was no room on the disk for its source"
end

---@param device hmem.Device
---@param unit hmem.ProgramRecord
---@return hmem.Headers
function Headers.new(device, unit)
  local saved = {}
  for _, include in ipairs(unit.includes or {}) do
    local key = include.from .. include.name
    saved[key] = saved[key] or {}
    saved[key][include.place] = include
  end
  return setmetatable({ device = device, unit = unit, saved = saved }, Headers)
end

---@param name string
---@param code string
---@param beside? string
---@return hmem.CapturedFile
local function file_of(name, code, beside)
  local function read()
    return code
  end
  return { name = name, identity = text.hash(code), beside = beside, read = read }
end

---@param name string
---@param hash string
---@param beside? string
---@return hmem.CapturedFile
function Headers:saved_file(name, hash, beside)
  local file = file_of(name, files.clean_text(Headers.read_saved(self.unit, hash), name), beside)
  file.saved_as = hash
  return file
end

---@param directory? string
---@param name string
---@return hmem.CapturedFile?
function Headers:disk_file(directory, name)
  local path = directory and paths.join(self.unit.working or "/", paths.join(directory, name))
  if not (path and paths.is_file(path)) then
    return nil
  end
  local file = file_of(name, files.read_text(path, includes.MAX_BYTES), paths.directory(path))
  file.path = path
  return file
end

---@param name string
---@param includer hmem.CapturedFile
---@return table<string, hmem.CapturedFile> # by the places of src/capture/includes.c
function Headers:candidates(name, includer)
  local found = {}
  for place, include in pairs(self.saved[(includer.saved_as or "") .. name] or {}) do
    found[place] = self:saved_file(name, include.text, include.beside)
  end
  if not next(found) then
    found.beside, found.working = self:disk_file(includer.beside, name), self:disk_file(".", name)
    for _, directory in ipairs(self.unit.directories or {}) do
      found.option = found.option or self:disk_file(directory, name)
    end
  end
  return found
end

---@param name string
---@param includer hmem.CapturedFile
---@param is_angled boolean
---@return hmem.CapturedFile?
function Headers:find(name, includer, is_angled)
  local found = self:candidates(name, includer)
  if found.embedded then
    return found.embedded
  elseif found.beside and not is_angled then
    return found.beside
  elseif
    not (found.working and found.option) or found.working.identity == found.option.identity
  then
    return found.option or found.working
  end
  -- Past a header's own folder, a compiler searches for a quoted name as for one in angle brackets.
  local operand = (is_angled or includer.beside) and "<probe.h>" or '"probe.h"'
  if takes_working_folder(self.device, operand) then
    return found.working
  end
  return found.option
end

return Headers
