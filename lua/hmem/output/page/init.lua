-- One self-contained page: findings, plots, tables and machines, in that order.
local charts = require "hmem.output.plot.charts"
local columns = require "hmem.output.columns"
local escape = require("hmem.base.escape").html
local files = require "hmem.base.files"
local findings = require "hmem.output.page.summary"
local gnuplot = require "hmem.output.plot.gnuplot"
local merge = require "hmem.results.merge"
local paths = require "hmem.base.paths"
local plot = require "hmem.output.plot"
local results = require "hmem.results"
local roofline = require "hmem.output.plot.roofline"
local tables = require "hmem.output.page.tables"
local text = require "hmem.base.text"

local CHART_WIDTH = 480

---@class hmem.Page
---@field document hmem.Results
---@field parts string[]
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
    self:raw(tables.advice_side_by_side(self.document.advice, groups))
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
  local groups, devices = by_device(rows), {}
  local function item(class, device, sentence)
    if sentence then
      local named = document.context.devices[2] and device and "<b>%s:</b> " or "%.0s"
      self:add('<li class="%s">' .. named .. "%s</li>", class, device, sentence)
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
  for i, group in ipairs(groups) do
    devices[i] = group.key
  end
  item("finding", nil, findings.across_devices(rows, devices))
  for _, group in ipairs(groups) do
    local own, unverified = results.select(document.findings, scenario.name, group.key), 0
    for _, finding in ipairs(own) do
      item("finding", group.key, finding.text)
    end
    -- A scenario that speaks for itself knows best what its rows mean.
    if not own[1] then
      for _, sentence in ipairs(findings.against_baseline(scenario, group)) do
        item("finding", group.key, sentence)
      end
      item("finding", group.key, findings.best(scenario, group))
    end
    for _, row in ipairs(group) do
      unverified = unverified + (row.verified and 0 or 1)
    end
    item("unclear", group.key, unverified > 0 and unverified .. " unverified: nothing checks them.")
  end
  item("quiet", nil, not rows[1] and "No case was measured.")
  self:raw "</ul>"
end

function Page:findings()
  local document = self.document
  self:advice()
  for _, scenario in ipairs(document.context.scenarios) do
    local advised = results.select(document.advice or {}, scenario.name)[1]
    if not advised or results.select(document.failed, scenario.name)[1] then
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
  if not gnuplot.is_installed() then
    io.stderr:write("hmem: the page has no plots: ", gnuplot.MISSING, "\n")
    return self:add('<p class="quiet">There are none: %s.</p>', gnuplot.MISSING)
  end
  self:add('<p class="quiet">%s</p><div class="plots">', plot.CAPTION)
  for _, scenario in ipairs(self.document.context.scenarios) do
    local rows = results.select(self.document.benchmarks, scenario.name)
    local list, complete = charts.of(scenario, rows, plot.MAX_CHARTS)
    self:charts(list)
    self:add(complete and "" or "<p>The other rows of %s are in its table.</p>", scenario.name)
  end
  self:charts(roofline.charts(self.document))
  self:raw "</div>"
end

---@param scenario hmem.Description
function Page:tables(scenario)
  local document = self.document
  local rows, legend =
    results.select(document.benchmarks, scenario.name), columns.ratio_legend(scenario)
  local devices = by_device(rows)
  self:add("<h3>%s</h3>", scenario.name)
  if devices[2] then
    self:raw '<p class="quiet">Each device\'s time, and its ratio to the least.</p>'
    self:raw(tables.devices_side_by_side(scenario, rows, devices))
  end
  if rows[1] then
    self:add(legend and '<p class="quiet">The %s.</p>' or "", legend)
    self:raw(tables.rows(scenario, rows, devices[2] ~= nil))
  end
  for _, outcome in ipairs { "failed", "skipped" } do
    local cases = results.select(document[outcome], scenario.name)
    if cases[1] then
      local open = outcome == "failed" and " open" or ""
      self:add("<details%s><summary>%s %s</summary>", open, #cases, outcome)
      self:raw(tables.unmeasured(cases, document.context.devices[2] ~= nil) .. "</details>")
    end
  end
end

function Page:machines()
  self:raw '<div class="machines">'
  for _, facts in ipairs(self.document.context.devices) do
    self:add("<div><h3>%s</h3><dl>", facts.name)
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
---@param body fun(page: hmem.Page, scenario: hmem.Description)
---@param scenarios? hmem.Description[] the body is called for each, or else once
function Page:section(name, body, scenarios)
  self:add('<section id="%s"><h2>%s</h2>', name:lower(), name)
  for _, scenario in ipairs(scenarios or { {} }) do
    body(self, scenario)
  end
  self:raw "</section>"
end

---@param document hmem.Results
---@return string
return function(document)
  document = merge { document }
  local context, names = document.context, {}
  for i, scenario in ipairs(context.scenarios) do
    names[i] = scenario.name
  end
  local page = setmetatable({ document = document, parts = {} }, Page)
  page:section("Findings", Page.findings)
  page:section("Plots", Page.plots)
  page:section("Tables", Page.tables, context.scenarios)
  page:section("Machines", Page.machines)

  local subject = document.advice and "Advice"
    or names[4] and #names .. " scenarios"
    or text.join(names)
  local devices = context.devices
  local fields = {
    title = escape(
      ("%s on %s"):format(subject, #devices == 1 and devices[1].name or #devices .. " devices")
    ),
    summary = escape(
      ("%d measured, %d skipped, %d failed · hmem %s"):format(
        #document.benchmarks,
        #document.skipped,
        #document.failed,
        context.hmem_version or ""
      )
    ),
    body = table.concat(page.parts, "\n"),
  }
  local template = files.read_text(paths.library .. "/output/page/page.html", 1 << 20)
  return (template:gsub("{{(%a+)}}", fields))
end
