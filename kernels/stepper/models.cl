// The models of scenarios/million_steps.lua as one would write them by hand: the reference that
// hmem.stepper is checked against. Integers that wrap never settle, as a diffusing field would, so
// a single lost or repeated step shows at the end. A launch has the grid's 2 or 3 dimensions.

size_t own_cell(void) {
    return (get_global_id(2) * get_global_size(1) + get_global_id(1)) * get_global_size(0) +
           get_global_id(0);
}

// The two cells beside the work-item's own along a periodic axis, `stride` cells apart.
uint neighbours(global const uint *own, size_t position, size_t size, long stride) {
    const long across = (size - 1) * stride;
    return own[position > 0 ? -stride : across] + own[position + 1 < size ? stride : -across];
}

uint cubic(uint value) {
    return value * (3 + value * (6 + 4 * value));
}

kernel void pointwise(global const uint *source, global uint *target) {
    target[own_cell()] = cubic(source[own_cell()]);
}

// No cell needs another, so a loop can stand for many launches of `pointwise`.
kernel void pointwise_steps(global uint *cells, uint steps) {
    uint value = cells[own_cell()];
    for (uint step = 0; step < steps; step++)
        value = cubic(value);
    cells[own_cell()] = value;
}

kernel void stencil(global const uint *source, global uint *target) {
    const size_t width = get_global_size(0), height = get_global_size(1);
    global const uint *const own = source + own_cell();
    uint sum = 3 * *own + neighbours(own, get_global_id(0), width, 1) +
               neighbours(own, get_global_id(1), height, width);
    if (get_work_dim() == 3)
        sum += neighbours(own, get_global_id(2), get_global_size(2), width * height);
    target[own_cell()] = sum;
}
