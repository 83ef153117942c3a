-- Sources as people write them. Each must build with every rewrite, and give the original's result.
-- .ci/checks/optimize runs this.
local Candidates = require "hmem.optimize.candidates"
local diff = require "hmem.optimize.diff"
local rewrites = require "hmem.optimize.rewrites"
local scenarios = require "tests.optimize.support"

local CHOICES = {
  no_alias = true,
  constants = "integers",
  group = { 48 },
  unroll = { turns = 8 },
  coarsen = { dimension = 1, items = 2 },
}

-- HEAD stands for the kernel's usual first line, and SUM for a usual body.
local HEAD = "kernel void k(global int *y, global const int *x, int n)"
local SUM = "int i = get_global_id(0);\nfor (int j = 0; j < n; j++) y[i] += x[j] * i;"

local SOURCES = {
  ["a table in the kernel"] = "HEAD {\n__constant int t[2] = {3, 5};\nSUM y[i] *= t[i & 1]; }",
  ["a sampler in the kernel"] = "HEAD {\n__constant sampler_t s = CLK_FILTER_NEAREST | CLK_ADDRESS_NONE | CLK_NORMALIZED_COORDS_FALSE;\nSUM }",
  ["prototypes"] = "HEAD;\nint own();\nHEAD { SUM y[i] += own(); }\nint own() { return get_global_id(0); }",
  ["attributes"] = "__attribute__((vec_type_hint(int))) HEAD __attribute__((work_group_size_hint(64, 1, 1))) { SUM }",
  ["a loop with an attribute"] = "HEAD { SUM\n__attribute__((opencl_unroll_hint(2))) for (int j = 0; j < n; j++) y[i] ^= j; }",
  ["loops after else, case and a pragma"] = [[HEAD { SUM
    if (n < 0) return; else for (int j = 0; j < n; j++) y[i]++;
    switch (n) { case 7: for (int j = 0; j < n; j++) y[i] *= 3; }
    _Pragma("unroll 2") for (int j = 0; j < n; j++) y[i] ^= j;
    #pragma nounroll
    for (int j = 0; j < n; j++) y[i] -= j; }]],
  ["a pragma between other kernels"] = [[kernel void a(global int *y) { y[0] = 1; }
    #pragma pack(1)
    kernel void b(global int *y) { y[0] = 2; }
    _Pragma("OPENCL FP_CONTRACT OFF") kernel void c(global int *y) { y[0] = 3; }
    struct Packed { char c; int i; };
    HEAD { SUM y[i] += sizeof(struct Packed); }]],
  ["overloads, and names of built-ins"] = [[
    __attribute__((overloadable)) int at(int d) { return get_global_id(d); }
    __attribute__((overloadable)) int at(uint2 d) { return d.x; }
    static inline int wide(int step) { return get_global_size(0) * step; }
    HEAD { SUM int length = at(0) + at((uint2)(1)); y[i] += wide(length); }]],
  ["a modified parameter"] = "HEAD { SUM int *p = &n; *p += i; { int n = 2; y[i] *= n; } y[i] += n; }",
  ["a parameter whose type is an array"] = "typedef int Row[4096];\nkernel void k(global Row y, global const Row x, int n) { SUM }",
  ["a function that calls another kernel"] = "kernel void a(global int *y) { y[0] = 1; }\nvoid unused(global int *y) { a(y); }\nHEAD { SUM }",
  ["macros in the options"] = {
    "HEAD { SUM y[i] += size + id; }",
    "-Dsize=3 -D id=4 -Doffset=5 -Werror",
  },
  ["a loop that cannot be unrolled"] = {
    "HEAD { SUM for (int j = 0; j < x[j]; j++) { if (j & 1) goto in; y[i]++; again: y[i] += 2; in: if (y[i] % 3 == 0) goto again; } }",
    "-Werror",
  },
  ["OpenCL C 3.0"] = {
    "int own(void) { return get_global_linear_id(); }\nHEAD { SUM y[i] += own(); }",
    "-cl-std=CL3.0",
  },
}

describe("every rewrite builds, and keeps the result of a source with", function()
  for name, source in pairs(SOURCES) do
    it(name, function()
      local code = (source[1] or source):gsub("HEAD", HEAD):gsub("SUM", SUM)
      local how = { options = source[2], varying = { sizes = true } }
      scenarios.with_subject(code, how, function(subject, instance)
        local choices = {}
        for _, rewrite in ipairs((rewrites.for_subject(subject))) do
          choices[rewrite.id] = CHOICES[rewrite.id]
        end
        assert.same(CHOICES, choices)
        local candidates = Candidates.new(subject, instance, instance.launches[1])
        assert.equal("identical", candidates:check(candidates:get(choices)))
        subject.device:program { source = diff.source(subject, choices), options = how.options }
      end)
    end)
  end
end)
