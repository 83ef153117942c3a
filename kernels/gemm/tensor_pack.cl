// Scales, splits and packs A and B for tensor.cl, in the layout that split.h describes.
//
// A work-group of any size takes 8 whole lines, and an item takes runs of 8 terms from one of them.
// The lines are read forwards to find their largest magnitudes, and then split backwards, starting
// with the BATCH runs that are still in registers and going on with those still in the cache.

#include "product.h"

#include "split.h"

#ifndef BATCH
#define BATCH 4 // runs that an item fetches at once
#endif

#define INFINITY_BITS 0x7f800000u
#define LINES 8

typedef struct {
    uint largest, large, lossy;
} Tally;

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

// Packs this item's runs of a line, and returns the line's exponent. The line is number `index` of
// its operand, and number `line` of those that are packed.
INLINE int pack_line(const Packed *packed, uint slabs, Lines lines, bool by_vectors, uint index,
                     uint line, uint k, local Tally *tally) {
    const uint first = get_local_id(0) / LINES, apart = get_local_size(0) / LINES;
    const uint rounds = (2 * slabs + BATCH * apart - 1) / (BATCH * apart);
#define RUN(i) ((round * BATCH + (i)) * apart + first)
    float8 runs[BATCH];
    uint largest = 0;
    for (uint round = 0; round < rounds; round++) {
        UNROLLED(i, BATCH) {
            runs[i] = read_run(lines, by_vectors, index, k, RUN(i));
        }
        UNROLLED(i, BATCH) {
            largest = max(largest, largest_bits(runs[i]));
        }
    }
    atomic_max(&tally->largest, largest);
    barrier(CLK_LOCAL_MEM_FENCE);

    const int exponent = max((int)(tally->largest >> 23) - 127 - NARROW_TOP, MIN_EXPONENT);
    const float scale = as_float((127 - exponent) << 23);
    uint large = 0, lossy = 0;
    for (uint round = rounds; round-- > 0;) {
        if (round != rounds - 1) {
            UNROLLED(i, BATCH) {
                runs[i] = read_run(lines, by_vectors, index, k, RUN(i));
            }
        }
        UNROLLED(i, BATCH) {
            const float8 scaled = runs[i] * scale;
            large += count_true(fabs(scaled) >= SMALL);
            lossy += count_true((fabs(scaled) < LOSSY) & (runs[i] != 0));
            // Without this, the compiler delays the counting, and spills the runs to do so.
            __asm__ volatile("" : "+r"(large), "+r"(lossy));
            const uint8 parts = (uint8)(split_pair(scaled.s01), split_pair(scaled.s23),
                                        split_pair(scaled.s45), split_pair(scaled.s67));
            if (RUN(i) / 2 < slabs) {
                global uint4 *to =
                    packed->narrow + place_of_run(NARROW_PARTS, packed->lines, line, RUN(i));
                to[0] = parts.even;
                to[PART_SIZE] = parts.odd;
            }
        }
    }
    atomic_add(&tally->large, large);
    atomic_add(&tally->lossy, lossy);
    barrier(CLK_LOCAL_MEM_FENCE);
    return exponent;
}

// The launch covers B's lines and then A's; both are padded to whole tiles.
kernel void pack(PRODUCT_PARAMETERS, uint4 packing) {
    local Tally tallies[LINES];
    const uint id = get_local_id(0), line = get_group_id(0) * LINES + id % LINES;
    local Tally *tally = &tallies[id % LINES];
    if (id < LINES)
        *tally = (Tally){0, 0, 0};
    barrier(CLK_LOCAL_MEM_FENCE);

    const Product p = PRODUCT(0);
    const uint k = p.k, b_lines = packing.x;
    const Packed packed = packed_in(workspace, packing);
    Lines lines = p.b;
    uint index = line;
    if (get_group_id(0) * LINES >= b_lines) {
        lines = p.a;
        index -= b_lines;
    }
    const int exponent = p.is_aligned && lines.along_terms
                             ? pack_line(&packed, packing.z, lines, true, index, line, k, tally)
                             : pack_line(&packed, packing.z, lines, false, index, line, k, tally);
    if (id < LINES) {
        // A line of zeros gives exact zeros, whatever it meets.
        const uint small = tally->largest == 0 ? 0 : k - tally->large;
        const uint lossy = tally->largest >= INFINITY_BITS ? k + 1 : tally->lossy;
        packed.records[line] = (Line){exponent, small, lossy};
        if (line % PROGRESS_LINES == 0)
            packed.progress[line / PROGRESS_LINES] = (Progress){0, 0, 0};
    }
}
