-- What the variants of one kernel and size are compared with: the `expect` files, and for the other
-- arrays what the original computes. The original is run more than once, as a result that varies by
-- itself can verify nothing.
local Instance = require "hmem.launch.instance"
local checks = require "hmem.run.check"
local contents = require "hmem.launch.contents"
local errors = require "hmem.base.errors"
local find_outcomes = require "hmem.launch.outcomes"
local text = require "hmem.base.text"
local values = require "hmem.launch.values"

---@class hmem.Reference
---@field original hmem.Variant
---@field device hmem.Device
---@field cache hmem.ContentCache
---@field tolerance? number what --tolerance said
---@field outcomes? table<string, hmem.Outcome> by array, once the original has run
---@field problem? hmem.Problem why it could not
local Reference = {}
Reference.__index = Reference

---@param original hmem.Variant
---@param device hmem.Device
---@param tolerance? number
---@return hmem.Reference
function Reference.new(original, device, tolerance)
  local cache = contents.cache(device)
  return setmetatable(
    { original = original, device = device, cache = cache, tolerance = tolerance },
    Reference
  )
end

---@param array hmem.DeclaredArray
---@return hmem.MatchOptions
function Reference:rule(array)
  local tolerance = self.tolerance or array.tolerance or self.original.declaration.tolerance
  return { typical = true, tolerance = tolerance }
end

---@return table<string, hmem.Outcome>
function Reference:run_original()
  local memory = self.original.params.memory --[[@as string]]
  local instance <close> = Instance.build(self.original, self.device)
  local outcomes
  -- Guard zones keep an original that overruns from spoiling the process. Its own case reports
  -- the overrun, and a variant that has mended it can still be compared with its results.
  local ok, problem = errors.try(checks.watch, self.device, function()
    instance:prepare(self.cache, self.device:supports(memory) and memory or "buffer")
    outcomes = find_outcomes(instance, self.cache, function(array)
      return self:rule(array)
    end)
  end)
  if not ok and not (outcomes and problem.kind == "wrong") then
    errors.rethrow(problem)
  end
  return outcomes
end

---Runs the original, unless that is done. If it cannot run, variants that have an `expect` file
---for all that they write can still be measured.
function Reference:prepare()
  if self.outcomes or self.problem or self.original.workload.verify then
    return
  end
  local ok, result = errors.try(self.run_original, self)
  if not ok and result.kind ~= "misuse" and result.kind ~= "unsupported" then
    errors.rethrow(result)
  end
  self.outcomes, self.problem = ok and result or nil, not ok and result or nil
end

---@param slot hmem.Slot
---@return hmem.Outcome?
function Reference:outcome(slot)
  return (self.outcomes or {})[slot.declared.name]
end

---@class hmem.ArrayCheck
---@field slot hmem.Slot
---@field wanted hmem.Array

