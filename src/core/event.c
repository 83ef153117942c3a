#include "core/event.h"

#include "core/device.h"
#include "core/queue.h"

#include <stdio.h>

static void destroy_event(void *self) {
    Event *event = self;
    if (event->handle)
        clReleaseEvent(event->handle);
    if (event->first)
        clReleaseEvent(event->first);
    object_release(event->queue);
}

static const ObjectClass event_class = {sizeof(Event), NULL, destroy_event};

Event *event_create(Queue *queue, size_t use_count, Error *error) {
    Event *event =
        object_create(&event_class, queue->object.device, use_count * sizeof(Use), error);
    if (event)
        event->queue = object_retain(queue);
    return event;
}

void event_track(Event *event) {
    Device *device = event->object.device;
    event->older = device->newest;
    *(device->newest ? &device->newest->newer : &device->oldest) = event;
    device->newest = event;
    device->in_flight++;
}

static bool ask_time(const Event *event, cl_event handle, cl_profiling_info which, cl_ulong *time,
                     Error *error) {
    *time = 0;
    cl_int status = clGetEventProfilingInfo(handle, which, sizeof *time, time, NULL);
    return (event->may_idle && status == CL_PROFILING_INFO_NOT_AVAILABLE) ||
           succeeded(error, status, "clGetEventProfilingInfo");
}

static bool read_finish(const Event *event, Times *times, Error *error) {
    cl_profiling_info end =
        event->has_children ? CL_PROFILING_COMMAND_COMPLETE : CL_PROFILING_COMMAND_END;
    return ask_time(event, event->handle, end, &times->finish, error);
}

/* With `waiting`, it also reads when the command was queued and submitted. */
static bool read_start(const Event *event, bool waiting, Times *times, Error *error) {
    cl_event first = event->first ? event->first : event->handle;
    return ask_time(event, first, CL_PROFILING_COMMAND_START, &times->start, error) &&
           (!waiting ||
            (ask_time(event, first, CL_PROFILING_COMMAND_QUEUED, &times->queued, error) &&
             ask_time(event, first, CL_PROFILING_COMMAND_SUBMIT, &times->submit, error)));
}

/* NVIDIA gives a command that had nothing to do no times, or those of an earlier one. */
static bool was_idle(const Event *event, const Times *times) {
    const Queue *queue = event->queue;
    bool stale = times->finish == queue->last_finish ||
                 (!queue->out_of_order && times->start < queue->last_finish);
    return event->may_idle && (stale || times->start == 0 || times->start > times->finish);
}

static bool record(const Event *event, Error *error) {
    Timeline *timeline = &event->object.device->timeline;
    Queue *queue = event->queue;
    Interval interval = {.activity = event->activity,
                         .queue = queue->number,
                         .bytes = event->bytes,
                         .host_queued = event->host_queued};
    Times *times = &interval.times;
    bool wanted = timeline_wants(timeline, event->activity, event->sample_place);
    if (!read_finish(event, times, error) ||
        ((wanted || event->may_idle) && !read_start(event, timeline->trace != NULL, times, error)))
        return false;
    if (was_idle(event, times))
        *times = (Times){0};
    if (times->finish)
        queue->last_finish = times->finish;
    if (!wanted)
        return true;
    snprintf(interval.name, sizeof interval.name, "%s", event->name);
    timeline_add(timeline, &interval, event->sample_place);
    return true;
}

/* Whether the event is in the middle of a run of kernels, of which only the first start and the
 * last finish are needed. Reading a timestamp can cost half as much as a launch. */
static bool is_inside_run(const Event *event, const Event *next) {
    const Timeline *timeline = &event->object.device->timeline;
    const Queue *queue = event->queue;
    if (!next || next->queue != queue || queue->out_of_order || timeline->trace ||
        next->activity != ACTIVITY_KERNEL || event->activity != ACTIVITY_KERNEL)
        return false;
    bool queue_has_begun = queue->last_finish > timeline->sample.start;
    return !event->sample_place || (event->sample_place > SAMPLE_INTERVALS &&
                                    timeline->sample.timed_commands > 0 && queue_has_begun);
}

/* Releases what a completed command holds. `next` is the command after it, if that is complete
 * too. Once `*ok` is false it stays so, and `error` keeps the first failure. */
static void retire(Event *event, const Event *next, bool *ok, Error *error) {
    Device *device = event->object.device;
    *ok = *ok && (!event->queue->profiling || is_inside_run(event, next) || record(event, error));
    *(event->older ? &event->older->newer : &device->oldest) = event->newer;
    *(event->newer ? &event->newer->older : &device->newest) = event->older;
    device->in_flight--;
    event->retired = true;
    for (size_t i = 0; i < event->use_count; i++)
        event->end_use(&event->uses[i]);
    object_release(event->owner);
    object_release(event);
}

