// The element type of every GEMM kernel, and helpers that they share.

#ifndef REAL
#define REAL float // or double
#endif

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

// Without AVX-512, PoCL would print a warning for each wide vector that an inlined function takes.
#ifdef __x86_64__
#pragma clang diagnostic ignored "-Wpsabi"
#endif

#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define LOWEST_BIT(a) ((a) & -(a))

// Arrays stay in registers only if every index is a constant, so their loops must unroll.
#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
#define INLINE static inline __attribute__((always_inline))

// Not a typedef: hmem would ask the compiler for its layout, at the cost of another build.
#define real REAL
typedef JOIN(REAL, 4) real4;
