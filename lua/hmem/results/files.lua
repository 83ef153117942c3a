-- Result files as compare and report take them: many at once, and perhaps trimmed by other tools.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local json = require "hmem.base.json"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local results = require "hmem.results"
local text = require "hmem.base.text"

local result_files = {}

-- The optional fields that readers rely on. "[t]" is a list of t, "{t}" a map of t, and a capital
-- names another shape. A number is finite and not negative.
local SHAPES = {
  Document = {
    context = "Context",
    benchmarks = "[Case]",
    skipped = "[Case]",
    failed = "[Case]",
    advice = "[Advice]",
    problems = "[Search]",
  },
  Run = { date = "value", host_name = "value", command = "value", shard = "string" },
  Context = { runs = "[Run]", devices = "[Device]", scenarios = "[Scenario]", inputs = "{string}" },
  Device = {
    type = "string",
    peaks = "{number}",
    memory_kinds = "[string]",
    global_bytes = "number",
    cache_bytes = "number",
    local_bytes = "number",
  },
  Scenario = { axes = "[Axis]", columns = "[Column]", baseline = "{value}" },
  Axis = { name = "string!", values = "[value]", default = "[value]", cpu = "[value]" },
  Column = { name = "string!", format = "string!" },
  Comparison = {
    ratio = "number!",
    verdict = "string!",
    low = "number",
    high = "number",
    rounds = "number",
  },
  Advice = { question = "string!", text = "string!", choice = "string", device = "string" },
  Search = {
    key = "Key!",
    case = "string!",
    scenario = "string!",
    device = "string!",
    params = "{value}",
    set = "{value}",
    tunables = "[string]!",
    total = "count!",
    wrong = "count!",
    failed = "count!",
    seconds = "number!",
    skipped = "count",
    untried = "count",
    untried_labels = "[string]",
    built_ahead = "count",
    shards = "[string]",
    attempts = "[Attempt]!",
    finalists = "[Finalist]!",
    influence = "[Influence]!",
  },
  Key = {
    device = "string!",
    driver = "string!",
    name = "string!",
    source = "string!",
    size = "string!",
  },
  Attempt = { label = "string!", values = "Tunables!", time = "number", reason = "string" },
  Finalist = {
    label = "string!",
    values = "Tunables!",
    time = "number!",
    vs_default = "Comparison",
  },
  Influence = { name = "string!", factor = "number" },
  Tunables = {},
  Case = {
    scenario = "string",
    device = "string",
    params = "{value}",
    set = "{value}",
    tuning = "{value}",
    figures = "{value}",
    notes = "[string]",
    samples = "[number]",
    wall_samples = "[number]",
    vs_baseline = "Comparison",
    per = "string",
  },
}
for field in
  ([[real_time cpu_time iterations spread bytes flops items time_per_item transfer_time
  control_time bytes_per_second flops_per_second items_per_second]]):gmatch "%S+"
do
  SHAPES.Case[field] = "number"
end

---@param value any
---@param shape string
---@return string? place where it is not of that shape
local function misfit(value, shape)
  local bracket, inner = shape:match "^([%[{])(.*).$"
  if shape == "count" then
    return math.type(value) ~= "integer" and "" or nil
  elseif shape == "number" then
    return not (math.type(value) and value >= 0 and value < math.huge) and "" or nil
  elseif shape == "string" then
    return type(value) ~= "string" and "" or nil
  elseif (type(value) == "table") == (shape == "value") then
    return ""
  end
  for key, item in pairs(bracket and value or {}) do
    local place = (bracket == "[") ~= (math.type(key) == "integer") and "" or misfit(item, inner)
    if place then
      return ("[%s]%s"):format(math.type(key) and key - 1 or key, place)
    end
  end
  for key, field in pairs(SHAPES[shape] or {}) do
    local wanted, required = field:match "^(.-)(!?)$"
    local place = (value[key] ~= nil or required == "!") and misfit(value[key], wanted)
    if place then
      return "." .. key .. place
    end
  end
