#include "core/device_open.h"

#include "core/event.h"
#include "core/queue.h"

#include <stdlib.h>

static bool close_device(void *self, Error *error) {
    return events_finish(self, NULL, error);
}

static void destroy_device(void *self) {
    Device *device = self;
    if (device->queue) {
        device->queue->object.device = NULL;
        object_release(device->queue);
    }
    timeline_free(&device->timeline);
    free(device->observer);
    samplers_release(&device->samplers);
    if (device->context)
        clReleaseContext(device->context);
}

static const ObjectClass device_class = {sizeof(Device), close_device, destroy_device};

static bool find_usm_calls(Device *device, Error *error) {
    UsmCalls *usm = &device->usm;
    if (!facts_have_extension(&device->facts, "cl_intel_unified_shared_memory"))
        return true;
    /* The two hints are optional in practice: their callers check. */
    device_find_function(device, "clEnqueueMigrateMemINTEL", &usm->migrate, error);
    device_find_function(device, "clEnqueueMemAdviseINTEL", &usm->advise, error);
    return device_find_function(device, "clDeviceMemAllocINTEL", &usm->allocate_device, error) &&
           device_find_function(device, "clHostMemAllocINTEL", &usm->allocate_host, error) &&
           device_find_function(device, "clSharedMemAllocINTEL", &usm->allocate_shared, error) &&
           device_find_function(device, "clMemBlockingFreeINTEL", &usm->free, error) &&
           device_find_function(device, "clSetKernelArgMemPointerINTEL", &usm->set_argument,
                                error) &&
           device_find_function(device, "clEnqueueMemcpyINTEL", &usm->copy, error) &&
           device_find_function(device, "clEnqueueMemFillINTEL", &usm->fill, error);
}

static Device *describe(Runtime *runtime, cl_device_id id, Error *error) {
    Device *device = object_create_root(&device_class, runtime, error);
    if (!device)
        return NULL;
    device->id = id;
    if (platform_describe(id, &device->facts, error) && find_usm_calls(device, error))
        return device;
    object_release(device);
    return NULL;
}

/* The device owns its default queue, so the queue must drop its reference to the device, or
 * neither would ever be freed. If the queue could not be made, the same release frees the
 * half-built device. */
static Device *adopt_queue(Device *device, Queue *queue) {
    device->queue = queue;
    object_release(device);
    return queue ? device : NULL;
}

Device *device_open(Runtime *runtime, cl_device_id id, Error *error) {
    Device *device = describe(runtime, id, error);
    if (!device)
        return NULL;
    cl_int status = CL_SUCCESS;
    cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                          (cl_context_properties)device->facts.platform_id, 0};
    device->context = clCreateContext(properties, 1, &id, NULL, NULL, &status);
    bool ok = succeeded(error, status, "clCreateContext");
    return adopt_queue(device, ok ? queue_create(device, CL_QUEUE_PROFILING_ENABLE, error) : NULL);
}

/* With no queue, the device gets one of its own. */
static Device *borrow(Runtime *runtime, cl_context context, cl_device_id id, cl_command_queue queue,
                      Error *error) {
    Device *device = describe(runtime, id, error);
    if (!device)
        return NULL;
    if (!CALL(error, clRetainContext, context))
        return adopt_queue(device, NULL);
    device->context = context;
    return adopt_queue(device, queue ? queue_borrow(device, queue, error)
                                     : queue_create(device, CL_QUEUE_PROFILING_ENABLE, error));
}

Device *device_borrow_context(Runtime *runtime, cl_context context, cl_device_id id, Error *error) {
    return borrow(runtime, context, id, NULL, error);
}

Device *device_borrow_queue(Runtime *runtime, cl_command_queue queue, Error *error) {
    cl_device_id id = NULL;
    cl_context context = NULL;
    bool ok = CALL(error, clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &id,
                   NULL) &&
              CALL(error, clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT, sizeof(cl_context),
                   &context, NULL);
    return ok ? borrow(runtime, context, id, queue, error) : NULL;
}
