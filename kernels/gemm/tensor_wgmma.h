// tensor_ring.h for Hopper: bulk copies, mbarrier signals and wgmma.
//
// Four warps form a warpgroup, which multiplies 64 rows by TILE_N columns straight from local
// memory. Two warpgroups take turns: one adds a product to its sums while the other has the tensor
// cores. Left to themselves they may fall into step, which costs a tenth. The warps share the
// refills. Each stage has two signals: FULL when its bytes have arrived, and EMPTY when every warp
// has finished with it.

#define TAKE_TURNS (WARPS == 8)
#define TURN(warpgroup) 4 + (warpgroup), GROUP // the barrier at which it waits for its turn
#define PIECES (2 * RING_DEPTH) // of a step: a slab's columns are one, and its rows another
#define FULL(stage) (signals + 8 * (stage))
#define EMPTY(stage) (signals + 8 * (RING_STAGES + (stage)))

// A warp's share of the copies, from some step on.
INLINE Filler RING(filler)(local uint4 *stages, const Source *source, uint step, uint warp) {
    const uint slab = warp / 2, is_rows = warp % 2;
    return (Filler){
        (is_rows ? source->rows : source->columns) + (step * RING_DEPTH + slab) * source->slab_size,
        source->slab_size, local_address(stages + slab * SLAB_SIZE + is_rows * COLUMNS_SIZE),
        16 * (is_rows ? ROWS_SIZE : COLUMNS_SIZE)};
}

// Starts the next step's copies. Only the first PIECES warps have any.
INLINE void RING(fill)(Filler *filler, uint signals, uint stage) {
    UNROLLED(round, (PIECES + WARPS - 1) / WARPS) {
        const uint slab = round * WARPS / 2;
        __asm__ volatile(
            "{ .reg .pred leader; elect.sync _|leader, -1;\n"
            "@leader mbarrier.arrive.expect_tx.shared.b64 _, [%3], %2;\n"
            "@leader cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
            "[%0], [%1], %2, [%3]; }"
            :
            : "r"(filler->to + 16 * (stage * STAGE_SIZE + slab * SLAB_SIZE)),
              "l"(filler->from + slab * filler->slab_size), "r"(filler->bytes), "r"(FULL(stage))
            : "memory");
    }
    filler->from += RING_DEPTH * filler->slab_size;
}

INLINE void RING(open)(uint signals) {
    const uint stage = get_local_id(0);
    if (stage < RING_STAGES) {
        open_signal(FULL(stage), PIECES);
        open_signal(EMPTY(stage), WARPS);
        publish_stores();
    }
}

// Signals must be closed before they are opened again.
INLINE void RING(close)(uint signals) {
    const uint stage = get_local_id(0);
    if (stage < RING_STAGES)
        __asm__ volatile("mbarrier.inval.shared.b64 [%0]; mbarrier.inval.shared.b64 [%1];"
                         :
                         : "r"(FULL(stage)), "r"(EMPTY(stage))
                         : "memory");
}

// Asks for the steps from `first` up to `end`, before any is multiplied.
INLINE void RING(start)(local uint4 *stages, uint signals, const Source *source, uint first,
                        uint end) {
    const uint warp = warp_index();
    Filler filler = RING(filler)(stages, source, first, warp);
#pragma unroll 1
    for (uint step = first; step < min(end, source->steps) && warp < PIECES; step++)
        RING(fill)(&filler, signals, step);
}

// Waits for the steps up to `end`, which have been asked for but will not be multiplied.
INLINE void RING(drain)(uint signals, const Source *source, uint end) {
#pragma unroll 1
    for (uint step = 0; step < min(end, source->steps); step++)
        await(FULL(step), 0);
}

#define WGMMA_ADD(rows, columns, keep)                                                             \
    __asm__ volatile(WGMMA_OF(TEXT_OF(PART_TYPE)) "%0, %1, " keep ", 1, 1, 0, 0;"                  \
                     :                                                                             \
                     : "l"(describe(rows, UNIT_SIZE)), "l"(describe(columns, UNIT_SIZE))           \
                     : "memory")

INLINE void RING(start_product)(uint rows, uint columns) {
    open_product();
    EACH_PRODUCT(PARTS, RING_DEPTH) {
        const uint row = rows + d * SLAB_SIZE + ROW_PART(PARTS) * PART_SIZE;
        const uint column = columns + d * SLAB_SIZE + column_part * PART_SIZE;
        if (IS_FIRST_PRODUCT)
            WGMMA_ADD(row, column, "0");
        else
            WGMMA_ADD(row, column, "1");
    }
    commit_product();
}

// A warpgroup has only the other's turn in which to add up a product and start the next, and is
// late if it must also look at a signal. So it does that while its own products are under way, with
// as few instructions as it can.
INLINE void RING(add_products)(Sums sums, local uint4 *stages, uint signals, const Source *source) {
    const uint warp = warp_index(), to_rows = COLUMNS_SIZE + warp / 4 * 8 * UNIT_SIZE;
    const uint first = from_first_lane(matrices_at(stages));
    // Step s refills the stage of the step before, if 0 < s <= refills.
    const uint refills = warp < PIECES ? sub_sat(source->steps, (uint)RING_STAGES) : 0;
    Filler filler = RING(filler)(stages, source, RING_STAGES, warp);
    filler.to = from_first_lane(filler.to);
    signals = from_first_lane(signals);
    Slot before = {0, 0}, now = {0, 0};
    if (TAKE_TURNS && in_any_lane(warp >= 4))
        pass(TURN(0));
    await(FULL(0), 0);
#pragma unroll 1
    for (uint step = 0; step < source->steps; step++) {
        const bool wraps = now.stage == RING_STAGES - 1;
        const Slot next = {wraps ? 0 : now.stage + 1, now.lap ^ wraps};
        const uint columns = first + now.stage * STAGE_SIZE;
        UNROLLED(block, BLOCKS) {
            if (TAKE_TURNS)
                meet(TURN(warp / 4));
            RING(start_product)(columns + to_rows + block * (ROWS_SIZE / BLOCKS), columns);
            if (TAKE_TURNS)
                pass(TURN(1 - warp / 4));
            // By now the other warpgroup has left the previous stage, so this seldom waits.
            if (block == BLOCKS - 1 && step - 1 < refills) {
                await(EMPTY(before.stage), before.lap);
                RING(fill)(&filler, signals, before.stage);
            }
            // In a ring of two, the next step is the one that has only just been asked for.
            if (block == (RING_STAGES > 2 ? 0 : BLOCKS - 1) && step + 1 < source->steps)
                await(FULL(next.stage), next.lap);
            add_product(sums[block]);
        }
        if (get_local_id(0) % 32 == 0)
            fire(EMPTY(now.stage));
        before = now;
        now = next;
    }
    if (TAKE_TURNS && in_any_lane(warp < 4))
        meet(TURN(0));
}
