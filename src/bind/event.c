#include "bind/event.h"

#include "bind/arguments.h"
#include "core/event.h"

Event **event_new(lua_State *L, int parent) {
    /* The handle is a few bytes, but the driver holds about a kilobyte for each event. Unless
     * the collector is told so, it falls behind a loop of launches. */
    if (lua_gc(L, LUA_GCISRUNNING) == 1)
        lua_gc(L, LUA_GCSTEP, 1);
    EventHandle *handle = handle_new(L, &event_class, parent);
    return &handle->event;
}

static int wait_method(lua_State *L) {
    Error error;
    require_ok(L, event_wait(handle_object(L, 1, &event_class), &error), &error);
    lua_settop(L, 1);
    return 1;
}

static int done_method(lua_State *L) {
    Error error;
    bool complete = false;
    require_ok(L, event_poll(handle_object(L, 1, &event_class), &complete, &error), &error);
    lua_pushboolean(L, complete);
    return 1;
}

static Times check_times(lua_State *L) {
    Error error;
    Times times;
    require_ok(L, event_times(handle_object(L, 1, &event_class), &times, &error), &error);
    return times;
}

static int seconds_method(lua_State *L) {
    Times times = check_times(L);
    if (times.finish < times.start)
        raise_error(L, ERROR_RUNTIME,
                    "the driver's timestamps are impossible: it finished before it started");
    lua_pushnumber(L, (double)(times.finish - times.start) * 1e-9);
    return 1;
}

static int times_method(lua_State *L) {
    Times times = check_times(L);
    lua_createtable(L, 0, 4);
    set_integer(L, "queued", times.queued);
    set_integer(L, "submit", times.submit);
    set_integer(L, "start", times.start);
    set_integer(L, "finish", times.finish);
    return 1;
}

static const luaL_Reg methods[] = {
    {"wait", wait_method},   {"done", done_method}, {"seconds", seconds_method},
    {"times", times_method}, {NULL, NULL},
};

const Class event_class = {
    .name = "event", .size = sizeof(EventHandle), .methods = methods, .unscoped = true};
