-- make bench BENCH=optimize: each program is optimized, and must then print what it printed before.
local hmem = require "hmem"
local runs = require "hmem.apply.runs"
local text = require "hmem.base.text"
local tree = require "hmem.base.tree"

local parser = require "argparse" "optimize"
parser:argument("commands"):args "*"
parser:option "--programs"
parser:option("--time"):convert(tonumber)
parser:option("--rounds"):convert(tonumber)
parser:option("--keep", "a folder for each program's report and changes")
local options = parser:parse(arg)
local scratch <close> = tree.temporary()

local function printed_by(command)
  local pipe <close> = assert(io.popen(command))
  return pipe:read "a"
end

local function shown(times)
  if not times then
    return "unchanged"
  end
  return ("%s %s (%s) %s"):format(
    hmem.units.time(times.without),
    hmem.units.ratio(times.ratio),
    hmem.units.interval(times),
    times.verdict
  )
end

local function optimize(command, number)
  local directory, started = ("%s/%d"):format(scratch.path, number), hmem.now()
  local report = hmem.optimize(
    { "sh", "-c", command },
    { output = directory, time = options.time, rounds = options.rounds }
  )
  assert(report.status == 0, command .. " failed")
  local export, seconds = directory .. "-export", hmem.now() - started
  local output = "same"
  if report.kernel_time then
    hmem.apply(directory, nil, { export = export })
    local changed =
      printed_by(("%s/run sh -c %s"):format(text.shell_quote(export), text.shell_quote(command)))
    if changed ~= printed_by(command) then
      output = "DIFFERENT"
    end
  end
  if options.keep then
    os.execute(
      ("cp %s/optimize.json %s/%d.json"):format(
        text.shell_quote(directory),
        text.shell_quote(options.keep),
        number
      )
    )
  end
  tree.remove(directory)
  local line = "%s\n    kernels %s; wall %s; output %s; optimized in %.0f s"
  print(line:format(command, shown(report.kernel_time), shown(report.wall_time), output, seconds))
  io.stdout:flush()
  return report.kernel_time and report.kernel_time.ratio or 1, output == "same"
end

---The median seconds of an upload and of a download, each side taken in turn.
local function compare_transfers(bytes)
  local command, printed =
    { options.programs .. "/transfers", tostring(bytes), "15" }, scratch.path .. "/printed"
  local seconds = {}
  for side, settings in ipairs { {}, { staging = require("hmem.optimize.application").STAGED_BYTES } } do
    assert(
      runs.replace(scratch.path, command, {}, { output = printed, settings = settings }).status == 0
    )
    local file <close> = assert(io.open(printed))
    seconds[side] = { file:read("n", "n") }
  end
  for way, name in ipairs { "upload", "download" } do
    local plain, staged = seconds[1][way], seconds[2][way]
    print(
      ("%s of %s: %s, and %s staged: %.2f× as fast"):format(
        name,
        hmem.units.bytes(bytes),
        hmem.units.rate(bytes / plain, "B"),
        hmem.units.rate(bytes / staged, "B"),
        plain / staged
      )
    )
  end
end

local commands = options.commands
if not commands[1] then
  commands = { text.shell_quote(options.programs .. "/ripple") .. " examples/optimize/ripple.cl" }
  for _, bytes in ipairs { 64 << 10, 16 << 20, 256 << 20 } do
    compare_transfers(bytes)
  end
end
local logarithms, worst, all_same = 0, 0, true
for number, command in ipairs(commands) do
  local ratio, is_same = optimize(command, number)
  logarithms, worst, all_same =
    logarithms + math.log(ratio), math.max(worst, ratio), all_same and is_same
end
print(
  ("Kernels are %.2f× as fast in the geometric mean, and %.2f× at worst."):format(
    math.exp(-logarithms / #commands),
    1 / worst
  )
)
assert(all_same, "a program's output changed")
