-- Reads a SPIR-V module's signatures and struct layouts. The numbers are those of the SPIR-V
-- specification, and types are laid out by OpenCL C's rules, as its environment specification asks.
local errors = require "hmem.base.errors"
local signature = require "hmem.program.signature"

local spirv = {}

local MAGIC, HEADER_BYTES, MAX_DEPTH = 0x07230203, 20, 64

local OPCODES = {
  [5] = "Name",
  [6] = "MemberName",
  [7] = "String",
  [12] = "ExtInst",
  [14] = "MemoryModel",
  [15] = "EntryPoint",
  [17] = "Capability",
  [19] = "TypeVoid",
  [20] = "TypeBool",
  [21] = "TypeInt",
  [22] = "TypeFloat",
  [23] = "TypeVector",
  [25] = "TypeImage",
  [26] = "TypeSampler",
  [28] = "TypeArray",
  [30] = "TypeStruct",
  [32] = "TypePointer",
  [37] = "TypeQueue",
  [38] = "TypePipe",
  [43] = "Constant",
  [54] = "Function",
  [55] = "FunctionParameter",
  [56] = "FunctionEnd",
  [59] = "Variable",
  [71] = "Decorate",
  [74] = "GroupDecorate",
  [4417] = "TypePointer", -- untyped: it has no third operand
}

local KERNEL_MODEL, PHYSICAL_32, PARAMETER_ATTRIBUTE = 6, 1, 38
local PIPES, DEVICE_ENQUEUE, PRINTF = 17, 19, 184
local DECORATIONS = { [10] = "packed", [22] = "const" }
local ATTRIBUTES = { [0] = "unsigned", [2] = "by_value", [6] = "const" }
local SPACES = { [0] = "constant", [4] = "local", [5] = "global" }
local ACCESSES = { [0] = "read_only", "write_only", "read_write" }
local IMAGES = { [0] = "1d", "2d", "3d", [5] = "1d_buffer" }
local OPAQUE = { TypeSampler = "sampler_t", TypeQueue = "queue_t", TypePipe = "pipe" }
local INTEGERS = { char = true, short = true, int = true, long = true }
local SCALARS = {
  TypeInt = { [8] = "char", [16] = "short", [32] = "int", [64] = "long" },
  TypeFloat = { [16] = "half", [32] = "float", [64] = "double" },
}

---@param start string the first bytes of a file
---@return boolean
function spirv.is_module(start)
  return start:sub(1, 4) == string.pack("<I4", MAGIC)
    or start:sub(1, 4) == string.pack(">I4", MAGIC)
end

---A module may be in either byte order, and drivers take only the host's.
---@param bytes string
---@return string
function spirv.in_host_order(bytes)
  if string.unpack("=I4", bytes) == MAGIC then
    return bytes
  end
  return (bytes:gsub("(.)(.)(.)(.)", "%4%3%2%1"))
end

---@param bytes string a module that `spirv.read` has taken
---@return string # such as "1.2"
function spirv.version(bytes)
  local word = string.unpack("=I4", bytes, 5)
  return ("%d.%d"):format(word >> 16 & 255, word >> 8 & 255)
end

---An instruction's operands, as words.
---@class hmem.SpirvInstruction
---@field op string
---@field [integer] integer

---@class hmem.SpirvType
---@field name string
---@field layout? hmem.TypeLayout
---@field size? integer
---@field alignment? integer

---@class hmem.SpirvModule
---@field names table<integer|string, string> by id, or by "id.member"
---@field marks table<integer, table<string, boolean>> decorations, by id
---@field definitions table<integer, hmem.SpirvInstruction> of types and constants, by id
---@field parameters table<integer, hmem.SpirvInstruction[]> by function
---@field kernels table<string, integer|false> the function of each entry point; false for a shader
---@field type_lists table<string, string> each kernel's types as written, where a compiler kept them
---@field pointer_bytes integer
---@field has_side_effects? boolean it prints, has pipes, enqueues, or keeps state between launches
---@field types table<integer, hmem.SpirvType>
---@field layouts table<string, hmem.TypeLayout>
local Module = {}
Module.__index = Module

