-- What the variants of one kernel and size are compared with: the `expect` files, and for the other
-- arrays what the original computes.
local Instance = require "hmem.launch.instance"
local checks = require "hmem.run.check"
local comparison = require "hmem.launch.comparison"
local contents = require "hmem.launch.contents"
local errors = require "hmem.base.errors"
local find_outcomes = require "hmem.launch.outcomes"
local find_stray_access = require "hmem.launch.stray_access"

---@class hmem.Reference
---@field original hmem.Variant
---@field device hmem.Device
---@field cache hmem.ContentCache
---@field tolerance? number what --tolerance said
---@field is_further? boolean it is for one of the further inputs
---@field outcomes? table<string, hmem.Outcome> by array, once the original has run
---@field stray? string what the original does outside an array, on a further input
---@field problem? hmem.Problem why the original could not run
---@field of_files table<string, hmem.Expectation> by array
---@field further table<hmem.FurtherInput, hmem.Reference>
local Reference = {}
Reference.__index = Reference

---@param original hmem.Variant
---@param device hmem.Device
---@param tolerance? number
---@return hmem.Reference
function Reference.new(original, device, tolerance)
  local self = { original = original, device = device, tolerance = tolerance }
  self.cache, self.of_files, self.further = contents.cache(device), {}, {}
  return setmetatable(self, Reference)
end

function Reference:close()
  self.cache:close()
  for _, further in pairs(self.further) do
    further:close()
  end
end
Reference.__close = Reference.close

---@param input hmem.FurtherInput
---@return hmem.Reference
function Reference:on(input)
  if not self.further[input] then
    self.further[input] = Reference.new(self.original:on(input), self.device, self.tolerance)
    self.further[input].is_further, self.further[input].problem = true, self.problem
  end
  return self.further[input]
end

---A tolerance for the whole scenario is meant for its reals, not for the indices beside them. It
---can be meant for integers only if the scenario writes nothing else.
---@param instance hmem.Instance
---@return boolean
local function writes_only_integers(instance)
  for _, slot in ipairs(instance:writable_slots()) do
    if comparison.has_reals(slot.live.element) then
      return false
    end
  end
  return not instance.variant.declaration.workloads[2]
end

---@param instance hmem.Instance
---@param slot hmem.Slot
---@return hmem.Rule
function Reference:rule(instance, slot)
  local array, declaration = slot.declared, self.original.declaration
  return {
    compare = array.compare or declaration.compare,
    tolerance = self.tolerance or array.tolerance or declaration.tolerance,
    integers = array.tolerance ~= nil or writes_only_integers(instance),
    element = slot.element,
    lenient = self.is_further,
  }
end

---Guard zones keep an original that overruns from spoiling the process. Its own case reports the
---overrun, and a variant that has mended it can still be compared with its results.
function Reference:run_original()
  local memory = self.original.params.memory --[[@as string]]
  if not self.device:supports(memory) then
    memory = "buffer"
  end
  local instance <close> = Instance.build(self.original, self.device)
  local outcomes
  checks.observe(self.device, function()
    instance:prepare(self.cache, memory, true)
    instance:load_inputs()
    outcomes = find_outcomes(instance, function(slot)
      return self:rule(instance, slot)
    end)
  end)
  self.outcomes = outcomes
  if self.is_further then
    self.stray = find_stray_access(instance)
  end
end

---Runs the original, unless that is done. If it cannot run, variants that have an `expect` file
---for all that they write can still be measured.
function Reference:prepare()
  if self.outcomes or self.problem or self.original.workload.verify then
    return
  end
  local ok, problem = errors.catch("misuse|unsupported", self.run_original, self)
  if not ok then
    self.problem = problem
  end
end

---@param slot hmem.Slot
---@return hmem.Outcome?
function Reference:outcome(slot)
  return self.outcomes and self.outcomes[slot.declared.name]
end

---What an array must hold after a launch.
---@param instance hmem.Instance
---@param slot hmem.Slot
---@return hmem.Expectation? # nil if it has no file, and the original does not write it
function Reference:expectation(instance, slot)
  local array, outcome = slot.declared, self:outcome(slot)
  if not array.expect or outcome and (outcome.blank or outcome.is_file) then
    return outcome
  elseif not self.of_files[array.name] then
    local file = self.cache:file(array.expect, slot.live.element)
    local before = slot.start
    if before and #before ~= #file then
      before = nil
    end
    local rule = (outcome or {}).rule or self:rule(instance, slot)
    local expectation = comparison.expect(before, file, rule)
    expectation.result = self.cache:near_device(file)
    if outcome then
      expectation.variation, expectation.erratic = outcome.variation, outcome.erratic
    end
    self.of_files[array.name] = expectation
  end
  return self.of_files[array.name]
end

return Reference
