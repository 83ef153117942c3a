-- Histograms: their samples, the launch shape of each kernel in kernels/histogram, and the check.
local core = require "hmem.core"
local divide_up = require("hmem.base.integers").divide_up
local errors = require "hmem.base.errors"
local files = require "hmem.base.files"
local hmem = require "hmem"

local histogram = {}

local BANKS, COUNTER_BYTES = 32, 4
-- NVIDIA's compiler keeps a little local memory for itself; a CPU reports far more than is fast.
local LOCAL_RESERVE, LOCAL_LIMIT = 1024, 64 * 1024

---How many of the bins a sample of this type can reach.
---@param type string
---@param bins integer
---@return integer
local function reachable(type, bins)
  return type == "uchar" and math.min(bins, 256) or bins
end

---@class hmem.HistogramParams
---@field n integer
---@field bins integer
---@field type "uint"|"uchar"
---@field input "uniform"|"skewed"|"equal"|"file"
---@field kernel "global"|"local"|"tuned"
---@field memory string

---The default of the axis `n`, `type` or `input`: what `--set data=FILE` holds, else `values`.
---@param axis "n"|"type"|"input"
---@param values hmem.Value[]
---@param on_cpu? hmem.Value[]
---@return fun(device: hmem.Device, set: table<string, string>): hmem.Value[]
function histogram.default(axis, values, on_cpu)
  return function(device, set)
    if not set.data then
      return device.type == "cpu" and on_cpu or values
    end
    local file, n = hmem.inspect(set.data), 1
    for _, size in ipairs(file.shape) do
      n = n * size
    end
    local held = { n = n, type = file.type == "uchar" and "uchar" or "uint", input = "file" }
    return { held[axis] }
  end
end

