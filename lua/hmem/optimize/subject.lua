-- All that the rewrites need to know of one launch of a kernel scenario.
local c_text = require "hmem.program.c_text"
local declarations = require "hmem.program.declarations"
local lists = require "hmem.base.lists"
local probe = require "hmem.program.probe"
local programs = require "hmem.program"
local reach = require "hmem.program.reach"
local signature = require "hmem.program.signature"
local text = require "hmem.base.text"

---A scalar or vector argument that has the same value in every launch.
---@class hmem.FixedScalar
---@field position integer
---@field type string such as "int"
---@field lanes integer
---@field bytes string

---@class hmem.Subject
---@field name string the kernel's
---@field device hmem.Device
---@field spec hmem.ProgramSpec that built the original
---@field text string the source as its compiler sees it; empty if that is not known
---@field undefines string lines that keep the macros of the options from expanding in that text again
---@field found hmem.Declarations of the text
---@field unused_functions hmem.FileScopeDeclaration[] those of `found` that the kernel does not reach
---@field is_called boolean by another function
---@field has_loose_math boolean the program's own options let the compiler reorder its real arithmetic
---@field reach hmem.Reach
---@field parameters hmem.Parameter[]
---@field arguments any[] as kernel:set takes them
---@field global integer[]
---@field group? integer[]
---@field offset integer[]
---@field fixed_scalars hmem.FixedScalar[]
---@field has_fixed_sizes boolean every launch has that global size, offset and work-group
---@field overlaps boolean an argument that may be written shares memory with another
---@field tolerance? number the user admits changes that alter results by so much

---Puts each statement on a line of its own, as the compiler gives a whole function on one.
---@param code string
---@return string
local function laid_out(code)
  local tokens, starts = c_text.tokens(code)
  local parts, copied, braces, parentheses = {}, 0, 0, 0
  for place, token in ipairs(tokens) do
    local following = tokens[place + 1]
    braces = braces + (({ ["{"] = 1, ["}"] = -1 })[token] or 0)
    parentheses = parentheses + (({ ["("] = 1, [")"] = -1 })[token] or 0)
    local ends_line = token == ";"
      or token == "{"
      or token == "}" and following ~= ";" and following ~= ","
    if
      ends_line
      and following
      and parentheses == 0
      and not code:sub(starts[place], starts[place + 1]):find "#"
    then
      local depth = following == "}" and braces - 1 or braces
      table.insert(parts, code:sub(copied + 1, starts[place]) .. "\n" .. ("    "):rep(depth))
      copied = starts[place + 1] - 1
    end
  end
  return table.concat(parts) .. code:sub(copied + 1)
end

---The bytes of its allocation that an argument covers. Where that is not plain, it is all of them.
---@param array hmem.DeclaredArray
---@return number first
---@return number past_last
local function extent_of(array)
  local offset, bytes = array.offset, array.bytes
  if array.view and type(offset) == "number" and type(bytes) == "number" then
    return offset, offset + bytes
  end
  return 0, math.huge
end

---@param instance hmem.Instance
---@param launch hmem.BoundLaunch
---@return boolean
local function has_overlap(instance, launch)
  local uses = {}
  for i, parameter in ipairs(launch.parameters) do
    local name = launch.declared[i]
    if name and (parameter.kind == "array" or parameter.kind == "image") then
      local use = { slot = instance.slot_of[name] }
      use.is_read_only = parameter.space == "constant" or parameter.access == "read_only"
      use.first, use.past_last = extent_of(instance.variant.workload.by_name[name])
      for _, other in ipairs(uses) do
        local shares = other.slot == use.slot
          and other.first < use.past_last
          and use.first < other.past_last
        if shares and not (other.is_read_only and use.is_read_only) then
          return true
        end
      end
      table.insert(uses, use)
    end
  end
  return false
end

---@param launch hmem.BoundLaunch
---@param position integer
---@param value any as it is bound
---@param device hmem.Device
---@return hmem.FixedScalar? # nil for a struct
local function scalar_of(launch, position, value, device)
  local element, declared = launch.kernel:type(position), launch.declared[position]
  if not (element and element.scalar) then
    return nil
  end
  local scalar = { position = position, type = element.scalar, lanes = element.lanes }
  if type(declared) == "table" and declared.raw_bytes then
    scalar.bytes = text.from_hex(declared.raw_bytes)
  elseif type(value) ~= "userdata" then
    local one <close> = device:array(element, 1, "host")
    scalar.bytes = one:fill(value):tobytes()
  end
  return scalar.bytes and scalar
end

---@param subject hmem.Subject
local function note_functions(subject)
  local graph, used = reach.graph(subject.found), {}
  for _, declaration in ipairs(reach.declarations(graph, subject.name)) do
    used[declaration] = true
  end
  subject.unused_functions = lists.filter(subject.found.all, function(declaration)
    local declarator = declaration.declarators[1]
    return declarator and declarator.parameters and not used[declaration]
  end)
  subject.is_called = false
  for _, declaration in ipairs(subject.unused_functions) do
    for place = declaration.declarators[1].body or declaration.last, declaration.last - 1 do
      if
        subject.found.tokens[place + 1] == "("
        and signature.as_written(subject.found.tokens[place]) == subject.name
      then
        subject.is_called = true
      end
    end
  end
end

---@param subject hmem.Subject
---@return boolean
local function has_loose_math(subject)
  local options, code = subject.spec.options or "", subject.text
  local is_loose = options:find "%-cl%-fast%-relaxed%-math" or options:find "%-cl%-unsafe%-math"
  local has_reals = code:find "float" or code:find "double" or code:find "half"
  return is_loose ~= nil and has_reals ~= nil
end

---@class hmem.Variation what differs between the launches that one launch stands for
---@field arguments? integer[] positions
---@field sizes? boolean

---@param instance hmem.Instance prepared
---@param launch hmem.BoundLaunch one of its launches
---@param varying hmem.Variation
---@param tolerance? number
---@return hmem.Subject
return function(instance, launch, varying, tolerance)
  local subject = {
    name = launch.kernel.name,
    device = instance.device,
    spec = instance.variant:program(),
    text = "",
    reach = programs.reach(instance.program, launch.kernel.name),
    parameters = launch.parameters,
    arguments = launch.arguments,
    global = launch.options.global,
    group = launch.options.group,
    offset = launch.options.offset or { table.unpack({ 0, 0, 0 }, 1, #launch.options.global) },
    fixed_scalars = {},
    has_fixed_sizes = not varying.sizes,
    overlaps = has_overlap(instance, launch),
    tolerance = tolerance,
  }
  local macros = probe.user_macros {
    device = subject.device,
    name = subject.name,
    code = "",
    options = subject.spec.options or "",
  }
  subject.undefines = table.concat(lists.map(lists.sorted_keys(macros), function(name)
    return ("#undef %s\n"):format(name)
  end))
  local seen = programs.preprocessed(instance.program)
  if not seen.gap then
    subject.text = laid_out(seen.text)
  end
  subject.found = declarations.find(subject.text)
  subject.has_loose_math = has_loose_math(subject)
  note_functions(subject)
  for i, parameter in ipairs(launch.parameters) do
    if parameter.kind == "value" and not lists.find(varying.arguments or {}, i) then
      subject.fixed_scalars[#subject.fixed_scalars + 1] =
        scalar_of(launch, i, subject.arguments[i], instance.device)
    end
  end
  return subject
end
