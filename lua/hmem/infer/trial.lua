-- Corrects a plan by what its kernel really does, at two sizes.
local errors = require "hmem.base.errors"
local expression = require "hmem.launch.expression"
local footprint = require "hmem.infer.footprint"
local lengths = require "hmem.infer.lengths"

local trial = {}

local SMALLEST, MAX_SIZE = { 256, 32, 16 }, 1 << 16
-- For a stencil with no guard, which reads before its first work-item.
local OFFSETS = { 0, 1, 2, 4, 8 }

---The smallest problem at which each launch is a whole number of work-groups.
---@param plans hmem.KernelPlan[]
---@return integer
function trial.size(plans)
  local least = SMALLEST[select(2, lengths.items(plans[1]))] or SMALLEST[3]
  for n = least, MAX_SIZE, least // 4 do
    local fits = true
    for _, plan in ipairs(plans) do
      for d, size in ipairs(plan.global) do
        local rest = lengths.evaluate(size, n, plan) % plan.group[d]
        fits = fits and (rest == 0 or not expression.mentions(size, "n"))
      end
    end
    if fits then
      return n
    end
  end
  return least
end

---@param plan hmem.KernelPlan
---@param n integer
---@param small hmem.Reaches at n
---@param large hmem.Reaches at 2 n
local function adopt(plan, n, small, large)
  local erratic, grows = small.erratic or large.erratic, plan.global[1] == "1" or not next(large.of)
  for argument, reach in pairs(large.of) do
    local before = small.of[argument]
    grows = grows or reach.extent > before.extent or argument.content == "zeros"
    argument.written = reach.written or before.written
    argument.read = erratic
      or reach.read
      or before.read
      or not argument.written
      or argument.content == "zeros"
    local is_measured = reach.extent > 0 and (argument.written or not erratic)
    if is_measured and argument.content ~= "offsets" and not argument.shape then
      argument.length = lengths.fit({ before.extent, reach.extent }, n, plan, argument)
    end
    argument.gaps = reach.gaps or reach.extent < lengths.evaluate(argument.length, 2 * n, plan)
  end
  if erratic then
    plan.doubt = "its result varies from run to run, so the lengths of its inputs are guesses"
  elseif not (grows or plan.fixed_global or plan.hints:has "_image") then
    plan.doubt = "a larger launch reached no further, so most of its work-items may be idle"
    plan.is_idle = true
  end
end

---A constant given to an argument fixes the size of the problem only if it is one: halving it must
---shorten the kernel's reach. Any other, such as a count of iterations, is just that argument's value.
---@param plan hmem.KernelPlan
---@param n integer
---@param whole hmem.Reaches with every size at n
---@return boolean any
local function settle_stated_values(plan, n, whole)
  local any = false
  for _, argument in ipairs(plan.fixed_global and {} or plan.arguments) do
    if argument.stated then
      local is_size, guessed = false, argument.value
      argument.value = guessed .. " // 2"
      for array, reach in pairs(footprint(plan, n, 0).of) do
        is_size = is_size or reach.extent < 0.75 * whole.of[array].extent
      end
      argument.value, argument.stated =
        is_size and guessed or argument.stated, is_size and argument.stated or nil
      any = true
    end
  end
  return any
end

---Corrects a plan's lengths, and finds which arrays are read and written.
---@param plan hmem.KernelPlan
function trial.refine(plan)
  local n, small = trial.size { plan }, nil
  for _, offset in ipairs(OFFSETS) do
    plan.offset = offset
    small = footprint(plan, n, 0)
    if not small.underrun then
      break
    end
  end
  if settle_stated_values(plan, n, small) then
    small = footprint(plan, n, 0)
  end
  local large = footprint(plan, 2 * n, 0)
  if small.underrun or large.overrun then
    errors.runtime(
      small.underrun and "it reaches before the start of %s" or "it reaches far past the end of %s",
      small.underrun or large.overrun
    )
  end
  adopt(plan, n, small, large)
  for _, argument in ipairs(plan.doubt and {} or plan.arguments) do
    local is_size = argument.kind == "value" and expression.mentions(argument.value, "n")
    plan.guarded = plan.guarded or is_size and plan.global[1] ~= "1"
  end
  for argument, reach in pairs(plan.guarded and footprint(plan, n, 1).of or {}) do
    local spare = argument.length == lengths.per_group(plan) and 1 or 0
    local allowed =
      math.max(small.of[argument].extent, lengths.evaluate(argument.length, n, plan) + spare)
    plan.guarded = plan.guarded and reach.extent <= allowed
  end
end

return trial
