-- Runs one shape of one family of GPU kernels, on any device, whatever the planner would choose.
local Schedule = require "hmem.gemm.schedule"
local core = require "hmem.core"
local gemm = require "hmem.gemm"
local gpu = require "hmem.gemm.gpu"
local hmem = require "hmem"
local problems = require "hmem.gemm.problem"
local tiles = require "hmem.gemm.tiles"

local shapes = {}

---Each is a build of its own.
shapes.LAYOUTS = {}
for _, aligned in ipairs { true, false } do
  for _, transpose in ipairs { "nn", "tt", "nt", "tn" } do
    table.insert(shapes.LAYOUTS, { transpose = transpose, aligned = aligned })
  end
end

---Random operands, and a C of NaN.
function shapes.matrices(device, p)
  local c, a, b, transposes = gemm.operands({ device = device, set = {} }, p)
  return c:fill(0 / 0), a, b, transposes
end

function shapes.problem(c, a, b, transposes)
  return problems.new(c.device, core.gemm_request(c, a, b, transposes))
end

---Binds a schedule. Returns a function that launches it with alpha and beta, and the workspace.
function shapes.bind(schedule, c, a, b)
  local workspace = schedule:new_workspace(c.device)
  schedule:bind(c, a, b, workspace)
  return function(alpha, beta)
    for _, launch in ipairs(schedule.launches) do
      launch.kernel:set("scales", { alpha, beta })
    end
    hmem.sequence(schedule.launches):run(#schedule.launches)
  end,
    workspace
end

---Multiplies, and returns what plan:path would say.
function shapes.multiply(family, shape, c, a, b, transposes)
  local schedule = Schedule.new()
  tiles.launch(schedule, shapes.problem(c, a, b, transposes), family, shape)
  local launch, workspace = shapes.bind(schedule, c, a, b)
  launch(1, 0)
  return schedule.describe and schedule.describe(workspace) or family.path, launch
end

-- m, n, k, the batch and the parts of a sum. An odd k keeps every layout unaligned,
-- though C alone may still be aligned.
local SIZES = {
  [true] = {
    { 4, 4, 4 },
    { 260, 132, 76 },
    { 36, 68, 452, 1, 3 },
    { 20, 72, 132, 3, 2 },
    { 12, 132, 2112, 1, 33 },
  },
  [false] = {
    { 1, 1, 1 },
    { 131, 259, 67 },
    { 131, 132, 35 },
    { 7, 67, 1031, 1, 4 },
    { 65, 3, 129, 3, 2 },
  },
}
local THIN_SIZES = {
  [true] = { { 4, 132, 2052 }, { 4, 68, 260, 3, 2 } },
  [false] = { { 67, 1, 1031 }, { 131, 3, 129, 3, 2 } },
}

---Checks a default shape at the edges of its tiles, with batches, split sums, alpha and beta.
---@return number? error the largest; nil if the shape fits none of the sizes
function shapes.check(device, type, family, model, layout)
  local largest
  for _, size in ipairs((family == gpu.thin and THIN_SIZES or SIZES)[layout.aligned]) do
    local p = { n = ("%dx%dx%d"):format(table.unpack(size)), batch = size[4], type = type }
    p.transpose = layout.transpose
    local c, a, b, transposes = shapes.matrices(device, p)
    local shape = tiles.shape(family, model, size[5] or 1)
    local function check()
      local right, why, error = gemm.check(c, a, b, transposes)
      local name = ("%s {%s}"):format(family.file:match "[^/]*$", table.concat(model, ","))
      assert(right, ("%s, %s %s %s: %s"):format(name, type, p.n, p.transpose, why))
      return error
    end
    if tiles.fits(shapes.problem(c, a, b, transposes), family, shape) then
      local _, launch = shapes.multiply(family, shape, c, a, b, transposes)
      largest = math.max(largest or 0, check())
      launch(0.25, 0.75)
      check()
    end
  end
  return largest
end

return shapes
