-- An array's first contents can hide a store that a variant leaves out. A blank is other contents,
-- from which that would show.
local REALS = require "hmem.device.reals"
local values = require "hmem.launch.values"

local blanks = {}

-- It is exact in every real type, and no mask, weight or sentinel.
local UNLIKELY = -0.6875

---@class hmem.Blank
---@field contents hmem.Array
---@field value number that of every element
---@field is_output fun(result: hmem.Array): boolean the original has only overwritten it

---An application often repeats a launch, so that an output already holds its result, and a kernel
---that did nothing would pass.
---@param usual hmem.Array
---@param options hmem.MatchOptions
---@return hmem.Blank
function blanks.for_repeat(usual, options)
  local zeros = usual.device:array(usual.element, usual.shape, "host")
  zeros:as("uchar"):fill(0):close()
  local function is_output(result)
    local written = values.count_wrong(result, zeros, values.EXACT)
    local left = values.count_wrong(result, usual, options)
    -- A value that is neither the usual one nor still zero counts in both.
    return written > 0 and written + left <= values.count_wrong(usual, zeros, values.EXACT)
  end
  return { contents = zeros, value = 0, is_output = is_output }
end

---An application's fresh buffer holds zeros, so a kernel that left out its stores of zero would pass.
---Integers keep their zeros, which may be free locks or a table's empty places.
---@param start hmem.Array
---@param usual_result hmem.Array
---@param options hmem.MatchOptions
---@return hmem.Blank? # nil if the array hides no such store
function blanks.for_fresh_buffer(start, usual_result, options)
  local zeros = REALS[start.element.scalar]
    and start:matches(0)
    and values.count_near(usual_result, 0)
  if not zeros or zeros == 0 then
    return nil
  end
  local function is_output(result)
    -- Only what is never written may differ from the usual result.
    local unwritten = zeros - values.count_near(result, 0)
    return unwritten < zeros
      and values.count_wrong(result, usual_result, options) == unwritten
      and values.count_near(result, UNLIKELY) >= unwritten
  end
  local contents = start.device:array(start.element, start.shape, "host"):fill(UNLIKELY)
  return { contents = contents, value = UNLIKELY, is_output = is_output }
end

return blanks
