#include "bind/handle.h"

#include "core/device.h"

#include <string.h>

static const char scope_key = 0;

/* The key under which a metatable names its class. Reading that is far quicker than finding the
 * class in the registry. */
enum { METATABLE_CLASS = 1 };

void *class_test(lua_State *L, int index, const Class *class) {
    if (lua_type(L, index) != LUA_TUSERDATA || !lua_getmetatable(L, index))
        return NULL;
    lua_rawgeti(L, -1, METATABLE_CLASS);
    bool same = lua_touserdata(L, -1) == class;
    lua_pop(L, 2);
    return same ? lua_touserdata(L, index) : NULL;
}

void *class_check(lua_State *L, int index, const Class *class) {
    void *instance = class_test(L, index, class);
    if (!instance)
        raise_misuse(L, "expected an object of type hmem.%s, not %s%s", class->name,
                     describe_value(L, index), index == 1 ? " (call methods with a colon)" : "");
    return instance;
}

void *class_new(lua_State *L, const Class *class, size_t extra) {
    void *instance = lua_newuserdatauv(L, class->size + extra, 2);
    memset(instance, 0, class->size + extra);
    lua_rawgetp(L, LUA_REGISTRYINDEX, class);
    lua_setmetatable(L, -2);
    return instance;
}

/* The scope maps each handle to its age, so that the runner can close the newest first. */
static void join_scope(lua_State *L, State *state) {
    lua_rawgetp(L, LUA_REGISTRYINDEX, &scope_key);
    lua_pushvalue(L, -2);
    lua_pushinteger(L, ++state->handles_made);
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

void *handle_new(lua_State *L, const Class *class, int parent) {
    parent = lua_absindex(L, parent);
    void *handle = class_new(L, class, 0);
    if (lua_getiuservalue(L, parent, HANDLE_DEVICE) != LUA_TUSERDATA) /* it is the device */
        lua_copy(L, parent, -1);
    lua_setiuservalue(L, -2, HANDLE_DEVICE);
    State *state = class->unscoped ? NULL : state_of(L);
    if (state && state->in_scope)
        join_scope(L, state);
    return handle;
}

void *handle_require_open(lua_State *L, const Handle *handle, const Class *class) {
    const Object *object = handle->object;
    if (!object)
        raise_misuse(L, "the %s is closed", class->name);
    if (object->device && object->device->object.closed)
        raise_misuse(L, "the %s's device is closed", class->name);
    return handle->object;
}

void *handle_object(lua_State *L, int index, const Class *class) {
    return handle_require_open(L, class_check(L, index, class), class);
}

bool handle_close(Handle *handle, Error *error) {
    void *object = handle->object;
    handle->object = NULL;
    return !object || object_close(object, error);
}

void require_same_device(lua_State *L, const void *object, const Device *device, const char *what) {
    if (((const Object *)object)->device != device)
        raise_misuse(L, "%s belongs to another device", what);
}

static const Class *upvalue_class(lua_State *L) {
    return lua_touserdata(L, lua_upvalueindex(1));
}

static int close_method(lua_State *L) {
    Error error;
    require_ok(L, handle_close(class_check(L, 1, upvalue_class(L)), &error), &error);
    return 0;
}

/* A finalizer cannot report an error, so a failure to close is ignored. */
static int collect(lua_State *L) {
    Error ignored;
    handle_close(class_check(L, 1, upvalue_class(L)), &ignored);
    return 0;
}

static int look_up(lua_State *L) {
    lua_settop(L, 2);
    lua_pushvalue(L, 2);
    if (lua_rawget(L, lua_upvalueindex(2)) != LUA_TNIL)
        return 1;
    const Class *class = upvalue_class(L);
    const Handle *self = class_check(L, 1, class);
    const char *key = !class->plain && lua_type(L, 2) == LUA_TSTRING ? lua_tostring(L, 2) : "";
    if (strcmp(key, "closed") == 0)
        lua_pushboolean(L, self->object == NULL);
    else if (strcmp(key, "device") == 0 && !class->is_device)
        lua_getiuservalue(L, 1, HANDLE_DEVICE);
    else if (class->index)
        return class->index(L);
    return 1;
}

static void set_class_function(lua_State *L, int table, const char *key, lua_CFunction function,
                               const Class *class) {
    lua_pushlightuserdata(L, (void *)class);
    lua_pushcclosure(L, function, 1);
    lua_setfield(L, table, key);
}

void class_open(lua_State *L, const Class *class) {
    int module = lua_gettop(L), methods = module + 1, metatable = module + 2;
    lua_newtable(L);
    if (!class->plain)
        set_class_function(L, methods, "close", close_method, class);
    if (class->methods)
        luaL_setfuncs(L, class->methods, 0);

    /* If the module is loaded again, the objects that already exist must still belong to their
     * class. */
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, class) == LUA_TNIL) {
        lua_pop(L, 1);
        lua_newtable(L);
    }
    lua_pushlightuserdata(L, (void *)class);
    lua_rawseti(L, metatable, METATABLE_CLASS);
    if (!class->plain) {
        lua_getfield(L, methods, "close");
        lua_setfield(L, metatable, "__close");
        set_class_function(L, metatable, "__gc", collect, class);
    }
    lua_pushlightuserdata(L, (void *)class);
    lua_pushvalue(L, methods);
    lua_pushcclosure(L, look_up, 2);
    lua_setfield(L, metatable, "__index");
    lua_pushfstring(L, "hmem.%s", class->name);
    lua_pushvalue(L, -1);
    lua_setfield(L, metatable, "__name");
    lua_setfield(L, metatable, "__metatable");
    if (class->metamethods)
        luaL_setfuncs(L, class->metamethods, 0);
    lua_rawsetp(L, LUA_REGISTRYINDEX, class);

    luaL_getsubtable(L, module, "methods");
    lua_pushvalue(L, methods);
    lua_setfield(L, -2, class->name);
    lua_settop(L, module);
}

void class_add_methods(lua_State *L, const Class *class, const luaL_Reg *methods) {
    lua_getfield(L, -1, "methods");
    lua_getfield(L, -1, class->name);
    luaL_setfuncs(L, methods, 0);
    lua_pop(L, 2);
}

/* set_scope(table or nil) -> the previous scope */
static int set_scope(lua_State *L) {
    lua_settop(L, 1);
    luaL_argexpected(L, lua_istable(L, 1) || lua_isnil(L, 1), 1, "table");
    lua_rawgetp(L, LUA_REGISTRYINDEX, &scope_key);
    lua_pushvalue(L, 1);
    lua_rawsetp(L, LUA_REGISTRYINDEX, &scope_key);
    state_of(L)->in_scope = lua_istable(L, 1);
    return 1;
}

/* leave_scope(handle): it outlives the case that made it */
static int leave_scope(lua_State *L) {
    luaL_checktype(L, 1, LUA_TUSERDATA);
    if (lua_rawgetp(L, LUA_REGISTRYINDEX, &scope_key) == LUA_TTABLE) {
        lua_pushvalue(L, 1);
        lua_pushnil(L);
        lua_rawset(L, -3);
    }
    return 0;
}

void open_handles(lua_State *L) {
    static const luaL_Reg functions[] = {
        {"set_scope", set_scope}, {"leave_scope", leave_scope}, {NULL, NULL}};
    luaL_setfuncs(L, functions, 0);
}
