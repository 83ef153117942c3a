/* The Lua side of steps_peer.h:
 *     local peer <close> = require "steps_cuda" { side = 256, kernel = "stencil" }
 *     peer:write(bytes); peer:run(steps); bytes = peer:read() */
#include "steps_peer.h"

#include <lauxlib.h>
#include <stdlib.h>

/* The build names the module's luaopen_ function. */
#ifndef OPENER
#define OPENER luaopen_steps_peer
#endif

typedef struct {
    Peer *peer;
    size_t bytes;
    long steps;
} Simulator;

static int report(lua_State *L, const char *failure, int results) {
    return failure ? luaL_error(L, "the peer failed: %s", failure) : results;
}

/* Every function has the module's metatable as its upvalue. */
static Simulator *self(lua_State *L) {
    luaL_argexpected(L, lua_getmetatable(L, 1) && lua_rawequal(L, -1, lua_upvalueindex(1)), 1,
                     "peer");
    return lua_touserdata(L, 1);
}

static const char *text_field(lua_State *L, const char *key) {
    lua_getfield(L, 1, key);
    return lua_tostring(L, -1);
}

static size_t size_field(lua_State *L, const char *key) {
    lua_getfield(L, 1, key);
    return (size_t)lua_tointeger(L, -1);
}

static int open_simulator(lua_State *L) {
    size_t side = size_field(L, "side"), depth = size_field(L, "axes") == 3 ? side : 1;
    Simulation simulation = {
        .side = (int)side,
        .axes = size_field(L, "axes") == 3 ? 3 : 2,
        .kernel = text_field(L, "kernel"),
        .device = text_field(L, "device"),
        .source = text_field(L, "source"),
        .global = {size_field(L, "global_x"), size_field(L, "global_y"), depth},
        .group = {size_field(L, "group_x"), size_field(L, "group_y"), 1},
        .events = (int)size_field(L, "events")};
    Simulator *simulator = lua_newuserdatauv(L, sizeof *simulator, 0);
    *simulator = (Simulator){.peer = calloc(1, peer_size), .bytes = 4 * side * side * depth};
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_setmetatable(L, -2);
    return report(L, simulator->peer ? peer_open(simulator->peer, &simulation) : "no memory", 1);
}

static int write_grid(lua_State *L) {
    size_t bytes = 0;
    const char *grid = luaL_checklstring(L, 2, &bytes);
    luaL_argcheck(L, bytes == self(L)->bytes, 2, "wrong size");
    return report(L, peer_write(self(L)->peer, grid, bytes), 0);
}

static int run_steps(lua_State *L) {
    long steps = (long)luaL_checkinteger(L, 2);
    self(L)->steps = steps;
    return report(L, peer_run(self(L)->peer, steps), 0);
}

static int read_grid(lua_State *L) {
    const Simulator *simulator = self(L);
    luaL_Buffer buffer;
    char *grid = luaL_buffinitsize(L, &buffer, simulator->bytes);
    const char *failure =
        peer_read(simulator->peer, (int)(simulator->steps % 2), grid, simulator->bytes);
    luaL_pushresultsize(&buffer, simulator->bytes);
    return report(L, failure, 1);
}

static int close_simulator(lua_State *L) {
    Simulator *simulator = self(L);
    if (simulator->peer)
        peer_close(simulator->peer);
    free(simulator->peer);
    simulator->peer = NULL;
    return 0;
}

int OPENER(lua_State *L) {
    static const luaL_Reg methods[] = {{"write", write_grid},     {"run", run_steps},
                                       {"read", read_grid},       {"__close", close_simulator},
                                       {"__gc", close_simulator}, {NULL, NULL}};
    lua_newtable(L);
    lua_pushvalue(L, -1);
    luaL_setfuncs(L, methods, 1);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    lua_pushcclosure(L, open_simulator, 1);
    return 1;
}
