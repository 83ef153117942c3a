-- Runs the original, and finds what it does to each array that it may write.
local REALS = require "hmem.device.reals"
local comparison = require "hmem.launch.comparison"
local core = require "hmem.core"

---@class hmem.Outcome: hmem.Expectation
---@field is_file? boolean it has the very bits of the `expect` file
---@field blank? number all variants start from this value, in place of the script's contents

-- A race or an order of atomics may come out the same twice, so a quick original is run more often.
local MOST_REPEATS, REPEAT_SECONDS = 7, 0.05
-- A first value for arrays. Every real type holds it exactly, and it is unlikely to be a kernel's
-- mask, weight or marker.
local UNLIKELY = -0.6875

---@class hmem.OriginalRuns
---@field instance hmem.Instance
---@field written hmem.Slot[]
---@field outcomes table<string, hmem.Outcome>
local Runs = {}
Runs.__index = Runs

---Launches from the first contents, or with other contents in one array.
---@param slot? hmem.Slot
---@param contents? hmem.Array
function Runs:launch(slot, contents)
  self.instance:restart()
  if slot then
    slot.live:copy(contents --[[@as hmem.Array]])
  end
  self.instance:launch()
end

---@param slot hmem.Slot
---@param before? hmem.Array
---@param rule hmem.Rule
---@return hmem.Outcome
function Runs:outcome_now(slot, before, rule)
  local cache = self.instance.cache
  local now <close> = self.instance:readable(slot)
  local outcome = comparison.expect(before, now, rule) --[[@as hmem.Outcome]]
  local file = slot.declared.expect and cache:file(slot.declared.expect, now.element)
  if before and outcome.survey.changed == 0 then
    outcome.result = cache:near_device(before)
  elseif file and outcome:is_identical(file) then
    outcome.result, outcome.is_file = cache:near_device(file), true
  else
    outcome.result = cache:keep_copy(now)
  end
  return outcome
end

function Runs:find_variation()
  local started = core.now()
  for _ = 1, MOST_REPEATS do
    self:launch()
    for _, slot in ipairs(self.written) do
      local now <close> = self.instance:readable(slot)
      self.outcomes[slot.declared.name]:note_rerun(now)
    end
    if core.now() - started > REPEAT_SECONDS then
      break
    end
  end
end

---Whether the latest launch has left the arrays as usual.
---@param except? hmem.Slot
---@return boolean
function Runs:is_as_usual(except)
  for _, slot in ipairs(self.written) do
    local outcome = self.outcomes[slot.declared.name]
    local now <close> = self.instance:readable(slot)
    if slot ~= except and not outcome:is_identical(now) then
      if not outcome.variation or outcome:judge(now) == false then
        return false
      end
    end
  end
  return true
end

---Whether the original's result matches the `expect` file. Once an array starts from a blank, its
---unwritten elements differ from the file, so variants must be compared with the original's result.
---That is sound only if the original has matched the file.
---@param slot hmem.Slot
---@return boolean
function Runs:matches_file(slot)
  local path, outcome = slot.declared.expect, self.outcomes[slot.declared.name]
  if not path or outcome.is_file then
    return true
  end
  local file = self.instance.cache:file(path, slot.live.element)
  return #file == #outcome.result and outcome:judge(file) == true
end

---If a store writes the value that was already there, or nearly that, a variant could omit it and
---still pass. This happens in a fresh buffer of zeros, and in an output that an earlier launch has
---filled. The cure is to start the array from another value, called a blank.
---@param slot hmem.Slot
---@param has_effect boolean the original changes some array
---@return number? blank another first value, from which such stores would show
function Runs:choose_blank(slot, has_effect)
  local array, outcome = slot.declared, self.outcomes[slot.declared.name]
  local survey, is_real = outcome.survey, REALS[slot.live.element.scalar]
  if not slot.start or outcome.erratic or array.check == false or not self:matches_file(slot) then
    return nil
  elseif survey.changed == 0 then
    -- Other contents could upset a kernel that reads the array, so it must seem to be an output.
    if array.expect or not has_effect then
      return 0
    end
    return nil
  end
  -- Only recorded arrays of reals get a blank. Integer zeros may be free locks or a table's empty
  -- places, and a variant may rely on zeros that the script itself asks for.
  local is_captured = self.instance.variant.declaration.reference == "application"
  local may_hide = survey.changed < survey.values or 2 * survey.slightly > survey.values
  local is_recorded = is_captured or array.expect and array.file
  if not (is_real and may_hide and is_recorded) then
    return nil
  end
  -- Launch again, starting from the result. A pure output comes out the same, whereas an array that
  -- is updated in place changes again.
  self:launch(slot, outcome.result)
  if not self:is_as_usual() then
    return nil
  end
  if outcome.rule.compare ~= "sum" and slot.start:matches(0) then
    return UNLIKELY
  end
  return 0
end

---@param a hmem.Array
---@param b hmem.Array
---@param tolerance? number
---@return integer
local function count_differing(a, b, tolerance)
  local wrong = core.compare(a, b, { typical = true, tolerance = tolerance })
  return (wrong or {}).count or 0
end

---Makes a blank the first contents of an array, if the original only overwrites it.
---@param slot hmem.Slot
---@param value number
function Runs:try_blank(slot, value)
  local usual, live = self.outcomes[slot.declared.name], slot.live
  local blank = self.instance.cache:filled(live.element, live.shape, value)
  self:launch(slot, blank)
  local now <close> = self.instance:readable(slot)
  local written = core.survey(now, blank).changed
  local unusual = count_differing(now, usual.result, usual.rule.tolerance)
  -- An element that is neither the usual result nor still blank is counted in both `written` and
  -- `unusual`, and so makes this test fail.
  local only_overwrites = written + unusual <= core.survey(usual.result, blank).changed
  if written > 0 and only_overwrites and self:is_as_usual(slot) then
    local outcome = self:outcome_now(slot, blank, usual.rule)
    outcome.blank, outcome.variation, outcome.before = value, usual.variation, nil
    self.outcomes[slot.declared.name], slot.start = outcome, blank
  end
end

---@param instance hmem.Instance the original, with its inputs loaded
---@param rule_of fun(slot: hmem.Slot): hmem.Rule
---@return table<string, hmem.Outcome> by array
return function(instance, rule_of)
  local runs, has_effect = setmetatable({ instance = instance, outcomes = {} }, Runs), false
  runs.written = instance:writable_slots()
  runs:launch()
  for _, slot in ipairs(runs.written) do
    local outcome = runs:outcome_now(slot, slot.start, rule_of(slot))
    runs.outcomes[slot.declared.name] = outcome
    has_effect = has_effect or outcome.survey.changed > 0
  end
  runs:find_variation()
  for _, slot in ipairs(runs.written) do
    local blank = runs:choose_blank(slot, has_effect)
    if blank then
      runs:try_blank(slot, blank)
    end
  end
  return runs.outcomes
end
