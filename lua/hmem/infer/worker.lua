-- The worker's half of `hmem new`: from a kernel file to a scenario that has been run once.
-- Each step that launches a kernel is a case to the supervisor, so a crash or a hang costs only it.
local declarations = require "hmem.launch.declaration"
local errors = require "hmem.base.errors"
local expression = require "hmem.launch.expression"
local flags = require "hmem.infer.flags"
local guess = require "hmem.infer.guess"
local hmem = require "hmem.api"
local launch_table = require "hmem.infer.launch_table"
local lengths = require "hmem.infer.lengths"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local rehearsal = require "hmem.infer.rehearsal"
local script = require "hmem.launch.script"
local source = require "hmem.program.source"
local source_hints = require "hmem.program.hints"
local summary = require "hmem.infer.summary"
local text = require "hmem.base.text"
local trial = require "hmem.infer.trial"

local new = {}

local HEADING = "Measures %s. `hmem new` guessed the arguments: change them as you need."

---@param job hmem.NewJob
---@return hmem.Program
local function build(job)
  for name, value in pairs(job.define) do
    job.define[name] = tostring(math.tointeger(tonumber(value))) == value and tonumber(value)
      or value
  end
  -- With no script on the stack, a relative name is looked up in the current directory.
  local device, spec = hmem.device(), { file = job.FILE[1], options = job.compiler_options }
  spec.defines, spec.include = next(job.define) and job.define, job.include[1] and job.include
  local ok, result = errors.try(device.program, device, spec)
  return ok and result or errors.input("%s", result.cause)
end

---The text of every version. They share one launch, which must suit a tiled one as well.
---@param job hmem.NewJob
---@param program hmem.Program
---@return string? # nil for SPIR-V
local function text_of(job, program)
  local code = program:text()
  for i = 2, #job.FILE do
    local other, _, form = source.assemble { file = job.FILE[i], include = job.include }
    code = code and form == "source" and code .. other or code
  end
  return code
end

---In the original, a tunable has the value of -D, else the source's default, else its first.
---@param job hmem.NewJob
---@param notice fun(format: string, ...: any)
---@return hmem.Program
local function build_original(job, notice)
  local is_open, file = {}, text.join(job.FILE, " or ")
  for name, values in pairs(job.values_of) do
    if name ~= "group" and job.define[name] == nil then
      job.define[name], is_open[name] = values[1], true
    end
  end
  local code = text_of(job, build(job))
  for _, name in ipairs(code and lists.sorted_keys(job.define) or {}) do
    local futility = source_hints.futility(code --[[@as string]], name)
    if futility == "overridden" and job.values_of[name] then
      errors.input("--tune: %s defines %s itself; put that inside #ifndef %s", file, name, name)
    elseif
      futility == "overridden"
      or futility and is_open[name] and not expression.mentions(job.named, name)
    then
      notice("%s is %s in %s", name, futility, file)
    end
  end
  for name, default in source_hints.macro_defaults(code) do
    if is_open[name] or job.define[name] == nil and expression.mentions(job.named, name) then
      job.define[name], is_open[name] = default, nil
    elseif
      job.define[name] == nil
      and declarations.can_be_axis(name)
      and not lists.find(job.macros, name)
    then
      table.insert(job.macros, name)
    end
  end
  return build(job)
end

---@param job hmem.NewJob
---@param program hmem.Program
---@param notice fun(format: string, ...: any)
---@return hmem.KernelPlan[]
local function first_plans(job, program, notice)
  local code, names, plans, macros = text_of(job, program), program:kernels(), {}, {}
  local hints_of = source_hints.of(code)
  for name, value in pairs(job.define) do
    macros[name] = declarations.can_be_axis(name) and expression.macro_value(value) or nil
  end
  local function place(name)
    return code and code:find("void%s+" .. name .. "%s*%(") or math.huge
  end
  table.sort(names, function(a, b) -- drivers list them in any order
    return place(a) < place(b) or place(a) == place(b) and a < b
  end)
  for _, name in ipairs(job.kernel[1] and job.kernel or names) do
    if not lists.find(names, name) then
      errors.input('%s has no kernel "%s"%s', job.FILE[1], name, text.suggest(name, names))
    end
    local ok, result = errors.try(guess.plan, program, name, hints_of(name), job.dimensions, macros)
    plans[#plans + 1] = ok and result or notice("%s is left out: %s", name, result.cause)
  end
  if not plans[1] then
    errors.input("%s has no kernel%s", job.FILE[1], names[1] and " that hmem can launch" or "")
  end
  return plans
end

---@alias hmem.NewStep fun(name: string, action: function, ...: any): string? # why it failed

---Inspects a section and finds its size, as far as it is safe to launch.
---@param job hmem.NewJob
---@param section hmem.Section
---@param step hmem.NewStep
---@return string? failure of its first run as a scenario
local function rehearse(job, section, step)
  local first, is_guessed = section.plans[1], nil
  for argument, _, file in lengths.each_argument(section.plans) do
    is_guessed = is_guessed or argument.content and not (file or argument.shape_given)
  end
  for _, plan in ipairs(section.plans) do
    if not is_guessed then -- whatever the trial met, it met on made-up data
      plan.doubt, plan.is_unsound, plan.is_idle = nil, nil, nil
    elseif plan.is_unsound then
      return nil
    end
  end
  local fault = step("inspecting " .. first.name, rehearsal.inspect, job, section)
  if fault then
    first.doubt, first.is_unsound = "a trial of it failed: " .. fault, true
  end
  return not first.is_unsound and step("running " .. first.name, rehearsal.grow, job, section)
    or nil
end

---@param job hmem.NewJob
---@param emit fun(record: hmem.Record)
function new.work(job, emit)
  local function notice(format, ...)
    emit { kind = "notice", text = format:format(...) }
  end
  -- A failed launch may have spoilt the device, so any failure asks for another worker.
  local function step(name, action, ...)
    if job.failures[name] then
      return job.failures[name]
    end
    emit { kind = "begin", case = { name = name } }
    local ok, problem = errors.try(action, ...)
    if not ok then
      emit { kind = "lost", reason = problem.cause }
      errors.rethrow(problem)
    end
  end
  local program = build_original(job, notice)
  local plans, sections, record = first_plans(job, program, notice), {}, { kind = "script" }
  flags.apply(plans, job, program)
  job.where = job.where and flags.formula(job.where, "--where", plans[1])
  for i, plan in ipairs(plans) do
    local fault = step("trying " .. plan.name, trial.refine, plan)
    if fault then
      plan.doubt, plan.is_unsound = "a trial of it failed: " .. fault, true
    end
    sections[i] = not job.chain and rehearsal.section { plan } or nil
  end
  sections[1] = sections[1] or rehearsal.section(plans)
  for _, section in ipairs(sections) do
    record.failure = rehearse(job, section, step) or record.failure
    for _, plan in ipairs(section.plans) do
      section.is_rate_unknown = section.is_rate_unknown or plan.doubt ~= nil
      record.is_unsound = record.is_unsound or plan.is_unsound
    end
  end
  rehearsal.share_sizes(sections)
  -- A second size shows how it scales, unless the table is long already or a search would double.
  local grown = sections[1].grown
  if grown[3] and not (sections[2] or job.FILE[2] or job.tune[1]) then
    table.insert(sections[1].sizes, 1, grown[#grown - 2])
  end
  local heading = HEADING:format(paths.base(job.FILE[1]))
  record.text, record.summary =
    script.render(launch_table.scenario(job, sections), heading), summary(sections)
  emit(record)
end

return new
