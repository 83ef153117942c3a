-- hmem compare OLD NEW
local compare = require "hmem.results.compare"
local comparison = require "hmem.output.comparison"
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local markdown = require "hmem.output.markdown"
local output = require "hmem.output"
local result_files = require "hmem.results.files"
local terminal = require "hmem.output.terminal"

local command = { summary = "compare two sets of results, and fail on a regression" }

local FORMATS = {
  {
    name = "json",
    help = "write the comparison as JSON; - is standard output",
    render = output.as_json,
  },
  {
    name = "md",
    help = "write it as Markdown",
    render = function(judgement)
      return markdown.render(comparison.conclusion_first(judgement))
    end,
  },
}

---@param parser table
function command.configure(parser)
  parser:argument("OLD", "a result file, or a directory of repeated runs"):args "?"
  parser:argument("NEW", "the same, after the change"):args "?"
  for _, side in ipairs { "old", "new" } do
    parser
      :option("--" .. side, "several files in place of " .. side:upper())
      :argname("F")
      :args("+")
      :action("concat")
      :count "*"
  end
  parser:option("--threshold", "the slowdown that is a regression (5%)"):argname "P"
  parser:flag("--subset", "allow NEW to lack rows that OLD has")
  parser:flag("--any-device", "allow NEW to come from another device")
  parser:flag("-q --quiet", "print no table")
  for _, format in ipairs(FORMATS) do
    parser:option("--" .. format.name, format.help):argname "F"
  end
end

---@param arguments table
---@return integer status
function command.main(arguments)
  local operands = { arguments.OLD, arguments.NEW }
  local old_names, new_names = arguments.old, arguments.new
  old_names[1] = old_names[1] or table.remove(operands, 1)
  new_names[1] = new_names[1] or table.remove(operands, 1)
  if operands[1] or not old_names[1] or not new_names[1] then
    errors.input "compare takes OLD NEW, or --old FILE... --new FILE..."
  end
  local old, new = result_files.list(old_names), result_files.list(new_names)
  local outputs = output.open(arguments, lists.concat(old, new), FORMATS)
  local judgement = compare(old, new, {
    threshold = arguments.threshold,
    subset = arguments.subset,
    any_device = arguments.any_device,
  })
  if not arguments.quiet then
    terminal.print(outputs.screen, comparison.conclusion_last(judgement))
  end
  if next(outputs:write(judgement)) or not judgement.passed then
    return 1
  end
  return 0
end

return command
