#include "capture/queues.h"

#include "capture/extensions.h"
#include "capture/settings.h"

#include <string.h>

static Queue *add_queue(cl_command_queue made, cl_context context, cl_device_id device,
                        bool hides_profiling) {
    static _Atomic uint64_t count;
    Queue *queue = handle_add(made, QUEUE, sizeof *queue, NULL);
    if (queue) {
        queue->context = context;
        queue->device_id = device;
        queue->device = device_for(device);
        queue->number = ++count;
        queue->hides_profiling = hides_profiling;
    }
    return queue;
}

static bool needs_profiling(cl_command_queue_properties flags) {
    return settings()->timing && !(flags & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE));
}

HOOK cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                           cl_command_queue_properties flags, cl_int *status) {
    bool hidden = needs_profiling(flags);
    cl_command_queue made = REAL(clCreateCommandQueue)(
        context, device, flags | (hidden ? CL_QUEUE_PROFILING_ENABLE : 0), status);
    add_queue(made, context, device, hidden);
    return made;
}

static cl_command_queue
create_with_properties(__typeof__(clCreateCommandQueueWithProperties) *create, cl_context context,
                       cl_device_id device, const cl_queue_properties *asked, cl_int *status) {
    size_t count = 0;
    cl_command_queue_properties flags = 0;
    for (; asked && asked[count]; count += 2)
        flags = asked[count] == CL_QUEUE_PROPERTIES ? asked[count + 1] : flags;
    bool hidden = needs_profiling(flags) && count < MAX_QUEUE_PROPERTIES;
    cl_queue_properties with_profiling[MAX_QUEUE_PROPERTIES + 2] = {
        CL_QUEUE_PROPERTIES, flags | CL_QUEUE_PROFILING_ENABLE};
    for (size_t from = 0, to = 2; hidden && from < count; from += 2)
        if (asked[from] != CL_QUEUE_PROPERTIES) {
            with_profiling[to++] = asked[from];
            with_profiling[to++] = asked[from + 1];
        }
    cl_command_queue made = create(context, device, hidden ? with_profiling : asked, status);
    /* A queue on the device takes no commands from the host. */
    Queue *queue = flags & CL_QUEUE_ON_DEVICE ? NULL : add_queue(made, context, device, hidden);
    if (queue && hidden && asked) {
        queue->asked_count = count + 1;
        memcpy(queue->asked, asked, queue->asked_count * sizeof *asked);
    }
    return made;
}

HOOK cl_command_queue clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                         const cl_queue_properties *asked,
                                                         cl_int *status) {
    return create_with_properties(REAL(clCreateCommandQueueWithProperties), context, device, asked,
                                  status);
}

cl_command_queue hook_clCreateCommandQueueWithPropertiesKHR(cl_context context, cl_device_id device,
                                                            const cl_queue_properties_khr *asked,
                                                            cl_int *status) {
    return create_with_properties(EXTENSION(context, clCreateCommandQueueWithPropertiesKHR),
                                  context, device, asked, status);
}

HOOK cl_int clRetainCommandQueue(cl_command_queue queue) {
    handle_retain(queue, QUEUE);
    return REAL(clRetainCommandQueue)(queue);
}

static cl_int give_asked_properties(const Queue *queue, size_t room, void *value, size_t *size) {
    size_t needed = queue->asked_count * sizeof *queue->asked;
    if (value && room < needed)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, queue->asked, needed);
    if (size)
        *size = needed;
    return CL_SUCCESS;
}

HOOK cl_int clGetCommandQueueInfo(cl_command_queue object, cl_command_queue_info name, size_t room,
                                  void *value, size_t *size) {
    const Queue *queue = handle_find(object, QUEUE);
    bool hidden = queue && queue->hides_profiling;
    if (hidden && name == CL_QUEUE_PROPERTIES_ARRAY &&
        REAL(clGetCommandQueueInfo)(object, name, 0, NULL, &(size_t){0}) == CL_SUCCESS)
        return give_asked_properties(queue, room, value, size);
    cl_int status = REAL(clGetCommandQueueInfo)(object, name, room, value, size);
    if (hidden && name == CL_QUEUE_PROPERTIES && value && status == CL_SUCCESS)
        *(cl_command_queue_properties *)value &= ~(cl_bitfield)CL_QUEUE_PROFILING_ENABLE;
    return status;
}

HOOK cl_int clGetEventProfilingInfo(cl_event event, cl_profiling_info name, size_t room,
                                    void *value, size_t *size) {
    cl_command_queue object = NULL;
    const Queue *queue = QUERY(clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE, object)
                             ? handle_find(object, QUEUE)
                             : NULL;
    if (queue && queue->hides_profiling)
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    return REAL(clGetEventProfilingInfo)(event, name, room, value, size);
}
