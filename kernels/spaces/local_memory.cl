/* Local memory has 32 banks, and word w lies in bank w % 32. Lanes that want different words of
 * one bank take turns. */
#include "spaces.h"

/* Work-items in a group: a multiple of 32 that divides 1024. */
#ifndef GROUP
#define GROUP 128
#endif

/* A group moves one tile of 32 x 32 words: in by rows, and out by columns.
 *
 *     pitch 32:  a column lies in banks  0 0 0 0 ...   a 32-way conflict
 *     pitch 33:  a column lies in banks  0 1 2 3 ...   none
 *
 * With no tile, it is the writes to global memory that go down a column. */
void transpose(global uint *out, global const uint *in, local uint *tile, uint pitch) {
    uint tiles_across = MATRIX_WIDTH / LANES, height = get_num_groups(0) / tiles_across * LANES;
    uint left = get_group_id(0) % tiles_across * LANES,
         top = get_group_id(0) / tiles_across * LANES;
    uint lane = get_local_id(0) % LANES, first = get_local_id(0) / LANES;
    uint words[LANES * LANES / GROUP];
#pragma unroll
    for (uint k = 0; k < LANES * LANES / GROUP; k++)
        words[k] = in[(top + first + k * (GROUP / LANES)) * MATRIX_WIDTH + left + lane];
#pragma unroll
    for (uint k = 0; k < LANES * LANES / GROUP; k++) {
        uint row = first + k * (GROUP / LANES);
        if (pitch)
            tile[row * pitch + lane] = words[k];
        else
            out[(left + lane) * height + top + row] = words[k];
    }
    if (!pitch)
        return;
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll
    for (uint k = 0; k < LANES * LANES / GROUP; k++) {
        uint column = first + k * (GROUP / LANES);
        out[(left + column) * height + top + lane] = tile[lane * pitch + column];
    }
}

kernel void transpose_padded(global uint *out, global const uint *in) {
    local uint tile[LANES * (LANES + 1)];
    transpose(out, in, tile, LANES + 1);
}

kernel void transpose_conflicts(global uint *out, global const uint *in) {
    local uint tile[LANES * LANES];
    transpose(out, in, tile, LANES);
}

kernel void transpose_direct(global uint *out, global const uint *in) {
    transpose(out, in, 0, 0);
}

/* Nothing but local reads, with lanes `ways` words apart: that many share each bank. */
kernel void conflict(global uint *out, global const uint *in, uint ways) {
    local uint table[LANES * LANES + ROUNDS];
    for (uint i = get_local_id(0); i < LANES * LANES + ROUNDS; i += GROUP)
        table[i] = in[i];
    barrier(CLK_LOCAL_MEM_FENCE);
    uint first = get_local_id(0) % LANES * ways, sum = 0;
#pragma unroll 32
    for (uint k = 0; k < ROUNDS; k++)
        sum += table[first + k];
    out[get_global_id(0)] = sum;
}

/* The same short steps of arithmetic, with and without a barrier after each. */
void churn_rounds(global uint *out, global const uint *in, bool wait) {
    uint x = in[get_global_id(0)];
#pragma unroll 8
    for (uint k = 0; k < ROUNDS; k++) {
        x = churn(x);
        if (wait)
            barrier(CLK_LOCAL_MEM_FENCE);
    }
    out[get_global_id(0)] = x;
}

kernel void barrier_none(global uint *out, global const uint *in) {
    churn_rounds(out, in, false);
}

kernel void barrier_each_step(global uint *out, global const uint *in) {
    churn_rounds(out, in, true);
}

/* A copy that uses a word of `staging` for each work-item, however large that is. The rest only
 * keeps other groups off the compute unit, and fewer groups have fewer loads in flight. */
kernel void local_kib(global uint *out, global const uint *in, local volatile uint *staging) {
    uint item = get_local_id(0);
    for (uint k = item; k < LANES * LANES; k += GROUP) {
        size_t i = get_group_id(0) * LANES * LANES + k;
        staging[item] = in[i];
        out[i] = staging[item];
    }
}
