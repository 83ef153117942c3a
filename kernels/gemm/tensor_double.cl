// Double precision on Hopper's tensor cores, whose mma.sync m16n8k8 issues twice as many
// multiply-adds as fma does, and rounds each as fma would. It serves small products of floats too,
// for which widening an element costs far less than splitting it.
//
//             TILE_N
//     +--------+--------+              Each step's terms arrive in the ring of tensor_copy.h, and
//     | warp 0 | warp 1 |              SLICES such teams of warps share them out. A warp
//     +--------+--------+ TILE_M       multiplies blocks of 16 lines by 8 terms.
//     | warp 2 | warp 3 | WARP_M
//     +--------+--------+              Lane 4g + t holds terms t and t + 4 of lines g and g + 8,
//                WARP_N                and the sums of those rows in columns 2t and 2t + 1.

#ifndef TILE_M
#define TILE_M 64 // rows of C for a work-group; a power of two
#endif
#ifndef TILE_N
#define TILE_N 64 // columns of C for a work-group; that, or 48
#endif
#ifndef TILE_K
#define TILE_K 16 // terms of the sum in a step; at least 16 for each slice
#endif
#ifndef WARP_M
#define WARP_M 32 // rows for a warp
#endif
#ifndef WARP_N
#define WARP_N 32 // columns for a warp
#endif
#ifndef STAGES
#define STAGES 2 // steps in local memory
#endif
#ifndef SLICES
#define SLICES 1 // teams of warps
#endif

#define TEAM ((TILE_M / WARP_M) * (TILE_N / WARP_N))
#define GROUP (32 * TEAM * SLICES)
#define COPIERS GROUP
#define EIGHTS (TILE_K / SLICES / 8) // of a warp in a step; an even number
#define TILE_ROWS TILE_M
#define TILE_COLUMNS TILE_N

#include "product.h"

#include "tensor_tile.h"

#include "tensor_copy.h"

#define RUN (VECTOR == 4 ? CHUNK : 1)

// How many copies an item makes in a step, and the multiplications among which they are spread. In
// one burst they would fill the queue that reads of local memory share, and leave the cores idle.
#define A_COPIES (TILE_M * TILE_K / RUN / GROUP)
#define COPIES ((TILE_M + TILE_N) * TILE_K / RUN / GROUP)
#define TURNS ((EIGHTS - 1) * (WARP_M / 16) * (WARP_N / 8))

#define B_STRIPS (TILE_N / STRIP_LINES(TILE_N))

typedef struct {
    Copier a, b[B_STRIPS];
} Copiers;

INLINE Copiers aim_at_step(local real *stages, const Product *p, uint top, uint left, uint step) {
    local real *stage = stages + step % STAGES * STAGE;
    Copiers copiers = {aim(stage, p->a, RUN, TILE_M, 0, top, step * TILE_K, p->k)};
    UNROLLED(i, B_STRIPS) {
        copiers.b[i] = aim(stage + A_SIZE, p->b, RUN, TILE_N, i, left, step * TILE_K, p->k);
    }
    return copiers;
}

// Starts the copies that fall to one of `turns` turns.
INLINE void copy_share(Copiers *copiers, int turn, int turns) {
    UNROLLED(i, COPIES) {
        const int j = i - A_COPIES;
        if (i * turns / COPIES == turn && j < 0)
            copy(&copiers->a, RUN, i);
        else if (i * turns / COPIES == turn)
            copy(&copiers->b[j % B_STRIPS], RUN, j / B_STRIPS);
    }
    if (turn == turns - 1)
        commit_copies();
}

INLINE void await_step(void) {
    await_copies(STAGES - 2);
    barrier(CLK_LOCAL_MEM_FENCE);
}

// A lane's two terms of the 8 lines from `first` on.
INLINE double2 read_terms(local const real *side, Lines lines, uint count, uint first,
                          uint first_term) {
    const uint lane = get_local_id(0) % 32, pitch = PITCH(count, lines.along_terms);
    const uint line = first + lane / 4, term = first_term + lane % 4;
    local const real *from = side + (lines.along_terms ? line * pitch + term : term * pitch + line);
    return (double2)((double)from[0], (double)from[lines.along_terms ? 4 : 4 * pitch]);
}

// What a lane multiplies for 8 terms.
typedef struct {
    double2 rows[WARP_M / 8], columns[WARP_N / 8];
} Operands;

