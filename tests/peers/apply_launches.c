/* Prints the nanoseconds that a thread spends on one launch, with the setting of its eight
 * arguments.
 *
 *   apply_launches BATCHES [held]
 *
 * With `held`, a batch waits for a user event, so that the device's work does not disturb the time.
 */
#include "../capture/harness.h"

#include <time.h>

enum { BUFFERS = 4, SCALARS = 4, BATCH = 200, ITEMS = 64 };

static double nanoseconds(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(int argc, char **argv) {
    App app = app_open(0);
    cl_kernel kernel = app_kernel(
        &app,
        "kernel void mix_in(global float *y, global float *a, global float *b, global float *c,\n"
        "                   int n, int from, int to, int turn) {\n"
        "    size_t i = get_global_id(0);\n"
        "    y[i] = a[i] + b[i] * c[i] + n + from + to + turn;\n"
        "}\n",
        NULL, "mix_in");
    cl_mem buffers[BUFFERS];
    for (size_t i = 0; i < BUFFERS; i++)
        buffers[i] = app_buffer(&app, 0, ITEMS, i);
    double least = 1e18;
    for (long batch = argc > 1 ? strtol(argv[1], NULL, 10) : 1; batch > 0; batch--) {
        cl_event gate = argc > 2 ? clCreateUserEvent(app.context, NULL) : NULL;
        CHECK(clEnqueueBarrierWithWaitList(app.queue, gate != NULL, gate ? &gate : NULL, NULL));
        double started = nanoseconds();
        for (cl_int turn = 0; turn < BATCH; turn++) {
            cl_int scalars[SCALARS] = {ITEMS, 1, 2, turn};
            for (cl_uint i = 0; i < BUFFERS; i++)
                SET(kernel, i, buffers[i]);
            for (cl_uint i = 0; i < SCALARS; i++)
                SET(kernel, BUFFERS + i, scalars[i]);
            app_launch(&app, kernel, ITEMS, 16);
        }
        double time = (nanoseconds() - started) / BATCH;
        least = time < least ? time : least;
        if (gate) {
            CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
            CHECK(clReleaseEvent(gate));
        }
        CHECK(clFinish(app.queue));
    }
    printf("%.0f\n", least);
    return 0;
}
