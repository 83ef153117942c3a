// fp32 GEMM by mma.sync on bfloat16 with no packing, for products that are too small, too skinny
// or too many to repay it. Three bfloat16 parts hold a float exactly, and six of their nine
// products matter:
//
//     a·b ≈ (low·high + middle·middle + high·low) + (middle·high + high·middle) + high·high
//
// Tensor cores truncate as they add, so they only sum one step of 16 terms, from zero and
// small products first. The running sums are kept outside them, where additions round to nearest.
//
//         TILE_N
//     +------------+              A warp reads blocks of 16 lines, and splits them in registers.
//     |   warp 0   | 16 rows      Its own rows stay there. The tile's columns are shared out among
//     |   warp 1   |              the warps, and pass through two stages in local memory.
//     |    ...     |
//     +------------+              Under SWAP the tile is one of C's transpose, for products with
//                                 few rows.
//
// The order of lines and of terms within a block is ours to choose. Lane 4g + t takes lines 2g and
// 2g + 1 and terms 4t to 4t + 3, so that it reads vectors from either layout, and ends up with the
// sums of 2 rows by 4 neighbouring columns.

#ifndef WARPS
#define WARPS 4 // warps in a work-group; 4 or 8
#endif
#ifndef TILE_N
#define TILE_N 64 // columns for a work-group; 16, 32, 64 or 128
#endif
#ifndef SWAP
#define SWAP 0
#endif

#define GROUP (32 * WARPS)
#define TILE_ROWS (SWAP ? TILE_N : 16 * WARPS)
#define TILE_COLUMNS (SWAP ? 16 * WARPS : TILE_N)

#include "product.h"

#include "bfloat.h"
#include "tensor_cores.h"
#include "tensor_tile.h"

#define STEP_TERMS 16
#define COLUMN_BLOCKS (TILE_N / 16)
#define SHARE ((COLUMN_BLOCKS + WARPS - 1) / WARPS) // blocks of columns that a warp splits

// Sizes in local memory, in uint4. A plane is one part of one step of the tile's columns.
#define PLANE (32 * COLUMN_BLOCKS)
#define STAGE_SIZE (WIDE_PARTS * PLANE)

// Times 2^16, every bit of a subnormal float is within bfloat16's range.
#define USUAL_EXPONENT 16

// A lane's share of a block of lines: where its next step is, and the last step that it read.
typedef struct {
    global const float *from[2];
    int terms_left;
    float4 terms[2];
} Reader;

INLINE void start_reader(Reader *reader, Lines lines, uint first, uint k) {
    const uint lane = get_local_id(0) % 32, line = first + lane / 4 * 2, term = lane % 4 * 4;
    UNROLLED(i, 2) {
        const uint last = lines.count - (VECTOR == 4 && !lines.along_terms ? 2 : 1);
        reader->from[i] = term_of(lines, min(line + i, last), term);
    }
    reader->terms_left = k;
}

INLINE void read_terms(Reader *reader, Lines lines, bool is_whole) {
    const int left = reader->terms_left - (int)(get_local_id(0) % 4 * 4);
    if (VECTOR == 4 && lines.along_terms) {
        UNROLLED(i, 2) {
            reader->terms[i] =
                is_whole || left > 0 ? *(global const float4 *)reader->from[i] : (float4)0;
        }
        return;
    }
    float2 pairs[4];
    UNROLLED(j, 4) {
        const size_t at = j * term_step(lines);
        pairs[j] = 0;
        if (is_whole || j < left)
            pairs[j] = VECTOR == 4 ? *(global const float2 *)(reader->from[0] + at)
                                   : (float2)(reader->from[0][at], reader->from[1][at]);
    }
    reader->terms[0] = (float4)(pairs[0].x, pairs[1].x, pairs[2].x, pairs[3].x);
    reader->terms[1] = (float4)(pairs[0].y, pairs[1].y, pairs[2].y, pairs[3].y);
}

