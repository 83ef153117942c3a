local captures = require "tests.capture.support"
local hmem = require "hmem"
local spirv = require "hmem.program.spirv"
local support = require "tests.support"

local raises = support.raises

---Each instruction is an opcode and its operands. A string is a literal, and "%name" is an id.
local function assemble(instructions, order)
  local ids, count, words = {}, 0, {}
  for _, instruction in ipairs(instructions) do
    local start = #words + 1
    for i, operand in ipairs(instruction) do
      if type(operand) == "number" then
        words[#words + 1] = operand
      elseif operand:match "^%%" then
        count = count + (ids[operand] and 0 or 1)
        ids[operand] = ids[operand] or count
        words[#words + 1] = ids[operand]
      else
        for first = 1, #operand + 1, 4 do
          words[#words + 1] = string.unpack("<I4", operand .. "\0\0\0\0", first)
        end
      end
      words[start] = i == #instruction and words[start] | (#words - start + 1) << 16 or words[start]
    end
  end
  local format = (order or "=") .. ("I4"):rep(5 + #words)
  return string.pack(format, 0x07230203, 0x10000, 0, count + 1, 0, table.unpack(words))
end

-- typedef struct { char tag; float3 wind; uint extra[2]; } Params;
-- kernel void add(global uint *out, global const uint *in, uint n, Params p) {
--     *out = *in + n + p.extra[1];
-- }
-- stylua: ignore
local ADD = {
  { 17, 4 }, { 17, 6 }, { 17, 39 }, { 14, 2, 2 }, -- Addresses, Kernel, Int8; 64-bit OpenCL
  { 15, 6, "%add", "add" },
  { 5, "%out", "out" }, { 5, "%in", "in" }, { 5, "%p", "p" }, { 5, "%Params", "struct.Params" },
  { 6, "%Params", 0, "tag" }, { 6, "%Params", 2, "extra" },
  { 71, "%in", 38, 6 }, { 71, "%p", 38, 2 }, -- not written; by value
  { 19, "%void" }, { 21, "%int", 32, 0 }, { 21, "%char", 8, 0 }, { 22, "%float", 32 },
  { 23, "%float3", "%float", 3 }, { 43, "%int", "%1", 1 }, { 43, "%int", "%2", 2 },
  { 28, "%pair", "%int", "%2" }, { 30, "%Params", "%char", "%float3", "%pair" },
  { 32, "%global", 5, "%int" }, { 32, "%private", 7, "%int" }, { 32, "%Params*", 7, "%Params" },
  { 33, "%type", "%void", "%global", "%global", "%int", "%Params*" },
  { 54, "%void", "%add", 0, "%type" },
  { 55, "%global", "%out" }, { 55, "%global", "%in" }, { 55, "%int", "%n" }, { 55, "%Params*", "%p" },
  { 248, "%entry" },
  { 66, "%private", "%place", "%p", "%2", "%1" }, { 61, "%int", "%a", "%place" },
  { 61, "%int", "%b", "%in" },
  { 128, "%int", "%c", "%a", "%b" }, { 128, "%int", "%d", "%c", "%n" }, { 62, "%out", "%d" },
  { 253 }, { 56 },
}

describe("a SPIR-V module", function()
  local dev, module = support.device(), assemble(ADD)
  local takes_spirv = dev:supports "spirv"

  it("is repeatable unless it has a writable variable, printf or pipes", function()
    local function is_repeatable(...)
      local instructions = table.move(ADD, 1, #ADD, select("#", ...) + 1, { ... })
      return spirv.read(assemble(instructions), "a module").repeatable
    end
    local variable = { 59, "%global", "%state", 5 }
    assert.same({ true, true }, { is_repeatable(), is_repeatable({ 71, "%state", 22 }, variable) })
    for _, instruction in ipairs { variable, { 12, "%int", "%printed", "%set", 184 }, { 17, 17 } } do
      assert.is_false(is_repeatable(instruction))
    end
  end)

  it("gives its own signatures and layouts", function()
    local data = spirv.read(module, "add.spv")
    local described = {}
    for i, parameter in ipairs(data.signatures.add) do
      described[i] = { parameter.name, parameter.type, parameter.space, parameter.const }
    end
    assert.same({
      { "out", "int*", "global", false },
      { "in", "int*", "global", true },
      { "argument3", "int", "private", false },
      { "p", "Params", "private", false },
    }, described)
    assert.same({
      name = "Params",
      size = 48,
      fields = {
        { name = "tag", offset = 0, type = "char" },
        { name = "field2", offset = 16, type = "float3" },
        { name = "extra", offset = 32, type = { element = "int", count = 2 } },
      },
    }, data.layouts.Params)
  end)

  it("is captured from an application, and replayed", function()
    if not takes_spirv then
      return pending "the runtime does not take SPIR-V"
    end
    local application = support.file(
      "application.lua",
      [[
      local dev = require("hmem").device()
      local out, params = dev:array("int", 1):fill(0), { tag = 0, field2 = { 0, 0, 0 }, extra = { 0, 20 } }
      dev:program({ file = arg[1] }):kernel("add"):bind(out, dev:array("int", 1):fill(1), 4, params):launch { global = 1 }
      print(out:read()[1])]]
    )
    local run = captures.of(support.command(application, "--", support.file("add.spv", module)))
    assert.same({ "25\n", module }, { run.stdout, support.read(run.directory .. "/add.spv") })
    captures.assert_replays(run, "add")
  end)

  it("runs from a file in either byte order, with integers of either sign", function()
    if not takes_spirv then
      raises("does not take SPIR-V", function()
        dev:program { spirv = module }
      end)
      return pending "the runtime does not take SPIR-V"
    end
    for _, order in ipairs { "<", ">" } do
      local program = dev:program { file = support.file("add.spv", assemble(ADD, order)) }
      local out, params = dev:array("uint", 1), { tag = 0, field2 = { 0, 0, 0 }, extra = { 0, 20 } }
      program:kernel("add"):bind(out, dev:array("int", 1):fill(1), 4e9, params):launch { global = 1 }
      assert.same({ 4000000021 }, out:read())
      assert.is_nil(program:text())
      raises("an array of int, not one of 1 float", function()
        program:kernel("add"):set("out", dev:array("float", 1))
      end)
    end
  end)

  it("takes a script's names and types in place of its own", function()
    if not takes_spirv then
      return pending "the runtime does not take SPIR-V"
    end
    local add =
      { { type = "uint*" }, { type = "void*" }, { name = "n", type = "uint" }, { type = "bytes" } }
    local kernel = dev:program({ spirv = module, signatures = { add = add } }):kernel "add"
    local out, raw = dev:array("uint", 1), hmem.bytes(string.pack("=c36I4c8", "", 300, ""))
    kernel:bind(out, dev:array("uchar", 4):fill(0), 0, raw):set("n", 5):launch { global = 1 }
    assert.same({ 305 }, out:read())
  end)

  it("is refused with the cause before a driver sees it", function()
    local shader = assemble { { 17, 1 }, { 14, 0, 1 }, { 15, 5, "%main", "main" } }
    for cause, spec in pairs {
      ["truncated or damaged"] = { spirv = module:sub(1, -5) },
      ["a shader for Vulkan"] = { spirv = shader },
      ["it has no kernel"] = { spirv = module:sub(1, 20) },
      ["is not a SPIR-V module"] = { file = support.file("a.spv", "OpCapability Kernel") },
      ["takes no defines"] = { spirv = module, defines = { A = 1 } },
    } do
      raises(cause, function()
        dev:program(spec)
      end)
    end
  end)

  it("is read or refused in words, whichever word is changed", function()
    for position = 21, #module, 4 do
      for _, word in ipairs { 0, 3, 0x2001e, 0xffffffff } do
        local changed = module:sub(1, position - 1)
          .. string.pack("=I4", word)
          .. module:sub(position + 4)
        local ok, result = pcall(spirv.read, changed, "a.spv")
        assert.is_truthy(
          ok and result.signatures or result:find "cannot read a.spv as SPIR%-V: it "
        )
      end
    end
  end)
end)
