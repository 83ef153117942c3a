#include "core/command.h"

#include "core/device.h"
#include "core/memory.h"
#include "core/queue.h"

Order order_implicit(const Device *device) {
    return (Order){.queue = device->queue, .implicit = true};
}

static bool queue_orders(const Event *earlier, const Queue *queue) {
    return earlier->queue == queue && !queue->out_of_order;
}

/* Whether hmem, not the script, must keep `use` behind `pending`. */
static bool must_follow(const Use *pending, const Use *use, bool implicit) {
    return ((pending->access | use->access) & ACCESS_WRITE) &&
           (implicit || pending->event->implicit || use->memory->root->kind->tracked);
}

/* Only events in flight are listed, and each only once, so `wait_list` cannot overflow. */
static bool wait_for(Event *event, const Queue *queue, Slot *slot, Error *error) {
    Device *device = queue->object.device;
    if (event->retired || event->stamp == device->stamp || queue_orders(event, queue))
        return true;
    event->stamp = device->stamp;
    device->wait_list[slot->wait_count++] = event->handle;
    slot->waits = device->wait_list;
    /* An unflushed command may never start, and its dependants would wait for ever. */
    return event->queue == queue || CALL(error, clFlush, event->queue->handle);
}

static bool list_waits(const Command *command, const Order *order, Slot *slot, Error *error) {
    order->queue->object.device->stamp++;
    for (size_t i = 0; i < order->after_count; i++)
        if (!wait_for(order->after[i], order->queue, slot, error))
            return false;
    for (const Use *use = command->uses; use < command->uses + command->use_count; use++)
        for (const Use *pending = use->memory->root->pending; pending; pending = pending->next)
            if (must_follow(pending, use, order->implicit) &&
                !wait_for(pending->event, order->queue, slot, error))
                return false;
    return true;
}

/* Drops each pending use that `use` waits for and makes redundant: whatever would have had to
 * wait for it must also wait for `use`. That keeps the lists short. */
static void supersede(const Use *use) {
    const Event *event = use->event;
    for (Use **link = &use->memory->root->pending; *link;) {
        const Use *pending = *link;
        bool follows = queue_orders(pending->event, event->queue) ||
                       must_follow(pending, use, event->implicit);
        bool covers = (use->access & ACCESS_WRITE) || !(pending->access & ACCESS_WRITE);
        if (follows && covers && (event->implicit || !pending->event->implicit))
            *link = pending->next;
        else
            link = &(*link)->next;
    }
}

static bool enqueue_upload(const void *details, const Slot *slot, Error *error) {
    const Memory *root = details;
    return CALL(error, clEnqueueWriteBuffer, slot->queue, root->buffer, CL_FALSE, 0, root->bytes,
                root->mirror.host->pointer, SLOT_EVENTS(slot));
}

/* An accessor whose current data is on the host goes to the device before a command uses it. */
static bool upload_if_stale(const Use *use, Queue *queue, Error *error) {
    Memory *root = use->memory->root;
    Mirror *mirror = &root->mirror;
    if (use->host_side || mirror->device_current || !mirror->host_current ||
        !memory_needs_contents(use->memory, use->access))
        return true;
    Use upload = {.memory = root, .access = ACCESS_WRITE, .host_side = true};
    Command command = {.name = "accessor upload",
                       .activity = ACTIVITY_UPLOAD,
                       .bytes = root->bytes,
                       .uses = &upload,
                       .use_count = 1,
                       .enqueue = enqueue_upload,
                       .details = root};
    mirror->device_current = command_submit(&command, &(Order){.queue = queue}, NULL, error);
    return mirror->device_current;
}

static void mark_host_copy_stale(const Use *use) {
    Memory *root = use->memory->root;
    if (root->kind->tracked && !use->host_side && (use->access & ACCESS_WRITE)) {
        root->mirror.device_current = true;
        root->mirror.host_current = false;
    }
}

static void hold(Event *event, const Command *command) {
    Timeline *timeline = &event->object.device->timeline;
    event->name = command->name;
    event->activity = command->activity;
    event->bytes = command->bytes;
    event->has_children = command->has_children;
    event->may_idle = command->may_idle;
    event->owner = object_retain(command->owner);
    event->sample_place = timeline->sample.open ? ++timeline->sample.commands : 0;
    timeline->sample.unprofiled |= event->sample_place && !event->queue->profiling;
    event->end_use = memory_end_use;
    event->use_count = command->use_count;
    for (size_t i = 0; i < command->use_count; i++) {
        Use *use = &event->uses[i];
        *use = command->uses[i];
        use->event = event;
        supersede(use);
        memory_begin_use(use);
        mark_host_copy_stale(use);
    }
    event_track(event);
}

static bool prepare(const Command *command, const Order *order, Error *error) {
    const Use *end = command->uses + command->use_count;
    for (const Use *use = command->uses; use < end; use++)
        if (!use->host_side && !memory_check_available(use->memory, use->access, error))
            return false;
    for (const Use *use = command->uses; use < end; use++)
        if (!upload_if_stale(use, order->queue, error))
            return false;
    Device *device = order->queue->object.device;
    bool kernel = command->activity == ACTIVITY_KERNEL;
    return (!device->observer ||
            device->observer->before_command(command->uses, command->use_count, kernel, error)) &&
           events_make_room(device, error);
}

bool command_submit(const Command *command, const Order *order, Event **result, Error *error) {
    if (!prepare(command, order, error))
        return false;
    Event *event = event_create(order->queue, command->use_count, error);
    if (!event)
        return false;
    event->implicit = order->implicit;
    if (event->object.device->timeline.trace)
        event->host_queued = host_nanoseconds();

    Slot slot = {.queue = order->queue->handle, .done = &event->handle, .first = &event->first};
    if (!list_waits(command, order, &slot, error) ||
        !command->enqueue(command->details, &slot, error)) {
        object_release(event);
        return false;
    }
    hold(event, command);
    if (result)
        *result = object_retain(event);
    return true;
}

bool command_run(const Command *command, const Order *order, Error *error) {
    Event *event = NULL;
    bool ok = command_submit(command, order, &event, error) && event_wait(event, error);
    object_release(event);
    return ok;
}

static bool enqueue_marker(const void *details, const Slot *slot, Error *error) {
    (void)details;
    return CALL(error, clEnqueueMarkerWithWaitList, slot->queue, SLOT_EVENTS(slot));
}

bool command_mark(const Order *order, Event **event, Error *error) {
    if (!event)
        return true;
    Command command = {
        .name = "marker", .activity = ACTIVITY_OTHER, .may_idle = true, .enqueue = enqueue_marker};
    if (!command_submit(&command, order, event, error))
        return false;
    /* A marker's timestamps are unreliable and stand for no work, so it is no part of a sample. */
    if ((*event)->sample_place)
        (*event)->object.device->timeline.sample.commands--;
    (*event)->sample_place = 0;
    return true;
}
