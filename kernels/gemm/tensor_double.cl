// Double precision on Hopper's tensor cores, whose mma.sync m16n8k8 issues twice as many
// multiply-adds as fma does, and rounds each as fma would.
//
//             TILE_N
//     +--------+--------+              Each step's TILE_K terms are copied, in the layout that they
//     | warp 0 | warp 1 |              have in global memory, into a ring of STAGES stages. A warp
//     +--------+--------+ TILE_M       multiplies blocks of 16 lines by 8 terms.
//     | warp 2 | warp 3 | WARP_M
//     +--------+--------+              Lane 4g + t holds terms t and t + 4 of lines g and g + 8,
//                WARP_N                and the sums of those rows in columns 2t and 2t + 1.

#include "product.h"

#ifndef TILE_M
#define TILE_M 64 // rows of C for a work-group
#endif
#ifndef TILE_N
#define TILE_N 64 // columns of C for a work-group
#endif
#ifndef TILE_K
#define TILE_K 16 // terms of the sum in a step; 16 or 32
#endif
#ifndef WARP_M
#define WARP_M 32 // rows for a warp
#endif
#ifndef WARP_N
#define WARP_N 32 // columns for a warp
#endif
#ifndef STAGES
#define STAGES 3 // steps in local memory
#endif

#define GROUP (32 * (TILE_M / WARP_M) * (TILE_N / WARP_N))
#define RUN (VECTOR == 4 ? 2 : 1) // elements in one copy

// Sizes in local memory, in elements. The padding gives each of 16 lanes banks of its own.
#define PITCH(lines, along_terms) (((along_terms) ? TILE_K : (lines)) + 4)
#define SIDE_SIZE(lines, along_terms)                                                              \
    (((along_terms) ? (lines) : TILE_K) * PITCH(lines, along_terms))
#define A_SIZE SIDE_SIZE(TILE_M, A_ALONG_TERMS)
#define STAGE (A_SIZE + SIDE_SIZE(TILE_N, B_ALONG_TERMS))

// How many copies an item makes in a step, and the multiplications among which they are spread. In
// one burst they would fill the queue that reads of local memory share, and leave the cores idle.
#define A_COPIES (TILE_M * TILE_K / RUN / GROUP)
#define COPIES ((TILE_M + TILE_N) * TILE_K / RUN / GROUP)
#define TURNS ((TILE_K / 8 - 1) * (WARP_M / 16) * (WARP_N / 8))

// An item's share of one operand's copies for one step. The work-group forms a grid over the array.
typedef struct {
    global const double *from;
    size_t from_step;
    uint to, to_step, down;
    int rows_left;
} Copier;

INLINE Copier aim(local double *side, Lines lines, bool along_terms, uint count, uint first,
                  uint first_term, uint k) {
    const uint across = (along_terms ? TILE_K : count) / RUN, down = GROUP / across;
    const int x = (uint)get_local_id(0) % across * RUN, y = (uint)get_local_id(0) / across;
    const int lines_left = lines.count - first, terms_left = k - first_term;
    const bool is_inside = x < (along_terms ? terms_left : lines_left);
    return (Copier){term_of(lines, along_terms, first, first_term) + (size_t)y * lines.pitch + x,
                    (size_t)down * lines.pitch,
                    (uint)(size_t)(side + y * PITCH(count, along_terms) + x),
                    8 * down * PITCH(count, along_terms),
                    down,
                    is_inside ? (along_terms ? lines_left : terms_left) - y : 0};
}

// Starts copy number `i`, which must be the next. What lies past an edge becomes zeros.
INLINE void copy(Copier *copier, int i) {
    __asm__ volatile("{ .reg .pred outside; setp.le.s32 outside, %2, %3;\n"
#if RUN == 2
                     "cp.async.cg.shared.global [%0], [%1], 16, outside; }"
#else
                     "cp.async.ca.shared.global [%0], [%1], 8, outside; }"
#endif
                     :
                     : "r"(copier->to + i * copier->to_step), "l"(copier->from),
                       "r"(copier->rows_left), "r"(i * copier->down));
    copier->from += copier->from_step;
}

typedef struct {
    Copier a, b;
} Copiers;

INLINE Copiers aim_at_step(local double *stages, const Product *p, uint top, uint left, uint step) {
    local double *stage = stages + step % STAGES * STAGE;
    return (Copiers){aim(stage, p->a, A_ALONG_TERMS, TILE_M, top, step * TILE_K, p->k),
                     aim(stage + A_SIZE, p->b, B_ALONG_TERMS, TILE_N, left, step * TILE_K, p->k)};
}

// Starts the copies that fall to one of `turns` turns.
INLINE void copy_share(Copiers *copiers, int turn, int turns) {
    UNROLLED(i, COPIES) {
        if (i * turns / COPIES == turn && i < A_COPIES)
            copy(&copiers->a, i);
        else if (i * turns / COPIES == turn)
            copy(&copiers->b, i - A_COPIES);
    }
    if (turn == turns - 1)
        __asm__ volatile("cp.async.commit_group;");
}

