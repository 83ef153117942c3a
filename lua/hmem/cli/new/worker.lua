-- The worker's half of `hmem new`: from a kernel file to a scenario that has been run once.
-- Each step that launches a kernel is a case to the supervisor, so a crash or a hang costs only it.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local given = require "hmem.cli.new.flags"
local guess = require "hmem.cli.new.guess"
local hmem = require "hmem"
local lengths = require "hmem.cli.new.lengths"
local lists = require "hmem.base.lists"
local reading = require "hmem.cli.new.source_hints"
local script = require "hmem.cli.new.script"
local text = require "hmem.base.text"
local trial = require "hmem.cli.new.trial"

local new = {}

---@class hmem.NewJob: hmem.Job
---@field file string
---@field directory string where the script goes
---@field kernels string[] by default, all
---@field chain? boolean
---@field defines table<string, string>
---@field include string[]
---@field compiler_options? string
---@field values table<string, string>
---@field inputs table<string, string>
---@field expected table<string, string>
---@field global? integer[]
---@field group? integer[]
---@field failures table<string, string> why a step ended an earlier worker, by its name

local REHEARSAL = "the script"
-- The default size is the first that takes this long, or the last that fits in this much.
local ENOUGH_NS, MAX_BYTES, MAX_ITEMS = 1e6, 512 << 20, 1 << 26
local FIRST_SIZES = { 4096, 64, 16, 16 }

---@param job hmem.NewJob
---@param device hmem.Device
---@return hmem.Program
local function build(job, device)
  local spec = { defines = job.defines, include = job.include, options = job.compiler_options }
  spec.file = job.file
  -- With no script on the stack, a relative name is looked up in the current directory.
  local ok, result = errors.try(device.program, device, spec)
  if not ok then
    errors.input("%s", result.cause)
  end
  return result
end

