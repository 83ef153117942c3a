// fp32 GEMM on Hopper with no packing, for products that are too small, too skinny or too many to
// repay it. The arithmetic is that of tensor_direct.cl: six products of three bfloat16 parts, which
// the tensor cores sum for one step of TILE_K terms.
//
//                A and B
//                   |  128 copiers
//                   v
//           a ring of stages ----------------+        Each kind of warp has a loop of its own, and
//                   |  128 splitters         |        as many registers as that needs.
//                   v                        | rows
//           the columns' parts               |        A work-group that PERSISTS goes on from job
//                   |  WARPS multipliers <---+        to job, so the next tile's terms arrive while
//                   v                                 this one is written.
//                   C
//
// A warp that multiplies has 16 rows of the tile, and splits them into its own registers.

#ifndef WARPS
#define WARPS 4 // warps that multiply; 4 or 8
#endif
#ifndef TILE_N
#define TILE_N 64 // columns for a work-group; 32, 64 or 128
#endif
#ifndef TILE_K
#define TILE_K 16 // terms of the sum in a step
#endif
#ifndef STAGES
#define STAGES 3 // steps in the ring
#endif
#ifndef RESIDENTS
#define RESIDENTS 1 // work-groups that share a compute unit
#endif
#ifndef PERSISTS
#define PERSISTS 0
#endif

#define TILE_M (16 * WARPS)
#define GROUP (32 * WARPS)
#define SPLITTERS 128
#define COPIERS 128
#define ITEMS (GROUP + SPLITTERS + COPIERS)
#define TILE_ROWS TILE_M
#define TILE_COLUMNS TILE_N

#include "product.h"

#include "bfloat.h"
#include "tensor_cores.h"
#include "tensor_tile.h"

#include "tensor_copy.h"

// Times this, every bit of a subnormal float is within bfloat16's range. An element of 2^112 or a
// sum of 2^96 then overflows, and is left to mend_tile.
#define SCALE 0x1p16f

// A run is 8 terms of a line, and a part of it is a uint4. Each part of a step's columns is kept as
// tensor cores read it: the first runs of 8 lines, then their second runs, and so on.
#define RUNS (TILE_K / 8)
#define SLABS (TILE_K / 16)
#define PART_SIZE (TILE_N * RUNS)
#define OWN_RUNS (PART_SIZE / SPLITTERS)

// All items start with the same number of registers. The multipliers take what the others give up.
#define FIRST_REGISTERS (65536 / RESIDENTS / ITEMS / 8 * 8)
#define COPIER_REGISTERS 72
#define SPLITTER_REGISTERS MAX(24 + 8 * OWN_RUNS, 40)
#define OTHERS_REGISTERS (COPIERS * COPIER_REGISTERS + SPLITTERS * SPLITTER_REGISTERS)
#define MULTIPLIER_REGISTERS MIN((ITEMS * FIRST_REGISTERS - OTHERS_REGISTERS) / GROUP / 8 * 8, 232)
#define SET_REGISTERS(way, count)                                                                  \
    __asm__ volatile(SM_90A "setmaxnreg." way ".sync.aligned.u32 %0;" ::"n"(count))

// Four warps form a warpgroup. If there are two, they take turns at the tensor cores, so the second
// is still at work on one step when the first starts the next.
#define TAKE_TURNS (WARPS == 8)
#define SPLITS (2 + TAKE_TURNS)

// Two barriers. The first warpgroup is READY for a step when its columns are split and the second
// has started the step before.
#define READY 1, GROUP + SPLITTERS
#define SECOND_TURN 2, GROUP

