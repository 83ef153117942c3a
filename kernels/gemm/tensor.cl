// fp32 GEMM on fp16 tensor cores, at fp32 accuracy, from the halves that tensor_pack.cl wrote.
//
//     a·b ≈ a.low·b.high + a.high·b.low + a.high·b.high        (low·low is under 2^-22 of it)
//
// Tensor cores truncate as they add, so they only sum one step of DEPTH slabs, from zero and small
// products first. The running sums are kept outside them, where additions round to nearest.
//
//                  TILE_N
//              +------------+
//              |   warp 0   | 16 rows     Each step's slabs pass through a ring of STAGES stages
//      block 0 |   warp 1   |             in local memory. tensor_wgmma.h does that on Hopper, and
//              |    ...     |             tensor_mma.h on other GPUs since Ampere.
//              +------------+
//              |   warp 0   |             A tile whose lines do not split accurately is computed
//      block 1 |    ...     |             from the original matrices by direct.h instead.
//              +------------+

#ifndef WARPS
#define WARPS 4 // warps in a work-group; 4 or 8
#endif
#ifndef BLOCKS
#define BLOCKS 2 // blocks of 16 rows for a warp; 1 or 2
#endif
#ifndef TILE_N
#define TILE_N 128 // columns for a work-group; 64 or 128
#endif
#ifndef DEPTH
#define DEPTH 1 // slabs of 16 terms in a step
#endif
#ifndef STAGES
#define STAGES 2 // steps in local memory
#endif

#define TILE_M (16 * WARPS * BLOCKS)
// Tiles run down bands of this many, so that those in flight share lines.
#define BAND_TILES (TILE_M > 128 ? 4u : 8u)

#include "direct.h"

#include "split.h"

// In a stage, each slab has the tile's columns and then its rows. Sizes count uint4.
#define COLUMNS_SIZE (TILE_N * LINE_SIZE)
#define ROWS_SIZE (TILE_M * LINE_SIZE)
#define SLAB_SIZE (COLUMNS_SIZE + ROWS_SIZE)
#define STAGE_SIZE (DEPTH * SLAB_SIZE)
#define ROW_PITCH (TILE_N + 8) // floats between rows of sums on their way out
#define SCRATCH_SIZE MAX(MAX(STAGE_SIZE *STAGES, DIRECT_SCRATCH), WARPS * 8 * ROW_PITCH / 4)

// Where a tile's lines start in the packed inputs.
typedef struct {
    global const uint4 *columns, *rows;
    size_t slab_size;
    uint steps;
} Source;

typedef float4 Sums[BLOCKS][TILE_N / 8]; // as tensor_cores.h lays them out

#if WGMMA
#include "tensor_wgmma.h"
#else
#include "tensor_mma.h"
#endif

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

// The compiler would turn `if` into a branch around the reads too, and wait for each in turn.
INLINE void store_if(bool condition, global Vector *to, Vector value) {
#define IF_WANTED "{ .reg .pred wanted; setp.ne.u32 wanted, %0, 0; @wanted "
#if VECTOR == 4
    __asm__ volatile(IF_WANTED "st.global.v4.f32 [%1], {%2, %3, %4, %5}; }"
                     :
                     : "r"((uint)condition), "l"(to), "f"(value.x), "f"(value.y), "f"(value.z),
                       "f"(value.w));
#else
    __asm__ volatile(IF_WANTED "st.global.f32 [%1], %2; }"
                     :
                     : "r"((uint)condition), "l"(to), "f"(value));
#endif
}

INLINE void warp_barrier(void) {
    __asm__ volatile("bar.warp.sync -1;" ::: "memory");
}

// On the way out a warp's lanes form a grid, ACROSS vectors wide, and each takes RUNS from a row.
#define ACROSS MIN(32, TILE_N / VECTOR)
#define DOWN (32 / ACROSS)
#define RUNS (TILE_N / VECTOR / ACROSS)
#define COLUMN(j) (((uint)get_local_id(0) % ACROSS + (j)*ACROSS) * VECTOR)

