-- A program's own types, as its device's compiler lays them out. A probe kernel is appended to
-- the source, and writes the answer to each question into an array.
local compiler = require "hmem.program.compiler"
local core = require "hmem.core"
local declarations = require "hmem.program.declarations"
local errors = require "hmem.base.errors"
local signature = require "hmem.program.signature"
local source = require "hmem.program.source"

local layout = {}

local SCALARS = { "char", "uchar", "short", "ushort", "int", "uint", "long", "ulong", "float" }
local OPTIONAL = { double = "cl_khr_fp64", half = "cl_khr_fp16" }
local ALIASES = {
  ["unsigned char"] = "uchar",
  ["unsigned short"] = "ushort",
  ["unsigned int"] = "uint",
  ["unsigned long"] = "ulong",
  ["signed char"] = "char",
  unsigned = "uint",
}

---OpenCL C's own type of that name, however a compiler spells it. An atomic is its plain type.
---@param name string
---@return hmem.Type?
function layout.builtin(name)
  local scalar, lanes = name:match "^(.-) __attribute__%(%(ext_vector_type%((%d+)%)%)%)$"
  name = scalar or name:match "^_Atomic%((.*)%)$" or name:match "^atomic_(%a+)$" or name
  return core.builtin_type((ALIASES[name] or name) .. (lanes or ""))
end

---@param details hmem.ProgramDetails
---@param device hmem.Device
---@param code string
---@param statements string[] which assign to hmem_answers[1] to hmem_answers[count]
---@param count integer
---@return integer[]
local function run_probe(details, device, code, statements, count)
  local probe = ("%s\nkernel void hmem_probe(global long *hmem_answers) {\n%s\n}\n"):format(
    code,
    table.concat(statements, "\n")
  )
  local program <close>, log = compiler.build(device, probe, details.options)
  if not program then
    errors.misuse("cannot work out the types of %s:\n%s", details.name, log)
  end
  ---@cast program hmem.Program
  local kernel <close>, takes =
    core.create_kernel(program, "hmem_probe", { signature.parameter({ type = "long*" }, 1) })
  takes[-1] = true
  local answers <close> = device:array("long", count + 1):fill(0)
  local _ <close> = kernel:bind(answers):launch { global = 1 }
  return answers:read(2)
end

