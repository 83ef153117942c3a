-- Private memory is registers until something pushes it out: its size, an index, or a limit.
local experiments = require "lib.experiments"
local hmem = require "hmem"
local record_occupancy = require "lib.record_occupancy"
local references = require "lib.references"

local FILE, GROUP = "registers.cl", 128
-- Every variant makes about this many updates a work-item, so that their times can be compared.
local UPDATES = 8192
-- The length of the private array, in words, for each experiment that does not vary it. 96 words do
-- not fit under a tight limit on registers.
local VALUES = { indexing = 32, cap = 96, required_group = 96 }

return experiments {
  name = "registers",
  summary = "private arrays that spill, dynamic indexing, register caps and required work-groups",
  experiments = {
    { values = { 32, 64, 128, 256, 512, min = 2, max = 1024, topic = "Words in a private array" } },
    { indexing = { "static", "dynamic", topic = "Indexing 32 private words" } },
    {
      cap = {
        "none",
        32,
        64,
        128,
        min = 16,
        max = 255,
        topic = "Capping the registers, with 96 private words",
      },
    },
    {
      required_group = {
        "none",
        256,
        512,
        1024,
        topic = "Requiring a work-group larger than 128, with 96 private words",
      },
    },
  },
  n = { 1 << 19, cpu = { 1 << 11 }, accept = hmem.powers_of_two(3, 24), help = "work-items" },
  columns = { { registers = "%d" }, { spill = "bytes" }, { occupancy = "%.0f%%" } },
  run = function(case, p)
    local dev = case.device
    local cap = p.experiment == "cap" and math.tointeger(p.variant)
    local required_group = p.experiment == "required_group" and math.tointeger(p.variant)
    if p.experiment == "cap" and not dev:supports "cl_nv_compiler_options" then
      case:skip "the device's compiler has no option that caps registers"
    elseif required_group and required_group > p.n then
      case:skip "the work-group is larger than n"
    end
    local values = VALUES[p.experiment] or p.variant
    local options
    if cap then
      options = "-cl-nv-maxrregcount=" .. cap
    end
    local program = dev:program {
      file = FILE,
      defines = {
        VALUES = values,
        DYNAMIC = p.variant == "dynamic",
        REQUIRED_GROUP = required_group or 0,
      },
      options = options,
    }
    -- Filling the array and summing it cost about as much as one more sweep over it.
    local sweeps = UPDATES // values - 1
    local input, output = references.random_words(dev, p.n), dev:array("uint", p.n)
    local kernel = program:kernel("stir"):bind(output, input, sweeps, 0)
    local range = { global = p.n, group = required_group or math.min(p.n, GROUP) }
    case:measure {
      items = p.n * (sweeps + 1) * values,
      outputs = { output },
      launch = function()
        kernel:launch(range)
      end,
      verify = function()
        local work <close> = dev:array("uint", { values, p.n })
        return references.check(output, { "stirred", input, work, values, sweeps })()
      end,
    }
    record_occupancy(case, kernel)
  end,
}
