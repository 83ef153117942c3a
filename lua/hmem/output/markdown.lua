-- Markdown: the findings, then a table, for each scenario and device.
local columns = require "hmem.output.columns"
local devices = require "hmem.results.devices"
local escape = require("hmem.base.escape").markdown
local leaderboard = require "hmem.output.leaderboard"
local results = require "hmem.results"
local text = require "hmem.base.text"

---@param list { title: string, right?: boolean, cell: fun(item: any): string }[]
---@param items any[]
---@return string
local function render_table(list, items)
  local function line(cell)
    local cells = {}
    for i, column in ipairs(list) do
      cells[i] = cell(column)
    end
    return ("| %s |"):format(table.concat(cells, " | "))
  end
  local lines = {
    line(function(column)
      return escape(column.title)
    end),
    line(function(column)
      return column.right and "---:" or "---"
    end),
  }
  for _, item in ipairs(items) do
    lines[#lines + 1] = line(function(column)
      return escape(column.cell(item))
    end)
  end
  return table.concat(lines, "\n")
end

---@param rows hmem.Row[]
---@param scenario hmem.Description
---@return string
local function render_rows(rows, scenario)
  local list, notes, numbers = {}, {}, {}
  for _, column in ipairs(columns.of(scenario, true)) do
    local filled = false
    for _, row in ipairs(rows) do
      filled = filled or column.cell(row) ~= ""
    end
    list[#list + 1] = filled and column or nil
  end
  local function marks_of(row)
    local marks = {}
    for i, note in ipairs(row.notes or {}) do
      if not numbers[note] then
        numbers[note] = #notes + 1
        notes[#notes + 1] = ("%d. %s"):format(#notes + 1, escape(note))
      end
      marks[i] = numbers[note]
    end
    return text.join(marks)
  end
  list[#list + 1] = { title = "notes", width = 0, cell = marks_of }
  return render_table(list, rows) .. (notes[1] and "\n\n" .. table.concat(notes, "\n") or "")
end

---@param search hmem.Search
---@return string
local function render_search(search)
  local title, finalists = escape(leaderboard.title(search.key)), search.finalists
  local blocks = { ("**The search of %s:** %s"):format(title, escape(leaderboard.verdict(search))) }
  blocks[2] = finalists[1] and render_table(leaderboard.finalist_columns(search), finalists)
  for _, sentence in ipairs(leaderboard.remarks(search)) do
    blocks[#blocks + 1] = escape(sentence)
  end
  return table.concat(blocks, "\n\n")
end

---@param document hmem.Results
---@param scenario hmem.Description
---@param device string
---@return string?
local function render_section(document, scenario, device)
  local blocks = { ("## %s on %s"):format(escape(scenario.name), escape(device)) }
  for _, finding in ipairs(results.select(document.findings, scenario.name, device)) do
    blocks[#blocks + 1] = "**Finding:** " .. escape(finding.text)
  end
  local rows = results.select(document.benchmarks, scenario.name, device)
  local legend = columns.ratio_legend(scenario, rows)
  blocks[#blocks + 1] = rows[1] and legend and "The " .. escape(legend) .. "."
  blocks[#blocks + 1] = rows[1] and render_rows(rows, scenario)
  for _, search in ipairs(results.select(document.problems or {}, scenario.name, device)) do
    blocks[#blocks + 1] = render_search(search)
  end
  local settling = columns.settling(rows)
  blocks[#blocks + 1] = settling and escape(settling) .. "."
  for _, outcome in ipairs { "Failed", "Skipped" } do
    local items = {}
    for i, case in ipairs(results.select(document[outcome:lower()], scenario.name, device)) do
      items[i] = ("- %s %s: %s"):format(outcome, escape(case.name), escape(case.reason))
    end
    blocks[#blocks + 1] = items[1] and table.concat(items, "\n")
  end
  return blocks[2] and table.concat(blocks, "\n\n")
end

---@param document hmem.Results
---@return string
return function(document)
  local sections = {}
  for _, scenario in ipairs(document.context.scenarios) do
    local seen, rows = {}, results.select(document.benchmarks, scenario.name)
    local across = devices.sentences(devices.compare(document.context.devices, rows), scenario)
    sections[#sections + 1] = across[1]
      and ("## %s across devices\n\n%s"):format(
        escape(scenario.name),
        escape(text.join(across, " "))
      )
    for _, facts in ipairs(document.context.devices) do
      sections[#sections + 1] = not seen[facts.name]
          and render_section(document, scenario, facts.name)
        or nil
      seen[facts.name] = true
    end
  end
  return table.concat(sections, "\n\n") .. "\n"
end
