-- What local memory gains, and the three ways in which it costs: conflicts, barriers, occupancy.
local hmem = require "hmem"
local spaces = require "lib.memory_spaces"

local GROUP, TILE, ROUNDS = 128, 1024, 256

---For each experiment: the kernel's name and last argument, the words of `input` for each one of
---output and for each work-item, and the reference.
local function setup(p, input)
  local dev, named = input.device, p.experiment .. "_" .. p.variant
  if p.experiment == "reduce" then
    return named, { dev:array("uint", p.n) }, GROUP, TILE // GROUP, { "block_sums", input, GROUP }
  elseif p.experiment == "transpose" then
    return named, {}, 1, TILE // GROUP, { "transposed", input }
  elseif p.experiment == "conflict" then
    return "conflict", { p.variant }, 16, 16, { "window_sums", input, p.variant }
  elseif p.experiment == "barrier" then
    return named, {}, 16, 16, { "churned", input }
  end
  return "local_kib", { hmem.scratch(p.variant * 1024) }, 1, TILE // GROUP, { "copied", input }
end

return spaces.experiments {
  name = "local_memory",
  summary = "reductions, bank conflicts, barriers, and local bytes beside occupancy",
  experiments = {
    { reduce = { "global", "local", "sub_group", "warp", topic = "A reduction" } },
    { transpose = { "padded", "conflicts", "direct", topic = "A transpose" } },
    { conflict = { 1, 2, 4, 8, 16, 32, topic = "Lanes on each bank" } },
    { barrier = { "none", "each_step", topic = "Barriers among steps of three operations" } },
    { local_kib = { 1, 8, 16, 32, 40, max = 1 << 20, topic = "KiB of local memory a group" } },
  },
  n = spaces.size_axis({ 1 << 25 }, { 1 << 19 }, 15, 30, "words of input"),
  columns = { { occupancy = "%.0f%%" } },
  run = function(case, p)
    local input = spaces.random(case.device, p.n)
    local name, last, per_output, per_item, expected = setup(p, input)
    local output = case.device:array("uint", p.n // per_output)
    local file = p.experiment == "reduce" and "reduce.cl" or "local_memory.cl"
    local on_chip = p.experiment == "conflict" or p.experiment == "barrier"
    spaces.measure(case, {
      kernel = spaces.kernel(case, file, name):bind(output, input, table.unpack(last)),
      global = p.n // per_item,
      group = GROUP,
      bytes = not on_chip and input.bytes + output.bytes or nil,
      items = on_chip and #output * ROUNDS or nil,
      output = output,
      expected = expected,
      occupancy = true,
    })
  end,
}
