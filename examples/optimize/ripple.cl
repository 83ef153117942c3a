/* Two kernels as one first writes them. */

/* Averages each cell with its neighbours, on a grid whose edges wrap around. */
kernel void blur(global float *out, global const float *in, int n) {
    int row = get_global_id(0), column = get_global_id(1);
    out[row * n + column] = 0;
    for (int down = -1; down <= 1; down++)
        for (int right = -1; right <= 1; right++)
            out[row * n + column] += in[(row + down + n) % n * n + (column + right + n) % n] / 9;
}

/* Adds each column, weighted by row, to a running total. */
kernel void project(global float *totals, global const float *grid, global const float *weights,
                    int n) {
    int column = get_global_id(0);
    for (int row = 0; row < n; row++)
        totals[column] += weights[row] * grid[row * n + column];
}