// A lane's two terms of the 8 lines from `first` on.
INLINE double2 read_terms(local const double *side, bool along_terms, uint count, uint first,
                          uint first_term) {
    const uint lane = get_local_id(0) % 32, pitch = PITCH(count, along_terms);
    const uint line = first + lane / 4, term = first_term + lane % 4;
    local const double *from = side + (along_terms ? line * pitch + term : term * pitch + line);
    return (double2)(from[0], from[along_terms ? 4 : 4 * pitch]);
}

// What a lane multiplies for 8 terms.
typedef struct {
    double2 rows[WARP_M / 8], columns[WARP_N / 8];
} Operands;

// (y, x) is the corner of the warp's part of the tile.
INLINE void read_operands(Operands *operands, local const double *stage, uint y, uint x,
                          uint term) {
    UNROLLED(j, WARP_N / 8) {
        operands->columns[j] = read_terms(stage + A_SIZE, B_ALONG_TERMS, TILE_N, x + 8 * j, term);
    }
    UNROLLED(i, WARP_M / 8) {
        operands->rows[i] = read_terms(stage, A_ALONG_TERMS, TILE_M, y + 8 * i, term);
    }
}

// Waits until the next step has arrived, and every warp has read all of this one.
INLINE void await_step(void) {
    __asm__ volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
    barrier(CLK_LOCAL_MEM_FENCE);
}

INLINE double4 mma(double2 upper, double2 lower, double2 columns, double4 sum) {
    double x = sum.x, y = sum.y, z = sum.z, w = sum.w;
    __asm__ volatile("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 "
                     "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                     : "+d"(x), "+d"(y), "+d"(z), "+d"(w)
                     : "d"(upper.x), "d"(lower.x), "d"(upper.y), "d"(lower.y), "d"(columns.x),
                       "d"(columns.y));
    return (double4)(x, y, z, w);
}

INLINE void write_two(const Product *p, uint row, uint column, double2 sums) {
#if VECTOR == 4
    if (row >= p->a.count || column >= p->b.count)
        return;
    global double2 *to = (global double2 *)(p->c + (size_t)row * p->c_pitch + column);
    *to = p->beta == 0 ? p->alpha * sums : p->alpha * sums + p->beta * *to;
#else
    write_one(p, row, column, sums.x);
    write_one(p, row, column + 1, sums.y);
#endif
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void multiply(PRODUCT_PARAMETERS,
                                                                        uint4 grid) {
    local double stages[STAGES * STAGE] __attribute__((aligned(128)));
    const Place place = place_in(grid);
    const Product p = part_of(PRODUCT(place.product), place, grid, workspace);
    const uint top = place.down * TILE_M, left = place.across * TILE_N;
    const uint warp = get_local_id(0) / 32, lane = get_local_id(0) % 32;
    const uint y = warp / (TILE_N / WARP_N) * WARP_M, x = warp % (TILE_N / WARP_N) * WARP_N;

    UNROLLED(step, STAGES - 1) {
        Copiers copiers = aim_at_step(stages, &p, top, left, step);
        copy_share(&copiers, 0, 1);
    }
    double4 sums[WARP_M / 16][WARP_N / 8];
    UNROLLED(i, WARP_M / 16) UNROLLED(j, WARP_N / 8) {
        sums[i][j] = 0;
    }
    // The next 8 terms are read while these are multiplied, across the barrier too.
    Operands operands[2];
    await_step();
    read_operands(&operands[0], stages, y, x, 0);
#pragma unroll 1
    for (uint step = 0; step * TILE_K < p.k; step++) {
        Copiers copiers = aim_at_step(stages, &p, top, left, step + STAGES - 1);
        UNROLLED(eight, TILE_K / 8) {
            const bool is_last = eight == TILE_K / 8 - 1;
            const Operands *now = &operands[eight % 2];
            UNROLLED(i, WARP_M / 16) UNROLLED(j, WARP_N / 8) {
                // Halfway, some of these operands' registers are free again.
                if (i == WARP_M / 32 && j == 0) {
                    if (is_last)
                        await_step();
                    read_operands(&operands[1 - eight % 2],
                                  stages + (step + is_last) % STAGES * STAGE, y, x,
                                  is_last ? 0 : 8 * (eight + 1));
                }
                sums[i][j] =
                    mma(now->rows[2 * i], now->rows[2 * i + 1], now->columns[j], sums[i][j]);
                copy_share(&copiers, (eight * (WARP_M / 16) + i) * (WARP_N / 8) + j, TURNS);
            }
        }
    }
    __asm__ volatile("cp.async.wait_all;"); // the zeros for steps past the end
    UNROLLED(i, WARP_M / 16) UNROLLED(j, WARP_N / 8) {
        const uint row = top + y + 16 * i + lane / 4, column = left + x + 8 * j + lane % 4 * 2;
        write_two(&p, row, column, sums[i][j].lo);
        write_two(&p, row + 8, column, sums[i][j].hi);
    }
}
