// fp32 GEMM on 16-bit tensor cores, at fp32 accuracy, from the halves that tensor_pack.cl wrote.
//
//     a·b ≈ a.low·b.high + a.high·b.low + a.high·b.high        (low·low is under 2^-22 of it)
//
// Tensor cores truncate as they add, so they only sum one step of DEPTH slabs, from zero and small
// products first. The running sums are kept outside them, where additions round to nearest.
//
//                  TILE_N
//              +------------+
//              |   warp 0   | 16 rows     Each step's slabs pass through a ring of STAGES stages
//      block 0 |   warp 1   |             in local memory, which tensor_ring.h runs.
//              |    ...     |
//              +------------+             If a tile's lines span too wide a range for two halves,
//              |   warp 0   |             it takes six products of their three bfloat16 parts.
//      block 1 |    ...     |
//              +------------+
//
// With WRITERS, a work-group goes on from job to job. Those warps take one tile to C while the
// others multiply the next.

#ifndef WARPS
#define WARPS 4 // warps in a work-group; 4 or 8
#endif
#ifndef BLOCKS
#define BLOCKS 1 // blocks of 16 rows for a warp; 1 or 2
#endif
#ifndef TILE_N
#define TILE_N 128 // columns for a work-group; 64 or 128
#endif
#ifndef DEPTH
#define DEPTH 1 // slabs of 16 terms in a step
#endif
#ifndef STAGES
#define STAGES 3 // steps in local memory
#endif
#ifndef WRITERS
#define WRITERS 0 // more warps, which only write C; 0 or 4
#endif

#define TILE_M (16 * WARPS * BLOCKS)
#define GROUP (32 * WARPS)
#define TILE_ROWS TILE_M
#define TILE_COLUMNS TILE_N

#include "product.h"

#include "split.h"
#include "tensor_cores.h"
#include "tensor_tile.h"

// The items share out the records of a tile's lines, which count its columns and then its rows.
#define OWN_LINES ((TILE_N + TILE_M + GROUP - 1) / GROUP)
#define OWN_LINE (j * GROUP + (uint)get_local_id(0))
#define IS_ROW (OWN_LINE >= TILE_N)
#define EACH_OWN_LINE UNROLLED(j, OWN_LINES) if (OWN_LINE < TILE_N + TILE_M)

#include "tensor_widen.h"

// The wide form has twice the products, so half the slabs make a step as long. Sizes count uint4.
#define STEP_SIZE(parts, depth) ((depth) * (TILE_N + TILE_M) / 8 * (parts)*PART_SIZE)
#define RING_SIZE (STAGES * STEP_SIZE(NARROW_PARTS, DEPTH))
#define WIDE_DEPTH ((DEPTH + 1) / 2)
#define WIDE_STAGES (RING_SIZE / STEP_SIZE(WIDE_PARTS, WIDE_DEPTH))

// Where a tile's lines start in one form of the packed inputs.
typedef struct {
    global const uint4 *columns, *rows;
    size_t slab_size;
    uint steps;
} Source;

// For tensor_wgmma.h: what a warp copies in each step, and a step's place in a ring.
typedef struct {
    global const uint4 *from;
    size_t slab_size;
    uint to, bytes;
} Filler;

typedef struct {
    uint stage, lap;
} Slot;

typedef float4 Sums[BLOCKS][TILE_N / 8]; // as tensor_cores.h lays them out

#define RING(name) narrow_##name
#define PARTS NARROW_PARTS
#define PART_TYPE f16
#define RING_DEPTH DEPTH
#define RING_STAGES STAGES
#include "tensor_ring.h"

#define RING(name) wide_##name
#define PARTS WIDE_PARTS
#define PART_TYPE bf16
#define RING_DEPTH WIDE_DEPTH
#define RING_STAGES WIDE_STAGES
#include "tensor_ring.h"

// One atomic for the warp, as those of its lanes would wait for each other.
INLINE void raise_to_largest(local uint *largest, uint mine) {
    __asm__ volatile("redux.sync.max.u32 %0, %0, -1;" : "+r"(mine));
    if (get_local_id(0) % 32 == 0)
        atomic_max(largest, mine);
}

// Says whether all of the tile's columns and rows split accurately.
INLINE bool survey_lines(const Line *lines, local uint worst[2][2], uint k) {
    EACH_OWN_LINE {
        raise_to_largest(&worst[IS_ROW][0], lines[j].small + lines[j].lossy);
        raise_to_largest(&worst[IS_ROW][1], lines[j].lossy);
    }
    meet(MULTIPLYING);
    return splits_accurately((ulong)worst[0][0] + worst[1][0], worst[0][1] || worst[1][1], k);
}

