// Scales, splits and packs A and B for tensor.cl, in the layout that split.h describes.
//
// A work-group of any size takes 8 whole lines, and an item takes runs of 8 terms from one of them.
// The lines are read forwards to find their largest magnitudes, and then split backwards, starting
// with the BATCH runs that are still in registers and going on with those still in the cache.
// Lines that are likely to need the wide form get it here too, while they are at hand.

#include "product.h"

#include "split.h"

#ifndef BATCH
#define BATCH 4 // runs that an item fetches at once
#endif
#ifndef ONE_ROUND
#define ONE_ROUND 0 // 1 if the items' first batches hold their whole lines
#endif

#define INFINITY_BITS 0x7f800000u
#define LINES 8

// What the items of a line have found.
typedef struct {
    uint largest, large, lossy, may_underflow;
} Tally;

// An item's line.
typedef struct {
    Packed packed;
    Lines lines;
    uint index; // within its operand
    uint line;  // among those of both
    uint k;
    local Tally *tally;
} Share;

// In a round, a warp takes 4 × BATCH neighbouring runs of each line.
#define ROUND_RUNS (BATCH * ((uint)get_local_size(0) / LINES))
#define RUN(i)                                                                                     \
    (round * ROUND_RUNS + (uint)get_local_id(0) / 32 * 4 * BATCH + 4 * (i) +                       \
     (uint)get_local_id(0) % 32 / LINES)

// Also brings the 256 bytes around the element into the last cache. Other work-groups need those
// at about the same time, and memory delivers them faster in one piece.
INLINE float read_with_neighbours(global const float *element) {
    float value;
    __asm__("ld.global.nc.L2::256B.f32 %0, [%1];" : "=f"(value) : "l"(element));
    return value;
}

// Where all of a warp's terms exist, each layout has code of its own, as finding the addresses
// would otherwise take longer than the reads.
INLINE void read_round(float8 *runs, const Share *of, uint round) {
    global const float *from =
        term_of(of->lines, min(of->index, of->lines.count - 1), 8 * (long)RUN(0));
    if (8 * (RUN(BATCH - 1) | 3) + 8 > of->k) {
        UNROLLED(i, BATCH) {
            runs[i] = read_run(of->lines, of->index, of->k, RUN(i));
        }
    } else if (!of->lines.along_terms) {
        UNROLLED(i, BATCH) UNROLLED(j, 8) {
            ((float *)&runs[i])[j] = read_with_neighbours(from);
            from = rows_below(from, of->lines.pitch, j < 7 ? 1 : 32 - 7);
        }
    } else if (is_aligned(of->lines.data, of->lines.pitch, 0, 4)) {
        UNROLLED(i, BATCH) {
            global const float4 *vectors = (global const float4 *)from + 8 * i;
            runs[i] = (float8)(vectors[0], vectors[1]);
        }
    } else {
        UNROLLED(i, BATCH) UNROLLED(j, 8) {
            ((float *)&runs[i])[j] = from[32 * i + j];
        }
    }
}

// Returns the number of rounds, and leaves the last in `runs`.
INLINE uint find_largest(float8 *runs, const Share *of) {
    float largest = 0;
    uint rounds = 0;
    do {
        read_round(runs, of, rounds++);
        UNROLLED(i, BATCH) UNROLLED(j, 8) {
            __asm__("{ .reg .f32 size; abs.f32 size, %1; max.NaN.f32 %0, %0, size; }"
                    : "+f"(largest)
                    : "f"(((float *)&runs[i])[j]));
        }
    } while (!ONE_ROUND && rounds * ROUND_RUNS < of->packed.runs);
    // As integers, magnitudes keep their order, and Inf and NaN come last.
    atomic_max(&of->tally->largest, as_uint(largest));
    barrier(CLK_LOCAL_MEM_FENCE);
    return rounds;
}

INLINE void count_round(const float8 *runs, const Share *of, int exponent) {
    const float unit = power_of_two(exponent);
    float large = 0;
    uint least = UINT_MAX;
    UNROLLED(i, BATCH) {
        UNROLLED(j, 8) {
            large += fabs(((const float *)&runs[i])[j]) >= SMALL * unit ? 1.0f : 0.0f;
        }
        least = least_rank(least, runs[i]);
    }
    atomic_add(&of->tally->large, (uint)large);
    // Lossy elements are so rare that a bound serves as well as their number.
    if (least < rank_of(LOSSY * unit)) {
        atomic_add(&of->tally->lossy, 8 * BATCH - (uint)large);
        if (can_underflow(least, exponent))
            of->tally->may_underflow = true;
    }
}

