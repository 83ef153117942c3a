-- A source's own types, as its device's compiler lays them out. A probe kernel is appended to the
-- source, and writes each size, offset and choice of scalar into an array.
local declarations = require "hmem.program.declarations"
local errors = require "hmem.base.errors"
local probe = require "hmem.program.probe"
local signature = require "hmem.program.signature"
local text = require "hmem.base.text"
local types = require "hmem.program.types"

local layout = {}

---What a type that is no struct, list or pointer may be. The probe gives a place in this list.
---@type { name: string, layout: string, extension?: string }[]
local CANDIDATES =
  { { name = "signed char", layout = "char" }, { name = "bool", layout = "uchar" } }
for _, width in ipairs { "", "2", "3", "4", "8", "16" } do
  for scalar in ("char uchar short ushort int uint long ulong float double half"):gmatch "%a+" do
    local candidate = { name = scalar .. width, layout = scalar .. width }
    if scalar == "double" then
      candidate.extension = "cl_khr_fp64"
    elseif scalar == "half" and width ~= "" then
      candidate.extension = "cl_khr_fp16"
    end
    table.insert(CANDIDATES, candidate)
  end
end

---Defines a macro that gives a type's place in CANDIDATES. It tests only the candidates that need
---this extension, or with no extension those that need none.
---@param extension? string
---@return string
local function tests_for(extension)
  local define, tests = ("#define hmem_probe_%s(T)"):format(extension or "core"), {}
  for number, candidate in ipairs(CANDIDATES) do
    if candidate.extension == extension then
      tests[#tests + 1] = (" __builtin_types_compatible_p(T, %s) ? %d :"):format(
        candidate.name,
        number
      )
    end
  end
  local all = define .. table.concat(tests)
  if not extension then
    return all
  end
  local guarded = "#ifdef %s\n#pragma OPENCL EXTENSION %s : enable\n%s\n#else\n%s\n#endif"
  return guarded:format(extension, extension, all, define)
end

local IDENTIFY = table.concat({
  tests_for(nil),
  tests_for "cl_khr_fp64",
  tests_for "cl_khr_fp16",
  "#define hmem_probe_identify(T) "
    .. "(hmem_probe_core(T) hmem_probe_cl_khr_fp64(T) hmem_probe_cl_khr_fp16(T) 0)",
}, "\n")

---One walk over some declarations. The first collects questions, and the second has their answers.
---@class hmem.LayoutWalk
---@field found hmem.Declarations
---@field ask fun(format: string, ...: string): integer the value of a C expression
---@field done table<hmem.Declarator, hmem.TypeLayout|false>
local Walk = {}
Walk.__index = Walk

---@param type_name string
---@return string # an expression of that type
local function value_of(type_name)
  return ("(*(%s *)0)"):format(type_name)
end

---@param value string
---@return hmem.TypeLayout?
function Walk:scalar(value)
  local candidate = CANDIDATES[self.ask("hmem_probe_identify(__typeof__(%s))", value)]
  return candidate and candidate.layout
end

---A field whose type hmem lacks, such as a 128-bit integer, is its bytes. One of no size is left out.
---@param declarator hmem.Declarator
---@param value string
---@return hmem.TypeLayout?
function Walk:field(declarator, value)
  if declarator.dimensions[1] == "[]" then
    return nil
  end
  local size, known = self.ask("sizeof(%s)", value), self:describe(declarator, value)
  if size > 0 then
    return known or ("uchar[%d]"):format(size)
  end
end

