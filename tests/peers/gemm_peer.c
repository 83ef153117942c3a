/* The Lua side of gemm_peer.h:
 *     local peer <close> = require "gemm_cublas" (request, a_bytes, b_bytes, device_name, mode)
 *     peer:multiply(count)
 *     local seconds = peer:time_cold()
 *     local c_bytes = peer:read()
 * `request` is an hmem.GemmRequest. */
#include "gemm_peer.h"

#include <lauxlib.h>
#include <stdlib.h>
#include <string.h>

/* The build names the module. */
#ifndef PEER
#define PEER gemm_peer
#endif
#define QUOTE(name) #name
#define NAME_OF(name) QUOTE(name)
#define OPEN(name) luaopen_##name
#define OPENER_OF(name) OPEN(name)
#define CLASS NAME_OF(PEER)

typedef struct {
    Peer *peer;
    size_t c_bytes;
} Handle;

static void require_ok(lua_State *L, const char *failure) {
    if (failure)
        luaL_error(L, "%s: %s", CLASS, failure);
}

static Handle *check_open(lua_State *L) {
    Handle *handle = luaL_checkudata(L, 1, CLASS);
    luaL_argcheck(L, handle->peer, 1, "it is closed");
    return handle;
}

static const char *check_matrix(lua_State *L, int index, size_t wanted) {
    size_t bytes = 0;
    const char *data = luaL_checklstring(L, index, &bytes);
    luaL_argcheck(L, bytes == wanted, index, "wrong size");
    return data;
}

static size_t side(lua_State *L, const char *name) {
    lua_getfield(L, 1, name);
    return (size_t)luaL_checkinteger(L, -1);
}

static bool flag(lua_State *L, const char *name) {
    lua_getfield(L, 1, name);
    return lua_toboolean(L, -1);
}

static int open_peer(lua_State *L) {
    lua_settop(L, 5);
    lua_getfield(L, 1, "type");
    size_t size = strcmp(luaL_checkstring(L, -1), "double") == 0 ? sizeof(double) : sizeof(float);
    size_t m = side(L, "m"), n = side(L, "n"), k = side(L, "k"), count = side(L, "count");
    Problem problem = {m,
                       n,
                       k,
                       count,
                       size,
                       flag(L, "transpose_a"),
                       flag(L, "transpose_b"),
                       check_matrix(L, 2, count * m * k * size),
                       check_matrix(L, 3, count * k * n * size),
                       luaL_checkstring(L, 4),
                       luaL_optstring(L, 5, "")};
    Handle *handle = lua_newuserdatauv(L, sizeof(Handle), 0);
    *handle = (Handle){calloc(1, peer_size), count * m * n * size};
    luaL_setmetatable(L, CLASS);
    require_ok(L, handle->peer ? peer_open(handle->peer, &problem) : "out of memory");
    return 1;
}

static int multiply(lua_State *L) {
    require_ok(L, peer_multiply(check_open(L)->peer, (int)luaL_checkinteger(L, 2)));
    return 0;
}

static int time_cold(lua_State *L) {
    double seconds = 0;
    require_ok(L,
               peer_time_cold ? peer_time_cold(check_open(L)->peer, &seconds) : "it has no clock");
    lua_pushnumber(L, seconds);
    return 1;
}

static int read_product(lua_State *L) {
    const Handle *handle = check_open(L);
    luaL_Buffer buffer;
    char *c = luaL_buffinitsize(L, &buffer, handle->c_bytes);
    require_ok(L, peer_read(handle->peer, c, handle->c_bytes));
    luaL_pushresultsize(&buffer, handle->c_bytes);
    return 1;
}

static int close_peer(lua_State *L) {
    Handle *handle = luaL_checkudata(L, 1, CLASS);
    if (handle->peer)
        peer_close(handle->peer);
    free(handle->peer);
    handle->peer = NULL;
    return 0;
}

int OPENER_OF(PEER)(lua_State *L) {
    static const luaL_Reg methods[] = {{"multiply", multiply}, {"time_cold", time_cold},
                                       {"read", read_product}, {"__close", close_peer},
                                       {"__gc", close_peer},   {NULL, NULL}};
    luaL_newmetatable(L, CLASS);
    luaL_setfuncs(L, methods, 0);
    lua_pushvalue(L, -1);
    lua_setfield(L, -2, "__index");
    lua_pushcfunction(L, open_peer);
    return 1;
}
