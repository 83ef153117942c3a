-- With no `group`, the runtime picks a work-group size. It knows nothing of the kernel's accesses.
local findings = require "hmem.findings"
local hmem = require "hmem"
local spaces = require "lib.memory_spaces"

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
    { n = spaces.size_axis({ 2048 }, { 256 }, 4, 15, "rows and columns") },
    { group = { default = GROUPS, accept = accept, help = "auto, or columns by rows" } },
  },
  baseline = { group = "auto" },
  columns = { { occupancy = "%.0f%%" } },
  run = function(case, p)
    local dev, shape, group = case.device, { p.n, p.n }, sides(p.group)
    if group and (p.n % group[1] ~= 0 or p.n % group[2] ~= 0) then
      case:skip "the work-group does not divide the matrix"
    end
    local a, b = spaces.reals(dev, shape, 1), spaces.reals(dev, shape, 2)
    local c = dev:array("float", shape)
    spaces.measure(case, {
      kernel = spaces.kernel(case, "work_groups.cl", "multiply"):bind(c, a, b, p.n),
      global = shape,
      group = group,
      flops = 2 * p.n ^ 3,
      output = c,
      expected = { "product", a, b, p.n },
      within = { terms = p.n },
      occupancy = true,
    })
  end,
  findings = function(rows)
    return findings.contrasts(rows, "Work-groups, as columns by rows")
  end,
}
