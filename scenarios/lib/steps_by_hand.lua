-- The reference of `million_steps`: hand-written kernels. They share no code with
-- hmem.stepper, so a fault that every strategy has still shows.
local hmem = require "hmem"

-- A million launches take seconds, and every strategy and fold asks for the same result.
---@type table<string, string>
local known = {}

-- Few enough that no driver takes the launch for a hang.
local STEPS_IN_LAUNCH = 1000

---For each model, a function that takes the steps and returns the array that has the result.
---@type table<string, fun(program: hmem.Program, grid: hmem.Array, spare: hmem.Array, global: integer[], steps: integer): hmem.Array>
local take_steps = {}

function take_steps.pointwise(program, grid, _, global, steps)
  local kernel <close> = program:kernel "pointwise_steps"
  for done = 0, steps - 1, STEPS_IN_LAUNCH do
    kernel:bind(grid, math.min(steps - done, STEPS_IN_LAUNCH)):launch { global = global }
  end
  return grid
end

function take_steps.stencil(program, grid, spare, global, steps)
  local there = { kernel = program:kernel("stencil"):bind(grid, spare), global = global }
  local back = { kernel = program:kernel("stencil"):bind(spare, grid), global = global }
  hmem.sequence({ there, back }):run(steps)
  if steps % 2 == 0 then
    return grid
  end
  return spare
end

---Takes the grid through `steps` steps, in place.
---@param model "pointwise"|"stencil"
---@param grid hmem.Array of random words, so that its first tells the seed
---@param steps integer
---@param file? string
---@return hmem.Array grid
return function(model, grid, steps, file)
  local shape, global = grid.shape, {}
  for axis, side in ipairs(shape) do
    global[#shape + 1 - axis] = side
  end
  local key = table.concat({ model, table.concat(shape, "x"), steps, grid:read(1, 1)[1] }, " ")
  if not known[key] then
    local spare <close> = grid.device:array(grid.type, shape)
    local program <close> = grid.device:program { file = file or "models.cl" }
    known[key] = take_steps[model](program, grid, spare, global, steps):tobytes()
  end
  return grid:write(known[key])
end
