-- The application that most specs of apply use. Its kernel adds two scalars to an array.
local Application = require "tests.apply.support"

local sums = {}

sums.SOURCE = [[
kernel void k(global uint *y, global const uint *x, int a, int b) {
    size_t i = get_global_id(0);
    y[i] = 3 * x[i] + a + b;
}
]]
sums.SETUP = "buffer 4096 1 buffer 4096 2"

---Launches of 256 work-items with these pairs of scalars.
function sums.launches(...)
  local words = {}
  for i, scalars in ipairs { ... } do
    words[i] = ("launch 256 16 m0 m1 i%d i%d show 0"):format(scalars[1], scalars[2])
  end
  return table.concat(words, " ")
end

function sums.capture()
  return Application.capture(sums.SOURCE, sums.SETUP, sums.launches { 1, 1 })
end

return sums