---@param case hmem.Case
---@param p hmem.HistogramParams
---@return hmem.Array
function histogram.samples(case, p)
  local dev, path = case.device, case.set.data
  if case.set.out and not path then
    errors.input "--set out=FILE saves the counts of --set data=FILE, which is missing"
  elseif case.set.out then
    files.check_output(case.set.out, { path })
  end
  if path and p.input ~= "file" then
    errors.input("--set data=FILE takes the place of input=%s", p.input)
  elseif path then
    local samples = dev:load(path, { memory = p.memory, type = p.type })
    if #samples ~= p.n then
      errors.input("%s holds %d samples, so n cannot be %d", path, #samples, p.n)
    end
    return samples
  end
  local samples, bins = dev:array(p.type, p.n, p.memory), reachable(p.type, p.bins)
  if p.input == "equal" then
    samples:fill(bins // 2)
  else
    samples:random(1, { min = 0, max = bins - 1 })
  end
  if p.input == "skewed" then
    local group = math.min(256, dev.max_group)
    dev
      :program({ file = "histogram/skew.cl", defines = { SAMPLE = p.type } })
      :kernel("skew")
      :bind(samples, p.n, bins)
      :launch { global = hmem.round_up(p.n, group), group = group }
  end
  return samples
end

---@class hmem.HistogramPlan
---@field file string
---@field defines? table<string, hmem.Value>
---@field group integer
---@field groups integer for each window
---@field windows? integer

---Splits the bins into equal windows that fit local memory.
---@param dev hmem.Device
---@param bins integer
---@return integer window
---@return integer windows
---@return integer copies how many of a window would fit, as a power of two
local function fit_local_memory(dev, bins)
  local room = (math.min(dev.local_bytes, LOCAL_LIMIT) - LOCAL_RESERVE) // COUNTER_BYTES
  local windows, copies = divide_up(bins, room), BANKS
  local window = divide_up(bins, windows)
  while window * copies > room do
    copies = copies // 2
  end
  return window, windows, copies
end

---Each kernel's shape, for `n` samples that reach `bins` bins.
---@type table<string, fun(case: hmem.Case, n: integer, bins: integer, type: string): hmem.HistogramPlan>
histogram.plans = {}

function histogram.plans.global(case, n)
  local group = math.min(256, case.device.max_group)
  return { file = "histogram/global.cl", group = group, groups = divide_up(n, group) }
end

histogram.plans["local"] = function(case, n, bins)
  local dev = case.device
  local group, window, windows = math.min(256, dev.max_group), fit_local_memory(dev, bins)
  return {
    file = "histogram/local.cl",
    defines = { WINDOW = math.max(window, 2) }, -- PoCL's compiler aborts on a single counter
    group = group,
    groups = math.min(8 * dev.compute_units, divide_up(n, 16 * group)),
    windows = windows,
  }
end

function histogram.plans.cpu(case, n, bins)
  -- An item must have enough samples to pay for clearing and merging its tables.
  local items = math.min(4 * case.device.compute_units, divide_up(n, 64 * bins))
  return { file = "histogram/cpu.cl", group = 1, groups = items }
end

function histogram.plans.gpu(case, n, bins, type)
  local dev, file = case.device, "histogram/gpu.cl"
  local window, windows, copies = fit_local_memory(dev, bins)
  local shape = case:tuned {
    name = ("histogram/%s/%d"):format(type, bins),
    file = file,
    size = n,
    space = {
      { GROUP = { 128, 256, 512, 1024 } },
      { LOADS = { 1, 2, 4, 8 } },
      { groups_per_unit = { 1, 2, 4, 8 } },
    },
    -- Several windows read each sample from the cache, where more items in flight pay.
    default = {
      GROUP = math.min(windows > 1 and 1024 or 512, dev.max_group),
      LOADS = windows > 1 and 2 or 4,
      groups_per_unit = 2,
    },
    where = function(values)
      return values.GROUP <= dev.max_group
    end,
  }
  -- All windows' groups are resident together, so that only one of them reads a tile from memory.
  local resident = shape.groups_per_unit * dev.compute_units // windows
  return {
    file = file,
    defines = { WINDOW = window, COPIES = copies, GROUP = shape.GROUP, LOADS = shape.LOADS },
    group = shape.GROUP,
    groups = math.min(resident, divide_up(n, 16 * shape.GROUP)),
    windows = windows,
  }
end

function histogram.plans.tuned(case, ...)
  return histogram.plans[case.device.type == "cpu" and "cpu" or "gpu"](case, ...)
end

---The exact counts, made on the host. A sample outside the bins is an error in the input.
---@param samples hmem.Array
---@param bins integer
---@param path? string where the samples came from
---@return hmem.Array
local function count_on_host(samples, bins, path)
  local counts = samples.device:array("ulong", bins, "host")
  local ok, problem = errors.try(core.tally, samples, counts)
  if not ok then
    problem.cause = ("cannot count %s: %s"):format(path or "the samples", problem.cause)
    errors.rethrow(problem)
  end
  return counts
end

---@class hmem.Histogram
---@field samples hmem.Array
---@field counts hmem.Array uint, or ulong from 2^32 samples on
---@field launch fun() clears the bins, then counts
---@field verify fun(): boolean, string?

---@param case hmem.Case
---@param p hmem.HistogramParams
---@return hmem.Histogram
function histogram.new(case, p)
  local dev, bins, wide = case.device, reachable(p.type, p.bins), p.n >= 1 << 32
  if wide then
    dev:require "cl_khr_int64_base_atomics"
  end
  local samples = histogram.samples(case, p)
  -- The kernels trust their samples, so a file's are checked before any of them runs.
  local expected = case.set.data and count_on_host(samples, p.bins, case.set.data)
  local counts = dev:array(wide and "ulong" or "uint", p.bins, p.memory)

  local plan = histogram.plans[p.kernel](case, p.n, bins, p.type)
  local defines = plan.defines or {}
  defines.SAMPLE, defines.BINS, defines.WIDE_COUNTS = p.type, bins, wide and 1 or 0
  local program = dev:program { file = plan.file, defines = defines }
  local clear = program:kernel("histogram_clear"):bind(counts)
  local count = program:kernel("histogram"):bind(counts, samples, p.n)
  local every_bin = { global = p.bins }
  local range = {
    global = { math.max(plan.groups, 1) * plan.group, plan.windows or 1 },
    group = { plan.group, 1 },
  }
  return {
    samples = samples,
    counts = counts,
    launch = function()
      clear:launch(every_bin)
      count:launch(range)
    end,
    verify = function()
      expected = expected or count_on_host(samples, p.bins)
      return counts:matches(expected)
    end,
  }
end

return histogram
