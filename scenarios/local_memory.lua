-- What local memory gains, and the three ways in which it costs: conflicts, barriers, occupancy.
local experiments = require "lib.experiments"
local hmem = require "hmem"
local optional_kernel = require "lib.optional_kernel"
local record_occupancy = require "lib.record_occupancy"
local references = require "lib.references"

local FILE, REDUCE_FILE = "local_memory.cl", "reduce.cl"
-- These match the kernels: the work-group, the words of a group's tile, and the rounds of work that
-- an experiment does on the chip.
local GROUP, TILE, ROUNDS = 128, 1024, 256
-- Experiments that work on the chip launch one work-item for every this many words of `n`.
local WORDS_AN_ITEM = 16

local function kernel_named(case, name)
  return case.device:program({ file = FILE }):kernel(name)
end

local function reduction_kernel(case, variant)
  local dev, spec, name = case.device, { file = REDUCE_FILE }, "reduce_" .. variant
  if variant == "warp" then
    return optional_kernel(case, spec, name, "NVIDIA's warp shuffles")
  elseif variant ~= "sub_group" then
    return dev:program(spec):kernel(name)
  elseif dev.opencl < 200 and not dev:supports "sub_groups" then
    -- A compiler may define the macro of an extension that its device lacks.
    case:skip "the device lacks sub-group functions"
  end
  return optional_kernel(case, spec, name, "sub-group functions")
end

-- Each experiment gives its `kernel`, any `argument` after the output and the input, the words of
-- output as `count`, and the `reference` that makes them. `on_chip` ones barely touch memory.
local set_up = {}

function set_up.reduce(case, variant, input)
  return {
    kernel = reduction_kernel(case, variant),
    argument = case.device:array("uint", #input),
    count = #input // GROUP,
    reference = { "block_sums", input, GROUP },
  }
end

function set_up.transpose(case, variant, input)
  local kernel = kernel_named(case, "transpose_" .. variant)
  return { kernel = kernel, count = #input, reference = { "transposed", input } }
end

function set_up.conflict(case, ways, input)
  return {
    kernel = kernel_named(case, "conflict"),
    argument = ways,
    count = #input // WORDS_AN_ITEM,
    reference = { "window_sums", input, ways },
    on_chip = true,
  }
end

function set_up.barrier(case, variant, input)
  return {
    kernel = kernel_named(case, "barrier_" .. variant),
    count = #input // WORDS_AN_ITEM,
    reference = { "churned", input },
    on_chip = true,
  }
end

function set_up.local_kib(case, kib, input)
  return {
    kernel = kernel_named(case, "local_kib"),
    argument = hmem.scratch(kib * 1024),
    count = #input,
    reference = { "copied", input },
  }
end

return experiments {
  name = "local_memory",
  summary = "reductions, bank conflicts, barriers, and local bytes beside occupancy",
  experiments = {
    { reduce = { "global", "local", "sub_group", "warp", topic = "A reduction" } },
    { transpose = { "padded", "conflicts", "direct", topic = "A transpose" } },
    { conflict = { 1, 2, 4, 8, 16, 32, topic = "Bank conflicts" } },
    { barrier = { "none", "each_step", topic = "A barrier after every three operations" } },
    { local_kib = { 1, 8, 16, 32, 40, max = 1 << 20, topic = "Local memory for each work-group" } },
  },
  n = { 1 << 25, cpu = { 1 << 19 }, accept = hmem.powers_of_two(15, 30), help = "words of input" },
  columns = { { occupancy = "%.0f%%" } },
  run = function(case, p)
    local input = references.random_words(case.device, p.n)
    local work = set_up[p.experiment](case, p.variant, input)
    local output = case.device:array("uint", work.count)
    local kernel = work.kernel:bind(table.unpack { output, input, work.argument })
    local range, bytes, items = { group = GROUP }, nil, nil
    if work.on_chip then
      range.global, items = work.count, work.count * ROUNDS
    else
      range.global, bytes = p.n // TILE * GROUP, input.bytes + output.bytes
    end
    case:measure {
      bytes = bytes,
      items = items,
      outputs = { output },
      launch = function()
        kernel:launch(range)
      end,
      verify = references.check(output, work.reference),
    }
    record_occupancy(case, kernel)
  end,
}
