-- Runs the original, and finds what it does to each array that it may write.
local checks = require "hmem.run.check"
local closeness = require "hmem.run.kernel_scenario.closeness"
local core = require "hmem.core"

---@class hmem.Outcome
---@field result hmem.Array on the host
---@field changed boolean any bit of it, so it must be restored between samples
---@field telling boolean a kernel that left it alone would fail the comparison
---@field not_finite? boolean all its values are Inf or NaN, as those of many wrong kernels would be
---@field uniform? boolean its elements are many, and all the same
---@field spread? number the tolerance that its runs need, if any of their bits differed
---@field erratic? string how two runs differed by more than the tolerance
---@field start? hmem.Array first contents to use in place of the script's

---@alias hmem.Rule fun(array: hmem.DeclaredArray): hmem.MatchOptions

local EXACT = { typical = true, tolerance = 0 }
local REALS, LARGEST_FINITE = { half = true, float = true, double = true }, 0x1.fffffffffffffp1023
-- A race or an order of atomics may come out the same twice, so a quick original is run more often.
local MOST_REPEATS, REPEAT_SECONDS = 7, 0.05

---@param actual hmem.Array
---@param expected hmem.Array|number
---@param options hmem.MatchOptions
---@return integer
local function count_wrong(actual, expected, options)
  return math.tointeger(select(3, actual:matches(expected, options)) or 0) or 0
end

---@param array hmem.Array
---@param bound number
---@return integer # how many of its values are no larger in size
local function count_within(array, bound)
  return count_wrong(array, 0 / 0, {}) - count_wrong(array, 0, { absolute = bound })
end

---@param result hmem.Array
---@return boolean
local function is_uniform(result)
  if #result < 2 then
    return false
  end
  local flat <close> = result:as(result.element, #result)
  local earlier <close>, count = flat:slice(1, #result - 1), #result - 1
  local later <close> = flat:slice(2, count)
  return later:matches(earlier, EXACT) == true
end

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
  local changed = telling or not before:matches(result, EXACT)
  if slot.start and not changed then
    result:close()
    return { result = slot.start, changed = false, telling = false }
  end
  core.leave_scope(result)
  return {
    result = result,
    changed = changed,
    telling = telling,
    not_finite = changed and count_within(result, LARGEST_FINITE) == 0,
    uniform = changed and is_uniform(result),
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
  if not now:matches(outcome.result, EXACT) then
    outcome.spread = math.max(outcome.spread or 0, closeness(now, outcome.result))
    outcome.erratic = outcome.erratic or select(2, now:matches(outcome.result, rule(slot.declared)))
  end
end

---@class hmem.Blank first contents from which a store that is left out would show
---@field contents hmem.Array
---@field is_output fun(result: hmem.Array): boolean the original has only overwritten them

---An application often repeats a launch, so that an output already holds its result, and a kernel
---that did nothing would pass. Zeros show that.
---@param usual hmem.Array
---@param options hmem.MatchOptions
---@return hmem.Blank
local function zeros_for(usual, options)
  local zeros = usual.device:array(usual.element, usual.shape, "host")
  zeros:as("uchar"):fill(0):close()
  local function is_output(result)
    local written, left = count_wrong(result, zeros, EXACT), count_wrong(result, usual, options)
    -- A value that is neither the usual one nor still zero counts in both.
    return written > 0 and written + left <= count_wrong(usual, zeros, EXACT)
  end
  return { contents = zeros, is_output = is_output }
end

---A fresh buffer holds zeros, so a kernel that left out its stores of zero would pass. Ones show that.
---@param usual_result hmem.Array
---@param options hmem.MatchOptions
---@return hmem.Blank
local function ones_for(usual_result, options)
  local ones = usual_result.device:array(usual_result.element, usual_result.shape, "host"):fill(1)
  local function is_output(result)
    -- Only what is never written may differ, and that was zero and is now one.
    local unwritten = count_within(usual_result, 0) - count_within(result, 0)
    return count_within(result, 0) > 0 and count_wrong(result, usual_result, options) == unwritten
  end
  return { contents = ones, is_output = is_output }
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
    own.result, own.start, own.changed, own.telling = result, blank.contents, true, true
  else
    slot.start = usual
    blank.contents:close()
    result:close()
  end
end

---Other contents could upset a kernel that reads the array, so there must be a sign that it is an
---output. Integers keep their zeros, which may be free locks or a table's empty places.
---@param slot hmem.Slot
---@param outcome hmem.Outcome
---@param any_telling boolean
---@param options hmem.MatchOptions
---@return hmem.Blank?
local function blank_for(slot, outcome, any_telling, options)
  local start = slot.start
  if not start or outcome.erratic then
    return nil
  elseif not outcome.telling then
    return (slot.declared.expect or not any_telling) and zeros_for(start, options) or nil
  end
  local hides_stores = REALS[start.element.scalar]
    and start:matches(0)
    and count_within(outcome.result, 0) > 0
  return hides_stores and ones_for(outcome.result, options) or nil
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
    local blank = blank_for(slot, outcome, any_telling, rule(array))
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
