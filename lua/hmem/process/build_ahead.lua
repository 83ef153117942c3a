-- Fills the driver's cache with a sweep's programs, on several of the host's cores at once. Only
-- opening a case tells what it builds, so helper processes open the cases, and measure nothing.
local Channel = require "hmem.process.channel"
local Session = require "hmem.run.session"
local Trial = require "hmem.run.trial"
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local runner = require "hmem.run"
local scripts = require "hmem.run.script"

local build_ahead = {}

-- Each helper adds about a quarter of a second, as drivers open one context at a time. So there are
-- few, and none for a few cases. A helper needs room on the device for its context and a case.
local CASES_EACH, DEVICE_BYTES_EACH, MOST_HELPERS = 2, 2 << 30, 4
local LEAST_HELPERS, POLL_MILLISECONDS = 3, 5

-- How long to wait for the helpers, as one may hang in a case's set-up. The worker then hangs in
-- the same case, which is reported as timed out.
local MOST_SECONDS = 30

---A helper's job: it opens each case that it is sent the number of.
---@param job hmem.Job
---@param emit fun(record: hmem.Record)
---@param channel hmem.Channel
function build_ahead.work(job, emit, channel)
  local scenario = scripts.run_file(job.script, job.arguments).value
  local opened, planned = runner.start(scenario, job.options, function() end)
  local session <close> = Session.new(scenario, job.options, opened[1], function() end)
  local cases = {}
  -- The cases of a group often share their programs, so the first of every group comes first.
  for _, group in ipairs(planned[1].groups) do
    table.insert(cases, group[1])
  end
  for _, group in ipairs(planned[1].groups) do
    table.move(group, 2, #group, #cases + 1, cases)
  end
  emit { kind = "ready" }
  local requests = channel:receive(1000)
  while requests do
    for _, request in ipairs(requests) do
      local trial = Trial.new(session, cases[request.case])
      errors.try(trial.open, trial)
      errors.try(trial.close, trial)
      emit { kind = "ready" }
    end
    requests = channel:receive(1000)
  end
end

---@param job hmem.Job the worker's
---@param device integer its index
---@return hmem.Channel
local function start_helper(job, device)
  local options = lists.merged(job.options, { device = device })
  local channel = Channel.new(core.spawn(true, paths.command(), "--worker"))
  local task = "hmem.process.build_ahead"
  channel:send { task = task, script = job.script, arguments = job.arguments, options = options }
  return channel
end

---Hands out the cases in order, and returns when the helpers have opened them all or are lost.
---@param helpers hmem.Channel[]
---@param count integer of the cases
---@param seconds number at most
local function hand_out(helpers, count, seconds)
  local sent, deadline = 0, core.now() + seconds
  while helpers[1] and core.now() < deadline do
    errors.stop_if_cancelled()
    core.sleep(POLL_MILLISECONDS)
    helpers = lists.filter(helpers, function(helper)
      local records = helper:receive(0)
      if records and not records[1] then
        return true -- it is still at work
      elseif not records or records[1].kind ~= "ready" or sent == count then
        helper.process:close() -- this takes a while, so it is best done while others still build
        return false
      end
      sent = sent + 1
      return helper:send { case = sent }
    end)
  end
end

---Has helpers open every case of a job on one device, if the host and the device have room for them.
---@param job hmem.Job
---@param device hmem.Device
---@param count integer of the cases
function build_ahead.run(job, device, count)
  local room = device.global_bytes // DEVICE_BYTES_EACH
  local size = math.min(core.usable_cpus(), room, count // CASES_EACH, MOST_HELPERS)
  if size < LEAST_HELPERS then
    return
  end
  local helpers = {}
  -- Whatever goes wrong here, the worker can still build the programs itself.
  errors.try(function()
    for i = 1, size do
      helpers[i] = start_helper(job, device.index)
    end
    hand_out(helpers, count, math.min(MOST_SECONDS, (job.options.timeout or math.huge) / 5))
  end)
  for _, helper in ipairs(helpers) do
    helper.process:close()
  end
  errors.stop_if_cancelled()
end

return build_ahead
