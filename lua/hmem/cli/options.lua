-- The options that several commands share.
local axis = require "hmem.run.axis"
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local shards = require "hmem.results.shards"
local text = require "hmem.base.text"

local options = {}

---@param word string
---@return number?
local function finite_number(word)
  local value = tonumber(word)
  if value and math.abs(value) < math.huge then
    return value
  end
end

---@param parser table
---@param usage string the option and the name of its value, such as "--rounds N"
---@param help string
---@param kind? "whole"|"seconds" seconds are above 0; by default, any number will do
function options.number(parser, usage, help, kind)
  local name, argname = usage:match "(%S+) (%S+)"
  parser:option(name, help):argname(argname):convert(function(word)
    local value, wanted = finite_number(word), "number"
    if kind == "whole" then
      value, wanted = value and math.tointeger(value), "whole number"
    end
    if not value then
      return nil, ("%s takes a %s, not '%s'"):format(name, wanted, word)
    elseif kind == "seconds" and value <= 0 then
      return nil, name .. " must be a number of seconds above 0"
    end
    return value
  end)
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
  options.number(
    parser,
    "--tolerance T",
    "how far a kernel scenario's reals may differ (1e-5 for float)"
  )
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
  options.number(parser, "--samples N", "take exactly N samples", "whole")
  options.number(parser, "--warmup N", "warm up with exactly N runs", "whole")
  options.number(parser, "--time S", time_help or "the sampling budget of a case, in seconds")
  options.number(parser, "--timeout S", "fail a case that takes longer than this")
  parser:flag("--resources", "show each kernel's registers, spills, memory and occupancy")
  parser:option("--assembly", "keep each case's PTX or binary in this directory"):argname "DIR"
  options.tolerance(parser)
  parser:flag("--energy", "measure the joules of a launch, on an NVIDIA GPU")
  parser:flag("--cold", "evict the caches before each sample")
  options.number(parser, "--seed N", "the seed of random inputs (1)", "whole")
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

local PASSED_AS_GIVEN =
  "device samples warmup time timeout cold seed tuning resources tolerance energy assembly"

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
    shard = arguments.shard and shards.parse(arguments.shard),
  }
  for name in PASSED_AS_GIVEN:gmatch "%a+" do
    run[name] = arguments[name]
  end
  return run
end

return options
