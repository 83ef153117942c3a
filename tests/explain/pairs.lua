-- The kernels of pairs.cl. On a GPU: hmem explain tests/explain/pairs.lua -a n=4096
local TILES = { global = { "n", "n / 4" }, group = { 32, 8 } }
local ROWS = { global = "n", group = 64 }

local RANGES = {
  uncoalesced = { global = { "n", "n" }, group = { 32, 8 } },
  uncoalesced_cured = TILES,
  bank_conflict = TILES,
  bank_conflict_cured = TILES,
  repeated_access = ROWS,
  repeated_access_cured = ROWS,
  low_occupancy = { global = "n * n", group = 8 },
}

local function workload(id, name)
  local range = RANGES[name] or { global = "n * n", group = 256 }
  local launch = { kernel = name, "out", "input", "n", global = range.global, group = range.group }
  local arrays = { { out = { shape = "n * n" } }, { input = { shape = "n * n", random = true } } }
  if name == "divergent_constant_cured" then
    table.insert(launch, "table")
    table.insert(arrays, { table = { shape = 32, random = true } })
  elseif id == "atomic_contention" then
    arrays[1] = { out = { shape = 8, fill = 0 } }
  elseif id == "repeated_access" then
    arrays[1] = { out = { shape = "n" } }
  end
  return { [name] = { arrays = arrays, launches = { launch } } }
end

local kernels = {}
for id in
  ([[uncoalesced bank_conflict repeated_access divergent_constant atomic_contention spill divergence
  low_occupancy]]):gmatch "%S+"
do
  table.insert(kernels, workload(id, id))
  table.insert(kernels, workload(id, id .. "_cured"))
end

return require("hmem").kernel_scenario { source = "pairs.cl", n = { 64 }, kernels = kernels }
