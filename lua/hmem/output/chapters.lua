-- A result document sorted by scenario and then by device, which is how every report goes through it.
local device_comparison = require "hmem.output.device_comparison"
local devices = require "hmem.results.devices"
local gnuplot = require "hmem.output.plot.gnuplot"
local lists = require "hmem.base.lists"
local results = require "hmem.results"

---What one device has of one scenario. Each list is named as in the document.
---@class hmem.DevicePart
---@field facts hmem.DeviceFacts
---@field benchmarks hmem.Row[]
---@field skipped hmem.Unmeasured[]
---@field failed hmem.Unmeasured[]
---@field findings { text: string }[]
---@field advice hmem.Advice[]
---@field problems hmem.Search[]

---@class hmem.Chapter
---@field scenario hmem.Description
---@field parts hmem.DevicePart[]
---@field rows hmem.Row[] of all devices
---@field drawn hmem.Row[] those of the devices that have a colour
---@field comparison hmem.DeviceComparison
---@field palette hmem.DeviceFacts[] each has the colour of its place here
---@field colours table<string, string> by the device's name; empty if the document has one device

---@param chapter hmem.Chapter
---@param all hmem.DeviceFacts[]
local function choose_colours(chapter, all)
  -- While there are enough colours, a device has the same one in every chapter.
  chapter.palette, chapter.colours = all, {}
  if #all > device_comparison.MOST_SHOWN then
    chapter.palette = device_comparison.shown(chapter.comparison)
  end
  chapter.drawn = chapter.rows
  if all[2] then
    for place, facts in ipairs(chapter.palette) do
      chapter.colours[facts.name] = gnuplot.colour(place)
    end
    chapter.drawn = lists.filter(chapter.rows, function(row)
      return chapter.colours[row.device]
    end)
  end
end

---@param document hmem.Results merged, so that each device has a name of its own
---@return hmem.Chapter[]
return function(document)
  local all, places = document.context.devices, {}
  for place, facts in ipairs(all) do
    places[facts.name] = place
  end
  local chapters, by_name, parts = {}, {}, {}
  for i, scenario in ipairs(document.context.scenarios) do
    chapters[i] = { scenario = scenario, parts = {}, rows = {} }
    by_name[scenario.name], parts[chapters[i]] = chapters[i], {}
  end
  local function part_of(chapter, place)
    if not parts[chapter][place] then
      local part = {}
      for _, list in ipairs(results.ALL_LISTS) do
        part[list] = {}
      end
      part.facts = all[place]
      parts[chapter][place] = part
      table.insert(chapter.parts, part)
    end
    return parts[chapter][place]
  end
  for _, list in ipairs(results.ALL_LISTS) do
    for _, item in ipairs(document[list] or {}) do
      local chapter, place = by_name[item.scenario], places[item.device]
      if chapter and place then
        table.insert(part_of(chapter, place)[list], item)
      end
    end
  end
  for _, row in ipairs(document.benchmarks) do
    table.insert(by_name[row.scenario].rows, row)
  end
  for _, chapter in ipairs(chapters) do
    table.sort(chapter.parts, function(a, b)
      return places[a.facts.name] < places[b.facts.name]
    end)
    chapter.comparison = devices.compare(all, chapter.rows)
    choose_colours(chapter, all)
  end
  return chapters
end
