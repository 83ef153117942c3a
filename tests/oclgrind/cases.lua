-- What Oclgrind runs. It is an interpreter, so every size is tiny, and awkward where it may be.
-- Each entry is a bundled scenario and its axes, or a function. `as = "cpu"` takes a CPU's kernels,
-- and `units` plans for that many compute units.
local hmem = require "hmem"

local function peaks()
  local dev = hmem.device()
  local program = dev:program { file = "runner/peaks.cl" }
  local x, y = dev:array("float", 16):fill(1), dev:array("float", 16):fill(0)
  program:kernel("stream"):bind(y, x):launch { global = 4 }
  program:kernel("compute"):bind(y, x, 1, 9):launch { global = 4 }
end

local function probes()
  local dev = hmem.device()
  local program = dev:program { file = "runner/probes.cl" }
  program:kernel("nothing"):bind(0):launch { global = 1 }
  program:kernel("evict"):bind(dev:array("uint4", 64):fill(1), 1):launch { global = 64 }
  program:kernel("control"):bind(1):launch { global = 1 }
  local ones, twos = dev:array("uint", 5):fill(1), dev:array("uint", 5):fill(2)
  program:kernel("differ"):bind(ones, twos, 5, dev:array("uint", 1):fill(0)):launch { global = 8 }
  local tile = dev:array("uint4", 2049):fill(1)
  program:kernel("condense"):bind(dev:array("uint", 64), tile, 1):launch { global = 64, group = 64 }
end

---Only the benchmarks launch this kernel.
local function pointwise_step()
  local dev = hmem.device()
  local kernel = dev:program({ file = "stepper/models.cl" }):kernel "pointwise"
  kernel:bind(dev:array("uint", 15):fill(1), dev:array("uint", 15)):launch { global = { 5, 3 } }
end

local function cache_size()
  local dev = hmem.device()
  local program = dev:program { file = "runner/cache_size.cl" }
  local lines = 2048 -- one block
  local chain, place = dev:array("uint", lines * 32), dev:array("uint", 1):fill(0)
  program:kernel("link_lines"):bind(chain, lines):launch { global = lines }
  program:kernel("touch_lines"):bind(chain):launch { global = lines }
  program:kernel("follow_lines"):bind(chain, place, lines):launch { global = 1 }
  assert(place:read()[1] == 0, "the chain is not one loop")
end

local function stepping()
  local script = "tests/support/step_races.lua"
  assert(loadfile(script, "t", setmetatable({ arg = { [0] = script } }, { __index = _G })))()
end

local GEMM = "naive,tiled,tuned"

return {
  { peaks },
  { probes },
  { pointwise_step },
  { cache_size },
  { stepping },
  { "saxpy", n = 100 },
  { "triad", n = 1003 },
  { "triad", n = 1003, memory = "buffer", kernel = "tuned", as = "cpu" },
  { "histogram", n = 1001, memory = "buffer", input = "skewed" },
  { "histogram", n = 3001, memory = "buffer", input = "uniform", kernel = "tuned", as = "cpu" },
  { "gemm_sweep", n = "9x7x5,8", memory = "buffer", kernel = GEMM },
  { "gemm_sweep", n = "2x2x2000", memory = "buffer", kernel = "tuned", units = 100 },
  { "gemm_sweep", n = "9x7x5,8", memory = "buffer", kernel = "tuned", transpose = "tt", batch = 2 },
  { "gemm_sweep", n = "9x2x5", memory = "buffer", kernel = "naive", input = "all" },
  {
    "gemm_sweep",
    n = "9x7x5",
    memory = "buffer",
    kernel = "tuned",
    transpose = "nn,tt",
    as = "cpu",
  },
  { "end_to_end", n = 1000, touched = 0.1, launches = 2 },
  { "transfers", bytes = 1024 },
  { "pipeline", n = 1000, rounds = 2, queues = 3 },
  { "pointers", n = 100, walks = 10 },
  { "bandwidth", size = 1024, traffic = 1024 },
  { "latency", size = 1024, loads = 33 },
  { "coalescing", n = 1 << 13, variant = "2,soa,aos,padded" },
  { "constant", n = 256, reads = "divergent" },
  { "images", n = 16 },
  { "local_memory", n = 1 << 15, experiment = "transpose" },
  { "local_memory", n = 1 << 11, experiment = "reduce,barrier" },
  { "local_memory", n = 1 << 11, experiment = "conflict,local_kib", variant = 2 },
  { "registers", n = 8, experiment = "values", variant = 32 },
  { "work_groups", n = 16, group = "auto,4x4" },
  { "launch_overhead", arguments = 1 },
  { "million_steps", grid = 5, steps = 3, fold = "auto" },
}
