-- hmem compare OLD NEW
local compare = require "hmem.results.compare"
local comparison = require "hmem.output.comparison"
local errors = require "hmem.base.errors"
local json = require "hmem.base.json"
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
    render = function(judgement)
      return json.encode(judgement, true) .. "\n"
    end,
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
  parser
    :option("--old", "several files in place of OLD")
    :argname("F")
    :args("+")
    :action("concat")
    :count "*"
  parser
    :option("--new", "several files in place of NEW")
    :argname("F")
    :args("+")
    :action("concat")
    :count "*"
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
  local old_names = arguments.old[1] and arguments.old or { (table.remove(operands, 1)) }
  local new_names = arguments.new[1] and arguments.new or { (table.remove(operands, 1)) }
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
    local file = outputs.takes_stdout and io.stderr or io.stdout
    terminal.print(file, comparison.conclusion_last(judgement))
  end
  local problems = outputs:write(judgement)
  return judgement.passed and not next(problems) and 0 or 1
end

return command
