-- Runs workload.lua 21 times unchanged and 20 times with one kernel slowed, by 10% on a GPU and by
-- 100% on a CPU, and counts how often `hmem compare` gives the right exit status for neighbours.
-- Arguments: the command, a directory for the results, and options for each run.
local files = require "hmem.base.files"
local result_files = require "hmem.results.files"
local text = require "hmem.base.text"

local TRIALS, NEEDED = 20, 19
local executable, directory = arg[1], arg[2]

local function hmem(work, ...)
  local words = { "GATE_WORK=" .. work }
  for i, word in ipairs { executable, ... } do
    words[i + 1] = text.shell_quote(word)
  end
  return select(3, os.execute(table.concat(words, " ") .. " -q"))
end

local function measure(name, work)
  local path = ("%s/%s.json"):format(directory, name)
  assert(hmem(work, "tests/gate/workload.lua", "--json", path, table.unpack(arg, 3)) == 0)
  return path
end

files.make_directories(directory)
local previous, passed, caught = measure("same-00", 1), 0, 0
local device = result_files.read(previous).context.devices[1]
local work = device.type == "cpu" and 2 or 1.1
for trial = 1, TRIALS do
  local same = measure(("same-%02d"):format(trial), 1)
  local slow = measure(("slow-%02d"):format(trial), work)
  passed = passed + (hmem(1, "compare", previous, same) == 0 and 1 or 0)
  caught = caught + (hmem(1, "compare", same, slow) == 1 and 1 or 0)
  previous = same
end
print(device.name)
print(("unchanged code passed %d times in %d"):format(passed, TRIALS))
print(("a kernel with %g times the work was caught %d times in %d"):format(work, caught, TRIALS))
os.exit(passed >= NEEDED and caught >= NEEDED)
