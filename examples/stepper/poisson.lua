-- Poisson's equation -∇²u = f on a unit square, until it converges:   hmem examples/stepper/poisson.lua
-- Red-black over-relaxation makes each colour a stage. The solution is sin(πx) sin(πy).
local hmem = require "hmem"

local N = 65
local dx = 1 / (N - 1)

local function relax(colour)
  return ([[
    if ((x + y) %% 2 != %d) return at(0,0);
    float mean = (at(-1,0) + at(1,0) + at(0,-1) + at(0,1) + source[y * width + x]) / 4;
    return at(0,0) + omega * (mean - at(0,0));]]):format(colour)
end

local poisson = hmem.stepper {
  radius = 1,
  boundary = "fixed",
  parameters = { "float omega", "global const float *source" },
  stages = { relax(0), relax(1) },
}

local solution, source = {}, {}
for index = 0, N * N - 1 do
  solution[index + 1] = math.sin(math.pi * (index % N) * dx) * math.sin(math.pi * (index // N) * dx)
  source[index + 1] = 2 * math.pi ^ 2 * solution[index + 1] * dx ^ 2
end

local dev = hmem.device()
local u = dev:array("float", { N, N }):fill(0)
local report = poisson:run(u, 100000, {
  arguments = {
    omega = 2 / (1 + math.sin(math.pi * dx)),
    source = dev:array("float", { N, N }):write(source),
  },
  stop = { change = 1e-5, every = 25 },
})

assert(report.converged)
assert(u:matches(solution, { absolute = 5e-4 }))
print(
  ("converged after %d steps, the last of which moved u by %.1e"):format(
    report.steps,
    report.change
  )
)
print "u is within 0.0005 of the solution"
