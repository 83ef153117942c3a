-- The macros of the original: those that the user defined or tunes, and those that the source leaves open.
local c_text = require "hmem.program.c_text"
local declarations = require "hmem.launch.declaration"
local errors = require "hmem.base.errors"
local expression = require "hmem.launch.expression"
local lists = require "hmem.base.lists"
local programs = require "hmem.program"
local source = require "hmem.program.source"

---A plain integer stays one in the script, and all else stays text.
---@param value hmem.Value
---@return hmem.Value
local function typed(value)
  local integer = math.tointeger(tonumber(value))
  if integer and tostring(integer) == value then
    return integer
  end
  return value
end

---The macros that a directive defines right after testing that they are not defined.
---@param code string
---@return string[]
local function guarded_names(code)
  local names, tested = {}, nil
  for _, line in ipairs(c_text.logical_lines(code)) do
    local word, rest = c_text.directive(line)
    if word == "ifndef" then
      tested = rest:match "^[%w_]+"
    elseif word == "if" then
      tested = rest:match "^!%s*defined[%s(]*([%w_]+)[%s)]*$"
    elseif line:find "%S" then
      if tested and word == "define" and rest:match "^([%w_]+)%s+%S" == tested then
        lists.add_once(names, tested)
      end
      tested = nil
    end
  end
  return names
end

---@param job hmem.NewJob
---@param device hmem.Device
---@param names string[]
---@param defines table<string, hmem.Value>
---@return table<string, string> # each macro's text in the first version that has it
local function values_in_sources(job, device, names, defines)
  local values = {}
  for i = #job.files, 1, -1 do
    local spec = lists.merged(job.build, { file = job.files[i], defines = defines })
    -- A version that is broken fails later, with the compiler's own words.
    local ok, found = errors.try(programs.macro_values, device, spec, names)
    if ok then
      lists.assign(values, found)
    end
  end
  return values
end

---Refuses a tunable that the source defines whatever it is given, and points out such a -D.
---@param job hmem.NewJob
---@param device hmem.Device
---@param defines table<string, hmem.Value>
---@param notice fun(format: string, ...: any)
local function check_overrides(job, device, defines, notice)
  local names = lists.filter(lists.sorted_keys(defines), declarations.can_be_axis)
  local changed, files = lists.merged(defines), table.concat(job.files, " or ")
  for _, name in ipairs(names) do
    for _, value in ipairs(job.values_of[name] or {}) do
      if value ~= defines[name] then
        changed[name] = value
      end
    end
  end
  local found = values_in_sources(job, device, names, changed)
  for _, name in ipairs(names) do
    local given = tostring(changed[name])
    local is_overridden = given:find "^%d+$" and found[name] and found[name] ~= given
    if is_overridden and job.values_of[name] then
      errors.input("--tune: %s defines %s itself; put that inside #ifndef %s", files, name, name)
    elseif is_overridden then
      notice("%s is overridden in %s", name, files)
    end
  end
end

---In the original, a tunable has the value of -D, else the source's default, else its first.
---@param job hmem.NewJob
---@param device hmem.Device
---@param notice fun(format: string, ...: any)
---@return table<string, hmem.Value> defines
---@return string[] open the macros that keep the source's default, and may be varied
return function(job, device, notice)
  local code, defines, open = "", {}, {}
  for _, file in ipairs(job.files) do
    local text, _, form = source.assemble(lists.merged(job.build, { file = file }))
    if form == "source" then
      code = code .. c_text.without_comments(text)
    end
  end
  for name, value in pairs(job.define) do
    defines[name] = typed(value)
  end
  local names = lists.append(guarded_names(code), lists.sorted_keys(job.values_of))
  names = lists.filter(names, function(name)
    return declarations.can_be_axis(name) and not job.define[name]
  end)
  local defaults = values_in_sources(job, device, names, defines)
  for _, name in ipairs(names) do
    local values, is_named = job.values_of[name], expression.mentions(job.expressions, name)
    if defaults[name] and (values or is_named) then
      defines[name] = typed(defaults[name])
    elseif defaults[name] then
      table.insert(open, name)
    elseif values then
      defines[name] = values[1]
      if not (is_named or code:find("%f[%w_]" .. name .. "%f[^%w_]")) then
        notice("%s is unused in %s", name, table.concat(job.files, " or "))
      end
    end
  end
  check_overrides(job, device, defines, notice)
  return defines, open
end
