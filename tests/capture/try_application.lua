-- hmem tests/capture/try_application.lua -- LABEL COMMAND...
-- A real application must print the same with and without capture, on a first and a second run, and
-- nine in ten of its kernels must replay as verified. Each of the rest must say why not.
local dkjson = require "dkjson"
local quote = require("hmem.base.text").shell_quote

local executable = assert(require("hmem.core").real_path "/proc/self/exe")
local label, command = arg[1], { table.unpack(arg, 2) }
local scratch = assert(io.popen "mktemp -d"):read "l"
local _ <close> = setmetatable({}, {
  __close = function()
    os.execute("rm -rf " .. quote(scratch))
  end,
})

local function output_of(words, may_fail)
  local quoted = {}
  for i, word in ipairs(words) do
    quoted[i] = quote(word)
  end
  local pipe = assert(io.popen(("%s 2>%s/stderr"):format(table.concat(quoted, " "), scratch)))
  local printed = pipe:read "a"
  assert(pipe:close() or may_fail, assert(io.open(scratch .. "/stderr")):read "a")
  return printed
end

local function capture()
  local printed =
    output_of { executable, "capture", "-o", scratch .. "/out", "--", table.unpack(command) }
  return printed, dkjson.decode(assert(io.open(scratch .. "/out/profile.json")):read "a")
end

-- The plain run between the two fills the application's cache of binaries.
local first, earlier = capture()
local plain = output_of(command)
local second, profile = capture()
assert(first == plain and second == plain, label .. " prints something else under capture")
assert(#profile.kernels == #earlier.kernels, label .. " has other kernels on its second run")

local verified = 0
for _, kernel in ipairs(profile.kernels) do
  local why = kernel.reason
  if kernel.scenario then
    local script = scratch .. "/out/" .. kernel.scenario
    local words = {
      executable,
      script,
      "-a",
      "options=none",
      "--samples",
      "1",
      "--warmup",
      "0",
      "-q",
      "--json",
      "-",
    }
    local results = dkjson.decode(output_of(words, true))
      or error(kernel.scenario .. " gave no results")
    local row = results.benchmarks[1]
    if row and row.verified and row.reference == "application" then
      verified = verified + 1
    else
      why = row and table.concat(row.notes, "; ")
        or (results.failed[1] or results.skipped[1]).reason
    end
  end
  print(("  %-40s %s"):format(kernel.scenario or kernel.name, why or "verified"))
end
print(
  ("%s: the same output, and %d of %d kernels replay as verified"):format(
    label,
    verified,
    #profile.kernels
  )
)
assert(verified > 0 and verified >= 0.9 * #profile.kernels, "too few")
