-- A picture of what one warp touches in its costliest request.
local lists = require "hmem.base.lists"
local sentences = require "hmem.output.explanation.sentences"
local view = require "hmem.output.view"

local WORD = 4

---@param example { bytes: integer, offsets: integer[] }
---@return table<integer, true>
local function words_of(example)
  local words = {}
  for _, offset in ipairs(example.offsets) do
    for word = offset // WORD, (offset + example.bytes - 1) // WORD do
      words[word] = true
    end
  end
  return words
end

---@param words table<integer, true>
---@param banks integer
---@return boolean[][]
local function bank_columns(words, banks)
  local columns = {}
  for bank = 1, banks do
    columns[bank] = {}
  end
  for word in pairs(words) do
    table.insert(columns[word % banks + 1], true)
  end
  for _, column in ipairs(columns) do
    column[1] = column[1] or false
  end
  return columns
end

---@param words table<integer, true>
---@param size integer the words of a sector
---@return boolean[][]
local function sector_columns(words, size)
  local sectors = {}
  for word in pairs(words) do
    sectors[word // size] = true
  end
  return lists.map(lists.sorted_keys(sectors), function(sector)
    local column = {}
    for i = 1, size do
      column[i] = words[sector * size + i - 1] or false
    end
    return column
  end)
end

---@param access hmem.AccessCount
---@param model hmem.HardwareModel
---@return hmem.Block
return function(access, model)
  local words = words_of(access.example)
  local subject = ("%s, one %s of %s"):format(sentences.place(access), access.kind, access.array)
  if access.space == "local" and model.banks then
    local caption = subject .. ". A column is a bank, which serves one word at a time."
    return view.cells(caption, bank_columns(words, model.banks))
  end
  local caption = ("%s. A column is a %s that moves; the filled words are used."):format(
    subject,
    model.sector_name
  )
  return view.cells(caption, sector_columns(words, model.sector // WORD))
end
