-- kernel=auto beside cuBLAS, by the device's clock and with cold caches on both sides. Each product
-- is enqueued behind a kernel that evicts the caches, so neither side is timed waiting for the host.
-- Usage: hmem tests/peers/gemm_cold.lua -- [PATTERN of the rows' names]
local core = require "hmem.core"
local gemm = require "hmem.gemm"
local hmem = require "hmem"
local paths = require "hmem.base.paths"
local stats = require "hmem.stats"

local ROUNDS, SAMPLES = 5, 5 -- the two sides alternate by rounds
local EVICTED_BYTES = 256 << 20 -- as under --cold
local CHECKED_WORK = 1 << 26 -- multiplications that the reference may spend on the error

local ROWS = {}
local function add(group, p)
  local words = { p.batch and p.batch .. " of " .. p.n or p.n, p.type or "float" }
  words[#words + 1] = p.input or p.transpose
  table.insert(ROWS, { group = group, name = table.concat(words, " "), p = p })
end
for _, n in ipairs { 1024, 2048, 4096, 4097, 8192 } do
  add("square", { n = n })
end
for _, n in ipairs { 2048, 4096 } do
  for _, input in ipairs(gemm.axes.input.choices) do
    if input ~= "uniform" then
      add("inputs " .. n, { n = n, input = input })
    end
  end
end
-- Beside cuBLAS, tensor cores round the most where a sum is short or a few terms outweigh the rest.
for n in
  ("3000x3000x32 4096x4096x64 1200x1200x64 3072x1500x128 600x600x200 64x2048x2048"):gmatch "%S+"
do
  for _, input in ipairs(gemm.axes.input.choices) do
    add("short or skinny", { n = n, input = input })
  end
end
for _, n in ipairs { 1024, 4096 } do
  add("double", { n = n, type = "double" })
end
for _, input in ipairs { "positive", "log_uniform" } do
  add("double", { n = 1024, type = "double", input = input })
end
for n in
  (
    "512 1x4096x4096 16x4096x4096 128x4096x4096 4096x4096x64 4096x64x4096 64x64x65536 "
    .. "5124x700x2048 35x700x2048 3072x1500x128"
  ):gmatch "%S+"
do
  add("shapes", { n = math.tointeger(tonumber(n)) or n })
end
for _, batch in ipairs { { 10000, 32 }, { 512, 128 }, { 32, 512 } } do
  add("batches", { batch = batch[1], n = batch[2] })
end
for _, type in ipairs { "float", "double" } do
  for _, transpose in ipairs(gemm.axes.transpose.choices) do
    add("transposes " .. type, { n = 2048, type = type, transpose = transpose })
  end
end

local device = hmem.device()
if not device.compute_capability or not package.searchpath("gemm_cublas", package.cpath) then
  return print "gemm-cold is skipped: it needs an NVIDIA GPU and cuBLAS"
end
local ballast = device:array("uint4", EVICTED_BYTES // 16):fill(1)
local evict = device
  :program({ file = paths.bundled_kernel "runner/probes.cl" })
  :kernel("evict")
  :bind(ballast, 0)

---@return { seconds: number, error: number }[] hmem's, then cuBLAS's
---@return number flops
---@return string? path
local function measure(p)
  local c, a, b, options = gemm.operands({ device = device, set = {} }, p)
  local request = core.gemm_request(c, a, b, options)
  local plan = gemm.plan("auto", c:fill(0 / 0), a, b, nil, options)
  local peer <close> = require "gemm_cublas"(request, a:tobytes(), b:tobytes(), device.name)
  local timers = {
    function()
      evict:launch { global = #ballast }
      return plan:launch(1):seconds()
    end,
    function()
      return peer:time_cold()
    end,
  }
  local times = { {}, {} }
  for _ = 1, ROUNDS do
    for side, timer in ipairs(timers) do
      timer() -- the GPU changes context here
      for _ = 1, SAMPLES do
        table.insert(times[side], timer())
      end
    end
  end
  options = options or {}
  options.rows = math.ceil(CHECKED_WORK / #b)
  local sides = {}
  for side, result in ipairs { c, device:array(c.type, c.shape, "host"):write(peer:read()) } do
    local _, _, error = assert(gemm.check(result, a, b, options))
    sides[side] = { seconds = stats.median(times[side]), error = error }
  end
  return sides, plan.flops, plan:path()
end

print(device.name .. ": speed and error are auto's over cuBLAS's")
local HEADINGS = { "", "cuBLAS µs", "auto µs", "TFLOP/s", "speed", "error", "over", "path" }
print(("%-34s %10s %9s %7s %6s %8s %5s  %s"):format(table.unpack(HEADINGS)))
local groups, speeds, errors = {}, {}, {}
for _, row in ipairs(ROWS) do
  if row.name:match(arg[1] or "") then
    local sides, flops, path = measure(row.p)
    local own, peer = sides[1], sides[2]
    print(
      ("%-34s %9.1f %8.1f %7.1f %6.2f %8.1e %5.2f  %s"):format(
        row.name,
        peer.seconds * 1e6,
        own.seconds * 1e6,
        flops / own.seconds / 1e12,
        peer.seconds / own.seconds,
        own.error,
        own.error / peer.error,
        path and path:gsub("^ran on tensor cores[,;]? ?", "tensor ") or "portable"
      )
    )
    io.stdout:flush()
    groups[#groups + 1] = not speeds[row.group] and row.group or nil
    speeds[row.group] = speeds[row.group] or {}
    table.insert(speeds[row.group], peer.seconds / own.seconds)
    errors[row.group] = math.max(errors[row.group] or 0, own.error / peer.error)
    collectgarbage()
  end
end
for _, group in ipairs(groups) do
  local list, logarithms = speeds[group], 0
  for _, speed in ipairs(list) do
    logarithms = logarithms + math.log(speed)
  end
  local worst, mean = math.min(table.unpack(list)), math.exp(logarithms / #list)
  local summary = "%-18s worst %.2f, geometric mean %.2f; error at most %.2f"
  print(summary:format(group, worst, mean, errors[group]))
end
