-- Writes the statements that set up and measure one case.
local Writer = require "hmem.cli.new.writer"
local lengths = require "hmem.cli.new.lengths"
local text = require "hmem.base.text"

local quote = Writer.quote

local TOLERANCES = { half = 1e-2, float = 1e-5, double = 1e-12 }
-- The script's own names.
local RESERVED =
  "hmem math case p dev n nonzeros group program kernel row_offsets right why i values"

---@param items string[]
---@return string
local function list(items)
  return "{ " .. text.join(items) .. " }"
end

---@param items any[]
---@return string
local function sizes(items)
  return items[2] and list(items) or tostring(items[1])
end

---@param out hmem.Writer
---@param file hmem.DataFile
---@param memory string
---@return string
local function loading(out, file, memory)
  return ("dev:load(%s, %s, %s)"):format(out:beside(file.path), memory, quote(file.type))
end

---A local of the script, which the kernels of a chain share by name and type.
---@class hmem.Variable: hmem.Argument
---@field identifier string
---@field passes integer how often a run reads or writes it

---@param variable hmem.Variable
---@param later hmem.Argument
---@param length? string the later kernel's
local function merge(variable, later, length)
  local is_longer = length and length ~= variable.length
  variable.read = variable.read or later.read and is_longer
  variable.written, variable.gaps = variable.written or later.written, variable.gaps or is_longer
  variable.input, variable.expect = variable.input or later.input, later.expect or variable.expect
  if is_longer then
    variable.length = ("math.max(%s, %s)"):format(variable.length, length)
  end
  if later.content == "offsets" or later.content == "indices" and variable.content ~= "offsets" then
    variable.content, variable.max = later.content, later.max
  end
end

