#include "bind/watch.h"

#include "bind/arguments.h"
#include "bind/array.h"
#include "bind/device.h"
#include "bind/program.h"
#include "core/watch.h"

static Device *self(lua_State *L) {
    return handle_object(L, 1, &device_class);
}

/* start_watch(device, whether to go without guard zones) */
static int start_watch(lua_State *L) {
    Error error;
    require_ok(L, watch_start(self(L), !lua_toboolean(L, 2), &error), &error);
    return 0;
}

/* protect_inputs(device, the arrays that are listed as inputs, optionally runner/probes.cl) */
static int protect_inputs(lua_State *L) {
    luaL_checktype(L, 2, LUA_TTABLE);
    Program *probes = lua_isnoneornil(L, 3) ? NULL : handle_object(L, 3, &program_class);
    watch_protect_inputs(self(L), probes);
    for (lua_Integer i = 1; lua_rawgeti(L, 2, i) != LUA_TNIL; i++) {
        Memory *memory = check_array(L, -1)->memory;
        require_same_device(L, memory, self(L), "an input");
        Error error;
        require_ok(L, watch_list_input(memory, &error), &error);
        lua_pop(L, 1);
    }
    return 0;
}

/* vouch_for_inputs(device, how many) */
static int vouch_for_inputs(lua_State *L) {
    watch_vouch_for_inputs(self(L), check_size(L, 2, "a count"));
    return 0;
}

/* fill_zones(array, eight bytes as an integer) */
static int fill_zones(lua_State *L) {
    Error error;
    uint64_t word = (uint64_t)luaL_checkinteger(L, 2);
    require_ok(L, watch_fill_zones(check_array(L, 1)->memory, word, &error), &error);
    return 0;
}

/* finish_watch(device) -> what it saw */
static int finish_watch(lua_State *L) {
    Error error;
    WatchReport report;
    require_ok(L, watch_finish(self(L), &report, &error), &error);
    lua_createtable(L, 0, 4);
    set_integer(L, "guarded", report.guarded);
    set_integer(L, "inputs", report.inputs);
    if (report.fault[0])
        set_string(L, "fault", report.fault);
    if (report.overrun[0])
        set_string(L, "overrun", report.overrun);
    if (report.unguarded[0])
        set_string(L, "unguarded", report.unguarded);
    return 1;
}

void open_watch(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"start_watch", start_watch},           {"protect_inputs", protect_inputs},
        {"vouch_for_inputs", vouch_for_inputs}, {"fill_zones", fill_zones},
        {"finish_watch", finish_watch},         {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
