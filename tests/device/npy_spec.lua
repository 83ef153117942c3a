local hmem = require "hmem"
local support = require "tests.support"
local zip = require "tests.device.zip"

local raises = support.raises

local function npy(dtype, shape, data, order, version)
  local header = ("{'descr': %s, 'fortran_order': %s, 'shape': %s, }\n"):format(
    dtype:match "^%[" and dtype or "'" .. dtype .. "'",
    order or "False",
    shape
  )
  return support.file(
    "a.npy",
    "\x93NUMPY"
      .. string.char(version or 1, 0)
      .. string.pack(version and "<s4" or "<s2", header)
      .. data
  )
end

describe("an array file", function()
  local dev = support.device()

  it("loads every integer and float dtype, in either byte order", function()
    local cases = {
      i1 = { "i1", "char", -128 },
      u1 = { "I1", "uchar", 255 },
      i2 = { "i2", "short", -300 },
      u2 = { "I2", "ushort", 65535 },
      i4 = { "i4", "int", -70000 },
      u4 = { "I4", "uint", 4294967295 },
      i8 = { "i8", "long", math.mininteger + 1 },
      u8 = { "I8", "ulong", (1 << 62) + 1 },
      f4 = { "f", "float", 0.15625 },
      f8 = { "d", "double", 0.1 },
    }
    for code, case in pairs(cases) do
      for _, endian in ipairs { "<", ">" } do
        local array = dev:load(
          npy(endian .. code, "(2,)", string.pack(endian .. case[1] .. case[1], case[3], 1))
        )
        assert.same({ case[2], { case[3], 1 } }, { array.type, array:read() })
      end
    end
    assert.same({ 1.5, -2 ^ -24 }, dev:load(npy(">f2", "(2,)", "\x3e\x00\x80\x01")):read())
    assert.same({ 0, 1, 1 }, dev:load(npy("|b1", "(3,)", "\0\1\2")):read())
  end)

  it("loads column-major data, later versions, and empty and scalar shapes", function()
    support.each_kind(function(kind)
      local array =
        dev:load(npy("|u1", "(2, 3, 2)", "\1\7\3\9\5\11\2\8\4\10\6\12", "True", 3), kind)
      assert.same(
        { { 2, 3, 2 }, kind, { 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12 } },
        { array.shape, array.memory, array:read() }
      )
    end)
    assert.same(
      { {}, { 7 } },
      { dev:load(npy("|u1", "()", "\7")).shape, dev:load(npy("|u1", "()", "\7")):read() }
    )
    assert.same({ 0, 3 }, dev:load(npy("<f4", "(0, 3)", "")).shape)
    assert.same(
      { type = "uchar", dtype = "|u1", shape = { 1, 2 } },
      hmem.inspect(npy("|u1", "(1L, 2L)", "ab"))
    )
  end)

  it("converts to a stated type, unless a value does not fit", function()
    local path = npy("<i2", "(2,)", string.pack("<i2i2", -1, 300))
    assert.same({ -1.0, 300.0 }, dev:load(path, { type = "float" }):read())
    raises("it holds -1, which is no uint", function()
      dev:load(path, "buffer", { type = "uint" })
    end)
  end)

  it("loads raw bytes, given their type", function()
    local path = support.file("a.bin", string.pack("=i4i4i4i4", 1, 2, 3, 4))
    assert.same({ { 1, 2 }, { 3, 4 } }, dev:load(path, { type = "int2" }):read())
    assert.same({ 2, 2 }, dev:load(path, { type = "int", shape = { 2, 2 } }).shape)
    raises("give its type", function()
      dev:load(path)
    end)
    raises("16 bytes are not the 12", function()
      dev:load(path, { type = "int", shape = 3 })
    end)
  end)

  it("is saved as NumPy writes it, with a vector's lanes as the last axis", function()
    local path = support.directory() .. "/out.npy"
    dev:array("short3", 2):write({ { 1, 2, 3 }, { 4, 5, 6 } }):save(path)
    local header = "{'descr': '<i2', 'fortran_order': False, 'shape': (2, 3), }"
    assert.equal(
      "\x93NUMPY\1\0\118\0"
        .. header
        .. (" "):rep(117 - #header)
        .. "\n"
        .. string.pack("<i2i2i2i2i2i2", 1, 2, 3, 4, 5, 6),
      support.read(path)
    )
    local large = dev:array("float", { 1100, 1000 }):random(1):save(path)
    assert.is_true(dev:load(path):matches(large, { tolerance = 0 }))
  end)

  it("loads a last axis as the lanes of vectors, in either order", function()
    local columns = npy("|u1", "(2, 3)", "\1\4\2\5\3\6", "True")
    assert.same({ { 1, 2, 3 }, { 4, 5, 6 } }, dev:load(columns, { type = "int3" }):read())
    local grid = require("hmem.core").list_type(dev:array("int3", 0).element, 2)
    local saved = support.directory() .. "/grid.npy"
    dev:load(columns, { type = grid }):save(saved)
    assert.same(
      { { 2, 3 }, { 1, 2, 3, 4, 5, 6 } },
      { dev:load(saved).shape, dev:load(saved):read() }
    )
    support.each_kind(function(kind)
      local pairs = dev:load(npy("|u1", "(2, 2)", "\1\3\2\4", "True"), kind, "float2")
      assert.same({ { 2 }, { { 1, 2 }, { 3, 4 } } }, { pairs.shape, pairs:read() })
    end)
    raises("(2, 3), which does not end in 4", function()
      dev:load(columns, { type = "float4" })
    end)
  end)

  it("holds complex numbers as float2 and double2", function()
    local path = npy(">c16", "(2, 2)", string.pack(">dddddddd", 1, -1, 3, -3, 2, -2, 4, -4), "True")
    local values = { { 1, -1 }, { 2, -2 }, { 3, -3 }, { 4, -4 } }
    local loaded, saved = dev:load(path), support.directory() .. "/out.npy"
    assert.same({ "double2", { 2, 2 }, values }, { loaded.type, loaded.shape, loaded:read() })
    dev:load(path, { type = "float2" }):save(saved)
    assert.same({ type = "float2", dtype = "<c8", shape = { 2, 2 } }, hmem.inspect(saved))
    assert.same(values, dev:load(saved):read())
    dev:array("float2", 4):write(values):save(saved)
    assert.same({ type = "float", dtype = "<f4", shape = { 4, 2 } }, hmem.inspect(saved))
    dev:array("double2", 4):write(values):save(saved, { complex = true })
    assert.equal("<c16", hmem.inspect(saved).dtype)
    raises("it has a complex number for float, which is one number", function()
      dev:load(path, { type = "float" })
    end)
  end)

  describe("of structs", function()
    local function particle_type()
      local source = [[
        typedef struct Particle {
            char flag; float3 position; global struct Particle *next;
            union { short low; int id; }; struct { uchar on; } parts[2]; int3 cells[2];
        } Particle;]]
      return dev:program({ source = source }):type "Particle"
    end

    it("keeps the file's layout, unless a type is given, which is filled by name", function()
      local descr = "[('cells', '|u1', (2, 3)), (('title', 'id'), '>i2'), ('unused', '|S2'), ('', '|V1'), "
        .. "('position', [('x', '<f8'), ('y', '<f8'), ('z', '<f8'), ('padding0', '<f8')]), "
        .. "('parts', [('on', '|b1')], (2,)), ('flag', '<i4')]"
      local record = "\1\2\3\4\5\6\1\2hi?" .. string.pack("<ddddBBi4", 1, 2, 3, 0, 9, 0, -7)
      local path = npy(descr, "(3000,)", record:rep(3000))
      local own = dev:load(path)
      assert.same(
        { #record, 258, 2 },
        { own.element.size, own:read()[3000].id, own:read()[1].position.y }
      )
      assert.same({
        flag = -7,
        position = { 1, 2, 3 },
        next = false,
        low = 258,
        id = 258,
        parts = { { on = 1 }, { on = 0 } },
        cells = { { 1, 2, 3 }, { 4, 5, 6 } },
      }, dev:load(path, { type = particle_type() }):read()[3000])
      for cause, other in pairs {
        ["it has no field for Particle.position"] = "[('flag', '<i8')]",
        ["it has 7 values for Particle.position, which is 3"] = "[('flag', '|i1'), ('position', '|i1', (7,))]",
      } do
        raises(cause, function()
          dev:load(npy(other, "(1,)", "12345678"), { type = particle_type() })
        end)
      end
    end)

    it("is filled in order from the last axes of a file of numbers", function()
      local source = "typedef struct { char on; float3 speed; double rest[2]; } Cell;"
      local cell = dev:program({ source = source }):type "Cell"
      local rows = npy("|u1", "(1, 2, 6)", "\1\2\3\4\5\6\7\8\9\10\11\12")
      local columns = npy("|u1", "(1, 2, 6)", "\1\7\2\8\3\9\4\10\5\11\6\12", "True")
      for _, path in ipairs { rows, columns } do
        local cells = dev:load(path, { type = cell })
        assert.same({ 1, 2 }, cells.shape)
        assert.same({ on = 7, speed = { 8, 9, 10 }, rest = { 11, 12 } }, cells:read()[2])
      end
      raises("(3, 4), which does not end in the 6 numbers of one", function()
        dev:load(npy("|u1", "(3, 4)", ("\0"):rep(12)), { type = cell })
      end)
    end)

    it("keeps the escapes in its fields' names", function()
      local descr = [=[[('a\tb\n', '|u1'), ("it's\\", '|u1'), ('\xa0\u200b\U000e0001', '|u1')]]=]
      local saved = support.directory() .. "/out.npy"
      dev:load(npy(descr, "(1,)", "\1\2\3")):save(saved)
      assert.same(
        { { ["a\tb\n"] = 1, ["it's\\"] = 2, ["\u{a0}\u{200b}\u{e0001}"] = 3 } },
        dev:load(saved):read()
      )
    end)

    it("is saved with its fields and padding, and loads again", function()
      local path = support.directory() .. "/out.npy"
      local particles = dev:array(particle_type(), { 2, 3 }):random(1):save(path)
      assert.matches(
        "[('flag', '|i1'), ('', '|V15'), ('position', '<f4', (3,)), ('', '|V12'), ('id', '<i4'), "
          .. "('parts', [('on', '|u1')], (2,)), ('', '|V2'), ('cells', '<i4', (2, 4))]",
        support.read(path),
        1,
        true
      )
      local again = dev:load(path, { type = particle_type() })
      assert.same({ { 2, 3 }, particles:read() }, { again.shape, again:read() })
    end)
  end)

  it("may be one array of an .npz archive, compressed or not", function()
    local function archive(compress, spoil_checksum)
      local members = {}
      for i, name in ipairs { "x", "y" } do
        members[i] = support.file(name .. ".npy", support.read(npy("|u1", "(2,)", name .. "\7")))
      end
      local options = { compress = compress, spoil_checksum = spoil_checksum }
      return zip(support.directory() .. "/it's.npz", members, options)
    end
    for _, is_compressed in ipairs { false, true } do
      local path = archive(is_compressed)
      assert.same({ ("y"):byte(), 7 }, dev:load(path .. ":y"):read())
      assert.same({ 2 }, hmem.inspect(path .. ":x").shape)
    end
    for cause, path in pairs {
      ["it holds 2 arrays; name one after a colon"] = archive(false),
      ['has no array "z"'] = archive(false) .. ":z",
      ["its compressed data is damaged"] = archive(true, true) .. ":x",
    } do
      raises(cause, function()
        dev:load(path)
      end)
    end
  end)

  it("is refused with the cause", function()
    local function refused(cause, path)
      raises(cause, function()
        dev:load(path)
      end)
    end
    refused("its dtype is <c32", npy("<c32", "(1,)", ("\0"):rep(32)))
    refused("its dtype is <f16", npy("<f16", "(1,)", ("\0"):rep(16)))
    refused("its dtype holds <U1", npy("[('a', '<U1')]", "(1,)", "1234"))
    refused("its dtype holds |O", npy("[('a', '|O')]", "(1,)", "12345678"))
    refused("larger than 1 GiB", npy("[('a', '<f4', (65536, 65536))]", "(0,)", ""))
    refused(
      "nested too deeply",
      npy(("[('a', "):rep(40) .. "'<f4'" .. (")]"):rep(40), "(1,)", "1234")
    )
    refused(
      "truncated: its shape needs 8 bytes of data, and it has 7",
      npy("<f4", "(2,)", "1234567")
    )
    refused("truncated", npy("<f8", "(1000000, 1000000)", ""))
    refused("too large", npy("<f8", "(4294967296, 4294967296)", ""))
    refused("malformed shape", npy("<f4", "(-1,)", ""))
    refused("truncated in its header", support.file("a.npy", "\x93NUMPY\1\0\118\0{'descr'"))
    refused("not a .npy file", support.file("A.NPY", ""))
    refused("archive", support.file("a.npz", "PK\3\4"))
    refused("No such file", "missing.npy")
    refused("not a regular file", support.directory())
  end)
end)
