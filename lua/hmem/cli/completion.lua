-- `hmem --complete WORD... PARTIAL` prints what may stand in place of PARTIAL. The scripts in
-- completions/ call it, and offer file names if it prints nothing.
local commands = require "hmem.cli.commands"
local lists = require "hmem.base.lists"
local scenarios = require "hmem.run.scenario"
local scripts = require "hmem.run.script"

---A user's own script is not loaded, as a key press must not run it.
---@param words string[]
---@return { axes: table[], options: table[] }
local function scenario_among(words)
  local bundled = scripts.bundled()
  for _, word in ipairs(words) do
    local name = word:match "^scenarios/(.*)%.lua$" or word
    if lists.find(bundled, name) then
      return scenarios.describe(scenarios.load(name))
    end
  end
  return { axes = {}, options = {} }
end

---Completes NAME=VALUE,VALUE: first the name, then the value after the last comma.
---@param entries { name: string, choices?: any[], default?: any[] }[]
---@param partial string
---@return string[]
local function assignments(entries, partial)
  local list, name, typed = {}, partial:match "^(.-)=", partial:match "^.*[=,]"
  for _, entry in ipairs(entries) do
    if not name then
      table.insert(list, entry.name .. "=")
    elseif entry.name == name then
      for _, values in ipairs { entry.default or {}, entry.choices } do
        for _, value in ipairs(values) do
          lists.add_once(list, typed .. tostring(value))
        end
      end
    end
  end
  return list
end

---@param option string its long name
---@param words string[]
---@param partial string
---@return string[]
local function values_of(option, words, partial)
  if option == "--device" then
    return { "gpu", "cpu", "accelerator", "all" }
  elseif option == "--axis" or option == "--baseline" then
    return assignments(scenario_among(words).axes, partial)
  elseif option == "--set" then
    return assignments(scenario_among(words).options, partial)
  end
  return {}
end

---@param words string[] those before the cursor's
---@param partial string
---@return string[]
local function candidates(words, partial)
  local place = commands.first_operand(words)
  local command, names = commands.NAMES[lists.find(commands.NAMES, words[place])], {}
  for _, option in ipairs(commands.parser(command)._options) do
    local long = option._aliases[#option._aliases]
    if option._maxargs > 0 and lists.find(option._aliases, words[#words]) then
      return values_of(long, words, partial)
    end
    names[#names + 1] = long
  end
  if partial:match "^%-" then
    return names
  elseif not place then
    return lists.append(scripts.bundled(), commands.NAMES)
  elseif command == "tune" and place == #words then
    return scripts.bundled()
  end
  return {}
end

---@param words string[]
---@return integer status
return function(words)
  local partial = table.remove(words) or ""
  if lists.find(words, "--") then -- what follows is a script's or an application's own
    return 0
  end
  for _, candidate in ipairs(candidates(words, partial)) do
    if candidate:sub(1, #partial) == partial then
      print(candidate)
    end
  end
  return 0
end
