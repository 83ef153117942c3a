-- The `run` of a kernel scenario: from a variant to its measurement.
local Instance = require "hmem.launch.instance"
local Reference = require "hmem.launch.reference"
local check_candidate = require "hmem.launch.candidate_check"
local errors = require "hmem.base.errors"
local expression = require "hmem.launch.expression"
local json = require "hmem.base.json"
local resources = require "hmem.program.resources"
local tunables = require "hmem.launch.tunables"
local unmet_demand = require "hmem.launch.required_group"

local kernel_case = {}

---Each session's latest reference. Cases come grouped by kernel and size, so one is enough.
---@type table<hmem.Session, hmem.Reference>
local latest = setmetatable({}, { __mode = "k" })

---@param case hmem.Case
---@param variant hmem.Variant
---@return hmem.Reference
local function reference_of(case, variant)
  local session, known = case.session, latest[case.session]
  if
    not known
    or known.original.workload ~= variant.workload
    or known.original.params.n ~= variant.params.n
  then
    latest[session] = Reference.new(variant:original(), case.device, session.options.tolerance)
  end
  local crash = case.search and case.search.default_crash
  if crash and not variant:differences()[1] then -- so the original must not run again
    latest[session].problem = { kind = "runtime", cause = crash, message = crash }
  end
  return latest[session]
end

---Runs the original ahead of a case, so that the case is not charged with its time and transfers.
---@param case hmem.Case
---@param variant hmem.Variant
function kernel_case.prepare(case, variant)
  reference_of(case, variant):prepare()
end

---A step that the script's own launch must manage, but that a variant may be unfit for.
---@param is_variant boolean
---@param action function
---@return any
local function skip_if_unfit(is_variant, action, ...)
  if not is_variant then
    return action(...)
  end
  local ok, result = errors.try(action, ...)
  local is_refusal = not ok and result.kind == "runtime" and result.cause:find "^clEnqueueNDRange"
  if not ok and (result.kind == "misuse" or is_refusal) then
    errors.unsupported("%s", result.cause)
  elseif not ok then
    errors.rethrow(result)
  end
  return result
end

---@param instance hmem.Instance
---@param reference hmem.Reference
---@return hmem.Measurement
local function measurement_of(instance, reference)
  local outputs, restores, bytes = {}, {}, 0
  for _, slot in ipairs(instance.slots) do
    local outcome = reference:outcome(slot)
    if outcome and outcome.start and #outcome.start == #slot.start then
      slot.live:copy(outcome.start)
    end
    local changes = slot.writable and (not reference.outcomes or outcome and outcome.changed)
    if not slot.start then
      outputs[#outputs + 1] = slot.live
    elseif changes or slot.writable and slot.declared.check == false then
      restores[#restores + 1] =
        { live = slot.live, start = instance:own(instance:snapshot(slot, "buffer")) }
    end
    -- What is restored is read and written, unless its contents only clear it.
    local is_cleared = slot.declared.fill or slot.declared.image or outcome and outcome.start
    bytes = bytes
      + slot.bound_bytes
      + (changes and slot.start and not is_cleared and slot.live.bytes or 0)
  end
  local workload, variables = instance.variant.workload, instance.launches[1].variables
  return {
    outputs = outputs,
    reset = function()
      for _, restore in ipairs(restores) do
        restore.live:copy(restore.start)
      end
    end,
    bytes = workload.bytes == nil and bytes > 0 and bytes
      or expression.resolve(workload.bytes, variables)
      or nil,
    flops = expression.resolve(workload.flops, variables),
    items = expression.resolve(workload.items, variables),
  }
end

---The script's own check, which gets the arrays by name.
---@param instance hmem.Instance
---@return fun(): boolean?, string?
local function own_verifier(instance)
  local arrays = {}
  for _, slot in ipairs(instance.slots) do
    arrays[slot.declared.name] = slot.live
  end
  return function()
    return instance.variant.workload.verify(arrays, instance.launches[1].variables)
  end
end

---A winner's values are already in its params; its row lists them as any tuned row does.
---@param case hmem.Case
---@param variant hmem.Variant
local function record_winner(case, variant)
  case.tuning, case.tuned_values = json.object {}, true
  for _, name in ipairs(tunables.names(variant.declaration)) do
    case.tuning[name] = variant.params[name]
  end
end

---@param case hmem.Case
---@param variant hmem.Variant
function kernel_case.run(case, variant)
  local searching, reference = case.search ~= nil, reference_of(case, variant)
  if searching then
    variant = variant:with(case:tuned(tunables.spec(variant, case.device)))
  elseif variant.params.tuned == "yes" then
    record_winner(case, variant)
  end
  local is_variant = variant:differences()[1] ~= nil
  if is_variant and not searching and not variant:is_allowed() then
    case:skip "the scenario's `where` excludes it"
  end
  -- A file that does not build is a mistake, whereas a macro's value may just not suit the kernel.
  local rebuilt = variant:with {
    source = variant.sources.original,
    memory = variant.declaration.memory,
    group = variant.workload.group,
    tuned = "no",
  }
  local may_not_build = not searching and rebuilt:differences()[1] ~= nil
  local instance = skip_if_unfit(may_not_build, Instance.build, variant, case.device)
  skip_if_unfit(is_variant, instance.prepare, instance, reference.cache, variant.params.memory)
  if searching then
    check_candidate(case, instance)
  end
  local demand = unmet_demand(instance)
  if demand then
    case:note(demand .. ", and ran with that")
  end
  reference:prepare()
  local measurement = measurement_of(instance, reference)
  function measurement.launch()
    skip_if_unfit(is_variant, instance.launch, instance)
  end
  if variant.workload.verify then
    measurement.verify = own_verifier(instance)
  else
    local check =
      skip_if_unfit(is_variant, reference.check, reference, instance, not (is_variant or searching))
    measurement.verify, measurement.reference = check.verify, check.reference
    for _, note in ipairs(check.notes) do
      case:note(note)
    end
  end
  local row = case:measure(measurement)
  row.tolerance = reference.tolerance
  if not searching then
    row.resources = row.resources or resources.of_timed(case.scope)
  end
end

return kernel_case
