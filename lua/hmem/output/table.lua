-- The terminal table, printed a comparison at a time as the records come.
local Layout = require "hmem.output.layout"
local columns = require "hmem.output.columns"
local devices = require "hmem.results.devices"
local lists = require "hmem.base.lists"
local results = require "hmem.results"
local terminal = require "hmem.output.terminal"
local text = require "hmem.base.text"
local units = require "hmem.base.units"

local WIDTH, GAP = Layout.WIDTH, Layout.GAP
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
---@field layout hmem.Layout
---@field titled? boolean
---@field scenario? hmem.Description
---@field device? string the one whose rows are being printed
---@field notes string[]
---@field marks table<string, string> by note
---@field several_devices? boolean
---@field held hmem.Record[] outcomes that wait for the rest of their comparison, which sizes the columns
---@field skips table<string, integer> by reason
local Table = {}
Table.__index = Table

---@param file file*
---@return hmem.Table
function Table.new(file)
  local paint = terminal.painter(file)
  return setmetatable(
    { file = file, paint = paint, held = {}, notes = {}, marks = {}, skips = {} },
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

---@param cell fun(column: hmem.Column): string?
---@return string
function Table:line(cell)
  local cells = {}
  for _, slot in ipairs(self.layout.slots) do
    local words = cell(slot.column)
    local style = words and slot.column.title == "verdict" and STYLES[words:match "^%a*"] or nil
    cells[#cells + 1] = words and self.paint(style, Layout.pad(slot, words))
  end
  return table.concat(cells, GAP)
end

---@param record hmem.Record
function Table:start(record)
  local scenario, fixed = record.scenario, {}
  if self.scenario and self.scenario.name == scenario.name then -- a replaced worker starts again
    return
  end
  self.scenario, self.layout, self.titled = scenario, Layout.new(columns.of(scenario)), false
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
  if line ~= "" then
    self:print(self.paint("bold", line))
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
function Table:outcome(record)
  if record.kind == "skipped" then
    local reason = record.case.reason
    self.skips[reason] = (self.skips[reason] or 0) + 1
    if self.skips[reason] > 1 then
      return
    end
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

---Prints the outcomes that are held, under new titles if they need other columns.
---@param final? boolean
function Table:release(final)
  local rows, failed = {}, false
  for _, record in ipairs(self.held) do
    rows[#rows + 1] = record.kind == "row" and record.case or nil
    failed = failed or record.kind == "failed"
  end
  if not (self.titled or rows[1] or failed or final) then
    return -- skips alone say nothing of the columns
  end
  if self.layout:make_room(rows) or not self.titled then
    if self.titled then
      self:print ""
    end
    self:titles()
  end
  local held = self.held
  self.held, self.titled = {}, true
  for _, record in ipairs(held) do
    self:outcome(record)
  end
end

---@param record hmem.Record
function Table:add(record)
  if results.LISTS[record.kind] then
    table.insert(self.held, record)
  elseif self.held[1] then
    self:release()
  end
  if record.kind == "start" then
    self:start(record)
  end
end

---A line for each case, and for each device its speed and its ratio to the line's first device.
---@param comparison hmem.DeviceComparison
function Table:compare_devices(comparison)
  local list = columns.of_shared_cases(self.scenario, comparison)
  self:print ""
  for _, facts in ipairs(comparison.devices) do
    local function speed(case)
      return columns.speed(case.rows[facts])
    end
    local function ratio(case)
      local row = case.rows[facts]
      return row and units.ratio(devices.cost(row) / devices.cost(case.first)) or ""
    end
    local title = ("%d: %s"):format(facts.index, facts.type)
    list[#list + 1] = { title = title, width = 0, right = true, cell = speed }
    list[#list + 1] = { title = "", width = 0, right = true, cell = ratio }
    self:paragraph("dim", ("%d: %s (%s)"):format(facts.index, facts.name, facts.platform))
  end
  local sizes = next(comparison.own_axes) and text.join(lists.sorted_keys(comparison.own_axes))
  self:paragraph(
    "dim",
    "ratio is time for the same work over that of the line's first device"
      .. (sizes and "; each device has its own " .. sizes or "")
  )
  self.layout = Layout.new(list)
  self.layout:make_room(comparison.cases)
  self:titles()
  for _, case in ipairs(comparison.cases) do
    self:print(self:line(function(column)
      return column.cell(case --[[@as hmem.Row]])
    end))
  end
end

---@param document hmem.Results
function Table:finish(document)
  if not self.scenario then
    return
  end
  self:release(true)
  local comparison = self.several_devices
    and devices.compare(document.context.devices, document.benchmarks)
  if comparison then
    self:compare_devices(comparison)
  end
  self:print ""
  for _, reason in ipairs(lists.sorted_keys(self.skips)) do
    if self.skips[reason] > 1 then
      self:paragraph("dim", ("%d more skipped: %s"):format(self.skips[reason] - 1, reason), "   ")
    end
  end
  for _, note in ipairs(self.notes) do
    self:paragraph(
      (note:match "^unverified" or note:match "^warning") and "yellow" or "dim",
      self.marks[note] .. "  " .. note,
      "   "
    )
  end
  local settling = columns.settling(document.benchmarks)
  if settling then
    self:paragraph("dim", settling)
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
  for _, sentence in ipairs(comparison and devices.sentences(comparison, self.scenario) or {}) do
    self:paragraph("bold", sentence, "  ")
  end
end

return Table
