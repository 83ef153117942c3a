/* What a repeated hmem_sgemm costs the host, beside a bare launch of a kernel that has as many
 * arguments. The product is so small that it is one launch on every device. */
#include "hmem.h"

#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MAX_LISTED = 16, SIDE = 16, ROUNDS = 101, CALLS = 100 };

static const char *source =
    "kernel void bare(global float *c, global float *a, global float *b, global float *w, ulong4 x,"
    "                 ulong4 y, ulong4 z, uint4 scalars, uint4 corner, uint4 size, uint4 grid) {}";

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int by_size(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static int measure(cl_device_id device) {
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    int failed = clBuildProgram(program, 0, NULL, "", NULL, NULL);
    cl_kernel bare = clCreateKernel(program, "bare", NULL);
    static float zeros[SIDE * SIDE];
    cl_mem buffers[4];
    for (cl_uint i = 0; i < 11; i++) {
        if (i < 4)
            buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, NULL);
        failed |=
            i < 4 ? clSetKernelArg(bare, i, sizeof(cl_mem), &buffers[i])
                  : clSetKernelArg(bare, i, i < 7 ? sizeof(cl_ulong4) : sizeof(cl_uint4), zeros);
    }
    hmem_host *host = hmem_open();
    failed |= (int)hmem_use_queue(host, queue);
    double times[2][ROUNDS];
    for (int turn = 0; turn < 2 * ROUNDS && !failed; turn++) {
        double start = microseconds();
        for (int i = 0; i < CALLS; i++)
            failed |= turn % 2 ? clEnqueueNDRangeKernel(queue, bare, 1, NULL, &(size_t){64},
                                                        &(size_t){64}, 0, NULL, NULL)
                               : (int)hmem_sgemm(host, HMEM_ROW_MAJOR, HMEM_NO_TRANS, HMEM_NO_TRANS,
                                                 SIDE, SIDE, SIDE, 1, buffers[1], 0, SIDE,
                                                 buffers[2], 0, SIDE, 0, buffers[0], 0, SIDE, NULL);
        times[turn % 2][turn / 2] = (microseconds() - start) / CALLS;
        failed |= clFinish(queue);
    }
    char name[256] = "";
    clGetDeviceInfo(device, CL_DEVICE_NAME, sizeof name, name, NULL);
    if (failed) {
        fprintf(stderr, "%s: %s\n", name, hmem_error(host) ? hmem_error(host) : "OpenCL failed");
    } else {
        qsort(times[0], ROUNDS, sizeof(double), by_size);
        qsort(times[1], ROUNDS, sizeof(double), by_size);
        printf("%s: hmem_sgemm takes the host %.2f µs, and a bare launch %.2f µs\n", name,
               times[0][ROUNDS / 2], times[1][ROUNDS / 2]);
    }
    hmem_close(host);
    return failed != 0;
}

int main(void) {
    cl_platform_id platforms[MAX_LISTED] = {0};
    int failed = clGetPlatformIDs(MAX_LISTED, platforms, NULL) != CL_SUCCESS;
    for (int i = 0; i < MAX_LISTED && platforms[i]; i++) {
        cl_device_id device = NULL;
        if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS)
            failed |= measure(device);
    }
    return failed;
}
