local hmem = require "hmem"
local occupancy = require "hmem.program.occupancy"
local resources = require "hmem.program.resources"
local support = require "tests.support"

local SOURCE = [[
kernel void stage(global int *out, constant int *table, local int *scratch) {
    local int own[64];
    int i = get_local_id(0);
    own[i] = scratch[i] = table[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = own[7 - i] + scratch[7 - i];
}
/* counts[1] becomes the most groups that were ever on the device together. */
kernel void census(global int *counts, global volatile int *zero, local int *scratch) {
    if (get_local_id(0) == 0)
        atomic_max(counts + 1, atomic_inc(counts) + 1);
    int i = 0;
    for (int k = 0; k < 1000; k++)
        i = zero[i];
    scratch[i] = i;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (get_local_id(0) == scratch[0])
        atomic_dec(counts);
}
]]

local LOG = [[
ptxas info    : 0 bytes gmem, 1024 bytes cmem[3]
ptxas info    : Compiling entry function 'stir_more' for 'sm_90'
ptxas info    : Function properties for stir_more
ptxas         .     1208 bytes stack frame, 2400 bytes spill stores, 2412 bytes spill loads
ptxas info    : Used 255 registers, used 0 barriers, 1208 bytes cumulative stack size
ptxas info    : Compiling entry function 'stir' for 'sm_90'
ptxas info    : Function properties for stir
    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads
ptxas info    : Used 40 registers, used 1 barriers, 260 bytes smem
]]

describe("a kernel's resources", function()
  local dev = support.device()

  local function staged()
    local kernel = dev:program({ source = SOURCE }):kernel "stage"
    return kernel:bind(dev:array("int", 8), dev:array("int", 100):fill(1), hmem.scratch(4096))
  end

  it("count what it declares and what is bound", function()
    local kernel = staged()
    local used = kernel:resources()
    assert.same({ "stage", 400 }, { used.kernel, used.constant_bytes })
    local omits_own = dev.platform == "Portable Computing Language" and dev.driver:match "^5%."
    assert.near(4096 + (omits_own and 0 or 256), used.local_bytes, 128)
    assert.equal(kernel.max_group, used.max_group)
    assert.is_nil(used.group)
    kernel:launch { global = 8, group = 8 }
    assert.same({ 8, 4 }, { kernel:resources().group, kernel:resources(4).group })
    assert.equal(dev.compute_capability ~= nil, used.registers ~= nil)
  end)

  it("are refused for a bad group or a closed kernel", function()
    local kernel = staged()
    support.raises("must be from 1 to", function()
      kernel:resources(0)
    end)
    kernel:close()
    support.raises("the kernel is closed", function()
      kernel:resources()
    end)
  end)

  it("are read from the right part of NVIDIA's log", function()
    assert.same(
      { registers = 255, spill_bytes = 2400, private_bytes = 1208, constant_bytes = 1024 },
      resources.parse_log(LOG, "stir_more")
    )
    assert.same(
      { registers = 40, spill_bytes = 0, private_bytes = 0, constant_bytes = 1024 },
      resources.parse_log(LOG, "stir")
    )
    assert.is_nil(resources.parse_log(LOG, "absent"))
  end)

  it("give an occupancy, and what limits it", function()
    for _, case in ipairs {
      { 90, 32, 0, 256, { 1, 8, "work-items" } },
      { 90, 33, 0, 256, { 0.75, 6, "registers" } },
      { 90, 255, 0, 128, { 0.125, 2, "registers" } },
      { 90, 128, 0, 1024, { 0, 0, "registers" } },
      { 90, 16, 0, 16, { 0.5, 32, "work-groups" } },
      { 90, 16, 32768, 128, { 0.375, 6, "local memory" } },
      { 75, 16, 32768, 128, { 0.25, 2, "local memory" } },
      { 35, 16, 0, 128, {} },
    } do
      local kernel = { registers = case[2], local_bytes = case[3], group = case[4] }
      assert.same(case[5], { occupancy(case[1], kernel) })
    end
  end)

  if dev.compute_capability then
    it("predict how many groups the device really holds", function()
      for _, bytes in ipairs { 4, 20000, 40000 } do
        local counts, kernel = dev:array("int", 2):fill(0), dev:program { source = SOURCE }
        kernel =
          kernel:kernel("census"):bind(counts, dev:array("int", 1):fill(0), hmem.scratch(bytes))
        kernel:launch { global = 128 * 64 * dev.compute_units, group = 128 }
        assert.equal(kernel:resources().resident_groups * dev.compute_units, counts:read()[2])
      end
    end)
  end

  it("are in a row on request, for the timed kernels alone", function()
    local scenario = hmem.scenario {
      name = "staged",
      run = function(case)
        local timed, untimed, range = staged(), staged(), { global = 8, group = 8 }
        untimed:set("scratch", hmem.scratch(16384)):launch(range)
        case:measure {
          launch = function()
            timed:launch(range)
          end,
        }
      end,
    }
    local listed = hmem.run(scenario, { samples = 1, resources = true }).benchmarks[1].resources
    assert.same({ staged():resources(8) }, listed)
    assert.is_nil(hmem.run(scenario, { samples = 1 }).benchmarks[1].resources)
  end)

  it("are printed under the row by --resources", function()
    local run = support.hmem("saxpy", "-a", "n=64", "--samples", 1, "--resources")
    assert.matches("\n    saxpy: .-private .-, constant 0 B, groups%s+up", run.stdout)
  end)
end)
