#include "capture/quiet.h"

#include "capture/journal.h"
#include "capture/queues.h"
#include "capture/settings.h"
#include "capture/timing.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#define SECOND ((uint64_t)1000000000)

/* How long to wait while no command ends, and how much time has been lost in waits that gave up. */
typedef struct {
    uint64_t nanoseconds;
    _Atomic uint64_t wasted;
} Patience;

static Patience with_host_tasks = {.nanoseconds = SECOND / 2};
static Patience with_shared_memory = {.nanoseconds = 4 * SECOND};
static Patience otherwise = {.nanoseconds = 20 * SECOND};

typedef void(CL_CALLBACK *EventCallback)(cl_event event, cl_int state, void *data);

static pthread_rwlock_t launching = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
/* User events that are not set, callbacks that are running, and native kernels that have not ended.
 */
static _Atomic long host_tasks;
static _Atomic long shared_memories;
/* The command at which a wait last gave up, until it is seen to have ended. */
static _Atomic(cl_event) stalled;
static _Thread_local int callback_depth;

bool quiet_in_callback(void) {
    return callback_depth > 0;
}

void quiet_enter(bool exclusive) {
    if (settings()->pauses && !quiet_in_callback())
        (exclusive ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&launching);
}

void quiet_leave(void) {
    if (settings()->pauses && !quiet_in_callback())
        pthread_rwlock_unlock(&launching);
}

void quiet_count_shared_memory(int change) {
    shared_memories += change;
}

static Patience *current_patience(void) {
    if (host_tasks > 0)
        return &with_host_tasks;
    return shared_memories > 0 ? &with_shared_memory : &otherwise;
}

/* After two waits in vain, hmem hardly waits any more, so a program cannot be held up for long. */
static uint64_t limit_of(const Patience *patience) {
    return patience->wasted < 2 * patience->nanoseconds ? patience->nanoseconds : SECOND / 1000;
}

/* CL_COMPLETE, a state above it, or an error below it. */
static cl_int state_of(cl_event event) {
    cl_int state = CL_INVALID_EVENT;
    (void)QUERY(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS, state);
    return state;
}

/* Keeps an event in place of the stalled one, and takes over a reference to it. */
static void set_stalled(cl_event event) {
    cl_event earlier = atomic_exchange(&stalled, event);
    if (earlier)
        REAL(clReleaseEvent)(earlier);
}

static bool is_still_stalled(void) {
    cl_event event = atomic_exchange(&stalled, NULL);
    bool is_stalled = event && state_of(event) > CL_COMPLETE;
    if (is_stalled)
        set_stalled(event);
    else if (event)
        REAL(clReleaseEvent)(event);
    return is_stalled;
}

static void pause_after(uint64_t waited) {
    enum { SHORTEST = 20000, LONGEST = 1000000 };
    uint64_t pause = SHORTEST + waited / 32;
    nanosleep(&(struct timespec){.tv_nsec = pause < LONGEST ? (long)pause : LONGEST}, NULL);
}

static bool wait_for(cl_event event) {
    uint64_t started = now(), last_progress = started;
    size_t fewest_in_flight = SIZE_MAX;
    cl_int state;
    while ((state = state_of(event)) > CL_COMPLETE) {
        size_t in_flight = timing_in_flight();
        if (in_flight < fewest_in_flight) {
            fewest_in_flight = in_flight;
            last_progress = now();
        }
        Patience *patience = current_patience();
        if (now() - last_progress > limit_of(patience)) {
            patience->wasted += now() - last_progress;
            /* Count the wait as hmem's own cost only in this case. In the others the device was
             * busy, perhaps with the application's real work. */
            if (patience == &with_host_tasks)
                journal_span("snapshot", last_progress, NULL);
            REAL(clRetainEvent)(event);
            set_stalled(event);
            return false;
        }
        pause_after(now() - started);
    }
    return state == CL_COMPLETE;
}

bool quiet_wait(cl_command_queue queue, cl_event event) {
    return REAL(clFlush)(queue) == CL_SUCCESS && wait_for(event);
}

typedef struct {
    cl_context context;
    cl_command_queue *queues;
    size_t count;
} QueueList;

