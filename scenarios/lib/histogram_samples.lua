-- The samples that histogram.lua counts: made up, or from the user's file.
local hmem = require "hmem"

local samples = {}

local SKEW_FILE = "skew.cl"

---@alias lib.HistogramParams { n: integer, bins: integer, type: string, input: string, kernel: string, memory: string }

---How many of the bins a sample can reach.
---@param p lib.HistogramParams
---@return integer
function samples.reachable_bins(p)
  if p.type == "uchar" then
    return math.min(p.bins, 256)
  end
  return p.bins
end

---The default of the axis `n`, `type` or `input`: what `--set data=FILE` holds, else `values`.
---@param axis "n"|"type"|"input"
---@param values hmem.Value[]
---@param on_cpu? hmem.Value[]
---@return fun(device: hmem.Device, set: table<string, string>): hmem.Value[]
function samples.default(axis, values, on_cpu)
  return function(device, set)
    if not set.data and device.type == "cpu" then
      return on_cpu or values
    elseif not set.data then
      return values
    end
    local file, n = hmem.inspect(set.data), 1
    for _, size in ipairs(file.shape) do
      n = n * size
    end
    local held = { n = n, type = file.type == "uchar" and "uchar" or "uint", input = "file" }
    return { held[axis] }
  end
end

---@param dev hmem.Device
---@param p lib.HistogramParams
---@param path string
---@return hmem.Array
function samples.load(dev, p, path)
  if p.input ~= "file" then
    hmem.bad_input("--set data=FILE takes the place of input=" .. p.input)
  end
  local array = dev:load(path, { memory = p.memory, type = p.type })
  if #array ~= p.n then
    hmem.bad_input(("%s holds %d samples, so n cannot be %d"):format(path, #array, p.n))
  end
  return array
end

---@param dev hmem.Device
---@param p lib.HistogramParams
---@return hmem.Array
function samples.generate(dev, p)
  local array, bins = dev:array(p.type, p.n, p.memory), samples.reachable_bins(p)
  if p.input == "equal" then
    return (array:fill(bins // 2))
  end
  array:random(1, { min = 0, max = bins - 1 })
  if p.input == "skewed" then
    local group = math.min(256, dev.max_group)
    local skew = dev:program({ file = SKEW_FILE, defines = { SAMPLE = p.type } }):kernel "skew"
    skew:bind(array, p.n, bins):launch { global = hmem.round_up(p.n, group), group = group }
  end
  return array
end

return samples
