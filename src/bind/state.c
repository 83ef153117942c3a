#include "bind/state.h"

#include <stdlib.h>
#include <string.h>

/* Registry keys: only their addresses matter. */
static const char state_key = 0, library_key = 0, last_error_key = 0;

static const char *const kind_names[] = {"misuse",  "unsupported", "memory", "input",
                                         "runtime", "cancelled",   "wrong",  NULL};

State *state_of(lua_State *L) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &state_key);
    State *state = lua_touserdata(L, -1);
    lua_pop(L, 1);
    if (!state) {
        state = lua_newuserdatauv(L, sizeof *state, 0);
        *state = (State){.runtime.seed = 1};
        lua_rawsetp(L, LUA_REGISTRYINDEX, &state_key);
    }
    return state;
}

static bool is_library(lua_State *L, const lua_Debug *frame) {
    size_t length = 0;
    lua_rawgetp(L, LUA_REGISTRYINDEX, &library_key);
    const char *library = lua_tolstring(L, -1, &length);
    lua_pop(L, 1);
    return library && strncmp(frame->source, library, length) == 0;
}

/* Pushes the script's file and line. hmem's own Lua is passed over, as the user needs a line
 * that they can change. Returns whether any of hmem's was passed over. */
static bool push_script_position(lua_State *L) {
    lua_Debug frame;
    bool passed = false;
    for (int level = 1; lua_getstack(L, level, &frame); level++) {
        lua_getinfo(L, "Sl", &frame);
        if (frame.currentline > 0 && !is_library(L, &frame)) {
            const char *file = frame.source[0] == '@' ? frame.source + 1 : frame.short_src;
            lua_pushfstring(L, "%s:%d: ", file, frame.currentline);
            return passed;
        }
        passed |= frame.currentline > 0;
    }
    lua_pushliteral(L, "");
    return passed;
}

/* Errors stay plain strings for scripts. The runner gets the kind from `classify`. */
static _Noreturn void raise_cause_on_top(lua_State *L, ErrorKind kind, const char *position,
                                         lua_Integer status) {
    int cause = lua_gettop(L);
    if (position)
        lua_pushstring(L, position);
    else
        push_script_position(L);
    lua_pushvalue(L, cause);
    lua_concat(L, 2);
    lua_createtable(L, 4, 0);
    lua_pushvalue(L, cause + 1);
    lua_rawseti(L, -2, 1);
    lua_pushstring(L, kind_names[kind]);
    lua_rawseti(L, -2, 2);
    lua_pushvalue(L, cause);
    lua_rawseti(L, -2, 3);
    lua_pushinteger(L, status);
    lua_rawseti(L, -2, 4);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &last_error_key);
    lua_error(L);
    __builtin_unreachable();
}

