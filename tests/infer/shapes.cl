// Kernels whose arrays are not simply one element a work-item.
#define TILE 8
#define AT(x, y) ((y) * (width + 2) + (x))

typedef float real;
typedef struct {
    float4 position;
    int partner;
} Body;
typedef struct {
    int count;
    float2 step;
} Settings;

kernel void gemv(global const real *a, global const real *x, global real *y, int rows, int cols) {
    int row = get_global_id(0);
    global const real *line = a + row * cols;
    real sum = 0;
    for (int i = 0; i < cols; i++)
        sum += line[i] * x[i];
    y[row] = sum;
}

kernel void halo(global const float *in, global float *out, constant float *weights, int width) {
    int x = get_global_id(0), y = get_global_id(1);
    float sum = 0;
    for (int i = 0; i < 9; i++)
        sum += weights[i] * in[AT(x + i % 3, y + i / 3)];
    out[y * width + x] = sum;
}

kernel void transpose(global const float *in, global float *out, int width, int height) {
    local float tile[TILE][TILE + 1];
    int x = get_local_id(0), y = get_local_id(1);
    int left = get_group_id(0) * TILE, top = get_group_id(1) * TILE;
    tile[y][x] = in[(top + y) * width + left + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    out[(left + y) * height + top + x] = tile[x][y];
}

kernel void histogram(global const uchar *samples, global uint *bins) {
    atomic_inc(&bins[samples[get_global_id(0)]]);
}

kernel void smooth(global const float *in, global float *end) {
    int i = get_global_id(0);
    end[i] = in[i - 1] + in[i + 1];
}

kernel __attribute__((reqd_work_group_size(24, 1, 1))) void
move(global Body *bodies, global const float *forces, Settings settings) {
    int i = get_global_id(0);
    if (i < settings.count)
        bodies[i].position += settings.step.x * vload4(i, forces);
}

kernel void blur(read_only image2d_t in, write_only image2d_t out, sampler_t sampler) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(out, at, read_imagef(in, sampler, at) + read_imagef(in, sampler, at + 1));
}
