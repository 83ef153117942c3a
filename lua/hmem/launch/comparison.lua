-- The one rule by which an array that a variant wrote is compared with the original's. It needs only
-- the arrays, so a replay and a whole program's checking run both use it. docs/method.md explains it.
local REALS = require "hmem.device.reals"
local core = require "hmem.core"
local lists = require "hmem.base.lists"
local mismatches = require "hmem.device.mismatch"
local same_bits = require "hmem.launch.same_bits"

local comparison = {}

comparison.KINDS = { "elements", "sum", "unordered", "bits" }

---@class hmem.Rule
---@field compare? "elements"|"sum"|"unordered"|"bits"
---@field tolerance? number
---@field integers? boolean the tolerance applies to an array that has only integers
---@field element? hmem.Type what the kernel takes the array for; it groups plain numbers into vectors
---@field lenient? boolean the inputs were made up to provoke gross errors

---Why a comparison cannot show that a result is right. output/doubts.lua has a sentence for each
---cause.
---@class hmem.CheckDoubt
---@field cause string
---@field array? string
---@field part? string a lane or field, such as ".position[2]"
---@field difference? string the first value that differs
---@field tolerance? number one that would allow the difference

---@class hmem.Survey numbers of scalars; see src/core/survey.h
---@field values integer
---@field changed integer
---@field nan integer
---@field finite integer
---@field slightly integer
---@field is_uniform boolean

---@class hmem.ComparisonDetails see Differences and ErrorSpread in src/core/compare.h
---@field worst number
---@field differing integer
---@field total number
---@field largest number
---@field upward number
---@field outward number
---@field blind_part? string
---@field wrong_update? hmem.Mismatch

---The outcome of comparing a candidate with the right answer.
---@class hmem.Difference
---@field text? string the first value that is not right; nil if all are
---@field worst number the least tolerance under which all would be
---@field rounded? integer how many values differ, if their errors look like rounding
---@field is_near? boolean no value is so far off that rounding is ruled out
---@field blind_part? string a lane that differs, and in which a wrong answer would pass too

---The right answer for one array. It does not own the arrays that it is given.
---@class hmem.Expectation
---@field before? hmem.Array what the launch may have updated in place
---@field result hmem.Array
---@field rule hmem.Rule
---@field survey hmem.Survey what the launch changed
---@field variation? number how far apart the original's own runs lie, if they differ at all
---@field erratic? string how they differ, if that is beyond the tolerance
local Expectation = {}
Expectation.__index = Expectation

---@param before? hmem.Array
---@param result hmem.Array
---@param rule hmem.Rule
---@return hmem.Expectation
function comparison.expect(before, result, rule)
  local self = { before = before, result = result, rule = rule }
  self.survey = core.survey(result, before)
  if self.survey.changed == 0 then
    self.before = nil -- the launch may repeat an earlier one, and has no update to go by
  end
  return setmetatable(self, Expectation)
end

---Why agreeing with this result would show nothing.
---@return "unchanged"|"mostly_nan"|nil
function Expectation:weakness()
  local survey = self.survey
  if survey.changed == 0 then
    return "unchanged"
  elseif survey.finite == 0 or 2 * survey.nan > survey.changed then
    return "mostly_nan"
  end
end

---@param element hmem.Type
---@return boolean
function comparison.has_reals(element)
  for _, run in ipairs(core.type_runs(element)) do
    if REALS[run.scalar] then
      return true
    end
  end
  return false
end

-- Under this many errors, chance alone may give them all one sign.
local FEWEST_TO_SHOW_SIGNS = 16

---Rounding errors have both signs, whereas those of a dropped term or a wrong constant lean one way.
---@param details hmem.ComparisonDetails
---@return boolean
local function leans(details)
  local leaning = math.max(math.abs(details.upward), math.abs(details.outward)) / details.total
  return leaning >= 0.5 + 0.5 * math.sqrt(FEWEST_TO_SHOW_SIGNS / details.differing)
end

-- No error beyond this fraction of a value is put down to rounding.
local MOST_ROUNDING = 1e-4
-- The largest of many rounding errors stays within this multiple of their mean. A wrong edge does not.
local MOST_OVER_MEAN = 32

---@param details hmem.ComparisonDetails
---@return boolean
local function looks_like_rounding(details)
  return details.worst <= MOST_ROUNDING
    and details.differing > FEWEST_TO_SHOW_SIGNS
    and details.largest <= MOST_OVER_MEAN * details.total / details.differing
    and not leans(details)
