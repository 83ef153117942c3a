-- What the functions of hmem.h do. src/host.c makes one Host, and calls its methods through `call`.
local core = require "hmem.core"
local devices = require "hmem.device"
local doubts = require "hmem.output.doubts"
local errors = require "hmem.base.errors"
local json = require "hmem.base.json"
local lists = require "hmem.base.lists"
local results = require "hmem.results"
local text = require "hmem.base.text"

---@class hmem.Borrow the functions of src/bind/borrow.c
---@field queue fun(queue: lightuserdata?): hmem.Device
---@field context fun(context: lightuserdata?, device: lightuserdata?): hmem.Device
---@field array fun(device: hmem.Device, storage: lightuserdata, type: string?, count: integer, memory: string?): hmem.Array
---@field drain fun(device: hmem.Device)
---@field prepare_request fun(plans: hmem.GemmPlans, request: lightuserdata, queue: lightuserdata) from src/gemm/bind.c
---@field wait_for_products fun(plans: hmem.GemmPlans) from src/host.c

---@class hmem.Multiplier what a host keeps for the matrix products on one device of one context
---@field context lightuserdata
---@field id lightuserdata
---@field device hmem.Device with a queue of its own, so that planning never waits for the application
---@field plans hmem.GemmPlans

-- Past this many, the multiplier that was used longest ago is dropped.
local MAX_MULTIPLIERS = 16

---@class hmem.Host
---@field borrow hmem.Borrow
---@field device? hmem.Device the application's
---@field multipliers hmem.Multiplier[] the latest first
---@field result any of the last run
---@field lent table<string, string> text that C holds pointers to
local Host = {}
Host.__index = Host

---@param method string
---@return integer status
---@return any result or the message
function Host:call(method, ...)
  local ok, result = errors.try(self[method], self, ...)
  if ok then
    return 0, result
  end
  if method ~= "run" and result.kind == "misuse" then
    return 2, result.message -- outside a script, it is the application's own bad argument
  end
  return errors.status(result), result.message
end

---@param words string[]
---@return integer status
function Host.command(_, words)
  return require("hmem.cli").main(words)
end

function Host:forget_device()
  local device <close> = self.device
  if device then
    self.device, devices.borrowed = nil, nil
    for name in pairs(require("hmem").shared) do
      self:share(name)
    end
  end
end

function Host:drop_multiplier()
  local oldest = table.remove(self.multipliers)
  local _ <close> = oldest.device
  oldest.plans:close()
end

