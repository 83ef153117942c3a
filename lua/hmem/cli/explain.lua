-- hmem explain: what limits a kernel, line by line.
local Progress = require "hmem.output.progress"
local errors = require "hmem.base.errors"
local explain = require "hmem.explain"
local html = require "hmem.output.html"
local lists = require "hmem.base.lists"
local options = require "hmem.cli.options"
local output = require "hmem.output"
local results = require "hmem.results"
local terminal = require "hmem.output.terminal"
local text = require "hmem.base.text"
local vendors = require "hmem.device.vendors"
local views = require "hmem.output.explanation"

local command = { summary = "say what limits a kernel, line by line" }

---@type hmem.Format[]
local FORMATS = {
  { name = "json", help = "", render = results.encode },
  {
    name = "html",
    help = "",
    render = function(document)
      return html.render(views.page(document))
    end,
  },
}

---@param parser table
function command.configure(parser)
  parser:argument("script", "a kernel scenario, as `hmem new` and `hmem capture` write")
  parser
    :option("--model", "the hardware whose rules apply; by default the device's own")
    :choices(lists.sorted_keys(vendors.MODELS))
    :argname "M"
  parser:flag("--counters", "also read an NVIDIA GPU's counters, with ncu")
  options.measuring(parser)
  options.outputs(parser, { "json", "html" })
end

---@param arguments table
---@param invocation hmem.Invocation
---@return integer status
function command.main(arguments, invocation)
  local outputs = output.open(arguments, { arguments.script, arguments.tuning }, FORMATS)
  local progress <close> = Progress.new(arguments.quiet)
  local document = explain(
    arguments.script,
    lists.merged(options.for_runner(arguments), {
      model = arguments.model,
      counters = arguments.counters,
      arguments = invocation.script_arguments,
      command = invocation.command_line,
      observe = function(record)
        progress:add(record)
        if record.kind == "notice" then
          progress:clear()
          errors.warn("%s", text.printable(record.text))
        end
      end,
    })
  )
  progress:clear()
  if arguments.quiet then
    terminal.print(io.stderr, views.failures(document))
  else
    terminal.print(outputs.screen, views.terminal(document))
  end
  local unwritten = outputs:write(document)
  if document.failed[1] or next(unwritten) then
    return 1
  end
  return 0
end

return command
