local hmem = require "hmem"
local support = require "tests.support"

local raises = support.raises

local SOURCE = [[
kernel void sample(global float4 *out, read_only image2d_t in, sampler_t sampler, float2 at) {
    *out = read_imagef(in, sampler, at);
}
kernel void paint(write_only image2d_t out) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(out, at, (float4)(at.x + 10 * at.y));
}
kernel void fetch(global float4 *out, image1d_buffer_t in) { *out = read_imagef(in, 5); }
kernel void plain(global float *out) {}
]]

describe("an image", function()
  local dev = support.device()
  if not dev.images then
    return pending "the device has no images"
  end

  local function kernel(name)
    return dev:program({ source = SOURCE }):kernel(name)
  end

  local function picture()
    return dev:image("float", { 2, 3 }):copy(dev:array("float", 6):write { 1, 2, 4, 8, 16, 32 })
  end

  local function sample(image, options, at)
    local out = dev:array("float4", 1)
    kernel("sample"):bind(out, image, hmem.sampler(options), at):launch { global = 1 }
    return out:read()[1]
  end

  it("describes itself", function()
    local image = dev:image("uchar4", { 3, 5 })
    assert.same({ 60, { 3, 5 }, "uchar4" }, { image.bytes, image.shape, image.type })
    assert.equal(dev, image.device)
  end)

  it("keeps its pixels in each rank, through buffers, accessors and host memory", function()
    for _, shape in ipairs { { 7 }, { 3, 5 }, { 2, 3, 5 } } do
      for _, kind in ipairs { "buffer", "accessor", "pinned", "host" } do
        for _, type in ipairs { "uchar4", "int4", "float4" } do
          local source = dev:array(type, shape, kind):random(1)
          local image = dev:image(type, shape):copy(source)
          assert.same(source:read(), dev:array(type, shape, kind):copy(image):read())
        end
      end
    end
  end)

  it("is read through each kind of sampler", function()
    local image = picture()
    assert.equal(32, sample(image, nil, { 2.5, 1.5 })[1])
    assert.equal(4, sample(image, { address = "clamp_to_edge" }, { 9, -9 })[1])
    assert.equal(0, sample(image, { address = "clamp" }, { 9, -9 })[1])
    assert.near(6.75, sample(image, { filter = "linear" }, { 1, 1 })[1], 1e-5)
    assert.equal(1, sample(image, { address = "repeat", normalized = true }, { 1.1, 0.2 })[1])
    local mirror = { address = "mirrored_repeat", normalized = true }
    assert.equal(4, sample(image, mirror, { 1.1, 0.2 })[1])
  end)

  it("shows normalised integers as reals", function()
    local bytes = dev:array("uchar4", 1):write { { 0, 51, 255, 255 } }
    local image = dev:image("uchar4", { 1, 1 }, { normalized = true }):copy(bytes)
    assert.near(0.2, sample(image, nil, { 0.5, 0.5 })[2], 1e-6)
  end)

  it("is written by a kernel on another queue, and outlives its closing while in use", function()
    local image, out = dev:image("float", { 2, 3 }), dev:array("float", 6)
    kernel("paint"):bind(image):launch { global = { 3, 2 }, queue = dev:queue() }
    local _, event = out:copy(image, {})
    image:close()
    event:wait()
    assert.same({ 0, 1, 2, 10, 11, 12 }, out:read())
  end)

  it("may have layers", function()
    local gather = dev
      :program({
        source = [[
        constant sampler_t nearest = CLK_NORMALIZED_COORDS_FALSE | CLK_FILTER_NEAREST | CLK_ADDRESS_NONE;
        kernel void gather(global float4 *out, image1d_array_t lines, image2d_array_t planes,
                           image3d_t volume) {
            *out = (float4)(read_imagef(lines, nearest, (int2)(3, 1)).x,
                            read_imagef(planes, nearest, (int4)(3, 1, 1, 0)).x,
                            read_imagef(volume, nearest, (int4)(0, 2, 1, 0)).x, 0);
        }]],
      })
      :kernel "gather"
    local numbers, values = dev:array("float4", 24, "host"), {}
    for i = 1, 24 do
      values[i] = { i - 1, 0, 0, 0 }
    end
    numbers:write(values)
    local lines = dev:image("float4", { 2, 12 }, { layered = true }):copy(numbers)
    local planes = dev:image("float4", { 2, 3, 4 }, { layered = true }):copy(numbers)
    local volume, out = dev:image("float4", { 2, 3, 4 }):copy(numbers), dev:array("float", 4)
    gather:bind(out, lines, planes, volume):launch { global = 1 }
    assert.same({ 15, 19, 20, 0 }, out:read())
    assert.same(values, dev:array("float4", 24):copy(planes):read())
    raises("must be a layered 2-D image, not a 3-D image", function()
      gather:set("planes", volume)
    end)
  end)

  it("may lie over a buffer, which it keeps alive", function()
    if os.getenv "LSAN_OPTIONS" then
      return pending "PoCL 3.1 leaks the context of such an image, even in a plain C program"
    end
    local numbers, out = dev:array("float4", 8), dev:array("float", 4)
    local flat = dev:image("float4", 8, { buffer = numbers })
    numbers:fill({ 1, 2, 3, 4 }):close()
    kernel("fetch"):bind(out, flat):launch { global = 1 }
    assert.same({ 1, 2, 3, 4 }, out:read())
  end)

  it("takes any of OpenCL's formats, by name or by number", function()
    local bytes = dev:array("uchar4", 1):write { { 0, 51, 255, 255 } }
    for _, format in ipairs {
      { order = "bgra", channel = "CL_UNORM_INT8" },
      { order = 0x10B6, channel = 0x10D2 },
    } do
      local image = dev:image(nil, { 1, 1 }, format):copy(bytes)
      assert.near(1, sample(image, nil, { 0.5, 0.5 })[1], 1e-6)
    end
    raises("has 4 bytes, and float4 16", function()
      dev:image("float4", { 1, 1 }, { order = "rgba", channel = "unorm_int8" })
    end)
  end)

  it("refuses pixels and shapes that no image has", function()
    for _, refused in ipairs {
      { "not float3", "float3", { 2, 2 } },
      { "not double", "double", { 2, 2 } },
      { "can be normalized, not float", "float", { 2, 2 }, { normalized = true } },
      { "none is empty", "float", { 0, 2 } },
      { "1 to 3 dimensions", "float", { 1, 1, 1, 1 } },
      { "1 to 3 dimensions", "float", {} },
      { "a layered image has 2 or 3", "float", 4, { layered = true } },
      { "choose from a, abgr", "float", 4, { order = "cmyk" } },
      { "array of 16 bytes", "float", 4, { buffer = dev:array("float", 3) } },
      { "the image is too large", "float", { 1, 1 << 24 } },
      { "did you mean normalized", "float", 1, { normalised = true } },
    } do
      raises(refused[1], function()
        dev:image(table.unpack(refused, 2))
      end)
    end
  end)

  it("is no array, and no array is an image", function()
    local image, array, sampler = picture(), dev:array("float", 6), hmem.sampler()
    local out, other = dev:array("float4", 1), hmem.device(nil, { private = true })
    local function bind(...)
      kernel("sample"):bind(out, ...)
    end
    for cause, misuse in pairs {
      ["must be an image"] = { bind, array, sampler, { 0, 0 } },
      ["must be a 2-D image, not a 1-D image"] = { bind, dev:image("float4", 4), sampler, { 0, 0 } },
      ["one of another device"] = { bind, other:image("float", { 1, 1 }), sampler, { 0, 0 } },
      ["must be hmem.sampler"] = { bind, image, 0, { 0, 0 } },
      ["must be an array"] = { kernel("plain").bind, kernel "plain", image },
      ["hmem.array, not"] = { array.read, image },
      ["type hmem.array"] = { image.copy, image, image },
      ["holds 6 float, and the array 5 float"] = { image.copy, image, dev:array("float", 5) },
      ["and the array 6 int"] = { array.copy, dev:array("int", 6), image },
      ["belongs to another device"] = { image.copy, image, other:array("float", 6) },
      ["needs coordinates from 0 to 1"] = { hmem.sampler, { address = "repeat" } },
      ["choose from nearest, linear"] = { hmem.sampler, { filter = "cubic" } },
    } do
      raises(cause, function()
        misuse[1](table.unpack(misuse, 2))
      end)
    end
    other:close()
  end)

  it("cannot be used once closed, or beside a mapped array", function()
    local image, array = picture(), dev:array("float", 6)
    local paint = kernel("paint"):bind(image)
    local view = array:map "w"
    raises("the array is mapped", function()
      image:copy(array)
    end)
    view:close()
    image:close()
    raises("is a closed image", function()
      paint:launch { global = { 3, 2 } }
    end)
    raises("the image is closed", function()
      array:copy(image)
    end)
  end)
end)
