// One work-item enqueues a launch for each pass of `steps` steps, each waiting for the event of the
// one before. A kernel that enqueues its own successor is shorter, but runtimes nest those on a
// stack.

#include "single.cl"

// The result is in `target` after an odd number of passes, and in `source` after an even one.
kernel ALREADY_VECTORS void enqueue_steps(global void *source, global void *target, GRID_PARAMETERS,
                                          int items_x, int items_y, int items_z) {
    const size_t items[3] = {items_x, items_y, items_z}, group[3] = {GROUP_X, GROUP_Y, 1};
    const int start = first_step(state, parity);
    clk_event_t previous;
    for (int pass = 0; pass < steps * STEP_STAGES; pass++) {
        global const Element *const from = pass % 2 ? target : source;
        global Element *const to = pass % 2 ? source : target;
        const int side = (parity + pass) % 2;
        const int stage = pass % STEP_STAGES, t = start + pass / STEP_STAGES;
        clk_event_t event;
        const int status = enqueue_kernel(
            get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_3D(items, group), pass > 0,
            pass > 0 ? &previous : NULL, &event, ^{
              single_pass(from, to, state, side, stage, t,
                          step_grid_size(width, height, depth) STEP_ARGUMENTS);
            });
        if (pass > 0)
            release_event(previous);
        if (status != CLK_SUCCESS) {
            ((global RunState *)state)->refusal = status;
            return;
        }
        previous = event;
    }
    release_event(previous);
}
