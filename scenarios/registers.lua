-- Private memory is registers until something pushes it out: its size, an index, or a limit.
local spaces = require "lib.memory_spaces"

-- Every variant makes about this many updates a work-item. The two limits meet an array of CROWDED.
local UPDATES, CROWDED = 8192, 96

return spaces.experiments {
  name = "registers",
  summary = "private arrays that spill, dynamic indexing, register caps and required work-groups",
  experiments = {
    { values = { 32, 64, 128, 256, 512, min = 2, max = 1024, topic = "Words in a private array" } },
    { indexing = { "static", "dynamic", topic = "Indexing 32 private words" } },
    {
      cap = { "none", 32, 64, 128, min = 16, max = 255, topic = "Registers allowed for 96 words" },
    },
    { required_group = { "none", 256, 512, 1024, topic = "A required group, with 96 words" } },
  },
  n = spaces.size_axis({ 1 << 19 }, { 1 << 11 }, 3, 24, "work-items"),
  columns = spaces.RESOURCE_COLUMNS,
  run = function(case, p)
    local dev, chosen = case.device, { [p.experiment] = p.variant ~= "none" and p.variant or nil }
    if p.experiment == "cap" and not dev:supports "cl_nv_compiler_options" then
      case:skip "the device's compiler has no option that caps registers"
    elseif (chosen.required_group or 0) > p.n then
      case:skip "the work-group is larger than n"
    end
    local values = chosen.values or chosen.indexing and 32 or CROWDED
    local kernel = spaces.kernel(case, "registers.cl", "stir", {
      VALUES = values,
      DYNAMIC = chosen.indexing == "dynamic",
      REQUIRED_GROUP = chosen.required_group or 0,
    }, chosen.cap and "-cl-nv-maxrregcount=" .. chosen.cap)
    local input, output, sweeps = spaces.random(dev, p.n), dev:array("uint", p.n), UPDATES // values
    spaces.measure(case, {
      kernel = kernel:bind(output, input, sweeps, 0),
      global = p.n,
      group = chosen.required_group or math.min(p.n, 128),
      items = p.n * sweeps * values,
      output = output,
      verify = function()
        local work <close>, expected = dev:array("uint", { values, p.n }), dev:array("uint", p.n)
        return spaces.same(
          output,
          spaces.for_each("stirred", expected, input, work, values, sweeps)
        )
      end,
      occupancy = true,
    })
  end,
}
