-- hmem tests/peers/capture_cost.lua -- ROUNDS [OTHER_HMEM]
-- The time that `hmem capture` adds to two workloads, beside another build of hmem if one is given.
-- Each run must print what the plain program prints.
local hmem = require "hmem"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local quote = require("hmem.base.text").shell_quote
local stats = require "hmem.stats"
local tree = require "hmem.capture.tree"

local own = assert(require("hmem.core").real_path "/proc/self/exe")
local rounds, builds = tonumber(arg[1]), { own, arg[2] }

local WORKLOADS = {
  {
    name = "500 launches of changing size",
    command = quote(paths.directory(own) .. "/peers/capture_sizes"),
  },
  {
    name = "a dozen OpenCV filters at 4K",
    command = "env OPENCV_OPENCL_DEVICE=${OPENCV_OPENCL_DEVICE:-:CPU:} /usr/bin/python3 tests/peers/capture_filters.py",
  },
}

---Runs a command, and adds its seconds to the lists `wall` and `processor`.
---@return string output
local function timed(command, times)
  local started = hmem.now()
  local pipe = assert(io.popen(command .. " 2>/dev/null && times"))
  local printed, of_children = pipe:read("a"):match "^(.*\n)[^\n]*\n([^\n]*)\n$"
  assert(pipe:close(), command)
  table.insert(times.wall, hmem.now() - started)
  local processor = 0
  for minutes, seconds in of_children:gmatch "(%d+)m([%d.]+)s" do
    processor = processor + 60 * minutes + seconds
  end
  table.insert(times.processor, processor)
  return printed
end

local function no_times()
  return { wall = {}, processor = {} }
end

---The first round fills the driver's cache, and does not count.
local function typical(times)
  return stats.median { table.unpack(times, 2) }
end

for _, workload in ipairs(WORKLOADS) do
  local plain, captured = no_times(), lists.map(builds, no_times)
  for _ = 0, rounds do
    local expected = timed(workload.command, plain)
    for i, build in ipairs(builds) do
      local folder <close> = tree.temporary()
      local command = ("%s capture -o %s -- %s"):format(
        quote(build),
        quote(folder.path),
        workload.command
      )
      assert(timed(command, captured[i]) == expected, "capture changed the output")
    end
  end
  local wall, processor = typical(plain.wall), typical(plain.processor)
  print(("%s: %.2f s alone, and %.2f s of processor time"):format(workload.name, wall, processor))
  for i, build in ipairs(builds) do
    local more_wall, more_processor =
      typical(captured[i].wall) - wall, typical(captured[i].processor) - processor
    print(("  %.2f s and %.2f s more under %s"):format(more_wall, more_processor, build))
  end
end
