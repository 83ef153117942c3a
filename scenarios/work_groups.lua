-- With no `group`, the runtime picks a work-group size. It knows nothing of the kernel's accesses.
local findings = require "hmem.findings"
local hmem = require "hmem"
local record_occupancy = require "lib.record_occupancy"
local references = require "lib.references"

local FILE = "work_groups.cl"
local GROUPS = { "auto", "4x4", "8x8", "16x16", "32x8", "32x32", "256x1", "8x32", "1x256" }

---The sizes in a word such as "32x8", or nil.
local function sides(group)
  local across, down = tostring(group):match "^([1-9]%d?%d?%d?)[xX]([1-9]%d?%d?%d?)$"
  return across and { tonumber(across), tonumber(down) }
end

local function accept(group)
  return group == "auto" or sides(group) ~= nil, "auto, or columns by rows such as 32x8"
end

return hmem.scenario {
  name = "work_groups",
  summary = "the runtime's choice of work-group beside explicit ones, on a matrix product",
  time = 0.25,
  axes = {
    { n = { 2048, cpu = { 256 }, accept = hmem.powers_of_two(4, 15), help = "rows and columns" } },
    { group = { default = GROUPS, accept = accept, help = "auto, or columns by rows" } },
  },
  baseline = { group = "auto" },
  columns = { { occupancy = "%.0f%%" } },
  run = function(case, p)
    local dev, shape, group = case.device, { p.n, p.n }, sides(p.group)
    if group and (p.n % group[1] ~= 0 or p.n % group[2] ~= 0) then
      case:skip "the work-group does not divide the matrix"
    end
    -- With small whole numbers every sum is exact, so even one missing term fails.
    local a, b = references.random_small(dev, shape, 1), references.random_small(dev, shape, 2)
    local c = dev:array("float", shape)
    local kernel = dev:program({ file = FILE }):kernel("multiply"):bind(c, a, b, p.n)
    local range = { global = shape, group = group }
    case:measure {
      flops = 2 * p.n ^ 3,
      outputs = { c },
      launch = function()
        kernel:launch(range)
      end,
      verify = references.check(c, { "product", a, b, p.n }, { tolerance = 0 }),
    }
    record_occupancy(case, kernel)
  end,
  findings = function(rows)
    return findings.fastest(rows, "group", { topic = "Fastest work-group, as columns by rows" })
  end,
}
