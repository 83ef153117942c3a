/* The one enqueue path. Ordering, lifetimes, timing and traces are all done in command_submit. */
#ifndef HMEM_CORE_COMMAND_H
#define HMEM_CORE_COMMAND_H

#include "core/event.h"

/* Where a command goes, and what it waits for. */
typedef struct {
    Queue *queue;
    Event *const *after;
    size_t after_count;
    /* Set for a transfer for which the script named no queue. hmem then orders it with all other
     * commands on its memory, which it otherwise does only for accessors. */
    bool implicit;
} Order;

/* The common arguments of every clEnqueue function. */
typedef struct {
    cl_command_queue queue;
    cl_uint wait_count;
    const cl_event *waits;
    cl_event *done;
    cl_event *first; /* for a command of several enqueues, whose last is `done` */
} Slot;

#define SLOT_EVENTS(slot) (slot)->wait_count, (slot)->waits, (slot)->done

typedef struct {
    const char *name;
    Activity activity;
    size_t bytes;
    const Use *uses;
    size_t use_count;
    void *owner;       /* an object to hold until the command completes; optional */
    bool has_children; /* it enqueues on the device, and its time includes that work */
    bool may_idle;     /* a map or a hint, for which the driver may find nothing to do */
    bool (*enqueue)(const void *details, const Slot *slot, Error *error);
    const void *details;
} Command;

Order order_implicit(const Device *device);

/* `event`, if given, receives a new reference. */
bool command_submit(const Command *command, const Order *order, Event **event, Error *error);

/* Submits and waits. */
bool command_run(const Command *command, const Order *order, Error *error);

/* An event for work that the host has already done itself. */
bool command_mark(const Order *order, Event **event, Error *error);

#endif
