-- The little of C's lexical rules that hmem needs: comments, literals and continued lines.
local text = require "hmem.base.text"

local c_text = {}

---The same code, with each comment and each string or character literal replaced.
---@param code string
---@param replace fun(piece: string, is_comment: boolean): string a // comment has its line's end
---@return string
local function replace_pieces(code, replace)
  local parts, position = {}, 1
  while true do
    local start = code:find("[/\"']", position)
    if not start then
      return table.concat(parts) .. code:sub(position)
    end
    local opener, stop = code:sub(start, start + 1), start
    local comment = opener == "//" or opener == "/*"
    if opener == "//" then
      stop = select(2, code:find("[^\\]\n", start)) or #code
    elseif opener == "/*" then
      stop = select(2, code:find("*/", start + 2, true)) or #code
    elseif opener:sub(1, 1) ~= "/" then
      repeat
        local escaped = code:sub(stop, stop) == "\\"
        stop = code:find("[\\\n" .. opener:sub(1, 1) .. "]", stop + (escaped and 2 or 1))
          or #code + 1
      until code:sub(stop, stop) ~= "\\"
    end
    local piece = code:sub(start, stop)
    parts[#parts + 1] = code:sub(position, start - 1)
    parts[#parts + 1] = piece == "/" and piece or replace(piece, comment)
    position = stop + 1
  end
end

---The same text and lines, with each comment turned to spaces.
---@param code string
---@return string
function c_text.without_comments(code)
  return replace_pieces(code, function(piece, is_comment)
    return is_comment and piece:gsub("[^\n]", " ") or piece
  end)
end

---Code that has no comments, with a 0 for each literal, so that no bracket in one is counted.
---@param code string
---@return string
function c_text.without_literals(code)
  return replace_pieces(code, function(piece)
    return "0" .. piece:gsub("[^\n]", "")
  end)
end

---The lines as the preprocessor sees them: without comments, and joined where a backslash or a
---comment continues one. Empty lines follow a joined one, so that each keeps its number.
---@param code string
---@return string[]
function c_text.logical_lines(code)
  local bare = replace_pieces(code, function(piece, is_comment)
    if not is_comment then
      return piece
    end
    local continued = piece:gsub("[^\n]", ""):gsub("\n", "\\\n")
    return " " .. (piece:sub(1, 2) == "//" and continued:gsub("\\\n$", "\n") or continued)
  end)
  local lines, parts = {}, {}
  for line in (bare .. "\n"):gmatch "([^\n]*)\n" do
    local start = line:sub(-1) == "\\" and line:sub(1, -2)
    parts[#parts + 1] = start or line
    if not start then
      for i = 1, #parts do
        lines[#lines + 1] = i == 1 and table.concat(parts) or ""
      end
      parts = {}
    end
  end
  return lines
end

---@param line string without comments
---@return string? word such as "include", if the line is a directive
---@return string rest
function c_text.directive(line)
  local after = line:match "^%s*#()" or line:match "^%s*%%:()"
  if after then
    return line:match("^%s*([%w_]*)%s*(.*)", after)
  end
  return nil, ""
end

---How a directive changes the number of open conditionals.
---@param word? string
---@return integer
function c_text.nesting(word)
  return (word == "if" or word == "ifdef" or word == "ifndef") and 1 or word == "endif" and -1 or 0
end

---@param number integer
---@param name string
---@return string
function c_text.line_marker(number, name)
  return ('#line %d "%s"'):format(number, text.printable(name):gsub('[\\"?]', "\\%0"))
end

return c_text