end

---@param list table[]
---@return fun(name: string): table # finds the item of that name, or adds it
local function by_name(list)
  local known = {}
  for _, item in ipairs(list) do
    known[item.name] = known[item.name] or item
  end
  return function(name)
    if not known[name] then
      known[name] = { name = name }
      list[#list + 1] = known[name]
    end
    return known[name]
  end
end

---Describes in the context every device, scenario and axis that a case names.
---@param document hmem.Results
local function complete(document)
  local context, axis_finders = document.context, {}
  local find_device, find_scenario = by_name(context.devices), by_name(context.scenarios)
  for _, search in ipairs(document.problems or {}) do
    local scenario = find_scenario(search.scenario)
    scenario.axes = scenario.axes or {}
    find_device(search.device)
  end
  for _, kind in ipairs { "row", "skipped", "failed" } do
    for _, case in ipairs(document[results.LISTS[kind]]) do
      case.device = find_device(case.device or (context.devices[1] or {}).name or "unknown").name
      case.scenario, case.params = case.scenario or case.name:match "^[^/]*", case.params or {}
      local scenario = find_scenario(case.scenario)
      scenario.axes = scenario.axes or {}
      axis_finders[scenario] = axis_finders[scenario] or by_name(scenario.axes)
      for _, name in ipairs(lists.sorted_keys(case.params)) do
        axis_finders[scenario](name)
      end
      if kind == "row" then
        case.iterations = math.max(case.iterations or 1, 1)
        case.per = case.time_per_item and case.per
      end
    end
  end
end

---@param document hmem.Results
---@param name string for an error
---@return hmem.Results
local function checked(document, name)
  local place = misfit(document, "Document")
  if place then
    errors.input("%s is damaged: %s is not as hmem writes it", name, text.printable(place:sub(2)))
  end
  complete(document)
  return document
end

---A directory stands for the .json files in it, and a file that is named twice counts once.
---@param names string[]
---@return string[] paths
function result_files.list(names)
  local found, seen = {}, {}
  for _, name in ipairs(names) do
    local listed = { name }
    if core.file_kind(name) == "directory" then
      listed = paths.glob(name, "*.[jJ][sS][oO][nN]")
      if not listed[1] then
        errors.input("%s holds no .json file", name)
      end
    end
    for _, path in ipairs(listed) do
      local real = core.real_path(path) or path
      if not seen[real] then
        seen[real] = true
        table.insert(found, path)
      end
    end
  end
  return found
end

---@param path string
---@return hmem.Results
function result_files.read(path)
  errors.stop_if_cancelled()
  return checked(results.read(path), path)
end

---A file's or a directory's path, a document such as `hmem.run` returns, or a list of these.
---@alias hmem.ResultSource string|hmem.Results|(string|hmem.Results)[]

---@param source hmem.ResultSource
---@return hmem.Results[]
function result_files.documents(source)
  local names, documents = {}, {}
  local is_list = type(source) == "table" and source[1] ~= nil
  for _, item in
    ipairs(is_list and source --[[@as any[] ]] or { source or false })
  do
    if type(item) == "string" then
      table.insert(names, item)
    elseif type(item) == "table" and type(item.context) == "table" then
      -- By way of JSON it is checked just as a file is, and the caller's table stays as it was.
      table.insert(documents, checked(json.decode(json.encode(item)), "the document"))
    else
      errors.misuse "results are given as a path, as what hmem.run returns, or as a list of these"
    end
  end
  return lists.append(documents, lists.map(result_files.list(names), result_files.read))
end

---A checksum for each --set value that is a file, to tell when its content changed. `out` is no input.
---@param set table<string, string>
---@return table<string, string>?
function result_files.checksums(set)
  local sums = {}
  for name, value in pairs(set) do
    sums[name] = name ~= "out" and files.checksum(value) or nil
  end
  return next(sums) and sums or nil
end

return result_files
