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

---Adds a value to the end of a list, unless the list has it.
---@generic T
---@param list T[]
---@param value T
function lists.add_once(list, value)
  if not lists.find(list, value) then
    table.insert(list, value)
  end
end

---Adds the items of `more` to the end of `list`.
---@generic T
---@param list T[]
---@param more T[]
---@return T[] list
function lists.append(list, more)
  return table.move(more, 1, #more, #list + 1, list)
end

---@generic T
---@param list T[]
---@param keep fun(item: T): any
---@return T[]
function lists.filter(list, keep)
  local kept = {}
  for _, item in ipairs(list) do
    if keep(item) then
      kept[#kept + 1] = item
    end
  end
  return kept
end

---@generic T, U
---@param list T[]
---@param convert fun(item: T): U
---@return U[]
function lists.map(list, convert)
  local converted = {}
  for i, item in ipairs(list) do
    converted[i] = convert(item)
  end
  return converted
end

---A new table with the fields of `base`, and those of `changes` in place of them.
---@param base table
---@param changes? table
---@return table
function lists.merged(base, changes)
  local merged = {}
  for _, fields in ipairs { base, changes } do
    for key, value in pairs(fields) do
      merged[key] = value
    end
  end
  return merged
end

return lists
