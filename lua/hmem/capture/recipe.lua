-- What a scenario builds and launches, as plain data. A capture stores the application's own, and
-- `hmem apply` finds the changes by comparing each row's with it. docs/capture.md has the fields.
local files = require "hmem.base.files"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"

local recipe = {}

local MAX_BYTES = 16 << 20

---@class hmem.Recipe
---@field code string the hash of the source or the SPIR-V
---@field options string
---@field macros string
---@field global string such as "1920x1080"
---@field group string the same, or "auto"
---@field offset string
---@field scratch string the place and bytes of each local argument, such as "3:1024 4:256"
---@field arguments string[] each one's type and value

---The same text for equal values, whether a script spells them as integers, reals or expressions.
---@param value any
---@return string
local function spell(value)
  if type(value) == "number" then
    return math.tointeger(value) and ("%d"):format(value) or ("%.17g"):format(value)
  elseif type(value) ~= "table" then
    return tostring(value)
  end
  local parts = {}
  for i, key in ipairs(lists.sorted_keys(value)) do
    parts[i] = (math.type(key) and "" or key .. "=") .. spell(value[key])
  end
  return "{" .. table.concat(parts, ",") .. "}"
end

---The application passes bytes, so an edit must read them as the same type.
---@param element? hmem.Type
---@return string
local function spell_type(element)
  if not element or element.scalar then
    return element and element.scalar .. (element.lanes > 1 and element.lanes or "") or "bytes"
  end
  local fields = {}
  for i, field in ipairs(element.fields or {}) do
    fields[i] = ("%s %s@%d"):format(field.type, field.name, field.offset)
  end
  return ("struct(%d){%s}"):format(element.size, table.concat(fields, ","))
end

---Saving a source with other line ends is no edit.
---@param path string
---@return string
function recipe.hash_of(path)
  if path:find "%.spv$" then
    local file <close> = files.open(path)
    return text.hash(file:read "a")
  end
  return text.hash(files.read_text(path, MAX_BYTES))
end

---@param sizes? integer|integer[]
---@return string?
local function spell_sizes(sizes)
  return sizes and text.join(type(sizes) == "table" and sizes or { sizes }, "x")
end

---The fields that need no build.
---@param program hmem.ProgramSpec
---@param launch table with no expression left in it
---@return hmem.Recipe
function recipe.outline(program, launch)
  local macros = {}
  for i, name in ipairs(lists.sorted_keys(program.defines or {})) do
    macros[i] = name .. "=" .. spell(program.defines[name])
  end
  return {
    code = recipe.hash_of(program.file),
    options = text.valid_utf8(program.options or ""),
    macros = table.concat(macros, " "),
    global = spell_sizes(launch.global),
    group = spell_sizes(launch.group) or "auto",
    offset = spell_sizes(launch.offset) or "0",
  }
end

---@param program hmem.ProgramSpec
---@param launch table with no expression left in it
---@param kernel hmem.Kernel built from that program
---@return hmem.Recipe
function recipe.of(program, launch, kernel)
  local made, scratch = recipe.outline(program, launch), {}
  made.group = spell_sizes(
    kernel.required_group
      and { table.unpack(kernel.required_group, 1, select(2, made.global:gsub("%d+", ""))) }
  ) or made.group
  made.arguments = {}
  for place, parameter in ipairs(kernel:parameters()) do
    local kind = parameter.kind == "value" and spell_type(kernel:type(place)) or parameter.kind
    made.arguments[place] = kind == "scratch" and kind or kind .. " " .. spell(launch[place])
    scratch[#scratch + 1] = kind == "scratch" and place .. ":" .. spell(launch[place]) or nil
  end
  made.scratch = table.concat(scratch, " ")
  return made
end

return recipe
