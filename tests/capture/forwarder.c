/* A library that exports some of OpenCL's functions, and passes each call to a loader that it opens
 * itself, as TVM and Arm's Compute Library do. */
#include <CL/cl.h>
#include <dlfcn.h>
#include <string.h>

#define FORWARD(name)                                                                              \
    (__extension__(__typeof__(name) *) dlsym(dlopen("libOpenCL.so.1", RTLD_LAZY), #name))

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    return FORWARD(clSetKernelArg)(kernel, index, size, value);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                              const size_t *offset, const size_t *global, const size_t *group,
                              cl_uint wait_count, const cl_event *waits, cl_event *event) {
    return FORWARD(clEnqueueNDRangeKernel)(queue, kernel, dimensions, offset, global, group,
                                           wait_count, waits, event);
}

/* Exporting these two keeps capture's hooks out of what FORWARD gives for them. */
cl_command_queue clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                    const cl_queue_properties *properties,
                                                    cl_int *status) {
    return FORWARD(clCreateCommandQueueWithProperties)(context, device, properties, status);
}

cl_mem clCreateBufferWithProperties(cl_context context, const cl_mem_properties *properties,
                                    cl_mem_flags flags, size_t size, void *host, cl_int *status) {
    return FORWARD(clCreateBufferWithProperties)(context, properties, flags, size, host, status);
}

/* It also offers two extensions that not every driver has, by the core functions that are like
 * them. */
void *clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name) {
    if (strcmp(name, "clCreateCommandQueueWithPropertiesKHR") == 0)
        return __extension__(void *) FORWARD(clCreateCommandQueueWithProperties);
    if (strcmp(name, "clCreateBufferWithPropertiesINTEL") == 0)
        return __extension__(void *) FORWARD(clCreateBufferWithProperties);
    return FORWARD(clGetExtensionFunctionAddressForPlatform)(platform, name);
}
