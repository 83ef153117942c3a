/* Global memory is fetched in aligned pieces of 32 to 128 bytes. A group of lanes pays for every
 * piece that it touches, however little of it they use.
 *
 *     stride 1:  |0123|4567|                         two pieces
 *     offset 1:  |.012|3456|7...|                    three
 *     stride 4:  |0...|1...|2...|3...|4...| ...      eight
 */
#include "spaces.h"

/* The words that each work-item handles, a group's width apart. They put enough loads in flight to
 * keep memory busy. */
#ifndef WORDS
#define WORDS 4
#endif

size_t element(uint k) {
    return (get_group_id(0) * WORDS + k) * get_local_size(0) + get_local_id(0);
}

/* At the end of the 2^bits words, the walk starts again one word on. So a stride that is a power
 * of two reads every word once, and only the order changes. */
kernel void gather(global uint *restrict out, global const uint *restrict in, uint stride,
                   uint offset) {
    uint n = get_global_size(0) * WORDS, bits = 31 - clz(n);
#pragma unroll
    for (uint k = 0; k < WORDS; k++) {
        ulong place = (ulong)element(k) * stride;
        out[element(k)] = in[((place + (place >> bits)) & (n - 1)) + offset];
    }
}

typedef struct {
    uint x, y, others[6];
} Record;

kernel void sum_aos(global uint *restrict out, global const Record *restrict records) {
#pragma unroll
    for (uint k = 0; k < WORDS; k++)
        out[element(k)] = records[element(k)].x + records[element(k)].y;
}

kernel void sum_soa(global uint *restrict out, global const uint *restrict x,
                    global const uint *restrict y) {
#pragma unroll
    for (uint k = 0; k < WORDS; k++)
        out[element(k)] = x[element(k)] + y[element(k)];
}

/* A group copies WORDS rows. Unless the pitch is whole pieces, most rows start inside one. */
kernel void copy_rows(global uint *restrict out, global const uint *restrict in, uint width,
                      uint pitch) {
    size_t first = get_group_id(0) * WORDS * pitch + get_local_id(0);
    if (get_local_id(0) >= width)
        return;
#pragma unroll
    for (uint k = 0; k < WORDS; k++)
        out[first + k * pitch] = in[first + k * pitch];
}
