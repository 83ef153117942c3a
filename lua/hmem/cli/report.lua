-- hmem report FILE...
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local is_report = require("hmem.output.report").is_page
local leaderboard = require "hmem.output.leaderboard"
local lists = require "hmem.base.lists"
local options = require "hmem.cli.options"
local output = require "hmem.output"
local result_files = require "hmem.results.files"
local shards = require "hmem.results.shards"
local text = require "hmem.base.text"
local winners = require "hmem.tune.winners"

local report = { summary = "merge result files into one page, plot or table" }

local DEFAULT_PAGE = "report.html"

---@param parser table
function report.configure(parser)
  parser:argument("FILE", "result files, or directories of them"):args "+"
  parser
    :option("-o", ("the same as --html; with no output named, %s"):format(DEFAULT_PAGE))
    :argname("F")
    :target "html"
  options.outputs(parser, { "html", "plot", "roofline", "json", "csv", "md" })
  parser
    :option("--tuning", "save the winners of the files' searches in this tuning file")
    :argname "F"
end

---@param document hmem.Results merged
local function warn_of_missing_shards(document)
  local names = lists.map(lists.filter(document.context.runs, "shard"), "shard")
  local missing = shards.missing(names)
  if missing then
    errors.warn("%s, so the report is not whole", missing)
  end
end

---Nobody named this file, so it may be the user's own.
---@param inputs string[]
---@return hmem.Outputs
local function open_default_page(inputs)
  if core.file_kind(DEFAULT_PAGE) and not is_report(DEFAULT_PAGE) then
    errors.input("%s exists, and is not a report of hmem's; name the page with -o F", DEFAULT_PAGE)
  end
  return output.open({ html = DEFAULT_PAGE }, inputs)
end

---@param arguments table
---@return integer status
function report.main(arguments)
  local paths = result_files.list(arguments.FILE)
  local inputs = lists.append({ arguments.tuning }, paths)
  local outputs = output.open(arguments, inputs)
  local by_default = not outputs.wanted[1] and not arguments.tuning
  if by_default then
    outputs = open_default_page(inputs)
  elseif arguments.tuning then
    files.check_writable(arguments.tuning)
  end
  local merged, status = result_files.merge(paths), 0
  warn_of_missing_shards(merged)
  if merged.problems and not outputs.takes_stdout then
    for _, search in ipairs(merged.problems) do
      print(text.printable(("%s, on %s"):format(leaderboard.title(search.key), search.device)))
      print(leaderboard.for_terminal(search))
    end
  end
  if arguments.tuning and not winners.save_all(arguments.tuning, merged.problems) then
    status = 1
  end
  if next(outputs:write(merged)) then
    return 1
  elseif by_default then
    print("wrote " .. DEFAULT_PAGE)
  end
  return status
end

return report
