-- Runs cases.lua, and fails if a case does or if a bundled kernel was never launched.
local c_text = require "hmem.program.c_text"
local core = require "hmem.core"
local files = require "hmem.base.files"
local hmem = require "hmem"
local paths = require "hmem.base.paths"
local scenarios = require "hmem.run.scenario"
local text = require "hmem.base.text"

-- By file, or by file and kernel.
local EXEMPT = {
  ["explain/rates.cl"] = "its probes write to the same places on purpose",
  ["gemm/tensor.cl"] = "inline PTX",
  ["gemm/tensor_direct.cl"] = "inline PTX",
  ["gemm/tensor_direct_wgmma.cl"] = "inline PTX",
  ["gemm/tensor_double.cl"] = "inline PTX",
  ["gemm/tensor_pack.cl"] = "inline PTX",
  ["spaces/constant.cl from_program_global"] = "OpenCL C 2.0",
  ["spaces/reduce.cl reduce_sub_group"] = "OpenCL C 2.0",
  ["spaces/reduce.cl reduce_warp"] = "inline PTX",
  ["stepper/barrier_only.cl"] = "it races on purpose, which stepper_spec.lua has Oclgrind confirm",
  ["stepper/device_enqueue.cl"] = "OpenCL C 2.0",
}

---Calls `visit` with each kernel's name and the file that declares it, by the #line markers.
local function each_kernel(code, visit)
  local marked = c_text.without_comments(code):gsub('#line %d+ "([^\n]*)"', "\0%1\0")
  for path, part in marked:gmatch "%z(%Z*)%z(%Z*)" do
    for name in part:gmatch "%f[%w_]kernel%s[^;{]-%f[%w]void%s+([%w_]+)%s*%(" do
      visit(name, path:sub(#paths.kernels + 2))
    end
  end
end

local origins, launched = setmetatable({}, { __mode = "k" }), {}

local function watch(owner, name, observe)
  local real = owner[name]
  owner[name] = function(...)
    local results = table.pack(real(...))
    observe(results[1], ...)
    return table.unpack(results, 1, results.n)
  end
end

local function note_launch(kernel)
  for _, origin in ipairs(origins[kernel]) do
    launched[origin] = true
  end
end

watch(core, "create_kernel", function(kernel, program, wanted)
  origins[kernel] = {}
  each_kernel(core.program_details(program).code or "", function(name, file)
    if name == wanted then -- the stepper gives its own names a prefix
      table.insert(origins[kernel], file .. " " .. (name:gsub("^hmem_", "")))
    end
  end)
end)
watch(core.methods.kernel, "launch", function(_, kernel)
  note_launch(kernel)
end)
watch(core, "launch_batch", function(_, launches, batch)
  for turn = batch.first or 0, (batch.first or 0) + math.min(batch.count or 1, #launches) - 1 do
    note_launch(launches[turn % #launches + 1].kernel)
  end
end)

---A size too small to time is still large enough to race.
local function with_any_size(name)
  local scenario = scenarios.load(name)
  for _, axis in ipairs(scenario.axes) do
    if axis.name == "n" and axis.accept then
      axis.accept = function()
        return true
      end
    end
  end
  return scenario
end

local device, problems = hmem.device(), {}
assert(device.opencl == 120 and not device:supports "svm", "this is not an OpenCL 1.2 runtime")
for _, case in ipairs(dofile "tests/oclgrind/cases.lua") do
  local subject, started = table.remove(case, 1), hmem.now()
  local facts = core.device_facts(device)
  facts.type, case.as = case.as or "gpu", nil
  facts.compute_units, case.units = case.units or 1, nil
  if type(subject) == "function" then
    subject()
    device:finish()
  else
    local results =
      hmem.run(with_any_size(subject), { axes = case, samples = 1, warmup = 0, time = 1e-3 })
    for _, failure in ipairs(results.failed) do
      problems[#problems + 1] = failure.name .. ": " .. failure.reason
    end
    local line = "%-16s %2d verified, %2d skipped, %4.1f s"
    print(line:format(subject, #results.benchmarks, #results.skipped, hmem.now() - started))
  end
end

local count, exempt = 0, 0
for _, path in ipairs(paths.glob(paths.kernels, "*/*")) do
  each_kernel(
    ('#line 1 "%s"\n'):format(path) .. files.read_text(path, 1 << 20),
    function(name, file)
      local origin = file .. " " .. name
      if launched[origin] then
        count = count + 1
      elseif EXEMPT[file] or EXEMPT[origin] then
        exempt = exempt + 1
      else
        problems[#problems + 1] = origin
          .. " was never launched: add it to tests/oclgrind/cases.lua"
      end
    end
  )
end
print(("%d kernels launched, %d exempt"):format(count, exempt))
assert(not problems[1], text.join(problems, "\n"))
