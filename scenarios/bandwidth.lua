-- How fast a device reads, writes and copies. The rate at the largest working set is its measured
-- peak; smaller sets show its caches.
local findings = require "hmem.findings"
local hmem = require "hmem"
local plan_walk = require "lib.bandwidth_walk"
local references = require "lib.references"

local FILE = "bandwidth.cl"
local OPS, LOADS = { "read", "write", "copy" }, { "plain", "restrict", "bypass" }
local ARRAYS_MOVED = { read = 1, write = 1, copy = 2 }
local LARGEST = { cpu = 1 << 28, gpu = 1 << 30 }

---From the first cache to far past the last, within the device's memory.
local function default_sizes(dev)
  local largest = LARGEST[dev.type] or LARGEST.gpu
  while largest > math.min(dev.max_allocation, dev.global_bytes // 8) do
    largest = largest // 2
  end
  if dev.type == "cpu" then
    return { 1 << 15, 1 << 20, largest }
  end
  return { 1 << 15, 1 << 24, largest // 4, largest }
end

---Such as "Topic: read 3.1 TB/s ±0.2%, write 3.0 TB/s ±0.3%.", each by its best form of access.
local function best_rates(topic, rows)
  local parts = {}
  for _, op in ipairs(OPS) do
    local best, highest = nil, 0
    for _, row in ipairs(findings.where(rows, { op = op })) do
      local better = not best or row.bytes_per_second > best.bytes_per_second
      if better and findings.uncertainty(row) then
        best = row
      end
      highest = math.max(highest, row.bytes_per_second)
    end
    if best and highest > best.bytes_per_second then -- a row with no interval measured quicker
      table.insert(parts, ("%s at least %s"):format(op, findings.rate(best)))
    elseif best then
      table.insert(parts, ("%s %s"):format(op, findings.rate(best)))
    end
  end
  return { parts[1] and ("%s: %s."):format(topic, table.concat(parts, ", ")) }
end

return hmem.scenario {
  name = "bandwidth",
  summary = "read, write and copy by working set, vector width and kind of load",
  time = 0.1,
  axes = {
    { op = { default = OPS, choices = true } },
    {
      size = {
        default = default_sizes,
        accept = hmem.powers_of_two(10, 33),
        help = "bytes in each array",
      },
    },
    {
      width = { 1, 4, 16, cpu = { 1, 16 }, choices = { 1, 2, 4, 8, 16 }, help = "words a load" },
    },
    { load = { default = LOADS, cpu = { "plain", "restrict" }, choices = true } },
    {
      traffic = {
        "auto",
        choices = true,
        accept = hmem.powers_of_two(10, 34),
        help = "the least bytes that a launch moves",
      },
    },
  },
  baseline = { width = 1, load = "plain" },
  where = function(p, _, asked) -- a write has no loads, so one kind is enough
    return p.op ~= "write" or p.load == (asked.load or LOADS)[1]
  end,
  run = function(case, p)
    local dev, walk = case.device, plan_walk(case.device, p)
    if p.load == "bypass" and not dev.compute_capability then
      case:skip "OpenCL C has no load that bypasses a cache, and the device does not take PTX"
    end
    local defines = {
      WIDTH = p.width,
      RESTRICT = p.load ~= "plain",
      BYPASS = p.load == "bypass",
      STREAMS = walk.streams,
    }
    local kernel = dev:program({ file = FILE, defines = defines }):kernel("bandwidth_" .. p.op)
    local output_words, input = p.size // 4, nil
    if p.op == "read" then
      output_words = walk.global -- a sum for each work-item
    end
    if p.op ~= "write" then
      input = references.random_words(dev, p.size // 4)
    end
    local output = dev:array("uint", output_words)
    kernel:bind(output, input or output, walk.span, walk.slices, walk.steps)
    local range = { global = walk.global, group = walk.group }
    local expected = {
      read = { "walk_sums", input, walk.span, walk.slices, walk.steps, walk.group, p.width },
      write = { "pattern" },
      copy = { "copied", input },
    }
    case:measure {
      bytes = walk.bytes * ARRAYS_MOVED[p.op],
      inputs = { input },
      outputs = { output },
      launch = function()
        kernel:launch(range)
      end,
      verify = references.check(output, expected[p.op]),
    }
  end,
  findings = function(rows, dev)
    local largest, smallest = findings.at_largest(rows, "size"), math.maxinteger
    for _, row in ipairs(rows) do
      smallest = math.min(smallest, row.params.size)
    end
    local size, bytes =
      largest[1].params.size, --[[@as integer]]
      hmem.units.bytes
    -- A cache still serves a good part of a working set that is only a little larger.
    local peak, small = "Bandwidth, which a cache may help, over ", {}
    if size > 2 * dev:last_cache_bytes() then
      peak = "Measured peak of device memory, over "
    end
    if smallest < size then
      small = findings.where(rows, { size = smallest })
    end
    local options = { topic = "Fastest width over " .. bytes(size), best_of = "load" }
    return findings.join(
      best_rates(peak .. bytes(size), largest),
      best_rates("Bandwidth over " .. bytes(smallest), small),
      findings.fastest(largest, "width", options),
      findings.effect(largest, "load", "kind of load")
    )
  end,
}
