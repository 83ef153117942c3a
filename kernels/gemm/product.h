// What every GEMM kernel is given: C = alpha·A·B + beta·C, where A is m×k, B is k×n and C is m×n.
//
// Matrices are row-major. Under TRANS_A or TRANS_B, the array holds that operand's transpose. A
// line is a row of A or a column of B, and its k elements are its terms.

#include "real.h"

#ifndef TRANS_A
#define TRANS_A 0
#endif
#ifndef TRANS_B
#define TRANS_B 0
#endif
#ifndef ANY_LAYOUT
#define ANY_LAYOUT                                                                                 \
    0 // 1 if each launch says which arrays are transposed, so that one build serves all
#endif
#ifndef VECTOR
#define VECTOR 1 // 4 if every row of every array starts and ends at a multiple of 4 elements
#endif

#ifndef WGMMA
#define WGMMA 0 // 1 in a kernel for Hopper's tensor cores
#endif

// The first six change from call to call, and src/gemm/plans.c sets them by position. They are few
// and small, as each costs NVIDIA's driver a hundredth of a launch.
//
//     places   in elements: the offsets of C, A and B; their distances between products; and their
//              distances between rows, of which C's and A's are the low and the high half of .s6
//     scales   alpha and beta
//     piece    the part of the batch that this launch computes: its first row, column and product;
//              a bit each for A transposed and B transposed; its m, n, k and products
#define PRODUCT_PARAMETERS                                                                         \
    global real *restrict c, global const real *restrict a, global const real *restrict b,         \
        global uchar *restrict workspace, ulong8 places, JOIN(REAL, 2) scales, uint8 piece

#if VECTOR == 4
typedef real4 Vector;
#else
typedef real Vector;
#endif

typedef union {
    Vector whole;
    real at[VECTOR];
} Fetched;

typedef struct {
    global const real *data;
    uint pitch, count; // the distance between the array's rows, and the number of lines
    bool along_terms;  // a line's terms are neighbours in memory; if not, neighbouring lines are
} Lines;

#if ANY_LAYOUT
#define A_ALONG_TERMS (!(piece.s3 & 1))
#define B_ALONG_TERMS (piece.s3 & 2)
#else
#define A_ALONG_TERMS (!TRANS_A)
#define B_ALONG_TERMS (TRANS_B)
#endif

typedef struct {
    Lines a, b;
    uint k;
    global real *c;
    uint c_pitch;
    real alpha, beta;
} Product;

INLINE global const real *term_of(Lines lines, long line, long term) {
    return lines.data + (lines.along_terms ? line * lines.pitch + term : term * lines.pitch + line);
}

// The distance from one term of a line to the next.
INLINE size_t term_step(Lines lines) {
    return lines.along_terms ? 1 : lines.pitch;
}

// Whether the first `length` elements of every row can be moved in aligned vectors of `unit`
// elements. One array often allows that where VECTOR is 1 because of another.
INLINE bool is_aligned(global const real *array, uint pitch, uint length, uint unit) {
    return ((uint)(size_t)array / (uint)sizeof(real) | pitch | length) % unit == 0;
}

#ifdef NVIDIA
// One instruction, where the compiler would take several, or keep each distance in registers.
INLINE global const real *rows_below(global const real *element, uint pitch, int rows) {
    __asm__("mad.wide.u32 %0, %1, %2, %0;"
            : "+l"(element)
            : "r"(pitch), "r"(rows * (int)sizeof(real)));
    return element;
}
#endif

INLINE void ask_cache(global const real *element) {
#ifdef NVIDIA // which ignores OpenCL's prefetch
    __asm__ volatile("prefetch.global.L2 [%0];" ::"l"(element));
#else
    prefetch(element, 1);
#endif
}

INLINE Lines lines_from(uint first, Lines lines) {
    lines.data = term_of(lines, first, 0);
    return lines;
}

INLINE Product product_of(global real *c, global const real *a, global const real *b, ulong8 places,
                          JOIN(REAL, 2) scales, uint8 piece, uint index) {
    const ulong3 starts = places.s012 + (piece.s2 + index) * places.s345;
    const uint c_pitch = (uint)places.s6, a_pitch = places.s6 >> 32, b_pitch = (uint)places.s7;
    return (Product){lines_from(piece.s0, (Lines){a + starts.y, a_pitch, piece.s4, A_ALONG_TERMS}),
                     lines_from(piece.s1, (Lines){b + starts.z, b_pitch, piece.s5, B_ALONG_TERMS}),
                     piece.s6,
                     c + starts.x + (size_t)piece.s0 * c_pitch + piece.s1,
                     c_pitch,
                     scales.x,
                     scales.y};
}

// Product number `index` of the launch's piece.
#define PRODUCT(index) product_of(c, a, b, places, scales, piece, index)

// C is read only if beta is not zero.
INLINE void write_inside(const Product *p, size_t row, size_t column, real sum) {
    global real *to = p->c + row * p->c_pitch + column;
    real value = p->alpha * sum;
    if (p->beta != 0)
        value += p->beta * *to;
    *to = value;
}

// This and write_four ignore what lies outside C.
INLINE void write_one(const Product *p, size_t row, size_t column, real sum) {
    if (row < p->a.count && column < p->b.count)
        write_inside(p, row, column, sum);
}

// `column` is a multiple of 4.
INLINE void write_four(const Product *p, uint row, uint column, real4 sums) {
#if VECTOR == 4
    if (row >= p->a.count || column >= p->b.count)
        return;
    global real4 *to = (global real4 *)(p->c + (size_t)row * p->c_pitch + column);
    real4 values = p->alpha * sums;
    if (p->beta != 0)
        values += p->beta * *to;
    *to = values;
#else
    write_one(p, row, column, sums.x);
    write_one(p, row, column + 1, sums.y);
    write_one(p, row, column + 2, sums.z);
    write_one(p, row, column + 3, sums.w);
#endif
}

// Kernels that give each work-group a tile take one more parameter, `grid`: the tiles across and
// down, the parts into which each sum is split, and the terms in a part.
typedef struct {
    uint across, down, part, product;
} Place;

INLINE Place place_in(uint4 grid) {
    const uint group = get_group_id(0), row = group / grid.x, layer = row / grid.y;
    return (Place){group % grid.x, row % grid.y, layer % grid.z, layer / grid.z};
}

// The workspace starts with counters that are zero between launches. Kernels may use the rest as
// they like.
#define COUNTER_BYTES 16384

INLINE global uchar *after_counters(global uchar *workspace) {
    return workspace + COUNTER_BYTES;
}

// The same product, but left as it is in the workspace's m×n matrix of that number.
INLINE Product into_workspace(Product p, global uchar *workspace, size_t matrix) {
    p.c = (global real *)after_counters(workspace) + matrix * p.a.count * p.b.count;
    p.c_pitch = p.b.count;
    p.alpha = 1;
    p.beta = 0;
    return p;
}

// The same product, with at most `count` terms from `first` on.
INLINE Product terms_of_part(Product p, uint first, uint count) {
    p.a.data = term_of(p.a, 0, first);
    p.b.data = term_of(p.b, 0, first);
    p.k = min(count, p.k - first);
    return p;
}

// If there are several parts, each goes to a matrix of its own, and add_parts.cl adds them up.
INLINE Product part_of(Product p, Place place, uint4 grid, global uchar *workspace) {
    if (grid.z == 1)
        return p;
    const size_t matrix = (size_t)place.product * grid.z + place.part;
    return into_workspace(terms_of_part(p, place.part * grid.w, grid.w), workspace, matrix);
}
