// The three kernels of a conjugate-gradient solver, on a matrix in compressed sparse rows.

kernel void spmv(global const int *starts, global const int *where, global const float *entries,
                 global const float *p, global float *q, int rows) {
    int row = get_global_id(0);
    if (row >= rows)
        return;
    float sum = 0;
    for (int k = starts[row]; k < starts[row + 1]; k++)
        sum += entries[k] * p[where[k]];
    q[row] = sum;
}

kernel void dot_product(global const float *p, global const float *q, global float *partial,
                        local float *sums, int rows) {
    int row = get_global_id(0), lane = get_local_id(0);
    sums[lane] = row < rows ? p[row] * q[row] : 0;
    for (int span = get_local_size(0) / 2; span > 0; span /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (lane < span)
            sums[lane] += sums[lane + span];
    }
    if (lane == 0)
        partial[get_group_id(0)] = sums[0];
}

kernel void update(global float *x, global float *r, global const float *p, global const float *q,
                   float alpha, int rows) {
    int row = get_global_id(0);
    if (row < rows) {
        x[row] += alpha * p[row];
        r[row] -= alpha * q[row];
    }
}
