local hmem = require "hmem"
local json = require "hmem.base.json"
local support = require "tests.support"

local raises = support.raises

local SOURCE = [[
typedef struct { float gain; int bias[2]; } Params;
kernel void apply(global float *out, global const float *mask, constant float *table, Params p) {
    out[get_global_id(0)] = (mask ? *mask : -1) + (table ? *table : -10) + p.gain * p.bias[1];
}
]]

describe("a kernel's signature", function()
  local dev = support.device()
  local params = { gain = 0, bias = { 0, 0 } }
  local function apply(spec)
    spec.source = SOURCE
    return dev:program(spec):kernel "apply"
  end
  local function result(kernel, ...)
    local out = dev:array("float", 1)
    kernel:bind(out, ...):launch { global = 1 }
    return out:read()[1]
  end

  it("takes false for NULL, before and after an array of each kind", function()
    local kernel = apply {}
    support.each_kind(function(kind)
      assert.equal(-11, result(kernel, false, false, params))
      assert.equal(-8, result(kernel, dev:array("float", 1, kind):fill(2), false, params))
    end)
    for _, wrong in ipairs { true, 0 } do
      raises("must be an array", function()
        kernel:set("mask", wrong)
      end)
    end
  end)

  it("takes the bytes of a value, if they have its size", function()
    local kernel = apply {}
    assert.equal(10, result(kernel, false, false, hmem.bytes(string.pack("=fii", 3, 0, 7))))
    raises("must be 12 bytes, not 8", function()
      kernel:set("p", hmem.bytes "12345678")
    end)
    raises("must be an array", function()
      kernel:set("mask", hmem.bytes "12345678")
    end)
  end)

  it("is data that survives JSON, and that a script may supply", function()
    local signatures = json.decode(json.encode(dev:program({ source = SOURCE }):signatures()))
    assert.same(
      { name = "mask", type = "float*", kind = "array", space = "global", const = true },
      signatures.apply[2]
    )
    signatures.apply[4] = { name = "knobs", type = "Knobs" }
    local fields =
      { { name = "a", offset = 0, type = "float" }, { name = "b", offset = 8, type = "int" } }
    local kernel =
      apply { signatures = signatures, types = { Knobs = { size = 12, fields = fields } } }
    assert.equal(10, result(kernel, false, false, { a = 3, b = 7 }))
    assert.equal(12, dev:array("Knobs", 1).bytes)
    assert.equal("p", apply({}):parameters()[4].name)
  end)

  it("is refused where it does not describe the kernel", function()
    local any = { type = "void*" }
    local looped = { size = 4, fields = { { name = "a", offset = 0, type = "A" } } }
    for cause, spec in pairs {
      ["has 1 parameters, and the kernel 4"] = { signatures = { apply = { any } } },
      ["where its signature says private ulong"] = {
        signatures = { apply = { { type = "ulong" } } },
      },
      ['has no kernel "aply"'] = { signatures = { aply = {} } },
      ["`type` of parameter 1 of apply"] = { signatures = { apply = { {} } } },
      ['cannot be "shared"'] = { signatures = { apply = { { type = "int*", space = "shared" } } } },
      ["holds itself"] = { types = { A = looped } },
      ['the layout of "B" is not known'] = { types = { A = "B[2]" } },
      ["a field's offset"] = {
        types = { A = { size = 4, fields = { { name = "a", offset = 2, type = "int" } } } },
      },
    } do
      raises(cause, function()
        apply(spec)
      end)
    end
  end)

  it("allows uneven work-groups only where the device and the program do", function()
    local function launch(kernel)
      local out = dev:array("float", 8):fill(0)
      kernel:bind(out, false, false, params):launch { global = 7, group = 4 }
      return out:read()
    end
    local function refused(kernel)
      raises("7 is no multiple of the work-group size 4", function()
        launch(kernel)
      end)
    end
    refused(apply {})
    local modern = dev.opencl >= 300 and apply { options = "-cl-std=CL3.0" }
    if not modern or not modern.uneven_groups then
      return pending "the device has no uneven work-groups"
    end
    assert.same({ -11, -11, -11, -11, -11, -11, -11, 0 }, launch(modern))
    refused(apply { options = "-cl-std=CL3.0 -cl-uniform-work-group-size" })
  end)
end)
