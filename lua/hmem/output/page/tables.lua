-- A report's tables. A cell that shows a number carries it in data-sort, without the unit.
local columns = require "hmem.output.columns"
local escape = require("hmem.base.escape").html
local findings = require "hmem.output.page.summary"
local results = require "hmem.results"
local text = require "hmem.base.text"
local units = require "hmem.base.units"

local tables = {}

local VERDICTS = { faster = true, slower = true, unclear = true, baseline = true }

---@class hmem.HtmlColumn
---@field title string
---@field cell fun(item: any): string
---@field value? fun(item: any): any what to sort by, if it is a number
---@field right? boolean
---@field prose? boolean its cells may wrap

---@param list hmem.HtmlColumn[]
---@param items any[]
---@return string
local function render(list, items)
  local head, lines = {}, {}
  for i in ipairs(items) do
    lines[i] = {}
  end
  for _, column in ipairs(list) do
    local class, cells, used = column.right and "number" or column.prose and "prose", {}, false
    for i, item in ipairs(items) do
      local words, value = column.cell(item), column.value and column.value(item)
      local style = column.title == "verdict" and VERDICTS[words] and words or class
      used = used or words ~= ""
      cells[i] = ("<td%s%s>%s"):format(
        style and (' class="%s"'):format(style) or "",
        type(value) == "number" and (' data-sort="%.15g"'):format(value) or "",
        escape(words)
      )
    end
    for i, cell in ipairs(used and cells or {}) do
      table.insert(lines[i], cell .. "</td>")
    end
    head[#head + 1] = used
        and ('<th class="%s"><button>%s</button></th>'):format(class or "", escape(column.title))
      or nil
  end
  for i, cells in ipairs(lines) do
    lines[i] = "<tr>" .. table.concat(cells) .. "</tr>"
  end
  return ('<div class="scroll"><table><thead><tr>%s</tr></thead><tbody>\n%s\n</tbody></table></div>'):format(
    table.concat(head),
    table.concat(lines, "\n")
  )
end

---@param title string
---@param field string
---@return hmem.HtmlColumn
local function field_column(title, field)
  return {
    title = title,
    prose = true,
    cell = function(case)
      return case[field]
    end,
  }
end

---@param scenario hmem.Description
---@param rows hmem.Row[]
---@param several_devices boolean
---@return string
function tables.rows(scenario, rows, several_devices)
  local list = columns.of(scenario, true) --[[@as hmem.HtmlColumn[] ]]
  local notes, numbers = {}, {}
  if several_devices then
    table.insert(list, 1, { title = "on", cell = field_column("", "device").cell })
  end
  list[#list + 1] = {
    title = "notes",
    cell = function(row)
      local marks = {}
      for i, note in ipairs(row.notes or {}) do
        if not numbers[note] then
          numbers[note], notes[#notes + 1] = #notes + 1, "<li>" .. escape(note) .. "</li>"
        end
        marks[i] = numbers[note]
      end
      return text.join(marks)
    end,
  }
  local markup = render(list, rows)
  return markup .. (notes[1] and '<ol class="quiet">' .. table.concat(notes) .. "</ol>" or "")
end

---@param scenario hmem.Description
---@param rows hmem.Row[]
---@param devices { key: string }[]
---@return string
function tables.devices_side_by_side(scenario, rows, devices)
  local list, cases = {}, {}
  for i, case in ipairs(findings.by_case(rows)) do
    cases[i] = { params = case.row.params, times = case.times, least = math.huge }
    for _, time in pairs(case.times) do
      cases[i].least = math.min(cases[i].least, time)
    end
  end
  for _, column in ipairs(columns.of(scenario, true)) do
    list[#list + 1] = column.identifies and column or nil
  end
  for _, device in ipairs(devices) do
    local function time(case)
      return case.times[device.key]
    end
    local function cell(case)
      return time(case)
          and ("%s · %s"):format(units.time(time(case)), units.ratio(time(case) / case.least))
        or ""
    end
    list[#list + 1] = { title = device.key, right = true, value = time, cell = cell }
  end
  return render(list, cases)
end

---@param advice hmem.Advice[]
---@param devices { key: string }[]
---@return string
function tables.advice_side_by_side(advice, devices)
  local list = { field_column("question", "key") }
  for i, device in ipairs(devices) do
    local function cell(answers)
      for _, answer in ipairs(answers) do
        if answer.device == device.key then
          return (answer.choice or "no advice") .. (answer.basis == "ease" and ", for ease" or "")
        end
      end
      return ""
    end
    list[i + 1] = { title = device.key, cell = cell }
  end
  return render(
    list,
    results.group(advice, function(answer)
      return answer.question
    end)
  )
end

---@param cases hmem.Unmeasured[]
---@param several_devices boolean
---@return string
function tables.unmeasured(cases, several_devices)
  local function name(case)
    return (results.split_name(case.name))
  end
  local list = { { title = "case", cell = name }, field_column("reason", "reason") }
  if several_devices then
    table.insert(list, 1, field_column("on", "device"))
  end
  return render(list, cases)
end

---@param facts table a device's
---@return { [1]: string, [2]: any }[]
function tables.facts(facts)
  local list = {}
  local function add(title, value, kind, show)
    if value ~= nil and type(value) == (kind or type(value)) then
      list[#list + 1] = { title, show and show(value) or value }
    end
  end
  add("machine", facts.host_name)
  add("type", facts.type)
  add("platform", facts.platform)
  add("version", facts.version)
  add("driver", facts.driver)
  add("compute units", facts.compute_units)
  add("clock, MHz", facts.clock_mhz)
  add("global memory", facts.global_bytes, "number", units.bytes)
  add("reported cache", facts.cache_bytes, "number", units.bytes)
  add("local memory", facts.local_bytes, "number", units.bytes)
  add("memory kinds", facts.memory_kinds, "table", text.join)
  return list
end

return tables
