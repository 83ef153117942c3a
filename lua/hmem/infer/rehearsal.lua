-- Runs a section's table before it is written: to see that it is sound, and to choose its size.
local errors = require "hmem.base.errors"
local expression = require "hmem.launch.expression"
local hmem = require "hmem.api"
local inspect = require "hmem.launch.inspection"
local launch_table = require "hmem.infer.launch_table"
local lengths = require "hmem.infer.lengths"
local sizes = require "hmem.infer.sizes"
local trial = require "hmem.infer.trial"

local rehearsal = {}

-- The default size is the first that takes this long, or the last that fits in this much.
local ENOUGH_NS, MAX_BYTES, MAX_ITEMS = 1e6, 512 << 20, 1 << 26
local FIRST_SIZES = { 4096, 64, 16, 16 }

---The kernels that one case launches.
---@class hmem.Section
---@field plans hmem.KernelPlan[]
---@field fixed? hmem.FixedSize
---@field sizes integer[] the values of n, unless it is fixed
---@field degree integer the power of n by which its largest array or launch grows
---@field grown integer[] the sizes at which it has run
---@field is_rate_unknown? boolean its arrays may be far longer than what the kernels touch

---@param plans hmem.KernelPlan[]
---@return hmem.Section # at a small size that is a whole number of its work-groups
function rehearsal.section(plans)
  local n, degree = trial.size(plans), 1
  for argument, plan in lengths.each_argument(plans) do
    degree =
      math.max(degree, select(2, lengths.items(plan)), lengths.degree(argument.length or "1", plan))
  end
  while n < FIRST_SIZES[degree] do
    n = 2 * n
  end
  return { plans = plans, fixed = sizes.fix(plans), degree = degree, sizes = { n }, grown = {} }
end

---@param job hmem.NewJob
---@param section hmem.Section
---@return hmem.KernelScenario
local function scenario_of(job, section)
  local spec = launch_table.scenario(job, { section })
  spec.directory, spec.variants = job.directory, nil
  return hmem.kernel_scenario(spec)
end

---Notes on the section's first plan what is plainly wrong with it.
---@param job hmem.NewJob
---@param section hmem.Section
function rehearsal.inspect(job, section)
  local plan, sparse, is_checked = section.plans[1], nil, nil
  local is_divisible = not section.plans[2] and plan.hints:is_divisible()
  local found =
    inspect(scenario_of(job, section).original(section.sizes[1]), plan.device, is_divisible)
  for argument, _, file in lengths.each_argument(section.plans) do
    local share = argument.written and not argument.read and found.written[argument.name] or 1
    local is_guessed = argument.content and not (file or argument.shape_given)
    local is_bound = is_guessed and plan.fixed_global and expression.mentions(argument.length, "n")
    argument.written = argument.written or (found.written[argument.name] or 0) > 0
    is_checked = is_checked or argument.expect
    argument.gaps = argument.gaps or share < 1 and not argument.image
    section.is_rate_unknown = section.is_rate_unknown or share < 0.5 or is_bound
    if share < 0.25 and is_guessed and not is_bound then
      sparse = ("it wrote only %.2g%% of %s"):format(100 * share, argument.name)
    end
  end
  plan.is_unsound, plan.is_idle = found.stray ~= nil, plan.is_idle or not found.wrote
  local overlap = found.overlap
    and "its work-items overlap, and write the same elements of " .. found.overlap
  plan.doubt = found.stray and "it " .. found.stray
    or not found.wrote and "it wrote nothing"
    or not is_checked and (overlap or sparse) -- either may be meant, and expected results tell
    or plan.doubt
end

---Grows n until the section is worth timing on this device.
---@param job hmem.NewJob
---@param section hmem.Section
function rehearsal.grow(job, section)
  local n, degree, grown = section.sizes[1], section.degree, section.grown
  local factor, scenario = degree == 1 and 4 or 2, scenario_of(job, section)
  local room = math.min(MAX_BYTES, section.plans[1].device.global_bytes // 32) / factor ^ degree
  repeat
    local axes = { n = not section.fixed and n or nil, memory = "buffer", tuned = "no" }
    local results = hmem.run(scenario, { axes = axes, samples = 3, warmup = 0 })
    local row = results.benchmarks[1]
    local failure = results.failed[1] or not grown[1] and results.skipped[1]
    if failure then
      errors.runtime("%s: %s", section.plans[1].name, failure.reason)
    end
    grown[#grown + 1], n = row and n or nil, n * factor
    local is_enough = not row
      or math.min(table.unpack(row.samples)) > ENOUGH_NS
      or row.working_set > room
  until section.fixed or section.plans[1].is_idle or is_enough or n ^ degree > MAX_ITEMS
  section.sizes = { grown[#grown] }
end

---Kernels that grow alike share the size of the slowest, so that their rows can be compared.
---@param sections hmem.Section[]
function rehearsal.share_sizes(sections)
  for _, section in ipairs(sections) do
    for _, other in ipairs(sections) do
      local n = other.degree == section.degree and not other.fixed and other.grown[#other.grown]
      if n and n < section.sizes[1] and n % trial.size(section.plans) == 0 then
        section.sizes = { n }
      end
    end
  end
end

return rehearsal
