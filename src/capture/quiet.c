#include "capture/quiet.h"

#include "capture/journal.h"
#include "capture/queues.h"
#include "capture/settings.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

/* Nanoseconds: the patience of one wait, and of all that gave up, and the pause between looks. */
#define PATIENCE ((uint64_t)500000000)
#define TOTAL_PATIENCE (4 * PATIENCE)
#define PAUSE 50000

typedef void(CL_CALLBACK *EventCallback)(cl_event event, cl_int state, void *data);

static pthread_rwlock_t launching = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static _Atomic long unset_user_events, running_callbacks;
static _Atomic bool host_signals;
static _Atomic uint64_t time_wasted;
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

void quiet_expect_host_signals(void) {
    host_signals = true;
}

static bool wait_for(cl_event event) {
    uint64_t safe_until = now();
    for (cl_int state; QUERY(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS, state);) {
        if (state <= CL_COMPLETE)
            return state == CL_COMPLETE;
        if (unset_user_events <= 0 && running_callbacks == 0 && !host_signals) {
            safe_until = now();
        } else if (now() - safe_until >
                   (time_wasted < TOTAL_PATIENCE ? PATIENCE : PATIENCE / 500)) {
            time_wasted += now() - safe_until;
            journal_span("snapshot", safe_until, NULL);
            return false;
        }
        nanosleep(&(struct timespec){.tv_nsec = PAUSE}, NULL);
    }
    return false;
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
    cl_int state = CL_COMPLETE;
    return QUERY(clGetEventInfo, event, CL_EVENT_COMMAND_TYPE, type) && type == CL_COMMAND_USER &&
           QUERY(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS, state) &&
           state != CL_COMPLETE;
}

bool quiet_drain(cl_context context, cl_uint wait_count, const cl_event *waits) {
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
    unset_user_events += made != NULL;
    return made;
}

HOOK cl_int clSetUserEventStatus(cl_event event, cl_int state) {
    cl_int status = REAL(clSetUserEventStatus)(event, state);
    unset_user_events -= status == CL_SUCCESS;
    return status;
}

typedef struct {
    EventCallback function;
    void *data;
} Callback;

static void CL_CALLBACK call_back(cl_event event, cl_int state, void *data) {
    Callback callback = *(Callback *)data;
    free(data);
    running_callbacks++;
    callback_depth++;
    callback.function(event, state, callback.data);
    callback_depth--;
    running_callbacks--;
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
