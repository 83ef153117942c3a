-- The terminal table, printed a row at a time as the records come.
local across = require "hmem.output.across_devices"
local columns = require "hmem.output.columns"
local lists = require "hmem.base.lists"
local results = require "hmem.results"
local terminal = require "hmem.output.terminal"
local text = require "hmem.base.text"
local units = require "hmem.base.units"

local WIDTH, GAP, MARKS_WIDTH = 100, "  ", 3
local STYLES = {
  faster = "green",
  slower = "red",
  baseline = "dim",
  unclear = "yellow",
  skipped = "dim",
  failed = "red",
}

---@class hmem.Table
---@field file file*
---@field paint hmem.Painter
---@field columns hmem.Column[]
---@field scenario? hmem.Description
---@field device? string the one whose rows are being printed
---@field notes string[]
---@field marks table<string, string> by note
---@field several_devices? boolean
---@field early? hmem.Record[] held back until the first row has sized the columns
---@field skips table<string, integer> by reason
local Table = {}
Table.__index = Table

---@param file file*
---@return hmem.Table
function Table.new(file)
  local paint = terminal.painter(file)
  return setmetatable(
    { file = file, paint = paint, columns = {}, notes = {}, marks = {}, skips = {} },
    Table
  )
end

---@param line string
function Table:print(line)
  self.file:write(line:gsub(" +$", ""), "\n")
  self.file:flush()
end

---@param style? string
---@param words string
---@param indent? string
function Table:paragraph(style, words, indent)
  self:print(self.paint(style, text.wrap(text.printable(words), WIDTH, indent)))
end

