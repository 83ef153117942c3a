#include "gemm/lanes.h"

#include "core/memory.h"

/* Every workspace starts with this many bytes of counters, as kernels/gemm/product.h describes. */
enum { COUNTER_BYTES = 16384 };

/* The last three arguments of an enqueueing call. Only an out-of-order queue needs its events. */
#define WAIT_LIST(lane) (lane)->latest ? 1 : 0, (lane)->latest ? &(lane)->latest : NULL

static void set_latest(Lane *lane, cl_event event) {
    if (lane->latest)
        clReleaseEvent(lane->latest);
    lane->latest = event;
}

bool lane_launch(Lane *lane, const Launch *launch, cl_event *event, Error *error) {
    cl_event own = NULL;
    if (!CALL(error, clEnqueueNDRangeKernel, lane->queue, launch->kernel->handle,
              launch->dimensions, NULL, launch->global, launch->group[0] ? launch->group : NULL,
              WAIT_LIST(lane), lane->out_of_order ? &own : event))
        return false;
    set_latest(lane, own);
    if (own && event) {
        clRetainEvent(own);
        *event = own;
    }
    return true;
}

bool lane_clear(Lane *lane, cl_mem buffer, size_t bytes, Error *error) {
    const cl_uint zero = 0;
    cl_event own = NULL;
    if (!CALL(error, clEnqueueFillBuffer, lane->queue, buffer, &zero, sizeof zero, 0, bytes,
              WAIT_LIST(lane), lane->out_of_order ? &own : NULL))
        return false;
    set_latest(lane, own);
    return true;
}

/* OpenCL keeps the buffer until the commands that use it are done. */
static bool drop_workspace(Lane *lane, Error *error) {
    Memory *workspace = lane->workspace;
    lane->workspace = NULL;
    return !workspace || object_close(workspace, error);
}

static bool close_lane(Lane *lane, Error *error) {
    bool ok = drop_workspace(lane, error);
    set_latest(lane, NULL);
    if (lane->queue)
        clReleaseCommandQueue(lane->queue);
    *lane = (Lane){0};
    return ok;
}

static bool open_lane(Lane *lane, cl_command_queue queue, Error *error) {
    cl_command_queue_properties properties = 0;
    if (!close_lane(lane, error) ||
        !CALL(error, clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES, sizeof properties,
              &properties, NULL) ||
        !CALL(error, clRetainCommandQueue, queue))
        return false;
    lane->queue = queue;
    lane->out_of_order = properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    return true;
}

/* The queue's own lane, or else the one that was used longest ago. */
static Lane *lane_for(Lanes *lanes, cl_command_queue queue) {
    Lane *oldest = lanes->at;
    for (Lane *lane = lanes->at; lane < lanes->at + MAX_LANES; lane++) {
        if (lane->queue == queue)
            return lane;
        if (lane->last_used < oldest->last_used)
            oldest = lane;
    }
    return oldest;
}

Lane *lanes_find(Lanes *lanes, cl_command_queue queue, size_t workspace_bytes) {
    Lane *lane = lane_for(lanes, queue);
    if (lane->queue != queue || !lane->workspace ||
        lane->workspace->bytes < COUNTER_BYTES + workspace_bytes)
        return NULL;
    lane->last_used = ++lanes->uses;
    return lane;
}

/* A driver may find the memory only for the first command that uses it. Clearing the counters is
 * that command, so a product, which could not be taken back, never fails halfway for want of it. */
static bool grow_workspace(Lane *lane, Device *device, size_t bytes, Error *error) {
    if (!drop_workspace(lane, error))
        return false;
    lane->workspace =
        memory_create(device, memory_kind_named("buffer"), COUNTER_BYTES + bytes, error);
    if (lane->workspace && lane_clear(lane, lane->workspace->buffer, COUNTER_BYTES, error))
        return true;
    Error ignored;
    drop_workspace(lane, &ignored);
    return false;
}

bool lanes_reserve(Lanes *lanes, Device *device, cl_command_queue queue, size_t workspace_bytes,
                   Error *error) {
    if (lanes_find(lanes, queue, workspace_bytes))
        return true;
    Lane *lane = lane_for(lanes, queue);
    if (lane->queue != queue && !open_lane(lane, queue, error))
        return false;
    lane->last_used = ++lanes->uses;
    return grow_workspace(lane, device, workspace_bytes, error);
}

void lanes_wait(const Lanes *lanes) {
    for (const Lane *lane = lanes->at; lane < lanes->at + MAX_LANES; lane++)
        if (lane->queue)
            clFinish(lane->queue);
}

bool lanes_close(Lanes *lanes, Error *error) {
    bool ok = true;
    for (Lane *lane = lanes->at; lane < lanes->at + MAX_LANES; lane++)
        ok = close_lane(lane, error) && ok;
    return ok;
}
