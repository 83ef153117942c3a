-- One run of a stepper: two grids that take turns, and the launches that lead from one to the other.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local sequence = require "hmem.program.sequence"

-- Reading the run's state drains the queue, so it is done only this often.
local CHECK_SECONDS = 0.25
-- A timing is the best of a few bursts of launches.
local BURSTS, BURST_SECONDS, MOST_BURST = 3, 0.002, 200
-- Grids, state, parity, steps, width and height come before the user's parameters.
local OWN_PARAMETERS = 7

---@class hmem.StepJob
---@field model hmem.StepModel
---@field device hmem.Device
---@field problem hmem.StepProblem
---@field grids hmem.Array[] the user's, and a spare
---@field state hmem.Array RunState in step.cl
---@field arguments any[]
---@field progress? fun(done: integer, steps: integer)
---@field side 0|1 which grid is current
---@field start integer
---@field steps integer
---@field done integer steps enqueued
---@field launches integer
---@field checked_at number
---@field owned any[] closed with the job
local Job = {}
Job.__index = Job

---@param model hmem.StepModel
---@param grid hmem.Array
---@return hmem.StepProblem
function Job.describe(model, grid)
  local shape = grid.shape
  return {
    width = shape[#shape],
    height = shape[#shape - 1] or 1,
    axes = #shape,
    cell_bytes = grid.element.size,
    radius = model.radius,
    device = model.target or grid.device,
  }
end

---@param model hmem.StepModel
---@param grid hmem.Array
---@param start integer
---@param steps integer
---@param options hmem.StepOptions
---@return hmem.StepJob
function Job.new(model, grid, start, steps, options)
  local device, shape = grid.device, grid.shape
  local self = setmetatable({
    model = model,
    device = device,
    problem = Job.describe(model, grid),
    arguments = model:arguments(options.arguments or {}),
    progress = options.progress,
    side = 0,
    start = start,
    steps = steps,
    done = 0,
    launches = 0,
    checked_at = core.now(),
    owned = {},
  }, Job)
  model:check_element(grid)
  device:finish()
  self.grids = { grid, self:own(device:array(grid.element, shape, grid.memory)) }
  self.state = self:own(device:array("int", 4)):write { start, start, 0, 0 }
  return self
end

---@generic T
---@param object T
---@return T
function Job:own(object)
  table.insert(self.owned, object)
  return object
end

function Job:__close()
  for i = #self.owned, 1, -1 do
    self.owned[i]:close()
  end
end

---The steps that are still to be enqueued.
---@return integer
function Job:remaining()
  return self.steps - self.done
end

---A step that wrote to an array, or read the grid through one, would depend on the strategy.
---@param kernel hmem.Kernel
function Job:check_arguments(kernel)
  local declared = kernel:parameters()
  for i, parameter in ipairs(self.model.parameters) do
    local space, const = declared[OWN_PARAMETERS + i].space, declared[OWN_PARAMETERS + i].const
    if space == "local" or (space == "global" and not const) then
      errors.misuse('the step\'s arrays are read-only: declare "%s" `global const`', parameter.name)
    elseif self.arguments[i] == self.grids[1] then
      errors.misuse('"%s" is the grid itself, which a step reads with at()', parameter.name)
    end
  end
end

---A launch that leads from one side to the other.
---@param shape hmem.StepShape
---@param side integer
---@return hmem.SequenceLaunch
function Job:launch(shape, side)
  local source, target = self.grids[1 + side], self.grids[2 - side]
  local kernel = self:own(self.model:program(source, shape):kernel(shape.kernel or "advance"))
  self:check_arguments(kernel)
  local problem, scratch = self.problem, shape.scratch and core.scratch(shape.scratch)
  local values = { source, target, self.state, side, shape.fold, problem.width, problem.height }
  for _, more in ipairs { self.arguments, shape.sizes or {}, { scratch } } do
    table.move(more, 1, #more, #values + 1, values)
  end
  return { kernel = kernel:bind(table.unpack(values)), global = shape.global, group = shape.group }
end

---The two launches that take turns from here on.
---@param shape hmem.StepShape
---@return hmem.SequenceLaunch[]
function Job:pair(shape)
  return { self:launch(shape, self.side), self:launch(shape, 1 - self.side) }
end

---Waits, and raises what the kernels have reported.
---@return integer clock the next step's number, by the device's count
function Job:check()
  local state = self.state:read()
  local overreach, refusal = state[3] & 0xffffffff, state[4]
  if overreach > 0 then
    local message = "the step reads a cell at distance %d, past its radius of %d; raise `radius`"
    errors.misuse(message, overreach, self.model.radius)
  elseif refusal ~= 0 then
    errors.runtime("the device could not enqueue a step: enqueue_kernel returned %d", refusal)
  end
  self.checked_at = core.now()
  return state[1 + self.side]
end

---Notes work that has been enqueued.
---@param launches integer by the host
---@param steps integer
---@param turns integer how often the grids changed places
function Job:advance(launches, steps, turns)
  -- After the first launch the user's grid is still as it was, so most faults cost nothing.
  local due = self.done == 0 or core.now() - self.checked_at > CHECK_SECONDS
  self.launches, self.done = self.launches + launches, self.done + steps
  self.side = (self.side + turns) % 2
  if due then
    self:check()
  end
  if self.progress then
    self.progress(self.done, self.steps)
  end
end

---Launches a shape as often as its fold goes into the remaining steps.
---@param shape hmem.StepShape
---@param wait_each? boolean
function Job:repeat_shape(shape, wait_each)
  local count = self:remaining() // shape.fold
  if count == 0 then
    return
  end
  local pair, launched = self:pair(shape), 0
  local function advance(total)
    local more = total - launched
    launched = total
    self:advance(more, more * shape.fold, more)
  end
  self:own(core.launch_batch(pair, { count = 1 }))
  advance(1)
  self:own(sequence({ pair[2], pair[1] }):run(count - 1, {
    wait_each = wait_each,
    progress = function(done)
      advance(1 + done)
    end,
  }))
end

---What a step costs in a shape. The trial launches write only the spare grid.
---@param shape hmem.StepShape
---@return number seconds
function Job:step_seconds(shape)
  local known = self.model:memory(self.device).seconds
  local grid, problem = self.grids[1], self.problem
  local key =
    table.concat({ grid.type, problem.width, problem.height, shape.file, shape.fold }, " ")
  if not known[key] then
    local launches = { self:launch(shape, self.side) }
    local function launch_seconds(count)
      local started = core.now()
      core.launch_batch(launches, { count = count }):wait():close()
      return (core.now() - started) / count
    end
    launch_seconds(1) -- some drivers compile now
    local least = launch_seconds(1)
    for _ = 1, least < BURST_SECONDS and BURSTS or 0 do
      least =
        math.min(least, launch_seconds(math.ceil(math.min(BURST_SECONDS / least, MOST_BURST))))
    end
    known[key] = least / shape.fold
  end
  return known[key]
end

---Waits for the last step, and leaves the result in the user's grid.
function Job:finish()
  local counted = self:check() - self.start
  if counted ~= self.steps then
    errors.runtime("the device ran %d steps of %d", counted, self.steps)
  elseif self.side == 1 then
    self.grids[1]:copy(self.grids[2])
    self.device:finish()
  end
end

return Job
