-- What the variants of one kernel and size are compared with: the `expect` files, and for the other
-- arrays what the original computes. The original is run twice, as a result that varies by itself
-- can verify nothing.
local Instance = require "hmem.run.kernel_scenario.instance"
local checks = require "hmem.run.check"
local contents = require "hmem.run.kernel_scenario.contents"
local errors = require "hmem.base.errors"
local find_outcomes = require "hmem.run.kernel_scenario.outcomes"
local text = require "hmem.base.text"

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
  if not ok and not (outcomes and problem.kind == "script") then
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
      -- From zeros, the original leaves a border otherwise than the file has it, but it has matched the file.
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
          "%s has %d elements and %s %d, so the two cannot be compared",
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

---@param instance hmem.Instance
---@param check hmem.ArrayCheck
---@return boolean? right
---@return string? why
function Reference:compare(instance, check)
  local array = check.slot.declared
  local pixels <close> = array.image and instance:snapshot(check.slot, "host") or nil
  local right, why = (pixels or check.slot.live --[[@as hmem.Array]]):matches(
    check.wanted,
    self:rule(array)
  )
  return right, why and ("%s: %s"):format(array.name, why)
end

local VARIES = "two runs of the original disagree, so %s verifies nothing (%s)"
local NO_EXPECTATION = "this is the original, and it has no `expect` file to be compared with"
local PARTLY = "with no `expect` file, and so compared only with the original's result: %s"
local NO_EFFECT =
  "the original changes no array beyond the tolerance, so a kernel that did nothing would pass"

---@class hmem.InstanceCheck
---@field verify fun(): boolean?, string?, string?
---@field reference string what it compares with
---@field note? string

---@param instance hmem.Instance
---@param is_original boolean
---@return hmem.InstanceCheck
function Reference:check(instance, is_original)
  local comparisons, unexpected, doubt = {}, {}, nil
  local has_files, has_effect = false, self.problem ~= nil
  for _, check in ipairs(self:pair(instance)) do
    local array, outcome = check.slot.declared, self:outcome(check.slot) or {}
    if outcome.erratic then
      doubt = doubt or VARIES:format(array.name, outcome.erratic)
    else
      comparisons[#comparisons + 1] = check
    end
    has_files, has_effect =
      has_files or array.expect ~= nil, has_effect or outcome.telling and not outcome.erratic
    unexpected[#unexpected + 1] = outcome.changed and not array.expect and array.name or nil
  end
  doubt = doubt
    or not has_effect and NO_EFFECT
    or is_original and not has_files and NO_EXPECTATION
    or nil
  local function verify()
    for _, check in ipairs(comparisons) do
      local right, why = self:compare(instance, check)
      if not right then
        return false, why
      end
    end
    if doubt then
      return nil, doubt, "undecided"
    end
    return true
  end
  return {
    verify = verify,
    reference = has_files and self.original.declaration.reference or "baseline",
    note = has_files and unexpected[1] and PARTLY:format(text.join(unexpected)) or nil,
  }
end

return Reference
