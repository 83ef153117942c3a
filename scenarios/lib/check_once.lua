-- The cases of a sweep often compute the same thing, such as one product in each memory kind, and
-- each is checked twice. A result with the very bits of one that was right needs no second check.

-- Comparing more than this could take longer than the check.
local MOST_BYTES = 64 << 20

---@type { problem: string, bytes: string, figure: any }?
local last_right

---Returns what `check` does, or did for the last right result if `output` is the same as that.
---@param output hmem.Array
---@param problem any[] all that decides what the right result is, besides the run's seed
---@param check fun(): boolean?, string?, any
---@return boolean? right
---@return string? why
---@return any figure
return function(output, problem, check)
  if output.bytes > MOST_BYTES then
    return check()
  end
  local result = { problem = table.concat(problem, " "), bytes = output:tobytes() }
  if last_right and last_right.problem == result.problem and last_right.bytes == result.bytes then
    return true, nil, last_right.figure
  end
  local right, why, figure = check()
  if right then
    last_right, result.figure = result, figure
  end
  return right, why, figure
end
