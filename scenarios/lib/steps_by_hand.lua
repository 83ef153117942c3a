-- The reference of `million_steps`: hand-written kernels, launched once a step. They share no code
-- with hmem.stepper, so a fault that every strategy has still shows.
local hmem = require "hmem"

-- A million launches take seconds, and every strategy and fold asks for the same result.
---@type table<string, string>
local known = {}

---Takes the grid through `steps` steps, in place.
---@param model "pointwise"|"stencil" a kernel of the file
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
    local there = { kernel = program:kernel(model):bind(grid, spare), global = global }
    local back = { kernel = program:kernel(model):bind(spare, grid), global = global }
    hmem.sequence({ there, back }):run(steps)
    known[key] = (steps % 2 == 0 and grid or spare):tobytes()
  end
  return grid:write(known[key])
end
