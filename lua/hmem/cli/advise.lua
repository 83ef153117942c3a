-- hmem advise
local Progress = require "hmem.output.progress"
local advice_view = require "hmem.output.advice"
local advise = require "hmem.advise"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local options = require "hmem.cli.options"
local output = require "hmem.output"
local results = require "hmem.results"
local text = require "hmem.base.text"

local command = { summary = "measure this device briefly, and say what to use for what" }

---@param parser table
function command.configure(parser)
  options.device(parser)
  parser:option("--only", "run only these scenarios of the battery"):argname "A,B"
  parser:flag("-q --quiet", "print no advice and no progress")
  options.outputs(parser, { "json", "html" })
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
        advice_view.print(outputs.screen, record.device, record.results)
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
