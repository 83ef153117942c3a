// The main loop of tensor.cl for Hopper: bulk copies, mbarrier signals and wgmma.
//
// Four warps form a warpgroup, which multiplies 64 rows by TILE_N columns straight from local
// memory. No barrier ties two warpgroups together, so they fall into turns: one adds a product to
// its sums while the other has the tensor cores. The warps share the refills. Each stage has two
// signals: FULL when its bytes have arrived, and EMPTY when every warp has finished with it.

#define PIECES (2 * DEPTH)
#define FULL(stage) local_address(signals + (stage))
#define EMPTY(stage) local_address(signals + STAGES + (stage))

// Waits until a signal has fired for the given lap of the ring.
INLINE void await(uint signal, uint lap) {
    uint has_fired;
    do {
        __asm__ volatile(
            "{ .reg .pred fired; mbarrier.try_wait.parity.shared.b64 fired, [%1], %2;\n"
            "selp.u32 %0, 1, 0, fired; }"
            : "=r"(has_fired)
            : "r"(signal), "r"(lap % 2)
            : "memory");
    } while (!has_fired);
}

// Starts this warp's share of a step's copies: a slab's columns or rows are one piece.
INLINE void fill_stage(local uint4 *stages, local ulong *signals, const Source *source, uint step,
                       uint warp) {
    UNROLLED(round, (PIECES + WARPS - 1) / WARPS) {
        const uint piece = round * WARPS + warp, slab = piece / 2, is_rows = piece % 2;
        local uint4 *to = stages + step % STAGES * STAGE_SIZE + slab * SLAB_SIZE;
        global const uint4 *from = is_rows ? source->rows : source->columns;
        if (piece < PIECES)
            __asm__ volatile(
                "{ .reg .pred leader; elect.sync _|leader, -1;\n"
                "@leader mbarrier.arrive.expect_tx.shared.b64 _, [%3], %2;\n"
                "@leader cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
                "[%0], [%1], %2, [%3]; }"
                :
                : "r"(local_address(to + is_rows * COLUMNS_SIZE)),
                  "l"(from + (step * DEPTH + slab) * source->slab_size),
                  "r"(16 * (is_rows ? ROWS_SIZE : COLUMNS_SIZE)), "r"(FULL(step % STAGES))
                : "memory");
    }
}

INLINE void open_ring(local ulong *signals) {
    const uint stage = get_local_id(0);
    if (stage < STAGES)
        __asm__ volatile("mbarrier.init.shared.b64 [%0], %1; mbarrier.init.shared.b64 [%2], %3;\n"
                         "fence.proxy.async.shared::cta;"
                         :
                         : "r"(FULL(stage)), "n"(PIECES), "r"(EMPTY(stage)), "n"(WARPS)
                         : "memory");
}

INLINE void start_ring(local uint4 *stages, local ulong *signals, const Source *source) {
    const uint warp = warp_index();
    for (uint step = 0; step < min((uint)STAGES, source->steps); step++)
        fill_stage(stages, signals, source, step, warp);
}

INLINE void drain_ring(local ulong *signals, const Source *source) {
    for (uint stage = 0; stage < min((uint)STAGES, source->steps); stage++)
        await(FULL(stage), 0);
}

#define WGMMA_ADD(rows, columns, keep)                                                             \
    __asm__ volatile(WGMMA_OF("f16") "%0, %1, %2, 1, 1, 0, 0;"                                     \
                     :                                                                             \
                     : "l"(rows), "l"(columns), "n"(keep)                                          \
                     : "memory")

INLINE void start_product(ulong rows, ulong columns) {
    open_product();
    WGMMA_ADD(rows + LOW_PARTS, columns, 0);
    UNROLLED(d, DEPTH - 1) {
        WGMMA_ADD(rows + (d + 1) * SLAB_SIZE + LOW_PARTS, columns + (d + 1) * SLAB_SIZE, 1);
    }
    UNROLLED(d, DEPTH) {
        WGMMA_ADD(rows + d * SLAB_SIZE, columns + d * SLAB_SIZE + LOW_PARTS, 1);
    }
    UNROLLED(d, DEPTH) {
        WGMMA_ADD(rows + d * SLAB_SIZE, columns + d * SLAB_SIZE, 1);
    }
    commit_product();
}

// A warpgroup has only the other's turn in which to add up a product and start the next, and is
// late if it must also look at a signal. So it does that while its own products are under way.
INLINE void add_products(Sums sums, local uint4 *stages, local ulong *signals,
                         const Source *source) {
    const uint id = get_local_id(0), warp = warp_index();
    await(FULL(0), 0);
    for (uint step = 0; step < source->steps; step++) {
        const uint stage = step % STAGES;
        const ulong columns = describe(stages + stage * STAGE_SIZE, UNIT_SIZE);
        const ulong rows = columns + COLUMNS_SIZE + warp / 4 * 64 * LINE_SIZE;
        UNROLLED(block, BLOCKS) {
            start_product(rows + block * (ROWS_SIZE / BLOCKS), columns);
            // By now the other warpgroup has left the previous stage, so this seldom waits.
            if (block == BLOCKS - 1 && step > 0 && step - 1 + STAGES < source->steps) {
                await(EMPTY((step - 1) % STAGES), (step - 1) / STAGES);
                fill_stage(stages, signals, source, step - 1 + STAGES, warp);
            }
            // In a ring of two, the next step is the one that has only just been asked for.
            if (block == (STAGES > 2 ? 0 : BLOCKS - 1) && step + 1 < source->steps)
                await(FULL((step + 1) % STAGES), (step + 1) / STAGES);
            add_product(sums[block]);
        }
        if (id % 32 == 0)
            __asm__ volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(EMPTY(stage)) : "memory");
    }
}
