-- A table's footnotes. Each note is printed once, under the table, and the lines that it applies to
-- are marked with its letter.
local lists = require "hmem.base.lists"

local LETTERS = "abcdefghijklmnopqrstuvwxyz"

---@class hmem.Notes
---@field texts string[] in the order in which they came
---@field marks table<string, string> the letter of each note, by the note's text
---@field common? string[] those that every line so far has, and that therefore need no letter
local Notes = {}
Notes.__index = Notes

---@return hmem.Notes
function Notes.new()
  return setmetatable({ texts = {}, marks = {} }, Notes)
end

---Takes in the notes of one more line.
---@param notes string[]
function Notes:add_line(notes)
  local kept = {}
  for _, note in ipairs(self.common or notes) do
    if lists.find(notes, note) then
      lists.add_once(kept, note)
    end
  end
  self.common = kept
end

---The letters of these notes, such as "ac". Numbers follow once the letters run out.
---@param notes string[]
---@return string
function Notes:mark(notes)
  local marks = {}
  for _, note in ipairs(notes) do
    if not lists.find(self.common, note) then
      if not self.marks[note] then
        table.insert(self.texts, note)
        local count = #self.texts
        if count <= #LETTERS then
          self.marks[note] = LETTERS:sub(count, count)
        else
          self.marks[note] = ("[%d]"):format(count)
        end
      end
      table.insert(marks, self.marks[note])
    end
  end
  table.sort(marks)
  return table.concat(marks)
end

---@return { term: string, text: string }[] # each note, after its letter
function Notes:legend()
  local entries = {}
  for _, note in ipairs(self.common or {}) do
    table.insert(entries, { term = "every row", text = note })
  end
  for _, note in ipairs(self.texts) do
    table.insert(entries, { term = self.marks[note], text = note })
  end
  return entries
end

return Notes
