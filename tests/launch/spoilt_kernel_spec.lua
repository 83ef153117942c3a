-- A user's kernel is spoilt in the ways that a rewrite is, and goes through `hmem new` with no flags
-- and through a capture. No spoilt version may be verified, and every right one must be.
local lists = require "hmem.base.lists"
local support = require "tests.support"

local SOURCE = [[
kernel void relief(global float4 *point, global float *rain, global float *position,
                   global const float *height, int rows, int cols, float gain, float bias) {
    int c = get_global_id(0), r = get_global_id(1);
    if (r >= rows || c >= cols)
        return;
    int i = r * cols + c;
    float h = height[i], level = h < 0 ? 0.1f * h : h;
    point[i] = (float4)(6371000 + 1000 * h, gain * level + bias, 6371000 - h, h / 3);
    rain[c * rows + r] = h < 0.7f ? -9999 : 0.09f * h;
    position[i] += 3e-6f * position[i] * (1 + h * h);
}
]]

-- Each replaces one piece of the source.
local SPOILT = {
  sign = { "h < 0 ? 0.1f * h : h", "h" },
  scalars = { "gain * level + bias", "bias * level + gain" },
  sizes = { "c * rows + r", "c * cols + r" },
  tail = { "c >= cols", "c >= (cols & ~3)" },
  guard = { "r >= rows || c >= cols", "false" },
  lane = { "h / 3", "0" },
  marker = { "0.09f * h", "0" },
  update = { "3e-6f", "0" },
}
local RIGHT = {
  reciprocal = { "h / 3", "h * (1 / 3.0f)" },
  factored = { "+= 3e-6f * position[i] * (1 + h * h)", "*= 1 + (3e-6f + 3e-6f * h * h)" },
}

local APPLICATION = [[
local dev = require("hmem").device()
local rows, cols = 37, 43
local function floats(type, seed)
  return dev:array(type, rows * cols):random(seed)
end
local kernel = dev:program({ file = "relief.cl" }):kernel "relief"
local point, rain = dev:array("float4", rows * cols):fill(0), dev:array("float", rows * cols):fill(0)
kernel:bind(point, rain, floats("float", 1), floats("float", 2), rows, cols, 1.5, -0.25)
kernel:launch { global = { 48, 48 }, group = { 16, 16 } }
dev:finish()
]]

describe("a user's kernel", function()
  local directory, versions

  setup(function()
    directory, versions = support.directory(), {}
    support.write(directory .. "/relief.cl", SOURCE)
    local edits = lists.merged(SPOILT, RIGHT)
    for i, name in ipairs(lists.sorted_keys(edits)) do
      local first, last = assert(SOURCE:find(edits[name][1], 1, true))
      local code = SOURCE:sub(1, first - 1) .. edits[name][2] .. SOURCE:sub(last + 1)
      versions[i] = support.write(("%s/%s.cl"):format(directory, name), code)
    end
  end)

  local function assert_tells_versions_apart(script, ...)
    local results = support.results(script, "--samples", 1, "--warmup", 0, ...).results
    local function names(rows, keep)
      local found = {}
      for _, row in ipairs(lists.filter(rows, keep)) do
        found[row.params.source:match "(%w+)%.cl$"] = true
      end
      return lists.sorted_keys(found)
    end
    local failed = names(results.failed, function(row)
      return row.code == "wrong"
    end)
    local verified = names(results.benchmarks, function(row)
      return row.verified and not row.is_baseline
    end)
    assert.same({ lists.sorted_keys(SPOILT), lists.sorted_keys(RIGHT) }, { failed, verified })
  end

  it("is told from its spoilt versions by `hmem new` with no flags", function()
    if support.device().type ~= "cpu" then
      return pending "a stray write is kept off GPUs"
    end
    local made = support.hmem("new", directory .. "/relief.cl", table.unpack(versions))
    assert.equal(0, made.status, made.stdout .. made.stderr)
    assert_tells_versions_apart(directory .. "/relief.lua", "-a", "n=64")
  end)

  it("is told from its spoilt versions by a capture", function()
    if support.device().type ~= "cpu" then
      return pending "a stray write is kept off GPUs"
    end
    local application = support.write(directory .. "/application.lua", APPLICATION)
    local folder = directory .. "/capture"
    local command = support.command("capture", "-o", folder)
      .. " -- "
      .. support.command(application)
    local captured = support.shell(command)
    assert.equal(0, captured.status, captured.stderr)
    local sources = "source=" .. table.concat(versions, ",")
    assert_tells_versions_apart(folder .. "/relief.lua", "-a", sources)
  end)
end)
