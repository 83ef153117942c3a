/* An application multiplies two matrices on its own queue.
 *     cc gemm.c $(pkg-config --cflags --libs hmem) && ./a.out */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <hmem.h>
#include <stdio.h>

int main(void) {
    cl_platform_id platform = NULL;
    cl_device_id device = NULL;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    float left[2][3] = {{1, 2, 3}, {4, 5, 6}}, right[3][2] = {{7, 8}, {9, 10}, {11, 12}};
    float product[2][2] = {0};
    cl_mem a = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof left, left, NULL);
    cl_mem b = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof right, right, NULL);
    cl_mem c = clCreateBuffer(context, CL_MEM_READ_WRITE, sizeof product, NULL, NULL);

    hmem_host *host = hmem_open();
    int failed = hmem_use_queue(host, queue) ||
                 hmem_sgemm(host, HMEM_ROW_MAJOR, HMEM_NO_TRANS, HMEM_NO_TRANS, 2, 2, 3, 1, a, 0, 3,
                            b, 0, 2, 0, c, 0, 2, NULL);
    if (failed) {
        fprintf(stderr, "%s\n", hmem_error(host));
    } else {
        clEnqueueReadBuffer(queue, c, CL_TRUE, 0, sizeof product, product, 0, NULL, NULL);
        printf("%g %g\n%g %g\n", product[0][0], product[0][1], product[1][0], product[1][1]);
    }
    hmem_close(host);
    clReleaseMemObject(a);
    clReleaseMemObject(b);
    clReleaseMemObject(c);
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
    return failed;
}
