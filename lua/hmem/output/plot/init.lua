-- The --plot and --roofline formats.
local charts = require "hmem.output.plot.charts"
local errors = require "hmem.base.errors"
local gnuplot = require "hmem.output.plot.gnuplot"
local merge = require "hmem.results.merge"
local results = require "hmem.results"
local roofline = require "hmem.output.plot.roofline"

local plot = {}

plot.MAX_CHARTS = 24
plot.CAPTION = "Each mark is a median; its whiskers span the middle half of the samples."

---@param path string
function plot.check(path)
  gnuplot.format_of(path)
  if not gnuplot.is_installed() then
    errors.input(gnuplot.MISSING)
  end
end

---@param list hmem.Chart[]
---@param path string
---@return string
local function draw(list, path)
  return gnuplot.draw(list, gnuplot.format_of(path), list[3] and 520 or 640, plot.CAPTION)
end

---@param document hmem.Results
---@param path string
---@return string
function plot.render(document, path)
  local merged, list = merge { document }, {}
  for _, scenario in ipairs(merged.context.scenarios) do
    local rows = results.select(merged.benchmarks, scenario.name)
    local own, complete = charts.of(scenario, rows, plot.MAX_CHARTS - #list, merged.context.devices)
    table.move(own, 1, #own, #list + 1, list)
    if not complete then
      io.stderr:write(("hmem: %s shows only the first %d charts\n"):format(path, #list))
      break
    end
  end
  if not list[1] then
    errors.runtime("there is nothing to plot in %s: no case was measured", path)
  end
  return draw(list, path)
end

---@param document hmem.Results
---@param path string
---@return string
function plot.render_roofline(document, path)
  local list = roofline.charts(merge { document })
  if not list[1] then
    errors.runtime(
      "there is no roofline for %s: it needs rows that declare both `bytes` and `flops`, and their "
        .. "device's peaks, which a run with --roofline or `hmem peaks --json FILE` records",
      path
    )
  end
  return draw(list, path)
end

return plot
