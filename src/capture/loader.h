/* The application's own OpenCL loader, to which every hook passes its call. This library links no
 * loader, so a process that never uses OpenCL loads none. */
#ifndef HMEM_CAPTURE_LOADER_H
#define HMEM_CAPTURE_LOADER_H

#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include <CL/cl.h>
#include <stdbool.h>

/* Marks a function that the application calls in place of the loader's. */
#define HOOK __attribute__((visibility("default")))

/* clang-format off */
#define HOOKED_FUNCTIONS(X)                                                                        \
    X(clCreateCommandQueue) X(clCreateCommandQueueWithProperties) X(clRetainCommandQueue)          \
    X(clReleaseCommandQueue) X(clGetCommandQueueInfo) X(clGetEventProfilingInfo)                   \
    X(clFinish) X(clWaitForEvents) X(clCreateUserEvent) X(clSetUserEventStatus)                    \
    X(clSetEventCallback)                                                                          \
    X(clCreateProgramWithSource) X(clCreateProgramWithIL) X(clCreateProgramWithBinary)             \
    X(clSetProgramSpecializationConstant) X(clBuildProgram) X(clCompileProgram) X(clLinkProgram)   \
    X(clRetainProgram) X(clReleaseProgram)                                                         \
    X(clCreateKernel) X(clCreateKernelsInProgram) X(clCloneKernel) X(clRetainKernel)               \
    X(clReleaseKernel) X(clSetKernelArg) X(clSetKernelArgSVMPointer) X(clSetKernelExecInfo)        \
    X(clEnqueueNDRangeKernel) X(clEnqueueTask)                                                     \
    X(clCreateBuffer) X(clCreateBufferWithProperties) X(clCreateSubBuffer) X(clCreateImage)        \
    X(clCreateImageWithProperties) X(clCreateImage2D) X(clCreateImage3D) X(clRetainMemObject)      \
    X(clReleaseMemObject) X(clCreateSampler) X(clCreateSamplerWithProperties) X(clRetainSampler)   \
    X(clReleaseSampler) X(clSVMAlloc) X(clSVMFree) X(clEnqueueSVMFree)                             \
    X(clEnqueueReadBuffer) X(clEnqueueWriteBuffer) X(clEnqueueCopyBuffer) X(clEnqueueFillBuffer)   \
    X(clEnqueueReadBufferRect) X(clEnqueueWriteBufferRect) X(clEnqueueCopyBufferRect)              \
    X(clEnqueueReadImage) X(clEnqueueWriteImage) X(clEnqueueCopyImage) X(clEnqueueFillImage)       \
    X(clEnqueueCopyImageToBuffer) X(clEnqueueCopyBufferToImage)                                    \
    X(clEnqueueMapBuffer) X(clEnqueueMapImage) X(clEnqueueUnmapMemObject)                          \
    X(clEnqueueSVMMemcpy) X(clEnqueueSVMMemFill) X(clEnqueueSVMMap) X(clEnqueueSVMUnmap)           \
    X(clGetExtensionFunctionAddressForPlatform) X(clGetExtensionFunctionAddress)                   \
    X(clEnqueueNativeKernel) X(clGetProgramInfo)

#define UNHOOKED_FUNCTIONS(X)                                                                      \
    X(clGetContextInfo) X(clGetDeviceInfo) X(clGetEventInfo) X(clGetImageInfo) X(clGetKernelInfo)  \
    X(clGetMemObjectInfo) X(clGetSamplerInfo) X(clRetainEvent) X(clReleaseEvent) X(clFlush)        \
    X(clEnqueueMarkerWithWaitList) X(clGetProgramBuildInfo) X(clGetPlatformIDs)
/* clang-format on */

typedef struct {
#define MEMBER(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    HOOKED_FUNCTIONS(MEMBER)
    UNHOOKED_FUNCTIONS(MEMBER)
#undef MEMBER
} Loader;

const Loader *loader(void);

/* The loader's function of that name. */
#define REAL(name) (loader()->name)

/* Reads one fixed-size fact of an object into a variable, and says whether the driver gave it. */
#define QUERY(function, object, name, variable)                                                    \
    (REAL(function)(object, name, sizeof(__typeof__(variable)), &(variable), NULL) == CL_SUCCESS)

/* Searches anew for the function to which the hook of that name passes its calls; NULL if none. */
void *loader_function(const char *name);

/* Whether a library's path is that of an OpenCL loader, such as a Python wheel's renamed copy. */
bool is_loader(const char *path);

/* The C library's dlsym, which dlsym.c hides. */
void *real_dlsym(void *library, const char *name);

#endif
