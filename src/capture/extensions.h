/* The functions of extensions. They are each driver's own, and not the loader's, so an application
 * asks for them by name, and gets a hook in that way. */
#ifndef HMEM_CAPTURE_EXTENSIONS_H
#define HMEM_CAPTURE_EXTENSIONS_H

#include "capture/loader.h"

#include <CL/cl_ext.h>

/* The Khronos headers lack these two. */
cl_mem clCreateBufferNV(cl_context, cl_mem_flags, cl_bitfield, size_t, void *, cl_int *);
cl_mem clCreateImageWithPropertiesINTEL(cl_context, const cl_mem_properties_intel *, cl_mem_flags,
                                        const cl_image_format *, const cl_image_desc *, void *,
                                        cl_int *);

/* clang-format off */
#define EXTENSION_FUNCTIONS(X)                                                                     \
    X(clCreateCommandQueueWithPropertiesKHR) X(clCreateProgramWithILKHR) X(clCreateBufferNV)       \
    X(clCreateBufferWithPropertiesINTEL) X(clCreateImageWithPropertiesINTEL)                       \
    X(clHostMemAllocINTEL) X(clDeviceMemAllocINTEL) X(clSharedMemAllocINTEL) X(clMemFreeINTEL)     \
    X(clMemBlockingFreeINTEL) X(clSetKernelArgMemPointerINTEL) X(clEnqueueMemcpyINTEL)             \
    X(clEnqueueMemFillINTEL) X(clEnqueueMemsetINTEL)
/* clang-format on */

/* Each one's hook is defined beside that of the core function which it resembles. */
#define DECLARE(name) __typeof__(name) hook_##name;
EXTENSION_FUNCTIONS(DECLARE)
#undef DECLARE

typedef struct {
    const void *dispatch;
#define MEMBER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    EXTENSION_FUNCTIONS(MEMBER)
#undef MEMBER
} Extensions;

/* Those of the driver that made a platform, a context, a queue or a kernel. */
const Extensions *extensions_of(const void *object);

/* That driver's function. The application must have asked for one of the same extension. */
#define EXTENSION(object, name) (extensions_of(object)->name)

/* Whether the application has a function that sets a kernel's arguments where no hook sees it. */
bool extensions_hide_arguments(void);

#endif
