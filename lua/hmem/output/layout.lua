-- The lines of a table in a terminal: which columns there is room for, and how wide each is.
local text = require "hmem.base.text"

local WIDTH, GAP = 100, "  "

-- Three significant digits and a point, as base/units writes them.
local NUMBER_WIDTH = 4

---@class hmem.ColumnSlot a column's place in a line
---@field column hmem.Column
---@field width integer
---@field unit integer the width of its widest unit, if its cells have one

---@class hmem.Layout
---@field slots hmem.ColumnSlot[]
---@field width integer of a line
local Layout = { WIDTH = WIDTH, GAP = GAP }
Layout.__index = Layout

---@param column hmem.Column
---@param words string
---@return string
local function clipped(column, words)
  words = text.printable(words)
  if column.max_width and text.width(words) > column.max_width then
    return words:sub(1, utf8.offset(words, column.max_width) - 1) .. "…"
  end
  return words
end

---@param column hmem.Column
---@param words string
---@return string? number
---@return string? unit
local function split_unit(column, words)
  if column.right and not column.identifies then
    return words:match "^([%d.-]+) (.+)$"
  end
end

---@param column hmem.Column
---@param items any[]
---@return hmem.ColumnSlot
local function slot_of(column, items)
  local width = math.max(column.width or 0, text.width(text.printable(column.title)))
  local number_width, unit_width = column.width and NUMBER_WIDTH or 0, column.unit_width or 0
  for _, item in ipairs(items) do
    local words = clipped(column, column.cell(item))
    local number, unit = split_unit(column, words)
    if number and unit then
      number_width = math.max(number_width, #number)
      unit_width = math.max(unit_width, text.width(unit))
      width = math.max(width, number_width + 1 + unit_width)
    else
      width = math.max(width, text.width(words))
    end
  end
  return { column = column, width = width, unit = unit_width }
end

---@param slots hmem.ColumnSlot[]
---@return integer width of a line
---@return integer? index of the most expendable slot
local function survey(slots)
  local width, spare, highest = -#GAP, nil, 0
  for i, slot in ipairs(slots) do
    width = width + #GAP + slot.width
    if (slot.column.expendable or 0) > highest then
      spare, highest = i, slot.column.expendable
    end
  end
  return width, spare
end

---Gives up the most expendable columns until a line fits.
---@param columns hmem.Column[]
---@param items any[]
---@param margin? integer room to leave at the end of a line
---@return hmem.Layout
function Layout.new(columns, items, margin)
  local slots = {}
  for i, column in ipairs(columns) do
    slots[i] = slot_of(column, items)
  end
  local width, spare = survey(slots)
  while spare and width + (margin or 0) > WIDTH do
    local narrower = table.remove(slots, spare).column.narrower
    if narrower then
      table.insert(slots, spare, slot_of(narrower, items))
    end
    width, spare = survey(slots)
  end
  return setmetatable({ slots = slots, width = width }, Layout)
end

---Numbers end, and units begin, one above the other. A cell that is wider than its slot takes the
---room from the padding of the next ones.
---@param cell fun(column: hmem.Column): string, hmem.Style?
---@param paint hmem.Painter
---@return string line
---@return integer width
function Layout:join(cell, paint)
  local parts, used, edge = {}, -#GAP, -#GAP
  for _, slot in ipairs(self.slots) do
    local words, style = cell(slot.column)
    words = clipped(slot.column, words)
    local start = edge + #GAP
    edge = start + slot.width
    if slot.column.right then
      local _, unit = split_unit(slot.column, words)
      start = edge - text.width(words)
      if unit then
        start = start - math.max(slot.unit - text.width(unit), 0)
      end
    end
    if words ~= "" then
      start = math.max(start, used + #GAP)
      parts[#parts + 1] = (" "):rep(start - math.max(used, 0)) .. paint(style, words)
      used = start + text.width(words)
    end
  end
  return table.concat(parts), math.max(used, 0)
end

---@param paint hmem.Painter
---@return string
function Layout:titles(paint)
  return (self:join(function(column)
    return column.title, "strong"
  end, paint))
end

---@param item any
---@param paint hmem.Painter
---@return string line
---@return integer width
function Layout:line(item, paint)
  return self:join(function(column)
    return column.cell(item), column.style and column.style(item)
  end, paint)
end

return Layout
