-- What an application pays by the wall clock: allocate, write on the host, launch, read back, free.
local findings = require "hmem.findings"
local hmem = require "hmem"

-- The host writes and reads these kinds through a copy, and any other in place.
local COPIED = { buffer = true, usm_device = true }

local function fraction(value)
  return type(value) == "number" and value > 0 and value <= 1, "a fraction above 0, up to 1"
end

return hmem.scenario {
  name = "end_to_end",
  summary = "allocate, write, launch K times and read back: where the best memory kind changes",
  axes = {
    { n = { 1 << 22, cpu = { 1 << 20 }, min = 1 } },
    { touched = { 0.01, 0.1, 1, accept = fraction, help = "the part that is used and read back" } },
    { launches = { 1, 10, 100, min = 1 } },
    { memory = { "buffer", "accessor", "pinned", "host_ptr", "svm", "usm_device", "usm_shared" } },
  },
  baseline = { memory = "buffer" },
  columns = { { copies = "time" } },
  clock = "wall",
  time = 0.1,
  run = function(case, p)
    local dev, count = case.device, math.ceil(p.n * p.touched)
    local input = dev:array("uint", p.n, "host"):random(1)
    local output = dev:array("uint", count, "host")
    local kernel = dev:program({ file = "increment.cl" }):kernel "increment"
    local launches = hmem.sequence { { kernel = kernel, global = hmem.round_up(count, 256) } }
    local function write_input(array)
      array:map("discard"):copy(input):close()
    end
    local function run_kernels(x)
      kernel:bind(x, count)
      launches:run(p.launches)
    end
    local function read_output(array)
      local view <close> = array:map("r", 1, count)
      output:copy(view)
    end
    local row = case:measure {
      bytes = input.bytes + 2 * p.launches * output.bytes,
      outputs = { output },
      launch = function()
        local x <close> = dev:array("uint", p.n, p.memory)
        if COPIED[p.memory] then
          local staging <close> = dev:array("uint", p.n, "host")
          write_input(staging)
          run_kernels(x:copy(staging))
          read_output(staging:copy(x, { count = count }))
        else
          write_input(x)
          run_kernels(x)
          read_output(x)
        end
      end,
      verify = function()
        return output:matches(input:slice(1, count), { offset = p.launches })
      end,
    }
    case:record("copies", row.timed_transfer_time)
  end,
  findings = function(rows)
    return findings.fastest(rows, "memory")
  end,
}
