-- The STREAM triad, a = b + 3 * c, in each memory model. A difference in `device` time lies in the
-- kernel's accesses, one only in `wall` time lies in the runtime, and `transfer` is the time of the
-- uploads before both.
local findings = require "hmem.findings"
local hmem = require "hmem"

local FILE, SCALE = "triad.cl", 3

-- Signed overflow is undefined in OpenCL C, so signed inputs stay small.
local INPUT_RANGES = { int = { min = -1 << 28, max = 1 << 28 } }

---The vector width and the work-group of the tuned kernel: what `hmem tune` found, or a good guess.
local function tuned_shape(case, array)
  local dev = case.device
  local width, group = 16 // array.element.size, 256
  if dev.type == "cpu" then
    width = math.min(4 * width, 16)
  elseif #array // width >= 16 * 1024 * dev.compute_units then
    group = 1024 -- the largest groups stream best, once every compute unit has many of them
  end
  return case:tuned {
    name = "triad/" .. array.type,
    file = FILE,
    size = #array,
    space = { { WIDTH = { 2, 4, 8, 16 } }, { group = { 64, 128, 256, 512, 1024 } } },
    default = { WIDTH = width, group = math.min(group, dev.max_group) },
    where = function(shape)
      return shape.group <= dev.max_group
    end,
  }
end

return hmem.scenario {
  name = "triad",
  summary = "a = b + 3 * c: streaming bandwidth in each memory model",
  axes = {
    { n = { default = hmem.pow2(16, 24), min = 1 } },
    { type = { "float", choices = { "float", "double", "int", "uint", "uchar" } } },
    { kernel = { "scalar", "tuned", choices = true } },
    { memory = { "buffer", "accessor", "svm", "usm_device", "usm_shared" } },
  },
  baseline = { memory = "buffer" },
  time = 0.13,
  run = function(case, p)
    local dev = case.device
    if p.type == "double" then
      dev:require "double"
    end
    local a = dev:array(p.type, p.n, p.memory)
    local b = dev:array(p.type, p.n, p.memory):random(1, INPUT_RANGES[p.type])
    local c = dev:array(p.type, p.n, p.memory):random(2, INPUT_RANGES[p.type])

    local name, shape = "triad_scalar", { group = math.min(256, dev.max_group) }
    if p.kernel == "tuned" then
      name, shape = "triad_vectors", tuned_shape(case, a)
    end
    local program = dev:program { file = FILE, defines = { REAL = p.type, WIDTH = shape.WIDTH } }
    local kernel = program:kernel(name)
    kernel:bind(a, b, c, SCALE, p.n)
    local items = hmem.divide_up(p.n, shape.WIDTH or 1)
    local range = { global = hmem.round_up(items, shape.group), group = shape.group }
    case:measure {
      bytes = 3 * a.bytes,
      flops = 2 * p.n,
      inputs = { b, c },
      outputs = { a },
      launch = function()
        kernel:launch(range)
      end,
      verify = function()
        return a:matches(c, { scale = SCALE, plus = b })
      end,
    }
  end,
  findings = function(rows)
    return findings.join(
      findings.costs(rows),
      findings.fastest(rows, "kernel", { best_of = "memory" }),
      findings.effect(rows, "memory", "memory kind")
    )
  end,
}
