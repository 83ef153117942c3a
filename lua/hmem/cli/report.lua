-- hmem report FILE...
local TuningFile = require "hmem.run.tuning_file"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local leaderboard = require "hmem.output.leaderboard"
local lists = require "hmem.base.lists"
local merge = require "hmem.results.merge"
local options = require "hmem.cli.options"
local output = require "hmem.output"
local result_files = require "hmem.results.files"
local results = require "hmem.results"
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
  local names = {}
  for _, run in ipairs(document.context.runs) do
    names[#names + 1] = run.shard
  end
  local missing = shards.missing(names)
  if missing then
    io.stderr:write("hmem: ", missing, ", so the report is not whole\n")
  end
end

---@param path string
---@param searches? hmem.Search[]
---@return integer status
local function save_winners(path, searches)
  if not searches then
    errors.input "--tuning saves the winners of searches, and these files hold none"
  end
  local file, status = TuningFile.open(path, true), 0
  for _, search in ipairs(searches or {}) do
    if search.finalists[1] then
      winners.save(file, search)
    else
      status = 1
    end
  end
  return status
end

---@param arguments table
---@return integer status
function report.main(arguments)
  local paths = result_files.list(arguments.FILE)
  local documents = lists.map(paths, result_files.read)
  local kept = { arguments.tuning }
  table.move(paths, 1, #paths, #kept + 1, kept)
  local outputs = output.open(arguments, kept)
  local by_default = not outputs.wanted[1] and not arguments.tuning
  if by_default then
    outputs = output.open({ html = DEFAULT_PAGE }, kept)
  elseif arguments.tuning then
    files.check_writable(arguments.tuning)
  end
  local merged = merge(documents, paths)
  if results.is_empty(merged) then
    errors.input "these files hold no case"
  end
  warn_of_missing_shards(merged)
  for _, search in ipairs(not outputs.takes_stdout and merged.problems or {}) do
    print(text.printable(("%s, on %s"):format(leaderboard.title(search.key), search.device)))
    print(leaderboard.for_terminal(search))
  end
  local status = arguments.tuning and save_winners(arguments.tuning, merged.problems) or 0
  if next(outputs:write(merged)) then
    return 1
  elseif by_default then
    print("wrote " .. DEFAULT_PAGE)
  end
  return status
end

return report
