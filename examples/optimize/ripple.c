/* An ordinary OpenCL program, to try `hmem optimize` on. It knows nothing of hmem.
 *
 *     cc ripple.c -lOpenCL -o ripple
 *     hmem optimize -- ./ripple ripple.cl [SIDE [STEPS]]
 */
#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

static void require(int holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "ripple: cannot %s\n", what);
        exit(1);
    }
}

/* A GPU if there is one. */
static cl_device_id choose_device(void) {
    const cl_device_type types[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ALL};
    cl_platform_id platforms[8];
    cl_uint count = 0;
    cl_device_id device = NULL;
    clGetPlatformIDs(8, platforms, &count);
    for (int t = 0; t < 2; t++)
        for (cl_uint p = 0; p < count && p < 8 && !device; p++)
            clGetDeviceIDs(platforms[p], types[t], 1, &device, NULL);
    require(device != NULL, "find a device");
    return device;
}

static cl_program build(cl_context context, const char *path) {
    static char text[1 << 16];
    FILE *file = fopen(path, "r");
    require(file && fread(text, 1, sizeof text - 1, file) > 0, "read the kernels");
    fclose(file);
    const char *source = text;
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    require(clBuildProgram(program, 0, NULL, "", NULL, NULL) == CL_SUCCESS, "build the kernels");
    return program;
}

static cl_mem filled(cl_context context, size_t count) {
    float *values = malloc(count * sizeof *values);
    require(values != NULL, "allocate");
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(i * 7919 % 1009) / 1009;
    cl_mem buffer =
        clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, count * sizeof *values, values, NULL);
    free(values);
    return buffer;
}

/* Its arguments are some buffers, and then the side of the grid. */
static void launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, cl_int n,
                   cl_uint count, const cl_mem *buffers) {
    const size_t global[] = {(size_t)n, (size_t)n};
    for (cl_uint i = 0; i < count; i++)
        clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]);
    clSetKernelArg(kernel, count, sizeof n, &n);
    require(!clEnqueueNDRangeKernel(queue, kernel, dimensions, NULL, global, NULL, 0, NULL, NULL),
            "launch a kernel");
}

int main(int argc, char **argv) {
    require(argc > 1, "start without the path of ripple.cl");
    cl_int n = argc > 2 ? (cl_int)strtol(argv[2], NULL, 10) : 1024;
    long steps = argc > 3 ? strtol(argv[3], NULL, 10) : 20;
    require(n > 0 && n <= 16384, "take that side");
    size_t side = (size_t)n;

    cl_device_id device = choose_device();
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    cl_program program = build(context, argv[1]);
    cl_kernel blur = clCreateKernel(program, "blur", NULL);
    cl_kernel project = clCreateKernel(program, "project", NULL);
    cl_mem grids[] = {filled(context, side * side), filled(context, side * side)};
    cl_mem totals = filled(context, side), weights = filled(context, side);

    for (long step = 0; step < steps; step++) {
        cl_mem from = grids[step % 2], to = grids[1 - step % 2];
        launch(queue, blur, 2, n, 2, (cl_mem[]){to, from});
        launch(queue, project, 1, n, 3, (cl_mem[]){totals, to, weights});
    }

    static float result[16384];
    require(!clEnqueueReadBuffer(queue, totals, CL_TRUE, 0, side * sizeof *result, result, 0, NULL,
                                 NULL),
            "read the totals");
    double sum = 0;
    for (size_t i = 0; i < side; i++)
        sum += result[i];
    printf("The totals add up to %.17g.\n", sum);
    return 0;
}