end

-- A loop that adds into memory rounds at each iteration, which can change a small update by a
-- noticeable fraction. Errors of mixed signs are right up to the first fraction of the update, and
-- wrong past the second.
local RIGHT_IN_UPDATE, WRONG_IN_UPDATE = 0.01, 0.25

local WRONG_UPDATE = "; that is close for a value of its size, but not for the size of its update"
local EXACT_INTEGERS = "; integers must be equal, unless the array has a `tolerance` of its own"

---@param actual hmem.Array
---@param expected hmem.Array
---@param before? hmem.Array
---@param rule hmem.Rule
---@return hmem.Difference
local function compare_elements(actual, expected, before, rule)
  local is_whole = not comparison.has_reals(actual.element)
  local wrong, doubtful, details = core.compare(
    actual,
    expected,
    { typical = true, tolerance = rule.tolerance },
    {
      before = before,
      fixed_point = is_whole and rule.integers,
      identical = rule.compare == "bits",
      lenient = rule.lenient,
    }
  )
  local found = { worst = details.worst, blind_part = details.blind_part }
  if wrong then
    found.text = mismatches.summarise(actual, wrong)
    if looks_like_rounding(details) then
      found.rounded = details.differing
    end
    if is_whole and rule.tolerance and not rule.integers then
      found.text = found.text .. EXACT_INTEGERS
    end
  elseif details.wrong_update and (details.worst > WRONG_IN_UPDATE or leans(details)) then
    found.text = mismatches.summarise(actual, details.wrong_update) .. WRONG_UPDATE
  elseif details.wrong_update and details.worst > RIGHT_IN_UPDATE then
    found.text, found.is_near = mismatches.first(actual, details.wrong_update), true
  elseif doubtful then
    found.text, found.is_near = mismatches.first(actual, doubtful), true
  end
  return found
end

