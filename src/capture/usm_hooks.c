/* The hooks of USM, which an application gets when it asks a platform for the functions. */
#include "capture/allocations.h"
#include "capture/kernels.h"
#include "capture/transfers.h"
#include "capture/usm.h"

#include <string.h>

static void *allocate_host(cl_context context, const cl_mem_properties_intel *properties,
                           size_t size, cl_uint alignment, cl_int *status) {
    void *start =
        usm_driver_of(context)->clHostMemAllocINTEL(context, properties, size, alignment, status);
    return allocation_add(start, size, "usm_host");
}

static void *allocate_device(cl_context context, cl_device_id device,
                             const cl_mem_properties_intel *properties, size_t size,
                             cl_uint alignment, cl_int *status) {
    void *start = usm_driver_of(context)->clDeviceMemAllocINTEL(context, device, properties, size,
                                                                alignment, status);
    return allocation_add(start, size, "usm_device");
}

static void *allocate_shared(cl_context context, cl_device_id device,
                             const cl_mem_properties_intel *properties, size_t size,
                             cl_uint alignment, cl_int *status) {
    void *start = usm_driver_of(context)->clSharedMemAllocINTEL(context, device, properties, size,
                                                                alignment, status);
    return allocation_add(start, size, "usm_shared");
}

static cl_int free_now(cl_context context, void *start) {
    allocation_remove(start);
    return usm_driver_of(context)->clMemFreeINTEL(context, start);
}

static cl_int free_when_unused(cl_context context, void *start) {
    allocation_remove(start);
    return usm_driver_of(context)->clMemBlockingFreeINTEL(context, start);
}

static cl_int set_pointer(cl_kernel kernel, cl_uint index, const void *pointer) {
    cl_int status = usm_set_argument(kernel, index, pointer);
    if (status == CL_SUCCESS)
        kernel_note_pointer(kernel, index, ARGUMENT_USM, pointer);
    return status;
}

static cl_int enqueue_copy(cl_command_queue queue, cl_bool blocking, void *to, const void *from,
                           size_t size, EVENTS) {
    Timing timing;
    timing_begin(&timing, queue, event);
    cl_int status =
        usm_driver_of(queue)->clEnqueueMemcpyINTEL(queue, blocking, to, from, size, TIMED_EVENTS);
    return memcpy_end(&timing, status, to, from, size, blocking);
}

static cl_int enqueue_fill(cl_command_queue queue, void *to, const void *pattern,
                           size_t pattern_size, size_t size, EVENTS) {
    Timing timing;
    timing_begin(&timing, queue, event);
    cl_int status = usm_driver_of(queue)->clEnqueueMemFillINTEL(queue, to, pattern, pattern_size,
                                                                size, TIMED_EVENTS);
    return transfer_end(&timing, status, TOTAL_COPY, size, false);
}

HOOK void *clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *wanted) {
    void *function = REAL(clGetExtensionFunctionAddressForPlatform)(platform, wanted);
#define OFFER(name, hook)                                                                          \
    if (function && strcmp(wanted, #name) == 0 && usm_add_driver(platform))                        \
        return __extension__(void *)(__typeof__(name) *){hook};
    USM_FUNCTIONS(OFFER)
#undef OFFER
    return function;
}
