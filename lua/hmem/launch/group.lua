-- Work-group sizes as values of the axis `group`: 64, "16x16", or "auto" for the runtime's choice.
local integers = require "hmem.base.integers"
local lists = require "hmem.base.lists"
local text = require "hmem.base.text"

local group = {}

group.AUTO = "auto"
---The value of the axis that means "the script's own work-groups". It is used where those are
---computed or differ between launches, so that no single size could name them.
group.ORIGINAL = "original"

local MAX_SIDE = 1 << 20

---@param value hmem.Value
---@return integer[]? # nil unless it gives one to three sizes
function group.sizes(value)
  local sizes = {}
  for side in tostring(value):gmatch "[^xX]*" do
    local size = side:match "^%d+$" and math.tointeger(tonumber(side))
    if not size or size < 1 or size > MAX_SIDE or #sizes == 3 then
      return nil
    end
    sizes[#sizes + 1] = size
  end
  return sizes
end

---@param sizes integer[]
---@return integer|string
function group.label(sizes)
  if sizes[2] then
    return text.join(sizes, "x")
  end
  return sizes[1]
end

---The one spelling of a value that a user typed.
---@param value hmem.Value
---@return integer|string|nil # nil if the value is not a work-group size
function group.canonical(value)
  local sizes, word = group.sizes(value), tostring(value):lower()
  if sizes then
    return group.label(sizes)
  elseif word == group.AUTO or word == group.ORIGINAL then
    return word
  end
end

---Adds `group`, `group_x`, `group_y` and `group_z` to a copy of the variables.
---@param variables hmem.Variables
---@param sizes? integer[] nil leaves them without a value
---@return hmem.Variables
function group.with_variables(variables, sizes)
  local all = lists.merged(variables)
  if sizes then
    all.group, all.group_x = integers.product(sizes), sizes[1]
    all.group_y, all.group_z = sizes[2] or 1, sizes[3] or 1
  end
  return all
end

-- The sides worth trying, by the launch's dimensions. A wide first side keeps accesses contiguous.
local SIDES = {
  { { 16, 32, 64, 128, 256, 512, 1024 } },
  { { 8, 16, 32, 64, 128, 256 }, { 1, 2, 4, 8, 16, 32 } },
  { { 4, 8, 16, 32, 64 }, { 1, 2, 4, 8 }, { 1, 2, 4, 8 } },
}
local LEAST_ITEMS, MOST_ITEMS = { 16, 32, 64 }, 1024

---What `hmem tune` searches when a scenario declares nothing.
---@param global integer[]
---@param exact? boolean each side must divide the launch's, so it shrinks until it does
---@param limit integer the device's most work-items in a group
---@return (integer|string)[]
function group.candidates(global, exact, limit)
  local found = {}
  local function extend(nominal)
    if #nominal < #global then
      for _, side in ipairs(SIDES[#global][#nominal + 1]) do
        extend(lists.concat(nominal, { side }))
      end
      return
    end
    local items = integers.product(nominal)
    if items >= LEAST_ITEMS[#global] and items <= math.min(limit, MOST_ITEMS) then
      for d in ipairs(nominal) do
        while exact and global[d] % nominal[d] ~= 0 do
          nominal[d] = nominal[d] - 1
        end
      end
      lists.add_once(found, group.label(nominal))
    end
  end
  extend {}
  found[#found + 1] = group.AUTO
  return found
end

return group
