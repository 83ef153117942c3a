-- hmem.explain: times a kernel scenario on the device, follows its accesses in a simulator, and says
-- what limits it.
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local results = require "hmem.results"
local runner = require "hmem.run"
local scripts = require "hmem.run.script"
local supervisor = require "hmem.process.supervisor"
local text = require "hmem.base.text"
local validate = require "hmem.base.validate"
local vendors = require "hmem.device.vendors"

-- An explanation needs the time only roughly.
local SAMPLING_SECONDS = 0.3

---@class hmem.ExplainOptions: hmem.RunOptions
---@field model? "nvidia"|"amd"|"intel"|"cpu" whose rules apply; by default the device's own
---@field counters? boolean
---@field arguments? string[] for the script
---@field command? string the command line that the document records
---@field observe? fun(record: hmem.Record)

local OWN_OPTIONS = {
  model = "string|nil",
  counters = "boolean|nil",
  arguments = "table|nil",
  command = "string|nil",
  observe = "function|nil",
}

---@param options hmem.ExplainOptions
---@return hmem.RunOptions
local function run_options(options)
  local run = lists.merged(options)
  for name, types in pairs(OWN_OPTIONS) do
    validate.type(options[name], types, "the option " .. name)
    run[name] = nil
  end
  runner.check_options(run)
  if type(run.device) == "userdata" then
    errors.misuse "hmem.explain takes a device's name or index, as it opens the device in a worker"
  elseif options.model and not vendors.MODELS[options.model] then
    local known = text.join(lists.sorted_keys(vendors.MODELS))
    errors.input("there is no model %s; choose from %s", options.model, known)
  end
  if not run.samples then
    run.time = run.time or SAMPLING_SECONDS
  end
  return run
end

---@param script string
---@param options? hmem.ExplainOptions
---@return hmem.Results
return function(script, options)
  validate.type(script, "string", "the script of hmem.explain")
  validate.type(options, "table|nil", "the options of hmem.explain")
  options = options or {}
  local job = {
    task = "hmem.explain.worker",
    script = scripts.locate(script),
    arguments = options.arguments,
    options = run_options(options),
    model = options.model,
    counters = options.counters,
  }
  local collector =
    results.collector { command = options.command or "hmem.explain", seed = options.seed }
  local status, message = supervisor.run(job, function(record)
    collector:add(record)
    if options.observe then
      options.observe(record)
    end
  end, true)
  supervisor.check(status, message)
  return collector.results
end
