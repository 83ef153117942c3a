// Scales, splits and packs A and B for tensor.cl, in the layout that split.h describes.
//
// A work-group takes LINES whole lines, and an item takes runs of 8 terms from one of them. The
// lines are read forwards to find their largest magnitudes, and then split backwards, starting
// with the BATCH runs that are still in registers and going on with those still in the cache.

#include "product.h"

#include "split.h"

#ifndef GROUP
#define GROUP 512 // items in a work-group
#endif
#ifndef LINES
#define LINES 8 // lines for a work-group; 8, 16 or 32
#endif
#ifndef BATCH
#define BATCH 4 // runs that an item fetches at once
#endif

#define INFINITY_BITS 0x7f800000u
#define MIN_EXPONENT (-126) // keeps the scale finite

typedef struct {
    uint largest, large, lossy;
} Tally;

// Terms 8 × run and on, of a line of `length` terms that lie `stride` apart.
INLINE float8 read_run(global const float *line, bool along_terms, size_t stride, uint length,
                       uint run) {
    global const float *from = line + 8 * stride * run;
    const int left = (int)(length - 8 * run);
    if (VECTOR == 4 && along_terms)
        return (float8)(left > 0 ? ((global const float4 *)from)[0] : (float4)0,
                        left > 4 ? ((global const float4 *)from)[1] : (float4)0);
    float terms[8];
    UNROLLED(i, 8) {
        terms[i] = i < left ? *from : 0;
        from += stride;
    }
    return (float8)(terms[0], terms[1], terms[2], terms[3], terms[4], terms[5], terms[6], terms[7]);
}

// As integers, magnitudes keep their order, and Inf and NaN come last.
INLINE uint largest_bits(float8 terms) {
    const uint8 bits = as_uint8(terms) & 0x7fffffffu;
    const uint4 four = max(bits.lo, bits.hi);
    return max(max(four.x, four.y), max(four.z, four.w));
}

INLINE uint count_true(int8 truths) {
    const int4 four = truths.lo + truths.hi;
    return -(four.x + four.y + four.z + four.w);
}

// Returns the pair's high parts in .x and its low parts in .y.
INLINE uint2 split_pair(float2 pair) {
    uint high, low;
    __asm__("{ .reg .f16 half<2>; .reg .f32 rest<2>;\n"
            "cvt.rn.f16x2.f32 %0, %3, %2; mov.b32 {half0, half1}, %0;\n"
            "cvt.f32.f16 rest0, half0; sub.f32 rest0, %2, rest0;\n"
            "cvt.f32.f16 rest1, half1; sub.f32 rest1, %3, rest1;\n"
            "cvt.rn.f16x2.f32 %1, rest1, rest0; }"
            : "=&r"(high), "=r"(low)
            : "f"(pair.x), "f"(pair.y));
    return (uint2)(high, low);
}

// Packs this item's runs of a line to `packed`, and returns the line's exponent.
INLINE int pack_line(global uint4 *packed, uint4 packing, Lines lines, bool along_terms, uint index,
                     uint k, local Tally *tally) {
    global const float *line = term_of(lines, along_terms, index, 0);
    const size_t stride = along_terms ? 1 : lines.pitch;
    const uint length = index < lines.count ? k : 0, slabs = packing.z;
    const uint first = get_local_id(0) / LINES, apart = GROUP / LINES;
    const uint rounds = (2 * slabs + BATCH * apart - 1) / (BATCH * apart);
#define RUN(i) ((round * BATCH + (i)) * apart + first)
    float8 runs[BATCH];
    uint largest = 0;
    for (uint round = 0; round < rounds; round++) {
        UNROLLED(i, BATCH) {
            runs[i] = read_run(line, along_terms, stride, length, RUN(i));
        }
        UNROLLED(i, BATCH) {
            largest = max(largest, largest_bits(runs[i]));
        }
    }
    atomic_max(&tally->largest, largest);
    barrier(CLK_LOCAL_MEM_FENCE);

    const int exponent = max((int)(tally->largest >> 23) - 127 - TOP_EXPONENT, MIN_EXPONENT);
    const float scale = as_float((127 - exponent) << 23);
    uint large = 0, lossy = 0;
    for (uint round = rounds; round-- > 0;) {
        if (round != rounds - 1) {
            UNROLLED(i, BATCH) {
                runs[i] = read_run(line, along_terms, stride, length, RUN(i));
            }
        }
        UNROLLED(i, BATCH) {
            const float8 scaled = runs[i] * scale;
            large += count_true(fabs(scaled) >= SMALL);
            lossy += count_true((fabs(scaled) < LOSSY) & (runs[i] != 0));
            const uint8 parts = (uint8)(split_pair(scaled.s01), split_pair(scaled.s23),
                                        split_pair(scaled.s45), split_pair(scaled.s67));
            if (RUN(i) / 2 < slabs) {
                global uint4 *to = packed + RUN(i) / 2 * slab_size(packing) + RUN(i) % 2 * 8;
                to[0] = parts.even;
                to[LOW_PARTS] = parts.odd;
            }
        }
    }
    atomic_add(&tally->large, large);
    atomic_add(&tally->lossy, lossy);
    barrier(CLK_LOCAL_MEM_FENCE);
    return exponent;
}

// The launch covers B's lines and then A's; both are padded to whole tiles.
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void pack(PRODUCT_PARAMETERS,
                                                                    uint4 packing) {
    local Tally tallies[LINES];
    const uint id = get_local_id(0), line = get_group_id(0) * LINES + id % LINES;
    local Tally *tally = &tallies[id % LINES];
    if (id < LINES)
        *tally = (Tally){0, 0, 0};
    barrier(CLK_LOCAL_MEM_FENCE);

    const Product p = PRODUCT(0);
    const uint k = p.k, b_lines = packing.x;
    global uint4 *to = (global uint4 *)workspace + (size_t)(line / 8) * UNIT_SIZE + line % 8;
    const int exponent = get_group_id(0) * LINES < b_lines
                             ? pack_line(to, packing, p.b, B_ALONG_TERMS, line, k, tally)
                             : pack_line(to, packing, p.a, A_ALONG_TERMS, line - b_lines, k, tally);
    if (id < LINES) {
        // A line of zeros gives exact zeros, whatever it meets.
        const uint small = tally->largest == 0 ? 0 : k - tally->large;
        const uint lossy = tally->largest >= INFINITY_BITS ? k + 1 : tally->lossy;
        line_records(workspace, packing)[line] = (Line){exponent, small, lossy};
    }
}
