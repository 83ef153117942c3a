-- How long a process waits between opening the device and its first steps. `make bench` runs it
-- twice, so that the second finds the kernel in the driver's cache.
local hmem = require "hmem"

local dev = hmem.device()
local opened, waited = hmem.now(), nil
local heat = hmem.stepper {
  radius = 1,
  step = [[
    float around = at(-1,0,0) + at(1,0,0) + at(0,-1,0) + at(0,1,0) + at(0,0,-1) + at(0,0,1);
    return at(0,0,0) + 0.1f * (around - 6 * at(0,0,0));]],
}
local report = heat:run(dev:array("float", { 64, 64, 64 }):random(1), 1000, {
  progress = function()
    waited = waited or hmem.now() - opened
  end,
})
print(("%s: the first %d steps were done after %.2f s"):format(dev.name, report.fold, waited))
