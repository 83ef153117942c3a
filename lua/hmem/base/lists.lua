-- What Lua's table library lacks.
local lists = {}

---@generic K
---@param map table<K, any>
---@return K[]
function lists.sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys, function(a, b)
    return tostring(a) < tostring(b)
  end)
  return keys
end

---@param list any[]
---@param wanted any
---@return integer?
function lists.find(list, wanted)
  for i, value in ipairs(list) do
    if value == wanted then
      return i
    end
  end
end

return lists
