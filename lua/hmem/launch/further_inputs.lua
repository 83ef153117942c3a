-- The small inputs of `also_check`, on which every variant must agree with the original too.
local Check = require "hmem.launch.variant_check"
local Instance = require "hmem.launch.instance"
local Reference = require "hmem.launch.reference"
local checks = require "hmem.run.check"
local errors = require "hmem.base.errors"

local further_inputs = {}

---@param reference hmem.Reference that of a further input
---@return string? # what the original does there that makes its result worthless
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

---@param variant hmem.Variant
---@param reference hmem.Reference that of the scenario's own input
---@return hmem.FurtherResult
function further_inputs.check(variant, reference)
  local result = { agreed = 0, left_out = {} }
  for _, input in ipairs(variant.workload.also_check) do
    local ok, right, why, undecided = errors.try(function()
      local unfitness = find_unfitness(reference:on(input))
      if unfitness then
        errors.unsupported("the original %s", unfitness)
      end
      return run_once(variant:on(input), reference:on(input))
    end)
    if not ok and right.kind ~= "unsupported" then
      errors.rethrow(right)
    elseif not ok then
      table.insert(result.left_out, { input = input.name, reason = right.cause })
    elseif right then
      result.agreed = result.agreed + 1
    elseif undecided ~= "undecided" then
      local advice = input.flag and RULED_OUT:format(input.flag) or ""
      result.failure = ("on %s: %s%s"):format(input.name, why, advice)
      break
    elseif type(why) ~= "table" or why.cause ~= "blind" then
      result.doubt = result.doubt or why
    end
  end
  return result
end

return further_inputs
