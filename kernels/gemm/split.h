// How `tensor` holds its inputs: what tensor_pack.cl and tensor_widen.h write, and tensor.cl reads.
//
// Each line, a row of A or a column of B, is scaled by a power of two, and each element is split
// into parts of 16 bits. Terms past the end are zeros, and lines past the edge repeat the last.
// There are two forms:
//
//     narrow   two halves, which keep 23 bits; the line's largest magnitude is in [2^14, 2^15)
//     wide     three bfloat16 parts, which keep all 24; its largest magnitude is in [2^47, 2^48)
//
//               terms  0-7    8-15   0-7    8-15     A unit is 8 lines by 16 terms, stored as the
//                    +------+------+------+------+   8×8 matrices that tensor cores read, with a
//            8 lines | high | high | low  | low  |   uint4 for each line of each. A slab is the
//                    +------+------+------+------+   units of all lines for 16 terms: B's first.

#include "bfloat.h"

#define NARROW_PARTS 2
#define PART_SIZE 16        // uint4 that one part takes in a unit
#define NARROW_TOP 14       // the exponent of a scaled line's largest magnitude
#define MIN_EXPONENT (-126) // keeps a scale finite
#define SMALL 0x1p7f        // a narrow magnitude under this adds little to |A|·|B|
#define LOSSY 0x1p-2f       // under this the low half is subnormal, and up to 2^-25 is lost

// With fewer large terms, a sum in fp32 rounds so little that the narrow form's lost bit would
// show.
#define FEW_TERMS 16

typedef struct __attribute__((aligned(16))) {
    int exponent; // the narrow form is the line divided by 2^exponent
    uint small;   // how many elements are under SMALL
    uint lossy;   // at least as many as are under LOSSY and not zero; over k rules that form out
    uint wide;    // what packing did about the wide form
} Line;

enum { WIDE_WRITTEN = 1, WIDE_MAY_UNDERFLOW = 2 };

// How far the wide form of a tile's rows, or of its columns, has got. Packing sets it to zeros.
typedef struct __attribute__((aligned(16))) {
    uint finished;      // pieces
    uint may_underflow; // 1 if a product with one of these elements may
    uint claimed;       // pieces
} Progress;

#define PROGRESS_LINES 64 // which divides the sides of every tile

// Whether the narrow form keeps an element of C at fp32 accuracy, given the counts of its row and
// column added together. The lossy terms cost at most lossy × 2^-25 × 2^15, and the k - small terms
// with two large factors put at least 2^14 each into |A|·|B|: the loss is then under 2^-24 of it.
INLINE bool splits_accurately(ulong small_plus_lossy, bool any_lossy, uint k) {
    return !any_lossy || small_plus_lossy <= k;
}

// A counter that no split sum uses. It is not zero once packing has met a row that is likely to
// need the wide form, and tensor.cl clears it.
INLINE global volatile uint *wide_is_likely(global uchar *workspace) {
    return (global volatile uint *)workspace;
}

// The compiler knows that a warp's lanes agree on the result.
INLINE bool in_any_lane(bool condition) {
    uint any;
    __asm__ volatile("{ .reg .pred mine, any; setp.ne.u32 mine, %1, 0;\n"
                     "vote.sync.any.pred any, mine, -1; selp.u32 %0, 1, 0, any; }"
                     : "=r"(any)
                     : "r"((uint)condition));
    return any;
}

// What the workspace holds after its counters, in this order.
typedef struct {
    global uint4 *narrow, *wide;
    global Line *records;
    global Progress *progress;
    global uchar *flags; // for each tile of C, whether it took the wide form
    global uchar *rest;
    uint lines, first_row; // of both operands; A's follow B's
    uint runs;             // in a line, with its padding
} Packed;

// `packing` is the padded numbers of B's lines and of A's, the number of slabs, and the flags'
// bytes.
INLINE Packed packed_in(global uchar *workspace, uint4 packing) {
    Packed packed;
    packed.lines = packing.x + packing.y;
    packed.first_row = packing.x;
    packed.runs = 2 * packing.z;
    const size_t one_part = (size_t)packing.z * packed.lines * (PART_SIZE / 8);
    packed.narrow = (global uint4 *)after_counters(workspace);
    packed.wide = packed.narrow + NARROW_PARTS * one_part;
    packed.records = (global Line *)(packed.wide + WIDE_PARTS * one_part);
    packed.progress = (global Progress *)(packed.records + packed.lines);
    packed.flags = (global uchar *)(packed.progress + packed.lines / PROGRESS_LINES);
    packed.rest = packed.flags + packing.w;
    return packed;
}

// A run is 8 terms of a line. This is where the first of a run's parts lies in a form.
INLINE size_t place_of_run(uint parts, uint lines, uint line, uint run) {
    return ((size_t)(run / 2) * (lines / 8) + line / 8) * parts * PART_SIZE + run % 2 * 8 +
           line % 8;
}

// What lies past the last term reads as zeros, and lines past the edge repeat the last.
INLINE float8 read_run(Lines lines, uint line, uint k, uint run) {
    global const float *from = term_of(lines, min(line, lines.count - 1), 8 * (long)run);
    const int left = k - 8 * run;
    float terms[8];
    UNROLLED(i, 8) {
        terms[i] = i < left ? *from : 0;
        from += term_step(lines);
    }
    return (float8)(terms[0], terms[1], terms[2], terms[3], terms[4], terms[5], terms[6], terms[7]);
}

INLINE float power_of_two(int exponent) {
    return as_float((127 + exponent) << 23);
}

INLINE int wide_exponent(int narrow_exponent) {
    return max(narrow_exponent - (SAFE_EXPONENT - NARROW_TOP), MIN_EXPONENT);
}

// Two scaled elements of at least this size have a product whose every bit is a normal float's.
#define NEVER_UNDERFLOWS 0x1p-39f

// The magnitudes of floats keep their order as these numbers, except that zero comes last.
INLINE uint rank_of(float term) {
    return 2 * as_uint(term) - 1;
}

INLINE uint least_rank(uint so_far, float8 terms) {
    const float *const each = (const float *)&terms;
    UNROLLED(i, 8) {
        so_far = min(so_far, rank_of(each[i]));
    }
    return so_far;
}

// Whether, in the wide form, a product with the term of that rank may underflow. Here and below,
// `exponent` is the narrow form's.
INLINE bool can_underflow(uint rank, int exponent) {
    const float least = NEVER_UNDERFLOWS * power_of_two(wide_exponent(exponent));
    return least > 0 && rank < rank_of(least);
}

// Writes the wide form of a run, unless it is past the last.
INLINE void write_wide(const Packed *packed, uint line, uint run, float8 terms, int exponent) {
    const float scale = power_of_two(-wide_exponent(exponent));
    global uint4 *to = packed->wide + place_of_run(WIDE_PARTS, packed->lines, line, run);
    const Parts parts = split_in_three(terms * scale);
    UNROLLED(part, WIDE_PARTS) {
        if (run < packed->runs)
            to[part * PART_SIZE] = parts.at[part];
    }
}
