/* Intel's unified shared memory. Its functions are each driver's own, and not the loader's. */
#ifndef HMEM_CAPTURE_USM_H
#define HMEM_CAPTURE_USM_H

#include "capture/loader.h"

#include <CL/cl_ext.h>

/* Each function, and its hook in usm_hooks.c. */
/* clang-format off */
#define USM_FUNCTIONS(X)                                                                           \
    X(clHostMemAllocINTEL, allocate_host) X(clDeviceMemAllocINTEL, allocate_device)                \
    X(clSharedMemAllocINTEL, allocate_shared) X(clMemFreeINTEL, free_now)                          \
    X(clMemBlockingFreeINTEL, free_when_unused) X(clSetKernelArgMemPointerINTEL, set_pointer)      \
    X(clEnqueueMemcpyINTEL, enqueue_copy) X(clEnqueueMemFillINTEL, enqueue_fill)
/* clang-format on */

typedef struct {
    const void *dispatch;
#define MEMBER(name, hook) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    USM_FUNCTIONS(MEMBER)
#undef MEMBER
} UsmDriver;

/* Looks up a platform's functions. False if there is no room for another driver. */
bool usm_add_driver(cl_platform_id platform);

/* That of a context, a queue or a kernel. */
const UsmDriver *usm_driver_of(const void *object);

cl_int usm_set_argument(cl_kernel kernel, cl_uint index, const void *pointer);
cl_int usm_read(cl_command_queue queue, void *to, const void *from, size_t size);

#endif
