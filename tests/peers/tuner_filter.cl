/* A 5x5 filter, as an ordinary kernel to tune. `image` has a border of RADIUS on each side. */
#define RADIUS 2
#define TAPS (2 * RADIUS + 1)
#define PITCH (SIDE + 2 * RADIUS)

#ifndef ROWS

kernel void filter(global float *out, global const float *image, constant float *weights) {
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int dy = 0; dy < TAPS; dy++)
        for (int dx = 0; dx < TAPS; dx++)
            sum += weights[dy * TAPS + dx] * image[(y + dy) * PITCH + x + dx];
    out[y * SIDE + x] = sum;
}

#else

#define TILE_WIDTH (GROUP_X + 2 * RADIUS)
#define TILE_HEIGHT (GROUP_Y * ROWS + 2 * RADIUS)

/* An item computes ROWS pixels, one below the other. If STAGED, its group's part of the image goes
 * through local memory. */
kernel __attribute__((reqd_work_group_size(GROUP_X, GROUP_Y, 1))) void
filter(global float *out, global const float *image, constant float *weights) {
    int x = get_global_id(0), y = get_global_id(1) * ROWS;
#if STAGED
    local float tile[TILE_HEIGHT * TILE_WIDTH];
    int left = get_group_id(0) * GROUP_X, top = get_group_id(1) * GROUP_Y * ROWS;
    for (int row = get_local_id(1); row < TILE_HEIGHT; row += GROUP_Y)
        for (int column = get_local_id(0); column < TILE_WIDTH; column += GROUP_X)
            tile[row * TILE_WIDTH + column] = image[(top + row) * PITCH + left + column];
    barrier(CLK_LOCAL_MEM_FENCE);
#define AT(dy, dx) tile[(y - top + (dy)) * TILE_WIDTH + x - left + (dx)]
#else
#define AT(dy, dx) image[(y + (dy)) * PITCH + x + (dx)]
#endif
#pragma unroll
    for (int row = 0; row < ROWS; row++) {
        float sum = 0;
#pragma unroll
        for (int tap = 0; tap < TAPS * TAPS; tap++)
            sum += weights[tap] * AT(row + tap / TAPS, tap % TAPS);
        out[(y + row) * SIDE + x] = sum;
    }
}

#endif
