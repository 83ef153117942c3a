-- Valid OpenCL C that a simple reading of the text gets wrong. Each program holds many cases, as
-- builds are slow.
local core = require "hmem.core"
local hmem = require "hmem"
local support = require "tests.support"

local raises = support.raises

---Calls `action` with a field of a table replaced.
local function with(owner, name, replacement, action)
  local real = owner[name]
  owner[name] = function(...)
    return replacement(real, ...)
  end
  local _ <close> = setmetatable({}, {
    __close = function()
      owner[name] = real
    end,
  })
  return action()
end

local function field_names(type)
  local names = {}
  for i, field in ipairs(type.fields) do
    names[i] = field.name .. ":" .. field.type
  end
  return table.concat(names, " ")
end

local PARAMETERS = [[
typedef float Row[4];
typedef global float *Floats;
typedef const Row Fixed;
typedef float quad __attribute__((ext_vector_type(4)));
typedef void Anything;
typedef size_t Size;
typedef Size size_t;
typedef enum { SLOW, FAST = 7 } Mode;
struct Opaque;
typedef const struct <% int x<:2:>; %> Unnamed;
typedef __typeof__(Unnamed) Same;
kernel void rows(global float a[][4], global Row *b, Floats c, global const float d[][2][3],
                 global unsigned char (*e)[2], local float f[][4], constant float g[3], global Fixed *h) {
    a[1][1] = b[1][2] + c[1] + d[1][1][2] + e[1][1] + g[2] + h[0][3];
}
kernel void dot(global quad *distance, global Anything *any, global struct Opaque *opaque,
                   global size_t *sizes, global bool *flags, Mode step, unsigned long int length,
                   signed char small, global struct { int x; } *nameless, global Unnamed *unnamed, global Same *same) {
    *distance = (quad)(step, length, small, *sizes + *flags + nameless->x);
}
]]

