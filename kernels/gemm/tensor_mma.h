// The main loop of tensor.cl for compute capability 8.0 and later: cp.async, ldmatrix and mma.sync.
// A step costs one barrier, so this ring needs no signals.

// Starts this item's share of a step's copies, as one batch.
INLINE void fill_stage(local uint4 *stages, const Source *source, uint step) {
    local uint4 *stage = stages + step % STAGES * STAGE_SIZE + get_local_id(0);
    if (step < source->steps) {
        UNROLLED(slab, DEPTH) UNROLLED(i, SLAB_SIZE / GROUP) {
            const int at = i * GROUP;
            global const uint4 *from =
                at < COLUMNS_SIZE ? source->columns + at : source->rows + (at - COLUMNS_SIZE);
            __asm__ volatile(
                "cp.async.cg.shared.global [%0], [%1], 16;"
                :
                : "r"(local_address(stage + slab * SLAB_SIZE + at)),
                  "l"(from + (step * DEPTH + slab) * source->slab_size + get_local_id(0))
                : "memory");
        }
    }
    __asm__ volatile("cp.async.commit_group;" ::: "memory");
}

INLINE void open_ring(local ulong *signals) {}

INLINE void start_ring(local uint4 *stages, local ulong *signals, const Source *source) {
    UNROLLED(step, STAGES - 1) {
        fill_stage(stages, source, step);
    }
}

INLINE void drain_ring(local ulong *signals, const Source *source) {
    __asm__ volatile("cp.async.wait_all;" ::: "memory");
}

// Lanes 8i to 8i+7 name the lines of matrix i. Each lane gets its pair of halves from all four.
INLINE uint4 load_matrices(local const uint4 *line) {
    uint x, y, z, w;
    __asm__ volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(x), "=r"(y), "=r"(z), "=r"(w)
                     : "r"(local_address(line)));
    return (uint4)(x, y, z, w);
}

INLINE void add_step(Sums sums, local const uint4 *stage) {
    const uint warp = get_local_id(0) / 32, lane = get_local_id(0) % 32;
    // mma wants the first 8 terms of both units of rows, then the last 8.
    local const uint4 *my_row =
        stage + COLUMNS_SIZE + (2 * warp + lane / 8 % 2) * UNIT_SIZE + lane / 16 * 8 + lane % 8;
    uint4 high[BLOCKS][DEPTH], low[BLOCKS][DEPTH];
    UNROLLED(block, BLOCKS) UNROLLED(d, DEPTH) {
        local const uint4 *row = my_row + d * SLAB_SIZE + block * (ROWS_SIZE / BLOCKS);
        high[block][d] = load_matrices(row);
        low[block][d] = load_matrices(row + LOW_PARTS);
    }
    UNROLLED(j, TILE_N / 8) {
        uint4 b[DEPTH]; // high parts in .xy and low parts in .zw
        UNROLLED(d, DEPTH) {
            b[d] = load_matrices(stage + d * SLAB_SIZE + j * UNIT_SIZE + lane);
        }
        UNROLLED(block, BLOCKS) {
            float4 product = 0;
            UNROLLED(d, DEPTH) {
                product = mma_half(low[block][d], b[d].xy, product);
            }
            UNROLLED(d, DEPTH) {
                product = mma_half(high[block][d], b[d].zw, product);
            }
            UNROLLED(d, DEPTH) {
                product = mma_half(high[block][d], b[d].xy, product);
            }
            sums[block][j] += product;
        }
    }
}

INLINE void add_products(Sums sums, local uint4 *stages, local ulong *signals,
                         const Source *source) {
    for (uint step = 0; step < source->steps; step++) {
        __asm__ volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
        barrier(CLK_LOCAL_MEM_FENCE);
        fill_stage(stages, source, step + STAGES - 1);
        add_step(sums, stages + step % STAGES * STAGE_SIZE);
    }
}
