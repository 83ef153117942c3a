// tensor_ring.h for Hopper: bulk copies, mbarrier signals and wgmma.
//
// Four warps form a warpgroup, which multiplies 64 rows by TILE_N columns straight from local
// memory. No barrier ties two warpgroups together, so they fall into turns: one adds a product to
// its sums while the other has the tensor cores. The warps share the refills. Each stage has two
// signals: FULL when its bytes have arrived, and EMPTY when every warp has finished with it.

#define PIECES (2 * RING_DEPTH)
#define FULL(stage) local_address(signals + (stage))
#define EMPTY(stage) local_address(signals + RING_STAGES + (stage))

// Starts this warp's share of a step's copies: a slab's columns or rows are one piece.
INLINE void RING(fill)(local uint4 *stages, local ulong *signals, const Source *source, uint step,
                       uint warp) {
    UNROLLED(round, (PIECES + WARPS - 1) / WARPS) {
        const uint piece = round * WARPS + warp, slab = piece / 2, is_rows = piece % 2;
        local uint4 *to = stages + step % RING_STAGES * STAGE_SIZE + slab * SLAB_SIZE;
        global const uint4 *from = is_rows ? source->rows : source->columns;
        if (piece < PIECES)
            __asm__ volatile(
                "{ .reg .pred leader; elect.sync _|leader, -1;\n"
                "@leader mbarrier.arrive.expect_tx.shared.b64 _, [%3], %2;\n"
                "@leader cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
                "[%0], [%1], %2, [%3]; }"
                :
                : "r"(local_address(to + is_rows * COLUMNS_SIZE)),
                  "l"(from + (step * RING_DEPTH + slab) * source->slab_size),
                  "r"(16 * (is_rows ? ROWS_SIZE : COLUMNS_SIZE)), "r"(FULL(step % RING_STAGES))
                : "memory");
    }
}

INLINE void RING(open)(local ulong *signals) {
    const uint stage = get_local_id(0);
    if (stage < RING_STAGES)
        __asm__ volatile("mbarrier.init.shared.b64 [%0], %1; mbarrier.init.shared.b64 [%2], %3;\n"
                         "fence.proxy.async.shared::cta;"
                         :
                         : "r"(FULL(stage)), "n"(PIECES), "r"(EMPTY(stage)), "n"(WARPS)
                         : "memory");
}

INLINE void RING(start)(local uint4 *stages, local ulong *signals, const Source *source) {
    const uint warp = warp_index();
#pragma unroll 1
    for (uint step = 0; step < min((uint)RING_STAGES, source->steps); step++)
        RING(fill)(stages, signals, source, step, warp);
}

INLINE void RING(drain)(local ulong *signals, const Source *source) {
#pragma unroll 1
    for (uint stage = 0; stage < min((uint)RING_STAGES, source->steps); stage++)
        await(FULL(stage), 0);
}

#define WGMMA_ADD(rows, columns, keep)                                                             \
    __asm__ volatile(WGMMA_OF(TEXT_OF(PART_TYPE)) "%0, %1, " keep ", 1, 1, 0, 0;"                  \
                     :                                                                             \
                     : "l"(rows), "l"(columns)                                                     \
                     : "memory")

INLINE void RING(start_product)(ulong rows, ulong columns) {
    open_product();
    EACH_PRODUCT {
        const ulong row = rows + d * SLAB_SIZE + ROW_PART * PART_SIZE;
        const ulong column = columns + d * SLAB_SIZE + column_part * PART_SIZE;
        if (IS_FIRST_PRODUCT)
            WGMMA_ADD(row, column, "0");
        else
            WGMMA_ADD(row, column, "1");
    }
    commit_product();
}

// A warpgroup has only the other's turn in which to add up a product and start the next, and is
// late if it must also look at a signal. So it does that while its own products are under way.
INLINE void RING(add_products)(Sums sums, local uint4 *stages, local ulong *signals,
                               const Source *source) {
    const uint id = get_local_id(0), warp = warp_index();
    await(FULL(0), 0);
    for (uint step = 0; step < source->steps; step++) {
        const uint stage = step % RING_STAGES;
        const ulong columns = describe(stages + stage * STAGE_SIZE, UNIT_SIZE);
        const ulong rows = columns + COLUMNS_SIZE + warp / 4 * 8 * UNIT_SIZE;
        UNROLLED(block, BLOCKS) {
            RING(start_product)(rows + block * (ROWS_SIZE / BLOCKS), columns);
            // By now the other warpgroup has left the previous stage, so this seldom waits.
            if (block == BLOCKS - 1 && step > 0 && step - 1 + RING_STAGES < source->steps) {
                await(EMPTY((step - 1) % RING_STAGES), (step - 1) / RING_STAGES);
                RING(fill)(stages, signals, source, step - 1 + RING_STAGES, warp);
            }
            // In a ring of two, the next step is the one that has only just been asked for.
            if (block == (RING_STAGES > 2 ? 0 : BLOCKS - 1) && step + 1 < source->steps)
                await(FULL((step + 1) % RING_STAGES), (step + 1) / RING_STAGES);
            add_product(sums[block]);
        }
        if (id % 32 == 0)
            __asm__ volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(EMPTY(stage)) : "memory");
    }
}
