-- Finds a kernel file, and turns it, its defines and its includes into the one text that is compiled.
local c_text = require "hmem.program.c_text"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local includes = require "hmem.program.includes"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local spirv = require "hmem.program.spirv"

local source = {}

source.without_comments, source.line_marker = c_text.without_comments, c_text.line_marker

local MAX_SPIRV_BYTES = 256 << 20

local search = includes.search

---A bundled kernel's name with its family's folder, such as "triad/triad.cl" for "triad.cl".
---@param name string
---@return string?
function source.bundled_name(name)
  local path = search(name, { paths.kernels }) or search(name, paths.glob(paths.kernels, "*"))
  return path and path:sub(#paths.kernels + 2)
end

---Looks beside the script, then among the bundled kernels. A copy of a bundled kernel beside the
---script is found with or without its family's folder.
---@param name string
---@return string path
function source.locate(name)
  local directories = paths.script_directories()
  local path = search(name, directories)
  local bundled = not path and source.bundled_name(name)
  if bundled then
    path = search(bundled, directories)
    for _, own in ipairs(not path and directories[1] ~= paths.scenarios and { name, bundled } or {}) do
      files.note_missing(paths.join(directories[1], own))
    end
    path = path or paths.bundled_kernel(bundled)
  end
  if not path then
    errors.input("cannot find %s in %s or among the bundled kernels", name, directories[1])
  end
  return path --[[@as string]]
end

---@param name any
---@param value any
---@return string
local function definition(name, value)
  if
    type(name) ~= "string"
    or not (name:match "^[%a_][%w_]*$" or name:match "^[%a_][%w_]*%([%w_, .]*%)$")
  then
    errors.misuse('"%s" is no name for a define', name)
  end
  if type(value) == "boolean" then
    value = value and "1" or "0"
  elseif type(value) == "number" and math.abs(value) < math.huge then
    local digits = math.tointeger(value) and ("%d"):format(value)
      or ("%.17g"):format(value):gsub(",", ".")
    value = value < 0 and "(" .. digits .. ")" or digits
  elseif
    type(value) ~= "string"
    or value:find "[\r\n\0]"
    or value:gsub("%?%?/", "\\"):find "\\%s*$" -- the trigraph is a backslash too
    or c_text.without_comments(value .. "\n#"):sub(-1) ~= "#"
  then
    errors.misuse(
      "the define %s must be a finite number, a boolean or one whole line of text",
      name
    )
  end
  return ("#define %s %s"):format(name, value)
end

---The directories of -I options. Their headers are put in like any other, so that their types are known.
---@param options string
---@return string[]
local function option_directories(options)
  local directories = {}
  for rest in (" " .. options):gmatch "%s%-I%s*()" do
    local from = options:sub(rest --[[@as integer]] - 1)
    directories[#directories + 1] = from:match '^"([^"]*)"' or from:match "^%S+"
  end
  return directories
end

---A .cu file may still be OpenCL C, written with macros for both languages.
---@param path string
---@param code string
local function refuse_cuda(path, code)
  local bare = path:lower():match "%.cuh?$" and c_text.without_comments(code)
  if bare and not (bare:find "%f[%w_]__kernel%f[^%w_]" or bare:find "%f[%w_]kernel%s+void") then
    errors.input("%s is CUDA, and hmem runs only OpenCL C and SPIR-V", path)
  end
end

---@param spec hmem.ProgramSpec
---@param path? string
---@return string? bytes nil unless the program is SPIR-V
local function spirv_module(spec, path)
  local bytes = spec.spirv
  if path then
    local file <close>, size = files.open(path)
    local start = file:read(4) or ""
    if spirv.is_module(start) and size > MAX_SPIRV_BYTES then
      errors.input("%s is too large: %d bytes, where the limit is %d", path, size, MAX_SPIRV_BYTES)
    end
    bytes = (spirv.is_module(start) or path:lower():match "%.spv$")
      and start .. (file:read(MAX_SPIRV_BYTES) or "")
  end
  if not bytes then
    return nil
  elseif not spirv.is_module(bytes) then
    errors.input("%s is not a SPIR-V module; assemble text with spirv-as first", path or "`spirv`")
  elseif next(spec.defines or {}) then
    errors.misuse(
      "%s is SPIR-V, which is already compiled and takes no defines",
      path or "the program"
    )
  elseif path then
    files.note_input(path)
  end
  return spirv.in_host_order(bytes)
end

---The whole text to compile, or a SPIR-V module. Defines go in as lines, so their text never becomes
---compiler options.
---@param spec hmem.ProgramSpec
---@param expand? hmem.MacroExpander without it, an include that a macro names is not put in
---@return string code
---@return string name
---@return "source"|"spirv" form
function source.assemble(spec, expand)
  local path = spec.file and source.locate(spec.file)
  local module = spirv_module(spec, path)
  if module then
    return module, path or "the SPIR-V module", "spirv"
  end
  local prelude, directories = { c_text.line_marker(1, "defines") }, {}
  for _, name in ipairs(lists.sorted_keys(spec.defines or {})) do
    table.insert(prelude, definition(name, spec.defines[name]))
  end
  for _, list in ipairs {
    spec.include or {},
    option_directories(spec.options or ""),
    { paths.kernels },
  } do
    table.move(list, 1, #list, #directories + 1, directories)
  end
  local code = includes.flatten({
    prelude = prelude,
    search = directories,
    path = path,
    code = not path and files.clean_text(spec.source, "the source") or nil,
  }, expand)
  refuse_cuda(path or "", code)
  return code, path or "source", "source"
end

return source
