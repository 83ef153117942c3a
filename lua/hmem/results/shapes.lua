-- What the parts of a result file must look like for its readers to rely on them.
local shapes = {}

-- "[t]" is a list of t, "{t}" a map of t, and a capital names another shape. A field is optional unless
-- it ends in "!". A number is finite and not negative, and a value is anything but a table.
local SHAPES = {
  Document = {
    context = "Context!",
    benchmarks = "[Row]",
    skipped = "[Unmeasured]",
    failed = "[Unmeasured]",
    findings = "[Finding]",
    advice = "[Advice]",
    problems = "[Search]",
  },
  Context = { runs = "[Run]", devices = "[Device]", scenarios = "[Scenario]", inputs = "{string}" },
  Run = { date = "value", host_name = "value", command = "value", shard = "string" },
  Device = {
    name = "string!",
    type = "string",
    peaks = "{number}",
    memory_kinds = "[string]",
    global_bytes = "number",
    cache_bytes = "number",
    local_bytes = "number",
  },
  Scenario = {
    name = "string!",
    summary = "string",
    axes = "[Axis]!",
    columns = "[Column]",
    baseline = "{value}",
  },
  Axis = { name = "string!", values = "[value]", default = "[value]", cpu = "[value]" },
  Column = { name = "string!", format = "string!" },
  Row = {
    name = "string!",
    scenario = "string!",
    device = "string!",
    params = "{value}!",
    set = "{value}",
    real_time = "number!",
    cpu_time = "number!",
    tuning = "{value}",
    figures = "{value}",
    notes = "[string]",
    doubts = "[Doubt]",
    samples = "[number]",
    wall_samples = "[number]",
    vs_baseline = "Comparison",
    per = "string",
  },
  Doubt = { code = "string!" },
  Unmeasured = {
    name = "string!",
    reason = "string!",
    scenario = "string",
    device = "string",
    params = "{value}",
    set = "{value}",
    notes = "[string]",
  },
  Comparison = {
    ratio = "number!",
    verdict = "string!",
    low = "number",
    high = "number",
    rounds = "number",
    bound = "string",
    settle_time = "number",
  },
  Finding = { text = "string!" },
  Advice = {
    question = "string!",
    text = "string!",
    choice = "string",
    device = "string",
    command = "string",
  },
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
}
for field in
  ([[iterations spread bytes flops items time_per_item transfer_time control_time energy
  bytes_per_second flops_per_second items_per_second]]):gmatch "%S+"
do
  SHAPES.Row[field] = "number"
end

---Gives nil if the value fits. Otherwise it gives the path to the fault, which is "" for the value itself.
---@alias hmem.ShapeCheck fun(value: any): string?

---@param fits fun(value: any): boolean
---@return hmem.ShapeCheck
local function simple(fits)
  return function(value)
    if not fits(value) then
      return ""
    end
  end
end

---By shape. The others are added as they are first needed.
---@type table<string, hmem.ShapeCheck>
local checks = {
  count = simple(function(value)
    return math.type(value) == "integer"
  end),
  number = simple(function(value)
    return type(value) == "number" and value >= 0 and value < math.huge
  end),
  string = simple(function(value)
    return type(value) == "string"
  end),
  value = simple(function(value)
    return type(value) ~= "table"
  end),
}

---@param is_list boolean
---@param check_item hmem.ShapeCheck
---@return hmem.ShapeCheck
local function collection_of(is_list, check_item)
  return function(collection)
    if type(collection) ~= "table" then
      return ""
    end
    for key, item in pairs(collection) do
      local place = is_list ~= (math.type(key) == "integer") and "" or check_item(item)
      if place then
        return ("[%s]%s"):format(math.type(key) and key - 1 or key, place)
      end
    end
  end
end

local check_numbers_one_by_one = collection_of(true, checks.number)

-- Nearly all of a file is samples, so their lists get a loop with no calls of checks in it.
checks["[number]"] = function(list)
  if type(list) == "table" and list[1] then
    local type, huge = type, math.huge
    for i = 1, #list do
      local value = list[i]
      if type(value) ~= "number" or value < 0 or value == huge then
        return ("[%d]"):format(i - 1)
      end
    end
    return nil
  end
  return check_numbers_one_by_one(list)
end

---@param fields table<string, string>
---@return hmem.ShapeCheck
local function object_of(fields)
  local required, wanted = {}, {}
  for key, field in pairs(fields) do
    required[key], wanted[key] = field:sub(-1) == "!", checks[field:gsub("!$", "")]
  end
  return function(object)
    if type(object) ~= "table" then
      return ""
    end
    for key, check in pairs(wanted) do
      if object[key] == nil and required[key] then
        return "." .. key
      end
      local place = object[key] ~= nil and check(object[key])
      if place then
        return "." .. key .. place
      end
    end
  end
end

setmetatable(checks, {
  __index = function(_, shape)
    local bracket, inner = shape:match "^([%[{])(.*).$"
    if bracket then
      checks[shape] = collection_of(bracket == "[", checks[inner])
    else
      checks[shape] = object_of(SHAPES[shape])
    end
    return checks[shape]
  end,
})

---@param document table
---@return string? place such as "benchmarks[0].spread", of a part that is not as hmem writes it
function shapes.misfit(document)
  local place = checks.Document(document)
  return place and place:sub(2)
end

return shapes
