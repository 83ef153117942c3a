-- Dependent commands on one queue, on several, or out of order. With `accessor` memory hmem derives
-- the order; with any other the script passes events. `mixed` gives each array another model.
local findings = require "hmem.findings"
local graphs = require "lib.command_graphs"
local hmem = require "hmem"

local FILE = "stage.cl"

local function open_queues(dev, count)
  if count == "out_of_order" then
    dev:require "out_of_order"
    return { dev:queue { out_of_order = true } }
  end
  local queues = {}
  for i = 1, count do
    queues[i] = dev:queue()
  end
  return queues
end

local function enqueue(graph, queues, with_events)
  local events = {}
  for i, command in ipairs(graph) do
    local order = { queue = queues[(command.lane - 1) % #queues + 1] }
    if with_events then
      order.after = {}
      for _, earlier in ipairs(command.after) do
        order.after[#order.after + 1] = events[earlier]
      end
    end
    events[i] = command.enqueue(order)
  end
end

return hmem.scenario {
  name = "pipeline",
  summary = "chains, diamonds and overlapped copies: explicit events beside accessors",
  axes = {
    { graph = { "chain", "diamond", "stream", choices = true } },
    { n = { 1 << 12, 1 << 21, cpu = { 1 << 12, 1 << 20 }, min = 1 } },
    -- By default a kernel takes about as long as a copy of its data, so that overlap can show.
    { rounds = { 1024, cpu = { 1 }, min = 1, max = 1 << 20, help = "multiply-adds an element" } },
    { queues = { 1, 3, "out_of_order", min = 1, max = 16, choices = { "out_of_order" } } },
    { memory = { "buffer", "accessor", "svm", "usm_device", "mixed" } },
  },
  baseline = { memory = "buffer", queues = 1 },
  columns = { { copies = "time" } },
  clock = "wall",
  time = 0.07,
  run = function(case, p)
    local queues = open_queues(case.device, p.queues)
    local graph = graphs[p.graph](case.device:program { file = FILE }, p)
    local row = case:measure {
      items = p.n,
      outputs = graph.outputs,
      launch = function()
        enqueue(graph, queues, p.memory ~= "accessor")
      end,
      verify = graph.verify,
    }
    if p.graph == "stream" then
      case:record("copies", row.timed_transfer_time)
    end
  end,
  findings = function(rows)
    local largest = findings.at_largest(rows, "n")
    local function topic(p)
      return ("More queues for the %s, in buffers"):format(p.graph)
    end
    return findings.join(
      findings.contrasts(findings.where(largest, { memory = "buffer" }), topic),
      findings.effect(largest, "memory", "memory kind")
    )
  end,
}
