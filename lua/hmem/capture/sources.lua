-- Turns a program as the application built it into one file that builds anywhere: its headers are
-- put in place, the parts of a linked program are joined, and -D becomes `defines`.
local declarations = require "hmem.launch.declaration"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local lists = require "hmem.base.lists"
local source = require "hmem.program.source"
local text = require "hmem.base.text"

local sources = {}

local MAX_BYTES = 16 << 20

local UNREPLAYABLE = {
  binary = "its program came as a binary, with no source; turn off the application's cache of binaries, if it has one",
  specialized = "its SPIR-V has specialization constants",
  unknown = "its program has no source that hmem saw, as with a built-in kernel",
}

-- Only clLinkProgram takes these.
local LINK_OPTIONS = { "-create-library", "-enable-link-options" }

---@class hmem.CapturedProgram
---@field code string source or SPIR-V
---@field extension ".cl"|".spv"
---@field defines? table<string, hmem.Value>
---@field options? string

---@param options? string
---@return string[] # each option, with the value of a detached -D or -U joined to it
local function split_options(options)
  local words, rest = {}, options or ""
  while rest:find "%S" do
    local word, stop = "", rest:find "%S"
    repeat
      local part = rest:match('^[^%s"]+', stop) or rest:match('^"[^"]*"?', stop)
      word, stop = word .. (part or ""), stop + #(part or "")
    until not part
    rest = rest:sub(stop)
    local is_value = words[#words] == "-D" or words[#words] == "-U"
    words[#words + (is_value and 0 or 1)] = (is_value and words[#words] or "") .. word
  end
  return words
end

---The compiled units of a program, and the options that linking added.
---@param process hmem.ProcessRecord
---@param identity string
---@param units table[]
---@param link_options string[]
local function find_units(process, identity, units, link_options)
  local program = { form = "unknown" }
  for _, record in ipairs(process.records.program) do
    program = record.identity == identity and record or program
  end
  if UNREPLAYABLE[program.form] then
    errors.unsupported("%s", UNREPLAYABLE[program.form])
  end
  units[#units + 1] = not program.parts and program or nil
  for _, part in ipairs(program.parts or {}) do
    find_units(process, part, units, link_options)
  end
  for _, word in ipairs(program.parts and split_options(program.options) or {}) do
    link_options[#link_options + 1] = not lists.find(LINK_OPTIONS, word) and word or nil
  end
end

---Why a kernel of this program can have no scenario, whatever its launches; or nil.
---@param process hmem.ProcessRecord
---@param identity string
---@return string?
function sources.obstacle(process, identity)
  local ok, problem = errors.try(find_units, process, identity, {}, {})
  return not ok and problem.cause or nil
end

---@param process hmem.ProcessRecord
---@param hash string
---@return string
local function read_saved(process, hash)
  local file <close> = io.open(("%s/text-%s"):format(process.folder, hash), "rb")
  return file and file:read "a" or errors.unsupported "there was no room on the disk for its source"
end

---@class hmem.Inlining
---@field process hmem.ProcessRecord
---@field headers table<string, string> each one's hash, by its includer's hash and its name
---@field skipped table<string, boolean> the open files, and the headers of earlier units
---@field seen table<string, boolean>
---@field lines string[]
---@field bytes integer

---@param inlining hmem.Inlining
---@param hash string
local function inline(inlining, hash)
  local lines = inlining.lines
  local code = files.clean_text(read_saved(inlining.process, hash), "its source")
  inlining.bytes = inlining.bytes + #code
  if inlining.bytes > MAX_BYTES then
    errors.unsupported("with its headers, its source is larger than %d bytes", MAX_BYTES)
  end
  local bare = source.without_comments(code)
  local guard = ("\n" .. bare):find "\n[ \t]*#[ \t]*pragma[ \t]+once" and "ONCE_" .. hash
  lines[#lines + 1] = guard and ("#ifndef %s\n#define %s"):format(guard, guard) or nil
  inlining.skipped[hash], inlining.seen[hash] = true, true
  local next_line = code:gmatch "([^\n]*)\n?"
  for bare_line in bare:gmatch "([^\n]*)\n?" do
    local line, start = next_line(), bare_line:find "#"
    local name, stop = bare_line:match '^%s*#%s*include%s*["<]([^">]+)[">]()'
    local header = name and inlining.headers[hash .. name]
    stop = header and stop or bare_line:match "^%s*#%s*pragma%s+once()"
    if header then
      lines[#lines + 1] = ('%s// The text of "%s":'):format(
        line:sub(1, start - 1),
        text.printable(name)
      )
      if not inlining.skipped[header] then
        inline(inlining, header)
      end
      lines[#lines + 1] = ('// The end of "%s".'):format(text.printable(name))
    end
    -- A comment may begin or end on the line of a directive that goes.
    local remainder = stop and (header and "" or line:sub(1, start - 1)) .. line:sub(stop)
    lines[#lines + 1] = not stop and line or remainder:find "%S" and remainder or nil
  end
  lines[#lines + 1] = guard and "#endif" or nil
  inlining.skipped[hash] = nil
end

---@param word string an option
---@return string? name of the macro that it defines, with any parameters
---@return string? value
local function macro_of(word)
  local name, value = word:match "^%-D([^=]+)=(.*)$"
  return name or word:match "^%-D(.+)$", value or "1"
end

---The macros that a unit's own text defines or undefines, as lines that save or restore each. Text
---under an include guard is probably shared, and the later units skip it, so they need its macros.
---@param code string
---@param action "push_macro"|"pop_macro"
---@param lines string[] grows
local function fence_macros(code, action, lines)
  if code:find "#%s*ifndef%s+([%w_]+)%s*\n%s*#%s*define%s+%1[ \t]*\n" then
    return
  end
  local seen = {}
  for directive, name in ("\n" .. code):gmatch "\n[ \t]*#[ \t]*(%l+)[ \t]+([%w_]+)" do
    if (directive == "define" or directive == "undef") and not seen[name] then
      seen[name], lines[#lines + 1] = true, ('#pragma %s("%s")'):format(action, name)
    end
  end
end

---Joins the units. A macro that only some of them were compiled with is defined around those, and
---one that a unit defines itself does not reach the next.
---@param process hmem.ProcessRecord
---@param units table[]
---@return string code
---@return string[] options
local function join_units(process, units)
  local inlining =
    { process = process, headers = {}, skipped = {}, seen = {}, lines = {}, bytes = 0 }
  local lines, options, users = inlining.lines, {}, {}
  for _, unit in ipairs(units) do
    for _, word in ipairs(split_options(unit.options)) do
      users[word] = users[word] or {}
      users[word][#users[word] + 1] = not lists.find(users[word], unit) and unit or nil
    end
  end
  for i, unit in ipairs(units) do
    local own_macros = {}
    for _, word in ipairs(split_options(unit.options)) do
      local name, value = macro_of(word)
      if name and #users[word] < #units then
        lines[#lines + 1], own_macros[#own_macros + 1] =
          ("#define %s %s"):format(name, value), name:match "^[^(]*"
      elseif i == 1 or users[word][1] == unit then
        options[#options + 1] = word
      end
    end
    for _, include in ipairs(unit.includes or {}) do
      inlining.headers[include.from .. include.name] = include.text
    end
    local own_text = units[i + 1] and read_saved(process, unit.text) or ""
    own_text = source.without_comments(files.clean_text(own_text, "its source"))
    fence_macros(own_text, "push_macro", lines)
    inline(inlining, unit.text)
    fence_macros(own_text, "pop_macro", lines)
    for _, name in ipairs(own_macros) do
      lines[#lines + 1] = "#undef " .. name
    end
    -- A header with no guard would declare its types a second time.
    for hash in pairs(inlining.seen) do
      inlining.skipped[hash] = true
    end
  end
  return table.concat(lines, "\n") .. "\n", options
end

---Takes the plain macros out of the options, so that each is an axis. Those that the compiler's own
---header may read, and those whose order or quoting matters, stay as they are.
---@param words string[]
---@return table<string, hmem.Value>? defines
---@return string? options
local function extract_defines(words)
  local mentions, defines, rest = {}, {}, {}
  for _, word in ipairs(words) do
    local name = word:match "^%-[DU]([%w_]+)" or ""
    mentions[name] = (mentions[name] == nil or mentions[name] == word) and word
  end
  for _, word in ipairs(words) do
    local name, value = macro_of(word)
    local is_plain = name
      and value
      and name:match "^%a[%w_]*$"
      and not name:lower():match "^cl_"
      and mentions[name]
      and value:match "^[%w_.+-]+$"
      and value ~= declarations.UNDEFINED
    if name and value and is_plain then
      defines[name] = (value == "0" or value:match "^[1-9]%d*$" and #value < 10) and tonumber(value)
        or value
    else
      rest[#rest + 1] = word
    end
  end
  return next(defines) and defines, rest[1] and table.concat(rest, " ")
end

---Raises "unsupported" if the program cannot be had.
---@param process hmem.ProcessRecord
---@param identity string
---@return hmem.CapturedProgram
function sources.program(process, identity)
  local units, link_options = {}, {}
  find_units(process, identity, units, link_options)
  for _, unit in ipairs(units) do
    if unit.form == "spirv" and units[2] then
      errors.unsupported "its program was linked from several modules of SPIR-V"
    elseif unit.form == "spirv" then
      local options = text.trim((unit.options or "") .. " " .. table.concat(link_options, " "))
      return {
        code = read_saved(process, unit.text),
        extension = ".spv",
        options = options ~= "" and options or nil,
      }
    end
  end
  local code, words = join_units(process, units)
  local defines, options =
    extract_defines(table.move(link_options, 1, #link_options, #words + 1, words))
  return { code = code, extension = ".cl", defines = defines, options = options }
end

return sources
