// WRONG ON PURPOSE: the fold that is often advised, a loop of steps with a barrier between them.
// A barrier synchronises only one work-group. Others run ahead, lag behind or have not started, so
// cells along each group's edge read neighbours from the wrong step, and the error spreads from
// there.

#include "single.cl"

kernel void advance_with_barriers(global void *source, global void *target, GRID_PARAMETERS) {
    const StepPoint size = step_grid_size(width, height, depth);
    const int start = first_step(state, parity), passes = steps * STEP_STAGES;
    uint overreach = 0;
    for (int pass = 0; pass < passes; pass++) {
        global const Element *const from = pass % 2 ? target : source;
        global Element *const to = pass % 2 ? source : target;
        overreach = max(overreach, step_share(from, to, pass % STEP_STAGES,
                                              start + pass / STEP_STAGES, size STEP_ARGUMENTS));
        barrier(CLK_GLOBAL_MEM_FENCE);
    }
    const StepPoint cell = step_point(get_global_id(0), get_global_id(1), get_global_id(2));
    if (passes % 2 == 0 && cell.x < size.x && cell.y < size.y)
        *cell_out(target, index_in_grid(cell, size)) = *cell_in(source, index_in_grid(cell, size));
    end_launch(state, parity, start + steps, overreach);
}
