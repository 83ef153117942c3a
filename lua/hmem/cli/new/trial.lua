-- Corrects a plan by what its kernel really does, at two sizes.
local errors = require "hmem.base.errors"
local lengths = require "hmem.cli.new.lengths"
local survey = require "hmem.cli.new.footprint"

local trial = {}

local SMALLEST = { 256, 32, 16 }
-- For a stencil with no guard, which reads before its first work-item.
local OFFSETS = { 0, 1, 2, 4, 8 }

---The smallest problem that is a whole number of work-groups.
---@param plan hmem.KernelPlan
---@return integer
function trial.size(plan)
  local n = 1
  for _, size in ipairs(plan.group) do
    n = lengths.common_multiple(n, size)
  end
  while n < SMALLEST[plan.global[1] == "n * n" and 2 or #plan.global] do
    n = 2 * n
  end
  return n
end

---@param plan hmem.KernelPlan
---@param n integer
---@param small hmem.Reaches at n
---@param large hmem.Reaches at 2 n
local function adopt(plan, n, small, large)
  local erratic = small.erratic or large.erratic
  for argument, reach in pairs(large.of) do
    local before = small.of[argument]
    argument.written = reach.written or before.written
    argument.read = erratic
      or reach.read
      or before.read
      or not argument.written
      or argument.content == "zeros"
    if argument.content ~= "offsets" and reach.extent > 0 and (argument.written or not erratic) then
      argument.length = lengths.fit({ before.extent, reach.extent }, n, plan, argument)
    end
    argument.gaps = reach.gaps
      or reach.extent < lengths.evaluate(argument.length, 2 * n, plan.group)
  end
  if erratic then
    plan.doubt = "its result varies from run to run, so the lengths of its inputs are guesses"
  end
end

---How many work-items share a row, if the kernel takes n rows but n work-items finish only some.
---@param kernel hmem.Kernel
---@param plan hmem.KernelPlan
---@param n integer
---@param found hmem.Reaches
---@return integer?
local function items_for_each_row(kernel, plan, n, found)
  local done = 0
  for _, reach in pairs(found.of) do
    done = math.max(done, reach.written and reach.extent or 0)
  end
  if
    plan.global[2]
    or plan.global[1] ~= "n"
    or done == 0
    or done == n
    or plan.group[1] % (n / done) ~= 0
  then
    return nil
  end
  local wide = setmetatable({ global = { n // done .. " * n" } }, { __index = plan })
  for _, reach in pairs(survey(kernel, wide, n, plan.offset, 1).of) do
    done = reach.written and reach.extent ~= n and 0 or done
  end
  return done > 0 and n // done or nil
end

---Corrects a plan's lengths, and finds which arrays are read and written.
---@param kernel hmem.Kernel
---@param plan hmem.KernelPlan
function trial.refine(kernel, plan)
  local n, small = trial.size(plan), nil
  for _, offset in ipairs(OFFSETS) do
    plan.offset, small = offset, survey(kernel, plan, n, offset, 0)
    if not small.underrun then
      break
    end
  end
  local sharing = items_for_each_row(kernel, plan, n, small)
  if sharing then
    plan.global = { sharing .. " * n" }
    small = survey(kernel, plan, n, plan.offset, 0)
  end
  local large = survey(kernel, plan, 2 * n, plan.offset, 0)
  if small.underrun or large.overrun then
    errors.runtime(
      small.underrun and "it reaches before the start of %s" or "it reaches far past the end of %s",
      small.underrun or large.overrun
    )
  end
  adopt(plan, n, small, large)
  for _, argument in ipairs(plan.doubt and {} or plan.arguments) do
    local is_size = argument.kind == "value" and lengths.mentions(argument.value, "n")
    plan.guarded = plan.guarded or is_size and plan.global[1] ~= "1"
  end
  for argument, reach in pairs(plan.guarded and survey(kernel, plan, n, plan.offset, 1).of or {}) do
    local allowed = lengths.evaluate(
      argument.length,
      argument.length == lengths.GROUPS and n + 1 or n,
      plan.group
    )
    plan.guarded = plan.guarded and reach.extent <= allowed
  end
end

return trial
