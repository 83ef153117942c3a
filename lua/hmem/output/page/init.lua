-- One self-contained page: findings, plots, tables and machines, in that order.
local charts = require "hmem.output.plot.charts"
local devices = require "hmem.results.devices"
local escape = require("hmem.base.escape").html
local findings = require "hmem.results.findings"
local frame = require "hmem.output.page.frame"
local gnuplot = require "hmem.output.plot.gnuplot"
local key = require "hmem.output.key"
local leaderboard = require "hmem.output.leaderboard"
local merge = require "hmem.results.merge"
local plot = require "hmem.output.plot"
local render_search = require "hmem.output.page.search"
local results = require "hmem.results"
local roofline = require "hmem.output.plot.roofline"
local tables = require "hmem.output.page.tables"
local text = require "hmem.base.text"

-- Narrow enough for a phone to show its text at nearly full size.
local CHART_WIDTH = 390

---@class hmem.Page
---@field document hmem.Results
---@field parts string[]
---@field colours table<string, string> by device; empty if there is only one
local Page = {}
Page.__index = Page

---Adds markup. The values are text, and are escaped.
---@param markup string
function Page:add(markup, ...)
  local values = { ... }
  for i = 1, select("#", ...) do
    values[i] = escape(values[i])
  end
  self.parts[#self.parts + 1] = markup:format(table.unpack(values))
end

---@param markup string already escaped
function Page:raw(markup)
  self.parts[#self.parts + 1] = markup
end

---@param list { device: string }[]
---@return { key: string, [integer]: table }[]
local function by_device(list)
  return results.group(list, function(item)
    return item.device
  end)
end

function Page:advice()
  local groups = by_device(self.document.advice or {})
  if groups[1] then
    self:raw '<p class="quiet">Ratios are of times, so lower is faster; intervals are 99%.</p>'
  end
  if groups[2] then
    self:raw(tables.advice_side_by_side(self.document.advice, groups, self.colours))
  end
  for _, group in ipairs(groups) do
    self:add(self.document.context.devices[2] and "<h3>Advice for %s</h3>" or "", group.key)
    self:raw '<dl class="advice">'
    for _, advice in ipairs(group) do
      self:add("<div><dt>%s</dt>", advice.question)
      self:add('<dd class="choice">%s', advice.choice or "no advice")
      self:raw(advice.basis == "ease" and '<span class="unclear">for ease</span>' or "")
      self:add("</dd><dd>%s</dd>", advice.text)
      self:add("<dd><code>%s</code></dd></div>", advice.command or "")
    end
    self:raw "</dl>"
  end
end

---@param scenario hmem.Description
function Page:scenario_findings(scenario)
  local document = self.document
  local rows = results.select(document.benchmarks, scenario.name)
  local comparison = devices.compare(document.context.devices, rows)
  local function item(class, device, sentence)
    if sentence then
      local named = self.colours[device]
        and ("<b>%s:</b> "):format(tables.device(device, self.colours))
      self:raw(('<li class="%s">%s%s</li>'):format(class, named or "", escape(sentence)))
    end
  end
  self:add('<h3>%s</h3><p class="quiet">%s</p><ul>', scenario.name, scenario.summary or "")
  for _, group in ipairs(by_device(results.select(document.failed, scenario.name))) do
    local sentence = ("%d failed; the first is %s: %s"):format(
      #group,
      group[1].name,
      group[1].reason
    )
    item("failed", group.key, sentence)
  end
  for _, sentence in ipairs(devices.sentences(comparison, scenario)) do
    item("finding", nil, sentence)
  end
  for _, group in ipairs(by_device(rows)) do
    local own, unverified = results.select(document.findings, scenario.name, group.key), 0
    for _, finding in ipairs(own) do
      item("finding", group.key, finding.text)
    end
    -- A file that another tool trimmed, or that a shard wrote, may have rows and no findings.
    for _, sentence in ipairs(own[1] and {} or findings.summary(group)) do
      item("finding", group.key, sentence)
    end
    for _, row in ipairs(group) do
      unverified = unverified + (row.verified and 0 or 1)
    end
    item("unclear", group.key, unverified > 0 and unverified .. " unverified; their notes say why.")
  end
  local searches = results.select(document.problems or {}, scenario.name)
  for _, search in ipairs(searches) do
    local sentence = ("%s. %s"):format(leaderboard.title(search.key), leaderboard.verdict(search))
    item(search.finalists[1] and "finding" or "failed", search.device, sentence)
  end
  item("quiet", nil, not rows[1] and not searches[1] and "No case was measured.")
  self:raw "</ul>"
end

function Page:findings()
  self:advice()
  for _, scenario in ipairs(self.document.context.scenarios) do
    local function has(list)
      return results.select(self.document[list] or {}, scenario.name)[1]
    end
    -- Advice rests on a corner of a scenario, which says nothing more by itself.
    if not has "advice" or has "findings" or has "failed" then
      self:scenario_findings(scenario)
    end
  end
end

---A picture in an <img> can neither run scripts nor clash with another's ids.
---@param list hmem.Chart[]
function Page:charts(list)
  for _, chart in ipairs(list) do
    local svg = gnuplot.draw({ chart }, "svg", CHART_WIDTH):gsub("%s+", " ")
    self:add('<img alt="%s: %s"', chart.title, chart.y.title)
    self:raw(' src="data:image/svg+xml,' .. svg:gsub('[%%#"&]', function(character)
      return ("%%%02X"):format(character:byte())
    end) .. '">')
  end
end

function Page:plots()
  if not self.document.benchmarks[1] then
    return self:raw '<p class="quiet">There are no rows to draw.</p>'
  elseif not gnuplot.is_installed() then
    io.stderr:write("hmem: the page has no plots: ", gnuplot.MISSING, "\n")
    return self:add('<p class="quiet">There are none: %s.</p>', gnuplot.MISSING)
  end
  self:add('<p class="quiet">%s</p><div class="plots">', plot.CAPTION)
  for _, scenario in ipairs(self.document.context.scenarios) do
    local rows = results.select(self.document.benchmarks, scenario.name)
    local list, complete = charts.of(scenario, rows, plot.MAX_CHARTS, self.document.context.devices)
    self:charts(list)
    self:add(complete and "" or "<p>The other rows of %s are in its table.</p>", scenario.name)
  end
  self:charts(roofline.charts(self.document))
  self:raw "</div>"
end

---@param scenario hmem.Description
---@param device string
function Page:device_tables(scenario, device)
  local rows = results.select(self.document.benchmarks, scenario.name, device)
  local parts = { rows[1] and tables.rows(scenario, rows) }
  for _, search in ipairs(results.select(self.document.problems or {}, scenario.name, device)) do
    parts[#parts + 1] = render_search(search)
  end
  for _, outcome in ipairs { "failed", "skipped" } do
    local cases = results.select(self.document[outcome], scenario.name, device)
    local details = "<details%s><summary>%d %s</summary>%s</details>"
    parts[#parts + 1] = cases[1]
      and details:format(
        outcome == "failed" and " open" or "",
        #cases,
        outcome,
        tables.unmeasured(cases)
      )
  end
  if parts[1] and self.colours[device] then
    self:raw(("<h4>%s</h4>"):format(tables.device(device, self.colours)))
  end
  self:raw(table.concat(parts, "\n"))
end

---@param scenario hmem.Description
function Page:tables(scenario)
  local document = self.document
  local rows = results.select(document.benchmarks, scenario.name)
  local comparison = devices.compare(document.context.devices, rows)
  self:add("<h3>%s</h3>", scenario.name)
  if comparison.devices[2] then
    self:raw(tables.devices_side_by_side(scenario, comparison, self.colours))
  end
  for _, facts in ipairs(document.context.devices) do
    self:device_tables(scenario, facts.name)
  end
end

function Page:key()
  self:raw '<dl class="key">'
  for _, entry in ipairs(key) do
    self:add("<dt>%s</dt><dd>%s</dd>", entry.term, entry.meaning)
  end
  self:raw "</dl>"
end

function Page:all_tables()
  self:key()
  for _, scenario in ipairs(self.document.context.scenarios) do
    self:tables(scenario)
  end
end

function Page:machines()
  self:raw '<div class="machines">'
  for _, facts in ipairs(self.document.context.devices) do
    self:raw(("<div><h3>%s</h3><dl>"):format(tables.device(facts.name, self.colours)))
    for _, fact in ipairs(tables.facts(facts)) do
      self:add("<dt>%s</dt><dd>%s</dd>", fact[1], fact[2])
    end
    self:raw "</dl></div>"
  end
  self:raw "</div><h3>Runs</h3><ul>"
  for _, run in ipairs(self.document.context.runs) do
    local item = "<li>%s, %s: <code>%s</code></li>"
    self:add(item, run.date or "undated", run.host_name or "unknown host", run.command or "")
  end
  self:raw "</ul>"
end

---@param name string
---@param body fun(page: hmem.Page)
---@return { name: string, markup: string }
function Page:section(name, body)
  self.parts = {}
  body(self)
  return { name = name, markup = table.concat(self.parts, "\n") }
end

---@param document hmem.Results
---@return string
return function(document)
  document = merge { document }
  local context, names = document.context, {}
  for i, scenario in ipairs(context.scenarios) do
    names[i] = scenario.name
  end
  local page = setmetatable({ document = document, parts = {}, colours = {} }, Page)
  for i, facts in ipairs(context.devices[2] and context.devices or {}) do
    page.colours[facts.name] = gnuplot.colour(i)
  end
  local subject = document.advice and "Advice"
    or names[4] and #names .. " scenarios"
    or text.join(names)
  local where = #context.devices == 1 and context.devices[1].name or #context.devices .. " devices"
  local summary = ("%s%d measured, %d skipped, %d failed · hmem %s"):format(
    document.problems and #document.problems .. " searched, " or "",
    #document.benchmarks,
    #document.skipped,
    #document.failed,
    context.hmem_version or ""
  )
  return frame.render(("%s on %s"):format(subject, where), summary, {
    page:section("Findings", Page.findings),
    page:section("Plots", Page.plots),
    page:section("Tables", Page.all_tables),
    page:section("Machines", Page.machines),
  })
end
