-- The launches that compute a product, with all their arguments but those that change from call to
-- call. kernels/gemm/product.h lists both kinds.
local hmem = require "hmem.api"
local lists = require "hmem.base.lists"
local paths = require "hmem.base.paths"
local problems = require "hmem.gemm.problem"

local PRODUCT_PARAMETERS = 7
local PARTS_AT_ONCE = 8 -- that an item of add_parts reads

---@class hmem.GemmSchedule
---@field launches hmem.SequenceLaunch[]
---@field workspace_bytes integer after the counters
---@field describe? fun(workspace: hmem.Array): string which way the last product went
local Schedule = {}
Schedule.__index = Schedule

---ROCm refuses a launch of 2^32 items.
Schedule.MAX_ITEMS = 1 << 31
---Every workspace starts with these, as product.h describes.
Schedule.COUNTER_BYTES = 16384

---@return hmem.GemmSchedule
function Schedule.new()
  return setmetatable({ launches = {}, workspace_bytes = 0 }, Schedule)
end

---@param piece hmem.GemmProblem
---@param launch hmem.SequenceLaunch
---@param ... any the kernel's own arguments
function Schedule:add(piece, launch, ...)
  local layout = 0
  for bit, name in ipairs { "transpose_a", "transpose_b" } do
    if piece[name] then
      layout = layout | 1 << bit - 1
    end
  end
  launch.kernel:set(
    "piece",
    { piece.top, piece.left, piece.first, layout, piece.m, piece.n, piece.k, piece.count }
  )
  for i, argument in ipairs { ... } do
    launch.kernel:set(PRODUCT_PARAMETERS + i, argument)
  end
  table.insert(self.launches, launch)
end

---The launches run in turn, so each piece has the whole workspace.
---@param bytes integer
function Schedule:reserve(bytes)
  self.workspace_bytes = math.max(self.workspace_bytes, bytes)
end

---Adds up a piece's partial sums from the workspace into C. With no parts, it only scales C.
---@param piece hmem.GemmProblem
---@param parts integer
function Schedule:add_parts(piece, parts)
  local vectors = 1.0 * piece.count * piece.m * piece.n / piece.vector
  if vectors > Schedule.MAX_ITEMS then
    for _, half in ipairs(problems.halves(piece)) do
      self:add_parts(half, parts)
    end
    return
  end
  -- No driver refuses 64 items where the device has them, and NVIDIA's never refuses 256.
  local most = math.min(piece.device.max_group, 64)
  if piece.device.compute_capability then
    most = 256
  end
  local group = 1 << math.floor(math.log(most, 2))
  local lanes, plenty = 1, 1024 * piece.device.compute_units
  while lanes < group // 8 and PARTS_AT_ONCE * lanes < parts and 2 * lanes * vectors <= plenty do
    lanes = 2 * lanes
  end
  local program <close> = problems.program(
    piece,
    paths.bundled_kernel "gemm/add_parts.cl",
    { GROUP = group, ANY_LAYOUT = true }
  )
  self:reserve(parts * piece.count * piece.m * piece.n * piece.element_size)
  local global = hmem.round_up(math.tointeger(vectors) * lanes, group)
  self:add(
    piece,
    { kernel = program:kernel "add_parts", global = global, group = group },
    parts,
    lanes
  )
end

---A workspace for `bind`, with its counters at zero.
---@param device hmem.Device
---@return hmem.Array
function Schedule:new_workspace(device)
  local workspace = device:array("uchar", Schedule.COUNTER_BYTES + self.workspace_bytes)
  local counters <close> = workspace:slice(1, Schedule.COUNTER_BYTES)
  counters:fill(0)
  return workspace
end

---Gives every launch the arguments of a plain product of whole arrays.
---@param c hmem.Array
---@param a hmem.Array
---@param b hmem.Array
---@param workspace hmem.Array
function Schedule:bind(c, a, b, workspace)
  local places, pitches = { 0, 0, 0 }, {}
  for i, array in ipairs { c, a, b } do
    local shape, stride = array.shape, 0
    if #shape == 3 then
      stride = shape[2] * shape[3]
    end
    places[3 + i], pitches[i] = stride, shape[#shape]
  end
  lists.append(places, { pitches[1] | pitches[2] << 32, pitches[3] })
  local arguments =
    { c = c, a = a, b = b, workspace = workspace, places = places, scales = { 1, 0 } }
  for _, launch in ipairs(self.launches) do
    for name, value in pairs(arguments) do
      launch.kernel:set(name, value)
    end
  end
end

return Schedule
