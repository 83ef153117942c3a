-- A table of view.lua, reduced to what every format shows of it.
local Notes = require "hmem.output.notes"
local text = require "hmem.base.text"
local view = require "hmem.output.view"

local grid = {}

---@class hmem.Grid
---@field columns hmem.Column[] those that say something; the last may hold the notes' letters
---@field items any[]
---@field caption? string
---@field notes { term: string, text: string }[]

---A cell's words, and its remark after them.
---@param column hmem.Column
---@param item any
---@return string
function grid.words(column, item)
  local remark = column.remark and column.remark(item)
  if remark then
    return column.cell(item) .. ", " .. remark
  end
  return column.cell(item)
end

---@param column hmem.Column
---@param items any[]
---@return boolean # whether any of its cells has words
function grid.is_filled(column, items)
  for _, item in ipairs(items) do
    if column.cell(item) ~= "" then
      return true
    end
  end
  return false
end

---@param column hmem.Column
---@param items any[]
---@return string? # the words of every cell, if they are all the same
local function constant_cell(column, items)
  local first = column.cell(items[1])
  for i = 2, #items do
    if column.cell(items[i]) ~= first then
      return nil
    end
  end
  return first
end

---@param block hmem.Block a table with at least one item
---@param keeps_axes? boolean also those with one value, for a table that may be pasted elsewhere
---@return hmem.Grid
function grid.of(block, keeps_axes)
  local items, columns, constants = block.items, {}, {}
  for _, column in ipairs(block.columns) do
    local constant = constant_cell(column, items)
    if constant and constant ~= "" and column.is_axis and not keeps_axes then
      table.insert(constants, column.title .. "=" .. constant)
    elseif constant ~= "" then
      table.insert(columns, column)
    end
  end

  local notes, marks = Notes.new(), {}
  if block.notes then
    for _, item in ipairs(items) do
      notes:add_line(block.notes(item) or {})
    end
    for _, item in ipairs(items) do
      marks[item] = notes:mark(block.notes(item) or {})
    end
  end
  if notes.texts[1] then
    table.insert(
      columns,
      view.words("notes", function(item)
        return marks[item]
      end, { are_marks = true })
    )
  end

  local caption = {}
  if constants[1] then
    caption[1] = text.join(constants)
  end
  table.insert(caption, block.caption)
  return {
    columns = columns,
    items = items,
    caption = caption[1] and text.join(caption, "; "),
    notes = notes:legend(),
  }
end

return grid