// (y, x) is the corner of the warp's part of the tile.
INLINE void read_operands(Operands *operands, const Product *p, local const real *stage, uint y,
                          uint x, uint term) {
    UNROLLED(j, WARP_N / 8) {
        operands->columns[j] = read_terms(stage + A_SIZE, p->b, TILE_N, x + 8 * j, term);
    }
    UNROLLED(i, WARP_M / 8) {
        operands->rows[i] = read_terms(stage, p->a, TILE_M, y + 8 * i, term);
    }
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

typedef double4 Sums[WARP_M / 16][WARP_N / 8];

#define SLICE ((uint)get_local_id(0) / 32 / TEAM % SLICES)
#define SLICE_SIZE (TILE_ROWS * TILE_PITCH)

// The corner of a warp's part of the tile.
#define WARP_Y ((uint)get_local_id(0) / 32 % TEAM / (TILE_N / WARP_N) * WARP_M)
#define WARP_X ((uint)get_local_id(0) / 32 % (TILE_N / WARP_N) * WARP_N)

// The layouts are constants, so that the distances in local memory are too.
INLINE void add_products(Sums sums, const Job *job, bool a_along_terms, bool b_along_terms,
                         local real *stages) {
    Product p = job->p;
    p.a.along_terms = a_along_terms;
    p.b.along_terms = b_along_terms;
    const uint top = job->top, left = job->left, y = WARP_Y, x = WARP_X;
    // The next 8 terms are read while these are multiplied, across the barrier too.
    Operands operands[2];
    await_step();
    read_operands(&operands[0], &p, stages, y, x, 8 * EIGHTS * SLICE);
#pragma unroll 1
    for (uint step = 0; step * TILE_K < p.k; step++) {
        Copiers copiers = aim_at_step(stages, &p, top, left, step + STAGES - 1);
        UNROLLED(eight, EIGHTS) {
            const bool is_last = eight == EIGHTS - 1;
            const Operands *now = &operands[eight % 2];
            UNROLLED(i, WARP_M / 16) UNROLLED(j, WARP_N / 8) {
                // Halfway, some of these operands' registers are free again.
                if (i == WARP_M / 32 && j == 0) {
                    if (is_last)
                        await_step();
                    read_operands(&operands[1 - eight % 2], &p,
                                  stages + (step + is_last) % STAGES * STAGE, y, x,
                                  8 * EIGHTS * SLICE + 8 * ((eight + 1) % EIGHTS));
                }
                sums[i][j] =
                    mma(now->rows[2 * i], now->rows[2 * i + 1], now->columns[j], sums[i][j]);
                copy_share(&copiers, (eight * (WARP_M / 16) + i) * (WARP_N / 8) + j, TURNS);
            }
        }
    }
}

INLINE void store_sums(local real *tile, Sums sums) {
    const uint lane = get_local_id(0) % 32;
    local real *const own =
        tile + SLICE * SLICE_SIZE + (WARP_Y + lane / 4) * TILE_PITCH + WARP_X + lane % 4 * 2;
    UNROLLED(i, WARP_M / 16) UNROLLED(j, WARP_N / 8) {
        const real4 four = JOIN(JOIN(convert_, REAL), 4)(sums[i][j]);
        *(local JOIN(REAL, 2) *)(own + 16 * i * TILE_PITCH + 8 * j) = four.lo;
        *(local JOIN(REAL, 2) *)(own + (16 * i + 8) * TILE_PITCH + 8 * j) = four.hi;
    }
}

// Aligned doubles that need nothing more are written fastest straight from the registers.
INLINE void write_sums(const Job *job, Sums sums) {
    const Product *p = &job->p;
    const uint lane = get_local_id(0) % 32, top = job->top + WARP_Y + lane / 4,
               left = job->left + WARP_X + lane % 4 * 2;
    UNROLLED(i, WARP_M / 8) UNROLLED(j, WARP_N / 8) {
        global double2 *row = (global double2 *)(p->c + (size_t)(top + 8 * i) * p->c_pitch + left);
        if (top + 8 * i < p->a.count && left + 8 * j < p->b.count)
            row[4 * j] = p->alpha * (i % 2 ? sums[i / 2][j].hi : sums[i / 2][j].lo);
    }
}

// Adds the other teams' tiles to the first.
INLINE void add_slices(local real *tiles) {
    UNROLLED(i, (TILE_CHUNKS + GROUP - 1) / GROUP) {
        if (TILE_CHUNKS % GROUP != 0 && i * GROUP + get_local_id(0) >= TILE_CHUNKS)
            break;
        local Chunk *chunk = chunk_in(tiles, i * GROUP + get_local_id(0));
        Chunk sum = *chunk;
        UNROLLED(other, SLICES - 1) {
            sum += chunk[(other + 1) * SLICE_SIZE / CHUNK];
        }
        *chunk = sum;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void multiply(PRODUCT_PARAMETERS,
                                                                        uint8 grid) {
    local real stages[MAX(STAGES * STAGE, SLICES * SLICE_SIZE)] __attribute__((aligned(128)));
    skip_first_assembly();
    const Job job = JOB(get_group_id(0));
#pragma unroll 1
    for (uint step = 0; step < STAGES - 1; step++) {
        Copiers copiers = aim_at_step(stages, &job.p, job.top, job.left, step);
        if (step * TILE_K < job.p.k)
            copy_share(&copiers, 0, 1);
        else
            commit_copies();
    }
    announce_result(&job);

    Sums sums;
    UNROLLED(i, WARP_M / 16) UNROLLED(j, WARP_N / 8) {
        sums[i][j] = 0;
    }
    if (A_ALONG_TERMS && B_ALONG_TERMS)
        add_products(sums, &job, true, true, stages);
    else if (A_ALONG_TERMS)
        add_products(sums, &job, true, false, stages);
    else if (B_ALONG_TERMS)
        add_products(sums, &job, false, true, stages);
    else
        add_products(sums, &job, false, false, stages);

    __asm__ volatile("cp.async.wait_all;" ::: "memory"); // the zeros for steps past the end
#if VECTOR == 4 && SLICES == 1
    if (sizeof(real) == sizeof(double) && job.parts == 1 && job.p.beta == 0) {
        write_sums(&job, sums);
        return;
    }
#endif
    barrier(CLK_LOCAL_MEM_FENCE);
    store_sums(stages, sums);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (SLICES > 1)
        add_slices(stages);
    deliver_tile(&job, stages, workspace, after_counters(workspace));
}
