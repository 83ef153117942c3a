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
  if tostring(integer) == value then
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
    if word == "define" and rest:match "^([%w_]+)%s+%S" == tested then
      lists.add_once(names, tested)
    end
    if line:find "%S" then
      tested = word == "ifndef" and rest:match "^[%w_]+"
        or word == "if" and rest:match "^!%s*defined[%s(]*([%w_]+)[%s)]*$"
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
    local spec = {
      file = job.files[i],
      include = job.include,
      options = job.compiler_options,
      defines = defines,
    }
    -- A version that is broken fails later, with the compiler's own words.
    local ok, found = errors.try(programs.macro_values, device, spec, names)
    values = lists.merged(values, ok and found or {})
  end
  return values
end

---In the original, a tunable has the value of -D, else the source's default, else its first.
---@param job hmem.NewJob
---@param device hmem.Device
---@param notice fun(format: string, ...: any)
---@return table<string, hmem.Value> defines
---@return string[] open the macros that keep the source's default, and may be varied
return function(job, device, notice)
  local code, defines, trial_values = "", {}, {}
  for _, file in ipairs(job.files) do
    local text, _, form =
      source.assemble { file = file, include = job.include, options = job.compiler_options }
    if form == "source" then
      code = code .. text
    end
  end
  for name, value in pairs(job.define) do
    defines[name] = typed(value)
  end
  local guarded, asked = guarded_names(code), lists.merged(job.values_of, defines)
  asked.group = nil
  local names =
    lists.filter(lists.append(lists.sorted_keys(asked), guarded), declarations.can_be_axis)
  local others = lists.merged(defines)
  for name in pairs(job.values_of) do
    others[name] = nil
  end
  local defaults = values_in_sources(job, device, names, others)

  for name, values in pairs(job.values_of) do
    if name ~= "group" then
      defines[name] = defines[name] or defaults[name] and typed(defaults[name]) or values[1]
      trial_values[name] = lists.filter(values, function(value)
        return tostring(value) ~= defaults[name]
      end)[1]
    end
  end
  trial_values = lists.merged(defines, trial_values)
  local tried = values_in_sources(
    job,
    device,
    lists.filter(lists.sorted_keys(asked), declarations.can_be_axis),
    trial_values
  )
  local files, bare = table.concat(job.files, " or "), c_text.without_comments(code)
  for _, name in ipairs(lists.sorted_keys(tried)) do
    local wanted = tostring(trial_values[name])
    local is_overridden = tried[name] == defaults[name]
      and tonumber(wanted)
      and tried[name] ~= wanted
    if is_overridden and job.values_of[name] then
      errors.input("--tune: %s defines %s itself; put that inside #ifndef %s", files, name, name)
    elseif is_overridden then
      notice("%s is overridden in %s", name, files)
    elseif
      job.values_of[name]
      and not bare:find("%f[%w_]" .. name .. "%f[^%w_]")
      and not expression.mentions(job.expressions, name)
    then
      notice("%s is unused in %s", name, files)
    end
  end

  local open = {}
  for _, name in ipairs(guarded) do
    if defaults[name] and defines[name] == nil and expression.mentions(job.expressions, name) then
      defines[name] = typed(defaults[name])
    elseif defaults[name] and defines[name] == nil then
      table.insert(open, name)
    end
  end
  return defines, open
end
