-- An image is laid out for locality in two dimensions, and its sampler clamps and interpolates.
local findings = require "hmem.findings"
local hmem = require "hmem"
local spaces = require "lib.memory_spaces"

local TASKS = {
  blur = { reference = "blur", topic = "A 5x5 blur" },
  rotate = { reference = "rotation", topic = "A rotation" },
  interpolate = { reference = "interpolation", topic = "A rotation with interpolation" },
}

return hmem.scenario {
  name = "images",
  summary = "a blur and a rotation from an image and a buffer; hardware and manual interpolation",
  time = 0.25,
  axes = {
    { task = { "blur", "rotate", "interpolate", choices = true } },
    { source = { "buffer", "image", "image_linear", choices = true } },
    { n = spaces.size_axis({ 4096 }, { 256 }, 4, 14, "pixels a side") },
  },
  baseline = { source = "buffer" },
  where = function(p)
    return p.source ~= "image_linear" or p.task == "interpolate"
  end,
  run = function(case, p)
    local dev, shape, linear = case.device, { p.n, p.n }, p.source == "image_linear"
    local pixels = spaces.reals(dev, shape, 1)
    local output, source = dev:array("float", shape), { pixels }
    if p.source ~= "buffer" then
      local sampler = hmem.sampler { filter = linear and "linear" or "nearest" }
      source = { dev:image("float", shape):copy(pixels), sampler }
    end
    local kernel = spaces.kernel(case, "images.cl", p.task .. "_" .. p.source)
    spaces.measure(case, {
      kernel = kernel:bind(output, p.n, table.unpack(source)),
      global = shape,
      group = { 16, 16 },
      items = #output,
      output = output,
      expected = { TASKS[p.task].reference, pixels, p.n },
      -- A GPU's sampler keeps 8 bits of each weight.
      within = { absolute = linear and 2 ^ -7 or 1e-6 },
    })
  end,
  findings = function(rows)
    return findings.contrasts(rows, function(p)
      return TASKS[p.task].topic
    end)
  end,
}
