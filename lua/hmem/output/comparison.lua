-- A judgement as a terminal table and as Markdown.
local escape = require "hmem.base.escape"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"
local units = require "hmem.base.units"

local view = {}

local WIDTH = 100
local TITLES = { "case", "old", "new", "ratio", "99%", "verdict" }
local RIGHT = { false, true, true, true, true, false }

---@param change hmem.Change
---@return string[]
local function cells_of(change)
  if not change.ratio then
    return { change.name, "", "", "", "", change.fails and change.verdict:upper() or change.verdict }
  end
  local per = change.per and "/" .. change.per or ""
  return {
    change.name,
    units.time(change.old_time) .. per,
    units.time(change.new_time) .. per,
    units.ratio(change.ratio),
    units.interval(change),
    change.fails and "slower: REGRESSION" or change.verdict,
  }
end

---@param change hmem.Change
---@return string
local function remarks_of(change)
  return change.reason or text.join(change.notes, "; ")
end

---@param judgement hmem.Judgement
---@return string[] sentences the conclusion first
local function conclusions(judgement)
  local counts, failing, doubtful = {}, 0, 0
  for _, change in ipairs(judgement.rows) do
    counts[change.verdict] = (counts[change.verdict] or 0) + 1
    failing = failing + (change.fails and 1 or 0)
    local past = change.verdict == "unclear" and change.ratio > 1 + judgement.threshold
    doubtful = doubtful + (past and 1 or 0)
  end
  local tally = {}
  for i, verdict in ipairs(lists.sorted_keys(counts)) do
    tally[i] = ("%d %s"):format(counts[verdict], verdict)
  end
  local sentences = {
    ("%s at a threshold of %g%% (%s)."):format(
      judgement.passed and "Passed" or ("FAILED on %d of %d rows"):format(failing, #judgement.rows),
      100 * judgement.threshold,
      text.join(tally)
    ),
  }
  if doubtful > 0 then
    sentences[2] = ("Past the threshold but within the noise between runs: %d. "):format(doubtful)
      .. "More files a side narrow the intervals."
  end
  return sentences
end

---@param judgement hmem.Judgement
---@param paint hmem.Painter
---@return string
function view.terminal(judgement, paint)
  local grid, widths, lines = { [0] = TITLES }, {}, {}
  for i, change in ipairs(judgement.rows) do
    grid[i] = cells_of(change)
  end
  for i = 0, #grid do
    for j, cell in ipairs(grid[i]) do
      widths[j] = math.max(widths[j] or 0, text.width(text.printable(cell)))
    end
  end
  local function paragraph(style, words, indent)
    lines[#lines + 1] = paint(style, text.wrap(text.printable(words), WIDTH, indent))
  end
  for i = 0, #grid do
    local change, cells = judgement.rows[i], {}
    for j, cell in ipairs(grid[i]) do
      cells[j] = text.pad(text.printable(cell), j < #TITLES and widths[j] or 0, RIGHT[j])
    end
    local style = not change and "bold"
      or change.fails and "red"
      or change.verdict == "faster" and "green"
    lines[#lines + 1] = paint(style or nil, table.concat(cells, "  "))
    if change and remarks_of(change) ~= "" then
      paragraph("dim", "    " .. remarks_of(change), "    ")
    end
  end
  lines[#lines + 1] = ""
  for _, note in ipairs(judgement.notes) do
    paragraph("yellow", note, "  ")
  end
  for i, sentence in ipairs(conclusions(judgement)) do
    paragraph(i > 1 and "dim" or judgement.passed and "green" or "red", sentence)
  end
  return table.concat(lines, "\n") .. "\n"
end

---@param judgement hmem.Judgement
---@return string
function view.markdown(judgement)
  local lines = { text.join(conclusions(judgement), " "), "" }
  for _, note in ipairs(judgement.notes) do
    lines[#lines + 1] = "- " .. escape.markdown(note)
  end
  lines[#lines + 1] = judgement.notes[1] and ""
  lines[#lines + 1] = ("| %s | notes |"):format(table.concat(TITLES, " | "))
  lines[#lines + 1] = "| --- | ---: | ---: | ---: | ---: | --- | --- |"
  for _, change in ipairs(judgement.rows) do
    local cells = cells_of(change)
    cells[#cells + 1] = remarks_of(change)
    for j, cell in ipairs(cells) do
      cells[j] = escape.markdown(cell)
    end
    lines[#lines + 1] = ("| %s |"):format(table.concat(cells, " | "))
  end
  return table.concat(lines, "\n") .. "\n"
end

return view
