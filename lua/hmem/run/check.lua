-- What it takes for a result to count as right. docs/method.md says what each check rules out.
local REALS = require "hmem.device.reals"
local core = require "hmem.core"
local devices = require "hmem.device"
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"

local checks = {}

---@class hmem.WatchReport
---@field fault? string the first thing that a kernel did wrong
---@field overrun? string the array, if that was a write outside one
---@field guarded integer how many of the kernels' arrays had guard zones
---@field inputs integer how many were checked to be unchanged
---@field unguarded? string the names of those that kernels could write and that had no zones

---NaN for reals, and for integers a pattern that is neither 0 nor -1.
---@param element hmem.Type
---@return string bytes
local function poison_of(element)
  local parts, length, filler = {}, 0, "\xff"
  for _, run in ipairs(core.type_runs(element)) do
    local past = run.offset + run.count * assert(core.builtin_type(run.scalar)).size
    filler = REALS[run.scalar] and "\xff" or "\xa5"
    parts[#parts + 1], length = filler:rep(past - length), math.max(length, past)
  end
  return table.concat(parts) .. filler:rep(element.size - length)
end

---`fill` takes values, and a NaN that passes through Lua may not keep its bits.
---@param array hmem.Array
---@param bytes string
local function repeat_element(array, bytes)
  local done = math.min(#array, 1)
  array:write(bytes:rep(done), 1)
  while done < #array do
    local count = math.min(done, #array - done)
    array:copy(array, { from = 1, to = done + 1, count = count })
    done = done + count
  end
end

---Fills an array with what no kernel would leave in it.
---@param array hmem.Array
function checks.poison(array)
  local pattern, bytes = poison_of(array.element), array.bytes
  if pattern:find "\xa5" and pattern:find "\xff" then
    return repeat_element(array, pattern)
  end
  local unit, value = "uchar", pattern:byte()
  if bytes % 4 == 0 then
    unit, value = "uint", value * 0x01010101
  end
  local alias <close> = array:as(unit)
  alias:fill(value)
end

---For each device that is being watched, whether its new arrays get guard zones.
---@type table<hmem.Device, boolean>
local guarding = setmetatable({}, { __mode = "k" })

---@param device hmem.Device
---@return boolean
function checks.is_watching(device)
  return guarding[device] ~= nil
end

---@param device hmem.Device
---@return boolean
function checks.is_guarding(device)
  return guarding[device] == true
end

---@param device hmem.Device
---@param action fun()
---@param without_guards? boolean
---@return hmem.WatchReport
local function watched(device, action, without_guards)
  -- After an error the watch must end too, and that error says more than one from ending it would.
  local _ <close> = errors.finally(function()
    guarding[device] = nil
    pcall(core.finish_watch, device)
  end)
  core.start_watch(device, without_guards)
  guarding[device] = not without_guards
  action()
  return core.finish_watch(device)
end

local CL_MISALIGNED_SUB_BUFFER_OFFSET, CL_INVALID_MEM_OBJECT = -13, -38

---A guarded buffer is a sub-buffer, which some drivers refuse for some uses. PoCL 3.1 makes no image
---over one.
---@param problem hmem.Problem
---@return boolean
function checks.may_be_due_to_guards(problem)
  return problem.status == CL_INVALID_MEM_OBJECT
    or problem.status == CL_MISALIGNED_SUB_BUFFER_OFFSET
end

---Calls `action` with guard zones around the arrays that it allocates, and again without them if the
---driver refuses those.
---@param device hmem.Device
---@param action fun()
---@return hmem.WatchReport
function checks.observe(device, action)
  local ok, outcome = errors.try(watched, device, action)
  if ok then
    return outcome
  elseif not checks.may_be_due_to_guards(outcome) then
    errors.rethrow(outcome)
  end
  return watched(device, action, true)
end

---The same, but raises an error if a kernel wrote into a zone, or changed an input after
---core.protect_inputs.
---@param device hmem.Device
---@param action fun()
---@return hmem.WatchReport
function checks.watch(device, action)
  local report = checks.observe(device, action)
  if report.fault then
    errors.wrong(report.fault)
  end
  return report
end

---Calls a measurement's `verify`, and raises an error if the result is wrong.
---@param measurement hmem.Measurement
---@param circumstance? string what to add to that error
---@return hmem.Doubt? # why the result is not known to be right
function checks.verify(measurement, circumstance)
  if not measurement.verify then
    return { code = "unverified", cause = "no_verify" }
  end
  local right, why, outcome = measurement.verify()
  if right == nil and outcome == "undecided" then
    if type(why) == "table" and why.cause then -- a kernel scenario's
      return lists.merged(why, { code = "unverified" })
    end
    return { code = "unverified", cause = "undecided", reason = tostring(why) }
  elseif not right then
    errors.wrong(table.concat({ tostring(why or "verify gave no reason"), circumstance }, "; "))
  elseif right ~= true then
    errors.wrong "verify must return true, or false and why"
  end
end

-- A second's work of one compute unit, each about twice what the best hardware does: bytes from
-- its own cache, bytes from memory, and operations on the narrowest numbers.
local CEILINGS = {
  cpu = { cache = 1.5e12, memory = 200e9, flops = 3e12 },
  gpu = { cache = 1.5e12, memory = 150e9, flops = 120e12 },
}

---Whether no device of this kind and size could do the row's declared work in that time.
---@param row hmem.Row
---@param seconds number
---@param device hmem.Device
---@return boolean
function checks.is_too_fast(row, seconds, device)
  local ceiling, unit_seconds =
    CEILINGS[device.type] or CEILINGS.gpu, device.compute_units * seconds
  local bytes = row.bytes or 0
  local uncached = math.min(bytes, row.working_set) - devices.cache_bytes(device)
  return bytes > ceiling.cache * unit_seconds
    or uncached > ceiling.memory * unit_seconds
    or (row.flops or 0) > ceiling.flops * unit_seconds
end

return checks