describe("a kernel's parameters", function()
  local dev = support.device()
  -- NVIDIA's compiler puts the type that __typeof__ gives in private memory, and so refuses it here.
  local source = dev.compute_capability and PARAMETERS:gsub("__typeof__(%b())", "Unnamed")
    or PARAMETERS
  local function program(options)
    return dev:program { source = source, options = "-w " .. (options or "") }
  end
  local function filled(type, value)
    return dev:array(type, 16):fill(value)
  end

  local function run_rows(kernel)
    local out, x = filled("float", 0), filled("float", 1)
    kernel:bind(out, x, x, x, filled("uchar", 2), hmem.scratch(64), x, x):launch { global = 1 }
    return out:read()[6]
  end

  it("may be arrays of rows, and typedefs of those or of pointers", function()
    local kernel = program():kernel "rows"
    assert.equal(7, run_rows(kernel))
    assert.same({ 16, 16, 4, 24 }, {
      kernel:type("a").size,
      kernel:type("b").size,
      kernel:type("c").size,
      kernel:type(4).size,
    })
    assert.equal("float[2][3]*", kernel:parameters()[4].type)
    raises("an array of float[4], not one of 16 int", function()
      kernel:set("a", filled("int", 0))
    end)
  end)

  it("may have any type, and the names of built-in functions", function()
    local kernel, out, raw = program():kernel "dot", filled("float", 0), filled("int", 1)
    local sizes = filled(kernel:type "sizes", 10)
    kernel
      :bind(out, raw, raw, sizes, filled("uchar", 1), 7, 0, -3, raw, false, false)
      :set("length", 5)
    kernel:launch { global = 1 }
    assert.same({ 7, 5, -3, 12 }, out:read(1, 4))
    assert.same({ "dot", "distance" }, { kernel.name, kernel:parameters()[1].name })
    assert.not_matches("_cl_", table.concat(program():kernels()))
    assert.equal("float4", kernel:type("distance").name)
    assert.equal("x:int[2]", field_names(kernel:type "unnamed"))
    assert.equal(kernel:type "unnamed", kernel:type "same")
    assert.is_nil(kernel:type "any")
    assert.matches("no layout for struct Opaque", select(2, kernel:type "opaque"))
  end)

  it("are read from the source where the driver gives no types", function()
    local expected = program():signatures()
    local function silent(real, ...)
      local parameters = real(...)
      for i in ipairs(parameters) do
        parameters[i] = { name = "", type = "", space = "private" }
      end
      return parameters
    end
    with(core, "reported_parameters", silent, function()
      local quiet = program "-w"
      assert.equal(7, run_rows(quiet:kernel "rows"))
      for name, parameters in pairs(quiet:signatures()) do
        assert.equal(#expected[name], #parameters)
        for i, read in ipairs(parameters) do
          local told = expected[name][i]
          assert.same(
            { told.name, told.kind, told.space, told.const },
            { read.name, read.kind, read.space, read.const }
          )
          assert.equal(program():kernel(name):type(i), (quiet:kernel(name):type(i)))
        end
      end
    end)
  end)

  it("may be typedefs of images and samplers", function()
    if not dev.images then
      return pending "the device has no images"
    end
    local aliased = dev:program {
      source = [[
        typedef image2d_t Picture;
        typedef sampler_t Reader;
        kernel void k(global float4 *out, Picture in, Reader how) {
            *out = read_imagef(in, how, (int2)0);
        }]],
    }
    if dev.platform == "Portable Computing Language" then
      return raises("PoCL misreads a parameter whose type is a typedef of image2d_t", function()
        aliased:kernel "k"
      end)
    end
    local kernel = aliased:kernel "k"
    local out, picture = dev:array("float", 4), dev:image("float4", { 2, 2 })
    kernel:bind(
      out,
      picture:copy(dev:array("float4", 4):fill(3)),
      hmem.sampler { address = "none" }
    )
    kernel:launch { global = 1 }
    assert.same({ 3, 3, 3, 3 }, out:read())
  end)
end)

local MACROS = [[
#define FIELDS F(float, gain) F(int, bias)
#define F(type, name) type name;
#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)
#define DECLARE(name) typedef struct { FIELDS } JOIN(name, eters);
DECLARE(Param)
#undef F
#define F(type, name) type JOIN(name, s)[WIDTH];
#define PAD char JOIN(pad, __LINE__); /* a comment
   that goes on */ \
   char after;
#if 0
Any text at all, such as this (isn't C {
#error never
#endif
struct __attribute__((aligned(16))) Outer {
    FIELDS
    PAD
    union { char low; int all; };
    struct { float length, step; } shape;
    char mark[')' - '('];
#ifdef __OPENCL_VERSION__
    global struct Outer *next;
#endif
} typedef Outer;
constant struct Tagged { short (a)[2], b; } table[] = { { { 1, 2 }, 3 } };
constant char message[] = "} ; ) typedef /* \" ";
int helper(int x) {
    _Pragma("unroll") for (int i = 0; i < 2; i++) x++;
    typedef long Parameters;
    return x;
}
#ifdef WIDTH
kernel void k(global Outer *outer,
#else
kernel void k(global int *outer,
#endif
              Parameters p, struct Tagged t) {
    outer->gains[1] = p.gain + p.bias + t.b + helper(0);
    outer->shape.length = sizeof(Outer);
    outer->all = 0x7fffff00;
}
#define gain !
#define float4 !
#define T !
#define long !
#define hmem_probe !
#define hmem_probe_answers !
#define hmem_probe_quote !
#define text !
]]

describe("a struct that macros produce", function()
  local dev = support.device()
  local function program()
    return dev:program { source = MACROS, options = "-D WIDTH=2 -w" }
  end

  it("has the fields that the compiler sees", function()
    local kernel = program():kernel "k"
    local outer = dev:array("Outer", 1):fill(0)
    assert.equal("gain:float bias:int", field_names(dev:array("Parameters", 1).element))
    assert.equal(
      "gains:float[2] biass:int[2] pad18:char after:char low:char all:int shape:shape mark:char[1] next:pointer",
      field_names(outer.element)
    )
    kernel:bind(outer, { gain = 1, bias = 2 }, { a = { 0, 0 }, b = 4 }):launch { global = 1 }
    local result = outer:read()[1]
    assert.same({ 9, outer.element.size }, { result.gains[2], result.shape.length })
  end)

  it("is filled and compared in every byte of its fields, around a union too", function()
    program()
    local ones, other = dev:array("Outer", 1):fill(1), dev:array("Outer", 1):fill(1)
    assert.same({ 1, 1 }, { ones:read()[1].all, ones:read()[1].shape.step })
    do
      local view <close> = other:map()
      view[1].all = 0x10001
    end
    assert.is_false((other:matches(ones)))
  end)

  it("expands a text as the compiler would", function()
    assert.equal('ab 2 "(,"', program():expand 'JOIN(a, b) WIDTH "(,"')
  end)
end)

describe("a header of many structs", function()
  local dev = support.device()
  local lines = { "#define REAL float" }
  for i = 1, 1000 do
    lines[#lines + 1] = ("typedef struct { REAL x; int y[%d]; } Type%d;"):format(i, i)
  end
  lines[#lines + 1] = "kernel void k(global Type7 *a, global Type999 *b) {}"
  local source = table.concat(lines, "\n")

  it("costs two probes, which ask only about the types that are used", function()
    local program, builds = dev:program { source = source }, {}
    local kernel = with(core, "build_program", function(real, device, code, ...)
      builds[#builds + 1] = code
      return real(device, code, ...)
    end, function()
      return program:kernel "k"
    end)
    assert.same({ 32, 4000 }, { kernel:type(1).size, kernel:type(2).size })
    assert.equal(2, #builds)
    assert.is_true(#builds[2] < #source + 10000)
  end)

  it("is expanded in parts where it outgrows the constant memory", function()
    local program, refused = dev:program { source = source .. " // again" }, 0
    local kernel = with(core, "build_program", function(real, device, code, ...)
      if code:find "_text%[%]" and #code > 40000 then
        refused = refused + 1
        return nil, "too much constant data"
      end
      return real(device, code, ...)
    end, function()
      return program:kernel "k"
    end)
    assert.same({ 1, 32, 4000 }, { refused, kernel:type(1).size, kernel:type(2).size })
  end)
end)

describe("an include", function()
  local dev = support.device()
  local function result(directory, code, options)
    local file = support.write(directory .. "/k.cl", code)
    local out = dev:array("int", 1)
    dev:program({ file = file, options = options }):kernel("k"):bind(out):launch { global = 1 }
    return out:read()[1]
  end

  it("may be named by a macro, include itself, and be asked after", function()
    local directory = support.directory()
    support.write(directory .. "/first.h", "#define NEXT <self.h>\n#define ADD(x) x + 100\n")
    support.write(
      directory .. "/self.h",
      '#ifndef AGAIN\n#define AGAIN\nconstant int outer = 1;\n#include "self.h"\n#else\nconstant int inner = 20;\n#endif\n'
    )
    support.write(directory .. "/a.h", '#ifndef A\n#define A 3000\n#include "b.h"\n#endif\n')
    support.write(directory .. "/b.h", '#pragma once\n#include "a.h"\n#include "b.h"\n')
    local code = [[
      #define QUOTE(x) #x
      #ifdef NEVER
      #include NEVER
      #endif
      #include QUOTE(first.h) /* more
      */
      #if ADD(1) > 100 && __has_include("a.h") && !__has_include("absent.h")
      #include NEXT
      #endif
      #include \
        "a.h"
      kernel void k(global int *out) { *out = ADD(outer) + inner + A + __LINE__ * 10000; }]]
    assert.equal(123121, result(directory, code))
    support.write(directory .. "/first.h", "#define NEXT <self.h>\n#define ADD(x) x + 200\n")
    assert.equal(123221, result(directory, code))
  end)

  it("in angle brackets is looked for in the given directories first", function()
    local directory, headers = support.directory(), support.directory()
    support.write(directory .. "/v.h", "+ 1\n")
    support.write(headers .. "/v.h", "+ 20\n")
    local code = 'kernel void k(global int *out) { *out = 0\n#include "v.h"\n#include <v.h>\n; }'
    assert.equal(21, result(directory, code, ('-I "%s"'):format(headers)))
  end)

  it("is found through -I, with its types", function()
    local directory = support.directory()
    support.write(directory .. "/pair.h", "typedef struct { int a, b; } Pair;")
    local source = '#include "pair.h"\nkernel void k(Pair p) {}'
    local kernel =
      dev:program({ source = source, options = ('-I "%s"'):format(directory) }):kernel "k"
    assert.equal("a:int b:int", field_names(kernel:type "p"))
  end)

  it(
    "is put in a bounded number of times, however often guarded headers name each other",
    function()
      local directory = support.directory()
      for i = 1, 40 do
        local both = i < 40 and ('#include "%d.h"\n'):format(i + 1):rep(2) or ""
        local header = ("#ifndef H%d\n#define H%d %d\n%s/*%s*/\n#endif\n"):format(
          i,
          i,
          i,
          both,
          (" "):rep(9000)
        )
        support.write(("%s/%d.h"):format(directory, i), header)
      end
      assert.equal(
        40,
        result(directory, '#include "1.h"\nkernel void k(global int *out) { *out = H40; }')
      )
    end
  )
end)