INLINE void clear_sums(Sums sums) {
    UNROLLED(block, BLOCKS) UNROLLED(j, TILE_N / 8) {
        sums[block][j] = 0;
    }
}

// Two scales with exponents up to this have a product that is a normal float.
#define MODEST_EXPONENT 63

// Undoes the lines' scales, and leaves the sums in local memory. Scales that are not modest take
// two factors each, and a second pass. If it `sends`, rows go on to C while later ones are stored.
INLINE void store_sums(local float *tile, Sums sums, local const int *exponents, bool are_modest,
                       const Job *job, bool sends) {
    const uint lane = get_local_id(0) % 32, first = (uint)get_local_id(0) / 32 * 16;
    const uint row = first + lane / 4;
    local float2 *const to = (local float2 *)(tile + row * TILE_PITCH) + lane % 4;
    local const int2 *const of_pairs = (local const int2 *)exponents + lane % 4;
    const int unit = are_modest ? 1 << 23 : 0; // of a float's exponent
#define DOWN(i) ((i) / 2 * 16 * WARPS + (i) % 2 * 8)
#define PAIR(i, j) to[DOWN(i) * TILE_PITCH / 2 + 4 * (j)]
    int of_rows[2 * BLOCKS];
    int2 of_columns[TILE_N / 8];
    UNROLLED(i, 2 * BLOCKS) {
        of_rows[i] = as_int(1.0f) + exponents[TILE_N + row + DOWN(i)] * unit;
    }
    UNROLLED(j, TILE_N / 8) {
        of_columns[j] = of_pairs[4 * j];
    }
    UNROLLED(i, 2 * BLOCKS) {
        UNROLLED(j, TILE_N / 8) {
            const float2 pair = i % 2 ? sums[i / 2][j].hi : sums[i / 2][j].lo;
            PAIR(i, j) = pair * as_float2(of_rows[i] + of_columns[j] * unit);
        }
        if (sends)
            send_rows(job, tile, first + DOWN(i));
    }
    if (are_modest)
        return;
#pragma unroll 1
    for (uint each = 0; each < 2 * BLOCKS * TILE_N / 8; each++) {
        const uint i = each % (2 * BLOCKS), j = each / (2 * BLOCKS);
        const int2 both = of_pairs[4 * j] + exponents[TILE_N + row + DOWN(i)];
        const float4 factors = (float4)(factors_of(both.x), factors_of(both.y));
        PAIR(i, j) = PAIR(i, j) * factors.even * factors.odd;
    }
}

// What a work-group keeps in local memory. Without writers, the tile takes the place of the ring.
#define TILE_START (WRITERS ? RING_SIZE : 0)
typedef struct __attribute__((aligned(128))) {
    uint4 stages[MAX(RING_SIZE, TILE_START + TILE_BYTES / 16)];
    int exponents[TILE_N + TILE_M];
    ulong narrow_signals[2 * STAGES], wide_signals[2 * WIDE_STAGES];
    uint worst[2][2];
    uint to_mend; // the latest job that has sums which are not finite
} Shared;

#define SIGNALS(form, shared) local_address((shared)->form##_signals)

// Barriers at which the tile in local memory changes hands.
#define TILE_IS_FREE 2, GROUP + WRITER_COUNT
#define TILE_IS_FULL 3, GROUP + WRITER_COUNT

// What a launch's jobs have in common.
typedef struct {
    Product whole;
    Packed packed;
} Plan;

#define SOURCE(form, plan, job)                                                                    \
    form##_source((plan)->packed.form, (plan)->packed.lines, (job)->left,                          \
                  (plan)->packed.first_row + (job)->top, (job)->first_term, (job)->p.k)

// Asks for a job's records, and for its first steps in the hope that the narrow form serves.
INLINE void begin_job(local Shared *shared, Line *lines, const Plan *plan, const Job *job,
                      uint steps) {
    const uint first_row = plan->packed.first_row + job->top;
    EACH_OWN_LINE {
        lines[j] = plan->packed.records[(IS_ROW ? first_row - TILE_N : job->left) + OWN_LINE];
    }
    narrow_open(SIGNALS(narrow, shared));
    wide_open(SIGNALS(wide, shared));
    if (get_local_id(0) < 4)
        shared->worst[get_local_id(0) / 2][get_local_id(0) % 2] = 0;
    meet(MULTIPLYING);
    const Source narrow = SOURCE(narrow, plan, job);
    narrow_start(shared->stages, SIGNALS(narrow, shared), &narrow, 0, steps);
}