typedef struct __attribute__((aligned(128))) {
#if PERSISTS
    struct {
#else
    union {
#endif
        struct {
            uint4 splits[SPLITS][WIDE_PARTS * PART_SIZE];
            float stages[STAGES][STAGE];
        };
        float tile[TILE_BYTES / 4];
    };
    ulong full[STAGES], empty[STAGES];
} Shared;

// Where a step is kept.
typedef struct {
    uint stage, lap, split;
} Slot;

INLINE Slot after(Slot slot) {
    const bool wraps = slot.stage == STAGES - 1;
    return (Slot){wraps ? 0 : slot.stage + 1, slot.lap ^ wraps,
                  slot.split == SPLITS - 1 ? 0 : slot.split + 1};
}

// A stage's signals: its terms have arrived, and every warp has read them.
#define FULL(slot) local_address(&shared->full[(slot).stage])
#define EMPTY(slot) local_address(&shared->empty[(slot).stage])

// Copying -----------------------------------------------------------------------------------------

INLINE void copy_lines(local float *side, Lines lines, bool along_terms, int run, uint count,
                       uint first, uint first_term, uint k) {
    lines.along_terms = along_terms;
    Copier copier = aim(side, lines, run, count, 0, first, first_term, k);
    UNROLLED(i, count * TILE_K / run / COPIERS) {
        copy(&copier, run, i);
    }
}

// Each layout and alignment has code of its own, in which the distances are constants.
INLINE void copy_side(local float *side, Lines lines, uint count, uint first, uint first_term,
                      uint k) {
    const uint length =
        lines.along_terms ? min(k - first_term, (uint)TILE_K) : min(lines.count - first, count);
    const bool in_chunks = is_aligned(lines.data, lines.pitch, length, CHUNK);
    if (lines.along_terms && in_chunks)
        copy_lines(side, lines, true, CHUNK, count, first, first_term, k);
    else if (lines.along_terms)
        copy_lines(side, lines, true, 1, count, first, first_term, k);
    else if (in_chunks)
        copy_lines(side, lines, false, CHUNK, count, first, first_term, k);
    else
        copy_lines(side, lines, false, 1, count, first, first_term, k);
}

// This and the two functions like it take the slot of a job's first step, and return the next
// job's.
INLINE Slot copy_job(local Shared *shared, const Job *job, Slot slot) {
#pragma unroll 1
    for (uint term = 0; term < job->p.k; term += TILE_K, slot = after(slot)) {
        local float *const stage = shared->stages[slot.stage];
        await(EMPTY(slot), slot.lap ^ 1);
        copy_side(stage, job->p.a, TILE_M, job->top, term, job->p.k);
        copy_side(stage + A_SIZE, job->p.b, TILE_N, job->left, term, job->p.k);
        fire_after_copies(FULL(slot));
    }
    return slot;
}

// Splitting ---------------------------------------------------------------------------------------

// Terms i and i + 4 of a run share a word, as they do for the rows.
INLINE void split_columns(local uint4 *split, local const float *side, bool along_terms) {
    const uint id = (uint)get_local_id(0) % SPLITTERS, line = id % TILE_N;
#define RUN(i) (id / TILE_N + (i) * (SPLITTERS / TILE_N))
    float8 runs[OWN_RUNS];
    if (along_terms) {
        local const float4 *from = (local const float4 *)(side + line * PITCH(TILE_N, true));
        UNROLLED(i, OWN_RUNS) {
            runs[i] = (float8)(from[2 * RUN(i)], from[2 * RUN(i) + 1]);
        }
    } else {
        UNROLLED(i, OWN_RUNS) UNROLLED(j, 8) {
            ((float *)&runs[i])[j] = side[(8 * RUN(i) + j) * PITCH(TILE_N, false) + line];
        }
    }
    UNROLLED(i, OWN_RUNS) {
        const Parts parts = split_in_three(runs[i].s04152637 * SCALE);
        UNROLLED(part, WIDE_PARTS) {
            split[part * PART_SIZE + (line / 8 * RUNS + RUN(i)) * 8 + line % 8] = parts.at[part];
        }
    }
}

INLINE Slot split_job(local Shared *shared, const Job *job, Slot slot) {
#pragma unroll 1
    for (uint term = 0; term < job->p.k; term += TILE_K, slot = after(slot)) {
        await(FULL(slot), slot.lap);
        split_columns(shared->splits[slot.split], shared->stages[slot.stage] + A_SIZE,
                      job->p.b.along_terms);
        publish_stores();
        meet(READY);
    }
    return slot;
}

// Multiplying -------------------------------------------------------------------------------------

// Of each 8 terms, lane 4g + t takes term t of rows g and g + 8, and then their term t + 4.
INLINE void split_rows(Parts *rows, local Shared *shared, Slot slot, bool along_terms) {
    const uint lane = get_local_id(0) % 32, first = (uint)get_local_id(0) / 32 * 16;
    local const float *const side = shared->stages[slot.stage];
    float4 terms[RUNS];
    await(FULL(slot), slot.lap);
    if (along_terms) {
        local const float *from = side + (first + lane % 16) * PITCH(TILE_M, true) + lane / 16 * 4;
        UNROLLED(i, RUNS) {
            terms[i] = as_float4(load_matrices((local const uint4 *)(from + 8 * i)));
        }
    } else {
        const uint pitch = PITCH(TILE_M, false);
        UNROLLED(i, RUNS) {
            local const float *from = side + (8 * i + lane % 4) * pitch + first + lane / 4;
            terms[i] = (float4)(from[0], from[8], from[4 * pitch], from[4 * pitch + 8]);
        }
    }
    UNROLLED(d, SLABS) {
        rows[d] = split_in_three((float8)(terms[2 * d].xzyw, terms[2 * d + 1].xzyw) * SCALE);
    }
}

#define WGMMA_ADD(rows, columns, keep)                                                             \
    __asm__ volatile(WGMMA_OF("bf16") "{%0, %1, %2, %3}, %4, " keep ", 1, 1, 0;"                   \
                     :                                                                             \
                     : "r"(rows.x), "r"(rows.y), "r"(rows.z), "r"(rows.w),                         \
                       "l"(describe(columns, 8 * RUNS))                                            \
                     : "memory")

INLINE void start_product(const Parts *rows, local const uint4 *split) {
    open_product();
    EACH_PRODUCT(WIDE_PARTS, SLABS) {
        const uint4 row = rows[d].at[ROW_PART(WIDE_PARTS)];
        const uint column = matrices_at(split) + column_part * PART_SIZE + 16 * d;
        if (IS_FIRST_PRODUCT)
            WGMMA_ADD(row, column, "0");
        else
            WGMMA_ADD(row, column, "1");
    }
    commit_product();
}

// The next step's rows are split at the end of the loop. At its start, the assembler would move
// that work past the barrier, into the warpgroup's turn.
INLINE Slot multiply_job(float4 *sums, local Shared *shared, const Job *job, Slot slot, uint warp,
                         bool is_last_job) {
    UNROLLED(j, TILE_N / 8) {
        sums[j] = 0;
    }
    Parts rows[SLABS];
    split_rows(rows, shared, slot, job->p.a.along_terms);
#pragma unroll 1
    for (uint left = (job->p.k - 1) / TILE_K;; left--) {
        if (TAKE_TURNS && warp >= 4)
            meet(SECOND_TURN);
        else
            meet(READY);
        start_product(rows, shared->splits[slot.split]);
        if (TAKE_TURNS && warp < 4)
            pass(SECOND_TURN);
        else if (TAKE_TURNS && (left > 0 || !is_last_job))
            pass(READY);
        if (get_local_id(0) % 32 == 0)
            fire(EMPTY(slot));
        slot = after(slot);
        add_product(sums);
        if (left == 0)
            return slot;
        split_rows(rows, shared, slot, job->p.a.along_terms);
    }
}

// Undoes the scales, and leaves the sums in local memory.
INLINE void store_sums(local float *tile, const float4 *sums) {
    const uint lane = get_local_id(0) % 32, row = (uint)get_local_id(0) / 32 * 16 + lane / 4;
    local float2 *const to = (local float2 *)(tile + row * TILE_PITCH) + lane % 4;
    UNROLLED(j, TILE_N / 8) {
        const float4 four = sums[j] * (1 / (SCALE * SCALE));
        to[4 * j] = four.lo;
        to[4 * j + 4 * TILE_PITCH] = four.hi;
    }
}

INLINE void finish_job(local float *tile, const Job *job, const float4 *sums,
                       global uchar *workspace) {
    // After this barrier, no warp still reads where the tile goes.
    const bool needs_mending = any_at(MULTIPLYING, !are_finite(sums));
    store_sums(tile, sums);
    meet(MULTIPLYING);
    if (needs_mending)
        mend_tile(job, tile);
    deliver_tile(job, tile, workspace, after_counters(workspace));
}

// The kernel --------------------------------------------------------------------------------------

#define NO_JOB UINT_MAX

INLINE uint job_after(uint number, Grid grid) {
    const uint next = number + get_num_groups(0);
    return PERSISTS && next < count_jobs(grid) ? next : NO_JOB;
}

#define EACH_JOB(number)                                                                           \
    _Pragma("unroll 1") for (uint number = get_group_id(0); number != NO_JOB;                      \
                             number = job_after(number, GRID))

kernel __attribute__((reqd_work_group_size(ITEMS, 1, 1))) void multiply(PRODUCT_PARAMETERS,
                                                                        uint8 grid) {
    local Shared whole;
    DECLARE_PRODUCT_REGISTERS();
    skip_first_assembly();
    local Shared *const shared = KEPT(Shared, &whole);
    const uint id = get_local_id(0), warp = warp_index();
    if (id < STAGES) {
        open_signal(local_address(&shared->full[id]), COPIERS);
        open_signal(local_address(&shared->empty[id]), WARPS);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    Slot slot = {0, 0, 0};
    if (warp >= WARPS + SPLITTERS / 32) {
        SET_REGISTERS("dec", COPIER_REGISTERS);
        EACH_JOB(number) {
            const Job job = JOB(number);
            slot = copy_job(shared, &job, slot);
        }
        commit_copies();
        await_copies(0);
    } else if (warp >= WARPS) {
        SET_REGISTERS("dec", SPLITTER_REGISTERS);
        EACH_JOB(number) {
            const Job job = JOB(number);
            slot = split_job(shared, &job, slot);
        }
    } else {
        SET_REGISTERS("inc", MULTIPLIER_REGISTERS);
        if (warp >= 4)
            pass(READY);
        EACH_JOB(number) {
            const Job job = JOB(number);
            announce_result(&job);
            float4 sums[TILE_N / 8];
            slot = multiply_job(sums, shared, &job, slot, warp, job_after(number, GRID) == NO_JOB);
            finish_job(shared->tile, &job, sums, workspace);
        }
    }
}
