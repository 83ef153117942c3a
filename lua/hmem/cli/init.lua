-- The command line: finds the command, parses its options, and turns errors into an exit status.
local argparse = require "argparse"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"

local cli = {}

---Each is a module in hmem.commands.
cli.COMMANDS = {
  "list",
  "devices",
  "doctor",
  "advise",
  "new",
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
function cli.parser(name)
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

---@param parser table
---@return string
local function main_help(parser)
  local lines = { "Commands (each has its own --help):" }
  for _, name in ipairs(cli.COMMANDS) do
    lines[#lines + 1] = ("   %-24s%s"):format(name, require("hmem.cli." .. name).summary)
  end
  lines[#lines + 1] =
    "\nExit status: 0 success, 1 a failure or a regression, 2 wrong usage or input, 130 interrupted."
  return parser
    :usage(
      "Usage: hmem [options] SCRIPT.lua [-- ARG...]\n       hmem [options] SCENARIO\n       hmem COMMAND ..."
    )
    :description(
      "Measures which memory model, memory space and launch strategy is fastest on your device."
    )
    :epilog(table.concat(lines, "\n"))
    :get_help()
end

---The place of the first word that is neither an option nor an option's value.
---@param words string[]
---@return integer?
function cli.first_operand(words)
  local flags, i = {}, 1
  for _, option in ipairs(cli.parser()._options) do
    table.move(
      option._aliases,
      1,
      option._maxargs == 0 and #option._aliases or 0,
      #flags + 1,
      flags
    )
  end
  while words[i] and words[i]:match "^%-." do
    local takes_next = words[i]:match "^%-%a$" or words[i]:match "^%-%-[^=]+$"
    i = i + (takes_next and not lists.find(flags, words[i]) and 2 or 1)
  end
  return words[i] and i
end

---@param argv string[]
---@return integer status
local function dispatch(argv)
  local quoted = { "hmem" }
  for i, word in ipairs(argv) do
    quoted[i + 1] = text.shell_quote(word)
  end
  local separator = lists.find(argv, "--") or #argv + 1
  local words = table.move(argv, 1, separator - 1, 1, {})
  local invocation = {
    command_line = table.concat(quoted, " "),
    script_arguments = table.move(argv, separator + 1, #argv, 1, {}),
    commands = cli.COMMANDS,
  }
  local place = cli.first_operand(words)
  local name = place and lists.find(cli.COMMANDS, words[place]) and table.remove(words, place)
    or nil
  local parser, command = cli.parser(name)
  if name and (lists.find(words, "--help") or lists.find(words, "-h")) then
    print(parser:get_help())
    return 0
  end
  local parsed, arguments = parser:pparse(words)
  if not parsed then
    local hint = not name and arguments == "too many arguments" and "; a script's own go after --"
      or ""
    errors.input("%s%s\nSee `hmem %s--help`.", arguments, hint, name and name .. " " or "")
  elseif arguments.version then
    print("hmem " .. core.version)
    return 0
  elseif not name and not arguments.script then
    (arguments.help and io.stdout or io.stderr):write(main_help(parser), "\n")
    return arguments.help and 0 or 2
  end
  return command.main(arguments, invocation)
end

---@param argv string[]
---@return integer status
function cli.main(argv)
  if argv[1] == "--worker" then
    return require("hmem.process.worker").main()
  elseif argv[1] == "--complete" then
    return require "hmem.cli.completion"(table.move(argv, 2, #argv, 1, {}))
  end
  local ok, result = errors.try(dispatch, argv)
  if ok then
    return result
  end
  io.stderr:write("hmem: ", result.message, "\n")
  return errors.status(result)
end

return cli