---@param declarator hmem.Declarator
---@param value string
---@return hmem.TypeLayout?
function Walk:struct(declarator, value)
  local body, fields = assert(declarator.specifiers.body), {}
  for _, field in ipairs(body.fields) do
    local offset = self.ask("__builtin_offsetof(__typeof__(%s), %s)", value, field.name)
    local member = value .. "." .. field.name
    -- Fields of one plain type share their questions, which keeps the probe of a large struct small.
    if field.specifiers.is_plain and field.pointers == 0 and not field.dimensions[1] then
      member = value_of(field.specifiers.base)
    end
    local known = self:field(field, member)
    if known then
      fields[#fields + 1] =
        { name = signature.as_written(field.name), offset = offset, type = known }
    end
  end
  local name, size = signature.as_written(declarator.name), self.ask("sizeof(%s)", value)
  return fields[1] and { name = name, size = size, union = body.union, fields = fields }
end

---@param declarator hmem.Declarator
---@param value string an expression of the declared type
---@param passed? integer how many of its dimensions `value` has indexed
---@return hmem.TypeLayout?
function Walk:describe(declarator, value, passed)
  local base = declarator.specifiers.base or ""
  passed = passed or 0
  if passed < #declarator.dimensions then
    local size, step = self.ask("sizeof(%s)", value), self.ask("sizeof(%s[0])", value)
    local element = self:describe(declarator, value .. "[0]", passed + 1)
    if element and size > 0 then
      return { element = element, count = size // step }
    end
  elseif declarator.pointers > 0 then
    -- Where the device's pointers are not the size of the host's, they can only be bytes.
    if self.ask("sizeof(%s)", value) == string.packsize "T" then
      return "void*"
    end
  elseif declarator.specifiers.body then
    return self:struct(declarator, value)
  elseif base == "atomic_flag" then
    return "int"
  elseif base:match "^atomic_" or base:match "^_Atomic" then
    return types.builtin(base) and base
  else
    local origin = declarations.origin(self.found, declarator)
    local named = origin and self:named(origin)
    if type(named) == "table" or named == "void*" then
      return named
    end
    -- An attribute can turn a scalar into a vector, so only the compiler knows what one is.
    return self:scalar(value) or named or nil
  end
end

---@param declarator hmem.Declarator of a typedef or a tag
---@return hmem.TypeLayout|false
function Walk:named(declarator)
  if self.done[declarator] == nil then
    self.done[declarator] = self:describe(declarator, value_of(declarator.name)) or false
  end
  return self.done[declarator]
end

---Whether the compiler could give the size of a type: a struct may be declared and never defined.
---@param found hmem.Declarations
---@param name string
---@return boolean
local function is_complete(found, name)
  local last = declarations.underlying(found, name)
  local tag = last:match "^struct%f[^%w_]" or last:match "^union%f[^%w_]"
  return found.types[last] ~= nil or not tag and last ~= "void" and not name:find "[(%[]"
end

---@param build hmem.SourceBuild
---@param questions string[]
---@return integer[]
local function answer(build, questions)
  local lines = {}
  for i, question in ipairs(questions) do
    lines[i] = ("hmem_probe_answers[%d] = %s;"):format(i - 1, question)
  end
  local kernel <close>, log = probe.kernel(build, build.code, table.concat(lines, "\n"), IDENTIFY)
  if not kernel then
    errors.misuse("cannot work out the types of %s:\n%s", build.name, text.trim(log or ""))
  end
  local answers <close> = probe.run(kernel --[[@as hmem.Kernel]], #questions)
  return answers:read()
end

---The layouts of some types, from one build that asks only about them and their members.
---@param build hmem.SourceBuild
---@param found hmem.Declarations
---@param names string[]
---@return table<string, hmem.TypeLayout> layouts without those that the host cannot hold
function layout.measure(build, found, names)
  local questions, places, answers = {}, {}, nil
  local function ask(format, ...)
    local question = format:format(...)
    if answers then
      return answers[places[question]] or 0
    elseif not places[question] then
      questions[#questions + 1] = question
      places[question] = #questions
    end
    return 1
  end
  local function walk()
    local this, layouts = setmetatable({ found = found, ask = ask, done = {} }, Walk), {}
    for _, name in ipairs(names) do
      local declarator = found.types[name]
      if is_complete(found, name) and declarator then
        layouts[name] = this:named(declarator) or nil
      elseif is_complete(found, name) then
        layouts[name] = this:scalar(value_of(name))
      end
    end
    return layouts
  end
  walk()
  answers = {}
  if questions[1] then
    answers = answer(build, questions)
  end
  return walk()
end

return layout
