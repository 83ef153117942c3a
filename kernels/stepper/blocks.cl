// Many steps a launch on a GPU, with a flat tile in registers. A work-group loads its tile with a
// halo for FOLD steps and never hears from another. Each work-item keeps a block of cells, as
// register_block.cl draws it, and there is one barrier a pass.
//
// Each pass spoils one more ring of the halo. So the launch runs in phases, counted down to 1, and
// each phase deals what is still needed to the same work-items in smaller blocks:
//
//   phase 3                phase 2             phase 1
//   +-----+-----+-----+
//   |     |     |     |    +----+----+----+
//   +-----+-----+-----+    |    |    |    |    +---+---+---+
//   |     |     |     | -> +----+----+----+ -> +---+---+---+
//   +-----+-----+-----+    |    |    |    |    +---+---+---+
//   |     |     |     |    +----+----+----+
//   +-----+-----+-----+
//
// The host defines, besides what register_block.cl lists:
//   FOLD            the most steps of a launch; one with fewer leaves out the first
//   PHASE_STEPS     the steps of a phase
//   EACH_PHASE(DO)  DO(0) DO(1) and so on

#define RING_PLANES 1
#include "register_block.cl"

#define PHASE_COUNT CEIL_DIV(FOLD, PHASE_STEPS)
#define STEPS_FROM(phase) LESSER((phase)*PHASE_STEPS, FOLD)
#define TILE_PITCH (MAX_COLUMNS * GROUP_X)
// Local memory holds the tile between phases, and two passes' rims during one.
#define LOCAL_CELLS                                                                                \
    GREATER(MAX_COLUMNS *MAX_ROWS *GROUP_ITEMS, 2 * RIM_CELLS(MAX_COLUMNS, MAX_ROWS) * GROUP_ITEMS)

INLINE BlockShape block_shape(int phase) {
    const int passes = STEPS_FROM(phase) * STEP_STAGES, spoilt = FOLD * STEP_STAGES - passes;
    const int columns = CEIL_DIV(TILE_X + 2 * RADIUS_X * passes, GROUP_X);
    const int rows = CEIL_DIV(TILE_Y + 2 * RADIUS_Y * passes, GROUP_Y);
    const int left = LESSER(RADIUS_X * spoilt, (MAX_COLUMNS - columns) * GROUP_X);
    const int top = LESSER(RADIUS_Y * spoilt, (MAX_ROWS - rows) * GROUP_Y);
    const BlockShape block = {columns, rows, left + (int)get_local_id(0) * columns,
                              top + (int)get_local_id(1) * rows};
    return block;
}

// One step, the first of `left` that remain. Its passes use the two halves of `rims` in turn, and
// `turn` is 0 or 1 for an even or odd step of the phase.
INLINE void take_block_step(local Element *rims, int turn, BlockShape block, BlockCells *plane,
                            uint *overreach, int left, int end STEP_PARAMETERS) {
    const int half_cells = RIM_CELLS(block.columns, block.rows) * GROUP_ITEMS;
    UNROLLED for (int stage = 0; stage < STEP_STAGES; stage++) {
        const int side = (turn * STEP_STAGES + stage) % 2;
        const BlockPass pass = {stage, end - left, left * STEP_STAGES - stage - 1, 0, 0, true};
        BlockCells before;
        FOR_BLOCK(block, 0, 0) {
            CELL(before, i, j) = CELL(*plane, i, j);
        }
        fetch_margin(rims + side * half_cells, block, &before);
        step_block(plane, &before, 0, block, pass, overreach STEP_ARGUMENTS);
        publish_rim(rims + (1 - side) * half_cells, block, plane);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

// Takes the tile through one phase. `end` is the number of the step after the launch's last.
INLINE void run_block_phase(int phase, local Element *tile, uint *overreach, int steps,
                            int end STEP_PARAMETERS) {
    const BlockShape block = block_shape(phase);
    local Element *const corner = tile + block.top * TILE_PITCH + block.left;
    BlockCells plane;
    FOR_BLOCK(block, 0, 0) {
        CELL(plane, i, j) = corner[j * TILE_PITCH + i];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    publish_rim(tile, block, &plane);
    barrier(CLK_LOCAL_MEM_FENCE);

    // Two steps a turn bring the rims back to their addresses and the cells to their registers.
    int left = LESSER(STEPS_FROM(phase), steps);
#pragma unroll 1
    for (; left - 2 >= STEPS_FROM(phase - 1); left -= 2) {
        take_block_step(tile, 0, block, &plane, overreach, left, end STEP_ARGUMENTS);
        take_block_step(tile, 1, block, &plane, overreach, left - 1, end STEP_ARGUMENTS);
    }
    if (left > STEPS_FROM(phase - 1))
        take_block_step(tile, 0, block, &plane, overreach, left, end STEP_ARGUMENTS);

    FOR_BLOCK(block, 0, 0) {
        corner[j * TILE_PITCH + i] = CELL(plane, i, j);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

kernel __attribute__((reqd_work_group_size(GROUP_X, GROUP_Y, 1))) void advance(KERNEL_PARAMETERS) {
    local Element tile[LOCAL_CELLS] __attribute__((aligned(16)));
    const int item_x = get_local_id(0), item_y = get_local_id(1);
    const int end = first_step(state, parity) + steps;
    uint overreach = 0;

    // Global memory wants neighbouring work-items on neighbouring cells, not on blocks.
    FOR_BLOCK(block_shape(PHASE_COUNT), 0, 0) {
        const int column = i * GROUP_X + item_x, row = j * GROUP_Y + item_y;
        const uint x = onto_grid(STEP_BOUNDARY_X, grid_x(column), GRID_WIDTH, HALO_X);
        const uint y = onto_grid(STEP_BOUNDARY_Y, grid_y(row), GRID_HEIGHT, HALO_Y);
        tile[row * TILE_PITCH + column] = *cell_in(source, (size_t)y * GRID_WIDTH + x);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

#define RUN_PHASE(done)                                                                            \
    run_block_phase(PHASE_COUNT - done, tile, &overreach, steps, end STEP_ARGUMENTS);
    EACH_PHASE(RUN_PHASE)

    UNROLLED for (int j = 0; j < CEIL_DIV(TILE_Y, GROUP_Y); j++) {
        UNROLLED for (int i = 0; i < CEIL_DIV(TILE_X, GROUP_X); i++) {
            const int column = HALO_X + i * GROUP_X + item_x, row = HALO_Y + j * GROUP_Y + item_y;
            const int x = grid_x(column), y = grid_y(row);
            if (column < HALO_X + TILE_X && row < HALO_Y + TILE_Y && x < GRID_WIDTH &&
                y < GRID_HEIGHT)
                *cell_out(target, (size_t)y * GRID_WIDTH + x) = tile[row * TILE_PITCH + column];
        }
    }
    end_launch(state, parity, end, overreach);
}
