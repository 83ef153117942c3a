-- A timeline in Chrome's trace event format, which Perfetto opens. The host is one process, and
-- each device another, with a track for each queue.
local errors = require "hmem.base.errors"
local json = require "hmem.base.json"
local lists = require "hmem.base.lists"

-- About 75 MB of JSON, which a browser still opens.
local MAX_EVENTS = 500000
local HOST = 1

---@class hmem.Trace
---@field events string[] encoded
---@field dropped integer
---@field origin? integer the host's clock at the start, in nanoseconds
---@field turn? hmem.Record the "begin" of the case in hand
---@field latest number the host's clock at the last record, in seconds
---@field processes table<string, integer> by device
---@field process_count integer
---@field lanes table<string, { id: integer, free_at: integer }[]> by process and queue
---@field track_count integer
local Trace = {}
Trace.__index = Trace

---@return hmem.Trace
function Trace.new()
  local self = setmetatable({
    events = {},
    dropped = 0,
    latest = 0,
    processes = {},
    process_count = HOST,
    lanes = {},
    track_count = HOST,
  }, Trace)
  self:name("process_name", HOST, HOST, "host")
  self:name("thread_name", HOST, HOST, "cases")
  return self
end

---@param what "process_name"|"thread_name"
---@param process integer
---@param track integer
---@param name string
function Trace:name(what, process, track, name)
  self.events[#self.events + 1] =
    json.encode { name = what, ph = "M", pid = process, tid = track, args = { name = name } }
end

---@param event table its name, category and track
---@param from integer nanoseconds by the host's clock
---@param to integer
function Trace:span(event, from, to)
  if #self.events >= MAX_EVENTS then
    self.dropped = self.dropped + 1
    return
  end
  event.ph, event.ts, event.dur = "X", (from - self.origin) / 1000, (to - from) / 1000
  self.events[#self.events + 1] = json.encode(event)
end

---@param name string
---@param category string
---@param from number seconds
---@param to number
function Trace:host_span(name, category, from, to)
  local event = { name = name, cat = category, pid = HOST, tid = HOST }
  self:span(event, math.floor(from * 1e9), math.floor(to * 1e9))
end

function Trace:end_turn()
  if self.turn then
    self:host_span(self.turn.case.name, "case", self.turn.at, self.latest)
    self.turn = nil
  end
end

---Spans on one track must not overlap, so a queue that runs commands side by side gets several.
---@param process integer
---@param queue integer
---@param from integer
---@param to integer
---@return integer track
function Trace:track(process, queue, from, to)
  local key = process .. ":" .. queue
  local lanes, i = self.lanes[key] or {}, 1
  while lanes[i] and lanes[i].free_at > from do
    i = i + 1
  end
  if not lanes[i] then
    self.track_count = self.track_count + 1
    self.lanes[key], lanes[i] = lanes, { id = self.track_count, free_at = to }
    local name = ("queue %d"):format(queue)
    if i > 1 then
      name = name .. ", lane " .. i
    end
    self:name("thread_name", process, self.track_count, name)
  end
  lanes[i].free_at = to
  return lanes[i].id
end

---@param record hmem.Record
function Trace:commands(record)
  local key = record.device .. "\0" .. tostring(record.index)
  if not self.processes[key] then
    self.process_count = self.process_count + 1
    self.processes[key] = self.process_count
    self:name("process_name", self.process_count, 0, record.device)
  end
  -- The device's times must be moved onto the host's clock. The host reads its own just before the
  -- driver stamps a command as queued, so each difference between the two is a little too small, and
  -- the largest is the best.
  local process, timed, offset = self.processes[key], {}, math.mininteger
  for _, command in ipairs(record.commands) do
    if command.queued > 0 and command.start > 0 and command.finish >= command.start then
      timed[#timed + 1], offset = command, math.max(offset, command.host_queued - command.queued)
    end
  end
  self.dropped = self.dropped + record.dropped + #record.commands - #timed
  lists.sort_by(timed, "start")
  for _, command in ipairs(timed) do
    local from, to = command.start + offset, command.finish + offset
    local event = { name = command.name, cat = command.activity, pid = process }
    event.tid = self:track(process, command.queue, from, to)
    event.args = { waited_us = (command.start - command.queued) / 1000 }
    if command.bytes > 0 then
      event.args.bytes = command.bytes
    end
    self:span(event, from, to)
  end
end

---@param record hmem.Record
function Trace:add(record)
  if not record.at then
    return
  end
  self.origin, self.latest = self.origin or math.floor(record.at * 1e9), record.at
  if record.kind == "span" then
    self:host_span(record.name, "host", record.from, record.at)
  elseif record.kind == "begin" then
    self:end_turn()
    self.turn = record
  elseif record.kind == "trace" then
    self:end_turn()
    self:commands(record)
  end
end

---@return string
function Trace:render()
  self:end_turn()
  if self.dropped > 0 then
    errors.warn(
      "the trace lacks %d events, past its limit or without true timestamps",
      self.dropped
    )
  end
  local frame = '{"displayTimeUnit":"ns","otherData":{"dropped":%d},"traceEvents":[\n%s\n]}\n'
  return frame:format(self.dropped, table.concat(self.events, ",\n"))
end

return Trace
