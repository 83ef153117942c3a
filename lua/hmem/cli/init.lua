-- The command line: finds the command, parses its options, and turns errors into an exit status.
local commands = require "hmem.cli.commands"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local text = require "hmem.base.text"

local cli = {}

---@param parser table
---@return string
local function main_help(parser)
  local lines = { "Commands (each has its own --help):" }
  for _, name in ipairs(commands.NAMES) do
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

---@param argv string[]
---@return integer status
local function dispatch(argv)
  local separator = lists.find(argv, "--") or #argv + 1
  local words = table.move(argv, 1, separator - 1, 1, {})
  local invocation = {
    command_line = text.shell_command(lists.concat({ "hmem" }, argv)),
    script_arguments = table.move(argv, separator + 1, #argv, 1, {}),
    commands = commands.NAMES,
  }
  local place = commands.first_operand(words)
  local name
  if place and lists.find(commands.NAMES, words[place]) then
    name = table.remove(words, place)
  end
  local parser, command = commands.parser(name)
  if name and (lists.find(words, "--help") or lists.find(words, "-h")) then
    print(parser:get_help())
    return 0
  end
  local parsed, arguments = parser:pparse(words)
  if not parsed then
    if name then
      errors.input("%s\nSee `hmem %s --help`.", arguments, name)
    elseif arguments == "too many arguments" then -- argparse gives only words
      arguments = arguments .. "; a script's own go after --"
    end
    errors.input("%s\nSee `hmem --help`.", arguments)
  elseif arguments.version then
    print("hmem " .. core.version)
    return 0
  elseif not name and not arguments.script then
    if arguments.help then
      print(main_help(parser))
      return 0
    end
    io.stderr:write(main_help(parser), "\n")
    return 2
  end
  return command.main(arguments --[[@as table]], invocation)
end

---@param argv string[]
---@return integer status
function cli.main(argv)
  paths.running_command = "/proc/self/exe"
  if argv[1] == "--worker" then
    return require("hmem.process.worker").main()
  elseif argv[1] == "--complete" then
    return require "hmem.cli.completion"(table.move(argv, 2, #argv, 1, {}))
  end
  local ok, result = errors.try(dispatch, argv)
  if ok then
    return result
  end
  errors.warn("%s", result.message)
  return errors.status(result)
end

return cli
