-- What `hmem advise` runs, and the questions that each run answers.
local decide = require "hmem.advise.decide"

---@class hmem.Question
---@field id string
---@field text string %{AXIS} stands for the value that was measured
---@field where? table<string, hmem.Value> the rows that answer it
---@field decide fun(rows: hmem.Row[]): hmem.Advice?

---@class hmem.BatteryExperiment
---@field scenario string
---@field axes table<string, string> as -a takes them
---@field cpu? table<string, string> what differs on a CPU
---@field baseline? table<string, string>
---@field time number the sampling budget of a case
---@field questions hmem.Question[]

---@param axis string
---@param list string[][] each value, its name and what makes it easy; the easiest comes first
---@return fun(row: hmem.Row): hmem.Way
local function ways(axis, list)
  local by_value = {}
  for rank, way in ipairs(list) do
    by_value[way[1]] = { name = way[2], ease = way[3], rank = rank }
  end
  return function(row)
    return by_value[tostring(row.params[axis])]
  end
end

---@param way_of fun(row: hmem.Row): hmem.Way
---@return fun(rows: hmem.Row[]): hmem.Advice?
local function pick(way_of)
  return function(rows)
    return decide.pick(rows, way_of)
  end
end

local KINDS = "buffer,accessor,svm,usm_device,usm_shared"

local for_arrays = pick(ways("memory", {
  { "buffer", "buffer", "every OpenCL device has buffers" },
  { "accessor", "accessor", "accessors order the commands for you" },
  { "usm_shared", "usm_shared", "host and device share one pointer" },
  { "svm", "svm", "it is a plain pointer, in standard OpenCL" },
  { "usm_device", "usm_device", "it is a plain pointer" },
}))

local for_pointers = pick(ways("memory", {
  { "usm_shared", "usm_shared", "the host's pointers work as they are, with no mapping" },
  { "svm_fine", "svm_fine", "the host's pointers work as they are, with no mapping" },
  { "svm", "svm", "the host's pointers work as they are" },
  { "buffer", "buffer with indices", "every OpenCL device has buffers" },
}))

local host_memory = ways("memory", {
  { "pageable", "pageable", "any host memory will do" },
  { "pinned", "pinned", "a driver copies it directly" },
})

local fold = pick(function(row)
  if row.params.strategy == "in_order" then
    return { name = "one step a launch", ease = "the kernel stays as it is", rank = 0 }
  end
  local name = ("fold %d"):format(row.params.fold)
  return { name = name, ease = "a shallower fold keeps launches short", rank = row.params.fold }
end)

---On a GPU each fold is a program to build, so few are tried.
---@param id string
---@param axes table<string, string>
---@param cpu table<string, string>
---@return hmem.BatteryExperiment
local function folding(id, axes, cpu)
  axes.model, axes.strategy = "stencil", "in_order,folded"
  local text = "Dependent steps of a %{grid}×%{grid} stencil"
  return {
    scenario = "million_steps",
    axes = axes,
    cpu = cpu,
    time = 0.2,
    questions = { { id = id, text = text, decide = fold } },
  }
end

local local_memory = pick(ways("variant", {
  { "global", "global memory", "it needs no local array" },
  { "direct", "global memory", "it needs no local array and no barrier" },
  { "local", "local memory", "it needs no scratch buffer" },
  { "padded", "padded local tiles", "every access is coalesced" },
}))

local table_space = pick(ways("space", {
  { "global", "global memory", "it has no size limit" },
  { "constant", "constant memory", "it needs only a qualifier" },
}))

local pixels = pick(ways("source", {
  { "buffer", "buffer", "it needs no copy into an image" },
  { "image_linear", "image with a linear sampler", "the sampler interpolates for you" },
  { "image", "image", "the sampler clamps for you" },
}))

local NARROWER = "narrower loads ask less of sizes and alignment"
local widths = {
  { "1", "scalar loads", NARROWER },
  { "4", "4-word vectors", NARROWER },
  { "16", "16-word vectors", NARROWER },
}