/* Retires the commands of `queue` (NULL: of all) up to `last` (NULL: to the end). */
static bool retire_through(Device *device, const Queue *queue, const Event *last, bool ok,
                           Error *error) {
    const Event *end = last ? last->newer : NULL;
    for (Event *event = device->oldest, *next = NULL; event != end; event = next) {
        next = event->newer;
        if (!queue || event->queue == queue)
            retire(event, next == end ? NULL : next, &ok, error);
    }
    return ok;
}

bool events_drain(const Queue *queue, Error *error) {
    if (CALL(error, clFinish, queue->handle))
        return true;
    clFinish(queue->handle);
    return false;
}

static bool ask_status(const Event *event, cl_int *status, Error *error) {
    return CALL(error, clGetEventInfo, event->handle, CL_EVENT_COMMAND_EXECUTION_STATUS,
                sizeof *status, status, NULL);
}

/* On an in-order queue, NVIDIA lets a command that has nothing to do overtake those before it. */
static const Event *last_with_work(const Event *event) {
    const Event *earlier = event->may_idle && !event->queue->out_of_order ? event->older : NULL;
    while (earlier && (earlier->queue != event->queue || earlier->may_idle))
        earlier = earlier->older;
    return earlier;
}

bool event_wait(Event *event, Error *error) {
    if (event->retired)
        return true;
    const Event *overtaken = last_with_work(event);
    cl_event handles[] = {event->handle, overtaken ? overtaken->handle : NULL};
    cl_int status = clWaitForEvents(overtaken ? 2 : 1, handles);
    bool ok = succeeded(error, status, "clWaitForEvents");
    if (status == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST && ask_status(event, &status, error))
        error_set_status(error, status, event->name);
    if (!ok)
        clFinish(event->queue->handle);
    if (!event->queue->out_of_order)
        return retire_through(event->object.device, event->queue, event, ok, error);
    retire(event, NULL, &ok, error);
    return ok;
}

bool event_poll(Event *event, bool *complete, Error *error) {
    cl_int status = CL_COMPLETE;
    if (!event->retired &&
        !(CALL(error, clFlush, event->queue->handle) && ask_status(event, &status, error)))
        return false;
    *complete = status <= CL_COMPLETE; /* a failed command's status is negative */
    return !*complete || event_wait(event, error);
}

bool event_times(Event *event, Times *times, Error *error) {
    if (!event->queue->profiling)
        return FAIL(error, ERROR_MISUSE, "the event has no times: its queue has profiling off");
    if (event->object.device->timeline.clock_is_useless)
        return FAIL(error, ERROR_UNSUPPORTED, "the device's timestamps do not measure time");
    return event_wait(event, error) && read_start(event, true, times, error) &&
           read_finish(event, times, error);
}

/* Mesa 22's clFinish returns at once from a queue that has been flushed, so each queue's newest
 * command is asked whether it is done. `finished_at` moves on if one had to be waited for. */
static bool await_unfinished(Device *device, const Queue *only, uint64_t *finished_at,
                             Error *error) {
    uint64_t stamp = ++device->stamp;
    for (Event *event = device->newest; event; event = event->older) {
        cl_int status = CL_COMPLETE;
        bool newest = event->queue->stamp != stamp && (!only || event->queue == only);
        event->queue->stamp = stamp;
        if (newest && !ask_status(event, &status, error))
            return false;
        if (status > CL_COMPLETE && !CALL(error, clWaitForEvents, 1, &event->handle))
            return false;
        if (status > CL_COMPLETE && finished_at)
            *finished_at = host_nanoseconds();
    }
    return true;
}

bool events_finish(Device *device, uint64_t *finished_at, Error *error) {
    bool ok = true;
    uint64_t stamp = ++device->stamp;
    for (Event *event = device->newest; event; event = event->older) {
        if (event->queue->stamp != stamp)
            ok = events_drain(event->queue, error) && ok;
        event->queue->stamp = stamp;
    }
    if (finished_at)
        *finished_at = host_nanoseconds();
    ok = ok && await_unfinished(device, NULL, finished_at, error);
    return retire_through(device, NULL, NULL, ok, error);
}

bool events_finish_queue(Queue *queue, Error *error) {
    Device *device = queue->object.device;
    bool ok = events_drain(queue, error) && await_unfinished(device, queue, NULL, error);
    return retire_through(device, queue, NULL, ok, error);
}

bool events_collect(Device *device, Error *error) {
    bool complete = true;
    while (complete && device->oldest)
        if (!event_poll(device->oldest, &complete, error))
            return false;
    return true;
}

bool events_make_room(Device *device, Error *error) {
    if (device->in_flight < MAX_IN_FLIGHT)
        return true;
    /* Waits for the older half, starting with its newest command. On an in-order queue that
     * takes one wait, and the other half keeps the device busy meanwhile. */
    Event *middle = device->oldest;
    for (size_t i = 0; i < MAX_IN_FLIGHT / 2; i++)
        middle = middle->newer;
    bool ok = event_wait(middle, error);
    while (ok && device->in_flight > MAX_IN_FLIGHT / 2)
        ok = event_wait(device->oldest, error);
    return ok;
}