// Once every round has been counted.
INLINE Line record_of(const Share *of, int exponent) {
    barrier(CLK_LOCAL_MEM_FENCE);
    const Tally tally = *of->tally;
    if (tally.largest == 0) // a line of zeros gives exact zeros, whatever it meets
        return (Line){exponent, 0, 0, 0};
    const bool must_be_wide = tally.largest >= INFINITY_BITS || tally.large < FEW_TERMS;
    return (Line){exponent, of->k - tally.large, must_be_wide ? of->k + 1 : tally.lossy, 0};
}

// Whether some line of the work-group sends its tiles to the wide form, if it meets lines with that
// many small elements, one of them lossy.
INLINE bool any_needs_wide(Line record, uint k, uint others) {
    return in_any_lane(
        !splits_accurately((ulong)record.small + record.lossy + others, record.lossy || others, k));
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

INLINE void write_narrow(const float8 *runs, const Share *of, uint round, int exponent) {
    UNROLLED(i, BATCH) {
        const float8 scaled = runs[i] * power_of_two(-exponent);
        const uint8 parts = (uint8)(split_pair(scaled.s01), split_pair(scaled.s23),
                                    split_pair(scaled.s45), split_pair(scaled.s67));
        global uint4 *to =
            of->packed.narrow + place_of_run(NARROW_PARTS, of->packed.lines, of->line, RUN(i));
        if (RUN(i) < of->packed.runs) {
            to[0] = parts.even;
            to[PART_SIZE] = parts.odd;
        }
    }
}

// Starts with the first round in `runs`, and returns what Line.wide is to say.
INLINE uint widen_line(float8 *runs, const Share *of, uint rounds, int exponent) {
    for (uint round = 0;; read_round(runs, of, ++round)) {
        UNROLLED(i, BATCH) {
            write_wide(&of->packed, of->line, RUN(i), runs[i], exponent);
        }
        if (round == rounds - 1)
            return WIDE_WRITTEN | of->tally->may_underflow * WIDE_MAY_UNDERFLOW;
    }
}

// The launch covers A's lines and then B's; both are padded to whole tiles.
//
// A tile that has to widen its own lines is late, which matters if there are few waves of tiles.
// The launch is then `eager`: if some row is likely to need the wide form, every column gets it.
kernel void pack(PRODUCT_PARAMETERS, uint4 packing, uint eager) {
    local Tally tallies[LINES];
    local uint follows;
    const Product p = PRODUCT(0);
    const uint id = get_local_id(0), first = get_group_id(0) * LINES, index = first + id % LINES;
    Share of = {packed_in(workspace, packing), p.a, index, packing.x + index, p.k,
                &tallies[id % LINES]};
    const bool is_row = first < packing.y;
    if (!is_row) {
        of.lines = p.b;
        of.line = of.index = index - packing.y;
    }
    if (id < LINES)
        *of.tally = (Tally){0};
    barrier(CLK_LOCAL_MEM_FENCE);

    float8 runs[BATCH];
    const uint rounds = find_largest(runs, &of);
    if (id == 0) // record_of's barrier comes before any use
        follows = eager && !is_row && *wide_is_likely(workspace);
    // A line of zeros may have any scale, and a modest one is undone fastest.
    const uint largest = of.tally->largest;
    const int exponent = largest ? max((int)(largest >> 23) - 127 - NARROW_TOP, MIN_EXPONENT) : 0;
    Line record;
    for (uint round = rounds - 1;; read_round(runs, &of, --round)) {
        count_round(runs, &of, exponent);
        if (round == 0)
            record = record_of(&of, exponent);
        // No tile will read the narrow form of a line that is sure to need the wide one.
        if (round > 0 || !any_needs_wide(record, p.k, 0))
            write_narrow(runs, &of, round, exponent);
        if (round == 0)
            break;
    }
    // About a fiftieth of a dense random line is small.
    const bool is_likely = any_needs_wide(record, p.k, p.k / 32);
    if (eager && is_row && is_likely && id == 0)
        *wide_is_likely(workspace) = true;
    if (is_likely || follows)
        record.wide = widen_line(runs, &of, rounds, exponent);
    if (id < LINES) {
        of.packed.records[of.line] = record;
        if (of.line % PROGRESS_LINES == 0)
            of.packed.progress[of.line / PROGRESS_LINES] = (Progress){0};
    }
}
