/* The inputs and the expected results of the memory-space scenarios. Each kernel is as plain as can
 * be: a work-item for each element of `out`, and nothing but global memory. None is timed. */
#include "spaces.h"

#ifdef cl_khr_fp64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
typedef double Wide;
#else
typedef float Wide;
#endif

uint random_word(uint seed) {
    return churn(churn(churn(get_global_id(0)) ^ seed));
}

kernel void scramble(global uint *out, global const uint *seed) {
    out[get_global_id(0)] = random_word(*seed);
}

kernel void scramble_reals(global float *out, global const uint *seed) {
    out[get_global_id(0)] = (random_word(*seed) >> 8) * 0x1p-24f;
}

/* Whole numbers from 1 to 4: sums of their products are exact, and no term is lost in them. */
kernel void scramble_small(global float *out, global const uint *seed) {
    out[get_global_id(0)] = 1 + (random_word(*seed) >> 30);
}

kernel void copied(global uint *out, global const uint *in) {
    out[get_global_id(0)] = in[get_global_id(0)];
}

kernel void flag_difference(global const uint *actual, global const uint *expected,
                            global uint *differs) {
    if (actual[get_global_id(0)] != expected[get_global_id(0)])
        *differs = 1;
}

kernel void pattern(global uint *out) {
    uint i = get_global_id(0);
    out[i] = PATTERN(i);
}

kernel void walk_sums(global uint *out, global const uint *in, uint span, uint slices, uint steps,
                      uint group, uint width) {
    uint i = get_global_id(0), sum = 0;
    for (uint step = 0; step < steps; step++) {
        size_t vector = i / group % slices * span + ((step * group + i % group) & (span - 1));
        for (uint lane = 0; lane < width; lane++)
            sum += in[vector * width + lane];
    }
    out[i] = sum;
}

kernel void gathered(global uint *out, global const uint *in, uint stride, uint offset) {
    ulong n = get_global_size(0), place = (ulong)get_global_id(0) * stride;
    out[get_global_id(0)] = in[(place + place / n) % n + offset];
}

kernel void pair_sums(global uint *out, global const uint *in, uint stride, uint apart) {
    size_t i = get_global_id(0);
    out[i] = in[i * stride] + in[i * stride + apart];
}

kernel void block_sums(global uint *out, global const uint *in, uint block) {
    uint sum = 0;
    for (uint k = 0; k < block; k++)
        sum += in[get_global_id(0) * block + k];
    out[get_global_id(0)] = sum;
}

kernel void transposed(global uint *out, global const uint *in) {
    size_t i = get_global_id(0), height = get_global_size(0) / MATRIX_WIDTH;
    out[i] = in[i % height * MATRIX_WIDTH + i / height];
}

kernel void window_sums(global uint *out, global const uint *in, uint ways) {
    uint sum = 0;
    for (uint k = 0; k < ROUNDS; k++)
        sum += in[get_global_id(0) % LANES * ways + k];
    out[get_global_id(0)] = sum;
}

kernel void churned(global uint *out, global const uint *in) {
    uint x = in[get_global_id(0)];
    for (uint k = 0; k < ROUNDS; k++)
        x = churn(x);
    out[get_global_id(0)] = x;
}

kernel void polynomials(global uint *out, global const uint *table, uint spread) {
    uint i = get_global_id(0), sum = 0;
    for (uint k = 0; k < ROUNDS; k++)
        sum = sum * (2 * i + 1) + table[(k + i % LANES * spread) % TABLE_WORDS];
    out[i] = sum;
}

/* `work` stands in for the private array: `values` words for each work-item. */
kernel void stirred(global uint *out, global const uint *in, global uint *work, uint values,
                    uint sweeps) {
    size_t i = get_global_id(0), n = get_global_size(0);
    for (uint k = 0; k < values; k++)
        work[k * n + i] = in[i] + k * k;
    for (uint sweep = 0; sweep < sweeps; sweep++)
        for (uint k = 0; k < values; k++)
            work[k * n + i] += work[k * n + i] * work[(k + 1) % values * n + i] + sweep;
    uint sum = 0;
    for (uint k = 0; k < values; k++)
        sum = sum * 3 + work[k * n + i];
    out[i] = sum;
}

Wide pixel(global const float *in, int x, int y, int side) {
    return in[clamp(y, 0, side - 1) * side + clamp(x, 0, side - 1)];
}

kernel void blur(global float *out, global const float *in, int side) {
    int i = get_global_id(0), across = 2 * RADIUS + 1;
    Wide sum = 0;
    for (int k = 0; k < across * across; k++)
        sum += pixel(in, i % side + k % across - RADIUS, i / side + k / across - RADIUS, side);
    out[i] = sum / (across * across);
}

kernel void rotation(global float *out, global const float *in, int side) {
    int i = get_global_id(0);
    float2 point = turned(i % side, i / side, side);
    out[i] = pixel(in, floor(point.x), floor(point.y), side);
}

kernel void interpolation(global float *out, global const float *in, int side) {
    int i = get_global_id(0);
    float2 point = turned(i % side, i / side, side);
    Wide sum = 0;
    for (int k = 0; k < 4; k++) {
        int x = (int)floor(point.x) + k % 2, y = (int)floor(point.y) + k / 2;
        sum += pixel(in, x, y, side) * (1 - fabs(point.x - x)) * (1 - fabs(point.y - y));
    }
    out[i] = sum;
}

kernel void product(global float *out, global const float *a, global const float *b, uint n) {
    size_t i = get_global_id(0);
    Wide sum = 0;
    for (size_t k = 0; k < n; k++)
        sum += (Wide)a[i / n * n + k] * b[k * n + i % n];
    out[i] = sum;
}
