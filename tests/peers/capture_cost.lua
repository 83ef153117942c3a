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

---@return number seconds
---@return string output
local function timed(command)
  local started = hmem.now()
  local pipe = assert(io.popen(command .. " 2>/dev/null"))
  local printed = pipe:read "a"
  assert(pipe:close(), command)
  return hmem.now() - started, printed
end

for _, workload in ipairs(WORKLOADS) do
  local plain, captured = {}, lists.map(builds, function()
    return {}
  end)
  for round = 0, rounds do -- The first fills the driver's cache, and does not count.
    local expected
    plain[round], expected = timed(workload.command)
    for i, build in ipairs(builds) do
      local folder <close> = tree.temporary()
      local printed
      captured[i][round], printed =
        timed(("%s capture -o %s -- %s"):format(quote(build), quote(folder.path), workload.command))
      assert(printed == expected, "capture changed the output")
    end
  end
  print(("%s: %.2f s alone"):format(workload.name, stats.median(plain)))
  for i, build in ipairs(builds) do
    print(("  %.2f s more under %s"):format(stats.median(captured[i]) - stats.median(plain), build))
  end
end