---Pairs each array that an instance may write with what it must hold afterwards.
---@param instance hmem.Instance
---@return hmem.ArrayCheck[]
function Reference:pair(instance)
  local comparisons = {}
  for _, slot in ipairs(instance.slots) do
    local array, outcome, live = slot.declared, self:outcome(slot), slot.live
    local count = contents.count(live.shape)
    if (slot.writable or outcome or array.expect) and array.check ~= false then
      -- From a blank, the original leaves a border otherwise than the file has it, but it has matched the file.
      local wanted = array.expect
          and not (outcome and outcome.start)
          and self.cache:file(array.expect, live.element)
        or outcome and outcome.result
        or self.outcomes and slot.start -- the original takes it as const
      if not wanted then
        errors.unsupported(
          "there is nothing to compare %s with, as the original does not %s",
          array.name,
          self.problem and "run" or "write it"
        )
      elseif #wanted ~= count then
        errors.misuse(
          "%s has %d elements and %s %d, so only a `verify` of the scenario's own can check it",
          array.name,
          count,
          array.expect or "the original's",
          #wanted
        )
      end
      comparisons[#comparisons + 1] = { slot = slot, wanted = wanted }
    end
  end
  return comparisons
end

local VARIES = "two runs of the original disagree, so %s verifies nothing (%s)"
local NEAR_SPREAD = "%s; the original's own runs differ too, so that may be rounding"
local STARTED_AS = "; all were set to %g first, as the original overwrites them"
local NO_EXPECTATION = "this is the original, and it has no `expect` file to be compared with"
local PARTLY = "with no `expect` file, and so compared only with the original's result: %s"
local NO_EFFECT =
  "the original changes no array beyond the tolerance, so a kernel that did nothing would pass"
local NOT_FINITE = "the original gives only Inf or NaN in %s, as a wrong kernel would; "
  .. "its inputs or arguments need other values"
local UNIFORM = "the original gives one value in all of %s, so these inputs may hide a fault"

-- Where the original's runs differ, a result may have this many digits fewer right and not be wrong.
local SPARE_DIGITS = 2
-- A wrong result with this many right is told the tolerance that it needs.
local ROUNDING_DIGITS = 3

---@param instance hmem.Instance
---@param check hmem.ArrayCheck
---@return boolean? right nil if it cannot be told
---@return string? why
function Reference:compare(instance, check)
  local array, outcome = check.slot.declared, self:outcome(check.slot) or {}
  local pixels <close> = array.image and instance:snapshot(check.slot, "host") or nil
  local actual = pixels or check.slot.live --[[@as hmem.Array]]
  local right, how = actual:matches(check.wanted, self:rule(array))
  ---@cast how string
  local varies = outcome.erratic and VARIES:format(array.name, outcome.erratic)
  if right then
    return not varies or nil, varies
  elseif check.wanted == outcome.result and not instance.variant:differences()[1] then
    return nil, varies or VARIES:format(array.name, how)
  end
  local digits = values.common_digits(actual, check.wanted)
  local why = ("%s: %s"):format(array.name, how:gsub("; ", " (elements count from 1); ", 1))
  local advice = digits >= ROUNDING_DIGITS and ("; --tolerance %g allows it"):format(10 ^ -digits)
    or outcome.start_value and STARTED_AS:format(outcome.start_value)
    or ""
  local needed = outcome.steady_digits and outcome.steady_digits - SPARE_DIGITS
  if needed and digits >= needed then
    return nil, (varies or NEAR_SPREAD:format(why)) .. advice
  end
  return right, why .. advice
end

---@class hmem.InstanceCheck
---@field verify fun(): boolean?, string?, string?
---@field reference string what it compares with
---@field notes string[]

---@param instance hmem.Instance
---@param is_original boolean
---@return hmem.InstanceCheck
function Reference:check(instance, is_original)
  local comparisons, unexpected, not_finite, uniform = self:pair(instance), {}, {}, {}
  local has_files, has_effect = false, self.problem ~= nil
  for _, check in ipairs(comparisons) do
    local array, outcome = check.slot.declared, self:outcome(check.slot) or {}
    has_files = has_files or array.expect ~= nil
    if outcome.not_finite and not array.expect then
      not_finite[#not_finite + 1] = array.name
    else
      has_effect = has_effect or outcome.telling
      uniform[#uniform + 1] = outcome.uniform and not array.expect and array.name or nil
    end
    unexpected[#unexpected + 1] = outcome.changed and not array.expect and array.name or nil
  end
  local own_doubt = not_finite[1] and NOT_FINITE:format(text.join(not_finite))
    or not has_effect and NO_EFFECT
    or is_original and not has_files and NO_EXPECTATION
    or nil
  local function verify()
    local doubt
    for _, check in ipairs(comparisons) do
      local right, why = self:compare(instance, check)
      if right == false then
        return false, why
      end
      doubt = doubt or why
    end
    if doubt or own_doubt then
      return nil, doubt or own_doubt, "undecided"
    end
    return true
  end
  local notes = { has_files and unexpected[1] and PARTLY:format(text.join(unexpected)) or nil }
  notes[#notes + 1] = uniform[1] and UNIFORM:format(text.join(uniform))
  return {
    verify = verify,
    reference = has_files and self.original.declaration.reference or "baseline",
    notes = notes,
  }
end

return Reference
