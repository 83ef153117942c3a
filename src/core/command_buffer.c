#include "core/command_buffer.h"

#include "core/device.h"
#include "core/memory.h"
#include "core/queue.h"

#include <stdlib.h>

/* The extension was provisional for years, and headers differ. These five entry points have kept
 * their signatures throughout, so they are declared here. */
typedef struct DriverBuffer DriverBuffer;

typedef struct {
    DriverBuffer *(CL_API_CALL *create)(cl_uint queue_count, const cl_command_queue *queues,
                                        const void *properties, cl_int *status);
    cl_int(CL_API_CALL *add_launch)(DriverBuffer *buffer, cl_command_queue queue,
                                    const void *properties, cl_kernel kernel, cl_uint dimensions,
                                    const size_t *offset, const size_t *global, const size_t *group,
                                    cl_uint wait_count, const cl_uint *waits, cl_uint *done,
                                    void *mutable_handle);
    cl_int(CL_API_CALL *finalize)(DriverBuffer *buffer);
    cl_int(CL_API_CALL *enqueue)(cl_uint queue_count, cl_command_queue *queues,
                                 DriverBuffer *buffer, cl_uint wait_count, const cl_event *waits,
                                 cl_event *done);
    cl_int(CL_API_CALL *release)(DriverBuffer *buffer);
} BufferCalls;

struct CommandBuffer {
    Object object;
    BufferCalls calls;
    DriverBuffer *handle;
    Queue *queue; /* never timed, as the times of a replay's event are unreliable */
    Use *uses;
    size_t use_count, kernel_count;
    Kernel *kernels[];
};

static void destroy_command_buffer(void *self) {
    CommandBuffer *buffer = self;
    if (buffer->handle)
        buffer->calls.release(buffer->handle);
    for (size_t i = 0; i < buffer->use_count; i++)
        object_release(buffer->uses[i].memory);
    for (size_t i = 0; i < buffer->kernel_count; i++)
        object_release(buffer->kernels[i]);
    object_release(buffer->queue);
    free(buffer->uses);
}

static const ObjectClass command_buffer_class = {sizeof(CommandBuffer), NULL,
                                                 destroy_command_buffer};

static bool find_calls(const Device *device, BufferCalls *calls, Error *error) {
    if (!facts_have_extension(&device->facts, "cl_khr_command_buffer"))
        return FAIL(error, ERROR_UNSUPPORTED, "the device lacks command_buffer");
    return device_find_function(device, "clCreateCommandBufferKHR", &calls->create, error) &&
           device_find_function(device, "clCommandNDRangeKernelKHR", &calls->add_launch, error) &&
           device_find_function(device, "clFinalizeCommandBufferKHR", &calls->finalize, error) &&
           device_find_function(device, "clEnqueueCommandBufferKHR", &calls->enqueue, error) &&
           device_find_function(device, "clReleaseCommandBufferKHR", &calls->release, error);
}

/* Takes a reference to each kernel and to each of its arrays. */
static bool hold(CommandBuffer *buffer, Launch *launches, size_t launch_count, Error *error) {
    size_t most_uses = 0;
    for (size_t i = 0; i < launch_count; i++)
        most_uses += launches[i].kernel->parameter_count;
    buffer->uses = allocate(most_uses, sizeof(Use), error);
    if (!buffer->uses)
        return false;
    bool ok = true;
    for (size_t i = 0; ok && i < launch_count; i++) {
        buffer->kernels[buffer->kernel_count++] = object_retain(launches[i].kernel);
        ok = kernel_list_uses(launches[i].kernel, buffer->uses, &buffer->use_count, error) &&
             launch_validate(&launches[i], error);
    }
    for (size_t i = 0; i < buffer->use_count; i++)
        object_retain(buffer->uses[i].memory);
    return ok;
}

static bool record(CommandBuffer *buffer, const Launch *launches, size_t count, Error *error) {
    const BufferCalls *calls = &buffer->calls;
    cl_int status = CL_SUCCESS;
    buffer->handle = calls->create(1, &buffer->queue->handle, NULL, &status);
    if (!succeeded(error, status, "clCreateCommandBufferKHR"))
        return false;
    cl_uint done = 0;
    for (size_t i = 0; i < count; i++) {
        const Launch *launch = &launches[i % buffer->kernel_count];
        const cl_uint previous = done;
        status = calls->add_launch(buffer->handle, NULL, NULL, launch->kernel->handle,
                                   launch->dimensions, launch->offset, launch->global,
                                   launch->group[0] ? launch->group : NULL, i > 0,
                                   i > 0 ? &previous : NULL, &done, NULL);
        if (!succeeded(error, status, "clCommandNDRangeKernelKHR"))
            return false;
    }
    return succeeded(error, calls->finalize(buffer->handle), "clFinalizeCommandBufferKHR");
}

CommandBuffer *command_buffer_create(Launch *launches, size_t launch_count, size_t count,
                                     Error *error) {
    Device *device = launches[0].kernel->object.device;
    launch_count = launch_count < count ? launch_count : count; /* the rest never run */
    CommandBuffer *buffer =
        object_create(&command_buffer_class, device, launch_count * sizeof(Kernel *), error);
    if (buffer && find_calls(device, &buffer->calls, error))
        buffer->queue = queue_create(device, device->facts.command_buffer_properties, error);
    if (buffer && buffer->queue)
        buffer->queue->profiling = false;
    if (buffer && buffer->queue && hold(buffer, launches, launch_count, error) &&
        record(buffer, launches, count, error))
        return buffer;
    object_release(buffer);
    return NULL;
}

static bool enqueue_replay(const void *details, const Slot *slot, Error *error) {
    const CommandBuffer *buffer = details;
    cl_int status = buffer->calls.enqueue(0, NULL, buffer->handle, SLOT_EVENTS(slot));
    return succeeded(error, status, "clEnqueueCommandBufferKHR");
}

bool command_buffer_replay(CommandBuffer *buffer, Event **event, Error *error) {
    for (size_t i = 0; i < buffer->use_count; i++)
        if (buffer->uses[i].memory->object.closed)
            return FAIL(error, ERROR_MISUSE, "an array of the recorded launches is closed");
    Command command = {.name = "command buffer",
                       .activity = ACTIVITY_KERNEL,
                       .uses = buffer->uses,
                       .use_count = buffer->use_count,
                       .owner = buffer,
                       .enqueue = enqueue_replay,
                       .details = buffer};
    /* The script cannot name this queue, so hmem orders the replay with all work on its arrays. */
    Order order = {.queue = buffer->queue, .implicit = true};
    return runtime_may_continue(buffer->object.runtime, error) &&
           events_finish_queue(buffer->queue, error) &&
           command_submit(&command, &order, event, error);
}
