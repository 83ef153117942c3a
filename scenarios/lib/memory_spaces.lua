-- What the memory-space scenarios share: their kernels, inputs too large to make on the host, and
-- the check of each result against a plain reference kernel.
local spaces = {
  experiments = require "lib.experiments",
  levels = require "lib.cache_levels",
  bandwidth = require "lib.bandwidth_walk",
}

---The columns that `occupancy = true` fills in.
spaces.RESOURCE_COLUMNS = { { registers = "%d" }, { spill = "bytes" }, { occupancy = "%.0f%%" } }

---Kernels that a file declares only where the compiler has what they use.
local NEEDS = {
  reduce_sub_group = "sub-group functions",
  reduce_warp = "NVIDIA's warp shuffles",
  from_program_global = "program-scope variables in global memory",
}

---A kernel of kernels/spaces/. The case is skipped if the device cannot have it.
---@param case hmem.Case
---@param file string
---@param name string
---@param defines? table<string, hmem.Value>
---@param options? string
---@return hmem.Kernel
function spaces.kernel(case, file, name, defines, options)
  local device = case.device
  -- Without this option, a compiler takes OpenCL C 1.2.
  if NEEDS[name] and device.opencl >= 200 then
    options = device.opencl >= 300 and "-cl-std=CL3.0" or "-cl-std=CL2.0"
  end
  local program <close> =
    device:program { file = "spaces/" .. file, defines = defines, options = options }
  -- A compiler may define the macro of an extension that its device lacks.
  local too_old = device.opencl < 200 and not device:supports "sub_groups"
  local declared = table.concat(program:kernels(), " "):find(name, 1, true)
  if NEEDS[name] and (not declared or (too_old and name == "reduce_sub_group")) then
    case:skip("the device lacks " .. NEEDS[name])
  end
  return program:kernel(name)
end

---Runs a kernel of references.cl, with a work-item for each element of its first argument.
---@param name string
---@param array hmem.Array
---@return hmem.Array
function spaces.for_each(name, array, ...)
  local program <close> = array.device:program { file = "spaces/references.cl" }
  local kernel <close> = program:kernel(name):bind(array, ...)
  kernel:launch({ global = #array, group = #array % 64 == 0 and 64 or 1 }):close()
  return array
end

---Seeded random words, made on the device.
---@param device hmem.Device
---@param shape hmem.Sizes
---@return hmem.Array
function spaces.random(device, shape)
  local seed <close> = device:array("uint", 1):random(1)
  return spaces.for_each("scramble", device:array("uint", shape), seed)
end

---Seeded random floats from 0 to 1, made on the device.
---@param device hmem.Device
---@param shape hmem.Sizes
---@param seed integer
---@return hmem.Array
function spaces.reals(device, shape, seed)
  local seed_word <close> = device:array("uint", 1):random(seed)
  return spaces.for_each("scramble_reals", device:array("float", shape), seed_word)
end

---As `matches`, for words. It downloads nothing unless they differ.
---@param actual hmem.Array
---@param expected hmem.Array
---@return boolean
---@return string? why
function spaces.same(actual, expected)
  local differs <close> = actual.device:array("uint", 1):fill(0)
  spaces.for_each("flag_difference", actual, expected, differs)
  if differs:read()[1] == 0 then
    return true
  end
  return actual:matches(expected)
end

---@class hmem.SpaceMeasurement
---@field kernel hmem.Kernel with its arguments bound
---@field global hmem.Sizes
---@field group? hmem.Sizes
---@field output hmem.Array
---@field expected? any[] a kernel of references.cl, and its arguments after the output
---@field within? hmem.MatchOptions for reals; words must be the same
---@field verify? fun(): boolean, string? in place of `expected`
---@field occupancy? boolean record what RESOURCE_COLUMNS shows
---@field reset? fun()
---@field bytes? number
---@field flops? number
---@field items? number
---@field per? string

---@param spec hmem.SpaceMeasurement
---@return boolean
---@return string? why
local function matches_reference(spec)
  local output, reference = spec.output, spec.expected --[[@as any[] ]]
  local expected <close> = output.device:array(output.type, output.shape)
  spaces.for_each(reference[1], expected, table.unpack(reference, 2))
  if spec.within then
    return output:matches(expected, spec.within)
  end
  return spaces.same(output, expected)
end

---case:measure, for one launch of one kernel.
---@param case hmem.Case
---@param spec hmem.SpaceMeasurement
function spaces.measure(case, spec)
  local range = { global = spec.global, group = spec.group }
  case:measure {
    bytes = spec.bytes,
    flops = spec.flops,
    items = spec.items,
    per = spec.per,
    reset = spec.reset,
    outputs = { spec.output },
    launch = function()
      spec.kernel:launch(range)
    end,
    verify = spec.verify or function()
      return matches_reference(spec)
    end,
  }
  local used = spec.occupancy and spec.kernel:resources()
  if used and used.occupancy then
    case:record("registers", used.registers)
    case:record("spill", used.spill_bytes)
    case:record("occupancy", 100 * used.occupancy)
  end
end

---An axis of powers of two.
---@param default hmem.Value[]|fun(device: hmem.Device): integer[]
---@param cpu? integer[] the default on a CPU
---@param least integer the least exponent that it takes
---@param most integer
---@param help string
---@return table
function spaces.size_axis(default, cpu, least, most, help)
  local function accept(value)
    local fits = math.type(value) == "integer" and value >= 1 << least and value <= 1 << most
    return fits and value & (value - 1) == 0 or (type(default) == "table" and value == default[1]),
      ("powers of two from 2^%d to 2^%d"):format(least, most)
  end
  return { default = default, cpu = cpu, accept = accept, help = help }
end

return spaces
