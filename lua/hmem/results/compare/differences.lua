-- What changed besides the code, and so may explain a change in time.
local lists = require "hmem.base.lists"
local results = require "hmem.results"
local text = require "hmem.base.text"

local differences = {}

---@param map? table<string, any>
---@return string
local function assignments(map)
  if not map or not next(map) then
    return "none"
  end
  local words = lists.map(lists.sorted_keys(map), function(name)
    return ("%s=%s"):format(name, map[name])
  end)
  return text.join(words, " ")
end

---@param notes string[]
---@param what string
---@param old any
---@param new any
local function note(notes, what, old, new)
  if old ~= nil and new ~= nil and old ~= new then
    notes[#notes + 1] = ("different %s: %s in OLD, %s in NEW"):format(what, old, new)
  end
end

---@param old hmem.Row
---@param new hmem.Row
---@param control_ratio? number
---@return string[]
function differences.of_rows(old, new, control_ratio)
  local notes = {}
  if control_ratio then
    notes[1] = ("the CPU was contended in %s: the control kernel took %.2f× as long there"):format(
      control_ratio > 1 and "NEW" or "OLD",
      math.max(control_ratio, 1 / control_ratio)
    )
  end
  note(notes, "tuning", assignments(old.tuning), assignments(new.tuning))
  note(notes, "clock", old.clock, new.clock)
  note(notes, "caches", results.caches(old), results.caches(new))
  for _, work in ipairs { "bytes", "flops", "items" } do
    note(notes, "input, in " .. work, old[work], new[work])
  end
  if not old.verified and not new.verified then
    table.insert(notes, "unverified on both sides")
  end
  return notes
end

---The devices, drivers, machines, seeds and inputs that one side's files were measured with.
---@param documents hmem.Results[]
---@return table<string, string>
local function circumstances(documents)
  local seen = {}
  local function add(what, value)
    if value ~= nil then
      seen[what] = seen[what] or {}
      seen[what][tostring(value)] = true
    end
  end
  for _, document in ipairs(documents) do
    local context = document.context
    add("hmem version", context.hmem_version)
    add("machine", context.host_name)
    add("input seed", context.seed)
    for _, facts in ipairs(context.devices) do
      add("device", facts.name)
      if facts.board ~= facts.name then
        add("board", facts.board)
      end
      add("driver", facts.driver)
    end
    for name, checksum in pairs(context.inputs or {}) do
      add("input file for --set " .. name, "checksum " .. checksum)
    end
    for _, row in ipairs(document.benchmarks) do
      add("input (--set)", assignments(row.set))
    end
  end
  for what, values in pairs(seen) do
    seen[what] = text.join(lists.sorted_keys(values), " and ")
  end
  return seen
end

---@param old hmem.Results[]
---@param new hmem.Results[]
---@return string[]
function differences.of_runs(old, new)
  local notes, before, after = {}, circumstances(old), circumstances(new)
  for _, what in ipairs(lists.sorted_keys(before)) do
    note(notes, what, before[what], after[what])
  end
  return notes
end

return differences
