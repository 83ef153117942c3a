-- What the command line says of a launch and its arguments, put in place of the guesses.
local contents = require "hmem.launch.contents"
local errors = require "hmem.base.errors"
local expression = require "hmem.launch.expression"
local group = require "hmem.launch.group"
local lengths = require "hmem.infer.lengths"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"

local flags = {}

-- Expressions are tried at this size, at which halves and quarters are whole and a char holds n.
local SAMPLE_N = 64

---Calls `action` on each argument that an option's NAME or KERNEL.NAME stands for.
---@param plans hmem.KernelPlan[]
---@param job hmem.NewJob
---@param option string
---@param action fun(argument: hmem.Argument, setting: string, plan: hmem.KernelPlan)
local function each_named(plans, job, option, action)
  local settings, short, full = job[option], {}, {}
  for argument, plan in lengths.each_argument(plans) do
    local name = plan.name .. "." .. argument.name
    short[argument.name], full[name] = true, true
    if settings[name] or settings[argument.name] then
      action(argument, settings[name] or settings[argument.name], plan)
    end
  end
  for name in pairs(settings) do
    if not (short[name] or full[name]) then
      local known = lists.sorted_keys(name:find "%." and full or short)
      errors.input('--%s: there is no argument "%s"%s', option, name, text.suggest(name, known))
    end
  end
end

---An expression as the script will have it. A scalar argument's name stands for its value.
---@param formula string
---@param what string the option
---@param plan hmem.KernelPlan
---@return string
---@return any value at a sample size
function flags.formula(formula, what, plan)
  for _ in ipairs(plan.arguments) do -- a value may name another, and that a third
    formula = expression.substitute(formula, function(name)
      for argument in lengths.each_argument { plan } do
        if argument.name == name and argument.kind == "value" and name ~= "n" then
          return argument.stated or argument.value
        end
      end
    end)
  end
  local ok, result = errors.try(lengths.evaluate, formula, SAMPLE_N, plan)
  if not ok then
    errors.input("%s: %s", what, result.cause)
  end
  plan.needs_group = plan.needs_group or formula:find "%f[%w_]group" ~= nil
  return formula, result
end

---@param typed string
---@param what string
---@param plan hmem.KernelPlan
---@return string[]
local function size_formulas(typed, what, plan)
  local formulas = expression.split(typed)
  for d, size in ipairs(formulas) do
    formulas[d] = flags.formula(size, what, plan)
    local value = lengths.evaluate(formulas[d], 1 << 14, plan)
    if type(value) ~= "number" or not (value > 0 and value < 2 ^ 62) then
      errors.input("%s takes sizes above 0, such as 640,480 or n/2, not '%s'", what, typed)
    end
  end
  return formulas
end

---A formula that must give a value of the argument's type.
---@param formula string
---@param argument hmem.Argument
---@param plan hmem.KernelPlan
---@param typed string
---@return string
local function value_formula(formula, argument, plan, typed)
  local name, element = argument.name, argument.element --[[@as hmem.Type]]
  local checked, value = flags.formula(formula, argument.given .. " " .. name, plan)
  local sample <close> = plan.device:array(element, 1, "host")
  local is_spread = argument.kind == "value" and type(value) ~= "table" and element.lanes ~= 1
  if is_spread or not pcall(sample.fill, sample, value) then
    errors.input('%s: %s is a %s, which cannot be "%s"', argument.given, name, element.name, typed)
  end
  return checked
end

---@param plans hmem.KernelPlan[]
---@param job hmem.NewJob
local function apply_values(plans, job)
  local guessed = {}
  each_named(plans, job, "value", function(argument, typed)
    if argument.kind == "scratch" or argument.kind == "sampler" then
      local way = argument.element and "--shape gives its length" or "set it in the script"
      errors.input("--value: %s takes none; %s", argument.name, way)
    end
    local parts = expression.split(typed)
    guessed[argument], argument.given = argument.value, "--value"
    argument.value = parts[2] and "{ " .. text.join(parts) .. " }" or parts[1]
  end)
  each_named(plans, job, "value", function(argument, typed, plan)
    if argument.kind == "array" and typed:lower() == "null" then
      argument.value, argument.content, argument.length = "false", nil, nil
    else
      argument.value = value_formula(argument.value, argument, plan, typed)
      argument.content = argument.content and "random"
      argument.min, argument.max = argument.value, argument.value
    end
  end)
  -- While one size is left to grow with n, a constant is only that argument's value.
  local is_free = {}
  for argument, plan in lengths.each_argument(plans) do
    is_free[plan] = is_free[plan] or argument.kind == "value" and argument.value == "n"
  end
  for argument, plan in lengths.each_argument(plans) do
    local was = guessed[argument]
    if
      (was == "nonzeros" or was == "n" and not is_free[plan])
      and not expression.mentions(argument.value, "n")
    then
      argument.stated, argument.value = argument.value, was
    end
  end
end

