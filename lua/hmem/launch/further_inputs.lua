-- The small inputs of `also_check`, on which every variant must agree with the original too.
local Check = require "hmem.launch.variant_check"
local Instance = require "hmem.launch.instance"
local Reference = require "hmem.launch.reference"
local checks = require "hmem.run.check"
local errors = require "hmem.base.errors"

local further_inputs = {}

---@param reference hmem.Reference that of a further input
---@return string? # why the original's result on this input cannot serve as a reference
local function find_unfitness(reference)
  reference:prepare()
  if reference.problem then
    return "cannot be launched: " .. reference.problem.cause
  elseif reference.stray or not reference.outcomes then
    return reference.stray
  end
  local has_effect = false
  for _, array in ipairs(reference.original.workload.arrays) do
    local outcome = array.check ~= false and reference.outcomes[array.name]
    if outcome and outcome.erratic then
      return ("gives another %s on each run"):format(array.name)
    end
    has_effect = has_effect or outcome and outcome.survey.finite > 0
  end
  if not has_effect then
    return "writes no finite value"
  end
end

---The further inputs that the original itself cannot take.
---@param original hmem.Variant
---@param device hmem.Device
---@return table<integer, string> # by their place in `also_check`, what the original does on them
function further_inputs.unfit(original, device)
  local reference <close> = Reference.new(original, device)
  local reasons = {}
  for i, input in ipairs(original.workload.also_check) do
    reasons[i] = find_unfitness(reference:on(input))
  end
  return reasons
end

---Launches a variant once, between guard zones, and judges its result.
---@param variant hmem.Variant
---@param reference hmem.Reference
---@return boolean? right
---@return string|hmem.CheckDoubt|nil why
---@return any undecided
local function run_once(variant, reference)
  local instance <close> = Instance.build(variant, reference.device)
  local check
  local report = checks.observe(reference.device, function()
    Instance.skip_if_unfit(function()
      instance:prepare(reference.cache, variant.params.memory --[[@as string]], true)
      check = Check.new(instance, reference)
    end)
    instance:upload()
    instance:launch_or_skip()
  end)
  if report.fault then
    return false, report.fault
  end
  return check:verify()
end

local RULED_OUT = "; if the kernel never meets that input, `hmem new %s` rules it out"

---@class hmem.FurtherResult
---@field agreed integer on how many inputs
---@field left_out { input: string, reason: string }[] those that it or the original cannot take
---@field failure? string
---@field doubt? hmem.CheckDoubt

---Adds how a variant does on one input to the result.
---@param result hmem.FurtherResult
---@param variant hmem.Variant on that input
---@param reference hmem.Reference that of the input
---@param input hmem.FurtherInput
local function try_input(result, variant, reference, input)
  local unfitness = find_unfitness(reference)
  if unfitness then
    errors.unsupported("the original %s", unfitness)
  end
  local right, why, undecided = run_once(variant, reference)
  if right then
    result.agreed = result.agreed + 1
  elseif undecided ~= "undecided" then
    result.failure = ("on %s: %s"):format(input.name, why)
    if input.flag then
      result.failure = result.failure .. RULED_OUT:format(input.flag)
    end
  elseif type(why) ~= "table" or why.cause ~= "blind" then
    result.doubt = result.doubt or why --[[@as hmem.CheckDoubt]]
  end
end

---Tries each input, and then one that it could take again, with its outputs scrambled.
---@param variant hmem.Variant
---@param reference hmem.Reference that of the scenario's own input
---@return hmem.FurtherResult
function further_inputs.check(variant, reference)
  local result, scrambled = { agreed = 0, left_out = {} }, nil
  local function try(input)
    local ok, problem =
      errors.catch("unsupported", try_input, result, variant:on(input), reference:on(input), input)
    if ok then
      scrambled = scrambled or input.scrambled
    else
      table.insert(result.left_out, { input = input.name, reason = problem.cause })
    end
  end
  for _, input in ipairs(variant.workload.also_check) do
    try(input)
    if result.failure then
      return result
    end
  end
  if scrambled then
    try(scrambled)
  end
  return result
end

return further_inputs
