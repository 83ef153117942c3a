-- Neighbouring work-items should touch neighbouring, aligned words. This is what it costs if not.
local spaces = require "lib.memory_spaces"

local GROUP, WORDS, FIELDS, WIDTH = 256, 4, 8, 255

return spaces.experiments {
  name = "coalescing",
  summary = "strides, misaligned offsets, arrays of structures, and padded rows",
  experiments = {
    { stride = { 1, 2, 4, 8, 16, 32, 64, max = 1 << 20, topic = "Strides, in words" } },
    { offset = { 0, 1, 8, 32, min = 0, max = 1 << 20, topic = "Misaligned starts, in words" } },
    { layout = { "soa", "aos", topic = "Two of a record's eight fields" } },
    { pitch = { "padded", "tight", topic = "Rows of 255 words" } },
  },
  n = spaces.size_axis({ 1 << 26 }, { 1 << 22 }, 13, 30, "words of input"),
  run = function(case, p)
    local dev, job = case.device, { group = GROUP, global = p.n // WORDS, bytes = 8 * p.n }
    local function kernel(name, ...)
      job.kernel = spaces.kernel(case, "coalescing.cl", name)
      job.kernel:bind(job.output, ...)
    end
    if p.experiment == "layout" then
      local input, count = spaces.random(dev, p.n), p.n // FIELDS
      job.output, job.global, job.bytes = dev:array("uint", count), count // WORDS, 12 * count
      if p.variant == "soa" then -- each field is a sub-buffer
        kernel("sum_soa", input:slice(1, count), input:slice(1 + count, count))
        job.expected = { "pair_sums", input, 1, count }
      else
        kernel("sum_aos", input:as(dev:program({ file = "spaces/coalescing.cl" }):type "Record"))
        job.expected = { "pair_sums", input, FIELDS, 1 }
      end
    elseif p.experiment == "pitch" then
      local rows, pitch = p.n // GROUP, p.variant == "padded" and GROUP or WIDTH
      local input = spaces.random(dev, { rows, WIDTH })
      job.output, job.bytes = dev:array("uint", { rows, pitch }), 2 * input.bytes
      kernel("copy_rows", dev:array("uint", { rows, pitch }):copy_rect(input), WIDTH, pitch)
      function job.verify()
        return spaces.same(dev:array("uint", input.shape):copy_rect(job.output), input)
      end
    else
      local by = { stride = 1, offset = 0 }
      by[p.experiment] = p.variant
      local input = spaces.random(dev, p.n + (by.offset // 64 + 1) * 64)
      job.output, job.expected = dev:array("uint", p.n), { "gathered", input, by.stride, by.offset }
      kernel("gather", input, by.stride, by.offset)
    end
    spaces.measure(case, job)
  end,
}
