-- hmem report FILE...
local errors = require "hmem.base.errors"
local merge = require "hmem.results.merge"
local options = require "hmem.cli.options"
local output = require "hmem.output"
local result_files = require "hmem.results.files"
local results = require "hmem.results"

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
end

---@param arguments table
---@return integer status
function report.main(arguments)
  local documents, paths = result_files.read(arguments.FILE)
  local outputs = output.open(arguments, paths)
  local by_default = not outputs.wanted[1]
  if by_default then
    outputs = output.open({ html = DEFAULT_PAGE }, paths)
  end
  local merged = merge(documents, paths)
  if results.is_empty(merged) then
    errors.input "these files hold no case"
  elseif next(outputs:write(merged)) then
    return 1
  elseif by_default then
    print("wrote " .. DEFAULT_PAGE)
  end
  return 0
end

return report