---@param details hmem.ProgramDetails
---@param device hmem.Device
---@param code string without comments
---@return fun(branch: integer): boolean
local function active_branches(details, device, code)
  local marked, statements = {}, {}
  for line, directive in declarations.segments(code) do
    marked[#marked + 1] = line
    if declarations.opens_branch(directive) then
      local n = #statements + 1
      marked[#marked + 1] = "#define HMEM_BRANCH_" .. n
      statements[n] = ("#ifdef HMEM_BRANCH_%d\nhmem_answers[%d] = 1;\n#endif"):format(n, n)
    end
  end
  local taken = statements[1]
    and run_probe(details, device, table.concat(marked, "\n"), statements, #statements)
  return function(branch)
    return taken[branch] == 1
  end
end

---Questions are asked first and answered later, so each description is a function.
---@alias hmem.Pending fun(): hmem.Type?

---@class hmem.Survey
---@field statements string[]
---@field answers integer[]
---@field candidates { name: string, type: hmem.Pending, guard?: string }[] what a type may be
local Survey = {}
Survey.__index = Survey

---@param expression string
---@return fun(): integer
function Survey:ask(expression, ...)
  local slot = #self.statements + 1
  self.statements[slot] = ("hmem_answers[%d] = %s;"):format(slot, expression:format(...))
  return function()
    return self.answers[slot]
  end
end

---@param c_type string
---@return hmem.Pending
function Survey:identify(c_type)
  local choice = self:ask("HMEM_IDENTIFY(%s)", c_type)
  return function()
    local candidate = self.candidates[choice()]
    return candidate and candidate.type()
  end
end

---The macro HMEM_IDENTIFY(T): the number of the first candidate that T is, or 0.
---@return string
function Survey:identifier()
  local groups, order = { [""] = {} }, { "" }
  for number, candidate in ipairs(self.candidates) do
    local guard = candidate.guard or ""
    if not groups[guard] then
      groups[guard], order[#order + 1] = {}, guard
    end
    table.insert(
      groups[guard],
      ("__builtin_types_compatible_p(T, %s) ? %d :"):format(candidate.name, number)
    )
  end
  local lines, calls = {}, {}
  for i, guard in ipairs(order) do
    local define = ("#define HMEM_GROUP_%d(T) "):format(i)
    local tests = define .. table.concat(groups[guard], " ")
    local guarded = "#ifdef %s\n#pragma OPENCL EXTENSION %s : enable\n%s\n#else\n%s\n#endif"
    lines[i] = guard == "" and tests or guarded:format(guard, guard, tests, define)
    calls[i] = ("HMEM_GROUP_%d(T)"):format(i)
  end
  return ("%s\n#define HMEM_IDENTIFY(T) (%s 0)"):format(
    table.concat(lines, "\n"),
    table.concat(calls, " ")
  )
end

---@param body hmem.Body
---@param name string
---@param value string an expression of the struct's type
---@return hmem.Pending
function Survey:struct(body, name, value)
  local size, members = self:ask("sizeof(%s)", value), {}
  for i, field in ipairs(body.fields) do
    local offset = self:ask("__builtin_offsetof(__typeof__(%s), %s)", value, field.name)
    members[i] = { field.name, offset, self:describe(field, value .. "." .. field.name) }
  end
  return function()
    local fields = {}
    for i, member in ipairs(members) do
      fields[i] = { member[1], member[2](), member[3]() }
      if not fields[i][3] then
        errors.misuse('the field "%s" of %s has a type that the host cannot set', member[1], name)
      end
    end
    return core.struct_type(name, size(), fields, body.union)
  end
end

---@param declarator hmem.Declarator
---@param value string an expression of the declared type
---@param depth? integer the dimensions already passed
---@return hmem.Pending
function Survey:describe(declarator, value, depth)
  local atomic = (declarator.base or ""):match "^atomic_" and layout.builtin(declarator.base)
  if (depth or 0) < declarator.dimensions then
    local count = self:ask("sizeof(%s) / sizeof(%s[0])", value, value)
    local element = self:describe(declarator, value .. "[0]", (depth or 0) + 1)
    return function()
      local type = element()
      return type and core.list_type(type, count())
    end
  elseif declarator.pointer then
    local size = self:ask("sizeof(%s)", value)
    return function()
      return core.pointer_type(size())
    end
  elseif declarator.body and not declarator.body.unreadable then
    return self:struct(declarator.body, declarator.name, value)
  end
  return atomic and function()
    return atomic
  end or self:identify(("__typeof__(%s)"):format(value))
end

---@param survey hmem.Survey
local function add_builtins(survey)
  local function add(name, type, guard)
    table.insert(survey.candidates, {
      name = name,
      guard = guard,
      type = function()
        return core.builtin_type(type)
      end,
    })
  end
  for _, width in ipairs { "", "2", "3", "4", "8", "16" } do
    for _, scalar in ipairs(SCALARS) do
      add(scalar .. width, scalar .. width)
    end
    for _, scalar in ipairs { "double", "half" } do
      add(scalar .. width, scalar .. width, scalar .. width ~= "half" and OPTIONAL[scalar] or nil)
    end
  end
  add("signed char", "char")
  add("bool", "uchar")
end

---@param pending hmem.Pending
---@return hmem.Pending
local function once(pending)
  local type
  return function()
    type = type or pending()
    return type
  end
end

---Adds to `details.types` every declared type, and the one called `extra`.
---@param details hmem.ProgramDetails
---@param device hmem.Device
---@param extra? string
local function survey_program(details, device, extra)
  local survey = setmetatable({ statements = {}, answers = {}, candidates = {} }, Survey)
  local found = {}
  add_builtins(survey)
  for _, declarator in ipairs(details.declared) do
    local name, body = declarator.name, declarator.body
    local value = ("(*(global %s *)0)"):format(name)
    local atomic = (declarator.base or ""):match "^atomic_"
    if
      declarator.pointer
      or declarator.dimensions > 0
      or atomic
      or (body and not body.unreadable)
    then
      found[name] = once(survey:describe(declarator, value))
      table.insert(survey.candidates, { name = name, type = found[name] })
    else
      found[name] = survey:identify(name)
    end
  end
  if extra then
    found[extra] = survey:identify(extra)
  end
  local code = details.code .. survey:identifier()
  survey.answers = run_probe(details, device, code, survey.statements, #survey.statements)
  for name, pending in pairs(found) do
    details.types[name] = details.types[name] or pending
  end
end

---The name under which the source declares a type, if it does: "Node" finds "struct Node" too.
---@param details hmem.ProgramDetails
---@param device hmem.Device
---@param name string
---@return string?
function layout.declared_name(details, device, name)
  if not details.declared then
    local code = source.without_comments(details.code)
    details.declared = declarations.find(code, active_branches(details, device, code))
  end
  for _, spelling in ipairs { name, "struct " .. name, "union " .. name } do
    for _, declarator in ipairs(details.declared) do
      if declarator.name == spelling then
        return spelling
      end
    end
  end
end

---@param details hmem.ProgramDetails
---@param device hmem.Device
---@param name string
---@param from_compiler? boolean the name is from a signature, so it is known to be a type
---@return hmem.Type
function layout.type(details, device, name, from_compiler)
  local builtin = layout.builtin(name)
  if builtin then
    return builtin
  end
  local declared = layout.declared_name(details, device, name)
  if not declared and not from_compiler then
    errors.misuse('%s declares no type "%s"', details.name, name)
  end
  name = declared or name
  if not details.types[name] then
    survey_program(details, device, not declared and name or nil)
  end
  local type = details.types[name]()
  if not type then
    errors.misuse("the host cannot set a %s: it is opaque, or a macro hides its fields", name)
  end
  return type --[[@as hmem.Type]]
end

return layout
