/* A short program whose launches change size: steps of Gaussian elimination in a matrix of side N.
 * Each of PIVOTS steps makes two launches over a corner of the matrix, which grows from step to
 * step. It prints a sum of the result.
 *
 * Usage: capture_sizes [N [PIVOTS]] */
#include "../capture/harness.h"

static const char *const source =
    "kernel void factors(global float *f, global const float *a, int n, int k) {\n"
    "    int row = k + 1 + get_global_id(0);\n"
    "    if (row < n)\n"
    "        f[row] = a[row * n + k] / (a[k * n + k] + 1000 * n);\n"
    "}\n"
    "kernel void eliminate(global float *a, global const float *f, int n, int k) {\n"
    "    int column = k + get_global_id(0), row = k + 1 + get_global_id(1);\n"
    "    if (row < n && column < n)\n"
    "        a[row * n + column] -= f[row] * a[k * n + column];\n"
    "}\n";

static void set_arguments(cl_kernel kernel, cl_mem written, cl_mem read, int n, int pivot) {
    SET(kernel, 0, written);
    SET(kernel, 1, read);
    SET(kernel, 2, n);
    SET(kernel, 3, pivot);
}

int main(int argc, char **argv) {
    int n = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 4096;
    int pivots = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 250;
    App app = app_open(0);
    cl_kernel factors = app_kernel(&app, source, NULL, "factors");
    cl_kernel eliminate = app_kernel(&app, source, NULL, "eliminate");
    cl_mem a = app_buffer(&app, 0, (size_t)n * (size_t)n, 1), f = app_buffer(&app, 0, (size_t)n, 2);
    for (int step = 1; step <= pivots; step++) {
        int side = (int)((long)n * step / pivots), pivot = n - side;
        size_t rounded = ((size_t)side + 15) / 16 * 16;
        set_arguments(factors, f, a, n, pivot);
        app_launch(&app, factors, rounded, 16);
        set_arguments(eliminate, a, f, n, pivot);
        CHECK(clEnqueueNDRangeKernel(app.queue, eliminate, 2, NULL, (size_t[]){rounded, rounded},
                                     (size_t[]){16, 16}, 0, NULL, NULL));
    }
    app_print(&app, "matrix", a);
    clReleaseMemObject(f);
    clReleaseKernel(factors);
    clReleaseKernel(eliminate);
    app_close(&app);
    return 0;
}
