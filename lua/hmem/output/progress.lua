-- A progress bar on standard error, only where that is a terminal.
local core = require "hmem.core"
local text = require "hmem.base.text"

local BAR_WIDTH, REDRAW_SECONDS = 20, 0.1

---@class hmem.Progress
---@field enabled boolean
---@field started number
---@field drawn_at number
---@field visible? boolean
---@field total number of cases; 0 until it is known
---@field done number
---@field label string
---@field fraction? number of the run in hand
local Progress = {}
Progress.__index = Progress

---@param quiet? boolean
---@return hmem.Progress
function Progress.new(quiet)
  local enabled = not quiet and core.terminal_width(io.stderr) ~= nil and os.getenv "TERM" ~= "dumb"
  return setmetatable(
    { enabled = enabled, started = core.now(), drawn_at = 0, total = 0, done = 0, label = "" },
    Progress
  )
end

function Progress:clear()
  if self.visible then
    io.stderr:write "\r\27[K"
    self.visible, self.drawn_at = false, 0
  end
end

Progress.__close = Progress.clear

function Progress:draw()
  local now = core.now()
  if not self.enabled or self.total == 0 or now - self.drawn_at < REDRAW_SECONDS then
    return
  end
  local filled = math.floor(BAR_WIDTH * math.min(self.done / self.total, 1))
  local label = text.printable(self.label)
  if self.fraction then
    label = ("%.0f%% of %s"):format(100 * self.fraction, label)
  end
  local line = ("%s%s %d/%d  %.0f s  %s"):format(
    ("█"):rep(filled),
    ("░"):rep(BAR_WIDTH - filled),
    math.floor(self.done),
    self.total,
    now - self.started,
    label
  )
  -- A line that wrapped could not be drawn over.
  local cut = utf8.offset(line, core.terminal_width(io.stderr) or 80)
  io.stderr:write("\r", line:sub(1, (cut or 0) - 1), "\27[K")
  self.visible, self.drawn_at = true, now
end

---For work that sends no records of a run.
---@param label string
---@param done number
---@param total number
function Progress:show(label, done, total)
  self.label, self.done, self.total, self.fraction = label, done, total, nil
  self:draw()
end

---@param record hmem.Record
function Progress:add(record)
  if record.kind == "start" then
    self.total = record.total
  elseif record.kind == "begin" then
    self.done, self.label, self.fraction = record.done, record.case.name, nil
  elseif record.kind == "progress" then
    self.fraction = record.fraction
  elseif record.kind ~= "tick" then
    return self:clear() -- something else is about to be printed
  end
  self:draw()
end

return Progress
