#include "core/launch.h"

#include "core/device.h"
#include "core/queue.h"

#include <stdlib.h>

/* Runtimes count work-groups in 32 bits, and some crash instead of refusing more. */
#define MAX_GROUPS ((size_t)INT32_MAX)
#define MAX_WORK_ITEMS ((size_t)1 << 40)

static bool apply_required_group(Launch *launch, Error *error) {
    const size_t *required = launch->kernel->required_group;
    bool given = launch->group[0] != 0;
    for (cl_uint d = 0; required[0] && d < 3; d++) {
        size_t size = given ? launch->group[d] : required[d];
        if (d >= launch->dimensions)
            size = 1;
        if (size != required[d])
            return FAIL(error, ERROR_MISUSE, "%s requires a work-group of %zux%zux%zu",
                        launch->kernel->name, required[0], required[1], required[2]);
        launch->group[d] = size;
    }
    return true;
}

static bool check_group(const Launch *launch, Error *error) {
    const DeviceFacts *facts = &launch->kernel->object.device->facts;
    size_t size = 1, groups = 1;
    for (cl_uint d = 0; d < launch->dimensions; d++) {
        if (launch->group[d] > facts->max_group_sizes[d])
            return FAIL(
                error, ERROR_UNSUPPORTED,
                "the work-group is too large: %zu in dimension %u, where the device allows %zu",
                launch->group[d], d + 1, facts->max_group_sizes[d]);
        size *= launch->group[d];
        groups *= (launch->global[d] - 1) / launch->group[d] + 1;
    }
    /* Not the kernel's own limit: NVIDIA reports 256 for kernels that run with 1024. */
    if (size > facts->max_group)
        return FAIL(error, ERROR_UNSUPPORTED,
                    "the work-group is too large: %zu work-items, where the device allows %zu",
                    size, facts->max_group);
    for (cl_uint d = 0; d < launch->dimensions; d++)
        if (launch->global[d] % launch->group[d] && !launch->kernel->uneven_groups)
            return FAIL(error, ERROR_MISUSE,
                        "the global size %zu is no multiple of the work-group size %zu; round it "
                        "up with hmem.round_up and guard the kernel",
                        launch->global[d], launch->group[d]);
    if (groups > MAX_GROUPS)
        return FAIL(error, ERROR_MISUSE, "a launch may have at most %zu work-groups", MAX_GROUPS);
    return true;
}

bool launch_validate(Launch *launch, Error *error) {
    size_t work_items = 1;
    for (cl_uint d = 0; d < launch->dimensions; d++)
        if (__builtin_mul_overflow(work_items, launch->global[d], &work_items) ||
            work_items > MAX_WORK_ITEMS)
            return FAIL(error, ERROR_MISUSE,
                        "the global size is too large: at most 2^40 work-items");
    if (!apply_required_group(launch, error) || (launch->group[0] && !check_group(launch, error)))
        return false;
    /* With no `group`, the runtime may choose one as small as the largest power of two that divides
     * the size, which could give too many groups. */
    size_t divisor = work_items & (~work_items + 1);
    if (!launch->group[0] && work_items / (divisor < 64 ? divisor : 64) > MAX_GROUPS)
        return FAIL(error, ERROR_MISUSE, "a launch of %zu work-items needs a `group`", work_items);
    Kernel *kernel = launch->kernel;
    kernel->sampled |= kernel->object.device->timeline.sample.open;
    kernel->last_group = launch->group[0];
    for (cl_uint d = 1; d < launch->dimensions; d++)
        kernel->last_group *= launch->group[d];
    return true;
}

bool launch_open_device_queue(Kernel *kernel, Error *error) {
    const Device *device = kernel->object.device;
    /* Ask first: PoCL ends the process instead of refusing. */
    if (!device->facts.device_queue_properties)
        return FAIL(error, ERROR_UNSUPPORTED, "the device lacks device_enqueue");
    const cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES,
                                              CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT |
                                                  CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE,
                                              0};
    cl_int status = CL_SUCCESS;
    if (!kernel->device_queue)
        kernel->device_queue =
            clCreateCommandQueueWithProperties(device->context, device->id, properties, &status);
    return succeeded(error, status, "clCreateCommandQueueWithProperties");
}

