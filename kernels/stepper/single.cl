// One pass a launch, straight from global memory.

#include "step.cl"

// Rows for each work-item, or 0 for a single cell, which suits a GPU. A CPU is several times
// faster on whole rows, because it can vectorise the part of them that no boundary touches.
#ifndef ITEM_ROWS
#define ITEM_ROWS 0
#endif
// The longest piece of a row that one such work-item takes.
#ifndef ITEM_COLUMNS
#define ITEM_COLUMNS 4096
#endif

struct Around {
    global const Element *grid;
    StepPoint cell, size;
    bool inside; // no neighbour is off the grid
};

INLINE Element look(const Around *around, int dx, int dy, int dz) {
    const StepPoint position =
        step_point(around->cell.x + dx, around->cell.y + dy, around->cell.z + dz);
    if (around->inside)
        return around->grid[index_in_grid(position, around->size)];
    return read_grid(around->grid, position, around->size);
}

// Steps the cells of a row from `first` up to `end`, and returns the overreach.
INLINE uint step_cells(global const Element *UNALIASED source, global Element *UNALIASED target,
                       StepPoint first, int end, bool inside, int stage, int t,
                       StepPoint size STEP_PARAMETERS) {
    uint overreach = 0;
    ALONG_ROW for (int x = first.x; x < end; x++) {
        const StepPoint cell = step_point(x, first.y, first.z);
        const Around around = {source, cell, size, inside};
        const long index = index_in_grid(cell, size);
        if (!inside && keeps_its_value(cell, size))
            target[index] = source[index];
        else
            target[index] = apply_step(stage, &around, &overreach, cell, t, size STEP_ARGUMENTS);
    }
    return overreach;
}

// Takes this work-item's share of the grid through one stage, and returns the overreach.
INLINE uint step_share(global const Element *source, global Element *target, int wanted_stage,
                       int t, StepPoint size STEP_PARAMETERS) {
#define STEP_CELLS(low, high, inside)                                                              \
    step_cells(source, target, step_point(low, y, z), high, inside, stage, t, size STEP_ARGUMENTS)
    const int z = STEP_AXES == 3 ? get_global_id(2) : 0;
    uint overreach = 0;
    WITH_STAGE(wanted_stage) {
#if ITEM_ROWS == 0
        const int x = get_global_id(0), y = get_global_id(1);
        overreach = x < size.x && y < size.y ? STEP_CELLS(x, x + 1, false) : 0;
#else
        const int left = get_global_id(0) * ITEM_COLUMNS, right = min(left + ITEM_COLUMNS, size.x);
        const int top = get_global_id(1) * ITEM_ROWS;
        for (int y = top; y < min(top + ITEM_ROWS, size.y); y++) {
            const bool inner_row = STEP_RADIUS != ANY_RADIUS && y >= RADIUS_Y &&
                                   y < size.y - RADIUS_Y && z >= RADIUS_Z && z < size.z - RADIUS_Z;
            const int low = inner_row ? clamp(RADIUS_X, left, right) : right;
            const int high = clamp(size.x - RADIUS_X, low, right);
            overreach = max(overreach, STEP_CELLS(left, low, false));
            overreach = max(overreach, STEP_CELLS(low, high, true));
            overreach = max(overreach, STEP_CELLS(high, right, false));
        }
#endif
    }
    return overreach;
#undef STEP_CELLS
}

// One stage of step t. The clock moves on after the last.
INLINE void single_pass(global const Element *source, global Element *target,
                        global RunState *state, int parity, int stage, int t,
                        StepPoint size STEP_PARAMETERS) {
    const uint overreach = step_share(source, target, stage, t, size STEP_ARGUMENTS);
    end_launch(state, parity, t + (stage == STEP_STAGES - 1), overreach);
}

// A CPU's item has its own loop along the rows. The hint keeps Intel's compiler from vectorising
// across items as well, which takes it a minute for three stages.
#if ITEM_ROWS > 0
#define ALREADY_VECTORS __attribute__((vec_type_hint(float4)))
#else
#define ALREADY_VECTORS
#endif

kernel ALREADY_VECTORS void advance(KERNEL_PARAMETERS, int stage) {
    single_pass(source, target, state, parity, stage, first_step(state, parity),
                step_grid_size(width, height, depth) STEP_ARGUMENTS);
}