---@param array hmem.Array
---@return hmem.Array
local function sorted_copy(array)
  local copy = array.device:array(array.element, #array, "host"):copy(array)
  core.sort(copy)
  return copy
end

---@param actual hmem.Array
---@param expected hmem.Array
---@param before? hmem.Array
---@param rule hmem.Rule
---@return hmem.Difference
local function compare_unordered(actual, expected, before, rule)
  local sorted <close> = sorted_copy(actual)
  local wanted <close> = sorted_copy(expected)
  local found = compare_elements(sorted, wanted, nil, rule)
  if found.text then
    found.text = "once sorted, " .. found.text
  elseif before then
    local untouched <close> = sorted_copy(before)
    if not compare_elements(untouched, wanted, nil, rule).text then
      found.blind_part = ""
    end
  end
  return found
end

---@param actual hmem.Array
---@param expected hmem.Array
---@param before? hmem.Array
---@param rule hmem.Rule
---@return hmem.Difference
local function compare_sums(actual, expected, before, rule)
  local found, totals, earlier = { worst = 0 }, core.totals(actual), before and core.totals(before)
  local is_fixed_point = rule.integers and not comparison.has_reals(actual.element)
  for lane, wanted in ipairs(core.totals(expected)) do
    local sum, tolerance = totals[lane].sum, 0
    if wanted.tolerance or is_fixed_point then
      tolerance = rule.tolerance or wanted.tolerance or 0
    end
    -- The parts may cancel, so their size counts as well as the total's.
    local size = math.max(math.abs(wanted.sum), wanted.norm)
    local function passes(value)
      return value == wanted.sum or math.abs(value - wanted.sum) <= tolerance * size
    end
    local function hides(wrong_answer)
      return wrong_answer ~= wanted.sum and passes(wrong_answer)
    end
    if not passes(sum) then
      local off = math.abs(sum - wanted.sum) / size
      if off ~= off or not (wanted.tolerance or is_fixed_point) then
        off = math.huge
      end
      found.worst = math.max(found.worst, off)
      found.text = found.text
        or ("the total%s is %s where %s was expected"):format(wanted.part, sum, wanted.sum)
    elseif sum ~= wanted.sum and (hides(0) or earlier and hides(earlier[lane].sum)) then
      found.blind_part = wanted.part
    end
  end
  return found
end

---The same memory with the lanes that the kernel sees. A capture stores vectors as plain numbers.
---@param array hmem.Array
---@param element? hmem.Type
---@return hmem.Array
local function with_lanes(array, element)
  local shape = array.shape
  if not element or element.scalar ~= array.type then
    return array:as(array.element, shape)
  elseif element.lanes == 1 or element.lanes == 3 or array.bytes % element.size ~= 0 then
    return array:as(array.element, shape)
  elseif shape[2] and table.remove(shape) == element.lanes then
    return array:as(element, shape)
  end
  return array:as(element)
end

local COMPARE = { sum = compare_sums, unordered = compare_unordered }

---@param actual hmem.Array
---@param rule hmem.Rule
---@return hmem.Difference
function Expectation:difference(actual, rule)
  local now <close> = with_lanes(actual, rule.element)
  local result <close> = with_lanes(self.result, rule.element)
  local before <close> = self.before and with_lanes(self.before, rule.element)
  return (COMPARE[rule.compare] or compare_elements)(now, result, before, rule)
end

---@param actual hmem.Array
---@return boolean
function Expectation:is_identical(actual)
  return actual.bytes == self.result.bytes and same_bits(actual, self.result)
end

---Takes in the result of another run of the original.
---@param again hmem.Array
function Expectation:note_rerun(again)
  if self:is_identical(again) then
    return
  end
  local apart = self:difference(again, lists.merged(self.rule, { tolerance = 0 })).worst
  if apart > 0 then
    self.variation = math.max(self.variation or 0, apart)
    self.erratic = self.erratic or self:difference(again, self.rule).text
  end
end

---@param fraction number
---@return number
local function next_power_of_ten(fraction)
  return 10 ^ math.ceil(math.log(fraction, 10))
end

-- A few runs show only a part of how far an order of atomics can move a result.
local VARIATION_MARGIN = 100

---@param fraction number
---@return boolean # whether a run of the original might be as far off
function Expectation:may_vary_by(fraction)
  if not self.variation then
    return false
  end
  local reach = VARIATION_MARGIN * next_power_of_ten(self.variation)
  return reach > 1 or fraction <= reach
end

-- A wider tolerance would check next to nothing.
local MOST_SUGGESTED = 0.1
local LOOKS_LIKE_ROUNDING = "; that looks like rounding, and --tolerance %g allows it"

---@param actual hmem.Array
---@return boolean? right nil if that cannot be told
---@return string|hmem.CheckDoubt|nil why what is wrong, or why it cannot be told
---@return number worst the least tolerance that allows it, or 0 if the rule's own does
function Expectation:judge(actual)
  local found = { worst = 0 }
  if not self:is_identical(actual) then
    found = self:difference(actual, self.rule)
  end
  local needed
  if found.text and found.worst <= MOST_SUGGESTED then
    needed = next_power_of_ten(found.worst)
  end
  if found.text and not (found.is_near or self:may_vary_by(found.worst)) then
    -- If rounding exceeded the tolerance anywhere, it would also have changed the last bits of most
    -- values. Only then does the failure suggest a wider tolerance.
    if found.rounded and 2 * found.rounded > self.survey.changed then
      return false, found.text .. LOOKS_LIKE_ROUNDING:format(needed), found.worst
    end
    return false, found.text, found.worst
  end
  local doubt
  if self.erratic then
    doubt = { cause = "varies", difference = self.erratic, tolerance = needed }
  elseif found.is_near then
    doubt = { cause = "rounding", difference = found.text, tolerance = needed }
  elseif found.text then
    doubt = { cause = "within_variation", difference = found.text, tolerance = needed }
  elseif found.blind_part then
    doubt = { cause = "blind", part = found.blind_part }
  else
    return true, nil, found.worst
  end
  return nil, doubt, found.worst
end

---Judges one array of one launch, as Expectation:judge does. Agreeing with a result that shows
---nothing is a doubt too.
---@param before? hmem.Array what it held before the launch
---@param result hmem.Array what the original left in it
---@param actual hmem.Array what the candidate left in it
---@param rule hmem.Rule
---@param again? hmem.Array what a second run of the original left in it
---@return boolean? right
---@return string|hmem.CheckDoubt|nil why
---@return number worst
function comparison.judge(before, result, actual, rule, again)
  local expectation = comparison.expect(before, result, rule)
  if again then
    expectation:note_rerun(again)
  end
  local right, why, worst = expectation:judge(actual)
  if right and expectation:weakness() then
    return nil, { cause = expectation:weakness() }, worst
  end
  return right, why, worst
end

return comparison
