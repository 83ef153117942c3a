-- An image is laid out for locality in two dimensions, and its sampler clamps and interpolates.
-- Copying the pixels into the image is not timed.
local findings = require "hmem.findings"
local hmem = require "hmem"
local references = require "lib.references"

local FILE = "images.cl"
local TASKS = {
  blur = { reference = "blur", topic = "A 5x5 blur" },
  rotate = { reference = "rotation", topic = "A rotation" },
  interpolate = { reference = "interpolation", topic = "A rotation with interpolation" },
}
local SAMPLING = {
  buffer = { error = 1e-6 },
  image = { filter = "nearest", error = 1e-6 },
  image_linear = { filter = "linear", error = 2 ^ -7 }, -- a GPU keeps 8 bits of each weight
}

return hmem.scenario {
  name = "images",
  summary = "a blur and a rotation from an image and a buffer; hardware and manual interpolation",
  time = 0.25,
  axes = {
    { task = { "blur", "rotate", "interpolate", choices = true } },
    { source = { "buffer", "image", "image_linear", choices = true } },
    { n = { 4096, cpu = { 256 }, accept = hmem.powers_of_two(4, 14), help = "pixels a side" } },
  },
  baseline = { source = "buffer" },
  where = function(p)
    return p.source ~= "image_linear" or p.task == "interpolate"
  end,
  run = function(case, p)
    local dev, shape, sampling = case.device, { p.n, p.n }, SAMPLING[p.source]
    local pixels = references.random_reals(dev, shape)
    local output, source = dev:array("float", shape), { pixels }
    if sampling.filter then
      local sampler = hmem.sampler { filter = sampling.filter }
      source = { dev:image("float", shape):copy(pixels), sampler }
    end
    local kernel = dev:program({ file = FILE }):kernel(p.task .. "_" .. p.source)
    kernel:bind(output, p.n, table.unpack(source))
    local range = { global = shape, group = { 16, 16 } }
    local within = { absolute = sampling.error }
    case:measure {
      items = #output,
      outputs = { output },
      launch = function()
        kernel:launch(range)
      end,
      verify = references.check(output, { TASKS[p.task].reference, pixels, p.n }, within),
    }
  end,
  findings = function(rows)
    local function topic(p)
      return TASKS[p.task].topic
    end
    -- A linear sampler gains some of its speed by being less exact.
    local function label(row, axes)
      if row.params.source == "image_linear" then
        return findings.label(row, axes) .. " (checked to 7 bits)"
      end
      return findings.label(row, axes)
    end
    return findings.contrasts(rows, topic, label)
  end,
}
