-- Small things done to strings all over hmem.
local core = require "hmem.core"
local lists = require "hmem.base.lists"

local text = {}

---@param list any[]
---@param separator? string
---@return string
function text.join(list, separator)
  return table.concat(lists.map(list, tostring), separator or ", ")
end

---A few names as a list, or else their number, as in "12 kernels".
---@param names string[]
---@param most integer
---@param plural string
---@return string
function text.join_or_count(names, most, plural)
  if #names > most then
    return #names .. " " .. plural
  end
  return text.join(names)
end

---@param value string
---@return string
function text.trim(value)
  local first = value:find "%S"
  if not first then
    return ""
  end
  return value:match(".*%S", first)
end

---Edits between two words, where swapping neighbours counts as one.
---@param a string
---@param b string
---@return integer
local function distance(a, b)
  local before, previous = {}, {}
  for j = 0, #b do
    previous[j] = j
  end
  for i = 1, #a do
    local row = { [0] = i }
    for j = 1, #b do
      local change = a:byte(i) == b:byte(j) and 0 or 1
      row[j] = math.min(previous[j] + 1, row[j - 1] + 1, previous[j - 1] + change)
      if i > 1 and j > 1 and a:byte(i) == b:byte(j - 1) and a:byte(i - 1) == b:byte(j) then
        row[j] = math.min(row[j], before[j - 2] + 1)
      end
    end
    before, previous = previous, row
  end
  return previous[#b]
end

---The candidate that `word` is most likely a misspelling of, if any is close.
---@param word string
---@param candidates any[]
---@return string?
function text.nearest(word, candidates)
  if #word > 100 then
    return nil
  end
  local best, fewest = nil, math.min(#word // 3 + 1, 3) + 1
  for _, candidate in ipairs(candidates) do
    local typed, known = word:lower(), tostring(candidate):lower()
    local edits = distance(typed, known)
    if #typed >= 3 and known:sub(1, #typed) == typed then -- an abbreviation
      edits = 1
    end
    if edits < fewest and edits < #known then
      best, fewest = tostring(candidate), edits
    end
  end
  return best
end

---Text to append to an error about `word`: "; did you mean ...?", or else the list of candidates.
---@param word any
---@param candidates any[]
---@return string
function text.suggest(word, candidates)
  local nearest = text.nearest(tostring(word), candidates)
  if nearest then
    return ("; did you mean %s?"):format(nearest)
  elseif candidates[1] then
    return "; choose from " .. text.join(candidates)
  end
  return "; there are none"
end

---A number in the fewest digits that read back as the same one. `tostring` stops at 14.
---@param value number
---@return string
function text.exact_number(value)
  local digits = tostring(value)
  for precision = 15, 17 do
    if tonumber(digits) ~= value then
      digits = ("%." .. precision .. "g"):format(value):gsub("^%-?%d+$", "%0.0")
    end
  end
  return (digits:gsub(",", ".")) -- some locales have a decimal comma
end

---FNV-1a, as 16 hexadecimal digits.
---@param value string
---@return string
function text.hash(value)
  return ("%016x"):format(core.hash(value))
end

---@param hex string two hexadecimal digits for each byte
---@return string bytes
function text.from_hex(hex)
  return (hex:gsub("..", function(pair)
    return string.char(tonumber(pair, 16))
  end))
end

---One word for a POSIX shell, whatever it holds.
---@param word string
---@return string
function text.shell_quote(word)
  return word:match "^[%w_.,:/=@%%+^-]+$" or ("'%s'"):format(word:gsub("'", "'\\''"))
end

---@param words string[]
---@return string # a command line that a POSIX shell splits into these words
function text.shell_command(words)
  return table.concat(lists.map(words, text.shell_quote), " ")
end

---Replaces each byte that is not part of valid UTF-8.
---@param value string
---@return string
function text.valid_utf8(value)
  if utf8.len(value) then
    return value
  end
  local parts, start = {}, 1
  while true do
    local length, bad = utf8.len(value, start)
    if length then
      return table.concat(parts) .. value:sub(start)
    end
    parts[#parts + 1] = value:sub(start, bad - 1) .. "\u{fffd}"
    start = bad + 1
  end
end

---The value as one line, with its control characters escaped so that a terminal only shows them.
---@param value any
---@return string
function text.printable(value)
  local shown = text.valid_utf8(tostring(value)):gsub("%c", function(control)
    if control == "\n" then
      return "\\n"
    end
    return ("\\%03d"):format(control:byte())
  end)
  return shown
end

---@param value string
---@return integer columns
function text.width(value)
  return utf8.len(value) or #value
end

---@param values string[]
---@return integer columns of the widest
function text.max_width(values)
  local width = 0
  for _, value in ipairs(values) do
    width = math.max(width, text.width(value))
  end
  return width
end

---@param value string
---@param width integer
---@param right? boolean align to the right
---@return string
function text.pad(value, width, right)
  local spaces = (" "):rep(width - text.width(value))
  if right then
    return spaces .. value
  end
  return value .. spaces
end

---Breaks a paragraph at spaces. Lines after the first start with `indent`.
---@param paragraph string
---@param width integer
---@param indent? string
---@return string
function text.wrap(paragraph, width, indent)
  local lines, line = {}, ""
  for spaces, word in paragraph:gmatch "( *)([^ ]+)" do
    if line:find "%S" and text.width(line .. spaces .. word) > width then
      lines[#lines + 1] = line
      line = (indent or "") .. word
    else
      line = line .. spaces .. word
    end
  end
  lines[#lines + 1] = line
  return table.concat(lines, "\n")
end

return text
