-- The options that several commands share.
local axis = require "hmem.run.axis"
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local shards = require "hmem.results.shards"
local text = require "hmem.base.text"

local options = {}

---@param option string
---@param whole? boolean
---@return fun(word: string): number?, string?
function options.number(option, whole)
  return function(word)
    local value = tonumber(word)
    if value and whole then
      value = math.tointeger(value)
    end
    if not value or math.abs(value) == math.huge then
      return nil,
        ("%s takes a %s, not '%s'"):format(option, whole and "whole number" or "number", word)
    end
    return value
  end
end

---@param option string
---@return fun(word: string): number?, string?
function options.seconds(option)
  return function(word)
    local value, fault = options.number(option)(word)
    if value and value <= 0 then
      return nil, option .. " must be a number of seconds above 0"
    end
    return value, fault
  end
end

---@param parser table
function options.device(parser)
  parser
    :option(
      "-d --device",
      "gpu, cpu, accelerator, all, an index from `hmem devices`, or part of a name; also HMEM_DEVICE"
    )
    :argname "X"
end

---@param parser table
function options.tolerance(parser)
  parser
    :option("--tolerance", "how far a kernel scenario's reals may differ (1e-5 for float)")
    :argname("T")
    :convert(options.number "--tolerance")
end

---What chooses and measures a scenario's cases.
---@param parser table
---@param time_help? string what --time means, if not the usual
function options.measuring(parser, time_help)
  options.device(parser)
  parser
    :option("-a --axis", "replace an axis: n=256,512 or n=2^16..2^24 (doubling) or n=1..8")
    :argname("A=V")
    :count "*"
  parser:option("--set", "set one of the scenario's own options"):argname("K=V"):count "*"
  parser:option("--baseline", "the rows that the others are compared with"):argname("A=V"):count "*"
  parser
    :option("--samples", "take exactly N samples")
    :argname("N")
    :convert(options.number("--samples", true))
  parser
    :option("--warmup", "warm up with exactly N runs")
    :argname("N")
    :convert(options.number("--warmup", true))
  parser
    :option("--time", time_help or "the sampling budget of a case, in seconds")
    :argname("S")
    :convert(options.number "--time")
  parser
    :option("--timeout", "fail a case that takes longer than this")
    :argname("S")
    :convert(options.number "--timeout")
  parser:flag("--resources", "show each kernel's registers, spills, memory and occupancy")
  parser:option("--assembly", "keep each case's PTX or binary in this directory"):argname "DIR"
  options.tolerance(parser)
  parser:flag("--energy", "measure the joules of a launch, on an NVIDIA GPU")
  parser:flag("--cold", "evict the caches before each sample")
  parser
    :option("--seed", "the seed of random inputs (1)")
    :argname("N")
    :convert(options.number("--seed", true))
  parser:option("--tuning", "use this tuning file instead of the cache"):argname "F"
  parser:option("--shard", "do the Kth of N shares; `hmem report` merges their files"):argname "K/N"
  parser:flag("-q --quiet", "print no table and no progress")
end

---@param parser table
---@param names? string[] the formats to offer; by default, all
function options.outputs(parser, names)
  -- It is loaded late, as `hmem apply` has no outputs and must start quickly.
  for _, format in ipairs(require("hmem.output").formats) do
    if not names or lists.find(names, format.name) then
      parser:option("--" .. format.name, format.help):argname "F"
    end
  end
end

---@param words string[] such as "n=1,2"
---@param option string
---@return table<string, string>
function options.assignments(words, option)
  local values = {}
  for _, word in ipairs(words) do
    local name, value = word:match "^([^=]+)=(.*)$"
    if not name then
      errors.input("%s takes NAME=VALUE, not '%s'", option, word)
    end
    name = text.trim(name)
    if values[name] then
      errors.input("%s sets %s twice", option, name)
    end
    values[name] = value
  end
  return values
end

---@param arguments table what the parser gave for options.measuring
---@return hmem.RunOptions
function options.for_runner(arguments)
  local baseline = {}
  for _, word in ipairs(axis.split(table.concat(arguments.baseline, ","))) do
    if word ~= "" then
      baseline[#baseline + 1] = word:gsub(",", "\\,")
    end
  end
  local run = {
    axes = options.assignments(arguments.axis, "--axis"),
    set = options.assignments(arguments.set, "--set"),
    baseline = options.assignments(baseline, "--baseline"),
  }
  for _, name in ipairs { "device", "samples", "warmup", "time", "timeout", "cold", "seed", "tuning" } do
    run[name] = arguments[name]
  end
  run.resources, run.tolerance = arguments.resources, arguments.tolerance
  run.energy = arguments.energy
  run.assembly, run.shard = arguments.assembly, arguments.shard and shards.parse(arguments.shard)
  return run
end

return options
