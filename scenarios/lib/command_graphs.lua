-- The graphs of kernels and copies that pipeline.lua runs, each with its check.
--
--   chain     x -> a -> b -> c -> y          stream    upload 1 -> kernel 1 -> download 1
--                                                        upload 2 -> kernel 2 -> download 2
--   diamond   x -> a -> b -> y                             upload 3 -> ...
--                   \-> c -/
local hmem = require "hmem"

local graphs = {}

-- The stream cuts its data into this many pieces.
local CHUNKS = 8
-- Each round of a kernel is x = x * FACTOR + y, in 32 bits.
local FACTOR, WORD = 1664525, 0xffffffff

---Each kernel's two inputs, as numbers of earlier kernels; 0 is the graph's input.
local INPUTS = {
  chain = { { 0, 0 }, { 1, 0 }, { 2, 0 }, { 3, 0 } },
  diamond = { { 0, 0 }, { 1, 0 }, { 1, 1 }, { 2, 3 } },
}

---@class lib.Command
---@field lane integer which queue takes it, if there are several
---@field after integer[] the commands that it needs, by their places in the graph
---@field enqueue fun(order: hmem.Order): hmem.Event

---@class lib.Graph
---@field [integer] lib.Command
---@field outputs hmem.Array[]
---@field verify fun(): boolean?, string?

---@alias lib.GraphParams { graph: string, n: integer, rounds: integer, memory: string }

---A kernel is linear in its inputs, so every array is a multiple of the graph's input. This gives
---the multiple that a kernel's output is, from those of its inputs.
---@param x integer
---@param y integer
---@param rounds integer
---@return integer
local function scale_after(x, y, rounds)
  for _ = 1, rounds do
    x = (x * FACTOR + y) & WORD
  end
  return x
end

---@param dev hmem.Device
---@param memory string a kind, or "mixed" for every kind of the device in turn
---@return fun(n: integer): hmem.Array
local function allocator(dev, memory)
  local kinds, made = { memory }, 0
  if memory == "mixed" then
    kinds = {}
    for _, kind in ipairs { "buffer", "svm", "accessor", "usm_device", "usm_shared" } do
      if dev:supports(kind) then
        table.insert(kinds, kind)
      end
    end
  end
  return function(n)
    made = made + 1
    return dev:array("uint", n, kinds[(made - 1) % #kinds + 1])
  end
end

---@param program hmem.Program
---@param out hmem.Array
---@param x hmem.Array
---@param y hmem.Array
---@param rounds integer
---@return fun(order: table): hmem.Event
local function stage(program, out, x, y, rounds)
  local kernel = program:kernel("stage"):bind(out, x, y, FACTOR, rounds, #out)
  local group = math.min(256, out.device.max_group)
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

---@param program hmem.Program
---@param p lib.GraphParams
---@return lib.Graph
local function kernels_only(program, p)
  local allocate = allocator(program.device, p.memory)
  local graph, arrays, scales = {}, { [0] = allocate(p.n):random(1) }, { [0] = 1 }
  for i, inputs in ipairs(INPUTS[p.graph]) do
    local x, y = inputs[1], inputs[2]
    arrays[i], scales[i] = allocate(p.n), scale_after(scales[x], scales[y], p.rounds)
    local enqueue = stage(program, arrays[i], arrays[x], arrays[y], p.rounds)
    graph[i] = { lane = i, after = inputs, enqueue = enqueue }
  end
  graph.outputs = table.move(arrays, 1, #graph, 1, {})
  function graph.verify()
    return arrays[#graph]:matches(arrays[0], { scale = scales[#graph] })
  end
  return graph
end

graphs.chain, graphs.diamond = kernels_only, kernels_only

---The host's ends are pinned, because a driver overlaps only such copies with kernels.
---@param program hmem.Program
---@param p lib.GraphParams
---@return lib.Graph
function graphs.stream(program, p)
  local dev = program.device
  local allocate = allocator(dev, p.memory)
  local data = dev:array("uint", p.n, "host"):random(1)
  local source = dev:array("uint", p.n, "pinned"):map "rw"
  local sink = dev:array("uint", p.n, "pinned"):map "rw"
  source:copy(data)
  sink:copy(data)
  local graph, chunk = { outputs = {} }, hmem.divide_up(p.n, CHUNKS)
  for first = 1, p.n, chunk do
    local count = math.min(chunk, p.n - first + 1)
    local x, y = allocate(count), allocate(count)
    for lane, enqueue in ipairs {
      copy(x, source, { from = first, count = count }),
      stage(program, y, x, x, p.rounds),
      copy(sink, y, { to = first, count = count }),
    } do
      local after = {}
      if lane > 1 then
        after = { #graph }
      end
      table.insert(graph, { lane = lane, after = after, enqueue = enqueue })
    end
    table.insert(graph.outputs, x)
    table.insert(graph.outputs, y)
  end
  function graph.verify()
    local result <close> = dev:array("uint", p.n, "host"):copy(sink)
    return result:matches(data, { scale = scale_after(1, 1, p.rounds) })
  end
  return graph
end

return graphs