---@param list hmem.Column[]
---@param sample? hmem.Row
---@return hmem.Column[]
local function fit(list, sample)
  for _, column in ipairs(list) do
    column.width = sample and column.width_like and column.width_like(sample) or column.width
  end
  while true do
    local width, spare = MARKS_WIDTH, nil
    for i, column in ipairs(list) do
      column.width = math.max(column.width, text.width(column.title))
      width = width + column.width + (i > 1 and #GAP or 0)
      spare = (column.expendable or 0) > (spare and list[spare].expendable or 0) and i or spare
    end
    if width <= WIDTH or not spare then
      return list
    end
    local narrower = table.remove(list, spare).narrower
    if narrower then
      table.insert(list, spare, narrower)
    end
  end
end

---@param cell fun(column: hmem.Column): string?
---@return string
function Table:line(cell)
  local cells = {}
  for _, column in ipairs(self.columns) do
    local words = cell(column)
    local style = column.title == "verdict" and STYLES[words] or nil
    cells[#cells + 1] = words
      and self.paint(style, text.pad(text.printable(words), column.width, column.right))
  end
  return table.concat(cells, GAP)
end

---@param record hmem.Record
function Table:start(record)
  local scenario, fixed = record.scenario, {}
  if self.scenario and self.scenario.name == scenario.name then -- a replaced worker starts again
    return
  end
  self.scenario, self.early = scenario, {}
  self.device = not record.devices[2] and record.devices[1].name or nil
  self.several_devices = record.devices[2] ~= nil
  for _, axis in ipairs(scenario.axes) do
    if #axis.values == 1 then
      fixed[axis.name] = axis.values[1]
    end
  end
  self:paragraph(
    "bold",
    ("%s on %s"):format(scenario.name, self.device or #record.devices .. " devices")
  )
  local legend = { next(fixed) and columns.assignments(scenario, fixed) or nil }
  legend[#legend + 1] = columns.ratio_legend(scenario)
  if legend[1] then
    self:paragraph("dim", table.concat(legend, "; "))
  end
  self:print ""
end

function Table:titles()
  local line = self:line(function(column)
    return column.title
  end)
  self:print(self.paint("bold", line))
end

---@param sample? hmem.Row
function Table:open(sample)
  local early = self.early or {}
  self.columns, self.early = fit(columns.of(self.scenario), sample), nil
  self:titles()
  for _, record in ipairs(early) do
    self:add(record)
  end
end

---A letter for each distinct note, and numbers once the letters run out.
---@param note string
---@return string
function Table:mark(note)
  if not self.marks[note] then
    local count = #self.notes
    self.notes[count + 1] = note
    self.marks[note] = count < 26 and string.char(97 + count) or ("[%d]"):format(count + 1)
  end
  return self.marks[note]
end

---@param row hmem.Row
function Table:row(row)
  local marks = {}
  for _, note in ipairs(row.notes or {}) do
    marks[#marks + 1] = self:mark(note)
  end
  local line = self:line(function(column)
    return column.cell(row)
  end)
  self:print(line .. (marks[1] and " " .. self.paint("dim", table.concat(marks)) or ""))
  if row.chain then
    local unbroken = columns.chain(row):gsub("([^,]) ", "%1\0")
    self:print(self.paint("dim", (text.wrap("    " .. unbroken, WIDTH, "    "):gsub("%z", " "))))
  end
  for _, used in ipairs(row.resources or {}) do
    self:paragraph("dim", "    " .. columns.resources(used), "      ")
  end
end

---@param kind "skipped"|"failed"
---@param case hmem.Unmeasured
function Table:unmeasured(kind, case)
  local line = self:line(function(column)
    return column.identifies and column.cell(case --[[@as hmem.Row]]) or nil
  end)
  local lead = line == "" and "" or line .. GAP
  for part in
    (("%s: %s"):format(kind == "failed" and "FAILED" or kind, case.reason)):gmatch "[^\n]+"
  do
    local wrapped = text.wrap(lead .. text.printable(part), WIDTH, "    ")
    self:print(wrapped:sub(1, #lead) .. self.paint(STYLES[kind], wrapped:sub(#lead + 1)))
    lead = "    "
  end
end

---@param record hmem.Record
function Table:add(record)
  if record.kind == "start" then
    return self:start(record)
  elseif not results.LISTS[record.kind] then
    return
  elseif record.kind == "skipped" and not self.early then
    local reason = record.case.reason
    self.skips[reason] = (self.skips[reason] or 0) + 1
    if self.skips[reason] > 1 then
      return
    end
  elseif record.kind == "skipped" then
    return table.insert(self.early, record)
  elseif self.early then
    self:open(record.kind == "row" and record.case or nil)
  end
  local device = record.case.device
    .. (record.case.name:match "/device:%d+$" or ""):gsub("/device:", ", device ")
  if self.several_devices and device ~= self.device then
    self.device = device
    self:paragraph("bold", device)
  end
  if record.kind == "row" then
    self:row(record.case)
  else
    self:unmeasured(record.kind, record.case)
  end
end

---@param document hmem.Results
function Table:compare_devices(document)
  local compared, list = across.compare(document.benchmarks), {}
  for _, column in ipairs(self.columns) do
    list[#list + 1] = column.identifies and not compared.omitted[column.title] and column or nil
  end
  self:print ""
  for _, facts in ipairs(document.context.devices) do
    local title = ("%d: %s"):format(facts.index, facts.type)
    list[#list + 1] = { title = title, width = 21, right = true, index = facts.index }
    self:paragraph("dim", ("%d: %s (%s)"):format(facts.index, facts.name, facts.platform))
  end
  local sizes = next(compared.omitted) and text.join(lists.sorted_keys(compared.omitted))
  self:paragraph(
    "dim",
    "ratio is time for the same work over that of the line's first device"
      .. (sizes and "; each device has its own " .. sizes or "")
  )
  self.columns = list
  self:titles()
  for _, line in ipairs(compared.lines) do
    self:print(self:line(function(column)
      return column.identifies and column.cell(line.row) or line.cells[column.index] or ""
    end))
  end
end

---@param document hmem.Results
function Table:finish(document)
  if not self.scenario then
    return
  elseif self.early then
    self:open()
  end
  if self.several_devices then
    self:compare_devices(document)
  end
  self:print ""
  for _, reason in ipairs(lists.sorted_keys(self.skips)) do
    if self.skips[reason] > 1 then
      self:paragraph("dim", ("%d more skipped: %s"):format(self.skips[reason] - 1, reason), "   ")
    end
  end
  for _, note in ipairs(self.notes) do
    self:paragraph(
      note:match "^unverified" and "yellow" or "dim",
      self.marks[note] .. "  " .. note,
      "   "
    )
  end
  local verified, compiling = 0, 0
  for _, row in ipairs(document.benchmarks) do
    verified, compiling = verified + (row.verified and 1 or 0), compiling + (row.compile_time or 0)
  end
  local counts = { verified .. " verified" }
  for _, count in ipairs {
    { #document.benchmarks - verified, "unverified" },
    { #document.skipped, "skipped" },
    { #document.failed, "failed" },
  } do
    counts[#counts + 1] = count[1] > 0 and text.join(count, " ") or nil
  end
  self:paragraph(
    document.failed[1] and "red" or "dim",
    text.join(counts) .. (compiling > 0 and "; compiling took " .. units.time(compiling) or "")
  )
  for _, finding in ipairs(document.findings) do
    self:paragraph(
      "bold",
      (self.several_devices and finding.device .. ": " or "") .. finding.text,
      "  "
    )
  end
end

return Table