void raise_error(lua_State *L, ErrorKind kind, const char *format, ...) {
    char cause[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    luaL_checkstack(L, 8, NULL);
    lua_pushstring(L, cause);
    raise_cause_on_top(L, kind, NULL, 0);
}

void raise_core_error(lua_State *L, const Error *error) {
    luaL_checkstack(L, 8, NULL);
    lua_pushstring(L, error->message);
    raise_cause_on_top(L, error->kind, NULL, error->status);
}

const char *describe_value(lua_State *L, int index) {
    index = lua_absindex(L, index);
    luaL_checkstack(L, 4, NULL);
    switch (lua_type(L, index)) {
    case LUA_TNONE:
        return lua_pushliteral(L, "nothing");
    case LUA_TNIL:
    case LUA_TBOOLEAN:
    case LUA_TNUMBER:
        return luaL_tolstring(L, index, NULL);
    case LUA_TSTRING:
        return lua_pushfstring(L, "the string \"%s\"", lua_tostring(L, index));
    default:
        if (luaL_getmetafield(L, index, "__name") == LUA_TSTRING)
            return lua_pushfstring(L, "an object of type %s", lua_tostring(L, -1));
        return lua_pushfstring(L, "a %s", luaL_typename(L, index));
    }
}

/* raise(kind, cause, position, the driver's status); the position is the script's line by default.
 */
static int raise_from_lua(lua_State *L) {
    ErrorKind kind = (ErrorKind)luaL_checkoption(L, 1, NULL, kind_names);
    luaL_checkstring(L, 2);
    const char *position = luaL_optstring(L, 3, NULL);
    lua_Integer status = luaL_optinteger(L, 4, 0);
    lua_pushvalue(L, 2);
    raise_cause_on_top(L, kind, position, status);
}

/* classify(error) -> kind, cause, position, status; nothing unless it is hmem's latest error,
 * perhaps rethrown. */
static int classify(lua_State *L) {
    if (lua_type(L, 1) != LUA_TSTRING ||
        lua_rawgetp(L, LUA_REGISTRYINDEX, &last_error_key) != LUA_TTABLE)
        return 0;
    int record = lua_gettop(L);
    for (int i = 1; i <= 3; i++)
        lua_rawgeti(L, record, i);
    const char *message = lua_tostring(L, record + 1);
    lua_pushlstring(L, message, lua_rawlen(L, record + 1) - lua_rawlen(L, record + 3));
    lua_rawgeti(L, record, 4);
    return strstr(lua_tostring(L, 1), message) ? 4 : 0;
}

static int call_upvalue(lua_State *L);

/* A bad argument that hmem does not check for ends in one of Lua's own errors, somewhere in the
 * library. This message handler puts the script's line before such an error, and leaves the others
 * alone. */
static int add_script_position(lua_State *L) {
    lua_Debug raiser;
    if (lua_type(L, 1) != LUA_TSTRING || !lua_getstack(L, 1, &raiser))
        return 1;
    lua_getinfo(L, "nf", &raiser);
    bool deliberate = lua_tocfunction(L, -1) == call_upvalue ||
                      (raiser.name && strcmp(raiser.name, "error") == 0) || classify(L) > 0;
    bool in_library = push_script_position(L);
    lua_pushvalue(L, 1);
    if (in_library && !deliberate)
        lua_concat(L, 2);
    return 1;
}

static int return_results(lua_State *L, int status, lua_KContext context) {
    (void)context;
    if (status != LUA_OK && status != LUA_YIELD)
        return lua_error(L);
    return lua_gettop(L) - 1;
}

/* The function may yield, as when the tuner stops a case at a build. */
static int call_upvalue(lua_State *L) {
    lua_pushcfunction(L, add_script_position);
    lua_pushvalue(L, lua_upvalueindex(1));
    lua_rotate(L, 1, 2);
    int status = lua_pcallk(L, lua_gettop(L) - 2, LUA_MULTRET, 1, 0, return_results);
    return return_results(L, status, 0);
}

/* public(f) -> f wrapped in a C function. Errors need the caller's line, which Lua forgets after a
 * tail call to a Lua function, but not after one to a C function. */
static int make_public(lua_State *L) {
    luaL_checktype(L, 1, LUA_TFUNCTION);
    lua_settop(L, 1);
    lua_pushcclosure(L, call_upvalue, 1);
    return 1;
}

static int set_library_prefix(lua_State *L) {
    luaL_checkstring(L, 1);
    lua_settop(L, 1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &library_key);
    return 0;
}

static int set_seed(lua_State *L) {
    Runtime *runtime = &state_of(L)->runtime;
    lua_Integer previous = (lua_Integer)runtime->seed;
    runtime->seed = (uint64_t)luaL_checkinteger(L, 1);
    lua_pushinteger(L, previous);
    return 1;
}

static int cancelled(lua_State *L) {
    lua_pushboolean(L, atomic_load(&state_of(L)->runtime.cancelled));
    return 1;
}

static int live_objects(lua_State *L) {
    lua_pushinteger(L, (lua_Integer)state_of(L)->runtime.live_objects);
    return 1;
}

static int now(lua_State *L) {
    lua_pushnumber(L, (double)host_nanoseconds() * 1e-9);
    return 1;
}

void open_state(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"raise", raise_from_lua},
        {"classify", classify},
        {"public", make_public},
        {"set_library_prefix", set_library_prefix},
        {"set_seed", set_seed},
        {"cancelled", cancelled},
        {"live_objects", live_objects},
        {"now", now},
        {NULL, NULL},
    };
    state_of(L);
    luaL_setfuncs(L, functions, 0);
}