---@param section hmem.KernelPlan[]
---@return hmem.Variable[] in order
---@return table<hmem.Argument|hmem.KernelPlan, string> names of each argument, and of each group
local function gather(section)
  local variables, by_key, names, taken = {}, {}, {}, {}
  for word in RESERVED:gmatch "%S+" do
    taken[word] = true
  end
  for i in ipairs(section) do
    taken["kernel" .. i] = true
  end
  local function claim(name)
    name = name:gsub("[^%w_]", "_")
    while taken[name] or not lengths.is_identifier(name) do
      name = name .. "_"
    end
    for _, suffix in ipairs { "", "_start", "_expected" } do
      taken[name .. suffix] = true
    end
    return name
  end
  for _, plan in ipairs(section) do
    local is_first_group = sizes(plan.group) == sizes(section[1].group)
    names[plan] = is_first_group and "group" or claim(plan.name .. "_group")
    for _, argument in ipairs(plan.arguments) do
      local length = argument.length and argument.length:gsub("group", names[plan])
      local value = argument.kind == "scratch" and argument.value:gsub("group", names[plan])
        or argument.value
      local key =
        table.concat({ argument.name, argument.kind, argument.type or "", value or "" }, " ")
      local variable = by_key[key]
      if variable then
        merge(variable, argument, length)
      else
        variable = setmetatable(
          { length = length, value = value, passes = 0 },
          { __index = argument }
        )
        variable.identifier = value == argument.name and value or claim(argument.name)
        by_key[key], variables[#variables + 1] = variable, variable
      end
      variable.passes = variable.passes + (argument.read and 1 or 0) + (argument.written and 1 or 0)
      names[argument] = variable.identifier
    end
  end
  return variables, names
end

---@param variable hmem.Variable
---@return string
local function shape_of(variable)
  local file = variable.input or variable.expect
  if variable.rank then
    return sizes(file and file.shape or table.move({ "n", "n", "n" }, 1, variable.rank, 1, {}))
  end
  return file and tostring(file.count) or variable.length --[[@as string]]
end

---An array that holds the variable's first contents.
---@param out hmem.Writer
---@param variable hmem.Variable
---@param seed integer
---@param memory? string
---@return string
local function contents(out, variable, seed, memory)
  if variable.input then
    local is_vector = variable.input.type ~= variable.type
    return loading(out, variable.input, memory or '"buffer"')
      .. (is_vector and (":as(%s)"):format(quote(variable.type)) or "")
  end
  local array = ("dev:array(%s, %s%s)"):format(
    quote(variable.type),
    shape_of(variable),
    memory and ", " .. memory or ""
  )
  return array
    .. (
      variable.content == "offsets" and ":write(row_offsets(n))"
      or variable.content == "zeros" and ":fill(0)"
      or (":random(%d, { max = %s })"):format(seed, variable.max)
    )
end

---@param out hmem.Writer
---@param variable hmem.Variable
---@param seed integer
---@return string? reset the statement that restores it
local function declare(out, variable, seed)
  local name = variable.identifier
  if variable.value then
    if variable.value ~= name then
      out:wrapped("local %s = %s", name, variable.value)
    end
    return
  end
  local empty = variable.rank and "dev:image(%s, %s)" or "dev:array(%s, %s, p.memory)"
  empty = empty:format(quote(variable.type), shape_of(variable))
  if not variable.written then
    out:line(
      "local %s = %s",
      name,
      variable.rank and empty or contents(out, variable, seed, "p.memory")
    )
    if variable.rank then
      out:line("%s:copy(%s)", name, contents(out, variable, seed))
    end
    return
  elseif variable.gaps and not variable.read then
    out:line(
      "local %s = %s",
      name,
      variable.input and contents(out, variable, seed, "p.memory") or empty .. ":fill(0)"
    )
    return
  end
  out:line("local %s = %s", name, empty)
  if variable.read and not variable.input and (variable.content == "zeros" or variable.expect) then
    return name .. ":fill(0)"
  elseif variable.read then
    out:line("local %s_start = %s", name, contents(out, variable, seed))
    return ("%s:copy(%s_start)"):format(name, name)
  end
end

---@param job hmem.NewJob
---@param plan hmem.KernelPlan
---@param group string its variable
---@return string[]
local function launch_options(job, plan, group)
  local global, offsets = {}, {}
  for d, size in ipairs(job.global or plan.global) do
    local multiple = plan.group[2] and ("%s[%d]"):format(group, d) or group
    global[d] = plan.guarded and ("hmem.round_up(%s, %s)"):format(size, multiple) or size
    offsets[d] = plan.offset
  end
  local fields = { "global = " .. sizes(global) }
  fields[2] = (plan.guarded or plan.needs_group) and "group = " .. group or nil
  fields[#fields + 1] = (plan.offset or 0) > 0 and "offset = " .. sizes(offsets) or nil
  return fields
end

---@param variable hmem.Variable
---@return string # an array that holds its result
local function result_of(variable)
  local pixels = "dev:array(%s, %s):copy(%s)"
  return variable.rank
      and pixels:format(quote(variable.type), shape_of(variable), variable.identifier)
    or variable.identifier
end

---@param variable hmem.Variable
---@return string
local function comparison(variable)
  local file, tolerance = variable.expect, TOLERANCES[variable.element.scalar]
  ---@cast file hmem.DataFile
  local options = ""
  if tolerance then
    -- A sum that cancels to nearly nothing still has the error of its terms.
    local scale = math.max(-file.min, file.max)
    local absolute = scale < math.huge and tolerance * scale or 0
    options = (", { tolerance = %g, absolute = %.1g }")
      :format(tolerance, absolute)
      :gsub("e%-0", "e-")
  end
  return ("%s:matches(%s_expected%s)"):format(result_of(variable), variable.identifier, options)
end

---@param out hmem.Writer
---@param checked hmem.Variable[] those with an expected file
---@param output? hmem.Variable
---@param input? hmem.Variable
local function verify(out, checked, output, input)
  if checked[1] then
    out:open "verify = function()"
    for i, variable in ipairs(checked) do
      if checked[2] then
        out:line("%sright, why = %s", i == 1 and "local " or "", comparison(variable))
        out:line("if not right then return false, %s .. why end", quote(variable.name .. ": "))
      end
    end
    out:line("return %s", checked[2] and "true" or comparison(checked[1]))
    return out:close "end,"
  end
  local source = input and input.identifier .. (input.written and "_start" or "")
  out:line "-- CHECK: say here what the result must be. Until then, the rows are marked unverified."
  out:line "-- verify = function()"
  if source then
    out:line("--   local values = %s:read()", source)
  end
  out:line(
    "--   return %s:matches(function(i) return %s end)",
    output and result_of(output) or "result",
    source and "values[i]" or "0"
  )
  out:line "-- end,"
end

---@param out hmem.Writer
---@param section hmem.KernelPlan[]
---@param fixed? hmem.FixedSize
local function preamble(out, section, fixed)
  local sparse = false
  out:line("local dev, n = case.device, %s", fixed and fixed.n or "p.n")
  for _, plan in ipairs(section) do
    sparse = sparse or plan.sparse
    if plan.doubt then
      out:wrapped("-- Look over the arguments of %s: %s.", plan.name, text.printable(plan.doubt))
    end
  end
  if sparse then
    out:line("local nonzeros = %s", fixed and fixed.nonzeros or lengths.PER_ROW .. " * n")
  end
end

---The statements that measure one case.
---@param out hmem.Writer
---@param section hmem.KernelPlan[]
---@param draft hmem.Draft
return function(out, section, draft)
  local variables, names = gather(section)
  local resets, outputs, bytes, checked, declared, output, input = {}, {}, {}, {}, {}, nil, nil
  preamble(out, section, draft.fixed)
  for _, plan in ipairs(section) do
    if (plan.guarded or plan.needs_group) and not declared[names[plan]] then
      declared[names[plan]] = true
      out:line("local %s = %s", names[plan], sizes(plan.group))
      if not plan.guarded and not draft.fixed then
        local side = plan.group[2] and ("math.max(table.unpack(%s))"):format(names[plan])
          or names[plan]
        out:line("if n %% %s ~= 0 then", side)
        out:line(
          '  case:skip "%s has no guard, so n must be a multiple of its work-group"',
          plan.name
        )
        out:line "end"
      end
    end
  end
  for seed, variable in ipairs(variables) do
    local name, reset = variable.identifier, declare(out, variable, seed)
    resets[#resets + 1] = reset
    if variable.content then
      bytes[#bytes + 1] = (variable.passes > 1 and variable.passes .. " * " or "")
        .. name
        .. ".bytes"
      outputs[#outputs + 1] = not (variable.read or variable.rank or variable.gaps) and name or nil
      output = variable.written and variable or output
      local holds_data = variable.content == "random" and variable.read and not variable.rank
      input = input or holds_data and variable or nil
    end
    if variable.expect then
      checked[#checked + 1] = variable
      out:line("local %s_expected = %s", name, loading(out, variable.expect, '"host"'))
    end
  end
  for i, plan in ipairs(section) do
    local bound = {}
    for j, argument in ipairs(plan.arguments) do
      bound[j] = names[argument]
    end
    out:wrapped(
      "local kernel%s = program:kernel(%s):bind(%s)",
      section[2] and i or "",
      quote(plan.name),
      text.join(bound)
    )
  end
  out:open "case:measure {"
  if bytes[1] then
    out:wrapped("bytes = %s,", table.concat(bytes, " + "))
  end
  if outputs[1] then
    out:wrapped("outputs = %s,", list(outputs))
  end
  if resets[1] then
    out:open "reset = function()"
    for _, reset in ipairs(resets) do
      out:line("%s", reset)
    end
    out:close "end,"
  end
  out:open "launch = function()"
  for i, plan in ipairs(section) do
    out:table(
      ("kernel%s:launch "):format(section[2] and i or ""),
      launch_options(draft.job, plan, names[plan]),
      ""
    )
  end
  out:close "end,"
  verify(out, checked, output, input)
  out:close "}"
end