---@param plan hmem.KernelPlan
---@param job hmem.NewJob
local function apply_group(plan, job)
  local guessed, searched = plan.group, job.values_of.group
  if group.canonical(job.group or "") == group.AUTO then
    plan.group_given = {}
  elseif job.group then
    plan.needs_group, plan.group_given = true, size_formulas(job.group, "--group", plan)
    plan.group = expression.sizes(plan.group_given, plan.macros, "--group")
  elseif searched and not plan.required then
    -- The original is one of the search's values, so that the search is of just what was asked.
    plan.needs_group = true
    plan.group = not lists.find(searched, group.label(guessed)) and group.sizes(searched[1])
      or guessed
  end
  if plan.required and group.items(plan.group) ~= group.items(guessed) then
    errors.input("--group: %s requires a work-group of %s", plan.name, group.label(guessed))
  end
  table.move({ 1, 1, 1 }, #plan.group + 1, #plan.global, #plan.group + 1, plan.group)
end

---@class hmem.DataFile
---@field path string
---@field count integer of the argument's elements
---@field shape integer[]
---@field max? number

---Loads a file once, so that its faults show now.
---@param argument hmem.Argument
---@param path string
---@param option string
---@param program hmem.Program
---@return hmem.DataFile
local function read_file(argument, path, option, program)
  local name, is_npy = argument.name, path:lower():match "%.npy$"
  if not argument.content then
    errors.input("%s: %s is no array; a number takes --value", option, name)
  elseif not is_npy and not contents.is_raw(path) then
    errors.input("%s: %s must be .npy, or bare bytes in a .bin or .raw file", option, path)
  end
  local shape = argument.image and (is_npy and require("hmem.api").inspect(path).shape or {})
  if shape and (is_npy or not argument.shape_given) then
    local lanes = #shape > #argument.shape and table.remove(shape) or 1
    if #shape ~= #argument.shape or not lists.find({ 1, 2, 4 }, lanes) then
      local wanted = "a %d-D .npy file, with perhaps a last axis of 2 or 4 channels"
      errors.input("%s: the image %s takes " .. wanted, option, name, #argument.shape)
    end
    if tonumber(argument.shape[1]) and not argument.shape_given then -- the guessed count of layers
      argument.shape[1] = tostring(shape[1])
      argument.length = expression.product(argument.shape)
    end
    argument.element = program:type(argument.element.scalar .. (lanes > 1 and lanes or ""))
  end
  local element = not argument.is_untyped and argument.element or nil
  local ok, array = errors.try(contents.load, program.device, path, element)
  local _ <close> = ok and array or nil
  if not ok or #array == 0 then
    errors.input("%s: %s", option, ok and path .. " is empty" or array.cause)
  end
  argument.element = array.element
  local max = array.element.scalar and array:summary().max
  return { path = path, count = #array, shape = shape or array.shape, max = max }
end

---@param plans hmem.KernelPlan[]
---@param job hmem.NewJob
---@param program hmem.Program
local function apply_files(plans, job, program)
  each_named(plans, job, "input", function(argument, path)
    if argument.given then
      errors.input("%s cannot take both --input and %s", argument.name, argument.given)
    end
    argument.input = read_file(argument, path, "--input", program)
  end)
  local is_used = {}
  each_named(plans, job, "expect", function(argument, path)
    local file, input = read_file(argument, path, "--expect", program), argument.input
    if input and input.count ~= file.count then
      errors.input("%s and %s are for one array, but differ in length", input.path, path)
    elseif not argument.const then
      argument.expect, is_used[path] = file, true
    end
  end)
  for name, path in pairs(job.expect) do
    if not is_used[path] then
      errors.input("--expect: %s is const, so no kernel writes it", name)
    end
  end
end

---@param plans hmem.KernelPlan[]
---@param job hmem.NewJob
---@param program hmem.Program
function flags.apply(plans, job, program)
  for _, plan in ipairs(plans) do
    apply_group(plan, job)
  end
  apply_values(plans, job)
  for _, plan in ipairs(job.global and plans or {}) do
    local global = size_formulas(job.global, "--global", plan)
    plan[expression.mentions(text.join(global), "n") and "global" or "fixed_global"] = global
  end
  each_named(plans, job, "shape", function(argument, typed, plan)
    local shape = size_formulas(typed, "--shape " .. argument.name, plan)
    if argument.kind == "scratch" then
      argument.value = expression.product { tostring(argument.element.size), table.unpack(shape) }
    elseif not argument.content or argument.image and #shape ~= #argument.shape then
      errors.input("--shape: %s is no array of %d dimensions", argument.name, #shape)
    else
      argument.shape, argument.shape_given, argument.length = shape, true, expression.product(shape)
    end
  end)
  each_named(plans, job, "range", function(argument, typed, plan)
    local ends = expression.split(typed)
    if not argument.content or argument.given or #ends ~= 2 then
      errors.input "--range takes an array that has no --value, and two ends, as in x=0,n-1"
    end
    argument.content, argument.given = "random", "--range"
    argument.min = value_formula(ends[1], argument, plan, ends[1])
    argument.max = value_formula(ends[2], argument, plan, ends[2])
  end)
  apply_files(plans, job, program)
end

return flags
