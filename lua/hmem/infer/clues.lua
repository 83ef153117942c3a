-- What names and code suggest about a kernel's arguments. These are only first guesses: trials
-- measure all that can be measured. The code is the preprocessed text of all that the kernel reaches.
local clues = {}

---@param words string patterns, with spaces between
---@return fun(name: string): boolean # whether a word of a name, in snake or camel case, matches one
local function named(words)
  return function(name)
    for part in name:gsub("(%l)(%u)", "%1_%2"):lower():gmatch "%a+" do
      for pattern in words:gmatch "%S+" do
        if part:match("^" .. pattern .. "$") then
          return true
        end
      end
    end
    return false
  end
end

clues.is_nonzeros = named "nnz n?nonzeros? zeros edges"
clues.is_switch = named "flags? mode use is has do enabled?"
clues.is_pitch = named "ld[abc]? %a*pitch"
clues.is_stride = named "%a*stride"
clues.is_size =
  named [[[mnkwhd] n[xyzijklm] num%a* count size len length n?rows n?cols columns width
  height depth dim%a* total elements items]]

local is_offsets = named "rowptrs? ptrs? indptr offsets rowstarts? delimiters ia"
local is_indices =
  named "rows? n?cols? colidx colind columns? idx inds? index indices perm neighbou?rs? ja"
local is_histogram = named "hist%a* n?bins? buckets? counts"

local SETTINGS = {
  { named "offset start first base begin", 0 },
  { named "n?bins buckets", 256 },
  { named "%a*iter%a* n?steps passes repeat%a* reps rounds channels per", 4 },
  { named "filter mask window taps kernel", 3 },
  { named "radius halo border pad%a* shift bits level step inc[xy]? seed threshold", 1 },
  { clues.is_switch, 1 },
}

---@param name string of an integer
---@return integer? # a usual value, if the name says that it is no size
function clues.setting(name)
  for _, rule in ipairs(SETTINGS) do
    if rule[1](name) then
      return rule[2]
    end
  end
end

local is_least, is_greatest = named "min minimum lo low lower", named "max maximum hi high upper"

---@param name string
---@return number # a usual value; two limits span the values of an array
function clues.real(name)
  if is_least(name) then
    return 0.0
  elseif is_greatest(name) then
    return 1.0
  end
  return 0.5
end

---@param name string
---@return string pattern
local function word(name)
  return "%f[%w_]" .. name:gsub("%p", "%%%0") .. "%f[^%w_]"
end

---@param code string
---@param array string
---@return fun(): string?
local function subscripts(code, array)
  return code:gmatch(word(array) .. "%s*(%b[])")
end

---@param code string
---@param name string of a parameter
---@return boolean
function clues.is_unused(code, name)
  return select(2, code:gsub(word(name), "")) == 1
end

---Whether something is compared with an integer, as an index is with a size.
---@param code string
---@param name string
---@return boolean
function clues.is_bound(code, name)
  return code:find("[^<>-][<>]=?[%s(]*" .. word(name)) ~= nil
end

---@param code string
---@param array string
---@return boolean
function clues.is_counter(code, array)
  return code:find("%f[%w_]atom[%w_]*%s*%([%s&(]*" .. word(array)) ~= nil
end

---Whether a loop may run from array[i] to array[i + 1], as over a row of a sparse matrix.
---@param code string
---@param array string
---@return boolean
function clues.holds_offsets(code, array)
  local seen, loops = {}, code:find(word "for") or code:find(word "while")
  for subscript in subscripts(code, array) do
    seen[subscript:gsub("[%s%[%]]", "")] = true
  end
  for subscript in pairs(seen) do
    if
      loops and (seen[subscript .. "+1"] or seen[subscript .. "+1u"] or seen["1+" .. subscript])
    then
      return true
    end
  end
  return is_offsets(array)
end

---Whether an array's elements go into a subscript of another, at once or through a variable.
---@param code string
---@param array string
---@param targets string[]
---@return boolean
function clues.holds_indices(code, array, targets)
  local carriers = { array }
  for variable in code:gmatch("%f[%w_]([%w_]+)%s*=[^;=,]-" .. word(array) .. "%s*%[") do
    carriers[#carriers + 1] = variable
  end
  for _, target in ipairs(targets) do
    local uses = {}
    for subscript in subscripts(code, target) do
      uses[#uses + 1] = subscript
    end
    for offset in code:gmatch(word(target) .. "%s*%+%s*([%w_]+)") do
      uses[#uses + 1] = offset
    end
    for _, carrier in ipairs(carriers) do
      if not is_histogram(target) and table.concat(uses, " "):find(word(carrier)) then
        return true
      end
    end
  end
  return is_indices(array)
end

---Whether a `local` argument's subscripts add a constant or a scalar argument, as for a halo.
---@param code string
---@param array string
---@param scalars string[]
---@return boolean
function clues.has_halo(code, array, scalars)
  for subscript in subscripts(code, array) do
    for _, name in ipairs(scalars) do
      subscript = subscript:gsub(word(name), "0")
    end
    if subscript:find "[+*][%s(]*%d" or subscript:find "%f[%w_]%d+[%s)]*[+*]" then
      return true
    end
  end
  return code:find(word(array) .. "%s*%+") ~= nil
end

---The most work-items for which each of the kernel's own local arrays has an element.
---@param code string
---@return number # math.huge if it has none
function clues.local_room(code)
  local tiles, small = math.huge, math.huge
  for brackets in code:gmatch "%f[%a]local%s[%w_%s]+(%[[^;,]*)" do
    local product = brackets:gsub("%]%s*%[", ")*("):gsub("[%[%]]", { ["["] = "(", ["]"] = ")" })
    product = product:gsub("(%d)[uUlL]+", "%1"):gsub("/", "//")
    local chunk = product:find "^[%d%s()+*/<-]+$" and load("return " .. product, "", "t", {})
    local items = chunk and math.tointeger((select(2, pcall(chunk)))) or 0
    if items > 32 then
      tiles = math.min(tiles, items)
    elseif items >= 16 then -- beside a larger array, this has a slot for each sub-group
      small = math.min(small, items)
    end
  end
  if tiles < math.huge then
    return tiles
  end
  return small
end

local PIXELS = { i = "int4", ui = "uint4", h = "half4" }

---@param code string
---@param image string
---@return string # the type of pixel that the kernel reads or writes
function clues.pixel(code, image)
  return PIXELS[code:match("_image(%a+)%s*%(%s*" .. word(image))] or "float4"
end

return clues
