-- hmem doctor --full: every bundled scenario, small, for its checks alone.
local core = require "hmem.core"
local paths = require "hmem.base.paths"
local results = require "hmem.results"
local scripts = require "hmem.run.script"
local supervisor = require "hmem.process.supervisor"
local text = require "hmem.base.text"

local CASE_SECONDS = 120

-- Each run is a scenario and its axes. The sizes are small, and awkward where a kernel has edges.
-- An axis that is left out keeps its defaults, so new variants are tried as they are added.
local RUNS = {
  { "saxpy", n = "1001" },
  { "triad", n = "100003" },
  { "histogram", n = "100003", memory = "buffer" },
  { "gemm_sweep", n = "130x70x50", memory = "buffer" },
  { "gemm_sweep", n = "8x8x5000,1x70x5000", memory = "buffer", kernel = "tuned" },
  {
    "gemm_sweep",
    n = "132x72x52",
    memory = "buffer",
    kernel = "auto",
    transpose = "tt",
    input = "softmax",
  },
  { "million_steps", grid = "40", steps = "50" },
  { "million_steps", grid = "20x20x20", steps = "9", strategy = "folded", fold = "auto,3" },
  { paths.library .. "/doctor/stepper_check.lua" },
  { "end_to_end", n = "1000", touched = "0.1", launches = "2" },
  { "transfers", bytes = "4096" },
  { "pipeline", n = "1000", rounds = "2" },
  { "pointers", n = "100", walks = "10" },
  { "bandwidth", size = "16384", traffic = "65536" },
  { "latency", size = "4096", loads = "33" },
  { "coalescing", n = "8192", variant = "2,soa,aos,padded" },
  { "constant", n = "256", reads = "divergent" },
  { "images", n = "64" },
  { "local_memory", n = "32768", experiment = "transpose,reduce,barrier" },
  { "local_memory", n = "32768", experiment = "conflict,local_kib", variant = "2" },
  { "registers", n = "64", experiment = "values", variant = "32" },
  { "work_groups", n = "64", group = "auto,8x8" },
  { "launch_overhead", arguments = "1" },
  { "peaks" },
}

---@param name string
---@param document hmem.Results of one run
---@param message? string why the run as a whole failed
---@return hmem.Diagnosis
local function judge(name, document, message)
  local failure, verified = document.failed[1], 0
  for _, row in ipairs(document.benchmarks) do
    verified = verified + (row.verified and 1 or 0)
  end
  local counts = { verified .. " verified" }
  counts[2] = #document.benchmarks > verified and #document.benchmarks - verified .. " unverified"
    or nil
  local skipped = document.skipped[1]
  counts[#counts + 1] = skipped
    and ("%d skipped (the first: %s)"):format(#document.skipped, skipped.reason)
  counts[#counts + 1] = failure
    and ("%d failed (%s: %s)"):format(#document.failed, failure.name, failure.reason)
  counts[#counts + 1] = message
  local level = (failure or message) and "problem" or verified > 0 and "ok" or "note"
  return { level = level, subject = name, text = text.join(counts) }
end

---@param devices hmem.DeviceFacts[]
---@param timeout? number seconds for a case
---@param command_line string
---@param report fun(finding: hmem.Diagnosis) called after each run
---@return hmem.Results[] # of each device
return function(devices, timeout, command_line, report)
  local documents = {}
  for i, facts in ipairs(devices) do
    local whole = results.collector { command = command_line }
    for _, run in ipairs(RUNS) do
      local part, axes = results.collector { command = command_line }, {}
      for name, values in pairs(run) do
        axes[name] = name ~= 1 and values or nil
      end
      local options = { device = facts.index, axes = axes, samples = 1, warmup = 0 }
      options.timeout = timeout or CASE_SECONDS
      local job = { script = scripts.locate(run[1]), options = options }
      local status, message = supervisor.run(job, function(record)
        part:add(record)
        if record.kind ~= "finding" then -- of one sample, they would say nothing
          whole:add(record)
        end
      end, true)
      if status == 130 then
        core.raise("cancelled", "interrupted")
      end
      local name = paths.base(job.script):sub(1, -5)
      report(judge(("%s on device %d"):format(name, facts.index), part.results, message))
    end
    documents[i] = whole.results
  end
  return documents
end