// Returns whether the sums need mending.
INLINE bool multiply_wide(Sums sums, local Shared *shared, const Line *lines, const Plan *plan,
                          const Job *job) {
    const bool may_underflow = widen_tile(&plan->packed, &plan->whole, job, lines);
    const Source wide = SOURCE(wide, plan, job);
    wide_start(shared->stages, SIGNALS(wide, shared), &wide, 0, WIDE_STAGES);
    clear_sums(sums);
    wide_add_products(sums, shared->stages, SIGNALS(wide, shared), &wide);
    const float least = may_underflow ? job->p.k * CLEAR_OF_UNDERFLOW : 0;
    bool needs_mending = false;
    UNROLLED(block, BLOCKS) {
        UNROLLED(j, TILE_N / 8) {
            sums[block][j] = distrust_under(sums[block][j], least);
        }
        needs_mending |= !are_finite(sums[block]);
    }
    return needs_mending;
}

INLINE void finish_job(local Shared *shared, const Plan *plan, const Job *job, uint number,
                       global uchar *workspace) {
    local float *const tile = (local float *)(shared->stages + TILE_START);
    if (shared->to_mend == number)
        mend_tile(job, tile);
    deliver_tile(job, tile, workspace, plan->packed.rest);
}

kernel __attribute__((reqd_work_group_size(GROUP + 32 * WRITERS, 1, 1))) void
multiply(PRODUCT_PARAMETERS, uint8 grid, uint4 packing) {
    local Shared shared;
    DECLARE_PRODUCT_REGISTERS();
    skip_first_assembly();
    const Plan plan = {PRODUCT(0), packed_in(workspace, packing)};
    const uint id = get_local_id(0), jobs = count_jobs(GRID), apart = get_num_groups(0);
    if (WRITERS && in_any_lane(id >= GROUP)) {
#pragma unroll 1
        for (uint number = get_group_id(0); number < jobs; number += apart) {
            pass(TILE_IS_FREE);
            const Job job = JOB(number);
            announce_result(&job);
            meet(TILE_IS_FULL);
            finish_job(&shared, &plan, &job, number, workspace);
        }
        return;
    }

    Job job = JOB(get_group_id(0));
    Line lines[OWN_LINES];
    uint asked = 1; // steps
    if (id == 0)
        shared.to_mend = UINT_MAX;
    begin_job(&shared, lines, &plan, &job, asked);
    if (get_global_id(0) == 0)
        *wide_is_likely(workspace) = 0;
#pragma unroll 1
    for (uint number = get_group_id(0);; number += apart) {
        const Source narrow = SOURCE(narrow, &plan, &job);
        const bool is_narrow = in_any_lane(survey_lines(lines, shared.worst, plan.whole.k));
        if (is_narrow)
            narrow_start(shared.stages, SIGNALS(narrow, &shared), &narrow, asked, STAGES);
        bool is_extreme = false;
        EACH_OWN_LINE {
            const int exponent = is_narrow ? lines[j].exponent : wide_exponent(lines[j].exponent);
            shared.exponents[OWN_LINE] = exponent;
            is_extreme |= abs(exponent) > MODEST_EXPONENT;
        }
        if (!WRITERS)
            announce_result(&job);
        if (id == 0)
            plan.packed.flags[job.tile] = !is_narrow;
        Sums sums;
        bool needs_mending = false;
        if (is_narrow) {
            clear_sums(sums);
            narrow_add_products(sums, shared.stages, SIGNALS(narrow, &shared), &narrow);
        } else {
            narrow_drain(SIGNALS(narrow, &shared), &narrow, asked);
            needs_mending = multiply_wide(sums, &shared, lines, &plan, &job);
        }
        is_extreme = any_at(MULTIPLYING, is_extreme); // and every warp has left the stages

        const bool goes_on = WRITERS && number + apart < jobs;
        if (goes_on) {
            narrow_close(SIGNALS(narrow, &shared));
            wide_close(SIGNALS(wide, &shared));
            job = JOB(number + apart);
            asked = is_narrow ? STAGES : 1;
            begin_job(&shared, lines, &plan, &job, asked);
        }
        if (WRITERS)
            meet(TILE_IS_FREE);
        const bool sends = !WRITERS && in_any_lane(is_narrow && !is_extreme && can_send(&job));
        store_sums((local float *)(shared.stages + TILE_START), sums, shared.exponents, !is_extreme,
                   &job, sends);
        if (needs_mending)
            shared.to_mend = number;
        if (WRITERS) {
            pass(TILE_IS_FULL);
        } else if (sends) {
            await_sending();
        } else {
            meet(WRITING);
            finish_job(&shared, &plan, &job, number, workspace);
        }
        if (!goes_on)
            return;
    }
}
