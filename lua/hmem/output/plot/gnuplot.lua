-- Draws charts with gnuplot. Layout is done here, in pixels, so that it is the same in each format.
local errors = require "hmem.base.errors"
local escape = require "hmem.base.escape"
local files = require "hmem.base.files"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"

local gnuplot = {}

-- Okabe and Ito's palette, which stays distinct under colour blindness. Markers differ too.
local COLOURS =
  { [0] = "#333333", "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#808080" }
local MARKERS = { 7, 5, 9, 13, 11, 6, 4, 8 }
local QUIET = "textcolor rgb '#666666'"
-- Lengths that are drawn and left out in turn.
local DASHES = { {}, { 7, 5 }, { 2, 4 }, { 9, 4, 2, 4 } }
local KEY_LENGTH = 28

-- Heights, in pixels: of a line of text, of a bar, above and below the plotted area, and of that area.
local LINE, BAR, HEADING, FOOT, PLOT_HEIGHT = 19, 23, 36, 50, 240
-- Widths in DejaVu Sans, the widest font that a browser is likely to put in place of Helvetica: of an
-- average character, and of a digit or a capital, which ticks are made of.
local CHARACTER, DIGIT = 7.4, 8.4

-- A style that gives an SVG picture light lines on a dark ground if the reader prefers dark pages.
-- The selectors spell each colour exactly as gnuplot writes it.
local DARK_STYLE = [[<style>@media (prefers-color-scheme: dark) {
  rect[fill='#ffffff'] { fill: #16181c }
  [fill='black'], [fill='rgb(0,0,0)'], [fill='rgb(51,51,51)'] { fill: #e6e8eb }
  [fill='rgb(102,102,102)'] { fill: #a0a6b0 }
  [stroke='rgb(228, 228, 228)'] { stroke: #363b44 }
  [stroke='rgb( 51,  51,  51)'] { stroke: #e6e8eb }
  [color='rgb(255, 255, 255)'] { color: #16181c }
  [color='rgb( 51,  51,  51)'] { color: #e6e8eb }
}</style>]]

-- Each format measures its canvas and its font in its own way.
local TERMINALS = {
  svg = function(width, height)
    return ("svg size %d,%d dynamic font 'Helvetica,13'"):format(width, height)
  end,
  png = function(width, height)
    local terminal =
      "pngcairo size %d,%d font 'Helvetica,13' fontscale 1.45 linewidth 2 pointscale 2"
    return terminal:format(2 * width, 2 * height)
  end,
  pdf = function(width, height)
    local terminal =
      "pdfcairo size %.2fin,%.2fin font 'Helvetica,13' fontscale 0.72 linewidth 2 pointscale 1.5"
    return terminal:format(width / 72, height / 72)
  end,
}

---@class hmem.Canvas a script in the making, and the chart in hand
---@field lines string[]
---@field width number
---@field height number
---@field left number of the chart in hand
---@field top number
local Canvas = {}
Canvas.__index = Canvas

---@param format string
function Canvas:say(format, ...)
  self.lines[#self.lines + 1] = format:format(...)
end

---@param x number pixels from the chart's left
---@param y number pixels from its top
---@return string
function Canvas:at(x, y)
  local across, up = (self.left + x) / self.width, 1 - (self.top + y) / self.height
  return ("screen %.5f, screen %.5f"):format(across, up)
end

---@param words string
---@param x number
---@param y number
---@param style? string
function Canvas:label(words, x, y, style)
  self:say("set label %s at %s %s", escape.gnuplot(words), self:at(x, y), style or "")
end

---Cuts out the middle, as names tend to differ at their ends.
---@param words string
---@param pixels number
---@return string
local function shorten(words, pixels)
  words = text.printable(words)
  local room = math.floor(pixels / CHARACTER)
  if text.width(words) <= room then
    return words
  end
  local head, tail = utf8.offset(words, room // 2), utf8.offset(words, -(room // 2))
  return words:sub(1, head - 1) .. "…" .. words:sub(tail)
end

---@param number integer a series' colour
---@return string # such as "#0072b2"
function gnuplot.colour(number)
  if number == 0 then
    return COLOURS[0]
  end
  return COLOURS[(number - 1) % #COLOURS + 1]
end

---@param line { colour: integer, dash: integer }
---@return string
local function stroke(line)
  local pattern, dash = DASHES[(line.dash - 1) % #DASHES + 1], "solid"
  if pattern[1] then
    dash = ("(%s)"):format(text.join(pattern, ","))
  end
  return ("lc rgb '%s' lw 2 dt %s"):format(gnuplot.colour(line.colour), dash)
end

---Draws a legend's sample of a line. gnuplot's SVG has no dashed arrows, so each dash is an arrow.
---@param line { colour: integer, dash: integer }
---@param x number
---@param y number
function Canvas:key(line, x, y)
  local pattern, done, turn = DASHES[(line.dash - 1) % #DASHES + 1], 0, 0
  local solid = stroke { colour = line.colour, dash = 1 }
  while done < KEY_LENGTH do
    local reach =
      math.min(done + (pattern[turn % math.max(#pattern, 1) + 1] or KEY_LENGTH), KEY_LENGTH)
    if turn % 2 == 0 then
      local from, to = self:at(x + done, y), self:at(x + reach, y)
      self:say("set arrow from %s to %s nohead %s", from, to, solid)
    end
    done, turn = reach, turn + 1
  end
end

---@param line { colour: integer }
---@return string
local function marker(line)
  return ("pt %d ps 0.8"):format(MARKERS[(line.colour - 1) % #MARKERS + 1])
end

---Sets a legend's entries like words in a paragraph.
---@param chart hmem.Chart
---@param width number
---@return { x: number, y: number, label: string }[] places
---@return number height
local function flow_legend(chart, width)
  local places, x, y = {}, 12, 0
  for i, entry in ipairs(chart.legend) do
    local label = shorten(entry.label, width - 60)
    local size = 48 + CHARACTER * text.width(label)
    if i > 1 and (x + size > width + 10 or entry.style ~= chart.legend[i - 1].style) then
      x, y = 12, y + LINE
    end
    places[i], x = { x = x, y = y, label = label }, x + size
  end
  if not places[1] then
    return places, 0
  end
  return places, y + LINE + 4
end

---@param chart hmem.Chart
---@param width number
---@return string[] # its subtitles, broken into lines that fit
local function subtitle_lines(chart, width)
  local lines, room = {}, width - 24
  for _, subtitle in ipairs(chart.subtitles) do
    for line in text.wrap(text.printable(subtitle), math.floor(room / CHARACTER)):gmatch "[^\n]+" do
      table.insert(lines, shorten(line, room))
    end
  end
  return lines
end

---@param chart hmem.Chart
---@param width number
---@return number top of the plotted area
---@return number bottom
local function extent(chart, width)
  local top = HEADING + LINE * #subtitle_lines(chart, width)
  if chart.x then
    return top, top + PLOT_HEIGHT
  end
  return top, top + BAR * (#chart.series + 0.4)
end

---A horizontal scale that labels every tick, or every second or third, so that no two labels meet.
---@param scale hmem.Scale
---@param pixels number its length
---@return hmem.Scale
local function uncrowded(scale, pixels)
  local function place(tick)
    if scale.log then
      return pixels * math.log(tick.at / scale.low, scale.high / scale.low)
    end
    return pixels * (tick.at - scale.low) / (scale.high - scale.low)
  end
  local function fits(stride)
    for i = 1 + stride, #scale.ticks, stride do
      local one, other = scale.ticks[i - stride], scale.ticks[i]
      local characters = (text.width(one.label) + text.width(other.label)) / 2 + 1
      if place(other) - place(one) < DIGIT * characters then
        return false
      end
    end
    return true
  end
  local stride, ticks = 1, {}
  while not fits(stride) do
    stride = stride + 1
  end
  for i, tick in ipairs(scale.ticks) do
    ticks[i] = tick
    if (i - 1) % stride ~= 0 then
      ticks[i] = { at = tick.at, label = "" }
    end
  end
  return lists.merged(scale, { ticks = ticks })
end

---@param name "x"|"y"
---@param scale hmem.Scale
function Canvas:axis(name, scale)
  local ticks = {}
  for i, tick in ipairs(scale.ticks) do -- a tick's label is a format
    ticks[i] = ("%s %.17g"):format(escape.gnuplot((tick.label:gsub("%%", "%%%%"))), tick.at)
  end
  self:say("set %srange [%.17g:%.17g]", name, scale.low, scale.high)
  self:say("%s logscale %s", scale.log and "set" or "unset", name)
  self:say("set %stics scale 0 nomirror (%s)", name, table.concat(ticks, ", "))
end

---@param chart hmem.Chart
---@param width number
---@return number left
---@return number right
---@return string[] plots
function Canvas:lines_of(chart, width)
  local plots, longest = {}, text.max_width(lists.map(chart.y.ticks, "label"))
  -- The last tick's label is centred on it, and so reaches past the plotted area.
  local left, right = 42 + CHARACTER * longest, width - 26
  self:axis("x", uncrowded(chart.x, right - left))
  self:axis("y", chart.y)
  self:say "set grid xtics ytics back lt 1 lc rgb '#e4e4e4'"
  for i, series in ipairs(chart.series) do
    self:say("$d%d << END", i)
    for _, point in ipairs(series.points) do
      self:say("%.17g %.9g %.9g %.9g", point.x, point.y, point.low, point.high)
    end
    self:say "END"
    if series.style ~= "points" then
      plots[#plots + 1] = ("$d%d using 1:2 with lines %s"):format(i, stroke(series))
    end
    if series.style ~= "line" then
      local solid = stroke({ colour = series.colour, dash = 1 }):gsub("lw 2", "lw 1")
      plots[#plots + 1] = ("$d%d with yerrorbars %s %s"):format(i, solid, marker(series))
    end
  end
  return left, right, plots
end

---Bars, or dots on a logarithmic axis, where a bar's length would mean nothing.
---@param chart hmem.Chart
---@param width number
---@return number left
---@return number right
---@return string[] plots
function Canvas:bars_of(chart, width)
  local plots, ticks, longest, widest = {}, {}, 0, 0
  for i, series in ipairs(chart.series) do
    local point, shown = series.points[1], chart.y.show(series.points[1].y)
    ticks[i] = { at = i, label = shorten(point.label, width * 0.45) }
    longest = math.max(longest, text.width(ticks[i].label))
    widest = math.max(widest, text.width(shown))
    self:say("$d%d << END\n%.9g %d %.9g %.9g\nEND", i, point.y, i, point.low, point.high)
    self:say("set label %s at graph 1.02, first %d", escape.gnuplot(shown), i)
    local shape = "using 1:2:(0):1:($2-0.34):($2+0.34) with boxxyerror fill solid noborder"
    if chart.y.log then
      shape = "using 1:2 with points pt 7 ps 1.2"
    end
    plots[#plots + 1] = ("$d%d %s lc rgb '%s'"):format(i, shape, gnuplot.colour(series.colour))
    plots[#plots + 1] = ("$d%d with xerrorbars lc rgb '%s' ps 0"):format(i, COLOURS[0])
  end
  local left, right = 22 + CHARACTER * longest, width - 22 - CHARACTER * widest
  self:axis("x", uncrowded(chart.y, right - left))
  self:axis("y", { title = "", low = #ticks + 0.7, high = 0.3, log = false, ticks = ticks })
  self:say("set grid xtics %sytics back lt 1 lc rgb '#e4e4e4'", chart.y.log and "" or "no")
  return left, right, plots
end

---@param chart hmem.Chart
---@param width number
function Canvas:chart(chart, width)
  local draw = chart.x and self.lines_of or self.bars_of
  local left, right, plots = draw(self, chart, width)
  local top, bottom = extent(chart, width)
  self:label(shorten(chart.title, width * 0.88), 12, 18, "font 'Helvetica:Bold,14'")
  for i, subtitle in ipairs(subtitle_lines(chart, width)) do
    self:label(subtitle, 12, 18 + LINE * i, QUIET)
  end
  self:label(shorten((chart.x or chart.y).title, width), (left + right) / 2, bottom + 36, "center")
  if chart.x then
    self:label(chart.y.title, 16, (top + bottom) / 2, "center rotate by 90")
  end
  for i, place in ipairs((flow_legend(chart, width))) do
    local entry, y = chart.legend[i], bottom + FOOT + 10 + place.y
    if entry.style ~= "points" then
      self:key(entry, place.x, y)
    end
    if entry.style ~= "line" then
      local point = ("point %s lc rgb '%s'"):format(marker(entry), gnuplot.colour(entry.colour))
      self:label("", place.x + 14, y, point)
    end
    self:label(place.label, place.x + 34, y)
  end
  local x1, y1 = self:at(left, top):match "(.*), (.*)"
  local x2, y2 = self:at(right, bottom):match "(.*), (.*)"
  self:say("set margins at %s, at %s, at %s, at %s", x1, x2, y2, y1)
  self:say("plot %s", table.concat(plots, ", "))
end

---@param charts hmem.Chart[]
---@param format string
---@param width number of each chart
---@param caption? string
---@return string
local function script(charts, format, width, caption)
  local across, tops = charts[3] and 2 or 1, { 0 }
  for i, chart in ipairs(charts) do
    local row = (i - 1) // across + 1
    local height = select(2, extent(chart, width)) + FOOT + select(2, flow_legend(chart, width))
    tops[row + 1] = math.max(tops[row + 1] or 0, tops[row] + math.ceil(height) + 6)
  end
  local height = tops[#tops]
  if caption then
    height = height + LINE + 4
  end
  local canvas = setmetatable({ lines = {}, width = across * width, height = height }, Canvas)
  canvas:say "set encoding utf8"
  canvas:say(
    "set terminal %s noenhanced background '#ffffff'",
    TERMINALS[format](canvas.width, canvas.height)
  )
  canvas:say "unset key; set border 3 lc rgb '#888888'; set tics textcolor rgb '#333333'"
  -- gnuplot puts a white disc behind each marker, which hides its shape on a dark page. Some
  -- versions take a size of 0 for the default.
  canvas:say "set pointintervalbox 0.01; set errorbars 0.6; set multiplot"
  for i, chart in ipairs(charts) do
    canvas.left, canvas.top = (i - 1) % across * width, tops[(i - 1) // across + 1]
    canvas:say "unset label; unset arrow; unset logscale"
    if i == 1 and caption then
      canvas:label(caption, 12, height - LINE / 2 - 4, QUIET)
    end
    canvas:chart(chart, width)
  end
  canvas:say "unset multiplot\n"
  return table.concat(canvas.lines, "\n")
end

---@return boolean
function gnuplot.is_installed()
  local pipe <close> = assert(io.popen "gnuplot --version 2>/dev/null")
  return pipe:read("a"):match "^gnuplot" ~= nil
end

gnuplot.MISSING =
  "plots need gnuplot, which is not on the PATH (on Debian: apt install gnuplot-nox)"

---@param path string
---@return string format
function gnuplot.format_of(path)
  local format = path:lower():match "%.(%a+)$"
  if path == "-" then
    return "svg"
  elseif not TERMINALS[format] then
    errors.input("cannot plot to %s: the name must end in .svg, .png or .pdf", path)
  end
  return format
end

---@param commands string
---@return string output
local function run(commands)
  local input <close> = files.temporary()
  local log <close> = files.temporary()
  files.replace(input.path, commands)
  local command = "gnuplot --default-settings %s 2>%s </dev/null"
  local pipe =
    assert(io.popen(command:format(text.shell_quote(input.path), text.shell_quote(log.path))))
  local picture = pipe:read "a"
  if not pipe:close() then
    errors.runtime("gnuplot failed: %s", text.trim(files.read_text(log.path, 1 << 24)):sub(-300))
  end
  return picture
end

---@param svg string
---@return string
local function with_dark_style(svg)
  return (svg:gsub("</desc>", "%0" .. DARK_STYLE, 1))
end

---One picture of all the charts.
---@param charts hmem.Chart[]
---@param format string
---@param width integer of each chart, in pixels
---@param caption? string
---@return string
function gnuplot.draw(charts, format, width, caption)
  local picture = run(script(charts, format, width, caption))
  if format == "svg" then
    return with_dark_style(picture)
  end
  return picture
end

---An SVG picture of each chart. One gnuplot draws them all, as it takes longer to start than to draw.
---@param charts hmem.Chart[]
---@param width integer
---@return string[]
function gnuplot.draw_each(charts, width)
  local scripts, pictures = {}, {}
  for i, chart in ipairs(charts) do
    scripts[i] = script({ chart }, "svg", width)
  end
  for svg in run(table.concat(scripts, "reset\n")):gmatch "<%?xml.-</svg>" do
    table.insert(pictures, with_dark_style(svg))
  end
  return pictures
end

return gnuplot
