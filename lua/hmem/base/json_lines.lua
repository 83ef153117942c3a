-- A log on disk with one JSON value a line. It is only appended to, so a process that is killed
-- loses at most the line that it was writing.
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local json = require "hmem.base.json"
local paths = require "hmem.base.paths"

local json_lines = {}

---@param value any
---@return string
local function line_of(value)
  return json.encode_raw(value) .. "\n"
end

---The values of a log, without any half-written line. A missing log is an empty one.
---@param path string
---@return any[]
function json_lines.read(path)
  local values = {}
  if paths.is_file(path) then
    local file <close> = files.open(path)
    for line in file:lines() do
      values[#values + 1] = json.decode(line)
    end
  end
  return values
end

---@param path string
---@param value any
function json_lines.append(path, value)
  local file <close>, refusal = io.open(path, "a+b")
  if not file then
    errors.runtime("cannot write %s", refusal)
  end
  ---@cast file file*
  file:setvbuf "no"
  local line = line_of(value)
  if file:seek("end", -1) and file:read(1) ~= "\n" then -- the last line is half written
    line = "\n" .. line
  end
  file:seek "end"
  local written, reason = file:write(line)
  if not written then
    errors.runtime("cannot write %s: %s", path, reason)
  end
end

---Starts a log afresh with these values. On any failure, the old one stays.
---@param path string
---@param values any[]
function json_lines.replace(path, values)
  files.replace(path, function(write)
    for _, value in ipairs(values) do
      write(line_of(value))
    end
  end)
end

return json_lines
