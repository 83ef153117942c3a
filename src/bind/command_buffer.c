/* Command buffers, for hmem.stepper. They are not public: a script could rebind their kernels. */
#include "bind/command_buffer.h"

#include "bind/arguments.h"
#include "bind/event.h"
#include "bind/kernel.h"
#include "bind/launch.h"
#include "core/command_buffer.h"

enum { MAX_RECORDED = 1 << 16 };

static int replay(lua_State *L);

static const luaL_Reg methods[] = {{"replay", replay}, {NULL, NULL}};

static const Class command_buffer_class = {
    .name = "command buffer", .size = sizeof(Handle), .methods = methods};

/* buffer:replay() -> event */
static int replay(lua_State *L) {
    class_check(L, 1, &command_buffer_class);
    Event **event = event_new(L, 1);
    Error error;
    require_ok(L, command_buffer_replay(handle_object(L, 1, &command_buffer_class), event, &error),
               &error);
    return 1;
}

/* command_buffer({ { kernel =, global =, ... }, ... }, count) -> buffer */
static int command_buffer(lua_State *L) {
    lua_settop(L, 2);
    size_t count = (size_t)check_whole(L, 2, "the number of launches", 1, MAX_RECORDED);
    Batch batch = push_launch_list(L, 1);
    int leader = lua_gettop(L);
    Handle *handle = handle_new(L, &command_buffer_class, leader);
    read_launch_list(L, 1, leader, &batch);
    Error error;
    handle->object = command_buffer_create(batch.launches, batch.launch_count, count, &error);
    require_ok(L, handle->object, &error);
    return 1;
}

void open_command_buffer(lua_State *L) {
    static const luaL_Reg functions[] = {{"command_buffer", command_buffer}, {NULL, NULL}};
    class_open(L, &command_buffer_class);
    luaL_setfuncs(L, functions, 0);
}
