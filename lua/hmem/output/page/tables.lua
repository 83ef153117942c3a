-- A report's tables. A cell that shows a number carries it in data-sort, without the unit.
local columns = require "hmem.output.columns"
local devices = require "hmem.results.devices"
local escape = require("hmem.base.escape").html
local lists = require "hmem.base.lists"
local results = require "hmem.results"
local text = require "hmem.base.text"
local units = require "hmem.base.units"

local tables = {}

local VERDICTS = { faster = true, slower = true, unclear = true, baseline = true }

---@alias hmem.DeviceColours table<string, string> by name; empty if there is only one device

---@class hmem.HtmlColumn
---@field title string
---@field cell fun(item: any): string
---@field value? fun(item: any): any what to sort by, if it is a number
---@field unit? fun(item: any): string? cells sort by this first
---@field right? boolean
---@field prose? boolean its cells may wrap
---@field identifies? boolean it stays in view while the rest scrolls
---@field heading? string for a device's column: markup in place of the title

---A device's name, after a mark in the colour that the plots give it.
---@param name string
---@param colours hmem.DeviceColours
---@return string markup
function tables.device(name, colours)
  local mark = colours[name] and ('<i style="background: %s"></i>'):format(colours[name])
  return (mark or "") .. escape(name)
end

---@param column hmem.HtmlColumn
---@param words? string of one cell
---@return string attribute
local function class_of(column, words)
  local classes = { column.right and "number" or column.prose and "prose" or nil }
  classes[#classes + 1] = column.identifies and "case" or column.heading and "device" or nil
  if column.title == "verdict" and not column.identifies then
    local verdict = (words or ""):match "^%a*"
    classes[#classes + 1] = "verdict" .. (VERDICTS[verdict] and " " .. verdict or "")
  end
  return classes[1] and (' class="%s"'):format(table.concat(classes, " ")) or ""
end

---@param column hmem.HtmlColumn
---@param item any
---@param words string
---@return string
local function render_cell(column, item, words)
  local value = words ~= "" and column.value and column.value(item)
  local unit = value and column.unit and column.unit(item)
  return ("<td%s%s%s>%s</td>"):format(
    class_of(column, words),
    type(value) == "number" and (' data-sort="%.15g"'):format(value) or "",
    unit and (' data-unit="%s"'):format(escape(unit)) or "",
    escape(words)
  )
end

---Empty columns are left out, and an axis that is the same in every line goes to the caption.
---@param list hmem.HtmlColumn[]
---@param items any[]
---@param legend? string
---@return string
function tables.render(list, items, legend)
  local head, lines, constant, pinned = {}, {}, {}, 0
  for i in ipairs(items) do
    lines[i] = {}
  end
  for _, column in ipairs(list) do
    local cells, varies = {}, false
    for i, item in ipairs(items) do
      cells[i] = column.cell(item)
      varies = varies or cells[i] ~= cells[1]
    end
    if column.identifies and not varies then
      constant[#constant + 1] = cells[1] ~= "" and column.title .. "=" .. cells[1] or nil
    elseif varies or cells[1] ~= "" then
      local title = column.heading or escape(column.title)
      head[#head + 1] = ("<th%s><button>%s</button></th>"):format(class_of(column), title)
      pinned = pinned + (column.identifies and 1 or 0)
      for i, words in ipairs(cells) do
        table.insert(lines[i], render_cell(column, items[i], words))
      end
    end
  end
  for i, cells in ipairs(lines) do
    lines[i] = "<tr>" .. table.concat(cells) .. "</tr>"
  end
  local caption = { constant[1] and text.join(constant) }
  caption[#caption + 1] = legend
  return table.concat {
    ('<div class="scroll"><table style="--pinned: %d">'):format(math.max(pinned, 1)),
    caption[1] and ("<caption><span>%s</span></caption>"):format(escape(text.join(caption, "; ")))
      or "",
    ("<thead><tr>%s</tr></thead>"):format(table.concat(head)),
    ("<tbody>\n%s\n</tbody></table></div>"):format(table.concat(lines, "\n")),
  }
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

---A phone has room for a few columns, so the answer follows the case: its time, ratio and verdict.
---@param list hmem.HtmlColumn[]
---@param clock? "device"|"wall"
---@return hmem.HtmlColumn[]
local function answer_first(list, clock)
  local order, ordered =
    { "case", clock or "device", "ratio", "verdict", "99%", "rate", "rest" }, {}
  for _, wanted in ipairs(order) do
    for _, column in ipairs(list) do
      local place = column.identifies and "case" or order[lists.find(order, column.title) or #order]
      ordered[#ordered + 1] = place == wanted and column or nil
    end
  end
  return ordered
end

---A baseline shows its own ratio, so that it sorts among the rows that are compared with it.
---@param column hmem.HtmlColumn
local function show_baselines(column)
  local cell, value = column.cell, column.value --[[@as function]]
  function column.cell(row)
    return row.is_baseline and units.ratio(1) or cell(row)
  end
  function column.value(row)
    return row.is_baseline and 1 or value(row)
  end
end

---@param scenario hmem.Description
---@param rows hmem.Row[] of one device
---@return string
function tables.rows(scenario, rows)
  local list = answer_first(columns.of(scenario, true) --[[@as hmem.HtmlColumn[] ]], scenario.clock)
  local notes, numbers = {}, {}
  for _, column in ipairs(list) do
    if column.title == "ratio" and not column.identifies then
      show_baselines(column)
    end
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
  local markup = tables.render(list, rows, columns.ratio_legend(scenario, rows))
  local settling = columns.settling(rows)
  markup = markup .. (settling and ('<p class="quiet">%s.</p>'):format(escape(settling)) or "")
  return markup .. (notes[1] and '<ol class="quiet">' .. table.concat(notes) .. "</ol>" or "")
end

---@param scenario hmem.Description
---@param comparison hmem.DeviceComparison
---@param colours hmem.DeviceColours
---@return string
function tables.devices_side_by_side(scenario, comparison, colours)
  local list = columns.of_shared_cases(scenario, comparison) --[[@as hmem.HtmlColumn[] ]]
  for _, facts in ipairs(comparison.devices) do
    local column =
      { title = facts.name, heading = tables.device(facts.name, colours), right = true }
    function column.value(case)
      local row = case.rows[facts]
      return units.shown_rate(row) or results.time(row)
    end
    function column.unit(case)
      return (select(2, units.shown_rate(case.rows[facts])))
    end
    function column.cell(case)
      local row, least = case.rows[facts], math.huge
      for _, each in pairs(case.rows) do
        least = math.min(least, devices.cost(each))
      end
      return row and columns.speed(row) .. " · " .. units.ratio(devices.cost(row) / least) or ""
    end
    list[#list + 1] = column
  end
  local sizes = text.join(lists.sorted_keys(comparison.own_axes))
  local legend = "each device's speed, and its time for the same work over the fastest's"
    .. (sizes ~= "" and "; each has its own " .. sizes or "")
  return tables.render(list, comparison.cases, legend)
end

---@param advice hmem.Advice[]
---@param groups { key: string }[] a device each
---@param colours hmem.DeviceColours
---@return string
function tables.advice_side_by_side(advice, groups, colours)
  local list = { field_column("question", "key") }
  for i, device in ipairs(groups) do
    local function cell(answers)
      for _, answer in ipairs(answers) do
        if answer.device == device.key then
          return (answer.choice or "no advice") .. (answer.basis == "ease" and ", for ease" or "")
        end
      end
      return ""
    end
    list[i + 1] = { title = device.key, heading = tables.device(device.key, colours), cell = cell }
  end
  return tables.render(
    list,
    results.group(advice, function(answer)
      return answer.question
    end)
  )
end

---@param cases hmem.Unmeasured[] of one device
---@return string
function tables.unmeasured(cases)
  local function name(case)
    return (results.split_name(case.name))
  end
  local case = { title = "case", cell = name, prose = true }
  return tables.render({ case, field_column("reason", "reason") }, cases)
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
  add("board", facts.board ~= facts.name and facts.board or nil)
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
