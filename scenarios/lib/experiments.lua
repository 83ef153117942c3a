-- A scenario of several small experiments, each with its own variants and its own baseline.
local findings = require "hmem.findings"
local hmem = require "hmem"

---Its list holds the variants, the baseline first.
---@class lib.Experiment
---@field [integer] hmem.Value
---@field topic string what its finding is about
---@field max? integer it also takes other whole numbers, from `min` or 1 up to this
---@field min? integer

---@class lib.ExperimentsSpec
---@field name string
---@field summary string
---@field experiments table<string, lib.Experiment>[] such as `{ { stride = { 1, 2 } } }`
---@field n table the axis of sizes
---@field columns? table
---@field run fun(case: hmem.Case, p: table)

---@param list hmem.Value[]
---@param variant hmem.Value
---@return boolean
local function has(list, variant)
  for _, known in ipairs(list) do
    if known == variant then
      return true
    end
  end
  return false
end

---@param experiment lib.Experiment
---@param variant hmem.Value
---@return boolean
local function in_range(experiment, variant)
  return math.type(variant) == "integer"
    and variant >= (experiment.min or 1)
    and variant <= (experiment.max or -1)
end

---Every variant once: the words as they were declared, then the numbers in order.
---@param experiments lib.Experiment[]
---@return hmem.Value[]
local function all_variants(experiments)
  local words, numbers = {}, {}
  for _, experiment in ipairs(experiments) do
    for _, variant in ipairs(experiment) do
      local list = words
      if type(variant) == "number" then
        list = numbers
      end
      if not has(list, variant) then
        table.insert(list, variant)
      end
    end
  end
  table.sort(numbers)
  return table.move(numbers, 1, #numbers, #words + 1, words)
end

---A variant goes by the name of its experiment, as in "stride=32".
---@param row hmem.Row
---@param axes string[]
---@return string
local function label(row, axes)
  local named = row.params.experiment .. "="
  return (findings.label(row, axes):gsub("variant=", named):gsub("none$", named .. "none"))
end

---@param spec lib.ExperimentsSpec
---@return hmem.Scenario
return function(spec)
  local names, list, by_name, help = {}, {}, {}, {}
  for i, entry in ipairs(spec.experiments) do
    local name, experiment = next(entry)
    assert(name and experiment, "an experiment is a table such as { stride = { 1, 2 } }")
    names[i], list[i], by_name[name] = name, experiment, experiment
    help[i] = ("%s: %s"):format(name, table.concat(experiment, ", "))
  end
  local variants = all_variants(list)
  local function accept(variant)
    for _, experiment in ipairs(list) do
      if in_range(experiment, variant) then
        return true
      end
    end
    return false
  end
  local function topic(p)
    return by_name[p.experiment].topic
  end
  return hmem.scenario {
    name = spec.name,
    summary = spec.summary,
    time = 0.25,
    columns = spec.columns,
    axes = {
      { experiment = { default = names, choices = true } },
      {
        variant = {
          default = variants,
          choices = true,
          accept = accept,
          help = table.concat(help, "; "),
        },
      },
      { n = spec.n },
    },
    where = function(p, _, asked)
      local experiment = by_name[p.experiment]
      return has(experiment, p.variant)
        or (asked.variant ~= nil and in_range(experiment, p.variant))
    end,
    baseline = {
      variant = function(p)
        return by_name[p.experiment][1]
      end,
    },
    run = spec.run,
    findings = function(rows)
      return findings.contrasts(rows, topic, label)
    end,
  }
end
