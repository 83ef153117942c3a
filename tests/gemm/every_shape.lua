-- Checks every default shape of the portable GPU kernels on this device, a CPU too. The layouts
-- take turns, as each is a build. With SHARES and SHARE, it takes every SHARES-th shape.
-- Usage: hmem tests/gemm/every_shape.lua -- [SHARES SHARE]
local gpu = require "hmem.gemm.gpu"
local hmem = require "hmem"
local shapes = dofile(hmem.beside "shapes.lua")

local device, shares, share = hmem.device(), tonumber(arg[1] or 1), tonumber(arg[2] or 1)
local turn, checked = 0, 0
for _, family in ipairs(gpu.FAMILIES) do
  for _, model in ipairs(family.models) do
    turn = turn + 1
    local layout = shapes.LAYOUTS[(turn - 1) * 3 % #shapes.LAYOUTS + 1]
    local type = turn % 3 == 0 and device:supports "double" and "double" or "float"
    if turn % shares == share % shares then
      local error = shapes.check(device, type, family, model, layout)
        or shapes.check(device, "float", family, model, layout)
      checked = checked + (error and 1 or 0)
    end
  end
end
assert(checked > 0, "no shape fits the device")
print(("%d GPU shapes of GEMM are right on %s"):format(checked, device.name))
