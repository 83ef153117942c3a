-- array:matches, the bulk check that a scenario's `verify` returns.
local REALS = require "hmem.device.reals"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local mismatches = require "hmem.device.mismatch"

---@class hmem.MatchOptions
---@field scale? number
---@field plus? hmem.Array
---@field offset? number
---@field tolerance? number relative to the sizes of the terms
---@field absolute? number
---@field terms? number the length of the sum behind each value; the default tolerance grows with it
---@field typical? boolean the reference is another computation's result; see docs/method.md

---A host array of the reference's values, in double precision where the array is real.
---@param array hmem.Array
---@param expected any[]|fun(index: integer): any
---@return hmem.Array
local function reference_array(array, expected)
  local element, values = array.element, expected
  if type(expected) == "function" then
    values = {}
    for index = 1, #array do
      values[index] = expected(index)
      if values[index] == nil then
        errors.misuse("the reference gives no value for element %d", index)
      end
    end
  elseif #expected ~= #array and type(expected[1]) ~= "table" then
    errors.misuse("the reference has %d values, and the array %d elements", #expected, #array)
  end
  local name
  if REALS[element.scalar] and element.lanes ~= 3 then
    name = element.name:gsub("^%a+", "double")
  end
  return array.device:array(name or element, array.shape, "host"):write(values --[[@as any[] ]])
end

local UNDECIDED = "%s, and rounding in a sum of %.0f terms could explain that;"
  .. " give `matches` a `tolerance`, or check a shorter sum"
local MAY_CANCEL = "; if the terms cancel, use `typical = true` in place of `terms`"
local UNDECIDED_HALF = "%s, and rounding to half could explain that; a `tolerance` would settle it"

---Whether the array is `scale * expected + plus + offset`; nil if rounding hides the answer.
---@param array hmem.Array
---@param expected hmem.Array|number|any[]|fun(index: integer): any
---@param options? hmem.MatchOptions
---@return boolean?
---@return string? why
---@return integer|"undecided"|nil wrong how many values differ
return function(array, expected, options)
  core.check_array(array)
  if expected == array and not options then
    errors.misuse "an array always matches itself; compare it with a reference"
  end
  local made
  if type(expected) == "table" or type(expected) == "function" then
    made = reference_array(array, expected --[[@as any[] ]])
  end
  local _ <close> = made
  local wrong, doubtful = core.compare(array, made or expected, options)
  options = options or {}
  if wrong then
    local why = mismatches.summarise(array, wrong)
    local is_sum = options.terms and not (options.scale or options.plus or options.offset)
    if is_sum and not core.compare(array, made or expected, { typical = true }) then
      why = why .. MAY_CANCEL
    end
    return false, why, wrong.count
  elseif doubtful then
    local why = options.typical and UNDECIDED_HALF or UNDECIDED
    return nil, why:format(mismatches.first(array, doubtful), options.terms), "undecided"
  end
  return true
end
