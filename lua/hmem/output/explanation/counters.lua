-- How an explanation shows what a GPU's counters measured.
local lists = require "hmem.base.lists"
local sentences = require "hmem.output.explanation.sentences"
local text = require "hmem.base.text"
local units = require "hmem.base.units"
local view = require "hmem.output.view"

local counted = {}

-- What a warp waits for, by NVIDIA's name.
local REASONS = {
  long_scoreboard = "global memory",
  short_scoreboard = "local memory or a special function",
  lg_throttle = "room in the queue of global requests",
  mio_throttle = "room in the queue of local requests",
  math_pipe_throttle = "an arithmetic unit",
  imc_miss = "the constant cache",
  barrier = "a barrier",
  membar = "a memory fence",
  drain = "its last stores",
  wait = "its last instruction",
  branch_resolving = "a branch",
  no_instructions = "its next instruction",
  not_selected = "its turn",
  selected = "nothing",
}

local COSTS = {
  { "load_sectors", "sectors a load" },
  { "store_sectors", "sectors a store" },
  { "load_ways", "ways a local load" },
  { "store_ways", "ways a local store" },
}
local SHARES =
  { { "l1_hit_rate", "L1 hits" }, { "l2_hit_rate", "L2 hits" }, { "occupancy", "occupancy" } }

---@param stall hmem.Stall
---@return string
local function reason_of(stall)
  return REASONS[stall.reason] or stall.reason
end

---@param explanation hmem.Explanation
---@return { term: string, text: string }[]
function counted.facts(explanation)
  local counters = explanation.counters
  if not counters then
    return { explanation.not_counted and { term = "no counters", text = explanation.not_counted } }
  end
  local read, written =
    units.bytes(counters.dram_read_bytes), units.bytes(counters.dram_write_bytes)
  local parts = { ("DRAM read %s and wrote %s"):format(read, written) }
  for _, share in ipairs(SHARES) do
    parts[#parts + 1] = counters[share[1]]
      and share[2] .. " " .. sentences.percent(counters[share[1]])
  end
  for _, cost in ipairs(COSTS) do
    parts[#parts + 1] = counters[cost[1]] and sentences.count(counters[cost[1]]) .. " " .. cost[2]
  end
  local stalls = lists.map(counters.stalls, function(stall)
    return ("%s (%s)"):format(reason_of(stall), sentences.percent(stall.share))
  end)
  return {
    { term = "counters", text = text.join(parts) },
    stalls[1] and { term = "warps wait for", text = text.join(stalls) },
  }
end

---@param explanation hmem.Explanation
---@return hmem.Block
function counted.table(explanation)
  return view.table({
    view.name("line", sentences.place),
    view.share("of the warps' time", "share"),
    view.words("mostly waiting for", reason_of),
  }, (explanation.counters or {}).lines or {})
end

---@param stall hmem.Stall a line's
---@return string
function counted.remark(stall)
  local remark = "counters: %s of the warps' time, mostly waiting for %s"
  return remark:format(sentences.percent(stall.share), reason_of(stall))
end

return counted
