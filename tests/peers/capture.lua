-- hmem tests/peers/capture.lua -- [PART...]: the figures of docs/capture.md.
local core = require "hmem.core"
local dkjson = require "dkjson"
local hmem = require "hmem"
local stats = require "hmem.stats"
local quote = require("hmem.base.text").shell_quote

local units = hmem.units
local executable = assert(core.real_path "/proc/self/exe")
local build = executable:match "^(.*)/"
local plain, clblast = build .. "/peers/capture_plain", build .. "/peers/capture_clblast"
local scratch = assert(io.popen "mktemp -d"):read "l"
local _ <close> = setmetatable({}, {
  __close = function()
    os.execute("rm -rf " .. quote(scratch))
  end,
})
io.stdout:setvbuf "line"

local on_gpu = false
for _, facts in ipairs(hmem.devices()) do
  on_gpu = on_gpu or facts.type == "gpu"
end

local function read(path)
  local file <close> = assert(io.open(path))
  return file:read "a"
end

local function write(path, content)
  local file <close> = assert(io.open(path, "w"))
  assert(file:write(content))
end

---Runs a command, in which `hmem` and DIR stand for this hmem and the scratch folder.
local function shell(format, ...)
  local command = format:gsub("hmem", quote(executable)):gsub("DIR", scratch):format(...)
  local pipe = assert(io.popen(command))
  local printed = pipe:read "a"
  assert(pipe:close(), command .. "\n" .. printed)
  return printed
end

local function capture(name, command)
  print((shell("hmem capture -o DIR/%s -- %s 2>&1", name, command)))
  return dkjson.decode(read(("%s/%s/profile.json"):format(scratch, name)))
end

local parts = {}

function parts.replay()
  local commands = { { "plain", quote(plain) .. (on_gpu and " mix 5120" or " mix 512") } }
  commands[2] = core.file_kind(clblast)
      and { "large", quote(clblast) .. (on_gpu and " 4096 20" or " 1024 2") }
    or nil
  for _, each in ipairs(commands) do
    for _, kernel in ipairs(capture(each[1], each[2]).kernels) do
      local profiled = kernel.device_time / kernel.timed_launches
      if profiled > 100e3 then
        local command = "hmem DIR/%s/%s -a options=none --time 0.2 -q --json -"
        local row =
          dkjson.decode(shell(command, each[1], assert(kernel.scenario, kernel.reason))).benchmarks[1]
        assert(row.verified)
        local line =
          "%-22s %10s in the profile, %10s replayed and verified, with %s caches: %+.1f%%"
        print(
          line:format(
            kernel.name,
            units.time(profiled),
            units.time(row.real_time),
            row.dirty and "dirty" or row.cold and "cold" or "warm",
            100 * (row.real_time / profiled - 1)
          )
        )
      end
    end
  end
end

---The loop that costs capture most for its kernels' time has a wait after each launch.
function parts.overhead()
  local count = 200
  local turns = math.floor(1e5 * 1e-3 * 20 / tonumber(shell("%s spin 100000 20", quote(plain))))
  local command = ("%s spin %d %d"):format(quote(plain), turns, count)
  local ratios, times = {}, {}
  for round = 1, on_gpu and 5 or 15 do
    local function profiled()
      return tonumber(shell("hmem capture --profile-only -o DIR/spin -- %s 2>/dev/null", command))
    end
    local first = round % 2 == 0 and profiled()
    times[round] = tonumber(shell("%s", command))
    ratios[round] = (first or profiled()) / times[round]
  end
  local result = stats.compare(stats.median(ratios), ratios, 0.03, 0)
  local line = "A launch and its wait take %s. With --profile-only: %.4f× (%.4f–%.4f, 99%%)"
  print(
    line:format(
      units.time(stats.median(times) / count * 1e9),
      result.ratio,
      result.low,
      result.high
    )
  )
  local started = hmem.now()
  shell "hmem capture --profile-only -o DIR/nothing -- true 2>&1"
  print(("hmem's own start and report take %s"):format(units.time((hmem.now() - started) * 1e9)))
end

function parts.memory()
  -- The first run fills the driver's cache, as its compiler needs more than all the rest.
  for i, launches in ipairs { 1, 100000, 1000000 } do
    local command =
      "APP_LAUNCHES=%d APP_BATCH=1000 hmem capture -o DIR/many --profile-only -- %s many peak_memory 2>&1"
    local peak =
      shell(command, launches, quote(build .. "/tests/capture_app")):match "peak KiB (%d+)"
    if i > 1 then
      print(("%7d launches: at most %s KiB resident"):format(launches, peak))
    end
  end
end

-- CLBlast defines its tile sizes at the top of the source. The edit leaves these to the scenario.
local TUNABLES = { { "MWG", 128 }, { "NWG", 128 }, { "MDIMC", 8 }, { "NDIMC", 8 }, { "STRM", 1 } }

function parts.gain()
  if not core.file_kind(clblast) then
    return print "gain skipped: it needs CLBlast"
  end
  local command = quote(clblast) .. (on_gpu and " 2048 1000" or " 1024 1")
  capture("clblast", command)
  local path, lists = scratch .. "/clblast/Xgemm", {}
  local source, script = read(path .. ".cl"), read(path .. ".lua")
  for i, tunable in ipairs(TUNABLES) do
    local name, other = table.unpack(tunable)
    local own = tonumber(source:match("\n#define " .. name .. " (%d+)"))
    source = source:gsub("\n#define " .. name .. " %d+", "", 1)
    lists[i] = ("{ %s = { %s } }"):format(name, own == other and own or own .. ", " .. other)
  end
  source = source
    :gsub("\n#define MDIMA %d+", "\n#define MDIMA MDIMC", 1)
    :gsub("\n#define NDIMB %d+", "\n#define NDIMB NDIMC", 1)
  local n = script:match 'kernel = "Xgemm",%s*(%d+)'
  local sizes = ('global = { "%d * MDIMC / MWG", "%d * NDIMC / NWG" },\n      group = { "MDIMC", "NDIMC" }'):format(
    n,
    n
  )
  local tune = ("  tune = { %s },\n  arrays ="):format(table.concat(lists, ", "))
  script = script
    :gsub("global = %b{},%s*group = %b{}", sizes)
    :gsub("  arrays =", { ["  arrays ="] = tune })
  write(path .. ".cl", source)
  write(path .. ".lua", script)
  print(script)
  print((shell "hmem tune DIR/clblast/Xgemm.lua --tuning DIR/tuning.json --time 6 2>&1"))
  local printed = shell(
    "hmem apply DIR/clblast --tuning DIR/tuning.json --compare --rounds 5 -- %s 2>&1",
    command
  )
  local results = printed:match "^c %S+\ny %S+\n"
  assert(printed:sub(1, 12 * #results) == results:rep(12), printed)
  print("All 12 runs printed the same.\n" .. printed:sub(12 * #results + 1))
end

for _, name in ipairs(arg[1] and arg or { "replay", "overhead", "memory", "gain" }) do
  local started = hmem.now()
  assert(parts[name], "the parts are replay, overhead, memory and gain")()
  print(("(%s took %.0f s)\n"):format(name, hmem.now() - started))
end
