-- Is it worth sharing a linked structure as it is? SVM and USM follow the host's own pointers;
-- buffers follow indices, which the host must first make by flattening.
local findings = require "hmem.findings"
local hmem = require "hmem"

local FILE, GROUP = "walk.cl", 64
-- The length of a walk along the list, which is also more than the depth of any tree.
local STEPS = 32

local function has_pointers(memory)
  return memory:match "^svm" ~= nil or memory:match "^usm" ~= nil
end

local function link(nodes, structure)
  local view <close> = nodes:map "discard"
  hmem.linked_nodes.link(view, structure)
  return nodes
end

---In shared memory the host edits the nodes in place, and hands them over by unmapping them.
---@return function edit untimed
---@return function hand_over
local function in_place(nodes, structure)
  local saved = nodes.device:array(nodes.element, #nodes, "host"):copy(link(nodes, structure))
  local view
  local function edit()
    view = nodes:map "discard"
    view:copy(saved)
  end
  local function hand_over()
    view:close()
  end
  return edit, hand_over
end

---With a buffer the host edits nodes of its own, and hands them over by rewriting them with indices.
---@param times number[] receives the time of each flattening, in nanoseconds
---@return function hand_over
local function by_flattening(nodes, host_nodes, times)
  return function()
    local view <close> = nodes:map "discard"
    local started = hmem.now()
    hmem.linked_nodes.flatten(host_nodes, view)
    times[#times + 1] = (hmem.now() - started) * 1e9
  end
end

local function sums_on_host(host_nodes, structure, queries)
  local sums = queries.device:array("uint", #queries, "host"):copy(queries)
  local view <close> = sums:map "rw"
  hmem.linked_nodes.walk(host_nodes, structure, view, STEPS)
  return sums
end

local SPANS = { walk = "Walking", handover = "Handing over and walking" }

local function topic(p)
  return ("%s a %s of %d nodes"):format(SPANS[p.span], p.structure, p.n)
end

---A kind of memory also decides the kind of link, so a finding names both.
local function label(row, axes)
  return ("%s with %s"):format(findings.label(row, axes), row.figures.links)
end

return hmem.scenario {
  name = "pointers",
  summary = "a linked list and a tree, through shared pointers or flattened to indices",
  axes = {
    { structure = { "list", "tree", choices = true } },
    { n = { 1 << 14, 1 << 20, min = 1, max = (1 << 32) - 1, help = "nodes" } },
    { walks = { 1 << 16, cpu = { 1 << 14 }, min = 1, help = "of 32 links, or of one search" } },
    {
      span = {
        default = { "walk", "handover" },
        choices = true,
        help = "the kernel alone, or all it takes once the host has changed the nodes",
      },
    },
    { memory = { "buffer", "accessor", "svm", "svm_fine", "usm_shared" } },
  },
  baseline = { memory = "buffer" },
  columns = { { flatten = "time" } },
  clock = "wall",
  time = 0.2,
  run = function(case, p)
    local dev, pointers = case.device, has_pointers(p.memory)
    dev:require(p.memory)
    local program = dev:program { file = FILE, defines = { POINTERS = pointers and 1 or 0 } }
    local node, node_bytes = program:type "Node", hmem.linked_nodes.bytes
    if pointers and node.size ~= node_bytes then
      case:skip "the device's pointers are not 64 bits wide"
    end
    local nodes = dev:array(node, p.n, p.memory)
    local host_nodes = link(dev:array("uchar", { p.n, node_bytes }, "host"), p.structure):map "r"
    local flatten_times = {}
    local edit, hand_over
    if pointers then
      edit, hand_over = in_place(nodes, p.structure)
    else
      hand_over = by_flattening(nodes, host_nodes, flatten_times)
      hand_over()
    end

    if p.span == "walk" then
      edit = nil
    end

    local queries = dev:array("uint", p.walks):random(1, { min = 0, max = p.n - 1 })
    local sums = dev:array("uint", p.walks)
    local walk = program:kernel("walk_" .. p.structure):bind(sums, nodes, queries, p.walks, STEPS)
    local group = math.min(GROUP, dev.max_group)
    local range = { global = hmem.round_up(p.walks, group), group = group }
    case:measure {
      items = p.walks,
      outputs = { sums },
      reset = edit,
      launch = function()
        if p.span == "handover" then
          hand_over()
        end
        walk:launch(range)
      end,
      verify = function()
        local expected <close> = sums_on_host(host_nodes, p.structure, queries)
        return sums:matches(expected)
      end,
    }
    case:record("links", pointers and "pointers" or "indices")
    if not pointers then
      case:record("flatten", hmem.median(flatten_times))
    end
  end,
  findings = function(rows)
    return findings.contrasts(findings.at_largest(rows, "n"), topic, label)
  end,
}
