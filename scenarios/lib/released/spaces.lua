-- hmem.spaces, for copies of the released memory-space scenarios.
local hmem = require "hmem"
local optional_kernel = require "lib.optional_kernel"
local record_occupancy = require "lib.record_occupancy"
local references = require "lib.references"

local spaces = {
  RESOURCE_COLUMNS = { { registers = "%d" }, { spill = "bytes" }, { occupancy = "%.0f%%" } },
  bandwidth = require "lib.released.bandwidth",
  experiments = require "lib.experiments",
  levels = require "lib.cache_levels",
  for_each = references.run,
  random = references.random_words,
  reals = references.random_reals,
  same = references.same_words,
}

local OPTIONAL = {
  reduce_sub_group = "sub-group functions",
  reduce_warp = "NVIDIA's warp shuffles",
  from_program_global = "program-scope variables in global memory",
}

function spaces.kernel(case, file, name, defines, options)
  local dev, spec = case.device, { file = "spaces/" .. file, defines = defines, options = options }
  if name == "reduce_sub_group" and dev.opencl < 200 and not dev:supports "sub_groups" then
    case:skip "the device lacks sub-group functions"
  end
  return OPTIONAL[name] and optional_kernel(case, spec, name, OPTIONAL[name])
    or dev:program(spec):kernel(name)
end

function spaces.measure(case, spec)
  local range = { global = spec.global, group = spec.group }
  case:measure {
    bytes = spec.bytes,
    flops = spec.flops,
    items = spec.items,
    per = spec.per,
    reset = spec.reset,
    outputs = { spec.output },
    launch = function()
      spec.kernel:launch(range)
    end,
    verify = spec.verify or references.check(spec.output, spec.expected, spec.within),
  }
  if spec.occupancy then
    record_occupancy(case, spec.kernel)
  end
end

function spaces.size_axis(default, cpu, least, most, help)
  local choices = type(default) == "table" and type(default[1]) == "string" or nil
  local accept = hmem.powers_of_two(least, most)
  return { default = default, cpu = cpu, choices = choices, accept = accept, help = help }
end

return spaces