// Each warp passes 8 rows at a time through local memory, so that its stores cover whole cache
// lines however the rows of C are aligned.
INLINE void write_sums(const Product *p, uint top, uint left, Sums sums, local const int *exponents,
                       local float *scratch, bool adds_to_c) {
    const uint height = p->a.count - top, width = p->b.count - left;
    global float *corner = p->c + (size_t)top * p->c_pitch + left;
    const uint warp = get_local_id(0) / 32, lane = get_local_id(0) % 32;
    local float *rows = scratch + warp * 8 * ROW_PITCH;
    int column_exponents[RUNS][VECTOR];
    UNROLLED(j, RUNS) UNROLLED(e, VECTOR) {
        column_exponents[j][e] = exponents[COLUMN(j) + e];
    }
    barrier(CLK_LOCAL_MEM_FENCE); // another warp may still be reading the stages
    UNROLLED(block, BLOCKS) UNROLLED(lower, 2) {
        local float2 *pairs = (local float2 *)(rows + lane / 4 * ROW_PITCH) + lane % 4;
        UNROLLED(j, TILE_N / 8) {
            pairs[4 * j] = lower ? sums[block][j].hi : sums[block][j].lo;
        }
        warp_barrier();
        UNROLLED(i, 8 / DOWN) {
            const uint row = i * DOWN + lane / ACROSS;
            const uint y = 16 * (block * WARPS + warp) + 8 * lower + row;
            global Vector *to = (global Vector *)(corner + (size_t)y * p->c_pitch + COLUMN(0));
            Fetched runs[RUNS];
            UNROLLED(j, RUNS) {
                runs[j].whole = *(local const Vector *)(rows + row * ROW_PITCH + COLUMN(j));
                UNROLLED(e, VECTOR) {
                    const int exponent = column_exponents[j][e] + exponents[TILE_N + y];
                    runs[j].at[e] = p->alpha * scale_back(runs[j].at[e], exponent);
                }
            }
            if (adds_to_c && y < height) {
                UNROLLED(j, RUNS) {
                    runs[j].whole += COLUMN(j) < width ? p->beta * to[j * ACROSS] : (Vector)0;
                }
            }
            UNROLLED(j, RUNS) {
                store_if(y < height && COLUMN(j) < width, to + j * ACROSS, runs[j].whole);
            }
        }
        warp_barrier();
    }
}

// One work-group for each tile. DEPTH divides the number of slabs. A tile's flag says whether it
// took the wide-range path.
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void multiply(PRODUCT_PARAMETERS,
                                                                        uint4 packing) {
    local uint4 stages[SCRATCH_SIZE] __attribute__((aligned(128)));
    local ulong signals[2 * STAGES];
    local int exponents[TILE_N + TILE_M];
    local uint worst[2][2];
    DECLARE_PRODUCT_REGISTERS();

    const Product p = PRODUCT(0);
    const uint id = get_local_id(0), tile = get_group_id(0);
    const uint b_lines = packing.x, a_lines = packing.y;
    global const uint4 *packed = (global const uint4 *)workspace;
    const uint band_size = BAND_TILES * (b_lines / TILE_N),
               band_top = tile / band_size * BAND_TILES;
    const uint band_height = min(BAND_TILES, a_lines / TILE_M - band_top);
    const uint top = (band_top + tile % band_size % band_height) * TILE_M;
    const uint left = tile % band_size / band_height * TILE_N;
    const Source source = {packed + (size_t)left * LINE_SIZE,
                           packed + (size_t)(b_lines + top) * LINE_SIZE, slab_size(packing),
                           packing.z / DEPTH};
    open_ring(signals);
    if (id < 4)
        worst[id / 2][id % 2] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    start_ring(stages, signals, &source);

    global const Line *records = line_records(workspace, packing);
    const bool is_accurate =
        survey_lines(exponents, worst, records + left, records + b_lines + top, p.k);
    if (id == 0)
        tile_flags(workspace, packing)[tile] = !is_accurate;
    if (is_accurate) {
        Sums sums;
        UNROLLED(block, BLOCKS) UNROLLED(j, TILE_N / 8) {
            sums[block][j] = 0;
        }
        add_products(sums, stages, signals, &source);
        // Two copies, as a branch in each row would keep the usual one's reads from overlapping.
        if (beta == 0)
            write_sums(&p, top, left, sums, exponents, (local float *)stages, false);
        else
            write_sums(&p, top, left, sums, exponents, (local float *)stages, true);
    } else {
        drain_ring(signals, &source);
        barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 1
        for (uint row = top; row < min(top + TILE_M, p.a.count); row += 16 * WARPS)
            multiply_directly(&p, row, left, stages);
    }
}
