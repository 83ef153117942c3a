/* Reads, writes or copies a working set of `slices` slices, each of `span` vectors.
 *
 *     | slice 0 | slice 1 | slice 2 | slice 3 |      group g works in slice g % slices
 *       0123 0123 0123 ...                           its work-items take turns, `steps` times,
 *                                                    and wrap around at the slice's end
 *
 * So a launch moves the same number of bytes whatever the working set. Both counts are powers of
 * two that arrive at run time: the compiler cannot see that an address comes round again. */
#include "spaces.h"

/* Words in a vector: 1, 2, 4, 8 or 16. */
#ifndef WIDTH
#define WIDTH 4
#endif

/* 1 promises that the source is `const restrict`: loads may then pass stores, and NVIDIA sends
 * them through its read-only path. */
#ifndef RESTRICT
#define RESTRICT 0
#endif

/* 1 loads past the L1 cache. OpenCL C has no word for that, so it is NVIDIA's PTX. */
#ifndef BYPASS
#define BYPASS 0
#endif

/* Parts of a slice that are walked side by side. A CPU's prefetcher keeps more lines in flight
 * for several streams than for one. */
#ifndef STREAMS
#define STREAMS 1
#endif

#define PASTE(a, b) a##b
#define VECTOR_OF(width) PASTE(uint, width)
typedef uint uint1;
typedef VECTOR_OF(WIDTH) Vector;

typedef union {
    Vector vector;
    uint words[WIDTH];
} Lanes;

#if RESTRICT
#define SOURCE global const Vector *restrict
#else
#define SOURCE global Vector *
#endif

#if BYPASS
Vector load(global const Vector *address) {
    Lanes lanes;
    uint *w = lanes.words;
#if WIDTH == 1
    asm("ld.global.cg.u32 %0, [%1];" : "=r"(w[0]) : "l"(address));
#elif WIDTH == 2
    asm("ld.global.cg.v2.u32 {%0, %1}, [%2];" : "=r"(w[0]), "=r"(w[1]) : "l"(address));
#else
#pragma unroll
    for (int i = 0; i < WIDTH; i += 4)
        asm("ld.global.cg.v4.u32 {%0, %1, %2, %3}, [%4];"
            : "=r"(w[i]), "=r"(w[i + 1]), "=r"(w[i + 2]), "=r"(w[i + 3])
            : "l"((global const uint *)address + i));
#endif
    return lanes.vector;
}
#else
#define load(address) (*(address))
#endif

uint place(uint step, uint span, uint slices) {
    uint slice = get_group_id(0) & (slices - 1);
    uint along = step / STREAMS * get_local_size(0) + get_local_id(0);
    return slice * span + ((step % STREAMS * (span / STREAMS) + along) & (span - 1));
}

kernel void bandwidth_read(global uint *out, SOURCE in, uint span, uint slices, uint steps) {
    Lanes sum = {0};
#pragma unroll 8
    for (uint step = 0; step < steps; step++)
        sum.vector += load(in + place(step, span, slices));
    uint total = 0;
    for (int lane = 0; lane < WIDTH; lane++)
        total += sum.words[lane];
    out[get_global_id(0)] = total;
}

kernel void bandwidth_write(global Vector *out, SOURCE unused, uint span, uint slices, uint steps) {
    Lanes first;
    for (uint lane = 0; lane < WIDTH; lane++)
        first.words[lane] = PATTERN(lane);
#pragma unroll 8
    for (uint step = 0; step < steps; step++) {
        uint i = place(step, span, slices);
        out[i] = first.vector + PATTERN(i * WIDTH);
    }
}

kernel void bandwidth_copy(global Vector *out, SOURCE in, uint span, uint slices, uint steps) {
#pragma unroll 8
    for (uint step = 0; step < steps; step++) {
        uint i = place(step, span, slices);
        out[i] = load(in + i);
    }
}
