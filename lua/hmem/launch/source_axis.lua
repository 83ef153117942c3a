-- The values of the axis `source`, and the file that each stands for. The script's own keep the
-- names that it gives them, so that rows are named alike from any working directory.
local core = require "hmem.core"
local declarations = require "hmem.launch.declaration"
local files = require "hmem.base.files"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local source = require "hmem.program.source"

---@class hmem.Sources
---@field declaration hmem.Declaration
---@field original string the baseline's
---@field measured string[] the default values
---@field edited boolean `source` differs from the script's `original`
---@field files table<string, string> absolute paths, by value
---@field hashes table<string, string>
local Sources = {}
Sources.__index = Sources

---@return string[] # where headers are looked for, after the folder of the file that names them
function Sources:include()
  -- A variant in another folder still finds the headers beside the script's own source.
  local own_folder = paths.directory(self:path(self.declaration.source))
  return lists.concat(self.declaration.include, { own_folder })
end

---A hash of a source with its includes, the same wherever the files lie.
---@param value string
---@return string
function Sources:hash(value)
  if not self.hashes[value] then
    local code = source.assemble {
      file = self:path(value),
      include = self:include(),
      options = self.declaration.options,
    }
    self.hashes[value] = source.portable_hash(code)
  end
  return self.hashes[value]
end

---@param declaration hmem.Declaration
---@return hmem.Sources
function Sources.new(declaration)
  local self = setmetatable({ declaration = declaration, files = {}, hashes = {} }, Sources)
  local own, original = declaration.source, declaration.original
  for _, value in ipairs(declarations.sources_of(declaration)) do
    self.files[value] = paths.join(declaration.directory, tostring(value))
  end
  self.edited = original ~= nil and self:hash(original) ~= self:hash(own)
  self.measured = { own }
  if self.edited then
    self.measured = { original }
  end
  for _, value in ipairs { own, table.unpack(declaration.variants) } do
    if value ~= original then
      lists.add_once(self.measured, value)
    end
  end
  self.original = self.measured[1]
  return self
end

---@param value string
---@return string
function Sources:path(value)
  return self.files[value] or core.real_path(value) or value
end

---The value for a file that the user named, relative to the working directory.
---@param typed string
---@return string
function Sources:adopt(typed)
  if not self.files[typed] or core.file_kind(typed) then
    files.open(typed):close()
    local path = core.real_path(typed) --[[@as string]]
    for _, value in ipairs(lists.sorted_keys(self.files)) do
      if core.real_path(self.files[value]) == path then
        return value
      end
    end
    while self.files[typed] do
      typed = "./" .. typed
    end
    self.files[typed] = path
  end
  return typed
end

return Sources