static void retain_queue(Handle *handle, void *data) {
    QueueList *list = data;
    if (((Queue *)handle)->context != list->context)
        return;
    cl_command_queue *more = realloc(list->queues, (list->count + 1) * sizeof(cl_command_queue));
    list->queues = more ? more : list->queues;
    if (more && REAL(clRetainCommandQueue)(handle->object) == CL_SUCCESS)
        list->queues[list->count++] = handle->object;
}

static bool drain_queue(cl_command_queue queue) {
    cl_event marker = NULL;
    if (REAL(clEnqueueMarkerWithWaitList)(queue, 0, NULL, &marker) != CL_SUCCESS)
        return false;
    bool drained = quiet_wait(queue, marker);
    REAL(clReleaseEvent)(marker);
    return drained;
}

/* Nothing would set such an event while the thread that made the launch is kept waiting. */
static bool is_unset_user_event(cl_event event) {
    cl_command_type type = 0;
    return QUERY(clGetEventInfo, event, CL_EVENT_COMMAND_TYPE, type) && type == CL_COMMAND_USER &&
           state_of(event) != CL_COMPLETE;
}

bool quiet_drain(cl_context context, cl_uint wait_count, const cl_event *waits) {
    if (is_still_stalled())
        return false;
    for (cl_uint i = 0; waits && i < wait_count; i++)
        if (is_unset_user_event(waits[i]))
            return false;
    QueueList list = {.context = context};
    handle_visit(QUEUE, retain_queue, &list);
    /* One queue may wait for a command of another, which starts only once it is flushed. */
    for (size_t i = 0; i < list.count; i++)
        REAL(clFlush)(list.queues[i]);
    bool drained = true;
    for (size_t i = 0; i < list.count; i++) {
        drained = drained && drain_queue(list.queues[i]);
        REAL(clReleaseCommandQueue)(list.queues[i]);
    }
    free(list.queues);
    for (cl_uint i = 0; waits && i < wait_count; i++)
        drained = drained && wait_for(waits[i]);
    return drained;
}

HOOK cl_event clCreateUserEvent(cl_context context, cl_int *status) {
    cl_event made = REAL(clCreateUserEvent)(context, status);
    host_tasks += made != NULL;
    return made;
}

HOOK cl_int clSetUserEventStatus(cl_event event, cl_int state) {
    cl_int status = REAL(clSetUserEventStatus)(event, state);
    host_tasks -= status == CL_SUCCESS;
    return status;
}

static void CL_CALLBACK end_host_task(cl_event event, cl_int state, void *data) {
    (void)event, (void)state, (void)data;
    host_tasks--;
}

HOOK cl_int clEnqueueNativeKernel(cl_command_queue queue, void(CL_CALLBACK *function)(void *),
                                  void *arguments, size_t size, cl_uint count,
                                  const cl_mem *buffers, const void **places, EVENTS) {
    cl_event own_event = NULL;
    bool is_followed = settings()->pauses;
    if (is_followed && !event)
        event = &own_event;
    cl_int status = REAL(clEnqueueNativeKernel)(queue, function, arguments, size, count, buffers,
                                                places, wait_count, waits, event);
    if (is_followed && status == CL_SUCCESS) {
        host_tasks++;
        REAL(clSetEventCallback)(*event, CL_COMPLETE, end_host_task, NULL);
    }
    if (own_event)
        REAL(clReleaseEvent)(own_event);
    return status;
}

typedef struct {
    EventCallback function;
    void *data;
} Callback;

static void CL_CALLBACK call_back(cl_event event, cl_int state, void *data) {
    Callback callback = *(Callback *)data;
    free(data);
    host_tasks++;
    callback_depth++;
    callback.function(event, state, callback.data);
    callback_depth--;
    host_tasks--;
}

HOOK cl_int clSetEventCallback(cl_event event, cl_int state, EventCallback function, void *data) {
    Callback *callback = function && settings()->pauses ? malloc(sizeof *callback) : NULL;
    if (!callback)
        return REAL(clSetEventCallback)(event, state, function, data);
    *callback = (Callback){function, data};
    cl_int status = REAL(clSetEventCallback)(event, state, call_back, callback);
    if (status != CL_SUCCESS)
        free(callback);
    return status;
}
