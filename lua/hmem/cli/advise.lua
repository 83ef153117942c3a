-- hmem advise
local Progress = require "hmem.output.progress"
local advise = require "hmem.advise"
local core = require "hmem.core"
local decide = require "hmem.advise.decide"
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local options = require "hmem.cli.options"
local output = require "hmem.output"
local results = require "hmem.results"
local terminal = require "hmem.output.terminal"
local text = require "hmem.base.text"

local command = { summary = "measure this device briefly, and say what to use for what" }

local WIDTH, INDENT = 100, "    "
local STYLES = { speed = "good", ease = "doubt", none = "quiet" }

---@param parser table
function command.configure(parser)
  options.device(parser)
  parser:option("--only", "run only these scenarios of the battery"):argname "A,B"
  parser:flag("-q --quiet", "print no advice and no progress")
  options.outputs(parser, { "json", "html" })
end

---Such as "buffer, for ease (measured equal)".
---@param advice hmem.Advice
---@param paint fun(style: string, words: string): string
---@return string
local function choice_of(advice, paint)
  local choice = paint(STYLES[advice.basis], advice.choice or "no advice")
  if advice.basis == "ease" then
    choice = choice .. ", for ease"
  end
  if advice.tie then
    choice = ("%s (%s)"):format(choice, decide.TIES[advice.tie])
  end
  return choice
end

---@param file file*
---@param facts hmem.DeviceFacts
---@param document hmem.Results
local function show(file, facts, document)
  local paint = terminal.painter(file)
  local function paragraph(words, indent)
    return text.wrap(indent .. text.printable(words), WIDTH, indent) .. "\n"
  end
  file:write(paragraph("Advice for " .. facts.name, ""))
  file:write(paint("quiet", "Ratios are of times, so lower is faster; intervals are 99%."), "\n\n")
  for _, advice in ipairs(document.advice) do
    file:write(paint("strong", advice.question .. ": "), choice_of(advice, paint), "\n")
    file:write(paragraph(advice.text, INDENT), paint("quiet", INDENT .. advice.command), "\n\n")
  end
  local by_reason = lists.group(document.skipped, "reason")
  for _, group in ipairs(by_reason) do
    file:write(paragraph("Skipped: " .. group.key, ""))
  end
end

---@param arguments table
---@param invocation hmem.Invocation
---@return integer status
function command.main(arguments, invocation)
  local outputs = output.open(arguments)
  local progress <close> = Progress.new(arguments.quiet)
  local document = advise {
    device = arguments.device,
    only = arguments.only,
    command = invocation.command_line,
    observe = function(record)
      if record.kind ~= "advice" then
        progress:add(record)
      elseif not arguments.quiet and record.results.advice[1] then
        progress:clear()
        show(outputs.takes_stdout and io.stderr or io.stdout, record.device, record.results)
      end
    end,
  }
  progress:clear()
  for _, case in ipairs(document.failed) do
    errors.warn("%s failed: %s", case.name, text.printable(case.reason))
  end
  local unwritten = not results.is_empty(document) and next(outputs:write(document))
  if core.cancelled() then
    return 130
  elseif document.failed[1] or unwritten then
    return 1
  end
  return 0
end

return command
