/* A plain C application for `make bench BENCH=capture`.
 *
 *     capture_plain mix SIDE           a stencil, a matrix product and a saxpy, twenty times
 *     capture_plain spin TURNS COUNT   one kernel, with a wait after each launch; prints the
 * seconds
 */
#include "../capture/harness.h"

#include <string.h>
#include <time.h>

static const char *const source =
    "kernel void smooth(global float *to, global const float *from, int side) {\n"
    "    int x = get_global_id(0) % side, y = get_global_id(0) / side;\n"
    "    float sum = 0;\n"
    "    for (int dy = -3; dy <= 3; dy++)\n"
    "        for (int dx = -3; dx <= 3; dx++)\n"
    "            sum += from[clamp(y + dy, 0, side - 1) * side + clamp(x + dx, 0, side - 1)];\n"
    "    to[y * side + x] = sum / 49;\n"
    "}\n"
    "kernel void multiply(global float *to, global const float *from, int side) {\n"
    "    int x = get_global_id(0) % side, y = get_global_id(0) / side;\n"
    "    float sum = 0;\n"
    "    for (int k = 0; k < 64; k++)\n"
    "        sum += from[y * side + k] * from[k * side + x];\n"
    "    to[y * side + x] = sum;\n"
    "}\n"
    "kernel void saxpy(global float *to, global const float *from, int side) {\n"
    "    to[get_global_id(0)] += 2 * from[get_global_id(0)];\n"
    "}\n"
    "kernel void spin(global float *y, int turns) {\n"
    "    float value = y[get_global_id(0)];\n"
    "    for (int i = 0; i < turns; i++)\n"
    "        value = value * 0.5f + 1;\n"
    "    y[get_global_id(0)] = value;\n"
    "}\n";

static void mix(const App *app, int side) {
    static const char *const names[] = {"smooth", "multiply", "saxpy"};
    size_t count = (size_t)side * (size_t)side;
    cl_mem from = app_buffer(app, 0, count, 1), to = app_buffer(app, 0, count, 2);
    cl_program program = app_source(app, source);
    CHECK(clBuildProgram(program, 1, &app->device, NULL, NULL, NULL));
    cl_kernel kernels[3];
    for (int k = 0; k < 3; k++) {
        kernels[k] = clCreateKernel(program, names[k], NULL);
        SET(kernels[k], 0, to);
        SET(kernels[k], 1, from);
        SET(kernels[k], 2, side);
    }
    for (int i = 0; i < 60; i++)
        app_launch(app, kernels[i % 3], count, 256);
    app_print(app, "mix", to);
}

static double seconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void spin(const App *app, int turns, int count) {
    cl_kernel kernel = app_kernel(app, source, NULL, "spin");
    cl_mem y = app_buffer(app, 0, 64, 0);
    SET(kernel, 0, y);
    SET(kernel, 1, turns);
    double started = 0;
    /* The first ten are a warm-up. */
    for (int i = -10; i < count; i++) {
        started = i == 0 ? seconds() : started;
        app_launch(app, kernel, 64, 64);
        CHECK(clFinish(app->queue));
    }
    printf("%.6f\n", seconds() - started);
}

int main(int argc, char **argv) {
    App app = app_open(0);
    if (argc == 3 && strcmp(argv[1], "mix") == 0)
        mix(&app, (int)strtol(argv[2], NULL, 10));
    else if (argc == 4 && strcmp(argv[1], "spin") == 0)
        spin(&app, (int)strtol(argv[2], NULL, 10), (int)strtol(argv[3], NULL, 10));
    else
        return 2;
    return 0;
}
