-- Markdown: the findings, then a table, for each scenario and device.
local columns = require "hmem.output.columns"
local devices = require "hmem.results.devices"
local escape = require("hmem.base.escape").markdown
local results = require "hmem.results"
local text = require "hmem.base.text"

---@param rows hmem.Row[]
---@param scenario hmem.Description
---@return string
local function render_table(rows, scenario)
  local list, notes, numbers = columns.of(scenario, true), {}, {}
  local function line(cell, last)
    local cells = {}
    for i, column in ipairs(list) do
      cells[i] = cell(column)
    end
    return ("| %s | %s |"):format(table.concat(cells, " | "), last)
  end
  local lines = {
    line(function(column)
      return escape(column.title)
    end, "notes"),
    line(function(column)
      return column.right and "---:" or "---"
    end, "---"),
  }
  for _, row in ipairs(rows) do
    local marks = {}
    for i, note in ipairs(row.notes or {}) do
      if not numbers[note] then
        numbers[note] = #notes + 1
        notes[#notes + 1] = ("%d. %s"):format(#notes + 1, escape(note))
      end
      marks[i] = numbers[note]
    end
    lines[#lines + 1] = line(function(column)
      return escape(column.cell(row))
    end, text.join(marks))
  end
  return table.concat(lines, "\n") .. (notes[1] and "\n\n" .. table.concat(notes, "\n") or "")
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
  local rows, legend =
    results.select(document.benchmarks, scenario.name, device), columns.ratio_legend(scenario)
  blocks[#blocks + 1] = rows[1] and legend and "The " .. escape(legend) .. "."
  blocks[#blocks + 1] = rows[1] and render_table(rows, scenario)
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