// Terms past the end are zeros, and lines past the edge repeat earlier ones.
INLINE void read_step(Reader *reader, Lines lines) {
    if (reader->terms_left >= STEP_TERMS)
        read_terms(reader, lines, true);
    else
        read_terms(reader, lines, false);
    reader->terms_left -= STEP_TERMS;
    UNROLLED(i, 2) {
        reader->from[i] += STEP_TERMS * term_step(lines);
    }
}

// The parts are in the order of registers that tensor cores take for 16 rows.
INLINE Parts split(const Reader *reader, float scale) {
    const float4 first = reader->terms[0], second = reader->terms[1];
    return split_in_three((float8)(first.lo, second.lo, first.hi, second.hi) * scale);
}

// Splits a block of columns into its place in a stage: two units of 8 lines, one after the other.
INLINE void stage_columns(local uint4 *block, const Reader *reader, float scale) {
    const Parts parts = split(reader, scale);
    UNROLLED(part, WIDE_PARTS) {
        block[part * PLANE + get_local_id(0) % 32] = parts.at[part].xzyw;
    }
}

INLINE void add_step(float4 *sums, const Parts *rows, local const uint4 *stage) {
    UNROLLED(block, COLUMN_BLOCKS) {
        local const uint4 *columns = stage + 32 * block + get_local_id(0) % 32;
        float4 first = 0, second = 0;
        EACH_PRODUCT(WIDE_PARTS, 1) {
            const uint4 row = rows->at[ROW_PART(WIDE_PARTS)], column = columns[column_part * PLANE];
            first = mma_bf16(row, column.xy, first);
            second = mma_bf16(row, column.zw, second);
        }
        sums[2 * block] += first;
        sums[2 * block + 1] += second;
    }
}

// A tile's operands, as the tensor cores see them: under SWAP, its rows are columns of C.
typedef struct {
    Lines rows, columns;
    uint top, left, k;
} Operands;

INLINE bool has_block(uint block) {
    return COLUMN_BLOCKS % WARPS == 0 || block < COLUMN_BLOCKS;
}

// Leaves in `sums` the product of the rows times 2^exponents.x and the columns times 2^exponents.y.
INLINE void add_scaled(float4 *sums, const Operands *of, int2 exponents, local uint4 *stages) {
    const uint warp = warp_index(), steps = (of->k + STEP_TERMS - 1) / STEP_TERMS;
    const float2 scales = as_float2((127 + exponents) << 23);
#define EACH_BLOCK UNROLLED(i, SHARE) if (has_block(i * WARPS + warp))
    Reader rows, columns[SHARE];
    start_reader(&rows, of->rows, of->top + 16 * warp, of->k);
    read_step(&rows, of->rows);
    EACH_BLOCK {
        start_reader(&columns[i], of->columns, of->left + 16 * (i * WARPS + warp), of->k);
        read_step(&columns[i], of->columns);
    }
    UNROLLED(j, TILE_N / 8) {
        sums[j] = 0;
    }
#pragma unroll 1
    for (uint step = 0; step < steps; step++) {
        local uint4 *stage = stages + step % 2 * STAGE_SIZE;
        EACH_BLOCK stage_columns(stage + 32 * (i * WARPS + warp), &columns[i], scales.y);
        const Parts row_parts = split(&rows, scales.x);
        read_step(&rows, of->rows);
        EACH_BLOCK read_step(&columns[i], of->columns);
        barrier(CLK_LOCAL_MEM_FENCE);
        add_step(sums, &row_parts, stage);
    }
}

