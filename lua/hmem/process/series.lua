-- Several scenarios in a row, each in a worker of its own, with all their rows in one document.
local results = require "hmem.results"
local scripts = require "hmem.run.script"
local supervisor = require "hmem.process.supervisor"

---@class hmem.Series
---@field facts hmem.DeviceFacts
---@field command string the command line that the documents record
---@field observe? fun(record: hmem.Record)
---@field whole hmem.Collector
local Series = {}
Series.__index = Series

---@param facts hmem.DeviceFacts the device to run on
---@param command? string
---@param observe? fun(record: hmem.Record)
---@return hmem.Series
function Series.new(facts, command, observe)
  command = command or "hmem"
  local whole = results.collector { command = command }
  return setmetatable(
    { facts = facts, command = command, observe = observe, whole = whole },
    Series
  )
end

---Runs one scenario. If it fails as a whole, that is a failed case of the scenario's name.
---@param scenario string a bundled name or a path
---@param options hmem.RunOptions
---@return hmem.Results? # its own rows; nil if it was interrupted
function Series:run(scenario, options)
  local part = results.collector { command = self.command }
  local function add(record)
    part:add(record)
    -- The caller draws its own conclusions from the whole series.
    if record.kind ~= "finding" then
      self.whole:add(record)
    end
    if self.observe then
      self.observe(record)
    end
  end
  options.device = self.facts.index
  local status, message =
    supervisor.run({ script = scripts.locate(scenario), options = options }, add, true)
  if status == 130 then
    return nil
  elseif status ~= 0 then
    local case = { name = scenario, scenario = scenario, device = self.facts.name, params = {} }
    case.reason = message or ("it ended with status %d"):format(status)
    add { kind = "failed", case = case }
  end
  return part.results
end

return Series
