-- Is it worth sharing a linked structure as it is? SVM and USM follow the host's own pointers;
-- buffers follow indices, which the host must first make by flattening.
local findings = require "hmem.findings"
local hmem = require "hmem"
local linked = require "lib.linked_nodes"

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
  time = 0.3,
  run = function(case, p)
    local work = linked.new(case, p)
    case:measure(work.measurement)
    case:record("links", work.by_pointers and "pointers" or "indices")
    if not work.by_pointers then
      case:record("flatten", work.flatten_time())
    end
  end,
  findings = function(rows)
    return findings.contrasts(findings.at_largest(rows, "n"), "With the most nodes")
  end,
}
