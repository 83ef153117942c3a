-- Runs the original, and finds what it does to each array that it may write.
local blanks = require "hmem.launch.blanks"
local checks = require "hmem.run.check"
local core = require "hmem.core"
local values = require "hmem.launch.values"

---@class hmem.Outcome
---@field result hmem.Array on the host
---@field changed boolean any bit of it, so it must be restored between samples
---@field telling boolean a kernel that left it alone would fail the comparison
---@field not_finite? boolean all its values are Inf or NaN, as those of many wrong kernels would be
---@field uniform? boolean its elements are many, and all the same
---@field steady_digits? integer on how many its runs agree, if any of their bits differed
---@field erratic? string how two runs differed by more than the tolerance
---@field start? hmem.Array first contents to use in place of the script's
---@field start_value? number every element of those

---@alias hmem.Rule fun(array: hmem.DeclaredArray): hmem.MatchOptions

-- A race or an order of atomics may come out the same twice, so a quick original is run more often.
local MOST_REPEATS, REPEAT_SECONDS = 7, 0.05

---@param instance hmem.Instance
local function run_afresh(instance)
  instance:restart()
  instance:launch()
  instance.device:finish()
end

---@param instance hmem.Instance
---@param slot hmem.Slot
---@param rule hmem.Rule
---@return hmem.Outcome
local function first_outcome(instance, slot, rule)
  local result = instance:snapshot(slot, "host")
  local poisoned <close> = not slot.start and instance:snapshot(slot, "host") or nil
  if poisoned then
    checks.poison(poisoned)
  end
  local before = slot.start or poisoned --[[@as hmem.Array]]
  local telling = before:matches(result, rule(slot.declared)) == false
  local changed = telling or not before:matches(result, values.EXACT)
  if slot.start and not changed then
    result:close()
    return { result = slot.start, changed = false, telling = false }
  end
  core.leave_scope(result)
  return {
    result = result,
    changed = changed,
    telling = telling,
    not_finite = changed and values.none_is_finite(result),
    uniform = changed and values.are_uniform(result),
  }
end

---@param instance hmem.Instance
---@param slot hmem.Slot
---@param outcome hmem.Outcome
---@param rule hmem.Rule
---@return string? # how the array now differs from its outcome
local function difference(instance, slot, outcome, rule)
  local now <close> = instance:snapshot(slot, "host")
  return (select(2, now:matches(outcome.result, rule(slot.declared))))
end

---Notes how another run has left an array, if otherwise than the first.
---@param instance hmem.Instance
---@param slot hmem.Slot
---@param outcome hmem.Outcome
---@param rule hmem.Rule
local function note_variation(instance, slot, outcome, rule)
  local now <close> = instance:snapshot(slot, "host")
  if not now:matches(outcome.result, values.EXACT) then
    local digits = values.common_digits(now, outcome.result)
    outcome.steady_digits = math.min(outcome.steady_digits or digits, digits)
    outcome.erratic = outcome.erratic or select(2, now:matches(outcome.result, rule(slot.declared)))
  end
end

---If the original gives its result from a blank too, and all else stays the same, then every
---variant starts from the blank.
---@param instance hmem.Instance
---@param slot hmem.Slot
---@param blank hmem.Blank
---@param outcomes table<string, hmem.Outcome>
---@param rule hmem.Rule
local function try_from(instance, slot, blank, outcomes, rule)
  local usual, own = slot.start, outcomes[slot.declared.name]
  slot.start = blank.contents
  run_afresh(instance)
  local result = instance:snapshot(slot, "host")
  local is_output = blank.is_output(result)
  for _, other in ipairs(instance.slots) do
    local outcome = other ~= slot and outcomes[other.declared.name]
    if is_output and outcome and not outcome.erratic then
      is_output = not difference(instance, other, outcome, rule)
    end
  end
  if is_output then
    core.leave_scope(blank.contents)
    core.leave_scope(result)
    own.result, own.changed, own.telling = result, true, true
    own.start, own.start_value = blank.contents, blank.value
  else
    slot.start = usual
    blank.contents:close()
    result:close()
  end
end

---Other contents could upset a kernel that reads the array, so there must be a sign that it is an
---output. Zeros that a script asks for are a promise, on which a variant may build.
---@param instance hmem.Instance
---@param slot hmem.Slot
---@param outcome hmem.Outcome
---@param any_telling boolean
---@param options hmem.MatchOptions
---@return hmem.Blank?
local function blank_for(instance, slot, outcome, any_telling, options)
  local start, is_captured = slot.start, instance.variant.declaration.reference == "application"
  if not start or outcome.erratic then
    return nil
  elseif not outcome.telling then
    return (slot.declared.expect or not any_telling) and blanks.for_repeat(start, options) or nil
  end
  return is_captured and blanks.for_fresh_buffer(start, outcome.result, options) or nil
end

---@param instance hmem.Instance
---@param cache hmem.ContentCache
---@param rule hmem.Rule
---@return table<string, hmem.Outcome> by array
return function(instance, cache, rule)
  local outcomes, written, any_telling = {}, {}, false
  run_afresh(instance)
  for _, slot in ipairs(instance.slots) do
    if slot.writable then
      local outcome = first_outcome(instance, slot, rule)
      outcomes[slot.declared.name], written[#written + 1] = outcome, slot
      any_telling = any_telling or outcome.telling
    end
  end
  local started, repeats = core.now(), 0
  repeat
    run_afresh(instance)
    for _, slot in ipairs(written) do
      note_variation(instance, slot, outcomes[slot.declared.name], rule)
    end
    repeats = repeats + 1
  until repeats == MOST_REPEATS or core.now() - started > REPEAT_SECONDS
  for _, slot in ipairs(written) do
    local array, outcome = slot.declared, outcomes[slot.declared.name]
    local blank = blank_for(instance, slot, outcome, any_telling, rule(array))
    local expected = blank and array.expect and cache:file(array.expect, slot.live.element)
    -- Variants are then compared with the original's result, so that has to be the file's.
    local is_right = not expected
      or #expected == #outcome.result and outcome.result:matches(expected, rule(array))
    if blank and is_right then
      try_from(instance, slot, blank, outcomes, rule)
    elseif blank then
      blank.contents:close()
    end
  end
  return outcomes
end
