/* The library's own uses of Intel's unified shared memory. */
#ifndef HMEM_CAPTURE_USM_H
#define HMEM_CAPTURE_USM_H

#include "capture/extensions.h"

static inline cl_int usm_set_argument(cl_kernel kernel, cl_uint index, const void *pointer) {
    return EXTENSION(kernel, clSetKernelArgMemPointerINTEL)(kernel, index, pointer);
}

static inline cl_int usm_read(cl_command_queue queue, void *to, const void *from, size_t size) {
    return EXTENSION(queue, clEnqueueMemcpyINTEL)(queue, CL_TRUE, to, from, size, 0, NULL, NULL);
}

#endif
