-- make bench BENCH=commands: times each row of commands_rows.lua by this hmem, and by another build.
local argparse = require "argparse"
local core = require "hmem.core"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local quote = require("hmem.base.text").shell_quote
local stats = require "hmem.stats"
local tree = require "hmem.base.tree"

local parser = argparse "commands"
parser:argument("rows", "only these, such as report-100, or report for both"):args "*"
parser:option("--other", "another build's command")
parser:option("--runs", "of each build; the first has an empty driver cache", "2"):convert(tonumber)
local options = parser:parse(arg)

local builds = { assert(core.real_path "/proc/self/exe") }
builds[2] = options.other and assert(core.real_path(options.other))
local peers = assert(core.real_path(paths.directory(arg[0])))
local programs = paths.directory(builds[1]) .. "/peers"

-- A build's folder, with its own caches and tuning file. The build must find its own Lua library.
local Place = {}
Place.__index = Place

local PRELUDE = [[
cd %s && export HMEM=%s PEERS=%s PROGRAMS=%s || exit
export XDG_CACHE_HOME=$PWD/cache CUDA_CACHE_PATH=$PWD/cache/cuda POCL_CACHE_DIR=$PWD/cache/pocl
export LUA_CPATH_5_4="$PROGRAMS/?.so;;"; unset LUA_PATH_5_4
]]

function Place:read(name)
  local file <close> = assert(io.open(self.path .. "/" .. name))
  return file:read "a"
end

function Place:write(name, content)
  tree.write(self.path .. "/" .. name, content)
end

---Runs a shell command, which must succeed. Its `memory` is known only where GNU time is installed.
function Place:run(command)
  local prelude = PRELUDE:format(quote(self.path), quote(self.build), quote(peers), quote(programs))
  local has_time = paths.is_file "/usr/bin/time"
  if has_time then
    command = "/usr/bin/time -o memory -f %M sh -c " .. quote(command)
  end
  local started = core.now()
  local succeeded = os.execute(("%s(%s) >output 2>errors && times >times"):format(prelude, command))
  local run = { wall = core.now() - started, processor = 0, output = self:read "output" }
  if not succeeded then
    error(self.build .. "\n" .. self:read("errors"):sub(-400) .. run.output:sub(-400), 0)
  end
  for minutes, seconds in self:read("times"):gmatch "(%d+)m([%d.]+)s" do
    run.processor = run.processor + 60 * minutes + seconds
  end
  run.memory = has_time and tonumber(self:read "memory") / 1024
  return run
end

---The median of each figure, less that of the program alone if the row has one.
local function figures(runs, alone)
  local function median(field)
    return stats.median(lists.map(runs, field))
  end
  local wall, processor = median "wall" - alone.wall, median "processor" - alone.processor
  local memory = runs[1].memory and ("%5.0f MiB"):format(median "memory") or ""
  return wall, ("%7.2f s %7.2f s of CPU %s  %s"):format(wall, processor, memory, runs[#runs].remark)
end

local function report(name, places, label, first, last)
  local walls = {}
  for i, place in ipairs(places) do
    local runs = { table.unpack(place.runs, first, last) }
    local wall, line = figures(runs, place.alone or { wall = 0, processor = 0 })
    walls[i] = wall
    print(("%-16s %-5s %-5s %s"):format(name, label, i == 1 and "this" or "other", line))
  end
  if walls[2] then
    print(("%-16s %-5s %-5s %7.2f×"):format(name, label, "ratio", walls[1] / walls[2]))
  end
end

---The builds take turns, so that a change in the machine's load meets both.
local function measure(row)
  local scratch <close>, places = tree.temporary(), {}
  for i, build in ipairs(row.is_own_only and { builds[1] } or builds) do
    places[i] = setmetatable({ build = build, path = scratch.path .. "/" .. i, runs = {} }, Place)
    tree.make_private(places[i].path)
    if row.prepare then
      row.prepare(places[i])
    end
  end
  for number = 1, options.runs do
    for _, place in ipairs(places) do
      place.runs[number] = place:run(row.command)
      place.runs[number].remark = row.check(place, place.runs[number].output) or ""
    end
  end
  report(row.name, places, "first", 1, 1)
  if options.runs > 1 then
    report(row.name, places, "again", 2, options.runs)
  end
end

local function is_chosen(row)
  local family = row.name:match "^[^-]*"
  return not options.rows[1]
    or lists.find(options.rows, row.name)
    or lists.find(options.rows, family)
end

local rows = lists.filter(dofile(peers .. "/commands_rows.lua"), is_chosen)
assert(rows[1], "no row has such a name")
io.stdout:setvbuf "line"
local failures = 0
for _, row in ipairs(rows) do
  if row.lacks then
    print(("%-16s skipped: it needs %s"):format(row.name, row.lacks))
  else
    local ok, problem = pcall(measure, row)
    if not ok then
      failures = failures + 1
      print(("%-16s failed: %s"):format(row.name, problem))
    end
  end
end
assert(failures == 0, "some rows failed")
