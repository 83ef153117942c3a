-- The shape of blocks.cl: a flat tile in a GPU's registers.
local costs = require "hmem.stepper.shapes.costs"
local cutting = require "hmem.stepper.shapes.cutting"
local divide_up = require("hmem.base.integers").divide_up

local blocks = {}

-- The registers that each word of a block needs, with its new value and its share of the margin and
-- of the addresses; and the most phases, each of which is code of its own.
local WORD_REGISTERS, MOST_PHASES = 5, 6
-- The cycles that a pass waits at its barrier, and a phase at its three.
local PASS_CYCLES, PHASE_CYCLES = 20, 150

---@class hmem.BlockLayout
---@field fold integer
---@field tile integer[]
---@field group integer[]
---@field phase_steps integer

---A work-item's columns and rows while `steps` steps remain, as blocks.cl works them out.
---@param problem hmem.StepProblem
---@param layout hmem.BlockLayout
---@param steps integer
---@return integer columns
---@return integer rows
local function block_size(problem, layout, steps)
  local tile, group, passes = layout.tile, layout.group, steps * problem.stages
  return divide_up(tile[1] + 2 * problem.radii[1] * passes, group[1]),
    divide_up(tile[2] + 2 * problem.radii[2] * passes, group[2])
end

---@param problem hmem.StepProblem
---@param layout hmem.BlockLayout
---@return number cells
local function local_cells(problem, layout)
  local columns, rows = block_size(problem, layout, layout.fold)
  local rim = cutting.block_edges(problem, columns, rows)
  return math.max(1.0 * columns * rows, 2 * rim) * layout.group[1] * layout.group[2]
end

---@param problem hmem.StepProblem
---@param layout hmem.BlockLayout
---@return number? seconds of a launch, or nil if it cannot fit
local function launch_seconds(problem, layout)
  local items, words = layout.group[1] * layout.group[2], costs.words(problem)
  local most_columns, most_rows = block_size(problem, layout, layout.fold)
  if
    1.0 * most_columns * most_rows * words * WORD_REGISTERS > problem.device.registers
    or local_cells(problem, layout) > cutting.local_cells(problem)
  then
    return nil
  end
  local cycles = 0
  for after = 0, layout.fold - 1, layout.phase_steps do
    local steps = math.min(layout.phase_steps, layout.fold - after)
    local columns, rows = block_size(problem, layout, after + steps)
    local pass = costs.block_pass(problem, columns, rows, items) + PASS_CYCLES
    cycles = cycles
      + steps * problem.stages * pass
      + PHASE_CYCLES
      + columns * rows * words * items / 16
  end
  return costs.tiled_launch(problem, layout.tile, cycles, most_columns * most_rows * items)
end

---@param problem hmem.StepProblem
---@param layout hmem.BlockLayout
---@return hmem.StepShape
function blocks.shape(problem, layout)
  local fold, tile = layout.fold, layout.tile
  local columns, rows = block_size(problem, layout, fold)
  return cutting.cover(problem, tile, {
    method = "halo tiles in registers",
    file = "blocks",
    fold = fold,
    takes_fewer = true,
    seconds = (launch_seconds(problem, layout) or math.huge) / fold,
    group = layout.group,
    local_bytes = math.tointeger(local_cells(problem, layout) * problem.cell_bytes),
    defines = cutting.with_known_size(problem, {
      FOLD = fold,
      PHASE_STEPS = layout.phase_steps,
      ["EACH_PHASE(DO)"] = cutting.each(divide_up(fold, layout.phase_steps)),
      MAX_COLUMNS = columns,
      MAX_ROWS = rows,
      TILE_X = tile[1],
      TILE_Y = tile[2],
      HALO_X = problem.radii[1] * fold * problem.stages,
      HALO_Y = problem.radii[2] * fold * problem.stages,
    }),
  })
end

---@param problem hmem.StepProblem
---@param fold integer
---@return hmem.StepShape?
function blocks.plan(problem, fold)
  local group = cutting.gpu_group(problem, 16)
  -- A phase lasts until its blocks can be a column narrower.
  local phase_steps =
    math.max(group[1] // (2 * problem.radii[1] * problem.stages), divide_up(fold, MOST_PHASES))
  local layout = { fold = fold, group = group, phase_steps = phase_steps }
  layout.tile = cutting.best_tile(problem, { 1 }, function(tile)
    layout.tile = tile
    return launch_seconds(problem, layout)
  end)
  return layout.tile and blocks.shape(problem, layout)
end

return blocks
