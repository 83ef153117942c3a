-- Escapes users' text for each language that hmem writes, so that it is never read as code or
-- markup.
local text = require "hmem.base.text"

local escape = {}

local ENTITIES = { ["&"] = "&amp;", ["<"] = "&lt;", [">"] = "&gt;", ['"'] = "&quot;" }

---@param value any
---@return string
function escape.markdown(value)
  local words = text.valid_utf8(tostring(value))
  if not words:find "[\\`*|%[%]~$#&<>_%c]" then -- most cells of a table are plain figures
    return words
  end
  words = words:gsub("[\\`*|%[%]~$#]", "\\%0"):gsub("[&<>]", ENTITIES)
  -- An underscore inside a word is never emphasis.
  words = words:gsub("()_", function(place)
    if not words:sub(math.max(place - 1, 1), place + 1):match "^%w_%w$" then
      return "\\_"
    end
  end)
  return (words:gsub("\r?\n", "<br>"):gsub("%c", " "))
end

---For an element's content or a double-quoted attribute.
---@param value any
---@return string
function escape.html(value)
  return (text.valid_utf8(tostring(value)):gsub('[&<>"]', ENTITIES):gsub("[^\n%C]", " "))
end

---A gnuplot string, on one line. As octal codes, quotes and backticks mean nothing to its scanner.
---@param value any
---@return string
function escape.gnuplot(value)
  local coded = text.printable(value):gsub("[\"'`\\@#;$]", function(character)
    -- A code that starts with 0 has four digits.
    return (character:byte() < 64 and "\\%04o" or "\\%03o"):format(character:byte())
  end)
  return '"' .. coded .. '"'
end

return escape
