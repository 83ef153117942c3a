-- The ways to get a job's steps onto the device. Each returns the shape that did most of the work.
local core = require "hmem.core"
local errors = require "hmem.base.errors"
local shapes = require "hmem.stepper.shapes"

-- Far below a display driver's watchdog, and short enough for a prompt stop.
local LAUNCH_SECONDS = 0.02
-- Some folds are a program of their own, so few are tried.
local FOLDS = { 4, 8, 16, 24, 32, 64, 128, 256, 512, 2048, 8192, 32768, 131072 }
-- A larger fold has to be this much faster, and the search ends when two in a row are not.
local WORTHWHILE, PATIENCE = 0.98, 2
-- A device queue need only have room for 1,024 events and 16 KiB of commands.
local MOST_RECORDED, MOST_CHILDREN = 1024, 64
local BARRIER_FOLD = 8

---@type table<string, fun(job: hmem.StepJob, fold?: integer): hmem.StepShape>
local strategies = {}

function strategies.in_order(job)
  local shape = shapes.single(job.problem)
  job:repeat_shape(shape)
  return shape
end

function strategies.finish_each(job)
  local shape = shapes.single(job.problem)
  job:repeat_shape(shape, true)
  return shape
end

---@param job hmem.StepJob
---@return hmem.StepShape
local function fastest_shape(job)
  local best = shapes.folded(job.problem, 1) --[[@as hmem.StepShape]]
  local misses = 0
  for _, fold in ipairs(FOLDS) do
    local allowed = fold <= job.steps and fold * job:step_seconds(best) <= LAUNCH_SECONDS
    local shape = allowed and misses < PATIENCE and shapes.folded(job.problem, fold)
    if not shape then
      break
    end
    -- With no halo, more of the same can only be faster, whatever a noisy timing says.
    local free = not shape.halo and shape.method == best.method
    if free or job:step_seconds(shape) < WORTHWHILE * job:step_seconds(best) then
      best, misses = shape, 0
    elseif shape.halo then
      misses = misses + 1
    end
  end
  return best
end

---@param problem hmem.StepProblem
---@param fold integer
---@return hmem.StepShape
local function shape_of_fold(problem, fold)
  local shape = shapes.folded(problem, fold)
  if not shape then
    local what = problem.radius == "all" and 'with radius "all" the whole grid' or "its halo"
    local message = "a fold of %d cannot fit, as %s must lie in local memory; the largest is %d"
    errors.unsupported(message, fold, what, shapes.largest_fold(problem, fold))
  end
  return shape --[[@as hmem.StepShape]]
end

function strategies.folded(job, fold)
  local shape = fold and shape_of_fold(job.problem, fold) or fastest_shape(job)
  job:repeat_shape(shape)
  if job:remaining() > 0 then
    job:repeat_shape(
      shapes.folded(job.problem, job:remaining(), true) or shapes.single(job.problem)
    )
  end
  return shape
end

function strategies.barrier_only(job, fold)
  local shape = shapes.barrier_only(job.problem, fold or BARRIER_FOLD)
  job:repeat_shape(shape)
  job:repeat_shape(shapes.barrier_only(job.problem, math.max(job:remaining(), 1)))
  return shape
end

---Runs the job as batches of single steps, which the host hands over whole.
---@param job hmem.StepJob
---@param most integer steps in a batch
---@param prepare fun(steps: integer): fun(): hmem.Event makes a function that submits one
local function run_batches(job, most, prepare)
  local affordable = LAUNCH_SECONDS / job:step_seconds(shapes.single(job.problem))
  job:check()
  -- After an even number of steps the grids are back in their places, so a batch can be repeated.
  local size = math.max(math.floor(math.min(affordable, most)) // 2 * 2, 2)
  while job:remaining() > 0 do
    local steps = math.min(size, job:remaining())
    local submit = prepare(steps)
    for _ = 1, job:remaining() // steps do
      submit():wait():close()
      job:advance(1, steps, steps)
    end
  end
end

function strategies.command_buffer(job)
  job.device:require "command_buffer"
  local shape = shapes.single(job.problem)
  run_batches(job, MOST_RECORDED, function(steps)
    local buffer = job:own(core.command_buffer(job:pair(shape), steps))
    return function()
      return buffer:replay()
    end
  end)
  return shape
end

function strategies.device_enqueue(job)
  job.device:require "device_enqueue"
  local child = shapes.single(job.problem)
  run_batches(job, MOST_CHILDREN, function(steps)
    local parent = job:launch({
      method = child.method,
      file = "device_enqueue",
      kernel = "enqueue_steps",
      options = job.device.opencl >= 300 and "-cl-std=CL3.0" or "-cl-std=CL2.0",
      defines = child.defines,
      fold = steps,
      global = { 1 },
      group = { 1 },
      sizes = child.global,
    }, job.side)
    core.allow_children(parent.kernel)
    return function()
      return parent.kernel:launch { global = parent.global, group = parent.group }
    end
  end)
  return child
end

return strategies