---@param instruction hmem.SpirvInstruction
---@param first integer
---@return string
local function literal_string(instruction, first)
  local parts = {}
  for i = first, #instruction do
    parts[#parts + 1] = string.pack("<I4", instruction[i])
  end
  return table.concat(parts):match "^[^\0]*"
end

---@param id integer
---@param mark? string
function Module:mark(id, mark)
  self.marks[id] = self.marks[id] or {}
  self.marks[id][mark or "other"] = true
end

---@param id integer
---@param mark string
---@return boolean
function Module:has(id, mark)
  return self.marks[id] ~= nil and self.marks[id][mark] == true
end

---@param each hmem.SpirvInstruction a capability, an extended instruction or a variable
---@return boolean
function Module:is_side_effect(each)
  if each.op == "Capability" then
    return each[1] == PIPES or each[1] == DEVICE_ENQUEUE
  elseif each.op == "ExtInst" then
    return each[4] == PRINTF
  end
  return SPACES[each[3]] == "global" and not self:has(each[2], "const")
end

---@param each hmem.SpirvInstruction
function Module:note(each)
  local op, id = each.op, each[1]
  if op == "Name" then
    self.names[id] = literal_string(each, 2)
  elseif op == "MemberName" then
    self.names[id .. "." .. each[2]] = literal_string(each, 3)
  elseif op == "String" then
    local kernel, list = literal_string(each, 2):match "^kernel_arg_type%.([^.]*)%.(.*)"
    self.type_lists[kernel or ""] = list
  elseif op == "MemoryModel" then
    if id == PHYSICAL_32 then
      self.pointer_bytes = 4
    end
  elseif op == "Capability" or op == "ExtInst" or op == "Variable" then
    self.has_side_effects = self.has_side_effects or self:is_side_effect(each)
  elseif op == "EntryPoint" then
    self.kernels[literal_string(each, 3)] = id == KERNEL_MODEL and each[2]
  elseif op == "Decorate" and each[2] == PARAMETER_ATTRIBUTE then
    self:mark(id, ATTRIBUTES[each[3]])
  elseif op == "Decorate" then
    self:mark(id, DECORATIONS[each[2]])
  elseif op == "GroupDecorate" then
    for mark in pairs(self.marks[id] or {}) do
      for i = 2, #each do
        self:mark(each[i], mark)
      end
    end
  elseif op == "Constant" then
    self.definitions[each[2]] = each
  else
    self.definitions[id] = each
  end
end

---@param bytes string
---@return string? fault
function Module:load(bytes)
  local position, parameters = HEADER_BYTES + 1, nil
  while position + 3 <= #bytes do
    local first = string.unpack("=I4", bytes, position)
    local words, op = first >> 16, OPCODES[first & 0xffff]
    if words == 0 or position + 4 * words - 1 > #bytes then
      break
    end
    local each = { op = op }
    if op then
      each = { op = op, string.unpack(("=I4"):rep(words - 1), bytes, position + 4) }
      each[words] = nil -- the position that unpack adds
    end
    if op == "Function" then
      parameters = {}
      self.parameters[each[2] or 0] = parameters
    elseif op == "FunctionEnd" then
      parameters = nil
    elseif op == "FunctionParameter" then
      table.insert(parameters --[[@as table]], each)
    elseif op then
      self:note(each)
    end
    position = position + 4 * words
  end
  local whole = position == #bytes + 1 and not parameters
  for _, id in pairs(self.kernels) do
    if not id then
      return "it is a shader for Vulkan or OpenGL, and has no OpenCL kernel"
    end
    whole = whole and self.parameters[id] ~= nil
  end
  if not whole then
    return "it is truncated or damaged"
  elseif not next(self.kernels) then
    return "it has no kernel"
  end
end

---@param id integer
---@param definition hmem.SpirvInstruction
---@param depth integer
---@return hmem.SpirvType
function Module:struct(id, definition, depth)
  local name = (self.names[id] or ("struct" .. id)):gsub("^%a+%.", ""):gsub("[^%w_]", "_")
  local fields, size, alignment = {}, 0, 1
  for i = 2, #definition do
    local member = self:type(definition[i], depth)
    if not member.layout then
      return { name = name }
    end
    local step = member.alignment --[[@as integer]]
    if self:has(id, "packed") then
      step = 1
    end
    local offset = (size + step - 1) // step * step
    if member.size > 0 then
      local field = self.names[id .. "." .. i - 2] or ("field" .. i - 1)
      fields[#fields + 1] = { name = field, offset = offset, type = member.layout }
    end
    size, alignment = offset + member.size, math.max(alignment, step)
  end
  size = (size + alignment - 1) // alignment * alignment
  if self.layouts[name] then
    name = name .. "_" .. id
  end
  self.layouts[name] = fields[1] and { name = name, size = size, fields = fields }
  return { name = name, layout = self.layouts[name], size = size, alignment = alignment }
end

---@param name string of a scalar or a vector
---@param size integer
---@return hmem.SpirvType
local function plain_type(name, size)
  return { name = name, layout = name, size = size, alignment = size }
end

---@param definition hmem.SpirvInstruction
---@return string
local function image_name(definition)
  local name = "image" .. tostring(IMAGES[definition[3]])
  if definition[5] == 1 then
    name = name .. "_array"
  end
  if definition[4] == 1 then
    name = name .. "_depth"
  end
  return name .. "_t"
end

---@param id integer
---@param depth integer
---@return hmem.SpirvType
function Module:describe(id, depth)
  local definition = self.definitions[id] or {}
  local op = definition.op
  if op == "TypeBool" then
    return plain_type("uchar", 1)
  elseif SCALARS[op] and SCALARS[op][definition[2]] then
    return plain_type(SCALARS[op][definition[2]], definition[2] // 8)
  elseif op == "TypeVector" then
    local lane, lanes = self:type(definition[2], depth), definition[3]
    if lanes == 3 then
      return plain_type(lane.name .. 3, 4 * lane.size)
    end
    return plain_type(lane.name .. lanes, lanes * lane.size)
  elseif op == "TypeArray" then
    local item, length = self:type(definition[2], depth), self.definitions[definition[3]]
    local count = length and length[3]
    if item.layout and count then
      return {
        name = item.name:gsub("^[^[]*", "%0[" .. count .. "]"),
        layout = { element = item.layout, count = count },
        size = item.size * count,
        alignment = item.alignment,
      }
    end
  elseif op == "TypePointer" then
    local pointer = plain_type("void*", self.pointer_bytes)
    if self.pointer_bytes ~= string.packsize "T" then
      pointer.layout = "uint"
    end
    return pointer
  elseif op == "TypeStruct" then
    return self:struct(id, definition, depth)
  elseif op == "TypeImage" then
    return { name = image_name(definition) }
  end
  return { name = OPAQUE[op] or "void" }
end

---@param id integer
---@param depth? integer
---@return hmem.SpirvType
function Module:type(id, depth)
  assert((depth or 0) < MAX_DEPTH, "a type holds itself")
  self.types[id] = self.types[id] or self:describe(id, (depth or 0) + 1)
  return self.types[id]
end

---SPIR-V's integers have no sign, and compilers make a pointer to bytes of any that they know
---nothing about. Where the compiler kept the type as it was written, that says more.
---@param type_id integer
---@param id integer
---@param written? string
---@return table # as for signature.parameter
function Module:parameter(type_id, id, written)
  local definition = self.definitions[type_id]
  local parameter, target = { name = (self.names[id] or ""):match "^[%a_][%w_]*" }, type_id
  if definition.op == "TypePointer" then
    target = definition[3] or 0
    if not self:has(id, "by_value") then
      parameter.space = SPACES[definition[2]]
    end
  elseif definition.op == "TypeImage" then
    parameter.access = ACCESSES[definition[9]]
  end
  local name, as_written = self:type(target).name, (written or ""):match "^(%l+%d*)%*?$"
  if as_written == name or as_written == "u" .. name then
    name = as_written
  elseif parameter.space and name == "char" then
    name = "void"
  elseif self:has(id, "unsigned") and name ~= "uchar" then
    name = "u" .. name
  else
    parameter.signless = INTEGERS[name:match "^(%l+)%d*%f[^%w_]"]
  end
  parameter.type = name
  if parameter.space then
    parameter.type, parameter.const = name .. "*", self:has(id, "const")
  end
  return parameter
end

---@return hmem.Signatures
function Module:signatures()
  local signatures = {}
  for kernel, id in pairs(self.kernels) do
    local next_written = (self.type_lists[kernel] or ""):gmatch "([^,]*),"
    signatures[kernel] = {}
    for i, each in ipairs(self.parameters[id]) do
      signatures[kernel][i] =
        signature.parameter(self:parameter(each[1], each[2], next_written()), i)
    end
  end
  return signatures
end

---@param bytes string in the host's byte order
---@param name string for messages
---@return hmem.InterfaceData
function spirv.read(bytes, name)
  local module = setmetatable({
    names = {},
    marks = {},
    definitions = {},
    parameters = {},
    kernels = {},
    type_lists = {},
    pointer_bytes = 8,
    types = {},
    layouts = {},
  }, Module)
  -- An operand that is missing or wrong shows as an error somewhere in the reading.
  local signatures
  local ok, fault = pcall(function()
    local fault = module:load(bytes)
    signatures = not fault and module:signatures()
    return fault
  end)
  if not ok then
    fault = "it is damaged"
  end
  if fault then
    errors.input("cannot read %s as SPIR-V: %s", name, fault)
  end
  return {
    signatures = signatures,
    layouts = module.layouts,
    repeatable = not module.has_side_effects,
  }
end

return spirv
