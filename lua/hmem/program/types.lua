-- Layouts, which are plain data, and the element types that are made from them. A layout may come
-- from the compiler, from a SPIR-V module or from a script.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local validate = require "hmem.base.validate"

local types = {}

---@class hmem.StructLayout
---@field name? string
---@field size integer
---@field union? boolean fields share their bytes
---@field fields { name: string, offset: integer, type: hmem.TypeLayout }[]

---@class hmem.ListLayout
---@field element hmem.TypeLayout
---@field count integer

---A string names another type. It may end in dimensions or a star, as "float[2][3]" and "Node*" do.
---@alias hmem.TypeLayout string|hmem.StructLayout|hmem.ListLayout

local MAX_DEPTH = 100
local POINTER_BYTES = string.packsize "T"

---OpenCL C's own type of that name, however it is spelt. An atomic is its plain type.
---@param name string
---@return hmem.Type?
function types.builtin(name)
  local scalar, lanes = name:match "^(.-) __attribute__%(%(ext_vector_type%((%d+)%)%)%)$"
  name = scalar or name:match "^_Atomic%((.*)%)$" or name:match "^atomic_(%a+)$" or name
  local sign, size = "", nil
  for word in name:gmatch "%S+" do
    if word == "unsigned" then
      sign = "u"
    elseif word ~= "signed" and word ~= "int" then
      size = (size or "") .. word
    end
  end
  if name:find "%S" then
    return core.builtin_type(sign .. (size or "int") .. (lanes or ""))
  end
end

---The name that must be looked up to understand a type's name: "Row" for "Row[4]".
---@param name string
---@return string? # nil if it needs none
function types.named_in(name)
  local base = name:gsub("%[%d+%]", "")
  if not base:match "%*$" and not types.builtin(base) then
    return base
  end
end

---Makes the types of one program, each once.
---@class hmem.TypeMaker
---@field layouts table<string, hmem.TypeLayout> by name
---@field made table<hmem.TypeLayout, hmem.Type>
local Maker = {}
Maker.__index = Maker

---@param layouts table<string, hmem.TypeLayout>
---@return hmem.TypeMaker
function types.maker(layouts)
  return setmetatable({ layouts = layouts, made = {} }, Maker)
end

---@param name string
---@param depth integer
---@return hmem.Type
function Maker:named(name, depth)
  local base, count, rest = name:match "^([^[]*)%[(%d+)%]([%d%[%]]*)$"
  if base then
    return core.list_type(self:make(base .. rest, name, depth), tonumber(count) --[[@as integer]])
  elseif name:match "%*$" then
    return core.pointer_type(POINTER_BYTES)
  end
  local builtin = types.builtin(name)
  if not builtin and not self.layouts[name] then
    errors.misuse('the layout of "%s" is not known', name)
  end
  return builtin or self:make(self.layouts[name], name, depth)
end

---@param layout hmem.StructLayout
---@param name string
---@param depth integer
---@return hmem.Type
function Maker:struct(layout, name, depth)
  local what = "the layout of " .. name
  validate.fields(
    layout,
    { name = "string|nil", size = "integer", union = "boolean|nil", fields = "table" },
    what
  )
  if not layout.fields[1] then
    errors.misuse("%s has no fields", name)
  end
  local fields = {}
  for i, field in ipairs(layout.fields) do
    local expected = { name = "string", offset = "integer", type = "string|table" }
    validate.fields(field, expected, ("field %d of %s"):format(i, name))
    fields[i] = { field.name, field.offset, self:make(field.type, field.name, depth) }
  end
  return core.struct_type(layout.name or name, layout.size, fields, layout.union or false)
end

---@param layout hmem.TypeLayout
---@param name? string for a struct that has none of its own
---@param depth? integer
---@return hmem.Type
function Maker:make(layout, name, depth)
  depth = (depth or 0) + 1
  validate.type(layout, "string|table", ("the layout of %s"):format(name))
  if self.made[layout] then
    return self.made[layout]
  elseif depth > MAX_DEPTH then
    errors.misuse("%s holds itself, or nests too many types deep", name)
  elseif type(layout) == "string" then
    self.made[layout] = self:named(layout, depth)
  elseif layout.element then
    validate.fields(layout, { element = "string|table", count = "integer" }, "a list's layout")
    self.made[layout] = core.list_type(self:make(layout.element, name, depth), layout.count)
  else
    self.made[layout] = self:struct(layout --[[@as hmem.StructLayout]], name or "struct", depth)
  end
  return self.made[layout]
end

return types