---@param job hmem.NewJob
---@param program hmem.Program
---@param emit fun(record: hmem.Record)
---@return hmem.KernelPlan[]
local function first_plans(job, program, emit)
  local code, names, plans = core.program_details(program).code, program:kernels(), {}
  local read, places = reading.of(code), {}
  for _, name in ipairs(names) do
    places[name] = code:find("void%s+" .. name .. "%s*%(") or #code
  end
  table.sort(names, function(a, b) -- drivers list them in any order
    return places[a] < places[b] or places[a] == places[b] and a < b
  end)
  for _, name in ipairs(job.kernels[1] and job.kernels or names) do
    if not lists.find(names, name) then
      errors.input('%s has no kernel "%s"%s', job.file, name, text.suggest(name, names))
    end
    local kernel <close> = program:kernel(name)
    local ok, result = errors.try(guess.plan, program, kernel, read(name), job)
    if ok then
      plans[#plans + 1] = result
    else
      emit { kind = "notice", text = ("%s is left out: %s"):format(name, result.cause) }
    end
  end
  if not plans[1] then
    errors.input("%s has no kernel%s", job.file, names[1] and " that hmem can launch" or "")
  end
  return plans
end

---A failed launch may have spoilt the device, so any failure asks for another worker.
---@param name string
---@param emit fun(record: hmem.Record)
---@param action function
local function step(name, emit, action, ...)
  emit { kind = "begin", case = { name = name } }
  local ok, problem = errors.try(action, ...)
  if not ok then
    emit { kind = "lost", reason = problem.cause }
    errors.rethrow(problem)
  end
end

---Runs the script's cases of some kernels once, in buffers.
---@param draft hmem.Draft
---@param kernels string[]
---@param n integer
---@return hmem.Results
local function rehearse(draft, kernels, n)
  local scenario = assert(load(script.render(draft), "@" .. draft.job.directory .. "/script"))()
  local axes = {
    kernel = draft.sections[2] and kernels,
    n = not draft.fixed and n or nil,
    memory = scenario.baseline and "buffer",
  }
  local results = hmem.run(scenario, { axes = axes, samples = 3, warmup = 0 })
  if results.failed[1] then
    errors.runtime("%s: %s", results.failed[1].name, results.failed[1].reason)
  end
  return results
end

---Kernels that grow alike, and so share their values of n.
---@class hmem.Family
---@field degree integer the power of n by which the largest array or launch grows
---@field kernels string[]
---@field sizes integer[]

---Grows n until the family's slowest kernel is worth timing on this device.
---@param draft hmem.Draft
---@param family hmem.Family
---@param device hmem.Device
local function grow(draft, family, device)
  local n, degree, tried = family.sizes[1], family.degree, {}
  local factor = degree == 1 and 4 or 2
  repeat
    local results, time, bytes = rehearse(draft, family.kernels, n), 0, 0
    for _, row in ipairs(results.benchmarks) do
      time = math.max(time, math.min(table.unpack(row.samples)))
      bytes = math.max(bytes, row.working_set)
    end
    local skipped = results.skipped[1]
    if skipped and not tried[1] then
      errors.runtime("%s: %s", skipped.name, skipped.reason)
    end
    tried[#tried + 1], n = not skipped and n or nil, n * factor
    local is_full = bytes * factor ^ degree > math.min(MAX_BYTES, device.global_bytes // 32)
  until draft.fixed or skipped or time > ENOUGH_NS or is_full or n ^ degree > MAX_ITEMS
  family.sizes[1] = tried[#tried]
  -- A second size shows how it scales, unless several kernels already make the table long.
  if tried[3] and not draft.sections[2] then
    table.insert(family.sizes, 1, tried[#tried - 2])
  end
end

---Gives each section a small size that is a whole number of its work-groups.
---@param draft hmem.Draft
---@return table<integer, hmem.Family> by degree
local function form_families(draft)
  local families = {}
  for _, section in ipairs(draft.sections) do
    local degree = 1
    for _, plan in ipairs(section) do
      degree = math.max(degree, lengths.degree(table.concat(plan.global, " * ")))
      for _, argument in ipairs(plan.arguments) do
        degree = math.max(degree, lengths.degree(argument.length or "1", plan.group))
      end
    end
    local family = families[degree] or { degree = degree, kernels = {}, sizes = { 1 } }
    for _, plan in ipairs(section) do
      family.sizes[1] = lengths.common_multiple(family.sizes[1], trial.size(plan))
    end
    table.insert(family.kernels, section[1].name)
    families[degree], draft.sizes[section] = family, family.sizes
  end
  for degree, family in pairs(families) do
    while family.sizes[1] < FIRST_SIZES[degree] do
      family.sizes[1] = 2 * family.sizes[1]
    end
  end
  return families
end

---What the command shows of a kernel.
---@param plan hmem.KernelPlan
---@return table
local function summarise(plan)
  local arguments = {}
  for i, argument in ipairs(plan.arguments) do
    local file, start = argument.input or argument.expect, argument.read and argument.content
    local use = not argument.written and "input" or argument.read and "in place" or "output"
    arguments[i] = {
      name = argument.name,
      use = argument.content and use or argument.kind == "scratch" and "local" or "value",
      what = argument.value or ("%s[%s]%s%s"):format(
        argument.type,
        file and file.count or argument.length,
        argument.input and ", from " .. argument.input.path
          or start and ", " .. (argument.expect and "zeros" or start)
          or "",
        argument.expect and ", checked against " .. argument.expect.path or ""
      ),
    }
  end
  return { name = plan.name, arguments = arguments, doubt = plan.doubt }
end

---@param job hmem.NewJob
---@param emit fun(record: hmem.Record)
function new.work(job, emit)
  local device = hmem.device()
  local program = build(job, device)
  local plans = first_plans(job, program, emit)
  local sizes = given.values(plans, job, device)
  given.files(plans, job, device)
  local draft = { job = job, sizes = {}, sections = job.chain and { plans } or {} }
  for i, plan in ipairs(plans) do
    draft.sections[i] = not job.chain and { plan } or draft.sections[i]
    if job.failures[plan.name] then
      plan.doubt = "a trial of it failed: " .. job.failures[plan.name]
    else
      local kernel <close> = program:kernel(plan.name)
      step(plan.name, emit, trial.refine, kernel, plan)
    end
  end
  draft.fixed = given.size(plans, job, sizes)
  local families, kernels = form_families(draft), {}
  for _, degree in ipairs(next(job.failures) and {} or lists.sorted_keys(families)) do
    step(REHEARSAL, emit, grow, draft, families[degree], device)
  end
  for i, plan in ipairs(plans) do
    kernels[i] = summarise(plan)
  end
  emit {
    kind = "script",
    text = script.render(draft),
    kernels = kernels,
    failure = job.failures[REHEARSAL],
  }
end

return new
