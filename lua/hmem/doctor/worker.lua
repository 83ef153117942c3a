-- The worker's half of `hmem doctor`: all that runs a driver's code. Each step is a case to the
-- supervisor, so one that crashes or hangs is named, and the rest go on.
local devices = require "hmem.device"
local errors = require "hmem.base.errors"
local paths = require "hmem.base.paths"

local worker = {}

---@class hmem.DoctorOutcome
---@field value? any
---@field reason? string why the step failed

---@class hmem.DoctorJob: hmem.Job
---@field libraries string[]
---@field outcomes table<string, hmem.DoctorOutcome> of the steps so far, by name

worker.LISTING, worker.SILENT = "devices", "silent devices"

---@param library string
---@return string
function worker.loading(library)
  return "load " .. library
end

---@param facts hmem.DeviceFacts
---@return string
function worker.running(facts)
  return "run on " .. facts.index
end

---@param library string
local function load_driver(library)
  local found, reason, stage = package.loadlib(library, "clGetExtensionFunctionAddress")
  if stage == "open" then
    errors.runtime("%s", reason)
  elseif not found then
    errors.runtime("%s is no OpenCL driver", library)
  end
end

---@param facts hmem.DeviceFacts
local function run_kernel(facts)
  local device = require("hmem.api").device(facts.index)
  local x, y = device:array("float", 1024):random(1), device:array("float", 1024):fill(0)
  local program = device:program { file = paths.bundled_kernel "examples/saxpy.cl" }
  program:kernel("saxpy"):bind(y, x, 2.5, #x):launch { global = #x }
  local right, why = y:matches(x, { scale = 2.5 })
  if not right then
    errors.runtime("wrong result: %s", why)
  end
end

---@param job hmem.DoctorJob
---@param emit fun(record: hmem.Record)
function worker.work(job, emit)
  local function step(name, action, ...)
    if not job.outcomes[name] then
      emit { kind = "begin", case = { name = name } }
      local ok, result = errors.try(action, ...)
      if ok then
        job.outcomes[name] = { value = result }
      else
        job.outcomes[name] = { reason = result.cause }
      end
      emit { kind = "outcome", name = name, outcome = job.outcomes[name] }
    end
    return job.outcomes[name].value
  end
  local list = step(worker.LISTING, devices.list)
  if list then
    step(worker.SILENT, function()
      return select(2, devices.describe_all())
    end)
  end
  for _, facts in ipairs(list or {}) do
    step(worker.running(facts), run_kernel, facts)
  end
  -- The libraries are loaded last. One driver can keep another from loading, so the ICD loader must
  -- load them first, in its own order.
  for _, library in ipairs(job.libraries) do
    step(worker.loading(library), load_driver, library)
  end
end

return worker
