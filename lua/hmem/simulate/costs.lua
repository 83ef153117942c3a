-- What one request costs by the rules of some hardware, and the least that its bytes could cost.
local divide_up = require("hmem.base.integers").divide_up

local costs = {}

local WORD = 4

---The distinct blocks of `unit` bytes that some accesses touch.
---@param offsets integer[]
---@param bytes integer of each
---@param unit integer
---@return table<integer, integer> lanes how many touch each block
---@return integer count
function costs.blocks(offsets, bytes, unit)
  local lanes, count = {}, 0
  for i = 1, #offsets do
    for block = offsets[i] // unit, (offsets[i] + bytes - 1) // unit do
      if not lanes[block] then
        lanes[block], count = 0, count + 1
      end
      lanes[block] = lanes[block] + 1
    end
  end
  return lanes, count
end

---@param offsets integer[]
---@return integer
local function count_addresses(offsets)
  return (select(2, costs.blocks(offsets, 1, 1)))
end

---The most words that one bank must serve. Lanes that want the same word get it together.
---@param offsets integer[]
---@param bytes integer
---@param banks integer
---@return integer
local function ways(offsets, bytes, banks)
  local words, most = {}, 0
  for word in pairs((costs.blocks(offsets, bytes, WORD))) do
    words[word % banks] = (words[word % banks] or 0) + 1
    most = math.max(most, words[word % banks])
  end
  return most
end

---Each takes the lanes' offsets, the bytes of each, and the hardware, and gives the cost and the ideal.
---@type table<string, fun(offsets: integer[], bytes: integer, model: hmem.HardwareModel): integer, integer>
local RULES = {}

function RULES.global(offsets, bytes, model)
  local _, sectors = costs.blocks(offsets, bytes, model.sector)
  return sectors, math.min(divide_up(count_addresses(offsets) * bytes, model.sector), sectors)
end

---Local memory serves in one pass as many lanes as fill its banks, or twice as many where
---neighbouring lanes read the same address.
RULES["local"] = function(offsets, bytes, model)
  local lanes, cost, passes = model.banks * WORD // math.max(bytes, WORD), 0, 0
  if bytes > WORD and 2 * count_addresses(offsets) <= #offsets then
    lanes = 2 * lanes
  end
  for first = 1, #offsets, lanes do
    local pass = table.move(offsets, first, math.min(first + lanes - 1, #offsets), 1, {})
    cost, passes = cost + ways(pass, bytes, model.banks), passes + 1
  end
  return cost, passes
end

function RULES.constant(offsets)
  return count_addresses(offsets), 1
end

---The lanes' private arrays are interleaved, so each distinct index is a request of its own.
RULES.private = RULES.constant

---The space by whose rule an access is costed. A CPU has one kind of memory.
---@param space string
---@param model hmem.HardwareModel
---@return string
function costs.rule_of(space, model)
  if space ~= "private" and not model.banks then
    return "global"
  end
  return space
end

---@param space string
---@param offsets integer[]
---@param bytes integer
---@param model hmem.HardwareModel
---@return integer cost
---@return integer ideal
function costs.of(space, offsets, bytes, model)
  return RULES[costs.rule_of(space, model)](offsets, bytes, model)
end

return costs
