-- The time and peak memory a case of a 10,000-case sweep, beside those of a 1,000-case one.
-- Usage: hmem tests/peers/scaling.lua -- HMEM DIRECTORY
local quote = require("hmem.base.text").shell_quote
local stats = require "hmem.stats"

local executable, directory = arg[1], arg[2]
local ROUNDS, KINDS = 5, 2

local function sweep(cases)
  local command = "/usr/bin/time -f '%%e %%M' %s tests/peers/scaling_sweep.lua -a copy=1..%d "
    .. "--samples 5 --warmup 0 -q --json %s 2>&1"
  local results = quote(directory .. "/scaling.json")
  local pipe <close> = assert(io.popen(command:format(quote(executable), cases // KINDS, results)))
  local said = pipe:read "a"
  local seconds, kib = said:match "^([%d.]+) (%d+)\n$"
  return assert(tonumber(seconds), said) / cases, tonumber(kib) / cases
end

sweep(KINDS) -- builds the kernel
local ratios = {}
for round = 1, ROUNDS do
  local small, small_kib = sweep(1000)
  local large, large_kib = sweep(10000)
  ratios[round] = large / small
  local line = "a case of 1,000: %.2f ms, %.0f KiB; of 10,000: %.2f ms, %.0f KiB"
  print(line:format(1e3 * small, small_kib, 1e3 * large, large_kib))
end
print(("the median ratio of times is %.2f"):format(stats.median(ratios)))
