#include "bind/launch.h"

#include "bind/arguments.h"
#include "bind/event.h"
#include "bind/kernel.h"
#include "bind/queue.h"
#include "bind/value.h"

enum { MAX_SEQUENCE = 1 << 16 };

/* What check_options returns for a launch: a bit for each key, by its place in the lists of keys
 * below. They save looking up absent options, which would slow every launch. */
enum { GIVEN_GROUP = 1 << 1, GIVEN_OFFSET = 1 << 2, GIVEN_ORDER = 3 << 3 };

/* Reads a number or a list of up to three, and returns how many; 0 if the option is absent. */
static cl_uint option_sizes(lua_State *L, int options, const char *key, lua_Integer min,
                            size_t sizes[3]) {
    size_t count = push_option(L, options, key);
    if (lua_istable(L, -1)) {
        count = lua_rawlen(L, -1);
        if (count < 1 || count > 3)
            raise_misuse(L, "%s must be a number or a list of one to three, not a list of %zu", key,
                         count);
        for (size_t d = 0; d < count; d++) {
            lua_rawgeti(L, -1, (lua_Integer)d + 1);
            sizes[d] = (size_t)check_whole(L, -1, key, min, MAX_SIZE);
            lua_pop(L, 1);
        }
    } else if (count) {
        sizes[0] = (size_t)check_whole(L, -1, key, min, MAX_SIZE);
    }
    lua_pop(L, 1);
    return (cl_uint)count;
}

static void check_range(lua_State *L, int options, unsigned given, Launch *launch) {
    launch->dimensions = option_sizes(L, options, "global", 1, launch->global);
    if (!launch->dimensions)
        raise_misuse(L, "a launch needs `global`, the number of work-items");
    cl_uint group = given & GIVEN_GROUP ? option_sizes(L, options, "group", 1, launch->group) : 0;
    cl_uint offset =
        given & GIVEN_OFFSET ? option_sizes(L, options, "offset", 0, launch->offset) : 0;
    if ((group && group != launch->dimensions) || (offset && offset != launch->dimensions))
        raise_misuse(L, "`group` and `offset` need as many dimensions as `global`, which has %u",
                     launch->dimensions);
}

/* kernel:launch(options) -> event */
static int launch_kernel(lua_State *L) {
    static const char *const keys[] = {"global", "group", "offset", "queue", "after", NULL};
    lua_settop(L, 2);
    const Handle *handle = class_check(L, 1, &kernel_class);
    Event **event = event_new(L, 1);
    unsigned given = check_options(L, 2, keys);
    Launch launch = {.kernel = handle_require_open(L, handle, &kernel_class)};
    check_range(L, 2, given, &launch);
    Error error;
    OrderOptions storage;
    Order usual = order_implicit(launch.kernel->object.device), *order = &usual;
    if (given & GIVEN_ORDER)
        order = check_order(L, 2, launch.kernel->object.device, &storage);
    order->implicit = false;
    require_ok(L, launch_submit(&launch, order, event, &error), &error);
    return 1;
}

/* It allocates nothing in Lua, so no finalizer can close the kernel of an earlier entry. */
static void check_launch_entry(lua_State *L, int index, Launch *launch) {
    static const char *const keys[] = {"global", "group", "offset", "kernel", NULL};
    index = lua_absindex(L, index);
    unsigned given = check_options(L, index, keys);
    push_option(L, index, "kernel");
    *launch = (Launch){.kernel = handle_object(L, -1, &kernel_class)};
    lua_pop(L, 1);
    check_range(L, index, given, launch);
}

Batch push_launch_list(lua_State *L, int list) {
    Batch batch = {.launch_count = lua_istable(L, list) ? lua_rawlen(L, list) : 0};
    if (batch.launch_count < 1 || batch.launch_count > MAX_SEQUENCE)
        raise_misuse(L, "a sequence is a list of 1 to %d launches", MAX_SEQUENCE);
    batch.launches = push_bytes(L, batch.launch_count * sizeof(Launch));
    lua_rawgeti(L, list, 1);
    check_launch_entry(L, -1, batch.launches);
    lua_getfield(L, -1, "kernel");
    return batch;
}

Device *read_launch_list(lua_State *L, int list, int leader, Batch *batch) {
    Device *device = ((Kernel *)handle_object(L, leader, &kernel_class))->object.device;
    for (size_t i = 0; i < batch->launch_count; i++) {
        lua_rawgeti(L, list, (lua_Integer)i + 1);
        check_launch_entry(L, -1, &batch->launches[i]);
        require_same_device(L, batch->launches[i].kernel, device, "a kernel of the sequence");
        lua_pop(L, 1);
    }
    return device;
}

/* launch_batch(launches, options) -> event */
static int launch_batch(lua_State *L) {
    static const char *const keys[] = {"first", "count", "wait_each", "queue", "after", NULL};
    lua_settop(L, 2);
    Batch batch = push_launch_list(L, 1);
    int leader = lua_gettop(L);
    Event **event = event_new(L, leader);
    Device *device = read_launch_list(L, 1, leader, &batch);
    check_options(L, 2, keys);
    batch.first = (uint64_t)option_whole(L, 2, "first", 0, 0);
    batch.count = (uint64_t)option_whole(L, 2, "count", 1, 1);
    batch.wait_each = option_flag(L, 2, "wait_each", false);
    Error error;
    OrderOptions storage;
    Order *order = check_order(L, 2, device, &storage);
    order->implicit = false;
    require_ok(L, launch_submit_batch(&batch, order, event, &error), &error);
    return 1;
}

/* allow_children(kernel): lets it call enqueue_kernel */
static int allow_children(lua_State *L) {
    Error error;
    require_ok(L, launch_open_device_queue(handle_object(L, 1, &kernel_class), &error), &error);
    return 0;
}

void open_launch(lua_State *L) {
    static const luaL_Reg methods[] = {{"launch", launch_kernel}, {NULL, NULL}};
    static const luaL_Reg functions[] = {
        {"launch_batch", launch_batch}, {"allow_children", allow_children}, {NULL, NULL}};
    class_add_methods(L, &kernel_class, methods);
    luaL_setfuncs(L, functions, 0);
}
