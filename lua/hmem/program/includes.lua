-- Puts each included file in the place of its #include. Compilers differ in how they search and in
-- how they take paths with spaces, and their caches miss a changed header; this way none of it matters.
--
-- Conditionals are left for the compiler, so nearly every include can be put in without knowing
-- whether it is reached. The rest become questions, which the compiler answers (preprocessor.lua):
-- a name that comes from a macro, a file that includes itself, and repeats in a very large source.
local c_text = require "hmem.program.c_text"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local paths = require "hmem.base.paths"
local text = require "hmem.base.text"

local includes = {}

includes.MAX_BYTES = 16 << 20
local MAX_DEPTH = 64

---Headers that include each other can repeat exponentially often. Past this size, a guarded header
---is put in again only if the compiler would read it again.
local REPEAT_BYTES = 1 << 20

---Has the compiler expand each `#pragma hmem expand TEXT` that it reaches in the code.
---@alias hmem.MacroExpander fun(code: string): string[]

---@class hmem.Header
---@field code string
---@field bare string the same without comments
---@field identity string the same for every path to one file
---@field guard? string the macro that makes all of it empty
---@field once boolean it has #pragma once

---@class hmem.IncludeQuestion
---@field number integer
---@field line integer its place in `lines`
---@field conditionals integer how many are open there
---@field guarded boolean it is almost certainly not reached

---@class hmem.Inclusion
---@field lines string[]
---@field bytes integer
---@field search string[]
---@field headers table<string, hmem.Header> by identity
---@field open table<string, integer> for each file being read, the conditionals open at its start
---@field depth integer of includes
---@field conditionals integer how many are open
---@field undefined table<string, boolean> the macros that have had an #undef
---@field answers? (string|false)[] each question's expanded text, or false if it is not reached
---@field asked integer
---@field questions hmem.IncludeQuestion[] those that have no answer yet
local Inclusion = {}
Inclusion.__index = Inclusion

---@param name string
---@param directories string[]
---@return string? path
function includes.search(name, directories)
  for _, directory in ipairs(directories) do
    if paths.is_file(paths.join(directory, name)) then
      return paths.join(directory, name)
    end
  end
end

---The G of a file that lies wholly within `#ifndef G`, `#define G` ... `#endif`.
---@param bare string without comments
---@return string?
local function include_guard(bare)
  local guard, body = bare:match "^%s*#%s*ifndef%s+([%w_]+)%s*#%s*define%s+%1%f[^%w_](.*)"
  local open = 1
  for line in (body or ""):gmatch "[^\n]+" do
    local word = c_text.directive(line)
    if open == 0 and line:find "%S" or open == 1 and (word or ""):match "^el" then
      return nil
    end
    open = open + c_text.nesting(word)
  end
  return guard
end

---@param code string
---@param identity string
---@return hmem.Header
local function new_header(code, identity)
  local bare = c_text.without_comments(code)
  local once = ("\n" .. bare):find "\n[ \t]*#[ \t]*pragma[ \t]+once" ~= nil
  local guard = once and "HMEM_ONCE_" .. text.hash(identity) or include_guard(bare)
  return { code = code, bare = bare, identity = identity, guard = guard, once = once }
end

