-- A case as its scenario sees it. `run` is a coroutine, held open at case:measure while the runner
-- samples it; whatever it allocates is closed when it ends.
local assembly = require "hmem.run.assembly"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local json = require "hmem.base.json"
local lists = require "hmem.base.lists"
local tuning = require "hmem.run.tuned_values"
local validate = require "hmem.base.validate"

---@class hmem.Measurement
---@field launch fun(items?: integer) all that it enqueues is timed
---@field reset? fun() untimed, before each run
---@field verify? fun(): boolean?, string?, any nil, why and "undecided" if it cannot tell
---@field reference? string what `verify` compares with; it becomes the row's `reference`
---@field inputs? hmem.Array[] no kernel may change them
---@field outputs? hmem.Array[] poisoned before the checked run
---@field bytes? number
---@field flops? number
---@field items? number
---@field per? string what an item is; times and ratios are then also taken for each
---@field part? integer so many items can stand for all; `launch` is then told how many to do

---@class hmem.Case
---@field device hmem.Device
---@field name string
---@field params table<string, hmem.Value>
---@field set table<string, string> the values of --set
---@field notes string[]
---@field doubts hmem.Doubt[]
---@field figures table<string, hmem.Value>
---@field tuning? hmem.Tunables the values in use
---@field tuned_values? boolean some of them are a stored winner's
---@field search? hmem.CaseSearch set by the tuner
---@field session hmem.Session
---@field thread? thread
---@field scope? table<any, integer> what it has allocated, by age
local Case = {}
Case.__index = Case

local MEASUREMENT = {
  launch = "function",
  reset = "function|nil",
  verify = "function|nil",
  reference = "string|nil",
  inputs = "table|nil",
  outputs = "table|nil",
  bytes = "number|nil",
  flops = "number|nil",
  items = "number|nil",
  per = "string|nil",
  part = "integer|nil",
}

---@param self any
local function check_self(self)
  if getmetatable(self) ~= Case then
    errors.misuse "call a case's methods with a colon"
  end
end

---Hands the case to the runner. `run` is called afresh for each round, and this returns the row only
---in the last of those calls. In the others it never returns.
---@param measurement hmem.Measurement
---@return hmem.Row
function Case:measure(measurement)
  check_self(self)
  validate.fields(measurement, MEASUREMENT, "case:measure")
  for _, key in ipairs { "bytes", "flops", "items" } do
    if measurement[key] and not (measurement[key] >= 0 and measurement[key] < math.huge) then
      errors.misuse("`%s` must be finite and not negative", key)
    end
  end
  for _, key in ipairs { "inputs", "outputs" } do
    local count = 0
    for _, array in pairs(measurement[key] or {}) do
      count = count + 1
      if not measurement[key][count] then
        errors.misuse("`%s` is a list of arrays with no names and no nil, such as { y, z }", key)
      end
      core.check_array(array)
    end
  end
  if measurement.per and (measurement.items or 0) <= 0 then
    errors.misuse "`per` needs `items`"
  elseif
    measurement.part
    and math.min(measurement.part, math.tointeger(measurement.items or 0) or 0) < 1
  then
    errors.misuse "`part` must be above 0, and needs a whole number of `items`"
  elseif coroutine.running() ~= self.thread then
    errors.misuse "case:measure must be called by `run` itself"
  end
  return coroutine.yield(measurement)
end

---@param reason string
function Case:skip(reason)
  check_self(self)
  errors.unsupported("%s", reason or "skipped by the scenario")
end

---Adds a remark to the row.
---@param remark string
function Case:note(remark)
  check_self(self)
  validate.type(remark, "string", "a note")
  lists.add_once(self.notes, remark)
end

---Adds a doubt to the row, unless an earlier opening of the case has. This is not public.
---@param doubt hmem.Doubt
function Case:doubt(doubt)
  for _, known in ipairs(self.doubts) do
    if json.encode_sorted(known) == json.encode_sorted(doubt) then
      return
    end
  end
  table.insert(self.doubts, doubt)
end

---Adds a figure to the row. The scenario's `columns` puts it in the table.
---@param name string
---@param value hmem.Value
function Case:record(name, value)
  check_self(self)
  validate.type(name, "string", "a figure's name")
  validate.type(value, "number|string|boolean", "a figure")
  self.figures[name] = value
end

---Says how far a long run has come. It is cheap to call often.
---@param done number
---@param total number
function Case:progress(done, total)
  check_self(self)
  validate.type(done, "number", "the work done")
  validate.type(total, "number", "the whole work")
  if total > 0 then
    self.session:progress(done / total)
  end
end

---The values to use for a kernel's tunables.
---@param spec hmem.TunableSpec
---@return hmem.Tunables
function Case:tuned(spec)
  check_self(self)
  return tuning.values(self, spec)
end

for _, name in ipairs { "skip", "note", "record", "progress", "tuned" } do
  Case[name] = core.public(Case[name])
end

local cases = {}

---@param session hmem.Session
---@param planned hmem.PlannedCase
---@return hmem.Case
function cases.new(session, planned)
  local case = {
    session = session,
    device = session.device,
    name = planned.name,
    params = planned.params,
    set = session.options.set or {},
    notes = {},
    doubts = {},
    figures = {},
  }
  return setmetatable(case, Case)
end

---Until the result is closed, new objects belong to the case.
---@param case hmem.Case
---@return table
function cases.enter(case)
  local outer = core.set_scope(case.scope)
  return errors.finally(function()
    core.set_scope(outer)
  end)
end

---@param case hmem.Case
---@return hmem.Measurement? nil once `run` has returned
local function resume(case, ...)
  local _ <close> = cases.enter(case)
  local ok, result = coroutine.resume(case.thread, ...)
  if not ok then
    error(result, 0)
  end
  if coroutine.status(case.thread) == "suspended" then
    return result
  end
end

---Calls `run` as far as its case:measure.
---@param case hmem.Case
---@return hmem.Measurement
function cases.open(case)
  -- Weak, so that what a timed function allocates and drops can still be collected.
  case.scope = setmetatable({}, { __mode = "k" })
  case.thread = coroutine.create(case.session.scenario.run)
  local measurement = resume(case, case, lists.merged(case.params))
  if type(measurement) ~= "table" or not measurement.launch then
    errors.misuse "`run` ended without calling case:measure or case:skip"
  end
  return measurement --[[@as hmem.Measurement]]
end

---Lets `run` go on to its end.
---@param case hmem.Case
---@param row hmem.Row
function cases.complete(case, row)
  local directory = case.session.options.assembly
  row.assembly = directory and assembly.keep(case, directory)
  if resume(case, row) then
    errors.misuse "`run` may call case:measure once; make the variants an axis"
  end
end

---@param case hmem.Case
function cases.close(case)
  local thread, scope = case.thread, case.scope
  case.thread, case.scope = nil, nil
  if not thread or not scope then
    return
  end
  coroutine.close(thread)
  local objects = {}
  for object in pairs(scope) do
    objects[#objects + 1] = object
  end
  table.sort(objects, function(a, b)
    return scope[a] > scope[b]
  end)
  for _, object in ipairs(objects) do
    object:close()
  end
  if not case.device.closed then
    case.device:finish()
  end
end

return cases
