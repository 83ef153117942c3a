// A slice of shared memory may start at any element, and only the device sees where.

kernel void address_bits(global const void *grid, global uint *low_bits) {
    *low_bits = (uint)(size_t)grid;
}
