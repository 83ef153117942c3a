-- hmem tests/peers/apply.lua: what `hmem apply` and an export add to a start and to a launch.
local core = require "hmem.core"
local files = require "hmem.base.files"
local hmem = require "hmem"
local tree = require "hmem.base.tree"
local quote = require("hmem.base.text").shell_quote

local ROUNDS, BATCHES = 9, 30

local executable = assert(core.real_path "/proc/self/exe")
local app = quote(executable:match "^(.*)/" .. "/peers/apply_launches")
local scratch <close> = tree.temporary()

---Gives what the command printed, and its seconds.
local function shell(command)
  local started, pipe = hmem.now(), assert(io.popen(command .. " 2>&1"))
  local printed = pipe:read "a"
  assert(pipe:close(), command .. "\n" .. printed)
  return printed, hmem.now() - started
end

---What a prefix adds to the least of some runs, made in turn with it and without. Other work on the
---machine can only lengthen a run.
local function added(prefix, measure)
  local with, without = math.huge, math.huge
  for _ = 1, ROUNDS do
    without = math.min(without, measure "")
    with = math.min(with, measure(prefix))
  end
  return with - without, without
end

local function launch_time(prefix)
  return tonumber(shell(("%s %s %d held"):format(prefix, app, BATCHES)):match "^%d+")
end

-- A program that does nothing leaves out the driver's start and its builds.
local function start_time(prefix)
  return select(2, shell(prefix .. " /bin/true"))
end

for _, change in ipairs {
  { name = "proven", file = "mix_in.lua", old = "group = 16", new = "group = 32" },
  { name = "checked", file = "mix_in.cl", old = "b%[i%] %* c%[i%]", new = "c[i] * b[i]" },
} do
  local directory, out = scratch.path .. "/" .. change.name, scratch.path .. "/out"
  shell(("%s capture -o %s -- %s"):format(quote(executable), directory, app))
  local path = directory .. "/" .. change.file
  files.replace(path, (files.read_text(path, 1 << 20):gsub(change.old, change.new)))
  local apply = ("%s apply %s"):format(quote(executable), directory)
  shell(apply .. " -- " .. app)
  assert(shell(apply .. " -- " .. app .. " 1 held"):find "replaced 200 launches")
  shell(apply .. " --export " .. out)
  for _, way in ipairs { { "apply", apply .. " --" }, { "export", out .. "/run" } } do
    local launch, plain = added(way[2], launch_time)
    local line = "%-7s change, %-6s: %+5.1f ms a start, %+5.2f µs a launch of %.2f µs"
    local start = added(way[2], start_time)
    print(line:format(change.name, way[1], start * 1e3, launch / 1e3, plain / 1e3))
  end
end
