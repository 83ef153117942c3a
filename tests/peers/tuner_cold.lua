-- What building ahead saves: one exhaustive search with it and one without, each with an empty driver
-- cache of its own, and then the two winners side by side. `seconds` is the whole command's.
-- Usage: hmem tests/peers/tuner_cold.lua -- HMEM [PEER]
-- PEER is another build of hmem, such as an earlier release; by default, HMEM with --builders 0.
local core = require "hmem.core"
local dkjson = require "dkjson"
local hmem = require "hmem"
local quote = require("hmem.base.text").shell_quote

local script = arg[0]:gsub("_cold%.lua$", "_filter.lua")
local device = hmem.device()
if device.type == "cpu" then
  print "tuner_cold skipped: a CPU device has no spare cores to build on"
  return
end

local function search(executable, options)
  local folder = assert(io.popen "mktemp -d"):read "l"
  local started = core.now()
  local succeeded = os.execute(table.concat({
    ("CUDA_CACHE_PATH=%s XDG_CACHE_HOME=%s"):format(quote(folder .. "/cuda"), quote(folder)),
    quote(executable),
    ("tune %s --exhaustive -d %d"):format(quote(script), device.index),
    ("--json %s %s >&2"):format(quote(folder .. "/search.json"), options),
  }, " "))
  local seconds = core.now() - started
  local file <close> = assert(succeeded and io.open(folder .. "/search.json"), "the search failed")
  local found = dkjson.decode(file:read "a").problems[1]
  os.execute("rm -r " .. quote(folder))
  found.seconds = seconds
  return found
end

local searches = { ahead = search(arg[1], "") }
searches.peer = search(arg[2] or arg[1], arg[2] and "" or "--builders 0")
local filter = dofile(script)

return hmem.scenario {
  name = "tuner_cold",
  axes = { { n = filter.axes[1].default }, { search = { "peer", "ahead" } } },
  baseline = { search = "peer" },
  columns = { { tried = "%d" }, { built_ahead = "%d" }, { seconds = "%.1f" } },
  time = 0.3,
  run = function(case, p)
    local found = searches[p.search]
    case:record("tried", #found.attempts)
    case:record("built_ahead", found.built_ahead or 0)
    case:record("seconds", found.seconds)
    case:note(found.label)
    function case.tuned()
      return found.values
    end
    filter.run(case, p)
  end,
}
