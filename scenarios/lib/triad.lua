-- The STREAM triad, a = b + SCALE * c: its arrays, its launch shape and its check.
local hmem = require "hmem"

local triad = { SCALE = 3 }

local FILE = "triad/triad.cl"

-- Signed overflow is undefined in OpenCL C.
local RANGES = { int = { min = -1 << 28, max = 1 << 28 } }

---@param case hmem.Case
---@param array hmem.Array
---@return table shape with `WIDTH` and `group`
local function tuned_shape(case, array)
  local dev = case.device
  local width = math.min((dev.type == "cpu" and 64 or 16) // array.element.size, 16)
  -- The largest groups stream best, once every compute unit has many of them.
  local long = dev.type ~= "cpu" and #array // width >= 16 * 1024 * dev.compute_units
  return case:tuned {
    name = "triad/" .. array.type,
    file = FILE,
    size = #array,
    space = { { WIDTH = { 2, 4, 8, 16 } }, { group = { 64, 128, 256, 512, 1024 } } },
    default = { WIDTH = width, group = math.min(long and 1024 or 256, dev.max_group) },
    where = function(shape)
      return shape.group <= dev.max_group
    end,
  }
end

---@class hmem.Triad
---@field a hmem.Array
---@field b hmem.Array
---@field c hmem.Array
---@field launch fun()
---@field verify fun(): boolean, string?

---@param case hmem.Case
---@param p { n: integer, type: string, kernel: "scalar"|"tuned", memory: string }
---@return hmem.Triad
function triad.new(case, p)
  local dev = case.device
  if p.type == "double" then
    dev:require "double"
  end
  local a = dev:array(p.type, p.n, p.memory)
  local b = dev:array(p.type, p.n, p.memory):random(1, RANGES[p.type])
  local c = dev:array(p.type, p.n, p.memory):random(2, RANGES[p.type])

  local shape = p.kernel == "tuned" and tuned_shape(case, a)
    or { group = math.min(256, dev.max_group) }
  local kernel = dev
    :program({ file = FILE, defines = { REAL = p.type, WIDTH = shape.WIDTH } })
    :kernel(shape.WIDTH and "triad_vectors" or "triad_scalar")
    :bind(a, b, c, triad.SCALE, p.n)
  local width = shape.WIDTH or 1
  local items = hmem.round_up(p.n, width) // width
  local range = { global = hmem.round_up(items, shape.group), group = shape.group }
  return {
    a = a,
    b = b,
    c = c,
    launch = function()
      kernel:launch(range)
    end,
    verify = function()
      return a:matches(c, { scale = triad.SCALE, plus = b })
    end,
  }
end

return triad
