/* A submitted command. It holds what the command uses until it is seen to be complete. */
#ifndef HMEM_CORE_EVENT_H
#define HMEM_CORE_EVENT_H

#include "core/object.h"
#include "core/timeline.h"

/* Bits: a discard is a write that does not need the old contents. */
typedef enum {
    ACCESS_READ = 1,
    ACCESS_WRITE = 2,
    ACCESS_READ_WRITE = 3,
    ACCESS_DISCARD = 6,
} Access;

/* One command's use of one memory. */
typedef struct Use {
    Memory *memory;
    Access access;
    bool host_side;                 /* it works on a mapping or on an accessor's host copy */
    const char *kernel, *parameter; /* the names that a launch gives the memory; optional */
    /* While in flight, the use is on its memory's list of pending uses. */
    Event *event;
    struct Use *next;
} Use;

struct Event {
    Object object;
    cl_event handle;
    cl_event first; /* of a batch of launches; `handle` is then the last */
    Queue *queue;
    Object *owner; /* keeps `name` valid */
    const char *name;
    Activity activity;
    size_t bytes;
    bool implicit, retired, has_children, may_idle;
    size_t sample_place;
    uint64_t host_queued, stamp;
    Event *older, *newer;
    void (*end_use)(Use *use); /* called for each use when the command is retired */
    size_t use_count;
    Use uses[];
};

Event *event_create(Queue *queue, size_t use_count, Error *error);

/* Adds an enqueued event to its device's list, which takes over the creator's reference. */
void event_track(Event *event);

bool event_wait(Event *event, Error *error);
bool event_poll(Event *event, bool *complete, Error *error);
bool event_times(Event *event, Times *times, Error *error);

/* Waits for every queue. `finished_at`, if given, is the host's time before the bookkeeping. */
bool events_finish(Device *device, uint64_t *finished_at, Error *error);
bool events_finish_queue(Queue *queue, Error *error);

/* Waits for a queue with no bookkeeping. After a failed wait a command may still be running, so it
 * waits again before the caller releases that command's memory. */
bool events_drain(const Queue *queue, Error *error);

/* Lets go of what completed commands hold, without waiting. */
bool events_collect(Device *device, Error *error);

/* Waits until there is room for another command. */
bool events_make_room(Device *device, Error *error);

#endif
