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
//              |   warp 0   |             tensor_widen.h packs them again as three bfloat16 parts,
//      block 1 |    ...     |             and the tile takes six products of those.
//              +------------+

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

#define TILE_M (16 * WARPS * BLOCKS)
#define GROUP (32 * WARPS)
#define TILE_ROWS TILE_M
#define TILE_COLUMNS TILE_N

#include "product.h"

#include "split.h"
#include "tensor_cores.h"
#include "tensor_tile.h"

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

// Notes the exponents of the tile's columns and rows, and says whether all split accurately.
INLINE bool survey_lines(local int *exponents, local uint worst[2][2], global const Line *columns,
                         global const Line *rows, uint k) {
    for (uint i = get_local_id(0); i < TILE_N + TILE_M; i += GROUP) {
        const bool is_row = i >= TILE_N;
        const Line line = *(is_row ? rows + (i - TILE_N) : columns + i);
        exponents[i] = line.exponent;
        raise_to_largest(&worst[is_row][0], line.small + line.lossy);
        raise_to_largest(&worst[is_row][1], line.lossy);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    return splits_accurately((ulong)worst[0][0] + worst[1][0], worst[0][1] || worst[1][1], k);
}

INLINE void clear_sums(Sums sums) {
    UNROLLED(block, BLOCKS) UNROLLED(j, TILE_N / 8) {
        sums[block][j] = 0;
    }
}

// Undoes the lines' scales, and leaves the sums in local memory.
INLINE void store_sums(local float *tile, Sums sums, local const int *exponents) {
    const uint warp = get_local_id(0) / 32, lane = get_local_id(0) % 32;
    float2 of_rows[BLOCKS][2];
#define ROW (16 * (block * WARPS + warp) + 8 * lower + lane / 4)
    UNROLLED(block, BLOCKS) UNROLLED(lower, 2) {
        of_rows[block][lower] = factors_of(exponents[TILE_N + ROW]);
    }
    UNROLLED(j, TILE_N / 8) {
        const uint column = 8 * j + lane % 4 * 2;
        const int2 of_pair = *(local const int2 *)(exponents + column);
        const float2 of_even = factors_of(of_pair.x), of_odd = factors_of(of_pair.y);
        UNROLLED(block, BLOCKS) UNROLLED(lower, 2) {
            const float2 pair = lower ? sums[block][j].hi : sums[block][j].lo;
            const float2 even = of_rows[block][lower] * of_even,
                         odd = of_rows[block][lower] * of_odd;
            *(local float2 *)(tile + ROW * TILE_PITCH + column) =
                (float2)(pair.x * even.x * even.y, pair.y * odd.x * odd.y);
        }
    }
}

// DEPTH divides the number of slabs, and those of each part.
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void multiply(PRODUCT_PARAMETERS,
                                                                        uint4 grid, uint4 packing) {
    local uint4 stages[MAX(RING_SIZE, TILE_BYTES / 16)] __attribute__((aligned(128)));
    local ulong narrow_signals[2 * STAGES], wide_signals[2 * WIDE_STAGES];
    local int exponents[TILE_N + TILE_M] __attribute__((aligned(8)));
    local uint worst[2][2];
    DECLARE_PRODUCT_REGISTERS();
    skip_first_assembly();

    const Product whole = PRODUCT(0);
    const Job job = job_at(whole, place_in_bands(grid), grid);
    const Packed packed = packed_in(workspace, packing);
    const uint id = get_local_id(0), first_row = packing.x + job.top;
    const uint first = job.part * (grid.w / 16), end = min(first + grid.w / 16, packing.z);
    const Source narrow =
        narrow_source(packed.narrow, packed.lines, job.left, first_row, first, end);
    narrow_open(narrow_signals);
    wide_open(wide_signals);
    if (id < 4)
        worst[id / 2][id % 2] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    narrow_start(stages, narrow_signals, &narrow);

    const bool is_narrow = survey_lines(exponents, worst, packed.records + job.left,
                                        packed.records + first_row, whole.k);
    announce_result(&job);
    if (id == 0)
        packed.flags[job.number] = !is_narrow;
    Sums sums;
    bool needs_mending = false;
    if (is_narrow) {
        clear_sums(sums);
        narrow_add_products(sums, stages, narrow_signals, &narrow);
    } else {
        narrow_drain(narrow_signals, &narrow);
        const bool may_underflow =
            widen_tile(&packed, &whole, job.top, job.left, packing, exponents);
        const Source wide = wide_source(packed.wide, packed.lines, job.left, first_row, first, end);
        wide_start(stages, wide_signals, &wide);
        clear_sums(sums);
        wide_add_products(sums, stages, wide_signals, &wide);
        const float least = may_underflow ? job.p.k * CLEAR_OF_UNDERFLOW : 0;
        UNROLLED(block, BLOCKS) {
            UNROLLED(j, TILE_N / 8) {
                sums[block][j] = distrust_under(sums[block][j], least);
            }
            needs_mending |= !are_finite(sums[block]);
        }
    }

    local float *const tile = (local float *)stages;
    barrier(CLK_LOCAL_MEM_FENCE); // another warp may still be reading the stages
    store_sums(tile, sums, exponents);
    if (any_in_group(needs_mending))
        mend_tile(&job, tile);
    deliver_tile(&job, tile, workspace, packed.rest);
}
