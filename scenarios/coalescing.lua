-- Neighbouring work-items should touch neighbouring, aligned words. This is what it costs if not.
local experiments = require "lib.experiments"
local hmem = require "hmem"
local references = require "lib.references"

local FILE = "coalescing.cl"
-- These match the kernels: the work-group, the words that each work-item handles, the fields of a
-- record, and the words of a row.
local GROUP, WORDS, FIELDS, WIDTH = 256, 4, 8, 255
local PITCHES = { padded = GROUP, tight = WIDTH }

-- Each experiment gives its bound `kernel`, `output`, work-items as `global`, `bytes` and `verify`.
local set_up = {}

local function gather(program, n, stride, offset)
  local dev = program.device
  local input = references.random_words(dev, n + (offset // 64 + 1) * 64)
  local output = dev:array("uint", n)
  return {
    kernel = program:kernel("gather"):bind(output, input, stride, offset),
    output = output,
    global = n // WORDS,
    bytes = 2 * output.bytes,
    verify = references.check(output, { "gathered", input, stride, offset }),
  }
end

function set_up.stride(program, n, stride)
  return gather(program, n, stride, 0)
end

function set_up.offset(program, n, offset)
  return gather(program, n, 1, offset)
end

function set_up.layout(program, n, layout)
  local dev, count = program.device, n // FIELDS
  local input, output = references.random_words(dev, n), dev:array("uint", count)
  local work = { output = output, global = count // WORDS, bytes = 3 * output.bytes }
  if layout == "soa" then -- each field is a sub-buffer
    local x, y = input:slice(1, count), input:slice(1 + count, count)
    work.kernel = program:kernel("sum_soa"):bind(output, x, y)
    work.verify = references.check(output, { "pair_sums", input, 1, count })
  else
    work.kernel = program:kernel("sum_aos"):bind(output, input:as(program:type "Record"))
    work.verify = references.check(output, { "pair_sums", input, FIELDS, 1 })
  end
  return work
end

function set_up.pitch(program, n, variant)
  local dev, rows, pitch = program.device, n // GROUP, PITCHES[variant]
  local words = references.random_words(dev, { rows, WIDTH })
  local output = dev:array("uint", { rows, pitch })
  local input = dev:array("uint", { rows, pitch }):copy_rect(words)
  return {
    kernel = program:kernel("copy_rows"):bind(output, input, WIDTH, pitch),
    output = output,
    global = n // WORDS,
    bytes = 2 * words.bytes,
    verify = function()
      return references.same_words(dev:array("uint", words.shape):copy_rect(output), words)
    end,
  }
end

return experiments {
  name = "coalescing",
  summary = "strides, misaligned offsets, arrays of structures, and padded rows",
  experiments = {
    { stride = { 1, 2, 4, 8, 16, 32, 64, max = 1 << 20, topic = "Strides, in words" } },
    { offset = { 0, 1, 8, 32, min = 0, max = 1 << 20, topic = "Misaligned starts, in words" } },
    { layout = { "soa", "aos", topic = "Reading two of a record's eight fields" } },
    { pitch = { "padded", "tight", topic = "Padding rows of 255 words to 256" } },
  },
  n = { 1 << 26, cpu = { 1 << 22 }, accept = hmem.powers_of_two(13, 30), help = "words of input" },
  run = function(case, p)
    local work = set_up[p.experiment](case.device:program { file = FILE }, p.n, p.variant)
    local range = { global = work.global, group = GROUP }
    case:measure {
      bytes = work.bytes,
      outputs = { work.output },
      launch = function()
        work.kernel:launch(range)
      end,
      verify = work.verify,
    }
  end,
}
