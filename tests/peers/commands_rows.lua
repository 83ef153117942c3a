-- The rows of commands.lua. A row's `command` runs in a folder that `prepare` has filled. Its `check`
-- raises an error if the result is wrong, and may return a remark.
-- Rows use only what the last release has, so that it can run beside this build.
local hmem = require "hmem"
local json = require "hmem.base.json"
local lists = require "hmem.base.lists"

local rows, device = {}, hmem.device()

local function add(name, command, check, more)
  table.insert(rows, lists.merged({ name = name, command = command, check = check }, more or {}))
end

local function document(place, name)
  return assert(json.decode(place:read(name or "result.json")))
end

local function verified_rows(place)
  local found, unclear = document(place).benchmarks, 0
  for _, row in ipairs(found) do
    assert(row.verified, row.name .. " is unverified")
    if row.vs_baseline and row.vs_baseline.verdict == "unclear" then
      unclear = unclear + 1
    end
  end
  return ("%d rows, %d unclear"):format(#found, unclear)
end

local DEFAULTS = "gemm_sweep million_steps bandwidth transfers end_to_end histogram pipeline triad"
for name in (DEFAULTS .. " pointers advise"):gmatch "%S+" do
  add(name, ('"$HMEM" %s -q --json result.json'):format(name), verified_rows)
end

local function winner(place)
  local problem = document(place).problems[1]
  return ("tried %d, chose %s"):format(#problem.attempts, assert(problem.label, "no winner"))
end

local SEARCH = [[
local function to(n) local list = {} for i = 1, n do list[i] = i end return list end
local groups = {}
for i = 0, 27 do groups[i + 1] = (2 << i // 4) .. "x" .. (1 << i %% 4) end
return require("hmem").kernel_scenario {
  source = "twice.cl", defines = { SIDE = %d, A = 1, B = 1 }, tune = { %s },
  arrays = { { y = { shape = "SIDE * SIDE" } }, { x = { shape = "SIDE * SIDE", random = true } } },
  launches = { { kernel = "twice", "y", "x", global = { "SIDE", "SIDE" }, group = { 16, 4 } } },
}]]
local TWICE = [[kernel void twice(global float *y, global const float *x) {
    size_t i = get_global_id(1) * SIDE + get_global_id(0);
    y[i] = 2 * x[i];
}]]
local function add_search(name, side, space, options, lacks)
  add(name, '"$HMEM" tune twice.lua --json result.json ' .. options, winner, {
    lacks = lacks,
    prepare = function(place)
      place:write("twice.cl", TWICE)
      place:write("twice.lua", SEARCH:format(side, space))
    end,
  })
end
add_search("tune-groups", 4096, "{ group = groups }", "--time 2")
add_search("tune-million", 64, "{ A = to(1000) }, { B = to(1000) }", "--time 2")
add_search("tune-builds", 1024, "{ A = to(200) }", "--exhaustive", device.type == "cpu" and "a GPU")

local SIZES = '"$PROGRAMS/capture_sizes"'
local VARIANTS = "-a group=8x8,32x8,64x4 -a options=none --samples 5"
add("variants", '"$HMEM" kept/eliminate.lua -q --json result.json ' .. VARIANTS, verified_rows, {
  prepare = function(place)
    place:run('"$HMEM" capture -o kept --launch 8 -- ' .. SIZES .. " 4096 8")
  end,
})

---The program's own builds are in the driver's cache before hmem first sees it.
local function add_capture(name, program, lacks)
  add(name, '"$HMEM" capture -o kept -- ' .. program, function(place, output)
    assert(output == place.alone.output, "capture changed the output")
    local kernels = document(place, "kept/profile.json").kernels
    for _, kernel in ipairs(kernels) do
      assert(kernel.scenario, kernel.reason)
    end
    return ("added to %.2f s; %d kernels"):format(place.alone.wall, #kernels)
  end, {
    lacks = lacks,
    prepare = function(place)
      place:run(program)
      place.alone = place:run(program)
    end,
  })
end
local python = lists.first({ "python3", "/usr/bin/python3" }, function(command)
  return os.execute(command .. " -c 'import cv2' 2>/dev/null")
end)
local FILTERS = 'env OPENCV_OPENCL_DEVICE=:%s: %s "$PEERS/capture_filters.py"'
add_capture("capture-sizes", SIZES)
add_capture("capture-filters", FILTERS:format(device.type:upper(), python), not python and "cv2")

local SWEEP = '"$HMEM" "$PEERS/scaling_sweep.lua" -a copy=1..%d --samples 5 --warmup 0 -q --json '
for _, cases in ipairs { 1000, 10000 } do
  add("sweep-" .. cases, SWEEP:format(cases // 2) .. "result.json", verified_rows)
end

for _, count in ipairs { 100, 1000 } do
  add("report-" .. count, '"$HMEM" report many/*.json -o page.html', function(place)
    assert(place:read("page.html"):find "pinned", "the page has no rows")
  end, {
    prepare = function(place)
      place:run(SWEEP:format(16) .. "one.json")
      place:run(
        ("mkdir many && for i in $(seq %d); do cp one.json many/$i.json; done"):format(count)
      )
    end,
  })
end

for _, count in ipairs { 1000, 10000 } do
  add("new-" .. count, '"$HMEM" new wide.cl --force', function(place)
    assert(place:read("wide.lua"):find "Wide", "the script lacks the struct")
  end, {
    prepare = function(place)
      local fields = {}
      for i = 1, count do
        fields[i] = ("float f%d;"):format(i)
      end
      local code = "typedef struct { %s } Wide;\nkernel void wide(global float *y, global const Wide *x)"
        .. " { y[get_global_id(0)] = x->f1; }\n"
      place:write("wide.cl", code:format(table.concat(fields, "\n")))
    end,
  })
end

local LAUNCHES =
  '"$HMEM" "$PEERS/steps.lua" -a grid=4 -a by=c_launch,lua_launch --baseline by=c_launch'
add("launch", LAUNCHES .. " -q --json result.json", function(place)
  verified_rows(place)
  local c, lua = table.unpack(document(place).benchmarks)
  return ("%.2f µs over C's"):format((lua.real_time - c.real_time) / c.params.steps / 1e3)
end, { is_own_only = true }) -- steps.lua uses the inner parts of the stepper

local NORMALS = [[
local hmem = require "hmem"
local array = hmem.device():array("double", 1 << 24, "host"):fill(0)
local started = hmem.now()
array:random(1, { distribution = "normal" })
io.write(("%.3f s to draw\n"):format(hmem.now() - started), array:tobytes():sub(-1000))
]]
local first_draws
add("normals", '"$HMEM" normals.lua', function(_, output)
  local remark, draws = output:match "^(.-)\n(.*)$"
  first_draws = first_draws or draws
  assert(draws == first_draws, "the values differ")
  return remark
end, {
  prepare = function(place)
    place:write("normals.lua", NORMALS)
  end,
})

return rows