function Host:close()
  while #self.multipliers > 0 do
    self.borrow.wait_for_products(self.multipliers[#self.multipliers].plans)
    self:drop_multiplier()
  end
  self:forget_device()
end

---@param source "queue"|"context"
---@param ... lightuserdata?
---@return hmem.Device
function Host:use(source, ...)
  local device = self.borrow[source](...)
  self:forget_device()
  self.device = device
  devices.borrow(device)
  return device
end

---@param name? string
---@param storage? lightuserdata
---@param type? string
---@param count? integer
---@param memory? string for a pointer
function Host:share(name, storage, type, count, memory)
  if not name then
    errors.misuse "the name is NULL"
  elseif storage and not self.device then
    errors.misuse "call hmem_use_queue or hmem_use_context before sharing memory"
  end
  ---@cast name string
  local shared = require("hmem").shared
  local array = storage and self.borrow.array(self.device, storage, type, count or 0, memory)
  local withdrawn <close> = shared[name]
  shared[name] = array
  if withdrawn then
    devices.finish_all()
  end
end

---@param context lightuserdata
---@param id lightuserdata
---@return hmem.Multiplier # taken off the list, or else a new one
function Host:take_multiplier(context, id)
  for place, multiplier in ipairs(self.multipliers) do
    if multiplier.context == context and multiplier.id == id then
      return table.remove(self.multipliers, place)
    end
  end
  if #self.multipliers == MAX_MULTIPLIERS then
    self:drop_multiplier()
  end
  local device = self.borrow.context(context, id)
  return { context = context, id = id, device = device, plans = core.gemm_plans(device) }
end

---@param context lightuserdata
---@param id lightuserdata of the device
---@param request lightuserdata
---@param queue lightuserdata
---@return hmem.GemmPlans
function Host:prepare_product(context, id, request, queue)
  local multiplier = self:take_multiplier(context, id)
  table.insert(self.multipliers, 1, multiplier)
  self.borrow.prepare_request(multiplier.plans, request, queue)
  return multiplier.plans
end

---@param words string[]
---@return hmem.RunOptions options
---@return string[] arguments the script's own
local function parse_options(words)
  local options = require "hmem.cli.options"
  local parser = require "argparse"("hmem_run"):add_help(false)
  options.measuring(parser)
  local separator = lists.find(words, "--") or #words + 1
  local parsed, arguments = parser:pparse(table.move(words, 1, separator - 1, 1, {}))
  if not parsed then
    errors.input("%s", arguments)
  elseif arguments.timeout then
    errors.input "--timeout needs the command's worker process; an application has hmem_cancel"
  end
  return options.for_runner(arguments), table.move(words, separator + 1, #words, 1, {})
end

---The process is the application's, so os.exit only ends the script.
---@param script fun(): any
---@return any
local function without_exit(script)
  local exit, succeeded = os.exit, false
  rawset(os, "exit", function(status)
    succeeded = status == nil or status == true or status == 0
    error(("the script called os.exit(%s)"):format(status), 2)
  end)
  local ok, result = pcall(script)
  rawset(os, "exit", exit)
  if not ok and not succeeded then
    error(result, 0)
  elseif ok then
    return result
  end
end

---@param scenario hmem.Scenario
---@param options hmem.RunOptions
function Host:measure(scenario, options)
  local collector = results.collector { command = "hmem_run", seed = options.seed }
  self.result = collector.results -- an interrupted run keeps its finished rows
  require("hmem.run").run(scenario, options, function(record)
    if record.kind == "row" then
      doubts.add_notes(record.case)
    end
    collector:add(record)
  end)
  local failure = collector.results.failed[1]
  if failure then
    error(("%s failed: %s"):format(failure.name, failure.reason), 0)
  end
end

---@param form "file"|"string"
---@param script? string
---@param words string[]
function Host:run(form, script, words)
  self.result, self.lent = nil, {}
  if not script then
    errors.input "the script is NULL"
  end
  ---@cast script string
  require "hmem"
  local options, arguments = parse_options(words)
  local _ <close> = errors.finally(function()
    devices.preferred = nil
    devices.finish_all()
  end)
  devices.preferred = options.device --[[@as string?]]
  core.set_seed(options.seed or 1)
  if self.device and not self.device.closed then
    self.borrow.drain(self.device)
  end
  without_exit(function()
    local scripts = require "hmem.run.script"
    local start = scripts.run_text
    if form == "file" then
      start, script = scripts.run_file, scripts.locate(script)
    end
    local ran <close> = start(script, arguments)
    if require("hmem.run.scenario").is(ran.value) then
      self:measure(ran.value, options)
    else
      self.result = ran.value
    end
  end)
end

---@param value string
---@return string # the copy that lives until the next run
function Host:lend(value)
  self.lent[value] = self.lent[value] or value
  return self.lent[value]
end

---@param form "count"|"number"|"text"
---@param path string
---@return number|string|nil
function Host:read(form, path)
  local value = self.result
  for key in path:gmatch "[^.]+" do
    if type(value) ~= "table" then
      return nil
    end
    if value[key] == nil and key:match "^%d+$" then
      value = value[tonumber(key) + 1]
    else
      value = value[key]
    end
  end
  local kind = type(value)
  if form == "count" and kind == "table" then
    return #value
  elseif form == "number" and kind == "number" then
    return value
  elseif form == "number" and kind == "boolean" then
    return ({ [true] = 1, [false] = 0 })[value]
  elseif form == "text" and kind == "string" then
    return self:lend(value)
  elseif form == "text" and value ~= nil then
    return self:lend(json.encode(value))
  end
end

---@param name? string
---@return string?
function Host:render(name)
  if type(self.result) ~= "table" or not self.result.benchmarks then
    errors.misuse "the last run measured no scenario"
  end
  local names = {}
  for i, format in ipairs(require("hmem.output").formats) do
    if format.name == name then
      return self:lend(format.render(self.result, "-"))
    end
    names[i] = format.name
  end
  errors.misuse('there is no format "%s"%s', name, text.suggest(name, names))
end

---@param borrow hmem.Borrow
---@return hmem.Host
return function(borrow)
  return setmetatable({ borrow = borrow, lent = {}, multipliers = {} }, Host)
end
