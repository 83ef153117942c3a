-- Lua source that reads as if it were typed.
local lengths = require "hmem.cli.new.lengths"
local paths = require "hmem.base.paths"
local text = require "hmem.base.text"

local WIDTH = 100

---Lines, with an indentation that follows the blocks.
---@class hmem.Writer
---@field lines string[]
---@field margin string
---@field directory string where the script goes
local Writer = {}
Writer.__index = Writer

---@param directory string
---@return hmem.Writer
function Writer.new(directory)
  return setmetatable({ lines = {}, margin = "", directory = directory }, Writer)
end

---@param format string
function Writer:line(format, ...)
  table.insert(self.lines, format == "" and "" or self.margin .. format:format(...))
end

---@param format string
function Writer:open(format, ...)
  self:line(format, ...)
  self.margin = self.margin .. "  "
end

---@param format string
function Writer:close(format, ...)
  self.margin = self.margin:sub(3)
  self:line(format, ...)
end

---A line that may be broken at any space.
---@param format string
function Writer:wrapped(format, ...)
  local continuation = self.margin .. (format:match "^%-%- " or "  ")
  table.insert(self.lines, text.wrap(self.margin .. format:format(...), WIDTH, continuation))
end

---A table constructor, with a line for each field if it is too long for one.
---@param before string
---@param fields string[]
---@param after string
function Writer:table(before, fields, after)
  local whole = ("%s{ %s }%s"):format(before, table.concat(fields, ", "), after)
  if text.width(self.margin .. whole) <= WIDTH then
    return self:line("%s", whole)
  end
  self:open("%s{", before)
  for _, field in ipairs(fields) do
    self:line("%s,", field)
  end
  self:close("}%s", after)
end

---@param value string
---@return string literal on one line
function Writer.quote(value)
  local escaped = value:gsub('[\\"]', "\\%0"):gsub("%c", function(control)
    return ("\\%03d"):format(control:byte())
  end)
  return '"' .. escaped .. '"'
end

---@param name string
---@return string # its spelling in a table constructor
function Writer.key(name)
  return lengths.is_identifier(name) and name or "[" .. Writer.quote(name) .. "]"
end

---@param path string as the user gave it
---@return string # as the script finds it, from any directory
function Writer:beside(path)
  return ("hmem.beside %s"):format(Writer.quote(paths.relative(path, self.directory)))
end

return Writer
