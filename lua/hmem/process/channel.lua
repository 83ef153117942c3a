-- Records between a supervisor and its worker: a line of JSON each.
local json = require "hmem.base.json"

---@class hmem.Channel
---@field process hmem.Process
---@field partial string[] the start of a line that is not whole yet
local Channel = {}
Channel.__index = Channel

---@param process hmem.Process
---@return hmem.Channel
function Channel.new(process)
  return setmetatable({ process = process, partial = {} }, Channel)
end

---@param record table
---@return boolean? sent nil if the other end has gone
function Channel:send(record)
  return self.process:send(json.encode_raw(record) .. "\n")
end

---@param milliseconds integer how long to wait
---@return table[]? records perhaps none; nil once the other end has gone
---@return boolean? silent nothing at all came
function Channel:receive(milliseconds)
  local received = self.process:receive(milliseconds)
  if not received then
    return nil
  end
  local records = {}
  for piece, newline in received:gmatch "([^\n]*)(\n?)" do
    table.insert(self.partial, piece)
    if newline ~= "" then
      records[#records + 1], self.partial = json.decode(table.concat(self.partial)), {}
    end
  end
  return records, received == ""
end

return Channel
