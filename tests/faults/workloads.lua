-- Small jobs that together use all of hmem's C. Each checks its own result.
local core = require "hmem.core"
local hmem = require "hmem"

local SOURCE = [[
typedef struct { float scale; int2 shift; } Rule;
kernel void apply(global float *x, Rule rule, local float *spare) {
    x[get_global_id(0)] = x[get_global_id(0)] * rule.scale + rule.shift.y;
}]]
local RULE, RANGE = { scale = 2, shift = { 0, 1 } }, { global = 256, group = 1 }

local dev = hmem.device()
local program = dev:program { source = SOURCE }
local kernel = program:kernel "apply"
local idle = dev:array("float", 256)
local path = os.tmpname()

local function bound(array)
  return kernel:bind(array, RULE, hmem.scratch(16))
end

local workloads = {}

---A `slow` one takes many milliseconds.
local function add(name, run, slow)
  workloads[#workloads + 1] = { name = name, run = run, slow = slow }
end

add("device", function()
  local private <close> = hmem.device(nil, { private = true })
  assert(private.name == dev.name)
end, dev.type ~= "cpu")

add("build", function()
  local built <close> = assert(core.build_program(dev, "kernel void nothing() {}", ""))
  assert(core.program_details(built).kernel_names == "nothing")
end)

add("program", function()
  local private <close> = hmem.device(nil, { private = true })
  local built <close> = private:program { source = "kernel void nothing() {}" }
  assert(built:kernels()[1] == "nothing")
end, true)

add("kernel", function()
  local made <close> = program:kernel "apply"
  assert(#made:parameters() == 3)
end)

for _, kind in ipairs(dev.memory_kinds) do
  add(kind, function()
    local x <close> = dev:array("float", 256, kind)
    local y <close> = dev:array("float", 256, kind)
    x:fill(1):write({ 3 }, 1)
    assert(bound(x):launch(RANGE):seconds() >= 0)
    y:copy(x)
    do
      local view <close> = y:map "rw"
      view[2] = view[1] + 1
    end
    local half <close> = y:slice(1, 128)
    assert(half:read(2, 1)[1] == 8)
    local unmoved = { svm_system = true, usm_device = true, usm_host = true }
    if not unmoved[kind] and (dev.opencl >= 210 or not kind:match "^svm") then
      x:prefetch "host" -- NVIDIA cannot prefetch the array that was sliced
    end
    dev:finish()
  end)
end

add("wrapping", function()
  local host <close> = dev:array("float", 256, "host"):fill(1)
  do
    local accessor <close> = dev:accessor(host)
    bound(accessor):launch(RANGE)
  end
  assert(host:matches(3))
end)

add("queues", function()
  local x <close> = dev:array("float", 256)
  local queue <close> = dev:queue { out_of_order = dev.out_of_order }
  local _, filled = x:fill(1, {})
  local event = bound(x):launch { global = 256, group = 1, queue = queue, after = filled }
  event:done()
  queue:finish()
  local empty <close> = x:slice(1, 0)
  select(2, empty:fill(0, {})):wait()
  assert(x:summary().max == 3)
end)

add("sequence", function()
  local x <close> = dev:array("float", 256):fill(0)
  local sequence = hmem.sequence { { kernel = bound(x), global = 256, group = 1 } }
  sequence:run(3)
  sequence:run(2, { wait_each = true })
  assert(x:read(1, 1)[1] == 31)
end)

add("rectangles", function()
  local host <close> = dev:array("float", { 4, 4 }, "host"):fill(1)
  local x <close> = dev:array("float", { 4, 4 })
  local y <close> = dev:array("float", { 4, 4 })
  host:copy_rect(y:copy_rect(x:copy_rect(host)))
  assert(host:matches(1))
end)

if dev.images then
  add("images", function()
    local host <close> = dev:array("float", { 4, 4 }, "host"):fill(1)
    local x <close> = dev:array("float", { 4, 4 })
    local image <close> = dev:image("float", { 4, 4 })
    host:copy(image:copy(x:copy(image:copy(host))))
    assert(host:matches(1))
  end)
end

add("files", function()
  local x <close> = dev:array("float3", 16):random(1)
  local y <close> = dev:array("float", 16):random(1)
  y:save(path)
  local loaded <close> = dev:load(path, dev:supports "svm" and "svm" or "buffer")
  assert(loaded:matches(y) and #x:tobytes() == 256)
  y:copy(loaded)
  dev:finish()
end)

local scenario = hmem.scenario {
  name = "apply",
  axes = { { memory = { "buffer", "pinned" } } },
  baseline = { memory = "buffer" },
  run = function(case, p)
    local x = dev:array("float", 256, p.memory)
    case:measure {
      reset = function()
        x:fill(1)
      end,
      launch = function()
        bound(x):launch(RANGE)
      end,
      verify = function()
        return x:matches(3)
      end,
    }
  end,
}

add("scenario", function()
  local results = hmem.run(scenario, { samples = 1, warmup = 0, time = 100 })
  local lost = results.failed[1] or results.skipped[1]
  assert(not lost, lost and lost.reason)
  assert(results.benchmarks[2].verified)
end)

add("host", function()
  assert(_G.allocator.embed "return 6 * 7" == 42)
end, true)

return {
  list = workloads,
  ---Lets go of what the shared kernel still refers to.
  settle = function()
    dev:finish()
    bound(idle)
  end,
  remove_files = function()
    os.remove(path)
  end,
}