// The exponent that puts the largest finite magnitude of some lines at 2^SAFE_EXPONENT.
INLINE int safe_exponent(Lines lines, uint first, uint count, uint k, local int *largest) {
    if (get_local_id(0) == 0)
        *largest = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    int mine = 0;
    count = min(count, lines.count - first);
#pragma unroll 1
    for (uint row = get_local_id(0) / 32; row < (lines.along_terms ? count : k); row += WARPS) {
#pragma unroll 1
        for (uint at = get_local_id(0) % 32; at < (lines.along_terms ? k : count); at += 32) {
            const uint line = first + (lines.along_terms ? row : at),
                       term = lines.along_terms ? at : row;
            const int biased = as_int(*term_of(lines, line, term)) >> 23 & 0xff;
            mine = biased < 0xff ? max(mine, biased) : mine;
        }
    }
    atomic_max(largest, mine);
    barrier(CLK_LOCAL_MEM_FENCE);
    const int exponent = min(SAFE_EXPONENT - (*largest - 127), 126);
    barrier(CLK_LOCAL_MEM_FENCE);
    return exponent;
}

// Divides the sums by 2^exponent, and leaves them in local memory or else writes them to C.
INLINE void store_sums(const Job *job, local float *tile, bool to_c, const float4 *sums,
                       int exponent) {
    const uint warp = get_local_id(0) / 32, lane = get_local_id(0) % 32;
    const float2 back = factors_of(-exponent);
    UNROLLED(block, COLUMN_BLOCKS) UNROLLED(i, 2) {
        const float2 even = i ? sums[2 * block].hi : sums[2 * block].lo;
        const float2 odd = i ? sums[2 * block + 1].hi : sums[2 * block + 1].lo;
        const float4 four = (float4)(even.x, odd.x, even.y, odd.y) * back.x * back.y;
        const uint row = 16 * warp + lane / 4 * 2 + i, column = 16 * block + lane % 4 * 4;
#if SWAP
        local float *to = tile + column * TILE_PITCH + row;
        to[0] = four.x;
        to[TILE_PITCH] = four.y;
        to[2 * TILE_PITCH] = four.z;
        to[3 * TILE_PITCH] = four.w;
#else
        if (to_c)
            write_four(&job->p, job->top + row, job->left + column, four);
        else
            *(local float4 *)(tile + row * TILE_PITCH + column) = four;
#endif
    }
}

// A tile that overflows at the usual scale is computed once more, at scales fitted to its operands.
kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void multiply(PRODUCT_PARAMETERS,
                                                                        uint8 grid) {
    local uint4 stages[MAX(2 * STAGE_SIZE, TILE_BYTES / 16)] __attribute__((aligned(128)));
    const Job job = JOB(get_group_id(0));
#if SWAP
    const Operands of = {job.p.b, job.p.a, job.left, job.top, job.p.k};
#else
    const Operands of = {job.p.a, job.p.b, job.top, job.left, job.p.k};
#endif
    announce_result(&job);

    float4 sums[TILE_N / 8];
    int2 exponents = USUAL_EXPONENT;
    bool needs_mending = false;
#pragma unroll 1
    for (bool is_refitted = false;; is_refitted = true) {
        add_scaled(sums, &of, exponents, stages);
        if (is_refitted) {
            UNROLLED(j, TILE_N / 8) {
                sums[j] = distrust_under(sums[j], of.k * CLEAR_OF_UNDERFLOW);
            }
        }
        needs_mending = any_at(MULTIPLYING, !are_finite(sums));
        if (!needs_mending || is_refitted)
            break;
        local int *largest = (local int *)stages;
        const int2 safe = {safe_exponent(of.rows, of.top, 16 * WARPS, of.k, largest),
                           safe_exponent(of.columns, of.left, TILE_N, of.k, largest)};
        if (min(safe.x, safe.y) >= USUAL_EXPONENT)
            break; // nothing overflowed: the inputs hold Inf or NaN
        exponents = safe;
    }

    local float *const tile = (local float *)stages;
#if VECTOR == 4 && !SWAP
    // Whole vectors that need nothing more are written fastest straight from the registers.
    if (job.p.beta == 0 && job.parts == 1 && !needs_mending) {
        store_sums(&job, tile, true, sums, exponents.x + exponents.y);
        return;
    }
#endif
    store_sums(&job, tile, false, sums, exponents.x + exponents.y);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (needs_mending)
        mend_tile(&job, tile);
    deliver_tile(&job, tile, workspace, after_counters(workspace));
}
