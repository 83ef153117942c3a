-- Graphs of kernels and copies, ordered by explicit events or by accessors.
--
--   chain     x -> a -> b -> c -> y          stream    upload 1 -> kernel 1 -> download 1
--                                                        upload 2 -> kernel 2 -> download 2
--   diamond   x -> a -> b -> y                             upload 3 -> ...
--                   \-> c -/
local hmem = require "hmem"

local pipeline = {}

local CHUNKS = 8
local FACTOR, WORD = 1664525, 0xffffffff

---Each kernel's two inputs, as numbers of earlier kernels; 0 is the graph's input.
local GRAPHS = {
  chain = { { 0, 0 }, { 1, 0 }, { 2, 0 }, { 3, 0 } },
  diamond = { { 0, 0 }, { 1, 0 }, { 1, 1 }, { 2, 3 } },
}

---A command that `after` lists the dependencies of, by their places among the steps.
---@class hmem.PipelineStep
---@field lane integer which queue takes it, if there are several
---@field after integer[]
---@field enqueue fun(order: table): hmem.Event

---@class hmem.PipelineParams
---@field n integer
---@field rounds integer
---@field graph "chain"|"diamond"|"stream"
---@field queues integer|"out_of_order"
---@field memory string a kind, or "mixed" for every kind of the device in turn

---What the kernel makes of x * v and y * v, as a multiple of v.
---@param x integer
---@param y integer
---@param rounds integer
---@return integer
local function stage_on_host(x, y, rounds)
  for _ = 1, rounds do
    x = (x * FACTOR + y) & WORD
  end
  return x
end

---@param dev hmem.Device
---@param memory string
---@return fun(n: integer): hmem.Array
local function allocator(dev, memory)
  local kinds, made = { memory }, 0
  if memory == "mixed" then
    kinds = {}
    for _, kind in ipairs { "buffer", "svm", "accessor", "usm_device", "usm_shared" } do
      kinds[#kinds + 1] = dev:supports(kind) and kind or nil
    end
  end
  return function(n)
    made = made + 1
    return dev:array("uint", n, kinds[(made - 1) % #kinds + 1])
  end
end

---@param out hmem.Array
---@param x hmem.Array
---@param y hmem.Array
---@param rounds integer
---@return fun(order: table): hmem.Event
local function stage(out, x, y, rounds)
  local kernel = out.device:program({ file = "pipeline/stage.cl" }):kernel "stage"
  local group = math.min(256, out.device.max_group)
  kernel:bind(out, x, y, FACTOR, rounds, #out)
  return function(order)
    order.global, order.group = hmem.round_up(#out, group), group
    return kernel:launch(order)
  end
end

---@param to hmem.Array|hmem.View
---@param from hmem.Array|hmem.View
---@param range { to?: integer, from?: integer, count: integer }
---@return fun(order: table): hmem.Event
local function copy(to, from, range)
  return function(order)
    order.to, order.from, order.count = range.to, range.from, range.count
    local _, event = to:copy(from, order)
    return event
  end
end

---@param p hmem.PipelineParams
---@param allocate fun(n: integer): hmem.Array
---@return hmem.PipelineStep[]
---@return table measurement all but its `launch`
local function kernel_graph(p, allocate)
  local steps, arrays, scales = {}, { [0] = allocate(p.n):random(1) }, { [0] = 1 }
  for i, inputs in ipairs(GRAPHS[p.graph]) do
    local x, y = inputs[1], inputs[2]
    arrays[i], scales[i] = allocate(p.n), stage_on_host(scales[x], scales[y], p.rounds)
    steps[i] =
      { lane = i, after = inputs, enqueue = stage(arrays[i], arrays[x], arrays[y], p.rounds) }
  end
  return steps,
    {
      outputs = table.move(arrays, 1, #steps, 1, {}),
      verify = function()
        return arrays[#steps]:matches(arrays[0], { scale = scales[#steps] })
      end,
    }
end

---The host's ends are pinned, as a driver overlaps no other copies with kernels.
---@param p hmem.PipelineParams
---@param allocate fun(n: integer): hmem.Array
---@param dev hmem.Device
---@return hmem.PipelineStep[]
---@return table measurement all but its `launch`
local function stream(p, allocate, dev)
  local data = dev:array("uint", p.n, "host"):random(1)
  local source = dev:array("uint", p.n, "pinned"):map "rw"
  local sink = dev:array("uint", p.n, "pinned"):map "rw"
  source:copy(data)
  sink:copy(data)
  local steps, outputs, chunk = {}, {}, hmem.round_up(p.n, CHUNKS) // CHUNKS
  for first = 1, p.n, chunk do
    local count, before = math.min(chunk, p.n - first + 1), #steps
    local x, y = allocate(count), allocate(count)
    local commands = {
      copy(x, source, { from = first, count = count }),
      stage(y, x, x, p.rounds),
      copy(sink, y, { to = first, count = count }),
    }
    for lane, enqueue in ipairs(commands) do
      local after = { lane > 1 and before + lane - 1 or nil }
      steps[before + lane] = { lane = lane, after = after, enqueue = enqueue }
    end
    table.move({ x, y }, 1, 2, #outputs + 1, outputs)
  end
  return steps,
    {
      outputs = outputs,
      verify = function()
        local result <close> = dev:array("uint", p.n, "host"):copy(sink)
        return result:matches(data, { scale = stage_on_host(1, 1, p.rounds) })
      end,
    }
end

---@param case hmem.Case
---@param p hmem.PipelineParams
---@return hmem.Measurement
function pipeline.new(case, p)
  local dev, queues = case.device, {}
  if p.queues == "out_of_order" then
    dev:require "out_of_order"
    queues[1] = dev:queue { out_of_order = true }
  else
    for i = 1, p.queues do
      queues[i] = dev:queue()
    end
  end
  local build = p.graph == "stream" and stream or kernel_graph
  local steps, measurement = build(p, allocator(dev, p.memory), dev)
  measurement.items = p.n
  function measurement.launch()
    local events = {}
    for i, step in ipairs(steps) do
      local order = { queue = queues[(step.lane - 1) % #queues + 1] }
      -- Accessors derive their order from what each command reads and writes.
      if p.memory ~= "accessor" then
        order.after = {}
        for _, earlier in ipairs(step.after) do
          order.after[#order.after + 1] = events[earlier]
        end
      end
      events[i] = step.enqueue(order)
    end
  end
  return measurement
end

return pipeline