---@type hmem.BatteryExperiment[]
return {
  {
    scenario = "triad",
    axes = { n = "2^24", kernel = "tuned", memory = KINDS },
    cpu = { n = "2^22" },
    time = 0.2,
    questions = { { id = "streaming", text = "Memory model for streaming", decide = for_arrays } },
  },
  {
    scenario = "gemm_sweep",
    axes = { n = "1024", kernel = "tuned", memory = KINDS },
    cpu = { n = "512" },
    time = 0.2,
    questions = {
      { id = "compute", text = "Memory model for compute-bound work", decide = for_arrays },
    },
  },
  {
    scenario = "histogram",
    axes = { n = "2^22", type = "uint", input = "uniform", kernel = "global", memory = KINDS },
    cpu = { n = "2^18" },
    time = 0.2,
    questions = { { id = "atomics", text = "Memory model for atomics", decide = for_arrays } },
  },
  {
    scenario = "pointers",
    axes = { structure = "tree", n = "2^18", memory = "buffer,svm,svm_fine,usm_shared" },
    cpu = { n = "2^16" },
    time = 0.2,
    questions = {
      {
        id = "pointers",
        text = "Memory model for a tree that is only searched",
        where = { span = "walk" },
        decide = for_pointers,
      },
      {
        id = "pointers_changing",
        text = "Memory model for a tree that the host keeps changing",
        where = { span = "handover" },
        decide = for_pointers,
      },
    },
  },
  {
    scenario = "transfers",
    axes = {
      direction = "upload",
      bytes = "2^12,2^14,2^16,2^18,2^20,2^22,2^24",
      touch = "repeat",
      memory = "pageable,pinned",
    },
    time = 0.1,
    questions = {
      {
        id = "pinning",
        text = "Host memory for uploads",
        decide = function(rows)
          return decide.crossover(rows, "bytes", host_memory)
        end,
      },
    },
  },
  folding(
    "folding_small",
    { grid = "256", steps = "2048", fold = "4,16,32,64" },
    { grid = "32", steps = "512", fold = "4,32,256" }
  ),
  folding(
    "folding_large",
    { grid = "2048", steps = "512", fold = "2,8,16" },
    { grid = "512", steps = "64", fold = "2,8,32" }
  ),
  {
    scenario = "local_memory",
    axes = { experiment = "reduce,transpose", variant = "global,local,padded,direct", n = "2^24" },
    cpu = { n = "2^20" },
    time = 0.2,
    questions = {
      {
        id = "reduction",
        text = "Memory space for a reduction",
        where = { experiment = "reduce" },
        decide = local_memory,
      },
      {
        id = "transpose",
        text = "Memory space for a transpose",
        where = { experiment = "transpose" },
        decide = local_memory,
      },
    },
  },
  {
    scenario = "constant",
    axes = { space = "global,constant" },
    baseline = { space = "global" },
    time = 0.2,
    questions = {
      {
        id = "table_broadcast",
        text = "Memory space for a table that all work-items read in step",
        where = { reads = "broadcast" },
        decide = table_space,
      },
      {
        id = "table_divergent",
        text = "Memory space for a table that work-items read at different places",
        where = { reads = "divergent" },
        decide = table_space,
      },
    },
  },
  {
    scenario = "images",
    axes = { task = "blur,interpolate", n = "2048" },
    cpu = { n = "256" },
    time = 0.2,
    questions = {
      {
        id = "neighbourhood",
        text = "Memory space for a 2-D neighbourhood",
        where = { task = "blur" },
        decide = pixels,
      },
      {
        id = "interpolation",
        text = "Memory space for interpolation",
        where = { task = "interpolate" },
        decide = pixels,
      },
    },
  },
  {
    scenario = "bandwidth",
    axes = { op = "copy", size = "2^27", width = "1,4", load = "plain" },
    cpu = { size = "2^24", traffic = "2^24", width = "1,4,16" },
    time = 0.2,
    questions = {
      { id = "width", text = "Loads from global memory", decide = pick(ways("width", widths)) },
    },
  },
}
