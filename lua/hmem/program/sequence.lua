-- Many launches with the loop in C: no event for each, and a queue that never grows.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local validate = require "hmem.base.validate"

-- A batch grows to this many launches while it stays this short, so that a stop is prompt.
local FIRST_BATCH, MAX_BATCH, BATCH_SECONDS = 16, 1024, 0.05

---@class hmem.SequenceLaunch
---@field kernel hmem.Kernel
---@field global integer|integer[]
---@field group? integer|integer[]
---@field offset? integer|integer[]

---@class hmem.SequenceOptions
---@field queue? hmem.Queue in order
---@field after? hmem.Event|hmem.Event[]
---@field wait_each? boolean wait after every launch
---@field progress? fun(done: integer, count: integer)

---@class hmem.Sequence
---@field launches hmem.SequenceLaunch[]
local Sequence = {}
Sequence.__index = Sequence

---Enqueues `count` launches, going round the list.
---@param count integer
---@param options? hmem.SequenceOptions
---@return hmem.Event? event of the last batch
function Sequence:run(count, options)
  options = options or {}
  validate.type(self, "table", "the sequence")
  validate.type(count, "integer", "the number of launches")
  validate.fields(options, {
    queue = "userdata|nil",
    after = "userdata|table|nil",
    wait_each = "boolean|nil",
    progress = "function|nil",
  }, "run")
  if count < 0 then
    errors.misuse("the number of launches must not be negative, not %d", count)
  end
  local batch =
    { first = 0, queue = options.queue, after = options.after, wait_each = options.wait_each }
  local size, previous = FIRST_BATCH, nil
  while batch.first < count do
    local started = core.now()
    -- A CPU's cores are the host's, so enqueuing ahead would only compete with the kernels.
    if previous and previous.device.type == "cpu" then
      previous:wait()
    end
    batch.count = math.min(size, count - batch.first)
    local event = core.launch_batch(self.launches, batch)
    batch.first, batch.after = batch.first + batch.count, nil
    -- The newest batch keeps a GPU busy during the wait for the one before.
    if previous then
      previous:wait():close()
    end
    previous = event
    if core.now() - started < BATCH_SECONDS then
      size = math.min(2 * size, MAX_BATCH)
    else
      size = math.max(size // 2, 1)
    end
    if options.progress then
      options.progress(batch.first, count)
    end
  end
  return previous
end

Sequence.run = core.public(Sequence.run)

---@param launches hmem.SequenceLaunch[]
---@return hmem.Sequence
return function(launches)
  validate.type(launches, "table", "a sequence")
  return setmetatable({ launches = launches }, Sequence)
end
