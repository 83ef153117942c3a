-- Gives every run of a program the same standard input.
local core = require "hmem.core"
local text = require "hmem.base.text"
local tree = require "hmem.capture.tree"

---@class hmem.StandardInput
---@field start? integer where reading starts, if standard input is a file
---@field again? string the file that later runs read, if standard input is not a file
---@field scratch? { path: string }
---@field recorder? hmem.Process
local StandardInput = {}
StandardInput.__index = StandardInput

---@return hmem.StandardInput # to be closed
function StandardInput.open()
  return setmetatable({ start = io.stdin:seek() }, StandardInput)
end

---A pipe may never end, so it is recorded while the first run reads it, and not beforehand.
---@return string path of a pipe with the same content
function StandardInput:record()
  self.scratch = tree.temporary()
  local pipe = self.scratch.path .. "/pipe"
  self.again = self.scratch.path .. "/recorded"
  assert(os.execute("mkfifo " .. text.shell_quote(pipe)))
  self.recorder = core.spawn(false, "/bin/sh", "-c", 'exec tee "$0" >"$1" 2>&-', pipe, self.again)
  return pipe
end

---Call this before each run.
---@return string? path of the file that it is to read; nil for this process's own standard input
function StandardInput:next()
  if self.start then
    io.stdin:seek "end" -- so that the C library does not take the next seek for one that it can skip
    io.stdin:seek("set", self.start)
  elseif self.again then
    self:stop_recording()
    return self.again
  elseif core.terminal_width(io.stdin) then
    self.again = "/dev/null" -- Nobody would see a later run's prompt.
  else
    return self:record()
  end
end

function StandardInput:stop_recording()
  if self.recorder then
    self.recorder:close()
  end
end

function StandardInput:__close()
  self:stop_recording()
  local _ <close> = self.scratch
end

return StandardInput
