// Many steps a launch for a step that reads only its own cell, which stays in a register.

#include "step.cl"

// Cells for each work-item. A step waits for the one before, so a CPU needs several vectors of
// independent cells to stay busy; a GPU has other work-items for that.
#ifndef ITEM_CELLS
#define ITEM_CELLS 1
#endif

struct Around {
    Element own;
};

INLINE Element look(const Around *around, int dx, int dy, int dz) {
    return around->own;
}

kernel void advance(KERNEL_PARAMETERS) {
    const StepPoint size = step_grid_size(width, height, depth);
    const int start = first_step(state, parity);
    const size_t count = (size_t)size.x * size.y * size.z, first = get_global_id(0) * ITEM_CELLS;
    uint overreach = 0;

    // Places past the end repeat the last cell, which keeps the inner loop free of tests.
    Element cells[ITEM_CELLS];
    int x[ITEM_CELLS], y[ITEM_CELLS], z[ITEM_CELLS];
    for (int i = 0; i < ITEM_CELLS; i++) {
        const size_t index = min(first + i, count - 1);
        cells[i] = *cell_in(source, index);
        x[i] = index % size.x;
        y[i] = index / size.x % size.y;
        z[i] = index / size.x / size.y;
    }
    for (int t = start; t < start + steps; t++) {
        UNROLLED for (int stage = 0; stage < STEP_STAGES; stage++) {
            for (int i = 0; i < ITEM_CELLS; i++) {
                const Around around = {cells[i]};
                cells[i] = apply_step(stage, &around, &overreach, step_point(x[i], y[i], z[i]), t,
                                      size STEP_ARGUMENTS);
            }
        }
    }
    for (int i = 0; i < ITEM_CELLS && first + i < count; i++)
        *cell_out(target, first + i) = cells[i];
    end_launch(state, parity, start + steps, overreach);
}
