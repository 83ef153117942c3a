-- Finding and running scripts. The command, hmem.run and hmem_run all load a script here, so it
-- sees the same `arg` and finds the same modules whichever way it was started.
local axis = require "hmem.run.axis"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local text = require "hmem.base.text"

local scripts = {}

local MAX_BYTES = 64 << 20

---A script from its start to the end of what it measures. Close it to give back `arg` and `require`.
---@class hmem.Script
---@field path? string nil for a script that came as text
---@field value any what it returned
---@field modules table<string, string> the file of each module that it found beside itself
---@field hidden table<string, any> modules of enclosing scripts whose names mean other files here
---@field code_read table<string, string|false> see files.code_read
---@field data_read table<string, string|false> see files.data_read
---@field outer? hmem.Script the script that started this one
---@field outer_arg any
local Script = {}
Script.__index = Script

---@type hmem.Script?
local running

---@param code string
---@param name string
---@return function
local function compile(code, name)
  local chunk, reason = load(code:gsub("^#[^\n]*", ""), name, "t")
  return chunk or error(reason, 0)
end

---@param path string
---@return function
local function compile_file(path)
  return compile(files.read_code(path, MAX_BYTES), "@" .. path)
end

---package.path is not used, because it cannot hold a folder whose name has `?` or `;` in it.
---@param directory string
---@param name string
---@return string? path
local function module_file(directory, name)
  local stem = paths.join(directory, (name:gsub("%.", "/")))
  for _, path in ipairs { stem .. ".lua", stem .. "/init.lua" } do
    if paths.is_file(path) then
      return path
    end
  end
end

---The file beside the script that `require(name)` loads. hmem's own modules are never looked for
---there, and the script is not a module of itself.
---@param name string
---@return string? path
function Script:module_file(name)
  if not self.path or name:match "^[^.]*" == "hmem" then
    return nil
  end
  local path = module_file(paths.directory(self.path), name)
  if path and core.real_path(path) ~= core.real_path(self.path) then
    return path
  end
end

---The helpers of the bundled scenarios are loaded once, whichever script asks for them.
---@type table<string, any>
local bundled_modules = {}

---@param name string such as "lib.triad"
---@return any
local function require_bundled(name)
  if bundled_modules[name] == nil then
    bundled_modules[name] = compile_file(assert(module_file(paths.scenarios, name)))(name)
  end
  return bundled_modules[name]
end

---The file behind each name that one of the searchers below has put in package.loaded.
---@type table<string, string>
local module_files = {}

---@param name string
---@return function? loader
---@return string? path
local function search_beside_script(name)
  local path = running and running:module_file(name)
  if running and path then
    running.modules[name], module_files[name] = path, path
    return compile_file(path), path
  end
end

---@param name string
---@return function? loader
---@return string? path
local function search_bundled(name)
  local path = name:match "^lib%." and module_file(paths.scenarios, name)
  if path then
    module_files[name] = path
    return require_bundled, path
  end
end

-- A script's own modules come before package.path, which also has the working directory.
table.insert(package.searchers, 2, search_beside_script)
table.insert(package.searchers, search_bundled)

---@param script? hmem.Script
local function make_current(script)
  running, paths.running_script = script, script and script.path
  files.code_read, files.data_read = script and script.code_read, script and script.data_read
end

function Script:__close()
  for name in pairs(self.modules) do
    package.loaded[name], module_files[name] = nil, nil
  end
  for name, module in pairs(self.hidden) do
    package.loaded[name], module_files[name] = module.value, module.path
  end
  make_current(self.outer)
  _G.arg = self.outer_arg
end

---Sets aside each loaded module whose name means another file to this script.
function Script:hide_foreign_modules()
  for name, path in pairs(module_files) do
    local own = self:module_file(name) or name:match "^lib%." and module_file(paths.scenarios, name)
    if own and core.real_path(own) ~= core.real_path(path) then
      self.hidden[name] = { value = package.loaded[name], path = path }
      package.loaded[name], module_files[name] = nil, nil
    end
  end
end

---@param path? string
---@param code? string in place of a file
---@param arguments string[]
---@return hmem.Script
local function start(path, code, arguments)
  local self = setmetatable({ path = path, modules = {}, hidden = {} }, Script)
  self.code_read, self.data_read = {}, {}
  self.outer, self.outer_arg = running, _G.arg
  self:hide_foreign_modules()
  make_current(self)
  _G.arg = table.move(arguments, 1, #arguments, 1, { [0] = path or "script", [-1] = "hmem" })
  local returned = false
  local _ <close> = errors.finally(function()
    if not returned then
      self:__close()
    end
  end)
  local chunk
  if code then
    chunk = compile(code, "=script")
  else
    chunk = compile_file(assert(path))
  end
  self.value, returned = chunk(table.unpack(arguments)), true
  return self
end

---Runs a script's file as `lua` would.
---@param path string
---@param arguments? string[]
---@return hmem.Script
function scripts.run_file(path, arguments)
  return start(path, nil, arguments or {})
end

---@param code string
---@param arguments? string[]
---@return hmem.Script
function scripts.run_text(code, arguments)
  return start(nil, files.clean_text(code, "the script"), arguments or {})
end

---@return string[] names
function scripts.bundled()
  local names = {}
  for i, path in ipairs(paths.glob(paths.scenarios, "*.lua")) do
    names[i] = paths.base(path):sub(1, -5)
  end
  return names
end

---The path of a script, given that or a bundled scenario's name.
---@param name string
---@param other_words? string[] others that the name may be a typo of
---@return string
function scripts.locate(name, other_words)
  local bundled = scripts.bundled()
  local match = axis.match(bundled, (name:gsub("-", "_")))
  local is_path = name:find "[/.]"
  -- A bare name is the bundled scenario, even beside a file of that name, which is ./NAME.
  if match then
    return ("%s/%s.lua"):format(paths.scenarios, match)
  elseif core.file_kind(name) and name:lower():match "%.cl$" then
    errors.input(
      "%s is a kernel; `hmem new %s` writes a scenario for it",
      name,
      text.shell_quote(name)
    )
  elseif not core.file_kind(name) and lists.find(bundled, name:match "^(.*)%.lua$") then
    errors.input("there is no %s here; the bundled scenario is `hmem %s`", name, name:sub(1, -5))
  elseif is_path or core.file_kind(name) then
    files.open(name):close()
    return name
  end
  local nearest, hint =
    text.nearest(name, lists.append(bundled, other_words or {})), "see `hmem list`"
  if nearest then
    hint = ("did you mean %s?"):format(nearest)
  end
  return errors.input('"%s" is no script, scenario or command; %s', name, hint)
end

return scripts
