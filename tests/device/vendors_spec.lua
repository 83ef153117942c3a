-- What hmem makes of other vendors' devices. tests/vendors/profile.c reports their properties.
local devices = require "hmem.device"
local dkjson = require "dkjson"
local paths = require "hmem.base.paths"
local quote = require("hmem.base.text").shell_quote
local support = require "tests.support"

local function under(variables, ...)
  local command = "OPENCL_LAYERS=%s XDG_CACHE_HOME=%s POCL_CACHE_DIR=%s %s %s"
  local home = os.getenv "XDG_CACHE_HOME" or (os.getenv "HOME" or "") .. "/.cache"
  local builds = os.getenv "POCL_CACHE_DIR" or home .. "/pocl/kcache"
  local layer, cache = quote(support.built "profile.so"), quote(support.directory())
  return support.shell(command:format(layer, cache, quote(builds), variables, support.command(...)))
end

local function facts_under(variables)
  local run = under(variables, "devices", "-d", "all", "--json", "-")
  return dkjson.decode(run.stdout), run.stderr
end

local function card(index, platform, vendor_id, compute_units)
  return {
    index = index,
    type = "gpu",
    name = "card",
    vendor = "",
    platform = platform,
    vendor_id = vendor_id,
    compute_units = compute_units,
    clock_mhz = 2000,
    cache_bytes = 16384,
  }
end

describe("a device", function()
  it("from its maker's driver is the default before the same card from Mesa's", function()
    local mesa, rocm =
      card(0, "rusticl", 0x1002, 72), card(1, "AMD Accelerated Parallel", 0x1002, 36)
    local small = card(2, "NVIDIA CUDA", 0x10de, 4)
    assert.equal(rocm, devices.select("gpu", { mesa, rocm })[1])
    assert.equal(mesa, devices.select("gpu", { mesa, small })[1])
  end)

  it("has its last cache from a table, its driver or a measurement", function()
    local turing, intel = card(0, "NVIDIA CUDA"), card(0, "Intel(R) OpenCL Graphics")
    local amd = card(0, "AMD Accelerated Parallel")
    turing.compute_capability, amd.measured_cache_bytes = 75, 128 << 20
    assert.same(
      { 1 << 20, 16384, 128 << 20 },
      { devices.cache_bytes(turing), devices.cache_bytes(intel), devices.cache_bytes(amd) }
    )
    assert.is_nil(devices.known_cache_bytes(amd))
  end)

  it("that is a CPU has the host's last cache, whichever level its driver reports", function()
    local list <close> = io.popen "cat /sys/devices/system/cpu/cpu0/cache/index*/size | sort -n"
    local largest = list:read("a"):match "(%d+)K\n$"
    if not largest then
      return pending "Linux lists no cache here"
    end
    local cpu = card(0, "Intel(R) OpenCL")
    cpu.type = "cpu"
    assert.equal(largest * 1024, devices.cache_bytes(cpu))
  end)

  it("has its cache measured on a chain of every line, which enters each block once", function()
    local device, block_lines, blocks = support.device(), 2048, 4
    local lines = blocks * block_lines
    local chain <close> = device:array("uint", 32 * lines):fill(0)
    local program <close> = device:program { file = paths.bundled_kernel "runner/cache_size.cl" }
    program:kernel("link_lines"):bind(chain, lines):launch { global = lines }
    local words, line, visited, entered = chain:read(), 0, 0, 0
    repeat
      local following = words[32 * line + 1] // 32
      entered = entered + (following // block_lines ~= line // block_lines and 1 or 0)
      line, visited = following, visited + 1
    until line == 0 or visited > lines
    assert.same({ lines, blocks }, { visited, entered })
  end)
end)

describe("under another vendor's profile", function()
  local amd = facts_under("PROFILE=amd")[1]
  local it = amd.name == "gfx1030" and it
    or function(name)
      pending(name .. ": the OpenCL loader has no layers")
    end

  it("ROCm's device keeps its name, and has a board to be chosen by", function()
    assert.same({ "gfx1030", "AMD Radeon RX 6800 XT" }, { amd.name, amd.board })
    assert.matches(
      "%*.*RX 6800 XT %(gfx1030%)",
      under("PROFILE=amd", "devices", "-d", "6800").stdout
    )
  end)

  it("Intel's GPU counts sub-slices as compute units", function()
    local intel = facts_under("PROFILE=intel")[1]
    assert.same(
      { 32, 512, intel.name },
      { intel.compute_units, intel.execution_units, intel.board }
    )
  end)

  it("a launch that the driver refuses for its size skips the case", function()
    local script = support.file(
      "sizes.lua",
      [[return require("hmem").scenario {
        name = "sizes",
        axes = { { shape = { "fits", "group", "global" } } },
        run = function(case, p)
          local kernel = case.device:program({ source = "kernel void k(int x) {}" }):kernel("k"):bind(0)
          local range = { global = p.shape == "global" and 1 << 32 or 512, group = p.shape == "group" and 512 or 256 }
          case:measure { launch = function() kernel:launch(range) end }
        end,
      }]]
    )
    local run = under("PROFILE=intel", script, "-d", 0, "--samples", 1, "-q", "--json", "-")
    local results = assert(dkjson.decode(run.stdout), run.stderr)
    assert.same({ 1, 2, 0 }, { #results.benchmarks, #results.skipped, #results.failed })
    assert.matches("work%-group is too large", results.skipped[1].reason)
    assert.matches("global size is more than", results.skipped[2].reason)
  end)

  if support.device().platform:find "Portable" then
    it("a device that fails a query hides no other, and the rest keep their indices", function()
      local variables = "POCL_DEVICES='basic pthread' PROFILE_SILENT=basic"
      local list, said = facts_under(variables)
      assert.same({ 1, 1 }, { #list, list[1].index })
      assert.matches("device 0 is left out: clGetDeviceInfo failed", said)
      assert.equal(0, under(variables, "saxpy", "-d", 1, "-a", "n=64", "--samples", 1).status)
      assert.matches("device 0: it does not describe itself", under(variables, "doctor").stdout)
    end)
  end
end)
