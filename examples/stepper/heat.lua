-- Heat in a unit cube whose walls are held at zero:   hmem examples/stepper/heat.lua
-- The slowest mode, sin(πx) sin(πy) sin(πz), keeps its shape and decays as exp(-3π²t).
local hmem = require "hmem"

local N, STEPS, RATE = 33, 1000, 1 / 8 -- RATE is dt / dx², and is stable up to 1/6
local dx = 1 / (N - 1)

local heat = hmem.stepper {
  radius = 1,
  boundary = "fixed",
  parameters = { "float rate" },
  step = [[
    float around = at(-1,0,0) + at(1,0,0) + at(0,-1,0) + at(0,1,0) + at(0,0,-1) + at(0,0,1);
    return at(0,0,0) + rate * (around - 6 * at(0,0,0));]],
}

local function solution(time)
  local cells = {}
  for index = 0, N * N * N - 1 do
    local x, y, z = index % N * dx, index // N % N * dx, index // (N * N) * dx
    local mode = math.sin(math.pi * x) * math.sin(math.pi * y) * math.sin(math.pi * z)
    cells[index + 1] = mode * math.exp(-3 * math.pi ^ 2 * time)
  end
  return cells
end

local grid = hmem.device():array("float", { N, N, N }):write(solution(0))
local report = heat:run(grid, STEPS, { arguments = { rate = RATE } })

local time = STEPS * RATE * dx ^ 2
assert(grid:matches(solution(time), { tolerance = 0.005, absolute = 1e-9 }))
print(("%d steps in %d launches, by %s"):format(STEPS, report.launches, report.method))
print(
  ("at t = %.3f the centre is %.5f, within 0.5%% of the solution"):format(time, grid:summary().max)
)
