-- Turns a kernel file and its includes into one text. Compilers differ in how they search and in
-- how they take paths with spaces, and their caches miss a changed header; this way none of it matters.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local text = require "hmem.base.text"

local source = {}

local MAX_BYTES, MAX_DEPTH = 16 << 20, 64

---@param name string
---@param directories string[]
---@return string?
local function search(name, directories)
  for _, directory in ipairs(directories) do
    if paths.is_file(paths.join(directory, name)) then
      return paths.join(directory, name)
    end
  end
end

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
    path = search(bundled, directories) or paths.bundled_kernel(bundled)
  end
  if not path then
    errors.input("cannot find %s in %s or among the bundled kernels", name, directories[1])
  end
  return path --[[@as string]]
end

---The same text and lines, with each comment turned to spaces.
---@param code string
---@return string
function source.without_comments(code)
  local parts, position = {}, 1
  while true do
    local start = code:find("[/\"']", position)
    if not start then
      return table.concat(parts) .. code:sub(position)
    end
    local opener, stop = code:sub(start, start + 1), start
    local comment = opener == "//" or opener == "/*"
    if opener == "//" then
      stop = code:find("[^\\]\n", start) or #code
    elseif opener == "/*" then
      stop = select(2, code:find("*/", start + 2, true)) or #code
    elseif opener:sub(1, 1) ~= "/" then
      repeat
        local escaped = code:sub(stop, stop) == "\\"
        stop = code:find("[\\\n" .. opener:sub(1, 1) .. "]", stop + (escaped and 2 or 1))
          or #code + 1
      until code:sub(stop, stop) ~= "\\"
    end
    parts[#parts + 1] = code:sub(position, start - 1)
    parts[#parts + 1] = comment and code:sub(start, stop):gsub("[^\n]", " ")
      or code:sub(start, stop)
    position = stop + 1
  end
end

---@param number integer
---@param name string
---@return string
function source.line_marker(number, name)
  return ('#line %d "%s"'):format(number, text.printable(name):gsub('[\\"?]', "\\%0"))
end

---@class hmem.Expansion
---@field lines string[]
---@field bytes integer
---@field open table<string, boolean> the files being expanded
---@field depth integer
---@field search string[]

local expand

---@param expansion hmem.Expansion
---@param path string
local function expand_file(expansion, path)
  local identity = core.real_path(path) or path
  if expansion.open[identity] then -- its include guard would have made it empty
    return
  elseif expansion.depth == MAX_DEPTH then
    errors.input("%s is more than %d includes deep", path, MAX_DEPTH)
  end
  expansion.open[identity], expansion.depth = true, expansion.depth + 1
  expand(expansion, files.read_code(path, MAX_BYTES), path, { paths.directory(path) }, identity)
  expansion.open[identity], expansion.depth = nil, expansion.depth - 1
end

---@param expansion hmem.Expansion
---@param code string
---@param name string
---@param beside string[] where its includes are looked for first
---@param identity string the same for every path to one file
function expand(expansion, code, name, beside, identity)
  local lines = expansion.lines
  expansion.bytes = expansion.bytes + #code + 100
  if expansion.bytes > MAX_BYTES then
    errors.input("with its includes, the source is larger than %d bytes", MAX_BYTES)
  end
  local bare = source.without_comments(code)
  local once = ("\n" .. bare):find "\n[ \t]*#[ \t]*pragma[ \t]+once"
  if once then
    local guard = "HMEM_ONCE_" .. text.hash(identity)
    lines[#lines + 1] = ("#ifndef %s\n#define %s"):format(guard, guard)
  end
  lines[#lines + 1] = source.line_marker(1, name)
  local number, included, next_line = 0, false, code:gmatch "([^\n]*)\n?"
  for bare_line in bare:gmatch "([^\n]*)\n?" do
    number = number + 1
    local line = next_line()
    local directive, rest = bare_line:match "^%s*#%s*(%a+)%s*(.*)"
    local header = directive == "include" and rest:match '^["<]([^">]+)[">]'
    -- One that is not found may be the compiler's own, or sit in an inactive branch.
    local path = header and (search(header, beside) or search(header, expansion.search))
    -- A comment that begins or ends on a replaced line must still do so.
    local before = line:sub(1, (bare_line:find "#" or 1) - 1)
    local opens_comment = directive and line:find "/%*" and not line:match(".*/%*(.*)"):find "%*/"
    local after = opens_comment and " /*" or ""
    if path then
      lines[#lines + 1] = before
      expand_file(expansion, path)
      lines[#lines + 1] = source.line_marker(number, name) .. "\n" .. after
      included = true
    elseif directive == "pragma" and rest:match "^once" then
      lines[#lines + 1] = before .. after
    else
      lines[#lines + 1] = line
      -- Markers inside a skipped branch are skipped with it.
      if included and (directive == "endif" or directive == "else") and not opens_comment then
        lines[#lines + 1] = source.line_marker(number + 1, name)
      end
    end
  end
  lines[#lines + 1] = once and "\n#endif" or ""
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
    or source.without_comments(value .. "\n#"):sub(-1) ~= "#"
  then
    errors.misuse(
      "the define %s must be a finite number, a boolean or one whole line of text",
      name
    )
  end
  return ("#define %s %s"):format(name, value)
end

---The whole text to compile. Defines go in as lines, so their text never becomes compiler options.
---@param spec hmem.ProgramSpec
---@return string code
---@return string name
function source.assemble(spec)
  local search_path = table.move(spec.include or {}, 1, #(spec.include or {}), 1, {})
  search_path[#search_path + 1] = paths.kernels
  local expansion = {
    lines = { source.line_marker(1, "defines") },
    bytes = 0,
    open = {},
    depth = 0,
    search = search_path,
  }
  for _, name in ipairs(lists.sorted_keys(spec.defines or {})) do
    table.insert(expansion.lines, definition(name, spec.defines[name]))
  end
  local name = spec.file and source.locate(spec.file) or "source"
  if spec.file then
    expand_file(expansion, name)
  else
    expand(
      expansion,
      files.clean_text(spec.source, "the source"),
      name,
      paths.script_directories(),
      name
    )
  end
  return table.concat(expansion.lines, "\n") .. "\n", name
end

return source
