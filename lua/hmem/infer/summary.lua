-- What `hmem new` guessed and what it asks, as data, so that a wrong guess is seen before it is measured.
local lengths = require "hmem.infer.lengths"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"

local MOST_FIELDS = 12

---@class hmem.GuessedKernel
---@field name string
---@field global string
---@field arguments { name: string, use: string, what: string }[]

---One measurement: a kernel, or a chain.
---@class hmem.GuessedWorkload
---@field n integer[]
---@field kernels hmem.GuessedKernel[]
---@field questions hmem.NewQuestion[]
---@field settings string[] the integers that were guessed, such as "step = 1"
---@field also_check string[]
---@field left_out { name: string, reason: string }[] further inputs, and what the original does on them

---@param value any
---@return string
local function describe_value(value)
  if type(value) ~= "table" then
    return tostring(value)
  end
  local parts = lists.map(value, describe_value)
  for i, key in ipairs(parts[1] and {} or lists.sorted_keys(value)) do
    if i > MOST_FIELDS then
      table.insert(parts, "...")
      break
    end
    parts[i] = ("%s = %s"):format(key, describe_value(value[key]))
  end
  return "{ " .. text.join(parts) .. " }"
end

---@param argument hmem.Argument
---@return string?
local function describe_contents(argument)
  local array = argument.array
  if argument.input then
    return "from " .. argument.input.path
  elseif argument.role == "offsets" or argument.role == "indices" then
    return argument.role
  elseif array.fill == 0 then
    return "zeros"
  elseif array.fill then
    return "all " .. describe_value(array.fill)
  elseif array.random then
    return ("random from %s to %s"):format(array.random.min or 0, array.random.max)
  end
end

---@param argument hmem.Argument
---@param writer? string an earlier kernel of the chain that writes it
---@param writes? boolean this kernel does
---@return string use
---@return string what
local function describe_array(argument, writer, writes)
  local file, start = argument.input or argument.expect, describe_contents(argument)
  local length = file and file.count or lengths.describe(argument.array.shape)
  if writer then
    start = ("as %s left it"):format(writer)
  end
  local parts = { ("%s[%s]"):format(argument.element.name, length), start }
  if argument.expect then
    table.insert(parts, "checked against " .. argument.expect.path)
  end
  if argument.array.compare then
    table.insert(parts, "compared as " .. argument.array.compare)
  end
  if not writes then
    return "input", text.join(parts)
  elseif argument.read or writer then
    return "in place", text.join(parts)
  end
  return "output", text.join(parts)
end

---@param draft hmem.NewDraft
---@return hmem.GuessedWorkload
return function(draft)
  local workload, writers = draft.workload, {}
  local guessed =
    { n = workload.n, kernels = {}, questions = draft.questions, left_out = draft.left_out }
  if type(workload.n) ~= "table" then
    guessed.n = { workload.n }
  end
  for k, kernel in ipairs(draft.kernels) do
    local launch, arguments = kernel.launch, {}
    for i, argument in ipairs(kernel.arguments) do
      local use, what = "value", "NULL"
      if argument.array then
        local writes = kernel.writes[argument] or argument.written and not draft.kernels[2]
        use, what = describe_array(argument, writers[argument], writes)
        writers[argument] = writes and launch.kernel or writers[argument]
      elseif argument.kind == "scratch" then
        use, what = "local", launch[i] .. " bytes"
      elseif argument.kind == "sampler" then
        what = "a sampler"
      elseif argument.kind == "value" then
        what = describe_value(workload.variables[argument.label])
      end
      arguments[i] = { name = argument.name, use = use, what = what }
    end
    guessed.kernels[k] =
      { name = launch.kernel, global = text.join(launch.global, " x "), arguments = arguments }
  end
  guessed.settings = lists.map(draft:guessed_settings(), function(argument)
    return ("%s = %s"):format(argument.name, workload.variables[argument.label])
  end)
  guessed.also_check = lists.map(workload.also_check or {}, "name")
  return guessed
end
