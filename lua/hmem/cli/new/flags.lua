-- What the command line says of a kernel's arguments: values, input files and expected files.
-- Files fix the size of the problem, so they must agree with each other and with the kernel.
local errors = require "hmem.base.errors"
local lengths = require "hmem.cli.new.lengths"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"

local given = {}

---@class hmem.DataFile
---@field path string
---@field type string what it is loaded as
---@field count integer of the argument's elements
---@field shape integer[]
---@field min? number
---@field max? number

---Calls `action` on each argument that NAME or KERNEL.NAME stands for.
---@param plans hmem.KernelPlan[]
---@param option string
---@param settings table<string, string>
---@param action fun(argument: hmem.Argument, setting: string, plan: hmem.KernelPlan)
local function each_named(plans, option, settings, action)
  local known, used = {}, {}
  for _, plan in ipairs(plans) do
    for _, argument in ipairs(plan.arguments) do
      local full = plan.name .. "." .. argument.name
      known[#known + 1] = not used[argument.name] and argument.name or nil
      used[argument.name], used[full] = true, true
      if settings[full] or settings[argument.name] then
        action(argument, settings[full] or settings[argument.name], plan)
      end
    end
  end
  for name in pairs(settings) do
    if not used[name] then
      local candidates = name:find "%." and lists.sorted_keys(used) or known
      errors.input('%s: there is no argument "%s"%s', option, name, text.suggest(name, candidates))
    end
  end
end

---@param argument hmem.Argument
---@param setting string a number, or a vector's numbers with commas between
---@param device hmem.Device
---@return string literal
local function parse_value(argument, setting, device)
  local lanes, numbers = argument.kind == "value" and argument.element.lanes, {}
  if not lanes then
    local way = argument.content and "give it a file with --input" or "set it in the script"
    errors.input("--value: %s is no number or vector; %s", argument.name, way)
  end
  for word in setting:gmatch "[^,]*" do
    word = text.trim(word):gsub("^([^x]*[%d.])[fF]$", "%1")
    numbers[#numbers + 1] = tonumber(word) and tostring(math.tointeger(tonumber(word)) or word)
      or "nil"
  end
  local literal = (numbers[2] and "{ %s }" or "%s"):format(table.concat(numbers, ", "))
  local sample <close> = device:array(argument.element, 1, "host")
  if #numbers ~= lanes or not pcall(sample.fill, sample, lengths.evaluate(literal, 1)) then
    errors.input('--value: %s is a %s, which cannot be "%s"', argument.name, argument.type, setting)
  end
  return literal
end

---Sets the values that a trial must know.
---@param plans hmem.KernelPlan[]
---@param job hmem.NewJob
---@param device hmem.Device
---@return table<hmem.Argument, string> sizes those that stay `n` during the trial
function given.values(plans, job, device)
  local sizes = {}
  each_named(plans, "--value", job.values, function(argument, setting, plan)
    local literal, others = parse_value(argument, setting, device), 0
    for _, other in ipairs(plan.arguments) do
      others = others + (other ~= argument and other.value == "n" and 1 or 0)
    end
    if argument.value == "nonzeros" or argument.value == "n" and (job.global or others == 0) then
      sizes[argument] = literal
    else
      argument.value = literal
    end
  end)
  return sizes
end

---Loads a file once, so that its faults show now.
---@param argument hmem.Argument
---@param path string
---@param option string
---@param device hmem.Device
---@return hmem.DataFile
local function inspect(argument, path, option, device)
  local element, ending = argument.element, path:lower():match "%.(%w+)$"
  local raw = ending == "bin" or ending == "raw"
  if not argument.content then
    errors.input("%s: %s is no array; a number takes --value", option, argument.name)
  elseif not raw and ending ~= "npy" then
    errors.input("%s: %s must be .npy, or bare bytes in a .bin or .raw file", option, path)
  end
  ---@cast element hmem.Type
  if not raw and (not element.scalar or element.lanes == 3) then
    errors.input("%s: a .npy file cannot hold %s; use a .bin file", option, element.name)
  end
  local type = raw and element.name or element.scalar --[[@as string]]
  local array <close> = device:load(path, { type = type, memory = "host" })
  local shape, lanes = array.shape, raw and 1 or element.lanes
  if argument.rank then
    lanes = #shape > argument.rank and table.remove(shape) or 1
    if raw or #shape ~= argument.rank or not lists.find({ 1, 2, 4 }, lanes) then
      errors.input(
        "%s: the image %s takes a %d-D .npy file, with perhaps a last axis of 2 or 4 channels",
        option,
        argument.name,
        argument.rank
      )
    end
    argument.type = type .. (lanes > 1 and lanes or "")
  end
  if #array == 0 or #array % lanes ~= 0 then
    errors.input("%s: the %d values of %s make no array of %s", option, #array, path, element.name)
  end
  local range = element.scalar and array:summary() or {}
  local count = #array // lanes
  return { path = path, type = type, count = count, shape = shape, min = range.min, max = range.max }
end

---@param plans hmem.KernelPlan[]
---@param job hmem.NewJob
---@param device hmem.Device
function given.files(plans, job, device)
  each_named(plans, "--input", job.inputs, function(argument, path)
    argument.input = inspect(argument, path, "--input", device)
  end)
  local writable = {}
  each_named(plans, "--expect", job.expected, function(argument, path)
    local file = inspect(argument, path, "--expect", device)
    argument.expect, writable[path] =
      not argument.const and file or nil, writable[path] or not argument.const
    if argument.expect and argument.input and argument.input.count ~= file.count then
      errors.input(
        "%s and %s are both for %s, but differ in length",
        argument.input.path,
        path,
        argument.name
      )
    end
  end)
  for name, path in pairs(job.expected) do
    if not writable[path] then
      errors.input("--expect: %s is const, so no kernel writes it", name)
    end
  end
end

---The largest n at which an array of that length is long enough.
---@param argument hmem.Argument
---@param plan hmem.KernelPlan
---@param count integer
---@return integer
local function largest_fit(argument, plan, count)
  local function fits(n)
    return lengths.evaluate(argument.length, n + 0.0 --[[@as integer]], plan.group) <= count
  end
  local n, step = 0, 1 << 40
  while step > 0 do
    n, step = fits(n + step) and n + step or n, step // 2
  end
  return n
end

---@class hmem.FixedSize
---@field n integer
---@field nonzeros? integer

---@param plans hmem.KernelPlan[]
---@return fun(): hmem.Argument?, hmem.DataFile, hmem.KernelPlan
local function each_file(plans)
  return coroutine.wrap(function()
    for _, plan in ipairs(plans) do
      for _, argument in ipairs(plan.arguments) do
        if argument.input or argument.expect then
          coroutine.yield(argument, argument.input or argument.expect, plan)
        end
      end
    end
  end)
end

---The words that a problem of several sizes needs on the command line.
---@param plans hmem.KernelPlan[]
---@param sizes table<hmem.Argument, string>
---@return string
local function missing_values(plans, sizes)
  local words = {}
  for _, plan in ipairs(plans) do
    for _, argument in ipairs(plan.arguments) do
      local word = (" --value %s=N"):format(argument.name)
      words[#words + 1] = argument.value == "n"
          and not sizes[argument]
          and not lists.find(words, word)
          and word
        or nil
    end
  end
  return table.concat(words)
end

---Raises unless every file is as long as the kernel needs, and its indices are in range.
---@param plans hmem.KernelPlan[]
---@param size hmem.FixedSize
---@param advice string
local function check_files(plans, size, advice)
  for argument, file, plan in each_file(plans) do
    local needed = lengths.evaluate(argument.length, size.n, plan.group, size.nonzeros)
    local is_fixed = tonumber(argument.length) or argument.length == "nonzeros" and size.nonzeros
    local is_oblong = plan.global[2]
      and file.shape[2]
      and file.shape[1] ~= file.shape[2]
      and file.shape[2] > 4
    if argument.length == "nonzeros" and not size.nonzeros then
      errors.input(
        "%s holds a sparse matrix's entries; give its row offsets with --input too",
        file.path
      )
    elseif is_fixed and file.count < needed then
      errors.input(
        "%s has %d elements, and %s uses %d of %s",
        file.path,
        file.count,
        plan.name,
        needed,
        argument.name
      )
    elseif not is_fixed and (file.count ~= needed or is_oblong) then
      errors.input(
        "%s has %s elements, where %s takes %s for %s, and n is %d. For a problem of several sizes, add%s",
        file.path,
        text.join(file.shape, " x "),
        plan.name,
        argument.length,
        argument.name,
        size.n,
        advice
      )
    elseif argument.content == "indices" and argument.input and file.max >= size.n then
      errors.input(
        "%s holds the index %d, and n is %d. Indices count from 0; for a problem of several sizes, add%s",
        file.path,
        file.max,
        size.n,
        advice
      )
    end
  end
end

---The one size that the files and values fix, if they do. With --global they may have several,
---and n is then the largest, which bounds the arrays that have no file.
---@param plans hmem.KernelPlan[]
---@param job hmem.NewJob
---@param sizes table<hmem.Argument, string>
---@return hmem.FixedSize?
function given.size(plans, job, sizes)
  local missing, n, nonzeros =
    missing_values(plans, sizes), job.global and math.max(table.unpack(job.global)), nil
  if job.global and missing ~= "" then
    errors.input("with --global, each size needs its value too: add%s", missing)
  end
  for argument, literal in pairs(sizes) do
    n = argument.value == "n" and math.max(n or 1, math.tointeger(tonumber(literal)) or 1) or n
    argument.value = literal
  end
  local stated, loose = n, nil
  for argument, file, plan in each_file(plans) do
    nonzeros = argument.content == "offsets" and argument.input and math.tointeger(file.max)
      or nonzeros
    if not stated and lengths.mentions(argument.length, "n") then
      local fit = largest_fit(argument, plan, file.count)
      if argument.length == lengths.GROUPS then
        loose = fit
      else
        n = math.min(n or fit, fit)
      end
    elseif job.global and argument.content == "indices" and argument.input then
      n = math.max(n or 1, math.tointeger(file.max + 1) or 1)
    end
  end
  local size = { n = math.max(n or loose or 1, 1), nonzeros = nonzeros }
  if not job.global then
    check_files(
      plans,
      size,
      (" --global %s%s"):format(("N,"):rep(#plans[1].global):sub(1, -2), missing)
    )
  end
  return (n or loose) and size
end

return given
