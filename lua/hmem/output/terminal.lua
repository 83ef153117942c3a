-- A view as text for a terminal, in colour where that is wanted.
local Layout = require "hmem.output.layout"
local core = require "hmem.core"
local grid = require "hmem.output.grid"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"

local terminal = {}

local WIDTH, INDENT = Layout.WIDTH, "    "

---The terminal's code for each style: bold, dim, green, red or yellow.
local CODES = { finding = 1, strong = 1, quiet = 2, good = 32, bad = 31, doubt = 33 }

---@alias hmem.Painter fun(style: hmem.Style?, words: string): string

---@param file? file* with none, there is no colour
---@return hmem.Painter
function terminal.painter(file)
  local wanted = file
    and core.terminal_width(file)
    and (os.getenv "NO_COLOR" or "") == ""
    and os.getenv "TERM" ~= "dumb"
  return function(style, words)
    if wanted and CODES[style] then
      return ("\27[%dm%s\27[0m"):format(CODES[style], words)
    end
    return words
  end
end

---@param phrase hmem.Phrase
---@param paint hmem.Painter
---@param lead? string starts the first line, and the others are indented as far
---@return string
function terminal.wrap(phrase, paint, lead)
  lead = lead or ""
  local indent = (" "):rep(text.width(lead))
  local wrapped = text.wrap(text.printable(phrase.text), WIDTH - #indent)
  return lead .. paint(phrase.style, (wrapped:gsub("\n", "\n" .. indent)))
end

---Each gives a block's lines, or none if it has nothing to show.
---@type table<string, fun(block: hmem.Block, paint: hmem.Painter): string[]>
local RENDERERS = {}

---Blank lines stand between blocks, but not under a heading.
---@param blocks hmem.Block[]
---@param paint hmem.Painter
---@return string[]
local function lines_of(blocks, paint)
  local lines, needs_gap = {}, false
  for _, block in ipairs(blocks) do
    local own = RENDERERS[block.kind](block, paint)
    if own[1] then
      if needs_gap then
        table.insert(lines, "")
      end
      lists.append(lines, own)
      needs_gap = block.kind ~= "heading"
    end
  end
  return lines
end

function RENDERERS.section(block, paint)
  return lines_of(block.blocks, paint)
end

function RENDERERS.heading(block, paint)
  return { terminal.wrap({ text = block.phrase.text, style = "strong" }, paint) }
end

function RENDERERS.paragraph(block, paint)
  return { terminal.wrap(block.phrase, paint) }
end

function RENDERERS.list(block, paint)
  return lists.map(block.phrases, function(phrase)
    return terminal.wrap(phrase, paint, "- ")
  end)
end

function RENDERERS.facts(block, paint)
  return lists.map(block.entries, function(entry)
    local phrase = { text = entry.text, style = "quiet" }
    return terminal.wrap(phrase, paint, text.printable(entry.term) .. ": ")
  end)
end

---The column with its remarks, which are the first thing to go where a line is too long.
---@param column hmem.Column
---@return hmem.Column
local function with_remarks(column)
  local function cell(item)
    return grid.words(column, item)
  end
  return lists.merged(column, { cell = cell, narrower = column, expendable = math.maxinteger })
end

function RENDERERS.table(block, paint)
  if not block.items[1] then
    return {}
  end
  local shown, lines, aligned, asides = grid.of(block), {}, {}, {}
  for _, column in ipairs(shown.columns) do
    if column.prose then
      table.insert(asides, column)
    elseif column.remark then
      table.insert(aligned, with_remarks(column))
    else
      table.insert(aligned, column)
    end
  end
  if shown.caption then
    table.insert(lines, terminal.wrap({ text = shown.caption, style = "quiet" }, paint))
  end
  local layout = Layout.new(aligned, shown.items)
  table.insert(lines, layout:titles(paint))
  for _, item in ipairs(shown.items) do
    table.insert(lines, (layout:line(item, paint)))
    for _, aside in ipairs(asides) do
      local words = aside.cell(item)
      if words ~= "" then
        table.insert(lines, terminal.wrap({ text = words, style = "quiet" }, paint, INDENT))
      end
    end
  end
  return lists.append(lines, RENDERERS.facts({ kind = "facts", entries = shown.notes }, paint))
end

function RENDERERS.command(block)
  return { INDENT .. text.printable(block.text) }
end

function RENDERERS.listing(block, paint)
  local lines, digits = {}, #tostring(#block.lines)
  for number, line in ipairs(block.lines) do
    local margin = ""
    if not block.is_diff then
      margin = text.pad(tostring(number), digits, true) .. "  "
    end
    table.insert(lines, paint("quiet", margin) .. paint(line.style, text.printable(line.text)))
    for _, remark in ipairs(line.remarks) do
      table.insert(lines, terminal.wrap(remark, paint, (" "):rep(#margin) .. "^ "))
    end
  end
  return lines
end

function RENDERERS.charts()
  return {}
end

RENDERERS.cells = RENDERERS.charts

function RENDERERS.folded(block, paint)
  return lists.append(RENDERERS.heading(block, paint), lines_of(block.blocks, paint))
end

function RENDERERS.cards(block, paint)
  local blocks = {}
  for _, card in ipairs(block.cards) do
    lists.append(blocks, card)
  end
  return lines_of(blocks, paint)
end

---The view's summary and blocks. A title is for pages only.
---@param shown hmem.OutputView
---@param file? file* where it will be written, which decides on colour
---@return string
function terminal.render(shown, file)
  local blocks = {}
  if shown.summary then
    blocks[1] = { kind = "paragraph", phrase = { text = shown.summary } }
  end
  local lines = lines_of(lists.append(blocks, shown), terminal.painter(file))
  table.insert(lines, "")
  return table.concat(lines, "\n")
end

---@param file file*
---@param shown hmem.OutputView
function terminal.print(file, shown)
  file:write(terminal.render(shown, file))
  file:flush()
end

return terminal
