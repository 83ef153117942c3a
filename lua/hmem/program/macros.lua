-- Has the device's compiler expand macros, so that hmem needs no preprocessor of its own. The source
-- keeps its directives, the code between them becomes the argument of a macro that quotes it, and
-- a probe kernel copies out the one long string that results.
local c_text = require "hmem.program.c_text"
local errors = require "hmem.base.errors"
local probe = require "hmem.program.probe"
local text = require "hmem.base.text"

local macros = {}

-- The text is given in parentheses, as OpenCL C 1.2 has no macros with variable arguments.
local HEAD = [[
#define hmem_probe_quote(text) #text
#define hmem_probe_expand(text) hmem_probe_quote(text) "\n"
__constant char hmem_probe_text[] = ""
]]

local BODY = [[
long hmem_probe_room = (hmem_probe_answers[0] - 1) * 8, hmem_probe_i;
hmem_probe_answers[0] = sizeof(hmem_probe_text) - 1;
for (hmem_probe_i = 0; hmem_probe_i < hmem_probe_room && hmem_probe_i < sizeof(hmem_probe_text); hmem_probe_i++)
    ((__global char *)(hmem_probe_answers + 1))[hmem_probe_i] = hmem_probe_text[hmem_probe_i];]]

---The other directives would stop the build or put code into the string, and change no macro.
local KEPT = { line = true, define = true, undef = true, elifdef = true, elifndef = true }
for word in ("if ifdef ifndef elif else endif"):gmatch "%a+" do
  KEPT[word] = true
end

local PIECE_BYTES, MAX_REMEMBERED = 2048, 64

---A directive, or a stretch of code to expand.
---@alias hmem.SourcePart { directive?: string, code?: string }

