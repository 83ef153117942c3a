/* An open device: a context, a default queue, and the commands in flight on all its queues. */
#ifndef HMEM_CORE_DEVICE_H
#define HMEM_CORE_DEVICE_H

#include "core/object.h"
#include "core/observer.h"
#include "core/platform.h"
#include "core/sampler.h"
#include "core/timeline.h"

#include <CL/cl_ext.h>

/* A queue that nobody drains grows without bound, so past this many commands submission waits. */
enum { MAX_IN_FLIGHT = 1024 };

/* The entry points of cl_intel_unified_shared_memory; NULL where the device lacks it. */
typedef struct {
    clDeviceMemAllocINTEL_fn allocate_device;
    clHostMemAllocINTEL_fn allocate_host;
    clSharedMemAllocINTEL_fn allocate_shared;
    clMemBlockingFreeINTEL_fn free;
    clSetKernelArgMemPointerINTEL_fn set_argument;
    clEnqueueMemcpyINTEL_fn copy;
    clEnqueueMemFillINTEL_fn fill;
    clEnqueueMigrateMemINTEL_fn migrate;
    clEnqueueMemAdviseINTEL_fn advise;
} UsmCalls;

struct Device {
    Object object;
    cl_device_id id;
    cl_context context;
    DeviceFacts facts;
    UsmCalls usm;
    Samplers samplers;
    Queue *queue;
    unsigned queues_made;
    size_t allocated_bytes;

    Event *oldest, *newest;
    size_t in_flight;
    uint64_t stamp; /* marks the events and queues that one pass has seen */
    cl_event wait_list[MAX_IN_FLIGHT];

    Timeline timeline;
    Observer *observer; /* during a checked run; from malloc */
};

/* Stores an extension's entry point in the function pointer at `function`. */
bool device_find_function(const Device *device, const char *name, void *function, Error *error);

#endif
