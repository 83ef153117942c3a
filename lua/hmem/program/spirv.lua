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
  [14] = "MemoryModel",
  [15] = "EntryPoint",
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
  [71] = "Decorate",
  [74] = "GroupDecorate",
  [4417] = "TypePointer", -- untyped: it has no third operand
}

local KERNEL_MODEL, PHYSICAL_32 = 6, 1
local PACKED, PARAMETER_ATTRIBUTE = 10, 38
local ATTRIBUTES = { [0] = "unsigned", [2] = "by_value", [6] = "const" }
local SPACES = { [0] = "constant", [4] = "local", [5] = "global" }
local ACCESSES = { [0] = "read_only", "write_only", "read_write" }
local IMAGES = { [0] = "1d", "2d", "3d", [5] = "1d_buffer" }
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
  return string.unpack("=I4", bytes) == MAGIC and bytes or (bytes:gsub("(.)(.)(.)(.)", "%4%3%2%1"))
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
  return self.marks[id] and self.marks[id][mark] or false
end

---Notes an instruction that lies outside the functions.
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
    self.pointer_bytes = id == PHYSICAL_32 and 4 or 8
  elseif op == "EntryPoint" then
    self.kernels[literal_string(each, 3)] = id == KERNEL_MODEL and each[2]
  elseif op == "Decorate" then
    local attribute = each[2] == PARAMETER_ATTRIBUTE and ATTRIBUTES[each[3]]
    self:mark(id, each[2] == PACKED and "packed" or attribute or nil)
  elseif op == "GroupDecorate" then
    for mark in pairs(self.marks[id] or {}) do
      for i = 2, #each do
        self:mark(each[i], mark)
      end
    end
  else
    self.definitions[op == "Constant" and each[2] or id] = each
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
    for i = 1, op and words - 1 or 0 do
      each[i] = string.unpack("=I4", bytes, position + 4 * i)
    end
    if op == "Function" or op == "FunctionEnd" then
      parameters = op == "Function" and {} or nil
      self.parameters[each[2] or 0] = parameters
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
  return not whole and "it is truncated or damaged"
    or not next(self.kernels) and "it has no kernel"
    or nil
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
    local step = self:has(id, "packed") and 1 or member.alignment --[[@as integer]]
    local offset = (size + step - 1) // step * step
    local field = self.names[id .. "." .. i - 2] or ("field" .. i - 1)
    fields[#fields + 1] = member.size > 0
        and { name = field, offset = offset, type = member.layout }
      or nil
    size, alignment = offset + member.size, math.max(alignment, step)
  end
  size = (size + alignment - 1) // alignment * alignment
  name = self.layouts[name] and name .. "_" .. id or name
  self.layouts[name] = fields[1] and { name = name, size = size, fields = fields }
  return { name = name, layout = self.layouts[name], size = size, alignment = alignment }
end

---@param id integer
---@param depth integer
---@return hmem.SpirvType
function Module:describe(id, depth)
  local definition = self.definitions[id] or {}
  local op = definition.op
  local scalar = op == "TypeBool" and "uchar" or SCALARS[op] and SCALARS[op][definition[2]]
  if scalar then
    local size = (definition[2] or 8) // 8
    return { name = scalar, layout = scalar, size = size, alignment = size }
  elseif op == "TypeVector" then
    local lane, lanes = self:type(definition[2], depth), definition[3]
    local name, size = lane.name .. lanes, lane.size * (lanes == 3 and 4 or lanes)
    return { name = name, layout = name, size = size, alignment = size }
  elseif op == "TypeArray" then
    local item, length = self:type(definition[2], depth), self.definitions[definition[3]]
    local count = item.layout and length and length[3]
    return count
        and {
          name = item.name:gsub("^[^[]*", "%0[" .. count .. "]"),
          layout = { element = item.layout, count = count },
          size = item.size * count,
          alignment = item.alignment,
        }
      or { name = "void" }
  elseif op == "TypePointer" then
    local size = self.pointer_bytes
    return {
      name = "void*",
      layout = size == string.packsize "T" and "void*" or "uint",
      size = size,
      alignment = size,
    }
  elseif op == "TypeStruct" then
    return self:struct(id, definition, depth)
  elseif op == "TypeImage" then
    local array, deep = definition[5] == 1 and "_array" or "", definition[4] == 1 and "_depth" or ""
    return { name = ("image%s%s%s_t"):format(IMAGES[definition[3]], array, deep) }
  end
  return {
    name = ({ TypeSampler = "sampler_t", TypeQueue = "queue_t", TypePipe = "pipe" })[op] or "void",
  }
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
  local pointer, name = definition.op == "TypePointer", self.names[id]
  local space = pointer and not self:has(id, "by_value") and SPACES[definition[2]] or nil
  local target = (pointer and self:type(definition[3] or 0) or self:type(type_id)).name
  local kept = written and written:match "^(%l+%d*)%*?$"
  if kept and (kept == target or kept == "u" .. target) then
    target = kept
  else
    kept, target = nil, space and target == "char" and "void" or target
  end
  local unsigned = not kept and self:has(id, "unsigned") and target ~= "uchar"
  return {
    name = name and name:match "^[%a_][%w_]*",
    type = (unsigned and "u" or "") .. target .. (space and "*" or ""),
    space = space,
    const = space and self:has(id, "const"),
    access = definition.op == "TypeImage" and ACCESSES[definition[9]] or nil,
    signless = not (kept or unsigned)
      and INTEGERS[target:match "^%l+%f[^%w_]" or target:match "^(%l+)%d+%f[^%w_]"],
  }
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
  local ok, fault, signatures = pcall(function()
    local fault = module:load(bytes)
    return fault, not fault and module:signatures()
  end)
  if fault then
    errors.input("cannot read %s as SPIR-V: %s", name, ok and fault or "it is damaged")
  end
  return { signatures = signatures, layouts = module.layouts }
end

return spirv