---@param build hmem.SourceBuild
---@param parts hmem.SourcePart[]
---@param first integer only the code in the parts from `first` to `last` is expanded
---@param last integer
---@return string? expanded a line for each stretch of code that the compiler reaches
---@return string? log
local function expand_once(build, parts, first, last)
  local rename = probe.renamer(build)
  local lines, call = { rename(HEAD) }, rename "hmem_probe_expand((%s))"
  for i, part in ipairs(parts) do
    local wanted = part.code and i >= first and i <= last
    lines[i + 1] = part.directive
      or wanted and call:format(part.code)
      or part.code:gsub("[^\n]", "")
  end
  local kernel <close>, log = probe.kernel(build, table.concat(lines, "\n") .. "\n;", BODY)
  if not kernel then
    return nil, log
  end
  local size <close> = probe.run(kernel, 1)
  local length = size:read()[1]
  local answers <close> = probe.run(kernel, 2 + length // 8)
  return answers:tobytes():sub(9, 8 + length)
end

---A string may outgrow the device's constant memory, so a probe that fails is tried in halves.
---@param build hmem.SourceBuild
---@param parts hmem.SourcePart[]
---@param places integer[] of the parts that are code
---@param first integer
---@param last integer
---@return string
local function expand(build, parts, places, first, last)
  local expanded, log = expand_once(build, parts, places[first], places[last])
  if expanded then
    return expanded
  elseif first == last then
    errors.misuse("cannot expand the macros of %s:\n%s", build.name, text.trim(log or ""))
  end
  local middle = (first + last) // 2
  return expand(build, parts, places, first, middle)
    .. expand(build, parts, places, middle + 1, last)
end

---@param build hmem.SourceBuild
---@param parts hmem.SourcePart[]
---@return string[] texts one for each stretch of code that the compiler reaches
local function expand_all(build, parts)
  local places, texts = {}, {}
  for i, part in ipairs(parts) do
    places[#places + 1] = part.code and i or nil
  end
  for line in (places[1] and expand(build, parts, places, 1, #places) or ""):gmatch "[^\n]+" do
    texts[#texts + 1] = text.trim(line:sub(2, -2))
  end
  return texts
end

---@param word string
---@param rest string
---@return boolean
local function changes_macros(word, rest)
  return KEPT[word] or word == "pragma" and rest:match "^p%a+_macro" ~= nil
end

---Programs are asked for far more often than they are built, and this spares each time a probe.
---@type table<hmem.Device, { count: integer, texts: table<string, string[]> }>
local remembered = setmetatable({}, { __mode = "k" })

---What each `#pragma hmem expand TEXT` that the compiler reaches expands to.
---@param build hmem.SourceBuild
---@return string[]
function macros.marked(build)
  local memory, key = remembered[build.device], build.options .. "\0" .. build.code
  if not memory or memory.count >= MAX_REMEMBERED then
    memory = { count = 0, texts = {} }
    remembered[build.device] = memory
  end
  if not memory.texts[key] then
    local parts = {}
    for i, line in ipairs(c_text.logical_lines(build.code)) do
      local word, rest = c_text.directive(line)
      local marked = word == "pragma" and rest:match "^hmem expand (.*)"
      parts[i] = marked and { code = marked }
        or { directive = word and changes_macros(word, rest) and line or "" }
    end
    memory.texts[key], memory.count = expand_all(build, parts), memory.count + 1
  end
  return memory.texts[key]
end

---No type is declared in an initialiser, or for the file's scope in a block of statements.
---@param code string
---@return string
local function without_bodies(code)
  return (
    code:gsub("(=?)(%s*%b{})", function(assigned, block)
      for word in block:gmatch "[%a_][%w_]*" do
        if word == "if" or word == "for" or word == "while" or word == "return" then
          return assigned .. "{}" .. block:gsub("[^\n]", "")
        end
      end
      return assigned ~= "" and "={}" .. block:gsub("[^\n]", "")
    end)
  )
end

---A macro's argument cannot hold a parenthesis whose partner lies beyond a directive.
---@param code string
---@return string
local function hide_lone_parentheses(code)
  local open, lone = {}, {}
  for position, mark in code:gmatch "()([()])" do
    if mark == "(" then
      open[#open + 1], lone[position] = position, " @< "
    elseif open[1] then
      lone[table.remove(open)] = nil
    else
      lone[position] = " @> "
    end
  end
  return (code:gsub("()[()]", lone))
end

---Adds a stretch of code in pieces that each end between two declarations.
---@param parts hmem.SourcePart[]
---@param lines string[]
local function add_code(parts, lines)
  local code = without_bodies(c_text.without_literals(table.concat(lines, "\n")))
  local piece, bytes, open = {}, 0, 0
  local function finish()
    local joined = table.concat(piece, "\n")
    parts[#parts + 1] = joined:find "%S" and { code = joined } or { directive = joined }
    piece, bytes = {}, 0
  end
  for line in (hide_lone_parentheses(code:gsub("[\\#]", " ")) .. "\n"):gmatch "([^\n]*)\n" do
    piece[#piece + 1], bytes = line, bytes + #line
    open = open + select(2, line:gsub("%(", "")) - select(2, line:gsub("%)", ""))
    if bytes > PIECE_BYTES and open == 0 and line:match "[;})]%s*$" then
      finish()
    end
  end
  if piece[1] then
    finish()
  end
end

---The declarations at file scope, as the compiler sees them. Literals and the contents of most
---functions are left out.
---@param build hmem.SourceBuild
---@return string
function macros.file_scope(build)
  local parts, lines, has_macros = {}, {}, (" " .. build.options):find "%s%-D" ~= nil
  for _, line in ipairs(c_text.logical_lines(build.code)) do
    local word, rest = c_text.directive(line)
    if word and changes_macros(word, rest) then
      if lines[1] then
        add_code(parts, lines)
      end
      parts[#parts + 1], lines = { directive = line }, {}
      has_macros = has_macros or word ~= "line"
    else
      lines[#lines + 1] = word and "" or line
    end
  end
  add_code(parts, lines)
  local texts = has_macros and expand_all(build, parts) or {}
  for _, part in ipairs(has_macros and {} or parts) do
    texts[#texts + 1] = part.code
  end
  return (table.concat(texts, "\n"):gsub("@[<>]", { ["@<"] = "(", ["@>"] = ")" }))
end

return macros
