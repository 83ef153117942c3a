-- A sound pulse that goes round a ring, on a staggered grid:   hmem examples/stepper/wave.lua
-- A cell holds the pressure at x and the velocity at x + 1/2, and each has its stage. The pulse
-- should travel unchanged. Frames go to wave-STEP.npy, and gnuplot draws them in wave.svg.
local hmem = require "hmem"

local N, STEPS, FRAME_STEPS = 1000, 1600, 400
local COURANT = 0.5 -- the cells that sound crosses in a step

local wave = hmem.stepper {
  radius = 1,
  boundary = "periodic",
  parameters = { "float courant" },
  stages = {
    "return at(0,0) - (float2)(0, courant * (at(1,0).x - at(0,0).x));",
    "return at(0,0) - (float2)(courant * (at(0,0).y - at(-1,0).y), 0);",
  },
}

local function pulse(x, t)
  local distance = (x - 100 - COURANT * t + N / 2) % N - N / 2
  return math.exp(-(distance / 20) ^ 2 / 2)
end

local start = {}
for x = 0, N - 1 do
  start[x + 1] = { pulse(x, 0), pulse(x + 0.5, -0.5) } -- velocities are half a step behind
end
local ring = hmem.device():array("float2", N):write(start)

local plot = assert(io.open("wave.gp", "w"))
plot:write "$frames << END\n"
local function save_frame(t)
  ring:save(("wave-%04d.npy"):format(t))
  plot:write(('"step %d"\n'):format(t))
  for index, cell in ipairs(ring:read()) do
    assert(math.abs(cell[1] - pulse(index - 1, t)) < 0.01, "the pulse has lost its shape")
    plot:write(cell[1], "\n")
  end
  plot:write "\n\n"
end

save_frame(0)
wave:run(
  ring,
  STEPS,
  { arguments = { courant = COURANT }, watch = { every = FRAME_STEPS, call = save_frame } }
)
print "every frame is within 0.01 of the travelling pulse"

plot:write [[
END
set terminal svg size 800,300 background "white"
set output "wave.svg"
set xlabel "cell"; set ylabel "pressure"; set key outside
plot for [frame = 0:*] $frames index frame using 0:1 with lines title columnheader(1)
]]
plot:close()
print(os.execute "gnuplot wave.gp" and "drew wave.svg" or "install gnuplot to draw wave.gp")
