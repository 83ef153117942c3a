-- The largest working set's plateau is the device's measured peak; smaller ones show its caches.
local hmem = require "hmem"
local spaces = require "lib.memory_spaces"

local LOADS = { "plain", "restrict", "bypass" }

return hmem.scenario {
  name = "bandwidth",
  summary = "read, write and copy by working set, vector width and kind of load",
  time = 0.1,
  axes = {
    { op = { "read", "write", "copy", choices = true } },
    { size = spaces.size_axis(spaces.bandwidth.sizes, nil, 10, 33, "bytes in each array") },
    {
      width = { 1, 4, 16, cpu = { 1, 16 }, choices = { 1, 2, 4, 8, 16 }, help = "words a load" },
    },
    { load = { default = LOADS, cpu = { "plain", "restrict" }, choices = true } },
    { traffic = spaces.size_axis({ "auto" }, nil, 10, 34, "the least bytes that a launch moves") },
  },
  baseline = { width = 1, load = "plain" },
  where = function(p, _, asked) -- a write has no loads, so one kind is enough
    return p.op ~= "write" or p.load == (asked.load or LOADS)[1]
  end,
  run = function(case, p)
    local dev, walk = case.device, spaces.bandwidth.walk(case.device, p)
    if p.load == "bypass" and not dev.compute_capability then
      case:skip "OpenCL C has no load that bypasses a cache, and the device does not take PTX"
    end
    local defines = { WIDTH = p.width, RESTRICT = p.load ~= "plain", BYPASS = p.load == "bypass" }
    defines.STREAMS = walk.streams
    local kernel = spaces.kernel(case, "bandwidth.cl", "bandwidth_" .. p.op, defines)
    local output = dev:array("uint", p.op == "read" and walk.global or p.size // 4)
    local input = p.op == "write" and output or spaces.random(dev, p.size // 4)
    spaces.measure(case, {
      kernel = kernel:bind(output, input, walk.span, walk.slices, walk.steps),
      global = walk.global,
      group = walk.group,
      bytes = walk.bytes * (p.op == "copy" and 2 or 1),
      output = output,
      expected = ({
        read = { "walk_sums", input, walk.span, walk.slices, walk.steps, walk.group, p.width },
        write = { "pattern" },
        copy = { "copied", input },
      })[p.op],
    })
  end,
  findings = spaces.bandwidth.findings,
}
