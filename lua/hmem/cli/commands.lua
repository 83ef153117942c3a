-- The list of commands, and the parser of each one's options.
local argparse = require "argparse"
local lists = require "hmem.base.lists"

local commands = {}

---Each is a module beside this file, which returns an hmem.Command.
commands.NAMES = {
  "optimize",
  "explain",
  "list",
  "devices",
  "doctor",
  "advise",
  "new",
  "capture",
  "apply",
  "compare",
  "report",
  "tune",
}

---@class hmem.Command
---@field summary string
---@field configure? fun(parser: table)
---@field main fun(arguments: table, invocation: hmem.Invocation): integer

---@class hmem.Invocation
---@field command_line string quoted for a shell
---@field script_arguments string[] what follows `--`
---@field commands string[]

---argparse would give each spelling of an option a line of its own.
---@param option table
---@return string[]
local function one_line_label(option)
  local words = { table.concat(option._aliases, ", "), table.unpack(option:_get_argument_list()) }
  return { table.concat(words, " ") }
end

---@param name? string a command; by default, running a script
---@return table parser
---@return hmem.Command
function commands.parser(name)
  local command = require("hmem.cli." .. (name or "run"))
  local parser = argparse(name and "hmem " .. name or "hmem")
    :add_help(false)
    :help_max_width(100)
    :help_description_margin(27)
    :usage_max_width(100)
  if command.configure then
    command.configure(parser)
  end
  parser:flag(
    "-h --help",
    name and "show this help" or "show this help, or a scenario's axes and options"
  )
  if name then
    parser:description(command.summary)
  else
    parser:flag("--version", "show the version")
  end
  for _, option in ipairs(parser._options) do
    option._get_label_lines = one_line_label
  end
  return parser, command
end

---The place of the first word that is neither an option nor an option's value.
---@param words string[]
---@return integer?
function commands.first_operand(words)
  if words[1] and not words[1]:match "^%-." then -- this spares loading all that a run needs
    return 1
  end
  local flags, i = {}, 1
  for _, option in ipairs(commands.parser()._options) do
    if option._maxargs == 0 then
      lists.append(flags, option._aliases)
    end
  end
  while words[i] and words[i]:match "^%-." do
    local has_no_value = words[i]:match "^%-%a$" or words[i]:match "^%-%-[^=]+$"
    if has_no_value and not lists.find(flags, words[i]) then
      i = i + 1 -- the next word is its value
    end
    i = i + 1
  end
  return words[i] and i
end

return commands
