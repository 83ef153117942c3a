-- Which columns the terminal table has, and how wide they are. Rows come a few at a time, so the
-- layout grows to hold those that it has seen, and a column that none of them fills is left out.
local text = require "hmem.base.text"

local WIDTH, GAP, MARKS_WIDTH = 100, "  ", 3

---@class hmem.Slot a column's place in a line
---@field column hmem.Column
---@field width integer
---@field number integer the width of its widest number
---@field unit integer and of its widest unit, if its cells have one
---@field filled? boolean

---@class hmem.Layout
---@field all hmem.Slot[] also those that are empty, or have no room
---@field slots hmem.Slot[] those that are shown
local Layout = { WIDTH = WIDTH, GAP = GAP }
Layout.__index = Layout

---@param column hmem.Column
---@return hmem.Slot
local function new_slot(column)
  local width = math.max(column.width, text.width(column.title))
  local filled = column.identifies
  return {
    column = column,
    width = width,
    number = 4,
    unit = column.unit_width or 0,
    filled = filled,
  }
end

---@param columns hmem.Column[]
---@return hmem.Layout
function Layout.new(columns)
  local self = setmetatable({ all = {}, slots = {} }, Layout)
  for i, column in ipairs(columns) do
    self.all[i] = new_slot(column)
  end
  return self
end

---@param column hmem.Column
---@param words string
---@return string? number
---@return string? unit
local function split_unit(column, words)
  if not column.identifies then
    return words:match "^([%d.-]+) (.+)$"
  end
end

---Gives up the most expendable columns until a line fits.
---@param slots hmem.Slot[]
local function fit(slots)
  while true do
    local width, spare = MARKS_WIDTH - #GAP, nil
    for i, slot in ipairs(slots) do
      width = width + slot.width + #GAP
      local least_needed = spare and slots[spare].column.expendable or 0
      spare = (slot.column.expendable or 0) > least_needed and i or spare
    end
    if width <= WIDTH or not spare then
      return
    end
    local narrower = table.remove(slots, spare).column.narrower
    if narrower then
      table.insert(slots, spare, new_slot(narrower))
    end
  end
end

---@return string # the same for two layouts whose titles stand in the same places
function Layout:outline()
  local parts = {}
  for i, slot in ipairs(self.slots) do
    parts[i] = ("%s %d %d"):format(slot.column.title, slot.width, slot.unit)
  end
  return table.concat(parts, "\n")
end

---@param rows any[]
---@return boolean changed so the titles must be printed again
function Layout:make_room(rows)
  local before = self:outline()
  self.slots = {}
  for _, slot in ipairs(self.all) do
    for _, row in ipairs(rows) do
      local words = text.printable(slot.column.cell(row))
      local number, unit = split_unit(slot.column, words)
      slot.filled = slot.filled or words ~= ""
      if number and unit then
        slot.number = math.max(slot.number, #number)
        slot.unit = math.max(slot.unit, text.width(unit))
      end
      slot.width = math.max(slot.width, unit and slot.number + 1 + slot.unit or text.width(words))
    end
    self.slots[#self.slots + 1] = slot.filled and slot or nil
  end
  fit(self.slots)
  return self:outline() ~= before
end

---Pads a cell so that numbers end, and units begin, one above the other.
---@param slot hmem.Slot
---@param words string
---@return string
function Layout.pad(slot, words)
  words = text.printable(words)
  local number, unit = split_unit(slot.column, words)
  words = unit and number .. " " .. text.pad(unit, slot.unit) or words
  return text.pad(words, slot.width, slot.column.right)
end

return Layout
