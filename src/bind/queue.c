#include "bind/queue.h"

#include "bind/arguments.h"
#include "bind/device.h"
#include "bind/event.h"
#include "core/queue.h"

int queue_new(lua_State *L) {
    static const char *const keys[] = {"out_of_order", "profiling", NULL};
    lua_settop(L, 2);
    class_check(L, 1, &device_class);
    check_options(L, 2, keys);
    cl_command_queue_properties properties =
        (option_flag(L, 2, "out_of_order", false) ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0) |
        (option_flag(L, 2, "profiling", true) ? CL_QUEUE_PROFILING_ENABLE : 0);
    Error error;
    Handle *handle = handle_new(L, &queue_class, 1);
    handle->object = queue_create(handle_object(L, 1, &device_class), properties, &error);
    require_ok(L, handle->object, &error);
    return 1;
}

/* Finished and repeated events are left out, so a list of any length fits the storage. */
static void add_event(lua_State *L, Device *device, OrderOptions *storage) {
    if (!class_test(L, -1, &event_class))
        raise_misuse(L, "`after` takes events, not %s", describe_value(L, -1));
    Event *event = handle_object(L, -1, &event_class);
    require_same_device(L, event, device, "an event in `after`");
    if (!event->retired && event->stamp != device->stamp)
        storage->after[storage->order.after_count++] = event;
    event->stamp = device->stamp;
}

Order *check_order(lua_State *L, int options, Device *device, OrderOptions *storage) {
    Order *order = &storage->order;
    *order = order_implicit(device);
    order->after = storage->after;
    if (push_option(L, options, "queue")) {
        order->queue = handle_object(L, -1, &queue_class);
        order->implicit = false;
        require_same_device(L, order->queue, device, "the queue");
    }
    device->stamp++;
    if (push_option(L, options, "after") && !lua_istable(L, -1))
        add_event(L, device, storage);
    if (lua_istable(L, -1))
        for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
            add_event(L, device, storage);
    lua_pop(L, 2);
    return order;
}

static int queue_finish(lua_State *L) {
    Error error;
    require_ok(L, events_finish_queue(handle_object(L, 1, &queue_class), &error), &error);
    return 0;
}

static const luaL_Reg methods[] = {{"finish", queue_finish}, {NULL, NULL}};

const Class queue_class = {.name = "queue", .size = sizeof(Handle), .methods = methods};
