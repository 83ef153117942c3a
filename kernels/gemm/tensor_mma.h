// tensor_ring.h for compute capability 8.0 and later: cp.async, ldmatrix and mma.sync. A step costs
// one barrier, so this ring needs no signals.

// Starts this item's share of a step's copies, as one batch.
INLINE void RING(fill)(local uint4 *stages, const Source *source, uint step) {
    local uint4 *stage = stages + step % RING_STAGES * STAGE_SIZE + get_local_id(0);
    if (step < source->steps) {
        UNROLLED(slab, RING_DEPTH) UNROLLED(i, SLAB_SIZE / GROUP) {
            const int at = i * GROUP;
            global const uint4 *from =
                at < COLUMNS_SIZE ? source->columns + at : source->rows + (at - COLUMNS_SIZE);
            __asm__ volatile(
                "cp.async.cg.shared.global [%0], [%1], 16;"
                :
                : "r"(local_address(stage + slab * SLAB_SIZE + at)),
                  "l"(from + (step * RING_DEPTH + slab) * source->slab_size + get_local_id(0))
                : "memory");
        }
    }
    __asm__ volatile("cp.async.commit_group;" ::: "memory");
}

INLINE void RING(open)(uint signals) {}

INLINE void RING(start)(local uint4 *stages, uint signals, const Source *source, uint first,
                        uint end) {
#pragma unroll 1
    for (uint step = first; step < min(end, RING_STAGES - 1u); step++)
        RING(fill)(stages, source, step);
}

INLINE void RING(close)(uint signals) {}

INLINE void RING(drain)(uint signals, const Source *source, uint end) {
    __asm__ volatile("cp.async.wait_all;" ::: "memory");
}

INLINE void RING(add_step)(Sums sums, local const uint4 *stage) {
    const uint warp = get_local_id(0) / 32, lane = get_local_id(0) % 32;
    // mma wants the first 8 terms of both units of rows, then the last 8.
    local const uint4 *my_row =
        stage + COLUMNS_SIZE + (2 * warp + lane / 8 % 2) * UNIT_SIZE + lane / 16 * 8 + lane % 8;
    local const uint4 *my_column = stage + lane / 16 * UNIT_SIZE + lane % 16;
    uint4 rows[BLOCKS][RING_DEPTH][PARTS];
    UNROLLED(block, BLOCKS) UNROLLED(d, RING_DEPTH) UNROLLED(part, PARTS) {
        rows[block][d][part] =
            load_matrices(my_row + d * SLAB_SIZE + block * (ROWS_SIZE / BLOCKS) + part * PART_SIZE);
    }
    UNROLLED(pair, TILE_N / 16) {
        uint4 columns[RING_DEPTH][PARTS]; // one unit in .xy, and the next in .zw
        UNROLLED(d, RING_DEPTH) UNROLLED(part, PARTS) {
            columns[d][part] =
                load_matrices(my_column + d * SLAB_SIZE + 2 * pair * UNIT_SIZE + part * PART_SIZE);
        }
        UNROLLED(block, BLOCKS) {
            float4 first = 0, second = 0;
            EACH_PRODUCT(PARTS, RING_DEPTH) {
                const uint4 row = rows[block][d][ROW_PART(PARTS)], column = columns[d][column_part];
                first = JOIN(mma_, PART_TYPE)(row, column.xy, first);
                second = JOIN(mma_, PART_TYPE)(row, column.zw, second);
            }
            sums[block][2 * pair] += first;
            sums[block][2 * pair + 1] += second;
        }
    }
}

INLINE void RING(add_products)(Sums sums, local uint4 *stages, uint signals, const Source *source) {
    for (uint step = 0; step < source->steps; step++) {
        __asm__ volatile("cp.async.wait_group %0;" ::"n"(RING_STAGES - 2) : "memory");
        barrier(CLK_LOCAL_MEM_FENCE);
        RING(fill)(stages, source, step + RING_STAGES - 1);
        RING(add_step)(sums, stages + step % RING_STAGES * STAGE_SIZE);
    }
}