---@param line string
function Inclusion:add(line)
  self.lines[#self.lines + 1] = line
end

---What a text expands to at this point: false if the compiler does not get here, or has yet to say.
---@param expression string
---@param guard? string a macro; while it is defined, this point counts as not reached
---@return string|false
function Inclusion:ask(expression, guard)
  self.asked = self.asked + 1
  if self.answers and self.answers[self.asked] == nil then
    local question = ("#pragma hmem expand %d: %s"):format(self.asked, expression)
    self:add(guard and ("#ifndef %s\n%s\n#endif"):format(guard, question) or question)
    table.insert(self.questions, {
      number = self.asked,
      line = #self.lines,
      conditionals = self.conditionals,
      guarded = guard ~= nil,
    })
  end
  return self.answers and self.answers[self.asked] or false
end

---Whether to put in a file that has been put in before.
---@param header hmem.Header
---@return boolean
function Inclusion:repeats(header)
  local opened, guard = self.open[header.identity], header.guard
  if not opened then
    return not guard or self.bytes < REPEAT_BYTES or self:ask("", guard) ~= false
  end
  -- It includes itself. With no conditional in between, that would never end.
  local empty = guard and not self.undefined[guard]
  return not empty and self.conditionals > opened and self:ask("", guard) ~= false
end

---@param path string
function Inclusion:add_file(path)
  local identity = core.real_path(path) or path
  local header = self.headers[identity]
  if header and not self:repeats(header) then
    return
  elseif self.depth == MAX_DEPTH then
    errors.input("%s is more than %d includes deep", path, MAX_DEPTH)
  end
  header = header or new_header(files.read_code(path, includes.MAX_BYTES), identity)
  local outer = self.open[identity]
  self.headers[identity], self.open[identity] = header, self.conditionals
  self.depth = self.depth + 1
  self:add_text(header, path, { paths.directory(path) })
  self.open[identity], self.depth = outer, self.depth - 1
end

---A header that is not found may be the compiler's own, or sit in a branch that is not taken.
---@param operand string such as <name.h>, with its quotes or brackets
---@param beside string[] where to look first
---@return string? path
function Inclusion:find(operand, beside)
  local name = operand:match '^%s*["<]([^">]+)[">]'
  return name and (includes.search(name, beside) or includes.search(name, self.search))
end

---The compiler cannot see the directories that hmem searches.
---@param line string
---@param beside string[]
---@return string
function Inclusion:answer_has_include(line, beside)
  return (
    line:gsub("__has_include%s*%(([^()]*)%)", function(operand)
      return self:find(operand, beside) and "1"
    end)
  )
end

---A comment that begins or ends on the line of a replaced directive must still do so.
---@param line string
---@param bare string the same without comments
---@return string before
---@return string after
local function comment_ends(line, bare)
  local opens = line:find "/%*" and not line:match(".*/%*(.*)"):find "%*/"
  return line:sub(1, (bare:find "%S" or 1) - 1), opens and " /*" or ""
end

---Puts in what an #include names, if that is found or may yet be.
---@param operand string
---@param beside string[]
---@param marker string the #line that names the directive
---@return boolean replaced
function Inclusion:include(operand, beside, marker)
  local computed = self.answers ~= nil and operand:match "^%s*[%a_]" ~= nil
  local expanded = not computed and operand or self:ask(operand)
  local path = expanded and self:find(expanded, beside)
  if path then
    self:add_file(path)
  elseif computed and expanded then
    self:add(marker .. "\n#include " .. expanded)
  end
  return computed or path ~= nil
end

---A file that is being read.
---@class hmem.IncludeCursor
---@field name string
---@field beside string[] where its includes are looked for first
---@field number integer of the current line
---@field included boolean whether a file has been put into it

---@param file hmem.IncludeCursor
---@param line string
---@param bare string the same without comments
function Inclusion:add_directive(file, line, bare)
  local word, rest = c_text.directive(bare)
  local before, after = comment_ends(line, bare)
  self.conditionals = self.conditionals + c_text.nesting(word)
  if word == "include" then
    local marker = c_text.line_marker(file.number, file.name)
    self:add(before)
    if self:include(rest, file.beside, marker) then
      self:add(marker .. "\n" .. after)
      file.included = true
    else
      self.lines[#self.lines] = line
    end
  elseif word == "pragma" and rest:match "^once" then
    self:add(before .. after)
  elseif word == "if" or word == "elif" then
    self:add(self:answer_has_include(line, file.beside))
  else
    self:add(line)
  end
  if word == "undef" then
    self.undefined[rest:match "^[%w_]*"] = true
  elseif file.included and (word == "endif" or word == "else") and after == "" then
    -- Markers inside a skipped branch are skipped with it.
    self:add(c_text.line_marker(file.number + 1, file.name))
  end
end

---@param header hmem.Header
---@param name string
---@param beside string[] where its includes are looked for first
function Inclusion:add_text(header, name, beside)
  self.bytes = self.bytes + #header.code + 100
  if self.bytes > includes.MAX_BYTES then
    errors.input("with its includes, the source is larger than %d bytes", includes.MAX_BYTES)
  end
  if header.once then
    self:add(("#ifndef %s\n#define %s"):format(header.guard, header.guard))
    self.conditionals = self.conditionals + 1
  end
  self:add(c_text.line_marker(1, name))
  local file, continued = { name = name, beside = beside, number = 0, included = false }, false
  local next_line, next_bare = header.code:gmatch "([^\n]*)\n?", header.bare:gmatch "([^\n]*)\n?"
  for line in next_line do
    local bare = next_bare()
    local word = not continued and c_text.directive(bare)
    file.number = file.number + 1
    while word == "include" and line:sub(-1) == "\\" do
      line, bare = line:sub(1, -2) .. (next_line() or ""), bare:sub(1, -2) .. (next_bare() or "")
      file.number = file.number + 1
    end
    if word then
      self:add_directive(file, line, bare)
    else
      self:add(line)
    end
    continued = line:sub(-1) == "\\"
  end
  self:add(header.once and "\n#endif" or "")
  self.conditionals = self.conditionals - (header.once and 1 or 0)
end

---Has the compiler answer the questions up to the first that it reaches. What follows that one may
---depend on the file that is still missing there.
---@param expand hmem.MacroExpander
function Inclusion:learn(expand)
  local last = 1
  while self.questions[last].guarded and self.questions[last + 1] do
    last = last + 1
  end
  local cut = self.questions[last]
  local code = table.concat(self.lines, "\n", 1, cut.line) .. ("\n#endif"):rep(cut.conditionals)
  local number, answer = (expand(code)[1] or ""):match "^(%d+): ?(.*)"
  for i = 1, last do
    local reached = self.questions[i].number == tonumber(number)
    self.answers[self.questions[i].number] = reached and answer
    if reached then
      return
    end
  end
end

---@class hmem.IncludeJob
---@field prelude string[] lines that go first
---@field search string[] directories, after that of the file with the #include
---@field path? string
---@field code? string in place of a file

---@param job hmem.IncludeJob
---@param expand? hmem.MacroExpander without it, an include that needs the compiler is not put in
---@return string code
function includes.flatten(job, expand)
  local answers = expand and {}
  while true do
    local inclusion = setmetatable({
      lines = { table.concat(job.prelude, "\n") },
      bytes = 0,
      search = job.search,
      headers = {},
      open = {},
      depth = 0,
      conditionals = 0,
      undefined = {},
      answers = answers,
      asked = 0,
      questions = {},
    }, Inclusion)
    if job.path then
      inclusion:add_file(job.path)
    else
      inclusion:add_text(new_header(job.code, "source"), "source", paths.script_directories())
    end
    if not expand or not inclusion.questions[1] then
      return table.concat(inclusion.lines, "\n") .. "\n"
    end
    inclusion:learn(expand)
  end
end

return includes
