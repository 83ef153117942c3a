-- Gives every run of a program the same standard input.
local core = require "hmem.core"
local files = require "hmem.base.files"

---@class hmem.StandardInput
---@field start? integer where reading starts, if standard input is a file
---@field again? string the file that later runs read, if standard input is not a file
---@field recording? { path: string }
local StandardInput = {}
StandardInput.__index = StandardInput

---@return hmem.StandardInput # to be closed
function StandardInput.open()
  return setmetatable({ start = io.stdin:seek() }, StandardInput)
end

---Call this before each run. A pipe may never end, so it is recorded while the first run reads it.
---@return hmem.Streams
function StandardInput:next()
  if self.start then
    io.stdin:seek "end" -- so that the C library does not take the next seek for one that it can skip
    io.stdin:seek("set", self.start)
    return {}
  elseif self.again then
    return { input = self.again }
  elseif core.terminal_width(io.stdin) then
    self.again = "/dev/null" -- Nobody would see a later run's prompt.
    return {}
  end
  self.recording = files.temporary()
  self.again = self.recording.path
  return { recording = self.again }
end

function StandardInput:__close()
  local _ <close> = self.recording
end

return StandardInput