static bool enqueue_launch(const void *details, const Slot *slot, Error *error) {
    const Launch *launch = details;
    const Kernel *kernel = launch->kernel;
    const size_t *group = launch->group[0] ? launch->group : NULL;
    const size_t *offset = launch->offset;
    offset = offset[0] || offset[1] || offset[2] ? offset : NULL;
    cl_int status = clEnqueueNDRangeKernel(slot->queue, kernel->handle, launch->dimensions, offset,
                                           launch->global, group, SLOT_EVENTS(slot));
    if (group && (status == CL_INVALID_WORK_GROUP_SIZE || status == CL_OUT_OF_RESOURCES)) {
        size_t size = 1;
        for (cl_uint d = 0; d < launch->dimensions; d++)
            size *= group[d];
        if (size > kernel->max_group)
            return FAIL(error, ERROR_UNSUPPORTED,
                        "the work-group is too large: %zu work-items, where %s allows %zu (%s)",
                        size, kernel->name, kernel->max_group, status_name(status));
    }
    if (status == CL_INVALID_GLOBAL_WORK_SIZE) /* ROCm's limit is 2^32 - 1 in a dimension */
        return FAIL(error, ERROR_UNSUPPORTED, "the global size is more than the device allows (%s)",
                    status_name(status));
    return succeeded(error, status, "clEnqueueNDRangeKernel");
}

bool launch_submit(Launch *launch, const Order *order, Event **event, Error *error) {
    Kernel *kernel = launch->kernel;
    Command command = {.name = kernel->name,
                       .activity = ACTIVITY_KERNEL,
                       .uses = kernel->uses,
                       .owner = kernel,
                       .has_children = kernel->device_queue != NULL,
                       .enqueue = enqueue_launch,
                       .details = launch};
    return runtime_may_continue(kernel->object.runtime, error) &&
           kernel_list_uses(kernel, kernel->uses, &command.use_count, error) &&
           launch_validate(launch, error) && command_submit(&command, order, event, error);
}

static bool enqueue_batch(const void *details, const Slot *slot, Error *error) {
    const Batch *batch = details;
    Slot step = *slot;
    size_t turn = batch->first % batch->launch_count;
    bool ok = true;
    for (uint64_t i = 0; ok && i < batch->count; i++) {
        const Launch *launch = &batch->launches[turn];
        step.done = NULL;
        if (i + 1 == batch->count)
            step.done = slot->done;
        else if (i == 0)
            step.done = slot->first;
        ok = enqueue_launch(launch, &step, error) &&
             (!batch->wait_each || CALL(error, clFinish, slot->queue));
        step.wait_count = 0;
        step.waits = NULL;
        turn = turn + 1 == batch->launch_count ? 0 : turn + 1;
    }
    if (ok && CALL(error, clFlush, slot->queue))
        return true;
    clFinish(slot->queue); /* nothing will hold the arrays of the launches that did go in */
    return false;
}

bool launch_submit_batch(const Batch *batch, const Order *order, Event **event, Error *error) {
    Kernel *leader = batch->launches[batch->first % batch->launch_count].kernel;
    if (order->queue->out_of_order)
        return FAIL(error, ERROR_MISUSE, "a sequence needs an in-order queue");
    size_t most_uses = 0;
    for (size_t i = 0; i < batch->launch_count; i++)
        most_uses += batch->launches[i].kernel->parameter_count;
    Use *uses = allocate(most_uses, sizeof(Use), error);
    Command command = {.name = leader->name,
                       .activity = ACTIVITY_KERNEL,
                       .uses = uses,
                       .owner = leader,
                       .enqueue = enqueue_batch,
                       .details = batch};
    bool ok = uses && runtime_may_continue(leader->object.runtime, error);
    /* A short batch leaves out some launches, and must not claim their arrays. */
    for (size_t i = 0; ok && i < batch->launch_count && i < batch->count; i++) {
        Launch *launch = &batch->launches[(batch->first + i) % batch->launch_count];
        ok = kernel_list_uses(launch->kernel, uses, &command.use_count, error) &&
             launch_validate(launch, error);
    }
    ok = ok && command_submit(&command, order, event, error);
    leader->object.device->timeline.sample.batched |= ok && batch->count > batch->launch_count;
    free(uses);
    return ok;
}
