-- What `hmem SCENARIO --help` prints.
local columns = require "hmem.output.columns"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"

local WIDTH = 100

---@param entries string[][] a name and its explanation each
---@return string
local function definitions(entries)
  local width, lines = 0, {}
  for _, entry in ipairs(entries) do
    width = math.max(width, text.width(entry[1]))
  end
  for i, entry in ipairs(entries) do
    local line = ("  %s  %s"):format(text.pad(entry[1], width), entry[2])
    lines[i] = text.wrap(text.printable(line), WIDTH, (" "):rep(width + 4))
  end
  return table.concat(lines, "\n")
end

---@param scenario hmem.Description
---@return string
return function(scenario)
  local axes, settings = {}, {}
  for i, axis in ipairs(scenario.axes) do
    local parts, others = { axis.default and text.join(axis.default, ",") }, {}
    for _, choice in ipairs(axis.choices or {}) do
      others[#others + 1] = not lists.find(axis.default or {}, choice) and tostring(choice) or nil
    end
    parts[#parts + 1] = axis.cpu and "on a CPU " .. text.join(axis.cpu, ",")
    parts[#parts + 1] = others[1] and (axis.default and "also " or "any of ") .. text.join(others)
    parts[#parts + 1] = axis.help
    axes[i] = { axis.name, parts[1] and table.concat(parts, "; ") or "chosen for the device" }
  end
  for i, option in ipairs(scenario.options) do
    settings[i] = { option.name, option.help }
  end
  local legend = columns.ratio_legend(scenario)
  local blocks = {
    text.wrap(
      text.printable(scenario.name .. (scenario.summary and ": " .. scenario.summary or "")),
      WIDTH
    ),
  }
  blocks[#blocks + 1] = axes[1]
    and "Axes (-a NAME=VALUES), with their defaults:\n" .. definitions(axes)
  blocks[#blocks + 1] = settings[1] and "Options (--set NAME=VALUE):\n" .. definitions(settings)
  blocks[#blocks + 1] = (legend and "The " .. text.printable(legend) .. ". " or "")
    .. "`hmem --help` has the common options."
  return table.concat(blocks, "\n\n") .. "\n"
end
