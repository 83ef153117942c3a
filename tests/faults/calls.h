/* The OpenCL functions that the layer can fail: X(name, role, place). `place` is the argument, from
 * 0, that receives an enqueue's event or a constructor's status. */
#ifndef HMEM_TESTS_CALLS_H
#define HMEM_TESTS_CALLS_H

#define CORE_CALLS(X)                                                                              \
    X(clGetPlatformIDs, PLAIN, 0)                                                                  \
    X(clGetPlatformInfo, PLAIN, 0)                                                                 \
    X(clGetDeviceIDs, PLAIN, 0)                                                                    \
    X(clGetDeviceInfo, PLAIN, 0)                                                                   \
    X(clGetExtensionFunctionAddressForPlatform, LOOK_UP, 1)                                        \
    X(clCreateContext, CREATE, 5)                                                                  \
    X(clRetainContext, RETAIN, 0)                                                                  \
    X(clReleaseContext, RELEASE, 0)                                                                \
    X(clCreateCommandQueue, CREATE, 3)                                                             \
    X(clCreateCommandQueueWithProperties, CREATE, 3)                                               \
    X(clGetCommandQueueInfo, PLAIN, 0)                                                             \
    X(clRetainCommandQueue, RETAIN, 0)                                                             \
    X(clReleaseCommandQueue, RELEASE, 0)                                                           \
    X(clCreateBuffer, CREATE, 4)                                                                   \
    X(clCreateSubBuffer, CREATE, 4)                                                                \
    X(clCreateImage, CREATE, 5)                                                                    \
    X(clGetSupportedImageFormats, PLAIN, 0)                                                        \
    X(clGetImageInfo, PLAIN, 0)                                                                    \
    X(clGetMemObjectInfo, PLAIN, 0)                                                                \
    X(clRetainMemObject, RETAIN, 0)                                                                \
    X(clReleaseMemObject, RELEASE, 0)                                                              \
    X(clCreateSampler, CREATE, 4)                                                                  \
    X(clReleaseSampler, RELEASE, 0)                                                                \
    X(clSVMAlloc, ALLOCATE, 0)                                                                     \
    X(clSVMFree, RELEASE, 0)                                                                       \
    X(clCreateProgramWithSource, CREATE, 4)                                                        \
    X(clCreateProgramWithBinary, CREATE, 6)                                                        \
    X(clCreateProgramWithIL, CREATE, 3)                                                            \
    X(clBuildProgram, PLAIN, 0)                                                                    \
    X(clGetProgramInfo, PLAIN, 0)                                                                  \
    X(clGetProgramBuildInfo, PLAIN, 0)                                                             \
    X(clReleaseProgram, RELEASE, 0)                                                                \
    X(clCreateKernel, CREATE, 2)                                                                   \
    X(clGetKernelInfo, PLAIN, 0)                                                                   \
    X(clGetKernelArgInfo, PLAIN, 0)                                                                \
    X(clGetKernelWorkGroupInfo, PLAIN, 0)                                                          \
    X(clSetKernelArg, PLAIN, 0)                                                                    \
    X(clSetKernelArgSVMPointer, PLAIN, 0)                                                          \
    X(clReleaseKernel, RELEASE, 0)                                                                 \
    X(clEnqueueNDRangeKernel, ENQUEUE, 8)                                                          \
    X(clEnqueueReadBuffer, ENQUEUE, 8)                                                             \
    X(clEnqueueWriteBuffer, ENQUEUE, 8)                                                            \
    X(clEnqueueCopyBuffer, ENQUEUE, 8)                                                             \
    X(clEnqueueReadBufferRect, ENQUEUE, 13)                                                        \
    X(clEnqueueWriteBufferRect, ENQUEUE, 13)                                                       \
    X(clEnqueueCopyBufferRect, ENQUEUE, 12)                                                        \
    X(clEnqueueFillBuffer, ENQUEUE, 8)                                                             \
    X(clEnqueueMapBuffer, MAP, 8)                                                                  \
    X(clEnqueueUnmapMemObject, ENQUEUE, 5)                                                         \
    X(clEnqueueMigrateMemObjects, ENQUEUE, 6)                                                      \
    X(clEnqueueCopyBufferToImage, ENQUEUE, 8)                                                      \
    X(clEnqueueCopyImageToBuffer, ENQUEUE, 8)                                                      \
    X(clEnqueueReadImage, ENQUEUE, 10)                                                             \
    X(clEnqueueWriteImage, ENQUEUE, 10)                                                            \
    X(clEnqueueMarkerWithWaitList, ENQUEUE, 3)                                                     \
    X(clEnqueueSVMMemcpy, ENQUEUE, 7)                                                              \
    X(clEnqueueSVMMemFill, ENQUEUE, 7)                                                             \
    X(clEnqueueSVMMap, ENQUEUE, 7)                                                                 \
    X(clEnqueueSVMUnmap, ENQUEUE, 4)                                                               \
    X(clEnqueueSVMMigrateMem, ENQUEUE, 7)                                                          \
    X(clFlush, PLAIN, 0)                                                                           \
    X(clFinish, WAIT, 0)                                                                           \
    X(clWaitForEvents, WAIT, 0)                                                                    \
    X(clGetEventInfo, PLAIN, 0)                                                                    \
    X(clGetEventProfilingInfo, TIME, 3)                                                            \
    X(clRetainEvent, RETAIN, 0)                                                                    \
    X(clReleaseEvent, RELEASE, 0)

#define EXTENSION_CALLS(X)                                                                         \
    X(clDeviceMemAllocINTEL, CREATE, 5)                                                            \
    X(clHostMemAllocINTEL, CREATE, 4)                                                              \
    X(clSharedMemAllocINTEL, CREATE, 5)                                                            \
    X(clMemBlockingFreeINTEL, RELEASE, 0)                                                          \
    X(clSetKernelArgMemPointerINTEL, PLAIN, 0)                                                     \
    X(clEnqueueMemcpyINTEL, ENQUEUE, 7)                                                            \
    X(clEnqueueMemFillINTEL, ENQUEUE, 7)                                                           \
    X(clEnqueueMigrateMemINTEL, ENQUEUE, 6)                                                        \
    X(clEnqueueMemAdviseINTEL, ENQUEUE, 6)                                                         \
    X(clCreateCommandBufferKHR, CREATE, 3)                                                         \
    X(clCommandNDRangeKernelKHR, PLAIN, 0)                                                         \
    X(clFinalizeCommandBufferKHR, PLAIN, 0)                                                        \
    X(clEnqueueCommandBufferKHR, ENQUEUE, 5)                                                       \
    X(clReleaseCommandBufferKHR, RELEASE, 0)

#endif
